// Speaks the viewer's socket directly, for tests about what handback accepts and sends.
import { randomUUID } from 'node:crypto';
import { openSocket } from './cdp.mjs';
import { httpClient } from './http.mjs';
import { until } from './until.mjs';

/** The HTTP routes of a link, under its token. */
export function linkClient(link) {
  const [base, token] = link.split('#');
  return httpClient(base, { authorization: `Bearer ${token}` });
}

/** Opens a link's socket and records what arrives. Pictures are acknowledged but not drawn. */
export async function openSeat(link, { viewer = randomUUID(), ...options } = {}) {
  const [base, token] = link.split('#');
  const address = `${base.replace('http', 'ws')}/ws?viewer=${viewer}`;
  const headers = { authorization: `Bearer ${token}` };
  const socket = await openSocket(address, { headers, ...options });
  return new Seat(socket, viewer);
}

class Seat {
  messages = [];
  /** The newest picture's `{view, width, height}`. */
  picture;
  seq = 0;

  constructor(socket, viewer) {
    Object.assign(this, { socket, viewer });
    this.closed = new Promise((resolve) => socket.on('close', resolve));
    socket.on('message', (data, isBinary) => {
      const last = this.messages.at(-1);
      if (!isBinary) this.messages.push(JSON.parse(data));
      else if (last?.type === 'shot' && !last.image) last.image = data;
      else this.acknowledge(data);
    });
  }

  acknowledge(update) {
    this.socket.send(Buffer.concat([Buffer.alloc(2), update.subarray(0, 4), Buffer.alloc(4)]));
    const view = update.readUInt32BE(4);
    if (view)
      this.picture = { view, width: update.readUInt16BE(8), height: update.readUInt16BE(10) };
  }

  send(type, fields) {
    this.socket.send(JSON.stringify({ type, ...fields }));
  }

  all(type) {
    return this.messages.filter((message) => message.type === type);
  }

  /** Waits for a message that matches and that no earlier call has returned. */
  async next(type, matches = () => true) {
    const find = () => this.all(type).find((message) => !message.taken && matches(message));
    const message = await until(find, `the viewer to be sent ${type} ${matches}`);
    return Object.defineProperty(message, 'taken', { value: true });
  }

  /** Waits for a picture, or for one of a later view than `view`. */
  pictured(view = 0) {
    return until(() => this.picture?.view > view && this.picture, 'a picture');
  }

  mouse(action, x, y, fields) {
    this.send('mouse', { view: this.picture.view, action, x, y, ...fields });
  }

  click(x, y) {
    for (const action of ['move', 'down', 'up']) this.mouse(action, x, y);
  }

  key(key, action = 'press', fields = {}) {
    this.send('key', { seq: ++this.seq, action, key, ...fields });
  }

  type(text) {
    this.send('text', { seq: ++this.seq, text });
  }

  /** Answers a file prompt with `[name, bytes]` pairs. */
  upload({ id }, files) {
    this.send('upload', { id, files: files.map(([name, { length }]) => ({ name, size: length })) });
    const bytes = Buffer.concat(files.map(([, bytes]) => bytes));
    for (let start = 0; start < bytes.length; start += 65_536) {
      this.send('chunk');
      this.socket.send(bytes.subarray(start, start + 65_536));
    }
  }

  /** Answers, and waits for the ending. */
  answer(outcome = 'resolved', fields = {}) {
    this.send('answer', { outcome, ...fields });
    return this.next('ended');
  }
}
