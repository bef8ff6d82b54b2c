// Sits in an approval's seat while it is under review, as its link's viewer would. That marks it for
// other operators, brings word of each new screenshot, and can ask for more time.
import { address, linkToken, viewerPath } from './api.js';

/** @import { Entry } from './feed.js' */

const PING_EVERY_MS = 3000;
const RETRY_MS = 1000;

const viewer = crypto.getRandomValues(new Uint32Array(4)).join('-');

/**
 * @typedef {object} Listeners
 * @property {(isTaken: boolean) => void} onSeat Told whether someone else has the seat.
 * @property {(id: number) => void} onShot
 * @property {(canExtend: boolean) => void} onTime
 */

/**
 * @param {Entry} entry
 * @param {Listeners} listeners
 */
export function takeSeat(entry, { onSeat, onShot, onTime }) {
  const url = address(`${viewerPath(entry)}/ws?viewer=${viewer}`).replace('http', 'ws');
  /** @type {WebSocket} */
  let socket;
  let retry = 0;

  /** @param {string} type */
  function send(type) {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type }));
  }

  /** @param {MessageEvent} event */
  function receive({ data }) {
    if (typeof data !== 'string') return;
    const { type, id, canExtend } = JSON.parse(data);
    if (type === 'hello' || type === 'busy') onSeat(type === 'busy');
    if (type === 'shot') onShot(id);
    if (type === 'time') onTime(canExtend);
    if (type === 'ended' || type === 'dead') leave();
  }

  function dial() {
    socket = new WebSocket(url, ['handback', linkToken(entry)]);
    socket.onmessage = receive;
    socket.onclose = () => {
      onTime(false);
      retry = window.setTimeout(dial, RETRY_MS);
    };
  }

  function leave() {
    clearInterval(pings);
    clearTimeout(retry);
    socket.onmessage = socket.onclose = null;
    send('leave');
    socket.close();
  }

  const pings = setInterval(() => send('ping'), PING_EVERY_MS);
  dial();
  return { extend: () => send('extend'), leave };
}
