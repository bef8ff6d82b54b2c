// A row shows only the first lines of a long text. This is the button that shows the rest.
import { button } from '../dom.js';

const MOST_OPEN = 200;

/** @type {Set<string>} Kept here, as a row is built anew whenever its handoff changes. */
const open = new Set();

/**
 * @param {string} id Of the handoff.
 * @param {HTMLElement[]} texts
 */
export function showAll(id, texts) {
  const toggle = button('', flip, 'show-all');

  function flip() {
    if (open.size > MOST_OPEN) open.clear();
    if (!open.delete(id)) open.add(id);
    render();
  }

  function render() {
    const isOpen = open.has(id);
    for (const text of texts) text.classList.toggle('whole', isOpen);
    toggle.textContent = isOpen ? 'Show less' : 'Show all';
    toggle.ariaExpanded = String(isOpen);
    toggle.hidden = !isOpen && texts.every((text) => text.scrollHeight <= text.clientHeight + 1);
  }

  const sizes = new ResizeObserver(() => (toggle.isConnected ? render() : sizes.disconnect()));
  for (const text of texts) sizes.observe(text);
  render();
  return toggle;
}
