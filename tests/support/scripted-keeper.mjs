// A sidecar with no browser, which asks a real hub for whatever a test wants of its store.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { WebSocketServer } from 'ws';
import { startHub } from './hub.mjs';
import { onStop } from './processes.mjs';
import { until, within } from './until.mjs';

export const newId = () => randomBytes(10).toString('hex');

/** Each call gives the hub's reply, or `{error}`. `socket` is the one that a hub has opened. */
export async function startScriptedKeeper(host = '127.0.0.1') {
  const server = createServer();
  const sockets = new WebSocketServer({ server });
  const waiting = new Map();
  let calls = 0;
  sockets.on('connection', (socket, { url }) => {
    socket.on('error', () => {});
    if (url !== '/api/store') {
      return socket.send('{"type":"snapshot","handoffs":[],"recent":[],"agents":[]}');
    }
    keeper.socket = socket;
    socket.on('message', (message) => {
      const end = message.indexOf('\n');
      const { number, result } = JSON.parse(message.subarray(0, end));
      waiting.get(number)({ ...result.Ok, error: result.Err, bytes: message.subarray(end + 1) });
    });
    socket.on('close', () => waiting.forEach((reply) => reply({ error: 'closed' })));
  });
  await once(server.listen(0, host), 'listening');
  onStop(() => (server.close(), sockets.clients.forEach((socket) => socket.terminate())));

  async function call(name, what, bytes = '') {
    const number = calls++;
    const reply = new Promise((resolve) => {
      waiting.set(number, resolve);
      const head = Buffer.from(`${JSON.stringify({ number, name, call: what })}\n`);
      const message = Buffer.concat([head, Buffer.from(bytes)]);
      keeper.socket.send(message, (failure) => failure && resolve({ error: 'closed' }));
    });
    return within(reply, "the hub's reply").finally(() => waiting.delete(number));
  }
  const state = { sites: ['git.example'] };
  const keeper = {
    humanUrl: `http://${host}:${server.address().port}`,
    socket: undefined,
    call,
    fetch: (name) => call(name, 'fetch'),
    /** The state as text, or else null or the error. */
    async read(name) {
      const { fetched, error, bytes } = await keeper.fetch(name);
      return error ?? (fetched && String(bytes));
    },
    save: (name, bytes, { replaces, id = newId() } = {}) =>
      call(name, { save: { sign_in: id, replaces: replaces?.signIn, state } }, bytes),
    writeBack: (name, had, bytes) => call(name, { write_back: { had, state } }, bytes),
    /** Asks for the turn of a new takeover. */
    async enter(name, handoff = newId()) {
      const waiters = [{ handoff, place: 'new' }];
      const question = { waiters, leavers: [], isAfterOutage: false };
      const { turns, error } = await call(name, { turns: question });
      return error ?? turns.verdicts[0];
    },
  };
  return keeper;
}

/** A hub with these options, whose `keeper` is a scripted sidecar that it has dialled. */
export async function startKeepingHub(options) {
  const keeper = await startScriptedKeeper();
  const hub = await startHub({ ...options, sidecars: [keeper] });
  await until(() => keeper.socket, 'the hub to offer its store');
  return Object.assign(hub, { keeper });
}
