// A browser behind handback and a site with forms, for tests of `/h/<id>/form` and the viewer's form.
import assert from 'node:assert/strict';
import { chromium } from 'playwright-core';
import { openPage, startRig } from './pausing.mjs';
import { linkClient } from './seat.mjs';
import { startSite } from './site.mjs';
import { until } from './until.mjs';

export const CODE = '492817';
export const USER = 'ada@example.com';
export const PASSWORD = 'correct Horse-9!';

export const page = (body, title = 'Sign in') =>
  `<!doctype html><meta charset="utf-8"><title>${title}</title>
  <style>body { font: 16px sans-serif; max-width: 340px; margin: 80px auto }
  label { display: block; margin: 8px 0 } input, button { font: inherit; padding: 6px }</style>
  <h1>${title}</h1>${body}`;

export const CODE_FIELD = `<label>Code from your app
  <input id="code" name="code" inputmode="numeric" maxlength="6" autocomplete="one-time-code"></label>`;
export const SIGN_IN_FIELDS = `<label>Email <input id="user" name="user" type="email"></label>
  <label>Password <input id="password" name="password" type="password"></label>`;

/** A form that posts to `/done`, behind which there is no wall. */
export const form = (fields, button = '<button>Continue</button>') =>
  `<form method="post" action="/done">${fields}${button}</form>`;

/** A link's form routes. */
export function formClient(link) {
  const client = linkClient(link);
  const read = (matches = () => true) =>
    until(async () => {
      const { status, json } = await client.get('/form');
      return status === 200 && matches(json) && json;
    }, 'a form');
  return {
    get: () => client.get('/form'),
    post: (body) => client.post('/form', body),
    read,
    /** Answers the present form, and returns the reply. */
    async send(values, more) {
      const { formId } = await read();
      const { status, json, text } = await client.post('/form', { formId, values, ...more });
      assert.equal(status, 200, text);
      return json;
    },
  };
}

export async function startForms(options) {
  const [rig, site] = await Promise.all([startRig(options), startSite()]);
  const signIn = (error = '') =>
    page(`${error}<form method="post" action="/sign-in">${SIGN_IN_FIELDS}
      <label><input type="checkbox" name="remember"> Remember this device</label>
      <button>Sign in</button></form><a href="/forgot">Forgot your password?</a>`);
  const verify = (said = '') =>
    page(
      `${said}<form method="post" action="/verify">${CODE_FIELD}
      <button name="again">Send it again</button> <button>Verify</button></form>
      <a href="/recovery">Use a recovery code</a>`,
      'Two-step verification',
    );
  const account = page('<p>Your orders</p>', 'Your account');
  Object.assign(site.routes, {
    '/done': account,
    '/forgot': page('<p>Ask your administrator.</p>', 'Forgotten password'),
    '/recovery': page(form('<label>Recovery code <input name="recovery"></label>'), 'Recovery'),
    '/sign-in': ({ method, body }) => {
      if (method === 'GET') return signIn();
      const isRight = new URLSearchParams(body).get('password') === PASSWORD;
      return isRight ? verify() : signIn('<p class="error">Wrong email or password.</p>');
    },
    '/verify': ({ method, body }) => {
      const sent = new URLSearchParams(body);
      if (method === 'GET') return verify();
      if (sent.has('again')) return verify('<p role="status">A new code is on its way.</p>');
      if (sent.get('code') === CODE) return account;
      return verify(`<p role="alert">${sent.get('code')} is not the code.</p>`);
    },
  });

  // One connection serves all tests. While Playwright clients come and go, Chromium can leave a frame's
  // move to another site hanging for good, with or without handback.
  const connection = await chromium.connectOverCDP(rig.proxy.agentUrl);
  async function playwright(t, options) {
    const agent = await openPage(connection, options);
    const { browserContextId } = agent;
    t.after(() => rig.direct.send('Target.disposeBrowserContext', { browserContextId }));
    return agent;
  }

  let pages = 0;
  return {
    ...rig,
    playwright,
    site,
    /**
     * Has an agent open an address, a path or some HTML, and pauses it. `spy` is the same tab, reached
     * round handback. `posts()` is what the site has been sent from it.
     */
    async wall(t, where, { prepare, ...options } = {}) {
      const isHtml = where.startsWith('<');
      const path = isHtml ? `/page${++pages}` : where;
      if (isHtml) site.routes[path] = where;
      const name = `wall ${++pages}`;
      const agent = await playwright(t, { userAgent: name });
      await agent.page.goto(new URL(path, site.url).href);
      await prepare?.(agent.page);
      const handoff = await rig.pause(t, agent, options);
      const isPost = ({ method, headers }) => method === 'POST' && headers['user-agent'] === name;
      const fields = ({ body }) => Object.fromEntries(new URLSearchParams(body));
      return {
        ...formClient(handoff.url),
        agent,
        handoff,
        spy: await rig.direct.attach(agent.targetId),
        posts: () => site.requests.filter(isPost).map(fields),
      };
    },
  };
}
