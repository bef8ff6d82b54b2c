// Opens sockets. This runs first, from <head>, so that the handshake overlaps the download of the
// rest of the page.

const isWholePath = /\/h\/[^/]+\/?$/.test(location.pathname);
export const TOKEN_KEY = `${location.pathname.replace(/\/$/, '')} token`;

/** Puts back the token that waited in storage while its person was signing in. */
function restoreToken() {
  try {
    const kept = sessionStorage.getItem(TOKEN_KEY);
    sessionStorage.removeItem(TOKEN_KEY);
    if (kept && !location.hash) history.replaceState(null, '', `#${kept}`);
  } catch {
    // Storage is blocked, so nothing waited.
  }
}
restoreToken();

/** Chat apps and terminals often leave punctuation on the end of a link. */
export const token = isWholePath ? /[\w-]+/.exec(location.hash)?.[0] : undefined;

/**
 * The id by which handback knows this tab again after a reload. It is stored only while the tab is
 * out of sight, or a duplicated tab would inherit it and the two would fight for the seat.
 */
function viewerId() {
  const key = location.pathname;
  let id = crypto.getRandomValues(new Uint32Array(4)).join('-');
  try {
    id = sessionStorage.getItem(key) ?? id;
    sessionStorage.removeItem(key);
    addEventListener('pagehide', () => sessionStorage.setItem(key, id));
    addEventListener('visibilitychange', () =>
      document.hidden ? sessionStorage.setItem(key, id) : sessionStorage.removeItem(key),
    );
  } catch {
    // Storage can be blocked. A reload then counts as a second person.
  }
  return id;
}

export const viewer = viewerId();

const base = location.origin.replace('http', 'ws') + location.pathname.replace(/\/$/, '');
const address = `${base}/ws?viewer=${viewer}`;

/** A new socket, which keeps what it receives in `early` until it is given another listener. */
export function dial() {
  const socket = new WebSocket(address, ['handback', token ?? '']);
  /** @type {MessageEvent[]} */
  const early = [];
  socket.binaryType = 'arraybuffer';
  socket.onmessage = (event) => early.push(event);
  return { socket, early };
}

export const firstDial = token ? dial() : undefined;
