// Stand-ins for the tunnel programs, which print what the real ones print and carry no traffic.
// A test imports `installTunnels`; the scripts that it writes call `impersonate`.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from './until.mjs';

const json = JSON.stringify;
const cloudflared = (level, text) => console.error(`2026-01-05T10:00:00Z ${level} ${text}`);

/**
 * `begin` comes at once, `ready` when the test allows it, and `fail` instead of both. Without the
 * arguments in `needs`, the real program would follow the user's own settings, so the stand-in fails.
 */
const PROGRAMS = {
  cloudflared: {
    needs: ['--config /dev/null', '--loglevel info', '--protocol http2'],
    begin(run) {
      cloudflared('ERR', 'Configuration file /dev/null was empty');
      cloudflared('INF', 'Thank you. See https://www.cloudflare.com/website-terms/');
      cloudflared('INF', 'Requesting new quick Tunnel on trycloudflare.com...');
      cloudflared('INF', `+${'-'.repeat(60)}+`);
      cloudflared('INF', '|  Your quick Tunnel has been created! Visit it at:          |');
      // By default an address, which nobody looks up.
      const host = process.env.TUNNEL_HOST ?? `192.0.2.${run}`;
      cloudflared('INF', `|  https://${host}                           |`);
      cloudflared('ERR', 'Failed to reach https://api.trycloudflare.com; retrying');
    },
    ready: () => cloudflared('INF', 'Registered tunnel connection connIndex=0 protocol=http2'),
    fail: () =>
      console.error('failed to request quick Tunnel: Post "https://api.trycloudflare.com/tunnel"'),
  },
  ngrok: {
    needs: ['--inspect=false', '--log=stdout', '--log-format=json', '--log-level=info'],
    begin: () => console.log(json({ lvl: 'info', msg: 'open config file', err: '<nil>' })),
    ready(run) {
      const url = `https://run-${run}.ngrok-free.app`;
      console.log(json({ lvl: 'info', msg: 'started tunnel', obj: 'tunnels', url }));
    },
    fail() {
      const err =
        'authentication failed: bad authtoken.\nYour authtoken: HUSH\r\n\r\nERR_NGROK_105';
      console.log(json({ lvl: 'crit', msg: 'command failed', err }));
      console.error(err.replace(/^/gm, 'ERROR:  '));
    },
  },
  lt: {
    needs: ['--host https://localtunnel.me'],
    begin() {},
    ready: (run) => console.log(`your url is: https://run-${run}.loca.lt`),
    fail: () => console.error('Error: connection refused: localtunnel.me:443\n    at Socket.emit'),
  },
};

const runsIn = (folder) =>
  readFileSync(join(folder, 'runs'), 'utf8').split('\n').slice(0, -1).map(JSON.parse);

export async function impersonate(name, folder) {
  const { pid, env, argv } = process;
  appendFileSync(join(folder, 'runs'), `${json({ name, pid, env, args: argv.slice(2) })}\n`);
  const [program, run] = [PROGRAMS[name], runsIn(folder).length];
  const isSet = program.needs.every((setting) => argv.join(' ').includes(setting));
  if (!isSet || existsSync(join(folder, 'fail'))) return program.fail();
  program.begin(run);
  await until(() => !existsSync(join(folder, 'hold')));
  program.ready(run);
  // More than a pipe holds, as a long-lived tunnel logs.
  process.stdout.write(`${'x'.repeat(1 << 18)}\n`, () => writeFileSync(join(folder, 'read'), ''));
  setTimeout(() => {}, 120_000);
}

/** Writes the programs into `folder`, which is to be the whole of PATH. */
export function installTunnels(folder, names) {
  writeFileSync(join(folder, 'runs'), '');
  for (const name of names) {
    const call = `import(${json(import.meta.url)}).then((m) => m.impersonate('${name}', __dirname))`;
    writeFileSync(join(folder, name), `#!${process.execPath}\n${call}`, { mode: 0o755 });
  }
  return { runs: () => runsIn(folder) };
}
