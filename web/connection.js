// The one socket to handback: keeps it alive, replaces it when it dies, and passes its messages to
// listeners. Typing is kept until handback has taken it, and is sent again on the next socket.
// Nothing else is ever kept for later.
import { dial, firstDial } from './open-socket.js';

/** @import { Events, Outgoing, Typing } from './messages.js' */

const PING_EVERY_MS = 3000;
const SILENCE_MS = 8000;
/** A phone kills the socket of a tab in the background without closing it. */
const SILENCE_ON_RETURN_MS = 800;
/** A pong waits behind the part of an upload that the system has buffered. */
const SILENCE_IN_UPLOAD_MS = 60_000;
const MAX_RETRY_MS = 3000;
const MAX_UNCONFIRMED = 10_000;

/** @type {Map<string, ((message: never) => void)[]>} */
const listeners = new Map();
/** @type {WebSocket | undefined} */
let socket;
let seated = false;
let live = false;
let wantsSeat = false;
let stopped = true;
let uploading = false;
let failures = 0;
/** Pings on this socket that have had no pong. */
let unanswered = 0;
/** Only the pong to the newest ping will do: other messages may date from before the socket died. */
let probing = false;
/** Runs `connect`, unless something arrives first. */
let deadline = 0;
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

/** Bytes that were sent but have not left this device. */
export const backlog = () => socket?.bufferedAmount ?? 0;

/** @param {boolean} value */
export function setUploading(value) {
  uploading = value;
  if (value && deadline) reconnectAfter(SILENCE_IN_UPLOAD_MS);
}

/** @param {Outgoing | BufferSource} data */
function write(data) {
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
 * Sends typing, which arrives once and in order whatever happens to the socket.
 * @param {Typing} message
 */
export function sendTyping(message) {
  if (stopped || unconfirmed.length >= MAX_UNCONFIRMED) return;
  const numbered = { ...message, seq: ++seq };
  unconfirmed.push(numbered);
  send(numbered);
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
function receive({ data }) {
  const message = typeof data === 'string' ? JSON.parse(data) : data;
  const type = message.type ?? 'binary';
  if (type === 'pong' && --unanswered <= 0) probing = false;
  if (!probing) {
    clearTimeout(deadline);
    deadline = failures = 0;
  }
  if (type === 'hello') {
    seated = true;
    wantsSeat = false;
    forgetUpTo(message.typed);
    unconfirmed.forEach(write);
  } else if (type === 'typed') {
    forgetUpTo(message.seq);
  } else if (type === 'busy') {
    // Someone else has had the page meanwhile, so old typing would land who knows where.
    unconfirmed = [];
    if (wantsSeat) return write({ type: 'takeOver' });
    emit('unseated', {});
  } else if (['dead', 'ended', 'replaced'].includes(type)) {
    stopped = true;
    unconfirmed = [];
    disconnect();
    emit('unseated', {});
  }
  emit(type, message);
  setLive(seated && !probing);
}

/** @param {{ socket: WebSocket, early: MessageEvent[] }} [dialled] */
function connect(dialled = dial()) {
  disconnect();
  stopped = false;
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
  if (stopped) connect();
  else write({ type: 'takeOver' });
}

function ping() {
  unanswered++;
  write({ type: 'ping' });
}

/** The person is back, or the network is: the socket must prove at once that it still works. */
function probe() {
  if (stopped || document.hidden) return;
  if (socket?.readyState !== WebSocket.OPEN) return connect();
  probing = true;
  setLive(false);
  ping();
  reconnectAfter(uploading ? SILENCE_IN_UPLOAD_MS : SILENCE_ON_RETURN_MS);
}

/** Starts the flow of messages. Call it once every listener is in place. */
export function start() {
  if (!firstDial) return emit('dead', {});
  connect(firstDial);
  setInterval(() => {
    if (socket?.readyState !== WebSocket.OPEN) return;
    // A probe waits for the newest ping, so it must stay the newest.
    if (!probing) ping();
    if (!deadline) reconnectAfter(uploading ? SILENCE_IN_UPLOAD_MS : SILENCE_MS);
  }, PING_EVERY_MS);
  addEventListener('visibilitychange', probe);
  addEventListener('online', probe);
  addEventListener('pageshow', (event) => event.persisted && probe());
}
