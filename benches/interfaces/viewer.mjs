// A person's input in the viewer, beside the same commands sent straight to the browser.
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../../tests/support/processes.mjs';
import { nextMessage, now, timed } from '../clock.mjs';
import { openScreen } from './screens.mjs';

/** Each page has its control here. */
const CONTROL = { x: 30, y: 20 };
const STYLE = '<style>input, select, button, textarea { height: 40px; min-width: 60px }</style>';

const field = (type, length) =>
  `<input type="${type}" oninput="value.length < ${length} || done()">`;
const boxes = (count, size) => `<form oninput="const { target } = event;
    const next = target.nextElementSibling;
    if (target.value.length === ${size}) next ? next.focus() : done()">
  ${`<input maxlength="${size}" size="${size}" inputmode="numeric">`.repeat(count)}</form>`;
const list = (length) => `<select onchange="done()">
  ${Array.from({ length }, (_, n) => `<option>Town ${n}`).join('')}</select>`;
const letters = (length) => randomBytes(length).toString('hex').slice(0, length);

function click(page) {
  const send = (type) =>
    page.send('Input.dispatchMouseEvent', { type, ...CONTROL, button: 'left', clickCount: 1 });
  return Promise.all([send('mousePressed'), send('mouseReleased')]);
}

async function press(page, key, more) {
  const send = (type, fields) => page.send('Input.dispatchKeyEvent', { type, key, ...fields });
  await Promise.all([send('keyDown', more), send('keyUp')]);
}

export async function timeViewer(world, table) {
  const { done, untilDone } = world;
  const [near, far] = [
    await world.startSidecar(),
    await world.startSidecar({ browser: world.far }),
  ];

  /** Gives `rows` a page in a takeover: a direct session on it, and the person who has it. */
  function compare(proxy, html, rows) {
    return world.withPage(proxy.cdp, STYLE + html, async (page) => {
      const direct = await proxy.direct.attach(page.targetId);
      const { url, handoffId } = await page.send('Handoff.raise', { reason: 'Help' });
      const permissions = ['clipboard-read', 'clipboard-write'];
      const person = await openScreen(url, { permissions });
      await rows(direct, person);
      await proxy.answer(handoffId);
      await person.close();
    });
  }

  /** Empties the page's fields, and gives the first the keyboard. */
  async function reset(direct, person) {
    await direct.evaluate(
      `document.querySelectorAll('input, textarea').forEach((one) => (one.value = ''))`,
    );
    await person.click(CONTROL);
    await person.page.locator('#field-origin').waitFor({ state: 'attached' });
    await person.roundTrip();
    await direct.evaluate('new Promise(requestAnimationFrame)');
  }

  // All at once, as from a password manager or a code that the phone offers.
  for (const [name, proxy, html, text] of [
    ['a name of 8', near, field('text', 8), letters(8)],
    ['a password of 8', near, field('password', 8), letters(8)],
    ['a password of 32', near, field('password', 32), letters(32)],
    ['16 digits in 4 boxes', near, boxes(4, 4), '4242424242424242'],
    ['a password of 8, far', far, field('password', 8), letters(8)],
  ]) {
    await compare(proxy, html, (direct, person) =>
      table.row(`Typing ${name}`, {
        async direct() {
          await reset(direct, person);
          return untilDone(async () => {
            for (const key of text) await press(direct, key, { text: key });
          });
        },
        async viewer() {
          await reset(direct, person);
          return person.since(() => person.page.keyboard.insertText(text), done());
        },
      }),
    );
  }

  await compare(near, '<textarea oninput="done()"></textarea>', async (direct, person) => {
    for (const length of [100, 16_000]) {
      const text = 'some words '.repeat(length).slice(0, length);
      await person.page.evaluate((text) => navigator.clipboard.writeText(text), text);
      await table.row(`Pasting ${length} characters`, {
        async direct() {
          await reset(direct, person);
          return untilDone(() => direct.send('Input.insertText', { text }));
        },
        async viewer() {
          await reset(direct, person);
          return person.since(() => person.press('Control+v'), done());
        },
      });
    }
  });

  for (const length of [20, 5000]) {
    await compare(near, list(length), async (direct, person) => {
      const open = () => person.click(CONTROL);
      const choose = (n) => person.use(person.page.getByText(`Town ${n}`, { exact: true }));
      let chosen = 0;
      await table.row(`Opening a list of ${length} and choosing`, {
        direct: () =>
          untilDone(async () => {
            await click(direct);
            await press(direct, 'ArrowDown', { windowsVirtualKeyCode: 40 });
            await press(direct, 'Enter', { windowsVirtualKeyCode: 13, text: '\r' });
            chosen++;
          }),
        async viewer() {
          const opening = await person.since(open, person.shownAt('[role=option]'));
          return opening + (await person.since(() => choose(++chosen), done()));
        },
      });
    });
  }

  const upload = `<input type="file" onchange="files[0].arrayBuffer().then(() => (value = '', done()))">`;
  for (const [name, proxy, kilobytes] of [
    ['10 kB', near, 10],
    ['10 MB', near, 10_000],
    ['1 MB, far', far, 1000],
  ]) {
    const bytes = randomBytes(kilobytes * 1000);
    const file = join(tempDir(), 'file');
    writeFileSync(file, bytes);
    await compare(proxy, upload, (direct, person) =>
      table.row(`A file of ${name}`, {
        // The browser's disk is out of a client's reach, so Playwright too sends the bytes.
        direct: () => timed(() => direct.evaluate(`atob('${bytes.toString('base64')}').length`)),
        async viewer() {
          await person.click(CONTROL);
          const chooser = person.page.locator('dialog input[type=file]');
          const time = await person.since(() => chooser.setInputFiles(file), done());
          await chooser.waitFor({ state: 'detached' });
          return time;
        },
      }),
    );
  }

  await compare(
    near,
    `<button onclick="alert('Saved'); done()">Go</button>`,
    async (direct, person) => {
      await direct.send('Page.enable');
      await table.row('Showing a dialog', {
        async direct() {
          const opened = nextMessage(near.direct.socket, 'javascriptDialogOpening');
          const clicked = click(direct);
          const time = await timed(() => opened);
          await Promise.all([
            done(),
            direct.send('Page.handleJavaScriptDialog', { accept: true }),
            clicked,
          ]);
          await person.page.getByText('Saved').waitFor({ state: 'hidden' });
          return time;
        },
        async viewer() {
          const time = await person.since(
            () => person.click(CONTROL),
            person.shownAt('dialog', 'Saved'),
          );
          await Promise.all([done(), person.use('OK')]);
          return time;
        },
      });
    },
  );

  for (const [name, proxy] of Object.entries({ near, far })) {
    const handBack = (answer) =>
      world.withPage(proxy.cdp, '', async (page) => {
        const handoff = await page.send('Handoff.raise', { reason: 'Help' });
        return answer(handoff, page.evaluate('1').then(now, now));
      });
    await table.row(`Hand back, to the agent's next answer, ${name}`, {
      HTTP: () =>
        handBack(({ handoffId }, ran) => timed(() => Promise.all([proxy.answer(handoffId), ran]))),
      viewer: () =>
        handBack(async ({ url }, ran) => {
          const person = await openScreen(url);
          return person.since(() => person.handBack(), ran).finally(() => person.close());
        }),
    });
  }
  await Promise.all([near.stop(), far.stop()]);
}
