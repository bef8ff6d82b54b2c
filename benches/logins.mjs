// Times restoring a login, and releasing the agents that wait for one, each beside a tenth of it.
//   node benches/logins.mjs [--joiners 50] [--runs 11]
import { parseArgs } from 'node:util';
import { connectCdp } from '../tests/support/cdp.mjs';
import { startChromium } from '../tests/support/chromium.mjs';
import { startHandback } from '../tests/support/handback.mjs';
import { stopAll } from '../tests/support/processes.mjs';
import { startSite } from '../tests/support/site.mjs';
import { until } from '../tests/support/until.mjs';
import { percentile, printTable } from './figures.mjs';

const { values } = parseArgs({
  options: { joiners: { type: 'string', default: '50' }, runs: { type: 'string', default: '11' } },
});
const [JOINERS, RUNS] = [Number(values.joiners), Number(values.runs)];

const USUAL = { cookies: 12, items: 20, records: 0 };
const STATES = {
  '12 cookies': { ...USUAL, items: 0 },
  '12 cookies, 20 kB of local storage': USUAL,
  'the same, and 20 kB of IndexedDB': { ...USUAL, records: 20 },
  'ten times that': { cookies: 120, items: 200, records: 200 },
};

/** Runs in the page. */
async function fill({ cookies, items, records }) {
  for (let n = 0; n < cookies; n++) document.cookie = `c${n}=${crypto.randomUUID()}`;
  for (let n = 0; n < items; n++) localStorage[n] = 'x'.repeat(1000);
  if (!records) return;
  const opening = indexedDB.open('auth');
  opening.onupgradeneeded = () => {
    const store = opening.result.createObjectStore('all');
    for (let n = 0; n < records; n++) store.put({ at: new Date(), text: 'x'.repeat(1000) }, n);
  };
  await new Promise((resolve) => (opening.onsuccess = resolve));
}

try {
  const site = await startSite({ '/': '<link rel=icon href=data:,><title>Account</title>' });
  const proxy = await startHandback({ upstream: await startChromium() });

  async function startAgent() {
    const cdp = await connectCdp(proxy.wsUrl);
    const page = await cdp.newPage(site.url, { isolated: true });
    const { browserContextId } = page;
    return Object.assign(page, {
      raise: (login) => page.send('Handoff.raise', { reason: 'Sign in', login }),
      leave: () => cdp.send('Target.disposeBrowserContext', { browserContextId }).then(cdp.close),
    });
  }

  /** Asks for a login, and fills the page as a sign-in would. Returns what hands back. */
  async function signIn(login, state) {
    const agent = await startAgent();
    await agent.evaluate(`(${fill})(${JSON.stringify(state)})`);
    const { handoffId } = await agent.raise(login);
    return () => proxy.answer(handoffId).then(agent.leave);
  }

  const restoring = () => proxy.metric('login_restore_seconds_sum');
  const restores = [];
  for (const [name, state] of Object.entries(STATES)) {
    await (
      await signIn(name, state)
    )();
    const [before, whole, reloads] = [[], [], []];
    for (let run = 0; run < RUNS; run++) {
      const agent = await startAgent();
      const [spent, began] = [await restoring(), performance.now()];
      const { by } = await agent.raise(name);
      if (by !== 'saved') throw new Error(`${name} was not restored`);
      whole.push(performance.now() - began);
      before.push(((await restoring()) - spent) * 1000);
      const reloading = performance.now();
      await agent.goto(site.url);
      reloads.push(performance.now() - reloading);
      await agent.leave();
    }
    restores.push([name, ...[before, whole, reloads].map((times) => percentile(times, 0.5))]);
  }
  printTable(['state', 'before the reload, ms', 'whole raise, ms', 'a plain load, ms'], restores);

  const releases = [];
  for (const count of [Math.ceil(JOINERS / 10), JOINERS]) {
    const handBack = await signIn(`${count} joiners`, USUAL);
    const agents = [];
    while (agents.length < count) agents.push(await startAgent());
    await Promise.all(agents.map((agent) => agent.raise(`${count} joiners`)));
    await until(async () => (await proxy.metric('handoffs_pending')) === count + 1);
    const began = performance.now();
    const handing = handBack();
    const ended = await Promise.all(agents.map((agent) => agent.send('Handoff.wait')));
    const released = performance.now() - began;
    if (ended.some(({ by }) => by !== 'saved')) throw new Error('a joiner was not restored');
    await handing;
    const reloading = performance.now();
    await Promise.all(agents.map((agent) => agent.goto(site.url)));
    releases.push([count, released, performance.now() - reloading]);
    await Promise.all(agents.map((agent) => agent.leave()));
  }
  printTable(['joiners', 'all released after, ms', 'a plain load in each, ms'], releases);
} finally {
  await stopAll();
}
