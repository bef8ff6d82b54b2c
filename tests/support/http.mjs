// An HTTP client on node:http, because fetch will not send a chosen Host and adds Sec-Fetch-Mode.
import { once } from 'node:events';
import { request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { within } from './until.mjs';

/** Sends one request. A `body` that is not a string or a Buffer goes as JSON. */
export async function http(method, url, { body, headers } = {}) {
  const isJson = body !== undefined && typeof body !== 'string' && !Buffer.isBuffer(body);
  const sent = request(url, {
    method,
    agent: false,
    headers: { ...(isJson && { 'content-type': 'application/json' }), ...headers },
  });
  sent.end(isJson ? JSON.stringify(body) : body);
  const [response] = await within(once(sent, 'response'), `${method} ${new URL(url).pathname}`);
  // A server that refuses a request may close before it has read the body.
  sent.on('error', () => {});
  const bytes = await buffer(response);
  const text = bytes.toString();
  // Chromium labels its plain-text answers as JSON too.
  const json =
    !response.headers['content-encoding'] && /^[[{]/.test(text) ? JSON.parse(text) : undefined;
  return { status: response.statusCode, headers: response.headers, bytes, text, json };
}

/** `get`, `post`, `put` and `delete` under one address, with `defaults` as headers. */
export function httpClient(base, defaults = {}) {
  const send = (method, path, body, headers) =>
    http(method, base + path, { body, headers: { ...defaults, ...headers } });
  return {
    get: (path, headers) => send('GET', path, undefined, headers),
    delete: (path, headers) => send('DELETE', path, undefined, headers),
    post: (path, body, headers) => send('POST', path, body, headers),
    put: (path, body, headers) => send('PUT', path, body, headers),
  };
}
