// Typing lands in the field that it was meant for, once, or the person is told.
import { test } from 'node:test';
import { flakyNetwork } from '../support/phone.mjs';
import { connectCdp, until } from '../support/index.mjs';
import { startWalls, wallPage } from '../support/walls.mjs';

const { wall, raise, submits, site, browser } = await startWalls();
// Reads and changes the page past the pause and the shield.
const direct = await connectCdp(browser.wsUrl);

const SIGN_IN = `<p><label id="first">Username <input id="user"></label>
  <p><label><span id="second">Password</span> <input id="password" type="password"></label>`;
const VALUES = `[...document.querySelectorAll('input')].map((input) => input.value).join()`;
const LOST = 'Select the field again';

async function holds(handoff, expected) {
  const page = await direct.attach(handoff.targetId);
  await until(
    async () => (await page.evaluate(VALUES)) === expected,
    `the fields to be ${expected}`,
  );
}

const boxShows = (person, text) =>
  until(async () => (await person.page.inputValue('#keys')) === text, `the box to show "${text}"`);

/** Someone who has typed a user name, and whose socket then dies without a word. */
async function cutOff(t, device) {
  const handoff = await raise(t, SIGN_IN);
  const network = await flakyNetwork(handoff.url);
  const person = await handoff.open({ device }, network.link);
  await person.knows(handoff.at.password);
  await person.click(handoff.at.user);
  await person.reads('Username');
  await person.type('ann');
  await holds(handoff, 'ann,');
  network.silence();
  const reconnect = () => person.page.evaluate(() => globalThis.dispatchEvent(new Event('online')));
  return { handoff, person, network, reconnect };
}

for (const device of ['phone', 'desktop']) {
  test(`${device}: a password typed after a lost tap lands in its own field`, async (t) => {
    const { handoff, person, reconnect } = await cutOff(t, device);
    await person.click(handoff.at.password);
    await person.type('Hunter2');
    await reconnect();
    await holds(handoff, 'ann,Hunter2');
    await person.pictured();
    await person.type('!');
    await holds(handoff, 'ann,Hunter2!');
  });
}

test('so does one typed while the viewer knows that it is cut off', async (t) => {
  const { handoff, person, network } = await cutOff(t, 'phone');
  const { x, y } = await person.find(handoff.at.password);
  network.cut();
  await person.reads('Reconnecting');
  await person.page.touchscreen.tap(x, y);
  await person.type('Hunter2');
  network.restore();
  await holds(handoff, 'ann,Hunter2');
});

test('typing after a lost tap on something unknown is dropped, until the person aims again', async (t) => {
  const { handoff, person, reconnect } = await cutOff(t, 'desktop');
  await person.click(handoff.at.second);
  await person.type('Hunt');
  await reconnect();
  await person.reads(LOST);
  await person.type('er2');
  await person.press('Tab');
  await person.type('again');
  await holds(handoff, 'ann,again');
});

test('typing for a page that has gone meanwhile does not land in the next', async (t) => {
  const { handoff, person, reconnect } = await cutOff(t, 'phone');
  site.routes['/next'] = wallPage(SIGN_IN.replace('id="user"', 'id="user" autofocus'));
  await person.click(handoff.at.password);
  await (await direct.attach(handoff.targetId)).goto(`${site.url}/next`);
  await person.type('Hunter2');
  await reconnect();
  await person.reads(LOST);
  await boxShows(person, '');
  await person.click(handoff.at.password);
  await person.type('again');
  await holds(handoff, ',again');
});

wall(
  'a page that takes the focus from a password does not get the rest of it in clear',
  `${SIGN_IN}<script>$('password').oninput = () => $('password').value.length === 2 && $('user').focus()</script>`,
  async (person, at, handoff) => {
    await person.knows(at.password);
    await person.click(at.password);
    await person.page.keyboard.insertText('Hunter2');
    await holds(handoff, ',Hunter2');
  },
  { devices: ['desktop'] },
);

