// A TCP relay that behaves like a slow link. All connections share one queue each way, and opening
// one costs a round trip. A full queue stops the sender.
//
// A lost packet holds up all behind it until it has been sent again: one round trip later if three
// more follow it at once, and else two, as with TCP's tail loss probe. The sender's congestion
// window is not modelled.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onStop } from '../../tests/support/processes.mjs';

const PACKET_BYTES = 1460;
const SLOW_4G = { down: 1.6e6, up: 750e3, roundTripMs: 150, queueBytes: 64e3 };

/** Rates in bits a second. `fallsTo` is the rate down after `fall()`. */
export const LINKS = {
  'slow-4g': SLOW_4G,
  lossy: { ...SLOW_4G, loss: 0.02, jitterMs: 20 },
  falling: { down: 10e6, fallsTo: 400e3, up: 750e3, roundTripMs: 80, queueBytes: 256e3 },
  '3g': { down: 400e3, up: 400e3, roundTripMs: 400, queueBytes: 64e3 },
  cable: { down: 20e6, up: 5e6, roundTripMs: 30, queueBytes: 256e3 },
  hosted: { down: 20e6, up: 20e6, roundTripMs: 40, queueBytes: 256e3 },
  loopback: null,
};

class Direction {
  bytes = 0;
  #link;
  #seed;
  #idleAt = 0;
  #queued = [];
  #queuedBytes = 0;
  #stopped = new Set();

  constructor(bitsPerSecond, link, seed) {
    this.bitsPerSecond = bitsPerSecond;
    this.#link = link;
    this.#seed = seed;
  }

  #random() {
    this.#seed = (this.#seed * 48271) % 2147483647;
    return this.#seed / 2147483647;
  }

  carry(from, to) {
    const flying = [];
    from.on('data', (data) => {
      for (let at = 0; at < data.length; at += PACKET_BYTES) {
        const packet = data.subarray(at, at + PACKET_BYTES);
        this.#queue(packet.length, flying, () => {
          this.bytes += packet.length;
          to.write(packet);
        });
      }
      if (this.#queuedBytes > this.#link.queueBytes) this.#stopped.add(from.pause());
    });
    from.on('close', () => this.#queue(0, flying, () => to.end())).on('error', () => {});
  }

  #queue(bytes, flying, deliver) {
    this.#queuedBytes += bytes;
    if (this.#queued.push({ at: performance.now(), bytes, flying, deliver }) === 1) this.#send();
  }

  #send() {
    const { roundTripMs, queueBytes, loss = 0, jitterMs = 0 } = this.#link;
    while (this.#queued.length > 0) {
      const { at, bytes, flying, deliver } = this.#queued[0];
      const sentAt = Math.max(this.#idleAt, at) + (bytes * 8000) / this.bitsPerSecond;
      if (sentAt > performance.now() + 1) {
        setTimeout(() => this.#send(), sentAt - performance.now());
        break;
      }
      this.#queued.shift();
      this.#idleAt = sentAt;
      this.#queuedBytes -= bytes;
      let due = sentAt + roundTripMs / 2 + this.#random() * jitterMs;
      if (this.#random() < loss) due += roundTripMs * (this.#queued.length >= 3 ? 1 : 2);
      if (flying.push({ due, deliver }) === 1) land(flying);
    }
    if (this.#queuedBytes > queueBytes) return;
    for (const sender of this.#stopped) sender.resume();
    this.#stopped.clear();
  }
}

/** Delivers one connection's packets in order, each when it is due. */
function land(flying) {
  while (flying[0]?.due <= performance.now()) flying.shift().deliver();
  if (flying[0]) setTimeout(land, flying[0].due - performance.now(), flying);
}

/** Returns `url` as reached through `link`, and a count of the bytes that have arrived both ways. */
export async function shape(url, link) {
  if (!link) return { url, bytes: () => NaN, stop() {} };
  const shaped = new URL(url);
  const target = { host: shaped.hostname, port: shaped.port, noDelay: true };
  const down = new Direction(link.down, link, 1_234_567);
  const up = new Direction(link.up, link, 7_654_321);
  const server = createServer({ noDelay: true }, (phone) => {
    phone.on('error', () => {});
    setTimeout(() => {
      const origin = connect(target);
      up.carry(phone, origin);
      down.carry(origin, phone);
    }, link.roundTripMs);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  shaped.port = server.address().port;
  return {
    url: shaped.href,
    bytes: () => down.bytes + up.bytes,
    canFall: 'fallsTo' in link,
    fall: () => (down.bitsPerSecond = link.fallsTo),
    recover: () => (down.bitsPerSecond = link.down),
    stop: onStop(() => server.close()),
  };
}
