// Wall detection on real Chromium, and the handoffs that begin or end because of it.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import {
  connectCdp,
  startChromium,
  startHandback,
  startSite,
  track,
  until,
} from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';
import { CODE, LOOPBACK_ARGS, SIGN_IN, wallPages, widgets } from '../support/wall-pages.mjs';

const site = await startSite({ '/home': '<h1>Balance 12</h1>', '/code': CODE, '/in': SIGN_IN });
const { pages, routes } = wallPages(site.port);
const CAPTCHA = widgets(site.port).recaptcha();
Object.assign(site.routes, routes, {
  '/captcha': `<h1>Form</h1>${CAPTCHA}`,
});
const browser = await startChromium({ args: LOOPBACK_ARGS });
const proxy = await startHandback({ upstream: browser });
const cdp = await connectCdp(proxy.wsUrl);
// Stands in for the person's hands: it reaches the page past the pause.
const direct = await connectCdp(browser.wsUrl);
const kindsOf = ({ walls }) => walls.map((wall) => wall.kind);

test('every wall is found, and no near miss is taken for one', async (t) => {
  const page = await cdp.newPage();
  const wrong = [];
  for (const [index, [name, kinds, html]] of pages.entries()) {
    site.routes[`/${index}`] = `<!doctype html>${html}`;
    await page.goto(`${site.url}/${index}`);
    const found = kindsOf(await page.send('Handoff.detect'));
    if (String(found) !== String(kinds)) wrong.push(`${name}: [${found}], not [${kinds}]`);
  }
  const misses = pages.filter(([, kinds]) => !kinds.length).length;
  t.diagnostic(`${pages.length - misses} walls, ${misses} near misses, ${wrong.length} wrong`);
  assert.deepEqual(wrong, []);
  assert.ok(pages.length >= 40 && misses * 2 >= pages.length);
  await page.close();
});

test('each look sees the page as it is now', async () => {
  const page = await cdp.newPage(`${site.url}/home`);
  for (const [html, kinds] of [
    ['Wait', []],
    [SIGN_IN, ['sign_in']],
    [CODE, ['one_time_code']],
    ['Done', []],
  ]) {
    await page.evaluate(`document.body.innerHTML = ${JSON.stringify(html)}`);
    assert.deepEqual(kindsOf(await page.send('Handoff.detect')), kinds);
  }
  await page.close();
});

test('the page cannot tell that it was looked at, and the agent sees no new target', async () => {
  site.routes['/spy'] = `${SIGN_IN}<iframe src="${site.crossUrl}/code"></iframe><script>
    window.calls = [];
    for (const [owner, name] of [[Document, 'querySelectorAll'], [Element, 'getBoundingClientRect']])
      owner.prototype[name] = () => calls.push(name);
    onload = () => new MutationObserver(() => calls.push('mutation'))
      .observe(document, { subtree: true, childList: true, attributes: true });
  </script>`;
  const page = await cdp.newPage(`${site.url}/spy`);
  const traces = () => page.evaluate('JSON.stringify([calls, Object.keys(window)])');
  const [before, attaches] = [await traces(), cdp.events('Target.attachedToTarget').length];
  const { json } = await proxy.agent.get('/walls?pageUrl=/spy');
  const reason = (what) => `${what} on 127.0.0.1:${site.port}`;
  assert.deepEqual(json, {
    targetId: page.targetId,
    walls: [
      { kind: 'one_time_code', reason: reason('Enter the one-time code'), inView: true },
      { kind: 'sign_in', reason: reason('Sign in'), inView: true },
    ],
  });
  assert.equal(await traces(), before);
  assert.equal(cdp.events('Target.attachedToTarget').length, attaches);

  await page.send('Handoff.raise', { reason: 'r' });
  await assert.rejects(page.send('Handoff.detect'), /^Error: forbidden/);
  await page.send('Handoff.cancel');
  await page.close();
});

describe('autoResume', { concurrency: true }, () => {
  async function raise(path) {
    const page = await cdp.newPage(site.url + path, { isolated: true });
    const { handoffId } = await page.send('Handoff.raise', { reason: 'r', autoResume: true });
    const ended = track(page.send('Handoff.wait', { handoffId }));
    const stays = async (maxWaitMs) =>
      assert.equal((await page.send('Handoff.wait', { handoffId, maxWaitMs })).outcome, 'pending');
    return { person: await direct.attach(page.targetId), ended, stays, handoffId, page };
  }

  test('resumes once the captcha is solved', async () => {
    const { person, ended, stays, page } = await raise('/captcha');
    const held = track(page.evaluate('document.title'));
    await stays(2500);
    assert.equal(held.settled, false);
    await person.evaluate(`document.querySelector('textarea').value = 'token'`);
    assert.deepEqual([(await ended).outcome, (await ended).by], ['resolved', 'auto']);
    await held;
  });

  test('resumes when the wall goes right after the raise', async () => {
    const { person, ended } = await raise('/captcha');
    await person.evaluate(`document.querySelector('textarea').value = 'token'`);
    assert.equal((await ended).by, 'auto');
  });

  test('waits out a slow request between the password and the code', async () => {
    let answer;
    site.routes['/slow'] = () => new Promise((resolve) => (answer = resolve));
    const { person, ended, stays } = await raise('/in');
    await person.evaluate(`document.body.innerHTML = 'Thanks';
      void fetch('/slow').then((r) => r.text()).then((html) => (document.body.innerHTML = html))`);
    await until(() => answer, 'the request');
    await stays(4500);
    answer(CODE);
    await stays(1000);
    await person.goto(`${site.url}/home`);
    assert.equal((await ended).by, 'auto');
  });

  test('waits through a step that is done on another device, and an error page', async () => {
    site.routes['/push'] = '<h1>Check your phone</h1>';
    site.routes['/broken'] = (_, response) => void response.writeHead(500).end('<h1>Oops</h1>');
    const { person, stays, handoffId } = await raise('/in');
    for (const path of ['/push', '/broken']) {
      await person.goto(site.url + path);
      await stays(4000);
    }
    await proxy.answer(handoffId);
  });

  test('leaves a page that never had a wall to the person', async () => {
    const { stays, handoffId } = await raise('/home');
    await stays(4000);
    await proxy.answer(handoffId);
  });
});

