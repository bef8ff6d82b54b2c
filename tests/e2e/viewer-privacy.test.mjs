// The typing box says whether the agent will be able to read a field, and what it says comes true.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startWalls } from '../support/walls.mjs';

const { raise } = await startWalls();
const unshielded = await startWalls(['--no-shield']);

const [HIDDEN, READABLE] = ['Hidden from the agent', 'Agent can read this'];

/** Hands back, and returns what the agent then reads in each of these fields. */
async function agentReads(person, { page, cdp }, ...ids) {
  await person.handBack();
  await cdp.send('Handoff.wait');
  return Promise.all(ids.map((id) => page.inputValue(`#${id}`)));
}

async function typeInto(person, target, name, says, text) {
  await person.click(target);
  await person.page.locator('#field-name', { hasText: name }).waitFor();
  await person.reads(says);
  // A tap opens the keyboard only on a field that the viewer already knew of.
  await person.type('');
  await person.page.keyboard.insertText(text);
}

for (const device of ['phone', 'desktop']) {
  test(`${device}: one tap hides a plain field, with what was typed already`, async (t) => {
    const handoff = await raise(
      t,
      `<p><label>Booking code <input id="booking"></label><p><label>Gate word <input id="word"></label>`,
    );
    const person = await handoff.open({ device });
    await typeInto(person, handoff.at.booking, 'Booking code', READABLE, 'QX7P2M');
    await typeInto(person, handoff.at.word, 'Gate word', READABLE, 'marzipan');
    await person.use('Hide from the agent');
    await person.reads(HIDDEN);
    await person.page.keyboard.insertText(' 77');
    assert.deepEqual(await agentReads(person, handoff, 'booking', 'word'), [
      'QX7P2M',
      '[redacted]',
    ]);
  });
}

test('secrets are hidden whole, whether the words or the value give them away', async (t) => {
  const handoff = await raise(
    t,
    `<input id="sms" placeholder="验证码"><input id="answer" placeholder="Mother’s maiden name">
    <input id="shown" type="password" placeholder="Box"><button id="show" onclick="$('shown').type = 'text'">Show</button>
    <input id="caps" placeholder="IBAN" onblur="value = value.toUpperCase().replace(/.{4}/g, '$& ')">
    <input id="number" placeholder="Details"><textarea id="key" placeholder="Private key"></textarea>`,
  );
  const { at } = handoff;
  const person = await handoff.open({ device: 'desktop' });
  await typeInto(person, at.sms, '验证码', HIDDEN, '482913');
  await typeInto(person, at.answer, 'maiden', HIDDEN, 'Okonkwo');
  await person.click(at.show);
  await typeInto(person, at.shown, 'Box', HIDDEN, 'trailing space ');
  await typeInto(person, at.caps, 'IBAN', HIDDEN, 'gb82west12345698765432');
  await typeInto(person, at.number, 'Details', READABLE, '4242 4242 4242 4242');
  await person.reads(HIDDEN);
  await person.click(at.key);
  await person.page.evaluate(() => {
    const clipboardData = new DataTransfer();
    const lines = Array.from(
      { length: 300 },
      (_, line) => `line ${line} of a very long secret key`,
    );
    clipboardData.setData('text/plain', lines.join('\n'));
    document.activeElement.dispatchEvent(new ClipboardEvent('paste', { clipboardData }));
  });
  const ids = ['sms', 'answer', 'shown', 'caps', 'number', 'key'];
  assert.deepEqual(
    await agentReads(person, handoff, ...ids),
    ids.map(() => '[redacted]'),
  );
});

test('with --no-shield the box says that the agent can read a password', async (t) => {
  const handoff = await unshielded.raise(
    t,
    '<input id="password" type="password" placeholder="Password">',
  );
  const person = await handoff.open({ device: 'phone' });
  await typeInto(person, handoff.at.password, 'Password', READABLE, 'Hunter2!');
  assert.ok(await person.page.locator('#hide').isHidden());
  assert.deepEqual(await agentReads(person, handoff, 'password'), ['Hunter2!']);
});
