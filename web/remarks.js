// What an approval's picture cannot show, as text: an open dialog, and new amounts out of view.
import { make } from './dom.js';

/**
 * Returns whether that changed what `element` says.
 * @param {HTMLElement} element
 * @param {{ dialog?: string, outOfView?: string }} shot
 */
export function showRemarks(element, { dialog, outOfView }) {
  const before = element.textContent;
  /** @type {(label: string, text?: string) => HTMLElement[]} */
  const remark = (label, text) =>
    text === undefined
      ? []
      : [make('p', { className: 'caption' }, label), make('blockquote', { dir: 'auto' }, text)];
  element.replaceChildren(
    ...remark('The page has a dialog open', dialog),
    ...remark('Outside the picture, the page now says', outOfView),
  );
  return element.textContent !== before;
}
