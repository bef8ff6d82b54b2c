// Requests to handback. Every address is relative to this page, so the dashboard works under a path
// prefix, and no token goes to an address that came in the feed.

/** @import { Entry } from './feed.js' */

const PATIENCE_MS = 20_000;
const BASE = location.origin + location.pathname.replace(/\/?$/, '/');

/** The operator token, or nothing while signed out or signed in by a cookie. */
export const operator = { token: '' };

/** @param {string} path */
export const address = (path) => BASE + path;

/** @param {Entry} entry */
export const linkToken = (entry) => entry.url?.split('#')[1] ?? '';

/** @param {Entry} entry */
export const viewerPath = (entry) => `h/${encodeURIComponent(entry.handoffId)}`;

/** @param {Entry} entry */
export const viewerAddress = (entry) => address(`${viewerPath(entry)}#${linkToken(entry)}`);

/** @param {Entry} entry */
export const apiPath = (entry) => `api/handoffs/${encodeURIComponent(entry.handoffId)}`;

/** @typedef {{ code?: string, message: string }} Refusal */

/**
 * Never throws. A failure has a `message` that is a sentence for the operator.
 * @param {string} method
 * @param {string} path
 * @param {{ body?: object, token?: string, signal?: AbortSignal, patienceMs?: number }} [options]
 * @returns {Promise<{ headers: Headers, body: Blob, refusal?: undefined } | { refusal: Refusal }>}
 */
export async function request(method, path, options = {}) {
  const { body, token = operator.token, signal, patienceMs = PATIENCE_MS } = options;
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), patienceMs);
  signal?.addEventListener('abort', () => stop.abort());
  try {
    const reply = await fetch(address(path), {
      method,
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        'content-type': 'application/json',
      },
      body: JSON.stringify(body),
      signal: stop.signal,
    });
    if (reply.ok) return { headers: reply.headers, body: await reply.blob() };
    const { code, message } = await reply.json();
    return { refusal: { code, message: `${message[0].toUpperCase()}${message.slice(1)}.` } };
  } catch {
    return { refusal: { message: 'No answer from handback.' } };
  } finally {
    clearTimeout(timer);
  }
}
