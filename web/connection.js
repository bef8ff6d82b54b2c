// The one socket to handback: keeps it alive, replaces it when it dies, and passes its messages to
// listeners. Typing is kept until handback has taken it, and is sent again on the next socket.
// Nothing else is ever kept for later.
import { dial, firstDial } from './open-socket.js';

/** @import { Events, Outgoing, Typing } from './messages.js' */

const PING_EVERY_MS = 3000;
const SILENCE_MS = 8000;
/** A phone kills the socket of a tab in the background without closing it. */
const SILENCE_ON_RETURN_MS = 800;
const UNREACHABLE_MS = 10_000;
const MAX_RETRY_MS = 3000;
const MAX_UNCONFIRMED = 10_000;

/** @type {Map<string, ((message: never) => void)[]>} */
const listeners = new Map();
/** @type {WebSocket | undefined} */
let socket;
let seated = false;
let live = false;
/** Someone else has the seat. */
let waiting = false;
let wantsSeat = false;
let catchingUp = false;
let stopped = true;
let uploading = false;
let failures = 0;
/** Pings on this socket that have had no pong. */
let unanswered = 0;
/** Only the pong to the newest ping will do: other messages may date from before the socket died. */
let probing = false;
/** Runs `connect`, unless something arrives first. */
let deadline = 0;
let unreachableTimer = 0;
let heardAt = 0;
let seq = 0;
/** @type {(Typing & { seq: number })[]} */
let unconfirmed = [];

/**
 * @template {keyof Events} Type
 * @param {Type} type
 * @param {(message: Events[Type]) => void} listener
 */
export function on(type, listener) {
  listeners.set(type, [...(listeners.get(type) ?? []), listener]);
}

/**
 * @param {string} type
 * @param {unknown} message
 */
function emit(type, message) {
  for (const listener of listeners.get(type) ?? []) listener(/** @type {never} */ (message));
}

/** @param {boolean} value */
function setLive(value) {
  if (live !== value) emit('live', (live = value));
}

export const isLive = () => live;

/** When handback was last heard, if the seat has been lost since. */
export const lostAt = () => (seated ? undefined : heardAt);

/** Bytes that were sent but have not left this device. */
export const backlog = () => socket?.bufferedAmount ?? 0;

/** @param {boolean} value */
export function setUploading(value) {
  uploading = value;
}

/**
 * Sends now or never, even while someone else has the seat.
 * @param {Outgoing | BufferSource} data
 */
export function write(data) {
  if (socket?.readyState === WebSocket.OPEN) {
    socket.send('type' in data ? JSON.stringify(data) : data);
  }
}

/**
 * Sends now or never.
 * @param {Outgoing | BufferSource} data
 */
export function send(data) {
  if (seated) write(data);
}

/**
 * Sends typing, which arrives once and in order whatever happens to the socket. Returns its `seq`.
 * @param {Typing} message
 */
export function sendTyping(message) {
  if (stopped || unconfirmed.length >= MAX_UNCONFIRMED) return seq;
  const numbered = { ...message, seq: ++seq };
  unconfirmed.push(numbered);
  send(numbered);
  return seq;
}

/** @param {number} ms How long to wait for any message before trying a new socket. */
function reconnectAfter(ms) {
  clearTimeout(deadline);
  deadline = window.setTimeout(connect, ms);
}

function disconnect() {
  clearTimeout(deadline);
  deadline = 0;
  if (socket) socket.onmessage = socket.onclose = null;
  socket?.close();
  socket = undefined;
  seated = probing = false;
  unanswered = 0;
  setLive(false);
}

/** @param {number} confirmed */
function forgetUpTo(confirmed) {
  seq = Math.max(seq, confirmed);
  unconfirmed = unconfirmed.filter((message) => message.seq > confirmed);
}

/** @param {MessageEvent} event */
function receive({ data, timeStamp }) {
  const isText = typeof data === 'string';
  const message = isText ? JSON.parse(data) : { type: 'binary', bytes: data, arrivedAt: timeStamp };
  const { type } = message;
  heardAt = Date.now();
  if (unreachableTimer) emit('reachable', true);
  clearTimeout(unreachableTimer);
  unreachableTimer = 0;
  if (type === 'pong' && --unanswered <= 0) probing = false;
  if (!probing) {
    clearTimeout(deadline);
    deadline = failures = 0;
  }
  if (type === 'hello') {
    seated = true;
    waiting = wantsSeat = false;
    catchingUp = true;
    forgetUpTo(message.typed);
    unconfirmed.forEach(write);
    ping();
  } else if (type === 'pong' && seated && catchingUp) {
    catchingUp = false;
    emit('caughtUp', {});
  } else if (type === 'typed') {
    forgetUpTo(message.seq);
  } else if (type === 'busy') {
    // Someone else has had the page meanwhile, so old typing would land who knows where.
    unconfirmed = [];
    if (wantsSeat) return write({ type: 'takeOver' });
    waiting = true;
    emit('unseated', {});
  } else if (['dead', 'ended', 'replaced', 'signIn'].includes(type)) {
    stopped = true;
    unconfirmed = [];
    disconnect();
    emit('unseated', {});
  }
  emit(type, message);
  setLive(seated && !probing);
  // A viewer that was replaced waits like any other, so that it hears of the end.
  if (type === 'replaced') connect();
  if (type === 'busy' && document.hidden) disconnect();
}

/** @param {{ socket: WebSocket, early: MessageEvent[] }} [dialled] */
function connect(dialled = dial()) {
  disconnect();
  stopped = false;
  unreachableTimer ||= window.setTimeout(() => emit('reachable', false), UNREACHABLE_MS);
  socket = dialled.socket;
  socket.onmessage = receive;
  const retry = () => {
    disconnect();
    reconnectAfter(Math.min(MAX_RETRY_MS, 100 * 2 ** failures++));
  };
  socket.onclose = retry;
  reconnectAfter(SILENCE_MS);
  dialled.early.forEach(receive);
  if (socket?.readyState === WebSocket.CLOSED) retry();
}

/** Takes the seat from whoever has it. */
export function takeOver() {
  wantsSeat = true;
  write({ type: 'takeOver' });
  probe();
}

/** Asks for a sign of life, without which the socket is replaced. */
export function ping() {
  unanswered++;
  write({ type: 'ping' });
  if (!deadline) reconnectAfter(SILENCE_MS);
}

/** The person is back, or the network is: the socket must prove at once that it still works. */
export function probe() {
  if (stopped || document.hidden) return;
  if (socket?.readyState !== WebSocket.OPEN) return connect();
  // A pong would wait behind the file. An upload sends pings of its own.
  if (uploading) return;
  probing = true;
  setLive(false);
  ping();
  reconnectAfter(SILENCE_ON_RETURN_MS);
}

/** Starts the flow of messages. Call it once every listener is in place. */
export function start() {
  if (!firstDial) return emit('dead', {});
  connect(firstDial);
  setInterval(() => {
    // A probe waits for the newest ping, so it must stay the newest.
    if (socket?.readyState === WebSocket.OPEN && !probing) ping();
  }, PING_EVERY_MS);
  // A page that nobody is looking at must not be given the seat when it falls free.
  addEventListener('visibilitychange', () => (document.hidden && waiting ? disconnect() : probe()));
  addEventListener('pagehide', (event) => event.persisted || send({ type: 'leave' }));
  addEventListener('online', probe);
  addEventListener('pageshow', (event) => event.persisted && probe());
}
