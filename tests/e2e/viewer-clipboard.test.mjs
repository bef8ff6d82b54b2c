// Paste, copy and cut between the person's clipboard and the page, through the real viewer.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connectCdp, until } from '../support/index.mjs';
import { startWalls } from '../support/walls.mjs';

const { wall, raise, submits, site, browser } = await startWalls();
const direct = await connectCdp(browser.wsUrl);

const viewer = { permissions: ['clipboard-read', 'clipboard-write'] };
const DESKTOP = { viewer, devices: ['desktop'] };
const SEND = `<button id="send" onclick="submit([...document.querySelectorAll('input, textarea')].map((e) => e.value).join())">Send</button>`;
const boxes = (script = '') =>
  `<div id="boxes">${'<input maxlength="1" size="1">'.repeat(6).replace('input', 'input id="first"')}</div>
  ${SEND}<script>${script}</script>`;

const clipboardOf = (person) => person.page.evaluate(() => navigator.clipboard.readText());
const hasCopied = (person, text) =>
  until(async () => (await clipboardOf(person)) === text, `"${text}" on the person's clipboard`);

async function paste(person, text) {
  await person.page.evaluate((text) => navigator.clipboard.writeText(text), text);
  await person.press('Control+v');
}

site.routes['/other'] = '<textarea id="area"></textarea>';

/** Opened at its address, as Chromium can lose a navigation while Playwright is attaching. */
async function openOther() {
  const { targetId } = await direct.send('Target.createTarget', { url: `${site.url}/other` });
  const page = await direct.attach(targetId);
  await until(() => page.evaluate('!!window.area'), 'the other page');
  return page;
}

const other = await openOther();

/** What another agent of the same browser would get by pasting. */
async function remoteClipboard() {
  await other.evaluate(`area.value = ''; area.focus()`);
  await other.send('Input.dispatchKeyEvent', { type: 'rawKeyDown', commands: ['paste'] });
  return other.evaluate('area.value');
}

/** Copies again until it shows, as a page drops keys until its first frame. */
function copyIn(page) {
  return until(async () => {
    await page.evaluate(`area.value = 'left behind'; area.focus()`);
    await page.send('Input.dispatchKeyEvent', {
      type: 'rawKeyDown',
      commands: ['selectAll', 'copy'],
    });
    return (await remoteClipboard()) === 'left behind';
  }, 'the copy');
}

const leaveBehind = () => copyIn(other);

test('what one page copies, another can paste', async () => {
  const page = await openOther();
  await copyIn(page);
  await page.close();
  assert.equal(await remoteClipboard(), 'left behind');
});

for (const [name, body] of Object.entries({
  'share out a paste': boxes(`$('boxes').onpaste = (event) => {
    event.preventDefault();
    [...event.clipboardData.getData('text')].forEach((digit, at) => ($('boxes').children[at].value = digit));
    submit('pasted');
  }`),
  'know nothing of pasting': boxes(
    `$('boxes').oninput = ({ target }) => target.nextSibling?.focus() ?? (target.nextSibling || submit('pasted'))`,
  ),
})) {
  wall(
    `boxes that ${name} get the whole code, and the browser's clipboard keeps none of it`,
    body,
    async (person, at) => {
      await person.click(at.first);
      await paste(person, '482 913\n');
      await submits('pasted');
      await person.click(at.send);
      await submits('4,8,2,9,1,3');
      assert.equal(await remoteClipboard(), '');
    },
    DESKTOP,
  );
}

wall(
  'a password is pasted at the caret by a trusted event, or typed where pasting is forbidden',
  `<input id="open" type="password" onpaste="submit(event.clipboardData.getData('text'))">
  <input id="closed" type="password" onpaste="return false">${SEND}`,
  async (person, at) => {
    await person.click(at.open);
    await person.type('<>');
    await person.press('ArrowLeft');
    await paste(person, 'correct horse ');
    await submits('correct horse ');
    await person.click(at.closed);
    await paste(person, 'battery');
    await person.click(at.send);
    await submits('<correct horse >,battery');
    assert.equal(await remoteClipboard(), '');
  },
  { viewer },
);

wall(
  'the clipboard is wiped even if the paste opens a dialog',
  `<input id="text" type="password" oninput="alert('Thanks')">`,
  async (person, at, handoff) => {
    await person.click(at.text);
    await paste(person, 'correct horse');
    await person.use('OK');
    const page = await direct.attach(handoff.targetId);
    assert.equal(await page.evaluate(`$('text').value`), 'correct horse');
    await until(async () => (await remoteClipboard()) === '', 'an empty clipboard');
  },
  DESKTOP,
);

