// The list that stands in for a page's drop-down.
import { make } from './dom.js';

/** @import { Choice } from './messages.js' */

/**
 * @param {string} label
 * @param {Choice[]} choices
 * @param {(position: number) => void} onChoose
 */
export function choiceList(label, choices, onChoose) {
  const list = make('div', { role: 'listbox', 'aria-label': label });
  const first = choices.find((c) => c.selected && !c.disabled) ?? choices.find((c) => !c.disabled);
  let parent = list;
  const options = choices.map((choice, position) => {
    const { group } = choice;
    if (group !== (choices[position - 1]?.group ?? '')) {
      const heading = make('div', { className: 'caption', 'aria-hidden': true }, group);
      parent = group
        ? list.appendChild(make('div', { role: 'group', 'aria-label': group }, heading))
        : list;
    }
    const properties = {
      type: 'button',
      role: 'option',
      dir: 'auto',
      'aria-selected': choice.selected,
      disabled: choice.disabled,
      autofocus: choice === first,
      tabIndex: choice === first ? 0 : -1,
      onclick: () => onChoose(position),
    };
    return parent.appendChild(make('button', properties, choice.label || '(blank)'));
  });

  const enabled = options.filter((option) => !option.disabled);
  let typed = { text: '', at: 0 };
  list.onkeydown = (event) => {
    const { key, timeStamp: at } = event;
    const here = enabled.findIndex((option) => option === document.activeElement);
    let next = { ArrowDown: here + 1, ArrowUp: here - 1, Home: 0, End: enabled.length - 1 }[key];
    if (key.length === 1 && key !== ' ') {
      typed = { text: (at - typed.at < 1000 ? typed.text : '') + key.toLowerCase(), at };
      next = enabled.findIndex((option) => option.innerText.toLowerCase().startsWith(typed.text));
    }
    if (next === undefined) return;
    event.preventDefault();
    enabled[next]?.focus();
  };
  return list;
}
