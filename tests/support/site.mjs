// A small web server for the pages of one test file.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { onStop } from './processes.mjs';

/**
 * Serves `routes`, a map from path to HTML or to `(request, response) => HTML | undefined`. A
 * handler finds the whole body in `request.body` and `.bytes`.
 * `crossUrl` is the same server as another site.
 */
export async function startSite(routes = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const { pathname: path, searchParams: query } = new URL(url, 'http://site');
    const bytes = Buffer.concat(await request.toArray().catch(() => []));
    const body = bytes.toString();
    requests.push({ method, url, path, query, headers, body });
    const route = routes[path];
    if (route === undefined) return response.writeHead(404).end();
    response.setHeader('content-type', 'text/html; charset=utf-8');
    Object.assign(request, { body, bytes, query });
    const html = typeof route === 'function' ? await route(request, response) : route;
    if (typeof html === 'string') response.end(html);
  });
  const sockets = new Set();
  server.on('connection', (socket) => {
    sockets.add(socket.on('close', () => sockets.delete(socket)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  return {
    server,
    port,
    routes,
    requests,
    url: `http://127.0.0.1:${port}`,
    crossUrl: `http://localhost:${port}`,
    stop: onStop(() => {
      server.close();
      for (const socket of sockets) socket.destroy();
    }),
  };
}