describe('with no change to the agent', { concurrency: true }, () => {
  async function start(...args) {
    const sidecar = await startHandback({ upstream: browser, args });
    const agent = await connectCdp(sidecar.wsUrl);
    const raised = () => sidecar.metric('handoffs_raised_total');
    return { sidecar, agent, raised };
  }
  /** Nothing marks the moment at which a handoff is not raised, so the page counts the time. */
  const idle = (page, ms) => page.evaluate(`new Promise((done) => setTimeout(done, ${ms}))`);

  test('nothing is raised by default', async () => {
    const { agent, raised } = await start();
    await idle(await agent.newPage(`${site.url}/code`, { isolated: true }), 3000);
    assert.ok(!(await raised()));
  });

  test('--raise-on-wall pauses at a wall, and resumes when it is passed', async () => {
    const { sidecar, agent } = await start('--raise-on-wall');
    const page = await agent.newPage(`${site.url}/code`, { isolated: true });
    const { handoffId, reason, via } = await sidecar.pending();
    assert.deepEqual([reason, via], [`Enter the one-time code on 127.0.0.1:${site.port}`, 'auto']);
    assert.equal((await sidecar.agent.get('/handoffs')).json.handoffs[0].url, undefined);
    const held = track(page.send('Page.getLayoutMetrics'));
    await sidecar.agent.get(`/handoffs/${handoffId}?maxWaitMs=1000`);
    assert.equal(held.settled, false);
    await (await direct.attach(page.targetId)).goto(`${site.url}/home`);
    await held;
    assert.equal((await sidecar.event(handoffId)).by, 'auto');
  });

  test('--raise-on-wall asks once about a wall that stays, and only about its kinds', async () => {
    const { sidecar, agent, raised } = await start('--raise-on-wall', 'reCAPTCHA');
    const page = await agent.newPage(`${site.url}/in`, { isolated: true });
    await idle(page, 2500);
    assert.ok(!(await raised()));
    await page.send('Page.navigate', { url: `${site.url}/captcha` });
    await sidecar.answer((await sidecar.pending()).handoffId);
    // The same wall again, in a document that is a while without it.
    site.routes['/late.js'] = () => delay(1500, '');
    site.routes['/reloaded'] = `<h1>Form</h1><script src="/late.js"></script>${CAPTCHA}`;
    await page.goto(`${site.url}/reloaded`);
    await idle(page, 3000);
    assert.equal(await raised(), 1);
  });

  test('--raise-on-header pauses before the agent can read the page, and never loops', async () => {
    let passed = false;
    site.routes['/guarded'] = (_, response) => {
      if (!passed) response.writeHead(403, { 'CF-Mitigated': 'Challenge' });
      return passed ? '<h1>Balance 12</h1>' : '<title>Blocked</title>Blocked';
    };
    site.routes['/framed'] = '<iframe src="/guarded"></iframe><script>fetch("/guarded")</script>';
    const { sidecar, agent, raised } = await start('--raise-on-header', 'cf-mitigated: challenge');
    const page = await agent.newPage(`${site.crossUrl}/framed`, { isolated: true });
    assert.ok(!(await raised()));

    const url = `${site.url}/guarded`;
    await page.send('Page.navigate', { url });
    const [first] = (await sidecar.operator.get('/api/handoffs')).json.handoffs;
    assert.match(first.reason, /cf-mitigated/);
    assert.equal(first.origin, site.url);
    const seat = await openSeat(first.url);
    await seat.pictured();
    await seat.next('page', ({ title }) => title === 'Blocked');
    passed = true;
    await (await direct.attach(page.targetId)).goto(url);
    const { by, origin } = await sidecar.event(first.handoffId);
    assert.deepEqual([by, origin], ['auto', site.url]);
    assert.equal(await page.evaluate('document.body.innerText'), 'Balance 12');

    passed = false;
    await page.send('Page.navigate', { url });
    await sidecar.answer((await sidecar.pending()).handoffId);
    for (let reloads = 0; reloads < 3; reloads++) await page.goto(url);
    assert.equal(await until(raised), 2);
  });
});
