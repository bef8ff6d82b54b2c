// A scripted person, who works the real viewer in a Chromium of their own with trusted input only:
// a mouse and keyboard on the desktop, fingers and an Android keyboard on the phone.
//
// A `target` is a place in the remote page, in its CSS pixels: `{x, y}`, or a box such as
// Playwright's `boundingBox()` gives, which means its middle. Measure before the agent is paused.
import assert from 'node:assert/strict';
import { chromium } from 'playwright-core';
import { CHROMIUM_ARGS, chromiumPath } from './chromium.mjs';
import { onStop } from './processes.mjs';
import { PATIENCE_MS, until } from './until.mjs';

export const DEVICES = {
  desktop: { viewport: { width: 1440, height: 900 } },
  phone: { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true },
};

let launching;

/** The browser that all the people of one test file share. */
function sharedBrowser() {
  launching ??= chromium
    .launch({ executablePath: chromiumPath(), args: CHROMIUM_ARGS })
    .then((browser) => (onStop(() => browser.close()), browser));
  return launching;
}

const middle = ({ x, y, width = 0, height = 0 }) => ({ x: x + width / 2, y: y + height / 2 });

const between = (from, to, share) => ({
  x: from.x + (to.x - from.x) * share,
  y: from.y + (to.y - from.y) * share,
});

/**
 * Runs in the viewer. Between `standStill(true)` and `standStill(false)` its timers and messages
 * wait. On a slow machine one could otherwise move the picture between a look and a click, or turn
 * a tap into a hold.
 */
function canStandStill() {
  const { setTimeout, clearTimeout, WebSocket } = globalThis;
  const waiting = new Map();
  let still = false;
  const run = (key, work) => (still ? waiting.set(key, work) : work());
  globalThis.standStill = (value) => {
    still = value;
    if (!still) for (const [key, work] of waiting) (waiting.delete(key), work());
  };
  globalThis.setTimeout = (work, ...rest) => {
    const id = setTimeout((...args) => run(id, () => work(...args)), ...rest);
    return id;
  };
  globalThis.clearTimeout = (id) => (waiting.delete(id), clearTimeout(id));
  globalThis.WebSocket = class extends WebSocket {
    constructor(...args) {
      super(...args);
      globalThis.newestSocket = this;
      this.addEventListener('message', (event) => {
        if (!still) return;
        event.stopImmediatePropagation();
        waiting.set(event, () => this.dispatchEvent(new MessageEvent('message', event)));
      });
    }
  };
}

/** Runs in the viewer. */
function preferPicture() {
  if (location.host) sessionStorage.setItem(`${location.pathname} controls`, 'picture');
}

/**
 * Opens a link, and waits for the picture unless `picture` is false. `pageWidth` is the remote
 * page's width in CSS pixels, where that is not the canvas's. Without `forms`, it is a person who
 * has chosen the picture's controls over a page's form. Other options are those of a
 * Playwright context, such as `colorScheme` and `viewport`.
 */
export async function openViewer(
  link,
  { device = 'desktop', picture = true, forms = false, pageWidth, fakeClock, ...rest } = {},
) {
  const context = await (await sharedBrowser()).newContext({ ...DEVICES[device], ...rest });
  context.setDefaultTimeout(PATIENCE_MS);
  if (fakeClock) await context.clock.install();
  await context.addInitScript(canStandStill);
  if (!forms) await context.addInitScript(preferPicture);
  const page = await context.newPage();
  const person = new Person(page, await context.newCDPSession(page), device === 'phone', pageWidth);
  await page.goto(link);
  if (picture) await person.pictured();
  return person;
}

class Person {
  /** Uncaught errors in the viewer, and breaches of its content security policy. */
  errors = [];
  #still = false;

  constructor(page, cdp, onPhone, pageWidth) {
    Object.assign(this, { page, cdp, onPhone, pageWidth });
    page.on('pageerror', (error) => this.errors.push(error.stack));
    page.on('console', (line) => {
      if (/Content Security Policy/.test(line.text())) this.errors.push(line.text());
    });
  }

  /** Does `act` in what the viewer takes for an instant. */
  async #atOnce(act) {
    if (this.#still) return act();
    const standStill = (still) => this.page.evaluate(`standStill(${(this.#still = still)})`);
    await standStill(true);
    try {
      return await act();
    } finally {
      await standStill(false);
    }
  }

