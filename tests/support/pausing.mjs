// A browser behind handback, and short ways to pause it and to see what is held.
import assert from 'node:assert/strict';
import { chromium } from 'playwright-core';
import { connectCdp } from './cdp.mjs';
import { startChromium } from './chromium.mjs';
import { startHandback } from './handback.mjs';
import { PATIENCE_MS, track, until } from './until.mjs';

export const INTERRUPTED = /handoff_interrupted: /;

/** One page in a context of its own, on a Playwright connection. */
export async function openPage(agent, options) {
  const context = await agent.newContext(options);
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const cdp = await context.newCDPSession(page);
  const { targetId, browserContextId } = (await cdp.send('Target.getTargetInfo')).targetInfo;
  return { agent, context, page, cdp, targetId, browserContextId };
}

export async function startRig({ browserArgs, browser, ...options } = {}) {
  browser ??= await startChromium({ args: browserArgs });
  const proxy = await startHandback({ upstream: browser, ...options });
  const heldNow = () => proxy.metric('held_commands');
  return {
    browser,
    proxy,
    /** Goes round handback, to see what really happened in a page. */
    direct: await connectCdp(browser.wsUrl),

    /** A raw agent, closed with the test. */
    async agent(t, path = '') {
      const agent = await connectCdp(proxy.wsUrl + path);
      t.after(() => agent.close());
      return agent;
    },

    /** A Playwright agent with one page in a context of its own, closed with the test. */
    async playwright(t, options) {
      const agent = await chromium.connectOverCDP(proxy.agentUrl);
      t.after(() => agent.close());
      return openPage(agent, options);
    },

    /** Pauses a tab as the operator, until the test ends at the latest. */
    async pause(t, { targetId }, options) {
      const body = { reason: 'A test', targetId, ...options };
      const { status, json, text } = await proxy.operator.post('/api/handoffs', body);
      assert.equal(status, 201, text);
      // Not a cancel, which would send on whatever a failed test has left held.
      const outcome = json.mode === 'approval' ? 'denied' : 'aborted';
      t.after(() => proxy.answer(json.handoffId, outcome).catch(() => {}));
      return json;
    },

    /** Calls `send` and waits until handback holds what it sent. Its promise is in `answer`. */
    async held(send) {
      const before = await heldNow();
      const answer = track(send());
      await until(async () => answer.settled || (await heldNow()) > before, `${send} to be held`);
      assert.ok(!answer.settled, `${send} was not held`);
      return { answer };
    },
  };
}
