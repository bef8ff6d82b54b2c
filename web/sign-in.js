// Signing in from a link: because the link needs it, or to approve as one of a rule's approvers. The
// token waits in this tab's storage meanwhile, as an address would show it to the provider.
import { on } from './connection.js';
import { byId } from './dom.js';
import { TOKEN_KEY, token } from './open-socket.js';
import { notice } from './notice.js';

const [, prefix = '', path = ''] = /^(.*)(\/h\/[^/]+)\/?$/.exec(location.pathname) ?? [];

/** @returns {Promise<{ signIn?: string, person?: { name: string } }>} */
const whoAmI = () =>
  fetch(`${location.origin}${prefix}/auth/me`)
    .then((reply) => reply.json())
    .catch(() => ({}));

async function signIn() {
  const me = await whoAmI();
  if (!me.signIn) return notice('No answer from handback.');
  try {
    sessionStorage.setItem(TOKEN_KEY, token ?? '');
  } catch {
    // Storage is blocked, so the person must open the link again afterwards.
  }
  location.assign(`${me.signIn}?next=${encodeURIComponent(path)}&anew=${!!me.person}`);
}

on('refused', async ({ code, message }) => {
  if (code !== 'notApprover') return;
  const me = await whoAmI();
  let more = ' Sign-in is not set up, so nobody can.';
  if (me.signIn) more = me.person ? ` You are signed in as ${me.person.name}.` : '';
  byId('approvers').textContent = message + more;
  byId('approvers').hidden = false;
  byId('sign-in-to-approve').textContent = me.person ? 'Switch account' : 'Sign in to approve';
  byId('sign-in-to-approve').hidden = !me.signIn;
});
on('hello', () => (byId('approvers').hidden = byId('sign-in-to-approve').hidden = true));

for (const id of ['sign-in', 'sign-in-to-approve']) byId(id).addEventListener('click', signIn);
