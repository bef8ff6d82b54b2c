// The approval screen, QR codes, and what every screen owes to every person: no axe violation, 44 px
// targets, nothing off screen, and a way through by keyboard.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import axe from 'axe-core';
import { renderSVG } from 'uqr';
import { until } from '../support/index.mjs';
import { BLUE, CODE_WALL, CORNER, REASON, startWalls, wallPage } from '../support/walls.mjs';

const { raise, site } = await startWalls();
site.routes['/blue'] = wallPage('', BLUE);

const APPROVAL = { options: { mode: 'approval', action: 'Pay <b>$1,240</b> to Northwind' } };
const LOOKS = {
  'a phone, light': { device: 'phone' },
  'a phone on its side, dark': {
    device: 'phone',
    viewport: { width: 844, height: 390 },
    colorScheme: 'dark',
  },
  'a desktop, dark': { colorScheme: 'dark' },
};

const qr = (text) => `<div style="width: 150px">${renderSVG(text, { border: 4 })}</div>`;

/** The controls that are under 44 px, or cut off by the edge of the screen. */
function badControls() {
  return [...document.querySelectorAll('button, input, textarea, a')]
    .filter((control) => control.checkVisibility())
    .filter((control) => {
      const { width, height, left, right, top, bottom } = control.getBoundingClientRect();
      const inside = left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
      return width < 43.5 || height < 43.5 || !(inside || control.closest('.body'));
    })
    .map((control) => control.outerHTML);
}

async function audit({ page }, screen) {
  if (!(await page.evaluate('!!globalThis.axe'))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate('axe.run({ resultTypes: ["violations"] })');
  const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
  assert.deepEqual(
    { [screen]: [...found, ...(await page.evaluate(badControls))] },
    { [screen]: [] },
  );
}

for (const [look, viewer] of Object.entries(LOOKS)) {
  test(`every screen is accessible on ${look}`, async (t) => {
    const handoff = await raise(
      t,
      `${CODE_WALL}<button id="ask" onclick="prompt('Name?')">Ask</button>
      <select id="choose"><optgroup label="Group"><option>One<option disabled>Two</select>
      <input id="file" type="file"><a id="tab" href="/blue" target="_blank">Tab</a>
      ${qr('https://example.com/')}`,
    );
    const person = await handoff.open(viewer);
    await person.click(handoff.at.code);
    await person.reads('Code from your app');
    await audit(person, 'typing');
    for (const id of ['ask', 'choose', 'file']) {
      await person.click(handoff.at[id]);
      await person.page.getByRole('dialog').waitFor();
      await audit(person, id);
      await person.use('Cancel');
    }
    await person.use('Scan QR');
    await person.reads('example.com');
    await audit(person, 'QR');
    await person.use('Close');
    await person.click(handoff.at.tab);
    await person.sees(CORNER, BLUE);
    await audit(person, 'tabs');
    await person.handBack();
    await audit(person, 'ended');

    await audit(await (await raise(t, CODE_WALL, APPROVAL)).open(viewer), 'approval');
  });
}

test('the longest reason and action leave the picture and the answers in reach', async (t) => {
  const words = { reason: 'R'.repeat(4096), action: 'pay \n'.repeat(800) };
  const handoff = await raise(t, CODE_WALL, { options: { mode: 'approval', ...words } });
  const person = await handoff.open({ device: 'phone', viewport: { width: 320, height: 568 } });
  await audit(person, 'long approval');
  assert.ok((await person.view()).stage.height > 80);
});

test('a takeover can be done with the keyboard alone', async (t) => {
  const handoff = await raise(t, CODE_WALL);
  const person = await handoff.open();
  const { keyboard } = person.page;
  await keyboard.press('Tab');
  await person.reads('Code from your app');
  await keyboard.press('F6');
  await until(async () => {
    await keyboard.press('Tab');
    return person.button('Hand back').evaluate((button) => button.matches(':focus'));
  });
  await keyboard.press('Enter');
  await handoff.resumes();
});

test('only a safe QR code can be opened, and hidden characters are spelled out', async (t) => {
  const texts = ['https://\u0430pple.com/in', 'otpauth://totp/a?secret=JBSW', 'pay\u202egnp.exe'];
  const handoff = await raise(t, texts.map(qr).join(''));
  const person = await handoff.open({ device: 'phone', permissions: ['clipboard-read'] });
  await person.use('Scan QR');
  const dialog = person.page.getByRole('dialog', { name: '3 QR codes' });
  assert.equal(await dialog.getByRole('link').getAttribute('href'), 'https://xn--pple-43d.com/in');
  assert.equal(await dialog.getByRole('heading', { level: 3 }).innerText(), 'xn--pple-43d.com');
  await person.reads('pay[U+202E]gnp.exe');
  await person.use(dialog.locator('.code', { hasText: 'Authenticator' }).getByRole('button'));
  await person.reads('Copied');
  assert.equal(await person.page.evaluate(() => navigator.clipboard.readText()), texts[1]);
});

test('an approval shows the action largest and as text, and takes a hold', async (t) => {
  const handoff = await raise(t, CODE_WALL, APPROVAL);
  const person = await handoff.open({ device: 'phone' });
  for (const text of [REASON, site.url]) await person.reads(text);
  const largest = await person.page.evaluate(() => {
    const size = (element) => parseFloat(getComputedStyle(element).fontSize);
    return [...document.body.querySelectorAll(':not(.unseen)')]
      .filter((element) => element.checkVisibility())
      .sort((a, b) => size(b) - size(a))[0].innerText;
  });
  assert.equal(largest, APPROVAL.options.action);
  await person.tapBriefly('Hold to approve');
  await person.reads('Press and hold to confirm');
  await person.approve();
  assert.equal((await handoff.wait()).outcome, 'approved');
});

test('an approval is denied with one tap', async (t) => {
  const handoff = await raise(t, CODE_WALL, APPROVAL);
  await (await handoff.open({ device: 'phone' })).deny();
  assert.equal((await handoff.wait()).outcome, 'denied');
});

test('an approval of a page that cannot be captured says so, and can be given', async (t) => {
  const handoff = await raise(t, '', {
    ...APPROVAL,
    async prepare(page) {
      const opened = page.waitForEvent('dialog');
      await page.evaluate(`void setTimeout(() => confirm('Delete?'))`);
      // A listener keeps Playwright from dismissing it.
      page.on('dialog', () => {});
      await opened;
    },
  });
  const person = await handoff.open({ device: 'phone' });
  for (const text of ['could not take a picture', site.url]) await person.reads(text);
  await person.approve();
  assert.equal((await handoff.wait()).outcome, 'approved');
});

test('a hold by keyboard that began on an earlier page approves nothing', async (t) => {
  const move = new Promise((resolve) => {
    site.routes['/move'] = (_, response) => resolve(() => response.end());
  });
  const body = `<script>fetch('/move').then(() => location = '/blue')</script>`;
  const handoff = await raise(t, body, APPROVAL);
  const person = await handoff.open({ fakeClock: true });
  const { keyboard } = person.page;
  const clock = await person.stopClock();
  await person.button('Hold to approve').focus();
  await keyboard.down('Space');
  await clock.runFor(699);
  (await move)();
  await person.sees(CORNER, BLUE);
  await person.reads('The page has changed');
  await clock.runFor(2000);
  await keyboard.up('Space');
  assert.equal((await handoff.cdp.send('Handoff.wait', { maxWaitMs: 200 })).outcome, 'pending');
  await person.button('Hold to approve').focus();
  await keyboard.down('Enter');
  await clock.runFor(700);
  assert.equal((await handoff.wait()).outcome, 'approved');
});
