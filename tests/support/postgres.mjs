// Runs a PostgreSQL of the test's own, on a free port. `make postgres` installs it.
import { randomBytes } from 'node:crypto';
import { chownSync, cpSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TOOLS, freePort, onStop, runProcess, startProcess, tempDir } from './processes.mjs';

const INSTALLED = join(TOOLS, 'postgres');
const NOBODY = 65534;

/**
 * Gives `url` and `key` for a store, and both as `env`. `sql(text)` gives what psql prints, `stop()`
 * ends the server at once, and `start()` brings it back with its data. `maxFileMiB` bounds each of
 * its files, as a full disk would. With a `certificate`, it takes TLS connections too.
 */
export async function startPostgres({ maxFileMiB, certificate } = {}) {
  if (!existsSync(join(INSTALLED, 'bin/postgres'))) throw new Error('run `make postgres` first');
  const [folder, port, password] = [tempDir(), await freePort(), randomBytes(12).toString('hex')];
  writeFileSync(join(folder, 'password'), password);
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(folder, NOBODY, NOBODY);
  const options = { ...user, cwd: folder, env: { LC_ALL: 'C' } };
  const bin = join(await reachableInstall(folder, options), 'bin');
  const run = async (program, args) => {
    const { code, stdout, stderr } = await runProcess(join(bin, program), args, options);
    if (code !== 0) throw new Error(`${program} failed:\n${stdout}${stderr}`);
    return stdout.trim();
  };
  const auth = ['--username=handback', '--pwfile=password', '--auth=scram-sha-256'];
  await run('initdb', [
    '--pgdata=data',
    '--encoding=UTF8',
    '--no-sync',
    '--wal-segsize=1',
    ...auth,
  ]);

  if (certificate) {
    for (const [name, text] of [
      ['server.crt', certificate.cert],
      ['server.key', certificate.key],
    ]) {
      writeFileSync(join(folder, 'data', name), text, { mode: 0o600 });
      if (user.uid) chownSync(join(folder, 'data', name), NOBODY, NOBODY);
    }
  }

  const address = (database) => `postgres://handback:${password}@127.0.0.1:${port}/${database}`;
  const key = randomBytes(32).toString('hex');
  const store = (database) => ({
    url: address(database),
    key,
    env: { HANDBACK_STORE: address(database), HANDBACK_STORE_KEY: key },
    sql: (text) => run('psql', ['-XAtq', '-v', 'ON_ERROR_STOP=1', '-c', text, address(database)]),
  });
  let server;
  const postgres = {
    ...store('postgres'),
    port,
    password,
    async start() {
      const where = ['-D', 'data', '-h', '127.0.0.1', '-p', String(port), '-k', ''];
      const script = `ulimit -f ${maxFileMiB ? maxFileMiB * 2048 : 'unlimited'} && exec "$0" "$@"`;
      const command = [join(bin, 'postgres'), ...where, `--ssl=${certificate ? 'on' : 'off'}`];
      server = startProcess('sh', ['-c', script, ...command], options);
      // On SIGTERM it would wait for its clients.
      onStop(postgres.stop);
      await server.output(/ready to accept connections/);
    },
    async stop() {
      server.kill('SIGQUIT');
      await server.exited;
    },
    /** An empty database on the same server, with its own `url`, `env` and `sql`. */
    async newStore() {
      const name = `store_${randomBytes(4).toString('hex')}`;
      await postgres.sql(`CREATE DATABASE ${name}`);
      return store(name);
    },
  };
  await postgres.start();
  return postgres;
}

/** A checkout in root's home is closed to other users, who then need a copy. */
async function reachableInstall(folder, options) {
  const { code } = await runProcess('test', ['-x', join(INSTALLED, 'bin/postgres')], options);
  if (code === 0) return INSTALLED;
  const copy = join(folder, 'install');
  for (const part of ['bin', 'lib', 'share']) {
    cpSync(join(INSTALLED, part), join(copy, part), { recursive: true, verbatimSymlinks: true });
  }
  return copy;
}
