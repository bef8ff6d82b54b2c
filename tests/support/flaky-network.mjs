import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onStop } from './processes.mjs';

/** A network in front of `link` that can fall silent as a phone's does, without closing anything. */
export async function flakyNetwork(link) {
  const address = new URL(link);
  const port = Number(address.port);
  const pairs = [];
  const server = createServer((near) => {
    const far = connect(port, '127.0.0.1');
    for (const socket of [near, far]) socket.on('error', () => {});
    near.pipe(far).pipe(near);
    pairs.push([near, far]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  address.port = server.address().port;
  onStop(() => {
    server.close();
    for (const socket of pairs.flat()) socket.destroy();
  });
  return {
    link: address.href,
    /** Hands over a message that was on its way when the network fell silent. */
    deliverLate() {
      const text = '{"type":"typed","seq":0}';
      for (const [near] of pairs)
        near.write(Buffer.from([0x81, text.length, ...Buffer.from(text)]));
    },
    /** Loses all that handback sends on the present connections, and by default all it is sent. */
    silence({ bothWays = true } = {}) {
      for (const [near, far] of pairs) {
        far.unpipe(near).resume();
        if (bothWays) near.unpipe(far).resume();
      }
    },
  };
}
