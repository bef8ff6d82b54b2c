// A site that asks for a code, and keeps each one that it is sent.
import { randomInt } from 'node:crypto';
import { connectCdp } from './cdp.mjs';
import { startSite } from './site.mjs';

const codeForm = (error = '') => `<!doctype html><title>Verify</title><h1>Enter your code</h1>
${error && `<p role="alert">${error}</p>`}
<form method="post">
  <label>Code <input name="code" autocomplete="one-time-code" inputmode="numeric" maxlength="6"></label>
  <button>Verify</button>
</form>`;

const SIGN_IN = `<!doctype html><title>Sign in</title><h1>Sign in</h1>
<form method="post">
  <label>Email <input name="email" autocomplete="username"></label>
  <label>Password <input name="password" type="password" autocomplete="current-password"></label>
  <button>Sign in</button>
</form>`;

export async function startCodeSite() {
  const users = [];
  const site = await startSite({
    '/': async ({ method, query, body }) => {
      const user = users[query.get('user')];
      const fields = new URLSearchParams(body);
      if (method !== 'POST') return user.signsIn ? SIGN_IN : codeForm();
      user.posts.push(fields.get('code') ?? body);
      user.postedAt = performance.now();
      if (fields.has('password')) return codeForm();
      if (fields.get('code') !== user.code) return codeForm(`${fields.get('code')} is not right.`);
      return '<!doctype html><title>Account</title><h1>Welcome back</h1>';
    },
  });

  /** With `signsIn`, a password comes first. `posts` are what the site has been sent. */
  function newUser({ signsIn = false } = {}) {
    const code = String(randomInt(200_000, 1_000_000));
    const user = { url: `${site.url}/?user=${users.length}`, code, signsIn, posts: [] };
    users.push(user);
    return user;
  }

  /** Has a new agent of `proxy` open the user's page, or `url`, and raise a takeover there. */
  async function takeover(proxy, { user = newUser(), url = user.url, ...options } = {}) {
    const page = await (await connectCdp(proxy.wsUrl)).newPage(url, { isolated: true });
    const { handoffId } = await page.send('Handoff.raise', { reason: 'Signing in', ...options });
    return {
      ...user,
      user,
      page,
      handoffId,
      link: (await proxy.operator.get(`/api/handoffs/${handoffId}`)).json.url,
      hasField: () => proxy.pending((one) => one.handoffId === handoffId && one.code),
      ended: () => page.send('Handoff.wait', { handoffId }),
      cancel: () => proxy.operator.delete(`/api/handoffs/${handoffId}`),
    };
  }

  return Object.assign(site, {
    newUser,
    takeover,
    /** The codes of its users that stand in `text`. */
    leaksIn: (text) => users.filter(({ code }) => new RegExp(`(?<![\\w.])${code}\\b`).test(text)),
  });
}
