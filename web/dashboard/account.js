// Shows who is signed in, or else the ways to sign in, or that they have no role.
import { byId } from '../dom.js';
import { describeRoles } from './roles.js';
import { state } from './state.js';

const tokenWay = /** @type {HTMLDetailsElement} */ (byId('token-way'));

/** @type {(id: string, text: string) => void} */
function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

export function renderAccount() {
  const { signIn, person } = state.me;
  const signedOut = state.connection === 'signedOut';
  const asks = signedOut && !person;
  const justAsked = asks && byId('sign-in').hidden;
  byId('sign-in').hidden = !asks;
  byId('no-role').hidden = !signedOut || !person;
  byId('sign-out').hidden = asks;
  byId('me').hidden = !person;
  write('me-name', person?.name ?? '');
  write('me-roles', describeRoles() || 'no role');
  byId('me').title = `${person?.name}: ${byId('me-roles').textContent}`;
  write('no-role-name', person?.name ?? '');
  write('no-role-groups', person?.groups.join(', ') || 'none');

  const address = `${signIn}?next=${encodeURIComponent(`/${location.search}`)}`;
  if (signedOut && signIn) {
    byId('provider').setAttribute('href', address);
    byId('switch-account').setAttribute('href', `${address}&anew=true`);
  }
  const hasChanged = byId('provider').hidden === !!signIn;
  byId('provider').hidden = byId('token-summary').hidden = !signIn;
  byId('token-submit').className = signIn ? '' : 'primary';
  if (!asks || !(justAsked || hasChanged)) return;
  tokenWay.open = !signIn || byId('token').ariaInvalid === 'true';
  byId(tokenWay.open ? 'token' : 'provider').focus();
}
