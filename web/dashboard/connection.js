// The socket of the feed: replaces it when it dies or falls silent, and tells a wrong token from a
// lost connection.
import { address, operator, request } from './api.js';
import { apply, changed, state } from './state.js';

const PING_EVERY_MS = 5000;
const SILENCE_MS = 10_000;
const MAX_RETRY_MS = 3000;

/** @type {WebSocket | undefined} */
let socket;
let failures = 0;
/** Runs unless something arrives first. */
let deadline = 0;
let onRefused = () => {};
let onLost = () => {};

/** A subprotocol allows fewer characters than a token does. */
const encoded = (/** @type {string} */ token) =>
  token.replace(/[^\w-]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);

export function disconnect() {
  clearTimeout(deadline);
  deadline = 0;
  if (socket) socket.onopen = socket.onmessage = socket.onclose = null;
  socket?.close();
  socket = undefined;
}

async function lost() {
  const { token } = operator;
  disconnect();
  onLost();
  // A script cannot read the status of a refused upgrade, so this asks again without one.
  const asking = request('GET', 'api/events');
  if (state.loaded) goOffline();
  deadline = window.setTimeout(dial, Math.min(MAX_RETRY_MS, 200 * 2 ** failures++));
  const code = (await asking).refusal?.code;
  if (token !== operator.token || ['live', 'signedOut'].includes(state.connection)) return;
  if (code === 'unauthorized' || code === 'rate_limited') onRefused();
  else goOffline();
}

function goOffline() {
  state.connection = 'offline';
  changed();
}

function dial() {
  disconnect();
  const url = address('api/events').replace('http', 'ws');
  socket = new WebSocket(url, ['handback', encoded(operator.token)].filter(Boolean));
  socket.onopen = ping;
  socket.onclose = lost;
  socket.onmessage = ({ data }) => {
    clearTimeout(deadline);
    deadline = failures = 0;
    apply(JSON.parse(data));
  };
  deadline = window.setTimeout(lost, SILENCE_MS);
}

function ping() {
  if (socket?.readyState !== WebSocket.OPEN) return;
  socket.send('ping');
  deadline ||= window.setTimeout(lost, SILENCE_MS);
}

/**
 * @param {() => void} whenRefused Called if the token is wrong or the sign-in over, now or later.
 * @param {() => void} [whenLost] Called each time that the socket is lost.
 */
export function connect(whenRefused, whenLost = () => {}) {
  onRefused = whenRefused;
  onLost = whenLost;
  failures = 0;
  dial();
}

setInterval(ping, PING_EVERY_MS);
for (const type of ['visibilitychange', 'online']) {
  addEventListener(type, () => (socket || state.connection === 'signedOut' ? ping() : dial()));
}
