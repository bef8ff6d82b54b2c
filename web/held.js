// What a rule holds, for the viewer and the dashboard: the method, the address and the fields, and
// the choice to allow that rule for a while. handback has hidden the secrets already.
import { make } from './dom.js';

/** @import { RuleAsk } from './messages.js' */

/** A longer path goes below the fields, which it would push out of sight. So does a query. */
const SHORT_PATH = 100;
const MINUTE = 60_000;
const GRANTS = new Map([
  [5 * MINUTE, '5 minutes'],
  [15 * MINUTE, '15 minutes'],
  [60 * MINUTE, '1 hour'],
]);

/** @param {RuleAsk} ask */
export const heldCaption = ({ rule, request }) =>
  `The rule “${rule}” holds this ${request ? 'request' : 'command'}`;

/**
 * The host is never shortened, and only `https://` is left out.
 * @param {string} url
 */
function addressParts(url) {
  const pathAt = url.indexOf('/', url.indexOf('//') + 2);
  return { site: url.slice(0, pathAt).replace(/^https:\/\//, ''), path: url.slice(pathAt) };
}

/** @param {RuleAsk} ask */
export const heldTitle = ({ request, command = '' }) =>
  request ? `${request.method} ${addressParts(request.url).site}` : command;

/**
 * Without an ask it empties `element`.
 * @param {HTMLElement} element
 * @param {RuleAsk} [ask]
 */
export function showHeld(element, ask) {
  element.replaceChildren();
  if (!ask) return;
  const { fields = {}, omitted = 0, unreadable = false } = ask.request ?? ask.params ?? {};
  const { site = '', path = '' } = ask.request ? addressParts(ask.request.url) : {};
  const [route] = path.split('?');
  const rows = Object.entries(fields).flatMap(([name, value]) => [
    make('dt', {}, make('bdi', {}, name)),
    make('dd', {}, value ? make('bdi', {}, value) : make('i', {}, 'empty')),
  ]);
  const warning = (/** @type {string} */ text) => make('p', { className: 'warning' }, text);
  const address = (/** @type {string} */ text) =>
    make('p', { className: 'address', dir: 'ltr' }, text);
  const parts = [
    /(^|[./])xn--/.test(site) &&
      warning('This site’s name has letters beyond a to z, which can imitate another’s.'),
    route && address(route.length > SHORT_PATH ? `${route.slice(0, SHORT_PATH)}…` : route),
    unreadable && warning('Its content cannot be read, so you cannot see all that it sends.'),
    omitted > 0 && warning(`It has ${omitted.toLocaleString()} more fields than are shown.`),
    rows.length > 0 && make('dl', {}, ...rows),
    (path !== route || route.length > SHORT_PATH) && address(path),
  ];
  element.append(...parts.filter((part) => typeof part === 'object'));
}

/**
 * Offers the grants that this ask can take, and returns what gives the chosen `grantMs`.
 * @param {HTMLElement} element
 * @param {RuleAsk} [ask]
 * @returns {() => number | undefined}
 */
export function offerGrants(element, ask) {
  const offered = [...GRANTS].filter(([ms]) => ms <= (ask?.maxGrantMs ?? 0));
  const select = make(
    'select',
    { ariaLabel: 'What to approve' },
    make('option', { value: '' }, 'Only this one'),
    ...offered.map(([ms, time]) => make('option', { value: ms }, `All of this rule, for ${time}`)),
  );
  element.hidden = !offered.length;
  element.replaceChildren(select);
  return () => Number(select.value) || undefined;
}
