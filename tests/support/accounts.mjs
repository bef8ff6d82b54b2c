// A site with a sign-in, and a person who passes it, for the tests of logins.
import { randomBytes } from 'node:crypto';
import { openSeat } from './seat.mjs';
import { startSite } from './site.mjs';

export const PASSWORD = 'c0rrect "hörse" & staple';

const BIG = 'style="display:block;width:400px;height:100px"';

/** `script` runs when the form is sent. The password field is under the point (50, 50). */
export const signInForm = (
  script = '',
) => `<!doctype html><meta charset=utf-8><title>Sign in</title>
  <form method=post action=/sign-in onsubmit="${script}">
  <input type=password name=password ${BIG}><button>Sign in</button></form>`;

/**
 * `/account` sends someone without a session to `/sign-in`, which sends someone with one back,
 * unless `redirects` is off. `/account` shows `in`.
 */
export async function startAccounts(routes = {}) {
  const sessions = new Set();
  const sessionOf = ({ headers }) => /\bsession=(\w+)/.exec(headers.cookie ?? '')?.[1];
  const isIn = (request) => sessions.has(sessionOf(request));
  const send = (response, location) => void response.writeHead(303, { location }).end();
  function begin(response) {
    const session = randomBytes(12).toString('hex');
    sessions.add(session);
    response.setHeader('set-cookie', `session=${session}; HttpOnly; Path=/`);
  }
  const site = await startSite({
    '/sign-in'(request, response) {
      if (new URLSearchParams(request.body).get('password') === PASSWORD) begin(response);
      else if (!(site.redirects && isIn(request))) return site.form;
      send(response, site.next);
    },
    '/account': (request, response) =>
      isIn(request) ? '<title>Account</title><p>in</p>' : send(response, '/sign-in'),
    '/renew'(request, response) {
      if (sessions.delete(sessionOf(request))) begin(response);
      send(response, '/account');
    },
    ...routes,
  });
  const settings = { form: signInForm(), next: '/account', redirects: true };
  return Object.assign(site, settings, { sessions, isIn, begin });
}

/** Opens a takeover's link and signs in. Returns the seat, once the tab has this title. */
export async function signIn(link, title = 'Account') {
  const seat = await openSeat(link);
  await seat.pictured();
  seat.click(50, 50);
  await seat.next('focus', (focus) => JSON.stringify(focus).includes('password'));
  seat.type(PASSWORD);
  seat.key('Enter');
  await seat.next('page', (page) => page.title === title && !page.loading);
  return seat;
}

/** The same, and hands back. */
export const signInAndHandBack = async (link, title) => (await signIn(link, title)).answer();
