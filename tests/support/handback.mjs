// Runs the handback binary on ephemeral ports.
import { randomBytes } from 'node:crypto';
import { join, resolve } from 'node:path';
import { httpClient } from './http.mjs';
import { ROOT, runProcess, startProcess } from './processes.mjs';
import { until } from './until.mjs';

export const HANDBACK_BIN = resolve(
  process.env.HANDBACK_BIN ?? join(ROOT, 'target/debug/handback'),
);

export const ANY_PORTS = {
  HANDBACK_LISTEN: '127.0.0.1:0',
  HANDBACK_HUMAN_LISTEN: '127.0.0.1:0',
  HANDBACK_ADMIN_LISTEN: '127.0.0.1:0',
};

const LISTENING = /listening agent=(\S+) human=(\S+) admin=(\S+)\s/;

/**
 * Starts `handback proxy` (or `command`) and waits until it listens. The test's defaults are
 * environment variables, so a flag in `args` overrides any of them. Each of `ulimits`, such as
 * `-n 64`, is given to the shell's `ulimit`.
 */
export async function startHandback({ upstream, command = 'proxy', args = [], env, ulimits } = {}) {
  const operatorToken = env?.HANDBACK_OPERATOR_TOKEN ?? randomBytes(16).toString('hex');
  const script =
    ulimits && `${ulimits.map((limit) => `ulimit ${limit} && `).join('')}exec "$0" "$@"`;
  const [program, ...before] = [...(script ? ['sh', '-c', script] : []), HANDBACK_BIN];
  const proxy = startProcess(program, [...before, command, ...args], {
    env: {
      ...ANY_PORTS,
      HANDBACK_BROWSER_PATH: upstream ? undefined : process.env.CHROMIUM,
      HANDBACK_OPERATOR_TOKEN: operatorToken,
      HANDBACK_DRAIN_TIMEOUT: '0s',
      HANDBACK_UPSTREAM: upstream?.url ?? upstream,
      ...env,
    },
  });
  const [, ...addresses] = await proxy.output(LISTENING);
  const [agentUrl, humanUrl, adminUrl] = addresses.map(
    (address) => `http://${address.replace('0.0.0.0', '127.0.0.1')}`,
  );
  const operator = httpClient(humanUrl, { authorization: `Bearer ${operatorToken}` });
  const admin = httpClient(adminUrl);
  const events = () =>
    proxy.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));

  return Object.assign(proxy, {
    agentUrl,
    humanUrl,
    adminUrl,
    wsUrl: agentUrl.replace('http', 'ws'),
    operatorToken,
    agent: httpClient(agentUrl),
    human: httpClient(humanUrl),
    operator,
    admin,
    /** The wide events so far. */
    events,
    /** Waits for the wide event of one handoff. */
    event: (id) =>
      until(
        () => events().find((e) => e.event === 'handoff' && e.handoffId === id),
        `the event of ${id}`,
      ),
    /** Waits for a pending handoff, and returns the operator's record of it, with its `url`. */
    pending: (matches = () => true) =>
      until(
        async () => (await operator.get('/api/handoffs')).json.handoffs.find(matches),
        'a pending handoff',
      ),
    /** Ends a handoff as the operator, and returns its record. */
    async answer(id, outcome = 'resolved', note) {
      const reply = await operator.post(`/api/handoffs/${id}/answer`, { outcome, note });
      if (reply.status !== 200) throw new Error(`answering gave ${reply.status}: ${reply.text}`);
      return reply.json;
    },
    /** The sum of the series `handback_<name>` that have `labels`; undefined if there is none. */
    async metric(name, labels = {}) {
      const values = (await admin.get('/metrics')).text
        .split('\n')
        .filter((line) => line.split(/[{ ]/)[0] === `handback_${name}`)
        .filter((line) => Object.entries(labels).every(([k, v]) => line.includes(`${k}="${v}"`)))
        .map((line) => Number(line.split(' ').at(-1)));
      return values.length ? values.reduce((a, b) => a + b) : undefined;
    },
  });
}

/**
 * Options for `startHandback` under which it dies past `mib` of memory or 30 s of processor time.
 * Each thread's stack counts, so their number must not follow the machine's.
 */
export const capped = (mib) => ({
  ulimits: [`-d ${mib * 1024}`, '-t 30'],
  env: { TOKIO_WORKER_THREADS: 2 },
});

/** Runs a subcommand to its end. */
export const runHandback = (args, options) => runProcess(HANDBACK_BIN, args, options);
