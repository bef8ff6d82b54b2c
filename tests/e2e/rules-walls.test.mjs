// A wall is raised before an agent that is in a hurry can leave it.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { connectCdp, startChromium, startHandback, startSite, tempDir } from '../support/index.mjs';

const AWAY = '<a href="/away">Away</a>';
const site = await startSite({
  '/': `<h1>Home</h1><div id=captcha hidden>Not yet</div>${AWAY}`,
  '/away': '<h1>Away</h1>',
  '/user/two_factor': `<h1>Step two</h1>${AWAY}`,
  '/puzzle': `<div id=captcha>Pick the cat</div>${AWAY}`,
  '/code': `<form action=/away><input autocomplete=one-time-code aria-label=Code><button>Verify</button></form>${AWAY}`,
});
const upstream = await startChromium();
const direct = await connectCdp(upstream.wsUrl);
const file = join(tempDir(), 'policy.yaml');
const WALLS = `walls:
  - { name: second-step, url: '${site.url}/user/two_factor', reason: Enter the code }
  - { name: typo, selector: ':hovr' }
  - { name: own-captcha, selector: '#captcha' }
`;
writeFileSync(file, 'walls: []');
const proxy = await startHandback({ upstream, args: ['--policy', file] });
const browser = await chromium.connectOverCDP(proxy.agentUrl);
// The agent was there before its walls.
writeFileSync(file, WALLS);
await proxy.output(/walls=3/);

async function newPage(t, agent = browser) {
  const context = await agent.newContext();
  t.after(() => context.close());
  const page = await context.newPage();
  await page.goto(site.url);
  site.requests.length = 0;
  return page;
}

/** Checks that `hurry` is stopped on the wall at `path`, and returns the handoff. */
async function stoppedAt(server, path, hurry) {
  const hurried = hurry().catch((error) => error);
  const handoff = await server.pending();
  const away = site.requests.filter((request) => request.path === '/away');
  assert.deepEqual([handoff.via, away], ['auto', []]);
  assert.ok(site.requests.some((request) => request.path === path));
  return { ...handoff, hurried };
}

const WAYS_OUT = {
  'a navigation': (page) => page.goto(`${site.url}/away`),
  'a click': (page) => page.click('a'),
  'a script': (page) => page.evaluate(`location.href = '/away'`),
};

for (const [way, leave] of Object.entries(WAYS_OUT)) {
  test(`a site's own wall stops an agent that leaves at once by ${way}`, async (t) => {
    for (const [path, expected] of [
      ['/user/two_factor', /^Enter the code$/],
      ['/puzzle', /“own-captcha” on 127/],
    ]) {
      const page = await newPage(t);
      const { handoffId, reason, hurried } = await stoppedAt(proxy, path, async () => {
        await page.goto(site.url + path, { waitUntil: 'commit' });
        await leave(page);
      });
      assert.match(reason, expected);
      await proxy.answer(handoffId);
      await hurried;
    }
  });
}

test('one that a script brings up is found too, and ends by itself once it is passed', async (t) => {
  const page = await newPage(t);
  const session = await page.context().newCDPSession(page);
  assert.deepEqual((await session.send('Handoff.detect')).walls, []);
  await page.evaluate(`history.pushState(null, '', '/user/two_factor')`);
  const { handoffId, targetId } = await proxy.pending();
  await (await direct.attach(targetId)).goto(`${site.url}/away`);
  assert.equal((await proxy.event(handoffId)).by, 'auto');
  assert.match(proxy.stderr, /not valid CSS wall="typo"/);
});

test('--raise-on-wall stops an agent that leaves a code page at once', async (t) => {
  await browser.close();
  const watching = await startHandback({ upstream, args: ['--raise-on-wall'] });
  const agent = await chromium.connectOverCDP(watching.agentUrl);
  for (const [way, waitUntil] of [
    ['a navigation', 'commit'],
    ['a click', 'load'],
  ]) {
    const page = await newPage(t, agent);
    const { handoffId, reason, hurried } = await stoppedAt(watching, '/code', async () => {
      await page.goto(`${site.url}/code`, { waitUntil });
      await WAYS_OUT[way](page);
    });
    assert.match(reason, /one-time code/);
    await watching.answer(handoffId);
    await hurried;
    await page.waitForURL(`${site.url}/away`);
  }
});
