// Walls that are passed by typing, through the real viewer.
import assert from 'node:assert/strict';
import { until } from '../support/index.mjs';
import { CODE_WALL, startWalls } from '../support/walls.mjs';

const { wall, submits } = await startWalls();

const CLIPBOARD = { permissions: ['clipboard-read', 'clipboard-write'] };
const form = (fields) =>
  `<form onsubmit="event.preventDefault(); window.submit([...new FormData(this).values()])">
    ${fields}<button id="send">Send</button></form>`;
const TEXT = form('<input id="text" name="text">');
const BOXES = `${[0, 1, 2, 3, 4, 5].map((n) => `<input id="box${n}" style="width: 24px">`).join(' ')}
  <script>
    const boxes = [...document.querySelectorAll('input')];
    boxes.forEach((box, n) => box.onkeydown = (event) => {
      event.preventDefault();
      if (event.key === 'Backspace') boxes[n - 1].focus();
      if (!/^\\d$/.test(event.key)) return;
      box.value = event.key;
      if (n < 5) boxes[n + 1].focus();
      else submit(boxes.map((each) => each.value).join(''));
    });
  </script>`;

async function paste(person, text) {
  await person.page.evaluate((text) => navigator.clipboard.writeText(text), text);
  await person.press('Control+v');
}

async function compose({ cdp }, drafts, chosen) {
  for (const text of drafts) {
    const caret = { selectionStart: text.length, selectionEnd: text.length };
    await cdp.send('Input.imeSetComposition', { text, ...caret });
  }
  await cdp.send('Input.insertText', { text: chosen });
}

wall('a one-time code, submitted with Enter', CODE_WALL, async (person, at) => {
  await person.click(at.code);
  await person.type('492817');
  await person.press('Enter');
  await submits('492817');
});

wall(
  'split code boxes advance on typing and on pasting, and go back on Backspace',
  BOXES,
  async (person, at) => {
    await person.click(at.box0);
    await person.type('119');
    await person.press('Backspace');
    await person.type('2358');
    await submits('112358');
    await person.click(at.box0);
    await paste(person, '907214');
    await submits('907214');
  },
  { viewer: CLIPBOARD },
);

wall('every symbol, script and emoji lands once and in order', TEXT, async (person, at) => {
  const ascii = String.fromCharCode(...Array.from({ length: 95 }, (_, n) => 32 + n));
  const text = `${ascii}éßñ€ жΩ שלום 日本語 👍🏽👨‍👩‍👧🇳🇴`;
  await person.click(at.text);
  await person.type(`${text}👩‍🚀`);
  await person.press('Backspace');
  await person.press('Enter');
  await submits([text]);
});

wall(
  'an IME sends only the characters that were chosen',
  `${TEXT}<script>
    const seen = [];
    $('text').oninput = (event) => seen.push(event.data);
    $('send').onclick = () => submit(seen.join(''));
  </script>`,
  async (person, at) => {
    await person.click(at.text);
    await person.type('a');
    await compose(person, ['に', 'にほ', 'にほん'], '日本');
    await person.press('Enter');
    await submits('a日本');
    await submits(['a日本']);
  },
);

wall(
  'a word that Android composes and then corrects ends up corrected',
  TEXT,
  async (person, at) => {
    await person.click(at.text);
    await person.type('in ');
    await compose(person, ['t', 'te', 'teh'], 'the ');
    await person.type('end');
    await person.use('Enter');
    await submits(['in the end']);
  },
  { devices: ['phone'] },
);

wall(
  'the key bar edits text that was already there',
  form('<input id="first" name="a" value="abc"><input name="b" value="old">') +
    `<script>onkeydown = ({ key }) => { if (key === 'Escape') submit(key) }</script>`,
  async (person, at) => {
    await person.click(at.first);
    // The viewer's own box is empty, so this Backspace changes no text there.
    await person.press('Backspace');
    for (const key of ['Backspace', 'Tab', 'Clear']) await person.use(key);
    await person.type('new');
    await person.use('Escape');
    await submits('Escape');
    await person.use('Enter');
    await submits(['a', 'new']);
  },
);