wall(
  "a page's Copy button reaches the person, by either way of copying",
  `<button id="modern" onclick="navigator.clipboard.writeText('backup-1111')">Copy</button>
  <button id="older" onclick="$('text').select(); document.execCommand('copy')">Copy</button>
  <input id="text" value="backup-2222">${SEND}`,
  async (person, at) => {
    await person.click(at.modern);
    await hasCopied(person, 'backup-1111');
    await person.click(at.older);
    await hasCopied(person, 'backup-2222');
    await person.click(at.send);
    await submits('backup-2222');
    assert.equal(await remoteClipboard(), '');
  },
  { viewer },
);

test('what one person copies is never handed to another who is clicking too', async (t) => {
  const body = `<button id="copy" onclick="navigator.clipboard.writeText('backup-5555')">Copy</button>
    <button id="idle" onclick="submit('idle')">Nothing</button>`;
  const [copier, bystander] = [await raise(t, body), await raise(t, body)];
  const one = await copier.open({ device: 'desktop', ...viewer });
  const two = await bystander.open({ device: 'desktop', ...viewer });
  await two.page.evaluate(() => navigator.clipboard.writeText('own'));
  await two.click(bystander.at.idle);
  await submits('idle');
  await one.click(copier.at.copy);
  const isTold = () => one.page.getByText('Someone else is clicking too').isVisible();
  await until(async () => (await isTold()) || (await clipboardOf(one)) === 'backup-5555');
  const wasTold = await isTold();
  await two.handBack();
  // The two viewers share this machine's clipboard, so it shows only what went to either.
  if (wasTold) assert.equal(await clipboardOf(one), 'own');
  await one.click(copier.at.copy);
  await hasCopied(one, 'backup-5555');
  await one.handBack();
});

test('a page without HTTPS has its Copy buttons too', async (t) => {
  const body = `<input id="text" value="backup-3333">
    <button id="selected" onclick="$('text').select(); document.execCommand('copy')">Copy</button>
    <button id="own" onclick="document.oncopy = giveOwn; document.execCommand('copy')">Copy</button>
    <script>function giveOwn(event) {
      event.preventDefault();
      event.clipboardData.setData('text/plain', 'backup-4444');
    }</script>`;
  async function prepare(page) {
    await page.goto(`data:text/html,${encodeURIComponent(await page.content())}`);
    assert.equal(await page.evaluate('typeof navigator.clipboard'), 'undefined');
  }
  const handoff = await raise(t, body, { prepare });
  const person = await handoff.open({ device: 'desktop', ...viewer });
  await person.click(handoff.at.selected);
  await hasCopied(person, 'backup-3333');
  await person.click(handoff.at.own);
  await hasCopied(person, 'backup-4444');
  await person.handBack();
});

wall(
  'a page that only pretends to copy is not given what another has left on the clipboard',
  `<button id="pretend">Copy</button><input id="text" aria-label="Afterwards">${SEND}
  <script>
    addEventListener('paste', (event) => ($('text').value += event.clipboardData.getData('text')), true);
    $('pretend').onclick = () => {
      dispatchEvent(new Event('copy'));
      navigator.clipboard.dispatchEvent(new Event('clipboardchange'));
      document.execCommand('copy');
      $('text').focus();
    };
  </script>`,
  async (person, at) => {
    await person.click(at.pretend);
    await person.reads('Afterwards');
    await person.type('typed');
    await person.click(at.send);
    await submits('typed');
    assert.equal(await remoteClipboard(), 'left behind');
  },
  { ...DESKTOP, prepare: leaveBehind },
);

wall(
  'Ctrl+X removes only what has reached the clipboard',
  `<input id="plain" value="moved"><input id="secret" type="password" value="stays">
  <textarea id="long">${'x'.repeat(20_000)}</textarea>
  <button id="send" onclick="submit([$('plain').value, $('secret').value, $('long').value.length])">Send</button>`,
  async (person, at) => {
    for (const [id, notice] of Object.entries({
      plain: 'Copied',
      secret: 'Nothing is selected',
      long: 'too much text',
    })) {
      await person.click(at[id]);
      await person.press('Control+a');
      await person.press('Control+x');
      await person.reads(notice);
    }
    await person.click(at.send);
    await submits(['', 'stays', 20_000]);
    // Selecting text has neither fetched nor wiped what another had left there.
    assert.equal(await clipboardOf(person), 'moved');
    assert.equal(await remoteClipboard(), 'left behind');
  },
  { ...DESKTOP, prepare: leaveBehind },
);