  /** Calls `act` with where `target` is in the viewer's window, before that can change. */
  async #aim(target, act) {
    await this.pictured();
    return this.#atOnce(async () => act(await this.#bringIntoView(target)));
  }

  /** Taps a point of the viewer's window, `count` times in the same moment. */
  #tap(point, count = 1) {
    const timestamp = Date.now() / 1000;
    const send = (type, touchPoints) =>
      this.cdp.send('Input.dispatchTouchEvent', { type, touchPoints, timestamp });
    const tap = () => [send('touchStart', [point]), send('touchEnd', [])];
    return Promise.all(Array.from({ length: count }, tap).flat());
  }

  button(name) {
    return this.page.getByRole('button', { name, exact: true });
  }

  /** Presses one of the viewer's own controls, given as a button's name or a locator. */
  use(control) {
    const locator = typeof control === 'string' ? this.button(control) : control;
    return this.onPhone ? locator.tap() : locator.click();
  }

  /** Presses and releases one of the viewer's buttons at once, however slow the machine is. */
  async tapBriefly(name) {
    const point = middle(await this.button(name).boundingBox());
    await this.#atOnce(() => this.#tap(point));
  }

  /** Stops the time of a viewer that was opened with `fakeClock`, and returns its clock. */
  async stopClock() {
    const { clock } = this.page;
    await until(async () => {
      await clock.pauseAt((await this.page.evaluate(() => Date.now())) + 500);
      return true;
    }, 'the clock to stop');
    return clock;
  }

  /** Waits until the viewer has been told that `target` is a control, as its cursor shows. */
  knows(target) {
    return until(async () => {
      const { picture, zoom } = await this.view();
      const { x, y } = middle(target);
      const place = { clientX: picture.x + x * zoom, clientY: picture.y + y * zoom, bubbles: true };
      return this.page.locator('#stage').evaluate((stage, place) => {
        stage.dispatchEvent(new MouseEvent('mousemove', place));
        return stage.style.cursor;
      }, place);
    }, 'the viewer to know the control');
  }

  /** Waits until handback has read all that the viewer has sent. */
  roundTrip() {
    return this.page.evaluate(
      () =>
        new Promise((resolve) => {
          const socket = globalThis.newestSocket;
          const { onmessage } = socket;
          // Only this gets `invalid`, and the viewer must not see that.
          socket.onmessage = (event) => {
            if (!/"invalid"/.test(event.data)) return onmessage(event);
            socket.onmessage = onmessage;
            resolve();
          };
          socket.send('{}');
        }),
    );
  }

  /** Waits until the viewer shows this text. */
  reads(text) {
    return this.page.getByText(text).filter({ visible: true }).first().waitFor();
  }

  /** Waits for a current picture on a working socket. */
  pictured() {
    return this.page.locator('.live #stage.pictured:not(.old)').waitFor();
  }

  /** The colour of the picture at `target`, as `[r, g, b]`. */
  colourAt(target) {
    return this.page.evaluate(
      ([{ x, y }, pageWidth]) => {
        const canvas = document.querySelector('canvas');
        const scale = canvas.width / (pageWidth ?? canvas.width);
        return [...canvas.getContext('2d').getImageData(x * scale, y * scale, 1, 1).data].slice(
          0,
          3,
        );
      },
      [middle(target), this.pageWidth],
    );
  }

  /** Waits until the picture has about this colour at `target`. */
  sees(target, colour) {
    const near = (seen) => seen.every((value, channel) => Math.abs(value - colour[channel]) < 24);
    return until(
      async () => near(await this.colourAt(target)),
      `the colour ${colour} in the picture`,
    );
  }

  /** Where the stage and the picture are in the viewer's window, once they have stopped moving. */
  view() {
    return this.page.evaluate(async (pageWidth) => {
      const canvas = document.querySelector('canvas');
      await new Promise(requestAnimationFrame);
      await Promise.allSettled(canvas.parentElement.getAnimations().map((glide) => glide.finished));
      const picture = canvas.getBoundingClientRect().toJSON();
      const stage = document.querySelector('#stage').getBoundingClientRect().toJSON();
      return { stage, picture, zoom: picture.width / (pageWidth ?? canvas.width) };
    }, this.pageWidth);
  }

  /** Puts fingers on the screen, moves them there, or with no points lifts them. */
  touch(type, ...points) {
    const touchPoints = points.map((point, id) => ({ ...point, id }));
    return this.cdp.send('Input.dispatchTouchEvent', { type, touchPoints });
  }

  /** Moves one or two fingers, each a `[from, to]` in the viewer's window, and lets them rest. */
  async stroke(paths, steps = 4) {
    const at = (share) => paths.map(([from, to]) => between(from, to, share));
    await this.#atOnce(async () => {
      await this.touch('touchStart', ...at(0));
      for (let step = 1; step <= steps; step++) await this.touch('touchMove', ...at(step / steps));
      const rested = { type: 'touchEnd', touchPoints: [], timestamp: Date.now() / 1000 + 0.1 };
      await this.cdp.send('Input.dispatchTouchEvent', rested);
    });
  }

  /** Where `target` is in the viewer's window. On a phone, pans to it with two fingers first. */
  find(target) {
    return this.#aim(target, (point) => point);
  }

  async #bringIntoView(target) {
    const { x, y } = middle(target);
    if (this.onPhone) {
      // A touch stops the viewer from aiming the view by itself. This one can be no part of a tap.
      await this.page.evaluate(() => {
        const touch = { pointerType: 'touch', pointerId: 99, clientX: -99, clientY: -99 };
        for (const type of ['pointerdown', 'pointercancel']) {
          document.querySelector('#stage').dispatchEvent(new PointerEvent(type, touch));
        }
      });
    }
    for (let pans = 0; pans < 20; pans++) {
      const { stage, picture, zoom } = await this.view();
      const point = { x: picture.x + x * zoom, y: picture.y + y * zoom };
      const across = point.x > stage.left && point.x < stage.right;
      if (across && point.y > stage.top && point.y < stage.bottom) return point;
      const centre = middle(stage);
      const toward = (axis) => Math.max(-120, Math.min(120, centre[axis] - point[axis]));
      const finger = (offset) => [
        { x: centre.x + offset, y: centre.y },
        { x: centre.x + offset + toward('x'), y: centre.y + toward('y') },
      ];
      await this.stroke([finger(-70), finger(70)], 3);
    }
    throw new Error(`cannot bring ${x},${y} into ${JSON.stringify(await this.view())}`);
  }

  /** Clicks or taps `target`, `count` times in quick succession. */
  async click(target, clickCount = 1) {
    await this.#aim(target, ({ x, y }) =>
      this.onPhone ? this.#tap({ x, y }, clickCount) : this.page.mouse.click(x, y, { clickCount }),
    );
  }

  async #pressAt(point) {
    if (this.onPhone) return this.touch('touchStart', point);
    await this.page.mouse.move(point.x, point.y);
    await this.page.mouse.down();
  }

  #lift() {
    return this.onPhone ? this.touch('touchEnd') : this.page.mouse.up();
  }

  /** Presses `target` until the promise from `release()` settles. */
  async hold(target, release) {
    await this.#aim(target, (point) => this.#pressAt(point));
    await release();
    await this.#lift();
  }

  /** Holds one of the viewer's buttons until `release()` settles, by default until the end. */
  async holdButton(name, release = () => this.ended()) {
    await this.button(name).and(this.page.locator(':enabled')).waitFor();
    await this.#atOnce(async () => this.#pressAt(middle(await this.button(name).boundingBox())));
    await release();
    await this.#lift();
  }

  /** Drags or swipes from `target` by so many pixels of the remote page. */
  async drag(target, dx, dy) {
    await this.#aim(target, async (from) => {
      const { zoom } = await this.view();
      const to = { x: from.x + dx * zoom, y: from.y + dy * zoom };
      if (this.onPhone) return this.stroke([[from, to]], 6);
      await this.#pressAt(from);
      await this.page.mouse.move(to.x, to.y, { steps: 6 });
      await this.#lift();
    });
  }

  /** Scrolls what is under `target` down by `dy`, with the wheel or a swipe. */
  async scroll(target, dy) {
    if (this.onPhone) return this.drag(target, 0, -dy);
    const { x, y } = await this.find(target);
    await this.page.mouse.move(x, y);
    await this.page.mouse.wheel(0, dy);
  }

  /** Gives the keyboard to the remote page, unless it has it. */
  async #keyboard() {
    if (await this.page.evaluate(() => document.activeElement.id === 'keys')) return;
    await this.use(this.onPhone ? 'Keyboard' : this.page.locator('#keys'));
  }

  /** Types into the remote page. The phone reports every key as code 229, as Android does. */
  async type(text) {
    await this.#keyboard();
    if (!this.onPhone) return this.page.keyboard.type(text);
    const key = { key: 'Unidentified', windowsVirtualKeyCode: 229 };
    for (const { segment } of new Intl.Segmenter().segment(text)) {
      await Promise.all([
        this.cdp.send('Input.dispatchKeyEvent', { type: 'rawKeyDown', ...key }),
        this.cdp.send('Input.insertText', { text: segment }),
        this.cdp.send('Input.dispatchKeyEvent', { type: 'keyUp', ...key }),
      ]);
    }
  }

  /** Presses a key in the remote page, named as for Playwright: `Enter`, `Control+a`. */
  async press(key) {
    await this.#keyboard();
    await this.page.keyboard.press(key);
  }

  /** Saves the screen in the folder that SCREENSHOTS names, if it is set, to be looked at. */
  async screenshot(name) {
    const folder = process.env.SCREENSHOTS;
    if (folder) await this.page.screenshot({ path: `${folder}/${name.replace(/\W+/g, '-')}.png` });
  }

  /** Waits for a last screen, and returns its heading. */
  ended() {
    return this.page.locator('#screen:visible h1').innerText();
  }

  /** Writes a note for the agent, to go with the answer. */
  async note(text) {
    await this.use('Note');
    await this.page.getByRole('dialog').getByRole('textbox').fill(text);
    await this.use('Save');
  }

  async handBack() {
    await this.use('Hand back');
    assert.equal(await this.ended(), 'Handed back');
  }

  async giveUp() {
    await this.holdButton("I can't do this");
    assert.equal(await this.ended(), 'Given up');
  }

  async approve() {
    await this.holdButton('Hold to approve');
    assert.equal(await this.ended(), 'Approved');
  }

  async deny() {
    await this.use('Deny');
    assert.equal(await this.ended(), 'Denied');
  }

  /** Closes the viewer, and fails if it had an error. */
  async close() {
    await this.page.context().close();
    assert.deepEqual(this.errors, []);
  }
}
