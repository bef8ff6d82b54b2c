// What the parts share: one browser, near and far, and one site.
import { connectCdp, openSocket } from '../../tests/support/cdp.mjs';
import { startChromium } from '../../tests/support/chromium.mjs';
import { startGuarded } from '../../tests/support/guarded.mjs';
import { startSite } from '../../tests/support/site.mjs';
import { within } from '../../tests/support/until.mjs';
import { now } from '../clock.mjs';
import { LINKS, shape } from '../picture/shaper.mjs';

const HEAD = `<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
  <script>done = () => void fetch('/done')</script>`;

export async function startWorld() {
  let onDone;
  let pages = 0;
  const [near, site] = await Promise.all([
    startChromium(),
    startSite({ '/done': () => (onDone?.(now()), '') }),
  ]);
  const far = {
    url: (await shape(near.url, LINKS.hosted)).url,
    wsUrl: (await shape(near.wsUrl, LINKS.hosted)).url,
  };

  /** A handback, with one agent and the operator's feed. `direct` reaches its browser without it. */
  async function startSidecar({ browser = near, rules, args } = {}) {
    const proxy = await startGuarded(rules, { browser, args });
    const headers = { authorization: `Bearer ${proxy.operatorToken}` };
    const feedUrl = `${proxy.humanUrl.replace('http', 'ws')}/api/events`;
    return Object.assign(proxy, {
      cdp: await proxy.connect(),
      direct: await connectCdp(browser.wsUrl),
      feed: await openSocket(feedUrl, { headers }),
      dashboard: `${proxy.humanUrl}/#${proxy.operatorToken}`,
    });
  }

  /** Calls `use` with a tab that shows `html`, at an address and in a browser context of its own. */
  async function withPage(cdp, html, use) {
    const path = `/page/${++pages}/`;
    site.routes[path] = HEAD + html;
    const url = site.url + path;
    const page = Object.assign(await cdp.newPage(url, { isolated: true }), { url });
    try {
      return await use(page);
    } finally {
      await cdp.send('Target.disposeBrowserContext', { browserContextId: page.browserContextId });
      cdp.raw.length = cdp.messages.length = 0;
    }
  }

  /** Resolves with the time at which the site is next asked for `/done`. */
  const done = () => within(new Promise((resolve) => (onDone = resolve)), 'the page to be done');

  /** The ms from the start of `act` until then. */
  async function untilDone(act) {
    const [at, began] = [done(), now()];
    await act();
    return (await at) - began;
  }

  return { near, far, site, startSidecar, withPage, done, untilDone };
}
