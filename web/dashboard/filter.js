// The label filter. It lives in the address, as `?label=team=billing`, so each team can keep its own.
// Every term must match a label: its name, its value, or both with `=` or `:` between them.
import { button, byId, make } from '../dom.js';
import { changed, state } from './state.js';

/** @import { Labels } from './feed.js' */

const MAX_SUGGESTIONS = 200;
const field = /** @type {HTMLInputElement} */ (byId('label'));

/** @type {string[]} */
let terms = [];
/** @type {string[]} */
let folded = [];

const fold = (/** @type {string} */ text) =>
  text
    .normalize()
    .toLowerCase()
    .replace(/\s*[=:]\s*/g, '=')
    .trim();

/** @param {Labels} [labels] */
export const pairs = (labels = {}) => Object.entries(labels).map((pair) => pair.join('='));

export const isFiltered = () => terms.length > 0;

/** @param {{ labels?: Labels }} item */
export function matches({ labels = {} }) {
  if (!folded.length) return true;
  const forms = [...Object.entries(labels).flat(), ...pairs(labels)].map(fold);
  return folded.every((term) => forms.includes(term));
}

function read() {
  terms = new URLSearchParams(location.search).getAll('label').filter((term) => term.trim());
  folded = terms.map(fold);
  const chip = (/** @type {string} */ term) => {
    const remove = button('', () => (field.focus(), go(terms.filter((t) => t !== term))), 'term');
    remove.append(make('bdi', {}, term));
    remove.ariaLabel = `Remove filter ${term}`;
    return remove;
  };
  byId('filters').replaceChildren(...terms.map(chip));
  changed();
}

/** @param {string[]} next */
function go(next) {
  const query = next.map((term) => `label=${encodeURIComponent(term).replaceAll('%3D', '=')}`);
  history.pushState(null, '', location.pathname + (next.length ? `?${query.join('&')}` : ''));
  read();
}

/** @param {string} term */
export function addTerm(term) {
  if (term.trim() && !folded.includes(fold(term))) go([...terms, term.trim()]);
}

function submit() {
  addTerm(field.value);
  field.value = '';
}

byId('filter').addEventListener('submit', (event) => (event.preventDefault(), submit()));
field.addEventListener('input', (event) => {
  // Choosing a suggestion is the one input that is neither typing nor pasting.
  const { inputType } = /** @type {InputEvent} */ (event);
  if (!inputType || inputType === 'insertReplacementText') submit();
});
field.addEventListener('focus', () => {
  const items = [...state.pending.values(), ...state.agents.values()].filter(matches);
  const known = [...new Set(items.flatMap((item) => pairs(item.labels)))].sort();
  const options = known.slice(0, MAX_SUGGESTIONS).map((value) => make('option', { value }));
  byId('labels').replaceChildren(...options);
});
addEventListener('popstate', read);
read();
