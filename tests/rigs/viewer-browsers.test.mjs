// The code rescue with the viewer in Firefox and in WebKit.
import { test } from 'node:test';
import puppeteer from 'puppeteer-core';
import { freePort, httpClient, runProcess, startProcess, until } from '../support/index.mjs';
import { CODE_WALL, startWalls } from '../support/walls.mjs';

const { raise, submits } = await startWalls();

/** Where the middle of a box in the remote page is in the viewer, once the picture is still. */
function locate({ x, y, width, height }) {
  const canvas = document.querySelector('.live .pictured:not(.old) canvas');
  if (!canvas || canvas.parentElement.getAnimations().length) return null;
  const box = canvas.getBoundingClientRect();
  const zoom = box.width / canvas.width;
  const [red] = canvas.getContext('2d').getImageData(4, 4, 1, 1).data;
  return red > 230 && { x: box.x + (x + width / 2) * zoom, y: box.y + (y + height / 2) * zoom };
}

function middleOf(id) {
  const { x, y, width, height } = document.getElementById(id).getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}

/** `browser` has `open(link)`, `run(function, argument)`, `click(point)` and `type(text)`. */
async function rescue(t, browser) {
  const form = () =>
    until(() => browser.run(() => document.activeElement.matches('#form input')), 'the form');
  const byForm = await raise(t, CODE_WALL);
  await browser.open(byForm.url);
  await form();
  await browser.type('731904\n');
  await submits('731904');

  const handoff = await raise(t, CODE_WALL);
  await browser.open(handoff.url);
  // The picture moves when the form comes.
  await form();
  await browser.click(await until(() => browser.run(locate, handoff.at.code), 'the picture'));
  await until(() =>
    browser.run(() => document.activeElement.matches('[autocomplete=one-time-code]')),
  );
  await browser.type('4928x\b17\n');
  await submits('492817');
  await browser.click(await browser.run(middleOf, 'hand-back'));
  await handoff.resumes();
  await until(() => browser.run(() => document.title === 'Handed back'), 'the last screen');
}

test('the code rescue works in Firefox, with a mouse and by touch', async (t) => {
  const executablePath = (await runProcess('which', ['firefox-esr'])).stdout.trim();
  const firefox = await puppeteer.launch({ browser: 'firefox', executablePath, timeout: 120_000 });
  t.after(() => firefox.close());
  for (const viewport of [
    { width: 1440, height: 900 },
    { width: 390, height: 844, hasTouch: true },
  ]) {
    const page = await firefox.newPage();
    await page.setViewport(viewport);
    await rescue(t, {
      open: (link) => page.goto(link),
      run: (script, argument) => page.evaluate(script, argument),
      click: ({ x, y }) =>
        viewport.hasTouch ? page.touchscreen.tap(x, y) : page.mouse.click(x, y),
      async type(text) {
        for (const key of text)
          await page.keyboard.press({ '\b': 'Backspace', '\n': 'Enter' }[key] ?? key);
      },
    });
  }
});

test('the code rescue works in WebKit', async (t) => {
  const [, display] = await startProcess('Xvfb', ['-displayfd', '1']).output(/^(\d+)\n/);
  const port = await freePort();
  startProcess('WebKitWebDriver', [`--port=${port}`], { env: { DISPLAY: `:${display}` } });
  const driver = httpClient(`http://127.0.0.1:${port}`);
  await until(() => driver.get('/status'), 'WebKitWebDriver to listen');
  async function post(path, body) {
    const { status, text, json } = await driver.post(path, body);
    if (status !== 200) throw new Error(`${path} gave ${status}: ${text}`);
    return json.value;
  }
  const session = `/session/${(await post('/session', { capabilities: {} })).sessionId}`;
  t.after(() => driver.delete(session));
  const act = (type, actions) =>
    post(`${session}/actions`, { actions: [{ type, id: type, actions }] });
  const press = (key) => {
    const value = { '\b': '\ue003', '\n': '\ue007' }[key] ?? key;
    return ['keyDown', 'keyUp'].map((type) => ({ type, value }));
  };
  await rescue(t, {
    open: (url) => post(`${session}/url`, { url }),
    run: (script, argument = null) =>
      post(`${session}/execute/sync`, {
        script: `return (${script})(...arguments)`,
        args: [argument],
      }),
    click: ({ x, y }) =>
      act('pointer', [
        { type: 'pointerMove', x: Math.round(x), y: Math.round(y) },
        { type: 'pointerDown', button: 0 },
        { type: 'pointerUp', button: 0 },
      ]),
    type: (text) => act('key', [...text].flatMap(press)),
  });
});
