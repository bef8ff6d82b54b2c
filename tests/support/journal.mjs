// A sidecar that has nothing but a journal, for filling a hub's history with any records.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { WebSocketServer } from 'ws';
import { entry } from './hub.mjs';
import { onStop } from './processes.mjs';
import { until } from './until.mjs';

/** An ended handoff as a journal has it. `at` is its ending. */
export function ended({ at = Date.now(), path = '/login', ...fields } = {}) {
  const defaults = { outcome: 'resolved', by: 'human', durationMs: 40_000, humanSeen: true };
  const handoff = entry({ ...defaults, url: undefined, ...fields });
  const { origin, outcome, by, who, whoVerified, durationMs } = handoff;
  const raisedAt = at - durationMs;
  const timeline = [
    { at: raisedAt, type: 'raised' },
    { at: raisedAt, type: 'page', origin, path },
    { at: raisedAt + durationMs / 4, type: 'joined', who },
    { at, type: 'ended', outcome, by, who, whoVerified },
  ];
  return { handoff: { timeline, ...handoff, raisedAt } };
}

export const activity = (fields) => ({
  activity: { id: randomBytes(10).toString('hex'), at: Date.now(), ...fields },
});

export async function startJournal() {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  const journal = randomBytes(10).toString('hex');
  let [last, confirmed] = [0, 0];
  server.on('connection', (socket) => {
    socket.on('error', () => {});
    socket.on('message', (data) => (confirmed = Math.max(confirmed, JSON.parse(data).number)));
    socket.send(JSON.stringify({ type: 'snapshot', handoffs: [], recent: [], agents: [] }));
  });
  await once(server, 'listening');
  onStop(() => (server.close(), server.clients.forEach((socket) => socket.terminate())));
  const name = `127.0.0.1:${server.address().port}`;
  return {
    name,
    humanUrl: `http://${name}`,
    /** Sends records, and waits until a hub says that they are stored. */
    async report(records, gap) {
      const end = { journal, number: (last += records.length + 1) };
      const items = records.map((record) => ({ record }));
      const batch = Buffer.from(JSON.stringify({ items, gap, end }));
      for (const socket of server.clients) socket.send(batch);
      await until(() => confirmed >= end.number, 'a hub to store the records');
    },
  };
}
