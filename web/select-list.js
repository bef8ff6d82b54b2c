// The list that stands in for a page's `<select>`. A long one has a search, and is drawn in parts.
import { button, make } from './dom.js';

/** @import { Choice, SelectAsk } from './messages.js' */

const SEARCH_FROM = 12;
const PART = 200;

/** Case and accents do not count in a search. @param {string} text */
const folded = (text) => text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();

/**
 * The positions of the choices that have every word of `query`, those that begin with it first.
 * @param {string[]} labels As `folded` gives them.
 * @param {string} query
 */
function matching(labels, query) {
  const wanted = folded(query).trim();
  const words = wanted.split(/\s+/);
  const found = [...labels.keys()].filter((at) => words.every((word) => labels[at].includes(word)));
  const begins = (/** @type {number} */ at) => Number(labels[at].startsWith(wanted));
  return found.sort((a, b) => begins(b) - begins(a));
}

/**
 * @param {SelectAsk} ask
 * @param {() => void} onChoose Called when a list of one choice has it.
 */
export function choiceList({ label, options: choices, multiple, omitted }, onChoose) {
  const chosen = new Set([...choices.keys()].filter((at) => choices[at].selected));
  const labels = choices.map((choice) => folded(`${choice.label} ${choice.group}`));
  const list = make('div', {
    role: 'listbox',
    'aria-label': label || 'Choices',
    'aria-multiselectable': multiple,
  });
  const search = make('input', {
    type: 'search',
    className: 'list-search',
    placeholder: `Search ${choices.length.toLocaleString('en')} choices`,
    'aria-label': 'Search',
    autocomplete: 'off',
    hidden: choices.length < SEARCH_FROM,
  });
  const earlier = button('Show earlier', () => draw(start - PART, end), 'list-more');
  const later = button('Show more', () => draw(start, end + PART), 'list-more');
  const remark = make('p', { className: 'caption', role: 'status' });
  const cut = omitted ? `The last ${omitted.toLocaleString('en')} choices cannot be shown.` : '';
  let found = [...choices.keys()];
  let [start, end] = [0, 0];

  /** @param {number} position @param {HTMLElement} [option] */
  function choose(position, option) {
    if (!multiple) chosen.clear();
    if (!chosen.delete(position)) chosen.add(position);
    if (option) option.ariaSelected = String(chosen.has(position));
    if (!multiple) onChoose();
  }

  /** Draws this part of what was found. @param {number} from @param {number} to */
  function draw(from, to) {
    [start, end] = [Math.max(from, 0), Math.min(to, found.length)];
    const part = found.slice(start, end);
    const enabled = part.filter((position) => !choices[position].disabled);
    const first = enabled.find((position) => chosen.has(position)) ?? enabled[0];
    list.replaceChildren();
    let [parent, group] = [list, ''];
    for (const position of part) {
      const choice = choices[position];
      if (choice.group !== group) {
        group = choice.group;
        parent = group ? list.appendChild(groupOf(group)) : list;
      }
      const option = optionOf(choice, chosen.has(position), position === first);
      option.onclick = () => choose(position, option);
      parent.append(option);
    }
    earlier.hidden = start === 0;
    later.hidden = end === found.length;
    remark.textContent = found.length ? cut : `Nothing matches. ${cut}`;
  }

  search.oninput = () => {
    found = matching(labels, search.value);
    draw(0, PART);
    search.parentElement?.scrollTo(0, 0);
  };
  search.onkeydown = (event) => {
    if (event.isComposing || !['Enter', 'ArrowDown'].includes(event.key)) return;
    event.preventDefault();
    const [best] = optionsIn(list);
    if (event.key === 'Enter' && search.value) best?.click();
    else best?.focus();
  };
  moveByKeys(list, search);
  const [selected = 0] = chosen;
  draw(selected < PART ? 0 : selected - PART / 2, Math.max(selected + PART / 2, PART));

  return {
    parts: [search, earlier, list, later, remark],
    chosen: () => [...chosen].sort((a, b) => a - b),
  };
}

/** @param {string} name */
function groupOf(name) {
  const heading = make('div', { className: 'caption', 'aria-hidden': true }, name);
  return make('div', { role: 'group', 'aria-label': name }, heading);
}

/** @param {Choice} choice @param {boolean} selected @param {boolean} first */
function optionOf({ label, disabled }, selected, first) {
  const properties = {
    type: 'button',
    role: 'option',
    dir: 'auto',
    'aria-selected': selected,
    disabled,
    autofocus: first,
    tabIndex: first ? 0 : -1,
  };
  return make('button', properties, label || '(blank)');
}

/** @param {HTMLElement} list */
const optionsIn = (list) => [...list.querySelectorAll('button')].filter((one) => !one.disabled);

/** Arrows move, and letters go to the search or else to the choice that they begin. */
function moveByKeys(/** @type {HTMLElement} */ list, /** @type {HTMLElement} */ search) {
  let typed = { text: '', at: 0 };
  list.onkeydown = (event) => {
    const { key, timeStamp: at } = event;
    const options = optionsIn(list);
    const here = options.findIndex((option) => option === document.activeElement);
    let next = { ArrowDown: here + 1, ArrowUp: here - 1, Home: 0, End: options.length - 1 }[key];
    if (key.length === 1 && key !== ' ') {
      if (!search.hidden) return search.focus();
      typed = { text: (at - typed.at < 1000 ? typed.text : '') + folded(key), at };
      next = options.findIndex((option) => folded(option.innerText).startsWith(typed.text));
    }
    if (next === undefined) return;
    event.preventDefault();
    options[next]?.focus();
  };
}
