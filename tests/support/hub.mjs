// Runs `handback hub`, and stands in for what surrounds it: a load balancer, and sidecars that say
// whatever a test wants.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { WebSocketServer } from 'ws';
import { openSocket } from './cdp.mjs';
import { HANDBACK_BIN } from './handback.mjs';
import { httpClient } from './http.mjs';
import { onStop, startProcess } from './processes.mjs';
import { until } from './until.mjs';

export const OPERATOR_TOKEN = randomBytes(16).toString('hex');

/** Starts a hub that follows `sidecars`, and waits until it is ready unless `ready` is false. */
export async function startHub({ sidecars = [], args = [], env, ready = true, bin } = {}) {
  const named = sidecars.flatMap((sidecar) => ['--sidecar', sidecar.humanUrl]);
  const settings = {
    HANDBACK_HUMAN_LISTEN: '127.0.0.1:0',
    HANDBACK_ADMIN_LISTEN: '127.0.0.1:0',
    HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN,
    // Never the developer's own cluster.
    KUBECONFIG: '/dev/null',
    KUBERNETES_SERVICE_HOST: undefined,
    ...env,
  };
  const hub = startProcess(bin ?? HANDBACK_BIN, ['hub', ...named, ...args], { env: settings });
  const [, human, admin] = await hub.output(/listening human=(\S+) admin=(\S+)\s/);
  const humanUrl = `http://${human}`;
  const token = settings.HANDBACK_OPERATOR_TOKEN;
  Object.assign(hub, {
    humanUrl,
    dashboard: `${humanUrl}/#${token}`,
    human: httpClient(humanUrl),
    operator: httpClient(humanUrl, { authorization: `Bearer ${token}` }),
    admin: httpClient(`http://${admin}`),
    isReady: async () => (await hub.admin.get('/readyz')).status === 200,
    queue: async () => (await hub.operator.get('/api/handoffs')).json.handoffs,
    /** Waits until the handoff is on the queue, and returns the hub's record of it. */
    listed: ({ handoffId }) =>
      until(
        async () => (await hub.queue()).find((entry) => entry.handoffId === handoffId),
        `${handoffId} on the hub's queue`,
      ),
    /** Waits until it is off the queue. */
    unlisted: ({ handoffId }) =>
      until(
        async () => (await hub.queue()).every((entry) => entry.handoffId !== handoffId),
        `${handoffId} to leave the hub's queue`,
      ),
    /** Opens the feed, and returns the list that its messages are added to. */
    async feed() {
      const socket = await openSocket(`ws://${human}/api/events`, {
        headers: { authorization: `Bearer ${token}` },
      });
      const changes = [];
      socket.on('message', (data) => changes.push(JSON.parse(data)));
      await until(() => changes.length, 'a snapshot');
      return changes;
    },
    record: async ({ handoffId }) => (await hub.operator.get(`/api/handoffs/${handoffId}`)).json,
    /** The value of the series that reads `handback_hub_<series>`. */
    async metric(series) {
      const lines = (await hub.admin.get('/metrics')).text.split('\n');
      return Number(
        lines.find((line) => line.startsWith(`handback_hub_${series} `))?.split(' ')[1],
      );
    },
  });
  if (ready) await until(hub.isReady, 'the hub to be ready');
  return hub;
}

/** One address in front of hubs. New connections go to `target`, which a test sets. */
export async function startBalancer() {
  const sockets = new Set();
  const server = createTcpServer((client) => {
    if (!balancer.target) return client.destroy();
    const { hostname, port } = new URL(balancer.target.humanUrl);
    const upstream = connect(port, hostname);
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from.setNoDelay());
      from.on('error', () => to.destroy()).on('close', () => (sockets.delete(from), to.end()));
      from.pipe(to);
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const balancer = { url: `http://127.0.0.1:${server.address().port}`, target: undefined };
  onStop(() => (server.close(), sockets.forEach((socket) => socket.destroy())));
  return balancer;
}

/** A pending handoff as a sidecar's feed has it. */
export function entry(fields = {}) {
  const handoffId = fields.handoffId ?? randomBytes(10).toString('hex');
  return {
    handoffId,
    mode: 'takeover',
    reason: 'The site wants a code',
    targetId: randomBytes(16).toString('hex'),
    outcome: 'pending',
    summary:
      'A person has been asked and has not finished. Keep waiting, and leave the page alone.',
    durationMs: 0,
    humanSeen: false,
    endedEarly: false,
    url: `http://sidecar.invalid/h/${handoffId}#${randomBytes(24).toString('base64url')}`,
    via: 'sentinel',
    origin: 'https://example.com',
    raisedAt: Date.now(),
    expiresAt: Date.now() + 300_000,
    viewing: false,
    ...fields,
  };
}

/**
 * Serves a feed, to any token. Other requests go to `handle(request, response)`, and all are kept
 * in `requests`.
 */
export async function startSimulatedSidecar({ host = '127.0.0.1', ...state } = {}) {
  const sockets = new WebSocketServer({ noServer: true });
  const server = createServer((request, response) => {
    sidecar.requests.push(request);
    sidecar.handle(request, response);
  });
  server.on('upgrade', (request, socket, head) => {
    sidecar.requests.push(request);
    if (!request.url.startsWith('/api/events')) return socket.destroy();
    sockets.handleUpgrade(request, socket, head, (feed) => {
      const { handoffs, agents } = sidecar;
      const recent = sidecar.recent.slice(0, /recent=(\d+)/.exec(request.url)?.[1]);
      feed.on('error', () => {});
      feed.send(JSON.stringify({ type: 'snapshot', handoffs, recent, agents }));
    });
  });
  await once(server.listen(0, host), 'listening');
  const { port } = server.address();
  const sidecar = {
    handoffs: [],
    recent: [],
    agents: [],
    ...state,
    requests: [],
    handle: (_, response) => response.writeHead(404).end(),
    host,
    port,
    name: `${host}:${port}`,
    humanUrl: `http://${host}:${port}`,
    send(change) {
      const text = typeof change === 'string' ? change : JSON.stringify(change);
      for (const feed of sockets.clients) feed.send(text);
    },
    /** Raises, changes or ends a handoff, and returns it. */
    publish(handoff) {
      sidecar.handoffs = sidecar.handoffs.filter((old) => old.handoffId !== handoff.handoffId);
      if (handoff.outcome === 'pending') sidecar.handoffs.push(handoff);
      sidecar.send({ type: 'handoff', handoff });
      return handoff;
    },
    hangUp: () => sockets.clients.forEach((feed) => feed.terminate()),
    stop: onStop(() => (server.close(), server.closeAllConnections(), sidecar.hangUp())),
  };
  return sidecar;
}
