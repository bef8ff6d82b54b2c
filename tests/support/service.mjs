// The base of the stand-ins for outside services: a server that can be told to fail or to stall.
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { listen } from './upstream.mjs';
import { until } from './until.mjs';

/** Thrown by a handler to answer with an error. */
export class Refused {
  constructor(status, body, headers) {
    Object.assign(this, { status, body, headers });
  }
}

async function fieldsOf(bytes, headers) {
  const type = headers['content-type'] ?? '';
  if (type.includes('json')) return JSON.parse(bytes);
  if (!type.includes('form')) return {};
  const form = await new Response(bytes, { headers: { 'content-type': type } }).formData();
  return Object.fromEntries(form);
}

/**
 * Answers with what `handle(request)` returns. Set `intercept` to a function that may throw a
 * `Refused`, or return a promise to hold the request back.
 */
export async function startService(handle = () => 'ok') {
  const requests = [];
  const service = {
    requests,
    intercept: undefined,
    /** Waits for a request that matches. */
    request: (matches = () => true) => until(() => requests.find(matches), `a request ${matches}`),
  };
  const server = createServer(async (incoming, response) => {
    const { method, headers } = incoming;
    const { pathname: path, searchParams: query } = new URL(incoming.url, 'http://service');
    const bytes = await buffer(incoming).catch(() => undefined);
    if (!bytes) return;
    const fields = await fieldsOf(bytes, headers);
    const request = { method, path, query, headers, bytes, fields, response, at: Date.now() };
    requests.push(request);
    let reply;
    try {
      await service.intercept?.(request);
      reply = { status: 200, body: await handle(request) };
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      reply = error;
    }
    const { status, body = '' } = reply;
    request.status = status;
    response.writeHead(status, reply.headers);
    response.end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  const listening = await listen(server);
  return Object.assign(service, listening, { server, url: `http://127.0.0.1:${listening.port}` });
}

/** Returns a function that says whether one more message fits a rate of one a second. */
export function oneASecond(burst) {
  let due = 0;
  return () => {
    if (due - Date.now() > burst * 1000) return false;
    due = Math.max(due, Date.now()) + 1000;
    return true;
  };
}

export const isJpeg = (bytes) => bytes[0] === 0xff && bytes[1] === 0xd8;

/** What the chat stand-ins share. A message is `{text, buttons, link, image, deleted}`. */
export function chatLog() {
  const messages = [];
  const shown = () => messages.filter((message) => !message.deleted);
  return {
    messages,
    /** The service's rules that a request broke. */
    violations: [],
    /** Waits for a message whose text matches, and returns a copy of it as it is then. */
    message: (pattern, matches = () => true) =>
      until(() => {
        const found = shown().find((message) => pattern.test(message.text) && matches(message));
        return found && { ...found };
      }, `a message ${pattern}`),
  };
}
