// Stand-ins for a hosted browser, which is real Chromium behind one socket, and for a network proxy.
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import WebSocket, { WebSocketServer } from 'ws';
import { listen } from './upstream.mjs';

/**
 * `refuse(request)` may return `{status, body}`, for an upgrade or a plain request. Any other plain
 * request gets 404. Each of `sessions` lists the methods that were sent on it.
 */
export async function startHostedBrowser(browser, refuse = () => undefined) {
  const [requests, sessions] = [[], []];
  const server = createServer((request, response) => {
    requests.push(request);
    const { status, body } = refuse(request) ?? { status: 404 };
    response.writeHead(status).end(body);
  });
  const verifyClient = ({ req }, decide) => {
    requests.push(req);
    const refusal = refuse(req);
    if (refusal) return decide(false, refusal.status, refusal.body);
    req.browser = new WebSocket(browser.wsUrl).on('open', () => decide(true));
  };
  new WebSocketServer({ server, verifyClient }).on('connection', (socket, { browser }) => {
    const session = { methods: [], pings: 0 };
    sessions.push(session);
    socket.on('ping', () => session.pings++);
    socket.on('message', (data) => session.methods.push(JSON.parse(data).method));
    for (const [from, to] of [
      [socket, browser],
      [browser, socket],
    ]) {
      from.on('message', (data) => to.send(String(data)));
      from.on('error', () => {}).on('close', () => to.terminate());
    }
  });
  const { port } = await listen(server);
  return { port, requests, sessions, wsUrl: `ws://127.0.0.1:${port}` };
}

/** Wants a password, and tunnels every name to one local port. `asked` lists the names. */
export async function startNetworkProxy(port) {
  const asked = [];
  const server = createServer().on('connect', ({ url, headers }, socket) => {
    asked.push(url);
    if (headers['proxy-authorization'] !== `Basic ${btoa('me:p@ss')}`) {
      return socket.end('HTTP/1.1 407 Who\r\n\r\n');
    }
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
  });
  return { asked, url: `http://me:p%40ss@127.0.0.1:${(await listen(server)).port}` };
}
