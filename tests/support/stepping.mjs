// A page that records what is done to it, and a relay that stops a client at any command.
import { once } from 'node:events';
import WebSocket, { WebSocketServer } from 'ws';
import { onStop } from './processes.mjs';

/** `acts` lists what reached the page, each as `<event> <element's id>`. */
export const FORM = `<!doctype html><title>Form</title>
<button id=other>Other</button> <button id=delete>Delete</button>
<button id=disabled disabled>Disabled</button>
<input id=name> <input id=agree type=checkbox> <input id=file type=file>
<select id=size><option>S<option>L</select>
<div style="height:3000px"></div><button id=below>Below</button>
<script>
  acts = [];
  for (const type of ['click', 'input', 'keydown']) {
    addEventListener(type, ({ target }) => target.id && acts.push(type + ' ' + target.id), true);
  }
</script>`;

/**
 * Relays one client to `wsUrl`. `stopAt(n)` resolves when the client sends its nth command from
 * then on. That one and all behind it wait for `go()`.
 */
export async function startStepper(wsUrl) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  let [left, waiting, reached, forward] = [Infinity];
  server.on('connection', (client, { headers }) => {
    const name = headers['user-agent'] && { 'user-agent': headers['user-agent'] };
    // Compressing takes a moment, in which a denial could overtake the command.
    const onward = new WebSocket(wsUrl, { perMessageDeflate: false, headers: name });
    onStop(() => [client, onward].forEach((socket) => socket.terminate()));
    forward = (text) => onward.send(text);
    client.pause();
    onward.on('open', () => client.resume());
    onward.on('message', (data) => client.send(String(data)));
    client.on('close', () => onward.close());
    client.on('message', (data) => {
      const text = String(data);
      // Handles are released on the side, and requests continued.
      if (!/"(Runtime\.releaseObject|Fetch\.\w+)"/.test(text) && --left === 0) {
        waiting = [];
        reached(JSON.parse(text).method);
      }
      if (waiting) waiting.push(text);
      else forward(text);
    });
  });
  onStop(() => server.close());
  return {
    wsUrl: `ws://127.0.0.1:${server.address().port}`,
    stopAt: (n) => new Promise((resolve) => ([left, reached] = [n, resolve])),
    go() {
      for (const text of waiting ?? []) forward(text);
      [left, waiting] = [Infinity];
    },
  };
}
