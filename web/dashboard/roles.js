// What the operator may do, so that no button is shown that would be refused. handback decides.
import { state } from './state.js';

/** @import { Entry, Labels, Role } from './feed.js' */

/** @type {Role[]} Each may do all that the one before may. */
const ROLES = ['watcher', 'responder', 'admin'];

/**
 * @param {Role} role
 * @param {{ scope?: Labels }} item A handoff or an agent.
 */
export function may(role, { scope = {} }) {
  // The operator token is an admin.
  if (!state.me.roles) return true;
  return state.me.roles.some(
    (own) =>
      ROLES.indexOf(own.role) >= ROLES.indexOf(role) &&
      Object.entries(own.scope).every(([name, value]) => scope[name] === value),
  );
}

/** @param {Role} role */
export const maySomewhere = (role) => state.me.roles?.some((own) => may(role, own)) ?? true;

/** @param {Entry} entry */
export function isApprover({ approvers = [] }) {
  const { groups = [], email } = state.me.person ?? {};
  const fits = (/** @type {string} */ approver) =>
    groups.includes(approver.trim()) || approver.trim().toLowerCase() === email?.toLowerCase();
  return !approvers.length || approvers.some(fits);
}

/** As `responder for team=billing; watcher`. */
export function describeRoles() {
  return (state.me.roles ?? [])
    .map(({ role, scope }) => {
      const labels = Object.entries(scope).map((pair) => pair.join('='));
      return labels.length ? `${role} for ${labels.join(', ')}` : role;
    })
    .reverse()
    .join('; ');
}
