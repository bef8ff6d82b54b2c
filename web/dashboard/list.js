// A live list that stays cheap however long it is: it shows the first few, and touches only the rows
// that changed, so focus and selection stay put.
import { byId } from '../dom.js';

const STEP = 50;

/**
 * @template Item
 * @param {string} id Of the list. The button `<id>-more` shows more.
 * @param {number} most How many rows to show at first.
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => HTMLElement} build
 * @returns {(items: Item[]) => void} Shows these. An item that has changed must be a new object.
 */
export function liveList(id, most, keyOf, build) {
  const [list, more] = [byId(id), byId(`${id}-more`)];
  /** @type {Map<string, { item: Item, row: HTMLElement }>} */
  let rows = new Map();
  /** @type {Item[]} */
  let all = [];

  /** @param {Item[]} items */
  function show(items) {
    all = items;
    const old = rows;
    const focused = [...old].find(([, { row }]) => row.contains(document.activeElement));
    const place = focused ? controls(focused[1].row).findIndex(isFocused) : 0;
    rows = new Map();
    for (const item of items.slice(0, most)) {
      const known = old.get(keyOf(item));
      rows.set(keyOf(item), known?.item === item ? known : { item, row: build(item) });
    }
    for (const [key, { row }] of old) if (rows.get(key)?.row !== row) row.remove();
    let next = list.firstElementChild;
    for (const { row } of rows.values()) {
      if (row === next) next = row.nextElementSibling;
      else list.insertBefore(row, next);
    }
    more.hidden = items.length <= most;
    more.textContent = `Show more (${(items.length - most).toLocaleString()} not shown)`;
    if (!focused || focused[1].row.contains(document.activeElement)) return;
    // Never to another row's button, where a key meant for this one would act on that one.
    const again = rows.get(focused[0])?.row;
    const heading = list.closest('section')?.querySelector('h2');
    (again ? controls(again)[place] : heading)?.focus({ preventScroll: true });
  }

  more.addEventListener('click', () => {
    const first = most;
    most += STEP;
    show(all);
    const row = list.children[first];
    (controls(row).find((control) => control.matches('.open')) ?? controls(row)[0])?.focus();
  });
  return show;
}

/** @param {Element} row */
const controls = (row) => /** @type {HTMLElement[]} */ ([...row.querySelectorAll('a, button')]);

/** @param {Element} element */
const isFocused = (element) => element === document.activeElement;
