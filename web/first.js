// The end of the first reply. It asks for the page's form and first picture on the connection that
// brought this page, which is sooner than a socket can open, and only then fetches the rest of the
// viewer. src/human_port/first.rs is the other end.
import { showForm } from './form-view.js';
import { token, viewer } from './open-socket.js';
import { Picture } from './picture.js';
import { canvas, reset } from './zoom.js';

/** The rest waits no longer than this for the form, and the socket's pictures for the first. */
const FORM_MS = 400;
const PICTURE_MS = 4000;
const RETRY_MS = 1000;
const NEWLINE = 10;

let isLoading = false;
let isLoaded = false;

/** Runs it as an inline script, which the content security policy knows by its hash. */
async function loadRest() {
  const { href } = /** @type {HTMLLinkElement} */ (document.querySelector('link[rel=later]'));
  try {
    const reply = await fetch(href);
    // handback has been upgraded since this page was served.
    if (reply.status === 410) return void setTimeout(() => location.reload(), RETRY_MS);
    if (!reply.ok) throw new Error(reply.statusText);
    const textContent = await reply.text();
    isLoaded = true;
    document.body.append(Object.assign(document.createElement('script'), { textContent }));
  } catch {
    setTimeout(loadRest, RETRY_MS);
  }
}

function goOn() {
  if (!isLoading) loadRest();
  isLoading = true;
}

/** @param {Uint8Array} line */
function showFirstForm(line) {
  const form = JSON.parse(new TextDecoder().decode(line));
  // From then on the socket says what the form is.
  if (form && !isLoaded) showForm(form);
  goOn();
}

/** @param {ArrayBuffer} update */
async function showFirstPicture(update) {
  const picture = new Picture(canvas, { send() {}, onChange: () => reset(picture.scale) });
  if (update.byteLength) await picture.receive(update);
  return picture.view;
}

async function showFirst() {
  const stop = new AbortController();
  setTimeout(() => stop.abort(), PICTURE_MS);
  const reply = await fetch(`${location.pathname.replace(/\/$/, '')}/first?viewer=${viewer}`, {
    headers: { authorization: `Bearer ${token}` },
    signal: stop.signal,
  });
  if (!reply.ok || !reply.body) return 0;
  const reader = reply.body.getReader();
  let bytes = new Uint8Array();
  let lineEnd = -1;
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const earlier = bytes;
    bytes = new Uint8Array(earlier.length + read.value.length);
    bytes.set(earlier);
    bytes.set(read.value, earlier.length);
    if (lineEnd >= 0) continue;
    lineEnd = bytes.indexOf(NEWLINE);
    if (lineEnd >= 0) showFirstForm(bytes.subarray(0, lineEnd));
  }
  return showFirstPicture(bytes.buffer.slice(lineEnd + 1));
}

/** The view that is on the canvas before the socket has drawn anything, or 0. */
export const firstView = token ? showFirst().catch(() => 0) : Promise.resolve(0);

firstView.then(goOn);
setTimeout(goOn, FORM_MS);
