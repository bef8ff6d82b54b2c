// Imitations of what a phone does to a page and its sockets, which headless Chromium never does.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onStop } from './processes.mjs';

/** A network in front of `link` that can fail as a phone's does. */
export async function flakyNetwork(link) {
  const address = new URL(link);
  const port = Number(address.port);
  const pairs = [];
  let isDown = false;
  const server = createServer((near) => {
    if (isDown) return near.destroy();
    const far = connect(port, '127.0.0.1');
    for (const socket of [near, far]) socket.on('error', () => {});
    near.pipe(far).pipe(near);
    pairs.push([near, far]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  address.port = server.address().port;
  const cut = () => {
    isDown = true;
    for (const socket of pairs.splice(0).flat()) socket.destroy();
  };
  onStop(() => (server.close(), cut()));
  return {
    link: address.href,
    /** Breaks the present connections, and refuses new ones until `restore()`. */
    cut,
    restore: () => (isDown = false),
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
    /** Lets `bytes` more reach handback. Resolves then, to a function that lets the rest through. */
    stallAfter: (bytes) =>
      new Promise((resolve) => {
        for (const [near, far] of pairs) {
          near.on('data', function count({ length }) {
            if ((bytes -= length) > 0) return;
            near.off('data', count).unpipe(far).pause();
            resolve(() => near.pipe(far));
          });
        }
      }),
  };
}

const setHidden = ({ page }, hidden) =>
  page.evaluate((value) => {
    Object.defineProperty(document, 'hidden', { value, configurable: true });
    document.dispatchEvent(new Event('visibilitychange', { bubbles: true }));
  }, hidden);

export const comeBack = (person) => setHidden(person, false);

/** Hides the viewer's page. With a `network`, the phone then kills its socket. */
export async function switchApps(person, network) {
  await setHidden(person, true);
  if (!network) return;
  await person.roundTrip();
  network.cut();
}
