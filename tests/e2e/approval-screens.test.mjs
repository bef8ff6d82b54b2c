// What a person sees of an approval, at its link and on the dashboard.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SIZES, inspect } from '../support/dashboard.mjs';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';

const site = await startSite({
  '/': `<body style="font: 28px sans-serif; margin: 60px"><h1>Pay <span id=amount>$90</span></h1>
    <p style="margin-top: 2000px">Shipping <span id=shipping>$5</span>`,
  '/wait': () => new Promise((resolve) => (site.release = resolve)),
});
const browser = await startChromium();
const proxy = await startHandback({ upstream: browser });
const [agent, direct] = await Promise.all([proxy.wsUrl, browser.wsUrl].map((to) => connectCdp(to)));

const WAYS = {
  link: (url, size) => openViewer(url, { picture: false, ...size }),
  async dashboard(_, size) {
    const operator = await openViewer(`${proxy.humanUrl}/#${proxy.operatorToken}`, {
      picture: false,
      ...size,
    });
    await operator.use('Review');
    return operator;
  },
};

async function ask(t, way, size, options, prepare = () => {}) {
  const page = await agent.newPage(site.url, { isolated: true });
  const inside = await direct.attach(page.targetId);
  await prepare(inside);
  const request = { mode: 'approval', reason: 'Over the limit', action: 'Pay $90', ...options };
  const { handoffId } = await page.send('Handoff.raise', request);
  t.after(() => page.send('Handoff.cancel', { handoffId }).then(page.close));
  const record = () => proxy.pending((one) => one.handoffId === handoffId);
  const person = await WAYS[way]((await record()).url, size);
  t.after(() => person.close());
  const approve = person.button('Hold to approve');
  return {
    person,
    inside,
    record,
    canApprove: () => approve.isEnabled(),
    ready: () => approve.and(person.page.locator(':enabled')).waitFor(),
    async approve() {
      const ended = page.send('Handoff.wait', { handoffId });
      await person.holdButton('Hold to approve', () => ended);
      assert.equal((await ended).outcome, 'approved');
    },
  };
}

const lines = Array.from({ length: 40 }, (_, n) => `Invoice ${n + 1}: $12.00`);
const LONG = [...lines, 'Invoice 41: $48,000.00'].join('\n');

for (const way of Object.keys(WAYS)) {
  // The small phone is the harder case.
  for (const device of process.env.SCREENSHOTS ? ['small', 'desktop'] : ['small']) {
    const size = SIZES[device];
    test(`${way}, ${device}: a long action must be seen to its end`, async (t) => {
      const { person, canApprove, approve } = await ask(t, way, size, { action: LONG });
      await person.page.locator('#stage.pictured, #shot:not([hidden])').waitFor();
      const readOn = person.button('Read on to approve ↓');
      await readOn.waitFor();
      await inspect(person, `${way}-long`);
      assert.equal(await canApprove(), false);
      await until(async () => {
        await readOn.evaluate((button) => button.hidden || button.click());
        await person.page.evaluate(() => new Promise(requestAnimationFrame));
        return canApprove();
      });
      await inspect(person, `${way}-long-read`);
      await approve();
    });

    test(`${way}, ${device}: a change and a dialog are shown, and time can be added`, async (t) => {
      const asked = await ask(t, way, size, { timeoutMs: 59_000 });
      const { person, inside, record } = asked;
      const { expiresAt } = await record();
      await person.reads(/Under a minute|Ending soon/);
      await asked.ready();
      await inspect(person, `${way}-hurry`);
      await person.use(person.page.getByRole('button', { name: /More time/ }));
      await until(async () => (await record()).expiresAt === expiresAt + 300_000);

      await inside.evaluate(`amount.textContent = '$900'; shipping.textContent = '$50'`);
      for (const text of ['The page has changed', 'Shipping $50']) await person.reads(text);
      await asked.ready();
      await inspect(person, `${way}-changed`);

      await inside.send('Page.enable');
      await inside.evaluate(`void setTimeout(() => confirm('Pay <b>$900</b> every month?'))`);
      await person.reads('Pay <b>$900</b> every month?');
      await inspect(person, `${way}-dialog`);
      await asked.approve();
      await inside.send('Page.handleJavaScriptDialog', { accept: true });
    });
  }
}

test('a page that gives no picture cannot be approved until it does', async (t) => {
  const block = async (inside) => {
    inside.evaluate(
      `const wait = new XMLHttpRequest(); wait.open('GET', '/wait', false); wait.send()`,
    );
    await until(() => site.release);
  };
  const { person, record, canApprove, approve } = await ask(t, 'link', SIZES.small, {}, block);
  await person.reads('The page does not answer');
  await inspect(person, 'link-blank');
  assert.equal(await canApprove(), false);
  const path = `/api/handoffs/${(await record()).handoffId}/answer`;
  const { json } = await proxy.operator.post(path, { outcome: 'approved' });
  assert.equal(json.code, 'browser_unusable');
  site.release('');
  await approve();
});
