// What a phone shows of a page and of the viewer's own sheets, when there is little room.
import { test } from 'node:test';
import { until } from '../support/index.mjs';
import { BLUE, startWalls } from '../support/walls.mjs';

const { raise, site, submits } = await startWalls();
site.routes['/private'] = (_, response) =>
  response.writeHead(401, { 'www-authenticate': 'Basic realm="Staff only"' }).end();

const SMALL = { device: 'phone', viewport: { width: 320, height: 568 } };
const WORDS = 'Please read these words from one end of each line to the other. '.repeat(4);

/** Whether all of `box`, a place in the remote page, is on the person's screen. */
async function isInView(person, box) {
  const { stage, picture, zoom } = await person.view();
  const [left, top] = [picture.x + box.x * zoom, picture.y + box.y * zoom];
  const across = left >= stage.left && left + box.width * zoom <= stage.right;
  return across && top >= stage.top - 1 && top + box.height * zoom <= stage.bottom + 1;
}

/** Whether a finger can reach every corner of the element, with nothing over it or cutting it off. */
function isReachable(element) {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  const inside = (x, y) => element.contains(document.elementFromPoint(x, y));
  const middle = (left + right) / 2;
  return bottom <= visualViewport.height && inside(middle, top + 2) && inside(middle, bottom - 2);
}

/** Android shrinks the window for its keyboard. iOS leaves it, and shrinks only the visual viewport. */
const KEYBOARDS = {
  Android: (page, size) => page.setViewportSize(size),
  iOS: (page, { height }) =>
    page.evaluate((value) => {
      Object.defineProperty(visualViewport, 'height', { value, configurable: true });
      visualViewport.dispatchEvent(new Event('resize'));
    }, height),
};

for (const [width, height, left, system] of [
  [320, 568, 250, 'iOS'],
  [390, 844, 450, 'Android'],
  [844, 390, 150, 'Android'],
  [568, 320, 120, 'iOS'],
]) {
  test(`sheets can be filled in with the ${system} keyboard up at ${width}x${height}`, async (t) => {
    const handoff = await raise(
      t,
      `<button id="ask" onclick="submit(prompt('What is the code?'))">Ask</button>
      <a id="enter" href="/private">Enter</a>`,
      { options: { reason: WORDS } },
    );
    const person = await handoff.open({ device: 'phone', viewport: { width, height } });
    const sheet = person.page.getByRole('dialog');
    const sheets = [
      [() => person.click(handoff.at.ask), 'OK'],
      [() => person.use('Note'), 'Save'],
      [() => person.click(handoff.at.enter), 'Cancel'],
    ];
    for (const [open, close] of sheets) {
      await open();
      await sheet.waitFor();
      await KEYBOARDS[system](person.page, { width, height: left });
      await person.screenshot(`sheet-${close}-${width}x${left}`);
      for (const field of await sheet.locator('input, textarea').all()) {
        await field.focus();
        await person.page.keyboard.insertText('77');
        for (const part of [field, sheet.getByRole('heading'), person.button(close)]) {
          await until(() => part.evaluate(isReachable), `${part} to be in reach`);
        }
      }
      await person.use(close);
      await KEYBOARDS[system](person.page, { width, height });
    }
    await submits('77');
  });
}

const wide = (width, inner) =>
  `<div id="whole" style="position: absolute; left: 200px; top: 140px; width: ${width}px">${inner}</div>`;

for (const [what, body] of Object.entries({
  'a slider, with its picture and all its track': wide(
    460,
    `<canvas width="460" height="260" style="background: tan; display: block"></canvas>
    <div style="background: silver; margin-top: 12px">
      <div style="width: 44px; height: 44px; background: teal; cursor: grab"></div>
    </div>`,
  ),
  'a slider that is only a track': wide(
    600,
    `<div style="background: silver"><div role="slider" style="width: 44px; height: 44px"></div></div>`,
  ),
  'text above a button': wide(
    700,
    `<p style="text-align: justify">${WORDS}</p><button>Go</button>`,
  ),
  'text alone': wide(900, `<p style="text-align: justify">${WORDS}</p>`),
  'text above a focused field': wide(
    520,
    `<p style="text-align: justify">${WORDS}</p><center><input autofocus></center>`,
  ),
})) {
  test(`a phone opens on the whole of ${what}`, async (t) => {
    const handoff = await raise(t, `<style>#agent { display: none }</style>${body}`);
    const person = await handoff.open(SMALL);
    const { whole } = handoff.at;
    const fills = async () => (await person.view()).zoom * whole.width > 240;
    await until(async () => (await isInView(person, whole)) && fills(), 'it to fill the screen');
    await person.screenshot(`framed-${what}`);
  });
}

test('swiping reaches both ends of a pane that is taller than the screen, and what is below', async (t) => {
  const handoff = await raise(
    t,
    `<div id="pane" style="position: absolute; left: 490px; top: 20px; width: 300px; height: 620px; overflow: auto">
      <div style="height: 900px">Terms</div><div style="height: 20px; background: rgb(${BLUE})"></div>
    </div>
    <input style="position: absolute; left: 490px; top: 300px" id="name">
    <button id="agree" style="position: absolute; left: 490px; top: 650px">Agree</button>`,
  );
  const person = await handoff.open(SMALL);
  const { pane, agree } = handoff.at;
  await person.knows(agree);
  await person.stroke([100, 220].map((x) => [x, x + (x - 160) * 0.6].map((x) => ({ x, y: 300 }))));
  const swipeUntil = (dy, box) =>
    until(async () => {
      const from = { x: 160, y: 250 - dy / 2 };
      await person.stroke([[from, { ...from, y: from.y + dy }]]);
      return isInView(person, box);
    }, 'a swipe to bring it into view');
  const end = { x: pane.x + 140, y: pane.y + pane.height - 16, width: 10, height: 12 };
  await swipeUntil(-150, end);
  await until(async () => (await swipeUntil(-150, end)) && (await person.colourAt(end))[0] < 99);
  await swipeUntil(-150, { ...end, y: agree.y, height: agree.height });
  await swipeUntil(150, { ...end, y: pane.y });
});
