// A site whose sign-in is one press anywhere on the page, for tests of who is asked.
import { randomBytes } from 'node:crypto';
import { connectCdp } from './cdp.mjs';
import { openSeat } from './seat.mjs';
import { startSite } from './site.mjs';
import { until } from './until.mjs';

const FORM = `<title>out</title><form method="post" action="/sign-in">
  <button style="position: fixed; inset: 0; width: 100%">Sign in</button></form>`;

/** `sessions` has each one that the site accepts. */
export async function startButtonSite() {
  const sessions = new Set();
  const site = await startSite({
    '/': ({ headers }) => (sessions.has(headers.cookie) ? '<title>in</title>' : FORM),
    '/sign-in'(_, response) {
      const cookie = `session=${randomBytes(16).toString('hex')}`;
      sessions.add(cookie);
      response.writeHead(303, { 'set-cookie': `${cookie}; HttpOnly`, location: '/' }).end();
    },
  });
  return Object.assign(site, {
    sessions,
    /** An agent with a context of its own, at the sign-in. */
    async openAgent(sidecar, login = 'git/ops-bot') {
      const cdp = await connectCdp(sidecar.wsUrl);
      const page = await cdp.newPage(site.url, { isolated: true });
      const { browserContextId } = page;
      const agent = {
        page,
        raise: async () =>
          (agent.record = await page.send('Handoff.raise', { reason: 'Sign in', login })),
        now: async () => (await sidecar.agent.get(`/handoffs/${agent.record.handoffId}`)).json,
        ended: () => page.send('Handoff.wait', { handoffId: agent.record.handoffId }),
        isSignedIn: async () => (await page.evaluate('document.title')) === 'in',
        async close() {
          await cdp.send('Target.disposeBrowserContext', { browserContextId });
          await cdp.close();
        },
      };
      return agent;
    },
    /** What the person does with a link. */
    async signIn(link) {
      const [seat, before] = [await openSeat(link), site.requests.length];
      await seat.pictured();
      seat.click(50, 50);
      const isIn = ({ path, headers }) => path === '/' && sessions.has(headers.cookie);
      await until(() => site.requests.slice(before).some(isIn), 'the sign-in');
      await seat.answer();
    },
  });
}
