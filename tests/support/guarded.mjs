// A browser behind a policy, and a shop for its rules to name.
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connectCdp } from './cdp.mjs';
import { startChromium } from './chromium.mjs';
import { startHandback } from './handback.mjs';
import { tempDir } from './processes.mjs';
import { startSite } from './site.mjs';
import { until } from './until.mjs';

export const SESSION = 's3ss10n-0f-the-sh0p';
export const POLICY_DENIED = /policy_denied: /;

const script = (source) => (_, response) => {
  response.setHeader('content-type', 'text/javascript');
  return source;
};
const POST = `(event) => fetch(event.data, { method: 'POST' }).catch(() => {})`;

/**
 * `/` signs in, with an HttpOnly cookie and a plain one. Each worker posts to the address that it is
 * sent. `crossUrl` is a host that no rule names.
 */
export async function startShop(routes) {
  const shop = await startSite({
    '/'(_, response) {
      const cookies = [`sid=${SESSION}; HttpOnly; SameSite=Strict`, 'theme=dark'];
      response.setHeader('set-cookie', cookies);
      return '<body>Shop';
    },
    '/blank': '<body>Blank',
    '/pay': 'Paid',
    '/admin': 'Admin',
    '/redirect': ({ query }, response) => {
      response.writeHead(Number(query.get('status') ?? 307), { location: query.get('to') }).end();
    },
    '/worker.js': script(`onmessage = ${POST}`),
    '/nested.js': script(
      `const w = new Worker('/worker.js'); onmessage = (e) => w.postMessage(e.data)`,
    ),
    '/shared.js': script(`onconnect = ({ ports }) => (ports[0].onmessage = ${POST})`),
    ...routes,
  });
  return Object.assign(shop, {
    /** The requests so far that had `?tag`, but for preflights and redirects. */
    hits: (tag) =>
      shop.requests.filter(({ method, query }) => query.has(tag) && method !== 'OPTIONS'),
    /** Asks about a post to `/pay`, and denies `/admin`. */
    rules: [
      { name: 'payments', request: { method: 'POST', url: `${shop.url}/pay` }, then: 'ask' },
      { name: 'no-admin', request: { url: `${shop.url}/admin` }, then: 'deny' },
    ],
  });
}

/**
 * Starts handback with these rules, or with no policy if there are none. Without `browser` it gets a
 * new Chromium, and with `browser: null` it runs its own.
 */
export async function startGuarded(rules, { browser, args = [] } = {}) {
  if (browser === undefined) browser = await startChromium();
  const file = join(tempDir(), 'policy.yaml');
  function write(list) {
    writeFileSync(`${file}.new`, JSON.stringify({ rules: list }));
    renameSync(`${file}.new`, file);
  }
  if (rules) write(rules);
  const policy = rules ? ['--policy', file] : [];
  const proxy = await startHandback({ upstream: browser ?? undefined, args: [...policy, ...args] });
  return Object.assign(proxy, {
    browser,
    write,
    connect: (options) => connectCdp(proxy.wsUrl, options),
    asks: async () => (await proxy.operator.get('/api/handoffs')).json.handoffs,
    /** Answers the next ask, and returns it as it was shown. */
    async rule(outcome) {
      const ask = await proxy.pending();
      await proxy.answer(ask.handoffId, outcome);
      await until(async () => (await proxy.asks()).every((one) => one.handoffId !== ask.handoffId));
      return ask;
    },
  });
}

/** Starts a post in a raw page. Resolves with the response's text, or with `failed`. */
export const post = (page, url, options) =>
  page.evaluate(`fetch(${JSON.stringify(url)}, ${JSON.stringify({ method: 'POST', ...options })})
    .then((response) => response.text(), () => 'failed')`);
