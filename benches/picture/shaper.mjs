// A TCP relay that behaves like a slow link. All connections share one queue each way, and opening
// one costs a round trip. A full queue stops the sender; nothing is lost.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onStop } from '../../tests/support/processes.mjs';

const PACKET_BYTES = 1460;

/** Rates in bits a second. */
export const LINKS = {
  'slow-4g': { down: 1.6e6, up: 750e3, roundTripMs: 150, queueBytes: 64e3 },
  '3g': { down: 400e3, up: 400e3, roundTripMs: 400, queueBytes: 64e3 },
  cable: { down: 20e6, up: 5e6, roundTripMs: 30, queueBytes: 256e3 },
  hosted: { down: 20e6, up: 20e6, roundTripMs: 40, queueBytes: 256e3 },
  loopback: null,
};

class Direction {
  bytes = 0;
  #idleAt = 0;
  #packets = [];

  constructor(bitsPerSecond, { roundTripMs, queueBytes }) {
    this.msPerByte = 8000 / bitsPerSecond;
    this.delayMs = roundTripMs / 2;
    this.queueMs = queueBytes * this.msPerByte;
  }

  carry(from, to) {
    from.on('data', (data) => {
      this.bytes += data.length;
      for (let at = 0; at < data.length; at += PACKET_BYTES) {
        const packet = data.subarray(at, at + PACKET_BYTES);
        this.#queue(packet.length, () => to.write(packet));
      }
      const excessMs = this.#idleAt - performance.now() - this.queueMs;
      if (excessMs > 0) {
        from.pause();
        setTimeout(() => from.resume(), excessMs);
      }
    });
    from.on('close', () => this.#queue(0, () => to.end())).on('error', () => {});
  }

  #queue(bytes, deliver) {
    this.#idleAt = Math.max(this.#idleAt, performance.now()) + bytes * this.msPerByte;
    if (this.#packets.push({ due: this.#idleAt + this.delayMs, deliver }) === 1) this.#deliver();
  }

  #deliver() {
    while (this.#packets[0]?.due <= performance.now()) this.#packets.shift().deliver();
    const next = this.#packets[0];
    if (next) setTimeout(() => this.#deliver(), next.due - performance.now());
  }
}

/** Returns `url` as reached through `link`, and a count of the bytes carried both ways. */
export async function shape(url, link) {
  if (!link) return { url, bytes: () => NaN, stop() {} };
  const shaped = new URL(url);
  const target = { host: shaped.hostname, port: shaped.port, noDelay: true };
  const [down, up] = [new Direction(link.down, link), new Direction(link.up, link)];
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
    stop: onStop(() => server.close()),
  };
}
