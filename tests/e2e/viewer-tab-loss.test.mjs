// Nothing that a person does costs the agent its tab or its browser.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import puppeteer from 'puppeteer-core';
import { startChromium, startHandback, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { BLUE, CORNER, WHITE, startWalls, wallPage } from '../support/walls.mjs';

const { wall, submits, site, raise, proxy } = await startWalls();
const DESKTOP = { devices: ['desktop'] };
const button = (onclick) => `<button id="go" onclick="${onclick}">Go</button>`;
const ANYWHERE = `<script>onclick = ({ target }) => target.id === 'agent' || submit('next')</script>`;
site.routes['/next'] = wallPage(ANYWHERE, BLUE);

const requestsFor = (path) => site.requests.filter((request) => request.path === path);
/** The browser would crash only if the next page were ready before the dialog is answered. */
async function leaveWithDialog(person, at) {
  site.requests.length = 0;
  await person.click(at.go);
  await person.reads('Saved');
  await until(() => requestsFor('/next').length);
}

wall(
  'dialogs in front of a form that has been sent are answered, and it is sent once',
  `<form id="form" method="post" action="/next"></form>
  ${button(`$('form').submit(); setTimeout(() => { alert('Saved'); localStorage.sure = confirm('Sure?') })`)}`,
  async (person, at) => {
    site.routes['/next'] = wallPage(`<script>submit(localStorage.sure)</script>`, BLUE);
    await leaveWithDialog(person, at);
    await person.use('OK');
    await person.reads('Sure?');
    await person.use('OK');
    await submits('true');
    assert.deepEqual(
      requestsFor('/next').map(({ method }) => method),
      ['POST'],
    );
    site.routes['/next'] = wallPage(ANYWHERE, BLUE);
  },
  DESKTOP,
);

const LEAVE = button(`location = '/next'; alert('Saved'); alert('Bye')`);
const intercepting = (page) => page.route('**', (route) => route.continue());

for (const [when, prepare] of [[''], [' while the agent intercepts', intercepting]]) {
  wall(
    `alerts in front of a navigation are answered${when}`,
    LEAVE,
    async (person, at) => {
      await leaveWithDialog(person, at);
      await person.use('OK');
      await person.reads('Bye');
      await person.use('OK');
      await person.sees(CORNER, BLUE);
    },
    { ...DESKTOP, prepare },
  );

  wall(`or are left open at the end${when}`, LEAVE, leaveWithDialog, { ...DESKTOP, prepare });
}

wall(
  'Reload between two alerts',
  `${button(`alert('One'); alert('Two')`)}<script>
    if (performance.getEntriesByType('navigation')[0].type === 'reload') submit('reloaded')</script>`,
  async (person, at) => {
    await person.click(at.go);
    await person.reads('One');
    await person.use('Reload');
    await person.reads('Two');
    await person.use('OK');
    await submits('reloaded');
  },
  DESKTOP,
);

test('a link to a prerendered page is followed while Puppeteer is attached', async (t) => {
  site.routes['/rules'] = `<a href="/next" style="position: fixed; inset: 0">Next</a>
    <script type="speculationrules">{ "prerender": [{ "urls": ["/next"] }] }</script>`;
  site.routes['/next'] = wallPage(
    `${ANYWHERE}<script>document.prerendering && fetch('/ready')</script>`,
    BLUE,
  );
  // Nothing is prerendered in a browser to which Playwright is attached.
  const own = await startHandback({ upstream: await startChromium() });
  const agent = await puppeteer.connect({ browserURL: own.agentUrl });
  t.after(() => agent.disconnect());
  const page = await agent.newPage();
  await page.goto(`${site.url}/rules`);
  await until(() => requestsFor('/ready').length, 'the prerender');
  const cdp = await page.createCDPSession();
  const person = await openViewer((await cdp.send('Handoff.raise', { reason: 'Help' })).url);
  t.after(() => person.close());
  await person.click({ x: 50, y: 50 });
  await person.sees(CORNER, BLUE);
  await person.click({ x: 50, y: 50 });
  await submits('next');
  await person.handBack();
  await page.click('#agent');
  await submits('agent');
});

test('a raised popup that closes itself is followed by its opener', async (t) => {
  site.routes['/popup'] = wallPage('<script>onclick = () => close()</script>', BLUE);
  const body =
    button(`window.open('${site.crossUrl}/popup')`) + `<p id="on" onclick="submit('on')">On</p>`;
  const first = await raise(t, body);
  const { page, at } = first;
  await proxy.answer(first.handoffId);
  const [popup] = await Promise.all([page.waitForEvent('popup'), page.click('#go')]);
  await popup.waitForLoadState();
  const cdp = await page.context().newCDPSession(popup);
  const { url, handoffId } = await cdp.send('Handoff.raise', { reason: 'Sign in' });
  const person = await first.open({}, url);
  await person.sees(CORNER, BLUE);
  await person.click({ x: 50, y: 50 });
  await person.sees(CORNER, WHITE);
  await person.page.locator('#site', { hasText: site.url }).waitFor();
  await until(async () => (await proxy.pending()).origin === site.url);
  await person.click(at.on);
  await submits('on');
  await person.handBack();
  assert.equal((await proxy.event(handoffId)).outcome, 'resolved');
  await page.click('#agent');
  await submits('agent');
});
