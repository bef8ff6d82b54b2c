// The phone: a tab of a second Chromium that opens a viewer, works it and reads its canvas.
import { PNG } from 'pngjs';
import { LAYOUT } from './pages.mjs';

/** Runs in the viewer before its own scripts. Logs each input, and what each drawing shows. */
function watch(layout) {
  const seen = (window.seen = { keys: [], clicks: [], pictures: [] });
  const now = () => performance.timeOrigin + performance.now();
  addEventListener('keydown', () => seen.keys.push(now()), true);
  addEventListener('pointerup', () => seen.clicks.push(now()), true);

  function read(context) {
    const [left, top] = layout.field;
    const { data, width } = context.getImageData(left, top, layout.field[2], 150);
    const level = (x, y, channel = 1) => data[((y - top) * width + x - left) * 4 + channel];
    const inked = (index) => {
      const [x, y, across, down] = layout.glyph;
      let dark = 0;
      for (let at = 0; at < across * down; at++) {
        dark += level(x + index * layout.pitch + (at % across), y + Math.floor(at / across)) < 150;
      }
      return dark > 12;
    };
    let typed = 0;
    while (typed < 20 && inked(typed)) typed++;
    let clock = 0;
    for (let bit = 0; bit < 16; bit++) {
      clock |= (level(layout.clock[0] + bit * 8 + 4, layout.clock[1] + 4) > 128) << bit;
    }
    const pressed = level(layout.button[0] + 20, layout.button[1] + 20, 0) > 100;
    seen.pictures.push({ at: now(), typed, clock, pressed });
  }

  const { drawImage } = CanvasRenderingContext2D.prototype;
  let due = false;
  CanvasRenderingContext2D.prototype.drawImage = function (...args) {
    drawImage.apply(this, args);
    if (due || this.canvas !== document.querySelector('canvas')) return;
    due = true;
    queueMicrotask(() => ((due = false), read(this)));
  };
}

export const decodePng = (base64) => PNG.sync.read(Buffer.from(base64, 'base64'));

/** Opens `url` with a cold cache. With touch the viewer zooms in, and with a mouse it shows all. */
export async function openPhone(cdp, url, hasTouch = false) {
  const tab = await cdp.newPage(undefined, { isolated: true });
  const screen = { width: 390, height: 844, deviceScaleFactor: 1, mobile: false };
  await tab.send('Emulation.setDeviceMetricsOverride', screen);
  await tab.send('Emulation.setFocusEmulationEnabled', { enabled: true });
  await tab.send('Emulation.setTouchEmulationEnabled', { enabled: hasTouch });
  await tab.send('Page.enable');
  const source = `(${watch})(${JSON.stringify(LAYOUT)})`;
  await tab.send('Page.addScriptToEvaluateOnNewDocument', { source });
  await tab.send('Page.navigate', { url });

  /** Resolves with the newest picture once `test`, an expression in `picture`, holds for it. */
  const shows = (test) =>
    tab.evaluate(`new Promise(function check(resolve) {
      const picture = seen.pictures.at(-1);
      picture && (${test}) ? resolve(picture) : setTimeout(check, 20, resolve);
    })`);

  return {
    shows,
    hasTouch,
    evaluate: tab.evaluate,
    /** Returns all that was logged since the last call. */
    take: () =>
      tab.evaluate(`({ keys: seen.keys.splice(0), clicks: seen.clicks.splice(0),
        pictures: seen.pictures.splice(0, Infinity, seen.pictures.at(-1)) })`),
    async key(key) {
      const text = key === 'Enter' ? '\r' : key;
      const code = key === 'Enter' ? key : `Digit${key}`;
      const event = { key, code, windowsVirtualKeyCode: text.charCodeAt(0) };
      await tab.send('Input.dispatchKeyEvent', { type: 'keyDown', text, ...event });
      setTimeout(() => tab.send('Input.dispatchKeyEvent', { type: 'keyUp', ...event }), 80);
    },
    async click([left, top, width, height]) {
      const { x, y, scale } = await tab.evaluate(`(() => {
        const canvas = document.querySelector('canvas');
        const { x, y, width } = canvas.getBoundingClientRect();
        return { x, y, scale: width / canvas.width };
      })()`);
      const point = { x: x + (left + width / 2) * scale, y: y + (top + height / 2) * scale };
      if (hasTouch) {
        await tab.send('Input.dispatchTouchEvent', { type: 'touchStart', touchPoints: [point] });
        return void (await tab.send('Input.dispatchTouchEvent', {
          type: 'touchEnd',
          touchPoints: [],
        }));
      }
      for (const type of ['mousePressed', 'mouseReleased']) {
        await tab.send('Input.dispatchMouseEvent', {
          type,
          ...point,
          button: 'left',
          clickCount: 1,
        });
      }
    },
    /** The canvas as it is at the time `at`. */
    async pixels(at) {
      const address = await tab.evaluate(`new Promise((resolve) => setTimeout(
        () => resolve(document.querySelector('canvas').toDataURL()), ${at} - Date.now()))`);
      return decodePng(address.split(',')[1]);
    },
    close: () =>
      cdp.send('Target.disposeBrowserContext', { browserContextId: tab.browserContextId }),
  };
}
