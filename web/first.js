// The end of the first reply. It asks for the page's form on the connection that brought this page,
// which is a round trip sooner than a socket can open, and only then fetches the rest of the viewer.
import { showForm } from './form-view.js';
import { token } from './open-socket.js';

/** The rest waits no longer than this for the form. */
const FORM_MS = 400;
const RETRY_MS = 1000;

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

async function showFirstForm() {
  const address = `${location.pathname.replace(/\/$/, '')}/form?optional`;
  const reply = await fetch(address, { headers: { authorization: `Bearer ${token}` } });
  const form = reply.ok && (await reply.json());
  // From then on the socket says what the form is.
  if (form && !isLoaded) showForm(form);
}

if (token) showFirstForm().then(goOn, goOn);
setTimeout(goOn, token ? FORM_MS : 0);
