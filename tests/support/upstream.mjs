// Stand-ins for what sits behind handback, for what real Chromium cannot be made to do: send
// chosen bytes, stop reading, refuse, or speak TLS.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer as createTlsServer } from 'node:tls';
import { WebSocketServer } from 'ws';
import { onStop, tempDir } from './processes.mjs';
import { until } from './until.mjs';

/** handback numbers its own commands from the lowest 32-bit integer. */
const OWN_ID = /^\{"id":(-2\d{9})\b/;

export async function listen(server) {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cut = () => sockets.forEach((socket) => socket.destroy());
  return { server, port: server.address().port, cut, stop: onStop(() => (server.close(), cut())) };
}

/**
 * A WebSocket server that answers nothing that an agent sends, and records it. `json` maps a path
 * to its HTTP answer; `refuse(request)` may return `{status, body, headers}`; `onOpen` is given
 * each new socket.
 */
export async function startFakeBrowser({
  json = {},
  refuse = () => undefined,
  onOpen,
  perMessageDeflate = false,
} = {}) {
  const requests = [];
  const connections = [];
  const server = createServer((request, response) => {
    requests.push(request);
    const answer = json[request.url.split('?')[0].replace(/\/$/, '')];
    const { status, body, headers } = refuse(request) ?? {
      status: answer ? 200 : 404,
      body: JSON.stringify(answer),
      headers: { 'content-type': 'application/json' },
    };
    response.writeHead(status, headers).end(body);
  });
  const verifyClient = ({ req }, decide) => {
    const refusal = refuse(req);
    decide(!refusal, refusal?.status, refusal?.body, refusal?.headers);
  };
  new WebSocketServer({ server, verifyClient, perMessageDeflate, maxPayload: 0 }).on(
    'connection',
    (socket, request) => {
      const received = [];
      socket.on('error', () => {});
      socket.on('message', (data) => {
        const [, id] = OWN_ID.exec(data.subarray(0, 32).toString()) ?? [];
        if (id) socket.send(`{"id":${id},"result":{"targetInfos":[]}}`);
        else received.push(data);
      });
      const closed = new Promise((resolve) => socket.on('close', resolve));
      connections.push({ socket, request, received, closed });
      onOpen?.(socket);
    },
  );
  const { port, stop } = await listen(server);
  let taken = 0;
  return {
    port,
    stop,
    requests,
    connections,
    url: `http://127.0.0.1:${port}`,
    wsUrl: `ws://127.0.0.1:${port}`,
    /** The oldest connection that no earlier call has returned. */
    accept: () => until(() => connections[taken] && connections[taken++], 'a connection'),
  };
}

/** A self-signed certificate for `name` and loopback. Trust it with `SSL_CERT_FILE`. */
export function makeCertificate(name = 'localhost') {
  const folder = tempDir();
  const [certFile, keyFile] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const args = [
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost',
    `-addext subjectAltName=DNS:${name},DNS:localhost,IP:127.0.0.1 -addext basicConstraints=CA:FALSE`,
  ].flatMap((words) => words.split(' '));
  execFileSync('openssl', [...args, '-out', certFile, '-keyout', keyFile], { stdio: 'pipe' });
  return { certFile, keyFile, cert: readFileSync(certFile), key: readFileSync(keyFile) };
}

function relay(socket, port) {
  pipeline(socket, connect({ port, host: '127.0.0.1', noDelay: true }), socket, () => {});
}

/** Ends TLS in front of a loopback port, as a load balancer does. */
export function startTlsFront(port, { cert, key }) {
  return listen(createTlsServer({ cert, key }, (socket) => relay(socket, port)));
}

/** Relays TCP to a loopback port, and keeps the first bytes of each connection in `requests`. */
export async function startRelay(port) {
  const requests = [];
  const server = createTcpServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    socket.once('data', (data) => requests.push(data.toString()));
    relay(socket, port);
  });
  return { ...(await listen(server)), requests };
}