wall(
  'a password never shows in clear, even when typed straight after Tab',
  form(`<label>User <input id="user" name="u" type="email"></label>
    <label>Password <input name="p" type="password"></label>`),
  async (person, at) => {
    await person.page.locator('#keys').evaluate((box) => {
      globalThis.legible = [];
      const look = () => {
        const masked =
          box.type === 'password' || getComputedStyle(box).webkitTextSecurity === 'disc';
        if (!masked) globalThis.legible.push(box.value);
      };
      box.addEventListener('input', look);
      new MutationObserver(look).observe(box, { attributes: true });
    });
    await person.click(at.user);
    await person.reads('User');
    await person.type('ann@example.com');
    await person.press('Tab');
    await person.type('#hunter2');
    await person.page.locator('#keys[type=password]').waitFor();
    await person.press('Shift+Tab');
    await person.page.locator('#keys[inputmode=email]').waitFor();
    await person.press('Enter');
    await submits(['ann@example.com', '#hunter2']);
    const legible = await person.page.evaluate(() => globalThis.legible);
    assert.doesNotMatch(legible.join(), /#/);
    if (person.onPhone) assert.ok(legible.includes('ann@example.com'));
  },
);

wall(
  'shortcuts select, copy and paste, with Ctrl and with Cmd',
  form('<textarea id="text" name="text">backup-7731</textarea>'),
  async (person, at) => {
    await person.click(at.text);
    await person.press('Control+a');
    await (person.onPhone ? person.use('Copy') : person.press('Control+c'));
    await until(() =>
      person.page.evaluate(`navigator.clipboard.readText().then((text) => text === 'backup-7731')`),
    );
    await person.type('gone');
    await person.press('Meta+a');
    await paste(person, 'two\nlines');
    await person.click(at.send);
    await submits(['two\nlines']);
  },
  { viewer: CLIPBOARD },
);

wall(
  'text is copied by a second tap where there is no clipboard API, as on plain HTTP',
  '<input id="text" value="backup-7731">',
  async (person, at) => {
    await person.page.evaluate(() => {
      globalThis.realClipboard = navigator.clipboard;
      delete Navigator.prototype.clipboard;
    });
    await person.click(at.text);
    await person.press('Control+a');
    await person.use('Copy');
    await person.use(person.page.getByRole('dialog').getByRole('button', { name: 'Copy' }));
    assert.equal(await person.page.evaluate('realClipboard.readText()'), 'backup-7731');
  },
  { devices: ['phone'], viewer: CLIPBOARD },
);

wall('a password manager fills the box in one go', CODE_WALL, async (person, at) => {
  await person.click(at.code);
  await person.page.locator('#keys[autocomplete=one-time-code]').evaluate((box) => {
    box.value = '730155';
    for (const type of ['keydown', 'input', 'keyup', 'change']) box.dispatchEvent(new Event(type));
  });
  await person.click(at.verify);
  await submits('730155');
});

wall(
  'a field in a closed shadow root, and an editable element, take text',
  `<div id="host" style="width: 200px"></div>
  <div id="editor" contenteditable aria-label="Message">&nbsp;</div>
  <script>
    const root = $('host').attachShadow({ mode: 'closed' });
    root.innerHTML = '<input type="password" aria-label="PIN" style="width: 100%; height: 40px">';
    $('editor').onkeyup = ({ key }) =>
      key === '!' && submit([root.firstChild.value, $('editor').innerText.trim()]);
  </script>`,
  async (person, at) => {
    await person.click(at.host);
    await person.page.locator('#keys[type=password]').waitFor();
    await person.type('4711');
    await person.click(at.editor);
    await person.reads('Message');
    await person.type('hi!');
    await submits(['4711', 'hi!']);
  },
);
