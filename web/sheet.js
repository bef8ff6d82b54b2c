// Dialogs. They cover the picture but not the clock or the answers, so that a page which asks
// question after question cannot trap the person. Only a keyboard that leaves no room changes that.
// The newest is on top.
import { isTouch } from './device.js';
import { button, byId, make } from './dom.js';

const layer = byId('sheets');

/** Makes all but the top dialog unreachable, and gives the keyboard to what is in front. */
function updateLayer() {
  const sheets = [...layer.querySelectorAll('dialog')];
  const front = sheets.filter((sheet) => sheet.open).pop();
  for (const sheet of sheets) sheet.inert = sheet !== front;
  layer.hidden = !front;
  for (const id of ['stage', 'typing', 'form']) byId(id).inert = !!front;
  // No button gets the focus: a key that was meant for the page must not answer a question.
  if (front) /** @type {HTMLElement} */ (front.querySelector('[autofocus]') ?? front).focus();
  else if (!isTouch()) byId('keys').focus();
}

/**
 * Opens a dialog.
 * @param {object} content
 * @param {string | Node} content.title
 * @param {(Node | string | false)[]} content.body
 * @param {string} [content.ok] The main button, if there is one.
 * @param {string} [content.cancel] The other button, if there is one.
 * @param {(accepted: boolean) => void} [content.onClose] Not called for `close()`.
 */
export function openSheet({ title, body, ok, cancel, onClose }) {
  const heading = make('h2', { id: `sheet-${Math.random()}` }, title);
  const form = make(
    'form',
    {},
    heading,
    make('div', { className: 'body', tabIndex: 0 }, ...body),
    make(
      'div',
      { className: 'buttons' },
      cancel && button(cancel, () => finish(false)),
      ok && make('button', { className: 'primary' }, ok),
    ),
  );
  const dialog = make(
    'dialog',
    { role: 'dialog', 'aria-labelledby': heading.id, tabIndex: -1 },
    form,
  );

  /** @param {boolean} open */
  function show(open) {
    dialog.open = open;
    updateLayer();
  }
  function close() {
    dialog.remove();
    updateLayer();
  }
  /** @param {boolean} accepted */
  function finish(accepted) {
    close();
    onClose?.(accepted);
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    finish(true);
  };
  dialog.onkeydown = (event) => {
    if (event.key === 'Escape') finish(false);
  };
  layer.append(dialog);
  show(true);
  return { dialog, show, close, finish };
}

export function closeSheets() {
  layer.replaceChildren();
  updateLayer();
}

/**
 * A control with its caption.
 * @param {string} caption
 * @param {HTMLElement} control
 */
export const labelled = (caption, control) =>
  make('label', {}, make('span', { className: 'caption' }, caption), control);

/**
 * Words that a page wrote, in their own direction and with their line breaks.
 * @param {string} text
 */
export const quoted = (text) => make('p', { className: 'quoted', dir: 'auto' }, text);
