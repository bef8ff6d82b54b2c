// A raw CDP client that records all it receives, for tests about what is on the wire.
import { once } from 'node:events';
import WebSocket from 'ws';
import { onStop } from './processes.mjs';
import { until, within } from './until.mjs';

/** Opens a WebSocket. A refused upgrade rejects with the response's `status` and `body`. */
export async function openSocket(url, options = {}) {
  const socket = new WebSocket(url, { maxPayload: 0, perMessageDeflate: false, ...options });
  onStop(() => socket.terminate());
  socket.on('error', () => {});
  socket.on('unexpected-response', async (_, response) => {
    const { statusCode: status, headers } = response;
    const body = (await response.toArray().catch(() => [])).join('');
    const error = new Error(`upgrade refused with ${status}: ${body}`);
    socket.emit('error', Object.assign(error, { status, headers, body }));
  });
  // Paused until the caller has had its turn to listen, or a first message could be missed.
  socket.on('open', () => {
    socket.pause();
    setImmediate(() => socket.resume());
  });
  await within(once(socket, 'open'), 'a WebSocket to open');
  return socket;
}

/** Connects to a `ws://` address. `options` are those of the `ws` package, such as `headers`. */
export async function connectCdp(url, options) {
  const socket = await openSocket(url, options);
  const raw = [];
  const messages = [];
  const waiting = new Map();
  let lastId = 0;

  socket.on('message', (data) => {
    raw.push(data.toString());
    const message = JSON.parse(raw.at(-1));
    messages.push(message);
    waiting.get(message.id)?.(message);
    waiting.delete(message.id);
  });
  const closed = new Promise((resolve) => {
    socket.on('close', (code, reason) => {
      for (const answer of waiting.values()) answer({ error: { message: `closed with ${code}` } });
      resolve({ code, reason: reason.toString() });
    });
  });

  /** Resolves with the result; rejects with an error that has CDP's `message` and `code`. */
  async function send(method, params = {}, sessionId = undefined) {
    if (socket.readyState !== WebSocket.OPEN) throw new Error(`closed before ${method}`);
    const id = ++lastId;
    socket.send(JSON.stringify({ id, method, params, sessionId }));
    const reply = new Promise((resolve) => waiting.set(id, resolve));
    const { result, error } = await within(reply, `the answer to ${method}`);
    if (error) throw Object.assign(new Error(error.message), error);
    return result;
  }

  const events = (method) => messages.filter((message) => message.method === method);
  const event = (method, matches = () => true) =>
    until(() => events(method).find((e) => matches(e.params, e)), `the event ${method}`);

  async function attach(targetId) {
    const { sessionId } = await send('Target.attachToTarget', { targetId, flatten: true });
    const page = {
      targetId,
      sessionId,
      send: (method, params) => send(method, params, sessionId),
      async evaluate(expression) {
        const params = { expression, returnByValue: true, awaitPromise: true };
        const { result, exceptionDetails } = await page.send('Runtime.evaluate', params);
        if (exceptionDetails) throw new Error(result.description ?? exceptionDetails.text);
        return result.value;
      },
      async goto(address) {
        const { errorText } = await page.send('Page.navigate', { url: address });
        if (errorText) throw new Error(`${errorText} at ${address}`);
        await until(() => page.evaluate(`document.readyState === 'complete'`), 'the page to load');
      },
      close: () => send('Target.closeTarget', { targetId }),
    };
    return page;
  }

  /** Opens a tab and attaches to it. With `isolated` it gets a browser context of its own. */
  async function newPage(address, { isolated = false, ...params } = {}) {
    if (isolated) Object.assign(params, await send('Target.createBrowserContext'));
    const { targetId } = await send('Target.createTarget', { url: 'about:blank', ...params });
    const page = Object.assign(await attach(targetId), params);
    if (address) await page.goto(address);
    return page;
  }

  function close() {
    socket.close();
    return closed;
  }

  return { socket, raw, messages, closed, send, events, event, attach, newPage, close };
}
