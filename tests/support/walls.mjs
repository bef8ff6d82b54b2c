// The wall site, and the rescue that every test of the viewer goes through: a Playwright agent opens
// a wall and raises a handoff, a scripted person passes it, and the agent carries on.
//
// A wall swallows every event that is not trusted. It calls `submit(value)` to tell the site what it
// was given, which is what the tests assert on.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { PATIENCE_MS, onStop, startChromium, startHandback, startSite, until } from './index.mjs';
import { openViewer } from './person.mjs';

export const REASON = 'The site wants something that only you can give';

/** A corner that shows a page's background, for `person.sees`. */
export const CORNER = { x: 4, y: 4 };
export const WHITE = [255, 255, 255];
export const BLUE = [40, 90, 200];
export const GREEN = [40, 170, 90];

function guard() {
  const types = `click dblclick mousedown mouseup mousemove mouseover pointerdown pointerup pointermove
    touchstart touchend wheel keydown keyup keypress beforeinput input change paste submit drop`;
  for (const type of types.split(/\s+/)) {
    const swallow = (event) => {
      if (event.isTrusted) return;
      event.stopImmediatePropagation();
      event.preventDefault();
    };
    globalThis.addEventListener(type, swallow, true);
  }
  // Synchronous, so that values arrive in order.
  globalThis.submit = (value) => {
    const request = new globalThis.XMLHttpRequest();
    request.open('POST', '/submit', false);
    request.send(JSON.stringify(value));
  };
  globalThis.$ = (id) => globalThis.document.getElementById(id);
}

/** A whole page around `body`, with a button for the agent to press once it is back. */
export const wallPage = (body, background = WHITE) => `<!doctype html>
  <meta name="viewport" content="width=device-width"><title>Wall</title>
  <style>
    html { background: rgb(${background}); font: 16px sans-serif }
    body { width: min(320px, 90vw); margin: min(120px, 10vw) auto }
    input, select, button, textarea { font: inherit; padding: 8px; margin: 4px 0 }
  </style>
  <script>(${guard})()</script>
  ${body}
  <button id="agent" style="position: fixed; right: 0; bottom: 0" onclick="window.submit('agent')">.</button>`;

export const CODE_WALL = `<form onsubmit="event.preventDefault(); window.submit($('code').value)">
  <label>Code from your app <input id="code" inputmode="numeric" autocomplete="one-time-code"></label>
  <button id="verify">Verify</button></form>`;

/** The box of each element that has an id, in any frame. */
async function measure(page) {
  const boxes = {};
  for (const frame of page.frames()) {
    const { x, y } = frame.parentFrame()
      ? await (await frame.frameElement()).boundingBox()
      : { x: 0, y: 0 };
    const found = await frame.$$eval('[id]', (elements) =>
      elements.map((element) => [element.id, element.getBoundingClientRect().toJSON()]),
    );
    for (const [id, box] of found) {
      boxes[id] = { x: x + box.x, y: y + box.y, width: box.width, height: box.height };
    }
  }
  return boxes;
}

/** Starts a browser, a handback with these `args`, the wall site and an agent. */
export async function startWalls(args = []) {
  let submitted = [];
  const [browser, site] = await Promise.all([
    startChromium(),
    startSite({ '/submit': ({ body }) => (submitted.push(JSON.parse(body)), '') }),
  ]);
  const proxy = await startHandback({ upstream: browser, args });
  const agent = await chromium.connectOverCDP(proxy.agentUrl);
  onStop(() => agent.close());

  /** Waits for the next value that a wall submits, and checks it. */
  async function submits(expected) {
    await until(() => submitted.length, `the wall to submit ${JSON.stringify(expected)}`);
    assert.deepEqual(submitted.shift(), expected);
  }

  /** Has the agent open a wall and raise a handoff, which is withdrawn when the test `t` ends. */
  async function raise(t, body, { options, remote, prepare } = {}) {
    submitted = [];
    site.routes['/wall'] = wallPage(body);
    const context = await agent.newContext({ viewport: { width: 1280, height: 720 }, ...remote });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    await page.goto(`${site.url}/wall`);
    const at = await measure(page);
    const cdp = await context.newCDPSession(page);
    await prepare?.(page);
    const record = await cdp.send('Handoff.raise', { reason: REASON, ...options });
    const { handoffId, targetId } = record;
    // The agent is never given an approval's link.
    const url = record.url ?? (await proxy.operator.get(`/api/handoffs/${handoffId}`)).json.url;
    const people = [];
    t.after(async () => {
      await proxy.operator.delete(`/api/handoffs/${handoffId}`);
      await context.close();
      for (const person of people) await person.close();
    });
    return {
      page,
      at,
      url,
      handoffId,
      targetId,
      cdp,
      wait: () => cdp.send('Handoff.wait'),
      /** Opens the link, or another address of it, with the options of `openViewer`. */
      async open(viewer, link = url) {
        people.push(await openViewer(link, viewer));
        return people.at(-1);
      },
      /** Checks that the agent was handed a page that it can work, and that nothing else came. */
      async resumes() {
        assert.equal((await cdp.send('Handoff.wait')).outcome, 'resolved');
        await page.click('#agent');
        await submits('agent');
      },
    };
  }

  /** Declares a test, for each device, in which `pass(person, at, handoff)` passes the wall. */
  function wall(name, body, pass, { devices = ['desktop', 'phone'], viewer, ...setup } = {}) {
    for (const device of devices) {
      test(`${device}: ${name}`, async (t) => {
        const handoff = await raise(t, body, setup);
        const person = await handoff.open({ device, ...viewer });
        await pass(person, handoff.at, handoff);
        await person.handBack();
        await handoff.resumes();
      });
    }
  }

  return { browser, site, proxy, submits, raise, wall };
}
