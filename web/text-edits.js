// Turns changes of a text box into typing. No DOM.

/**
 * The Backspaces, and then the text, that turn `before` into `after` with the caret at the end.
 * Chromium's Backspace removes a whole emoji, but other clusters one code point at a time.
 * @param {string} before
 * @param {string} after
 */
export function edits(before, after) {
  const old = deletions(before);
  const fresh = deletions(after);
  let same = 0;
  while (same < old.length && old[same] === fresh[same]) same++;
  return { backspaces: old.length - same, text: fresh.slice(same).join('') };
}

/**
 * `text` in the pieces that one Backspace removes.
 * @param {string} text
 */
const deletions = (text) =>
  [...new Intl.Segmenter().segment(text)].flatMap(({ segment }) =>
    /\p{Extended_Pictographic}|\p{Regional_Indicator}|\ufe0f/u.test(segment)
      ? [segment]
      : [...segment],
  );

/**
 * Whether text that is being composed is an IME's draft, which the person has yet to choose from.
 * @param {string} text
 */
export const isHalfMade = (text) =>
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Bopomofo}\uff00-\uffef]/u.test(text);
