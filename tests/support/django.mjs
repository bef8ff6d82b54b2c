// A real Django with allauth, as `make django` installs it, on a free loopback port.
// `/` and `/orders/<n>/refund` (a form with `#amount`, behind the CSRF check) need a sign-in.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { ROOT, TOOLS, freePort, startProcess, tempDir } from './processes.mjs';
import { codesOf } from './totp.mjs';
import { until } from './until.mjs';

/** `host` is the name by which the browser reaches it. */
export async function startDjango({ host = '127.0.0.1' } = {}) {
  const port = await freePort();
  const url = `http://${host}:${port}`;
  const site = [join(ROOT, 'tests/rigs/django/shop.py'), tempDir(), port];
  const server = startProcess(join(TOOLS, 'django/bin/python'), site);

  async function rig(path, body) {
    const options = body && { method: 'POST', body: JSON.stringify(body) };
    const reply = await fetch(`http://127.0.0.1:${port}/rig/${path}`, options);
    if (!reply.ok) throw new Error(`${path} gave ${reply.status}: ${server.stderr}`);
    return reply.json();
  }
  await until(() => rig('refunds'), 'Django to start');

  return Object.assign(server, {
    url,
    /** The refunds that it has made, as `{order, amount, by}`. */
    refunds: () => rig('refunds'),
    /** Signs everyone out, on the server's side. */
    endSessions: () => rig('end-sessions', {}),

    /** With `totp`, the user has `code()`. */
    async newUser({
      name = `user${randomBytes(4).toString('hex')}`,
      password = `Pw-${randomBytes(9).toString('hex')}`,
      totp = false,
    } = {}) {
      const { secret } = await rig('users', { name, password, totp });
      return { name, password, code: secret ? codesOf(secret) : undefined };
    },

    /** Signs in on a Playwright page, with a code too if `user` has one. */
    async signIn(page, user) {
      await page.goto(`${url}/accounts/login/`);
      await page.fill('#id_login', user.name);
      await page.fill('#id_password', user.password);
      await page.press('#id_password', 'Enter');
      if (user.code) {
        await page.fill('#id_code', user.code());
        await page.press('#id_code', 'Enter');
      }
      await page.waitForURL(`${url}/`);
    },
  });
}