wall(
  'a word that is still being composed stays in its field when the next is tapped',
  '<p><input id="a"><p><input id="b"><p><input id="c"><p><input id="d">',
  async (person, at, handoff) => {
    for (const [id, text] of Object.entries({ a: 'josé', b: 'иван', c: '한글' })) {
      await person.knows(at[id]);
      await person.click(at[id]);
      await person.page.locator('#keys:focus').waitFor();
      const caret = { selectionStart: text.length, selectionEnd: text.length };
      await person.cdp.send('Input.imeSetComposition', { text, ...caret });
    }
    await person.click(at.d);
    await person.type('x');
    await holds(handoff, 'josé,иван,한글,x');
  },
);

wall(
  'the box never shows what the page does not hold',
  `<p><input id="plain"><p><input id="short" maxlength="4"><p><input id="cleared">
  <div>${'<input maxlength="1" size="1">'.repeat(4).replace('input', 'input id="split"')}</div>
  <script>
    $('cleared').oninput = ({ target }) => target.value.length === 6 && setTimeout(() => (target.value = ''), 300);
    $('split').parentNode.oninput = ({ target }) => target.value && target.nextSibling?.focus();
    $('split').parentNode.onkeydown = (event) => {
      if (event.key !== 'Backspace' || event.target.value) return;
      event.preventDefault();
      event.target.previousSibling?.focus();
    };
  </script>`,
  async (person, at, handoff) => {
    await person.click(at.plain);
    await person.type('482913');
    await holds(handoff, '482913,,,,,,');
    await boxShows(person, '482913');

    await person.click(at.short);
    await person.type('482913');
    await person.reads('The page did not take all of that');
    await boxShows(person, '');

    await person.click(at.cleared);
    await person.type('482913');
    await boxShows(person, '');

    await person.click(at.split);
    await person.type('48');
    await person.press('Backspace');
    await boxShows(person, '');
    await holds(handoff, '482913,4829,,4,8,,');
  },
  { devices: ['phone'] },
);

test('on a desktop, keys reach the page after Take over, a change of tab and a button', async (t) => {
  site.routes['/popup'] = wallPage('<input autofocus oninput="submit(value)">');
  const handoff = await raise(
    t,
    `<input id="text" autofocus oninput="event.data === '!' ? window.open('/popup') : submit(value)">`,
  );
  await handoff.open();
  const person = await handoff.open({ picture: false });
  const { keyboard } = person.page;
  await person.use('Take over');
  await person.pictured();
  await keyboard.type('a');
  await submits('a');

  await keyboard.type('!');
  const tabs = person.page.locator('#tabs button');
  await tabs.nth(1).and(person.page.locator('[aria-current=true]')).waitFor();
  await tabs.first().click();
  await keyboard.type('b');
  await submits('a!b');

  await person.use('Zoom');
  await keyboard.press('Backspace');
  await submits('a!');
  await person.page.evaluate(() => document.activeElement.blur());
  await keyboard.type('c');
  await submits('a!c');
});

for (const [boxes, attributes, advances] of [
  ['with maxlength', 'maxlength="4"', true],
  ['without maxlength', '', true],
  ['that the page does not advance', 'maxlength="4"', false],
]) {
  wall(
    `sixteen digits go into four narrow boxes ${boxes}`,
    `<div id="card">${`<input ${attributes} style="width: 30px">`.repeat(4).replace('input', 'input id="first"')}</div>
    <script>
      $('card').oninput = ({ target }) => {
        if (${advances} && target.value.length === 4) setTimeout(() => target.nextSibling?.focus(), 30);
      };
    </script>`,
    async (person, at, handoff) => {
      await person.knows(at.first);
      await person.click(at.first);
      await person.page.keyboard.insertText('4242424242424241');
      await holds(handoff, '4242,4242,4242,4241');
    },
    { devices: ['phone'] },
  );
}
