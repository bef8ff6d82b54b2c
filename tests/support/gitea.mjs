// A real Gitea, as `make gitea` installs it: offline, on SQLite, on a free loopback port.
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import { TOOLS, freePort, runProcess, startProcess, tempDir } from './processes.mjs';
import { codesOf, totp } from './totp.mjs';
import { until } from './until.mjs';

const BIN = join(TOOLS, 'gitea/bin');
const GITEA = join(BIN, 'gitea');
const ADMIN = { name: 'site-admin', password: randomBytes(12).toString('hex') };

const settings = (folder, host, port) => `
RUN_USER = ${userInfo().username}
WORK_PATH = ${folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://${host}:${port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = ${folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
SECRET_KEY = ${randomBytes(16).toString('hex')}
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
`;

/** `ini` is added to the settings, as in `[service]\nENABLE_CAPTCHA = true`. */
export async function startGitea({ host = '127.0.0.1', ini = '' } = {}) {
  const folder = tempDir();
  const port = await freePort();
  const url = `http://${host}:${port}`;
  const config = ['--config', join(folder, 'app.ini')];
  writeFileSync(config[1], settings(folder, host, port) + ini);
  const env = {
    HOME: folder,
    PATH: BIN + delimiter + process.env.PATH,
    GITEA_WORK_DIR: folder,
    GITEA_I_AM_BEING_UNSAFE_RUNNING_AS_ROOT: 'true',
  };
  const server = startProcess(GITEA, ['web', ...config], { env });
  await until(async () => (await fetch(`${url}/api/healthz`)).ok, 'Gitea to start');
  const account = ['--username', ADMIN.name, '--password', ADMIN.password];
  const made = await runProcess(
    GITEA,
    ['admin', 'user', 'create', ...config, ...account, '--admin', '--email', 'admin@example.com'],
    { env },
  );
  if (made.code !== 0) throw new Error(`Gitea made no administrator: ${made.stderr}`);

  /** Calls Gitea's API as its administrator, and returns the `Response`. */
  const api = (method, path, body) =>
    fetch(`${url}/api/v1${path}`, {
      method,
      headers: {
        authorization: `Basic ${btoa(`${ADMIN.name}:${ADMIN.password}`)}`,
        'content-type': 'application/json',
      },
      body: body && JSON.stringify(body),
    });

  async function create(path, body) {
    const reply = await api('POST', path, body);
    if (!reply.ok) throw new Error(`${path} gave ${reply.status}: ${await reply.text()}`);
  }

  return Object.assign(server, {
    url,
    api,

    async newUser({
      name = `user${randomBytes(4).toString('hex')}`,
      password = `Pw-${randomBytes(9).toString('hex')}`,
    } = {}) {
      const email = `${name}@example.com`;
      await create('/admin/users', {
        username: name,
        email,
        password,
        must_change_password: false,
      });
      return { name, email, password };
    },

    async newRepo(user, name = `repo${randomBytes(4).toString('hex')}`) {
      await create(`/admin/users/${user.name}/repos`, { name });
      const fullName = `${user.name}/${name}`;
      return { name, fullName, url: `${url}/${fullName}` };
    },

    async repoExists(repo) {
      const { status } = await api('GET', `/repos/${repo.fullName}`);
      if (status !== 200 && status !== 404)
        throw new Error(`asking for a repository gave ${status}`);
      return status === 200;
    },

    /** Signs in on a Playwright page, with a code too if `user` has enrolled. */
    async signIn(page, user) {
      await page.goto(`${url}/user/login`);
      await page.fill('#user_name', user.name);
      await page.fill('#password', user.password);
      await page.press('#password', 'Enter');
      if (user.code) {
        await page.fill('#passcode', user.code());
        await page.press('#passcode', 'Enter');
      }
      await page.waitForURL(`${url}/`);
    },

    /** Turns TOTP on for `user`, who is signed in on `page`, and gives them `code()`. */
    async enrolTotp(page, user) {
      await page.goto(`${url}/user/settings/security/two_factor/enroll`);
      const [secret] = /\b[A-Z2-7]{32,}\b/.exec(await page.innerText('body'));
      await page.fill('#passcode', totp(secret, 0));
      await page.press('#passcode', 'Enter');
      await page.waitForURL(`${url}/user/settings/security`);
      user.code = codesOf(secret);
    },
  });
}
