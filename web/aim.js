// Which field the person's typing is meant for. No DOM.
//
// Typing is sent again on a new socket, and a tap is not. So handback is told where typing is aimed,
// and types nowhere else (src/viewer/aim.rs). Its news of the focus is believed only once it has
// dealt with the last tap or key that could move it.

/** @import { Field, Incoming, Typing } from './messages.js' */

const MOVES_FOCUS = /^(Tab|Enter|Escape|ArrowUp|ArrowDown)$/;

/** @param {(message: Typing) => number} send Returns the message's `seq`. */
export function trackAim(send) {
  /** What had the keyboard when handback last looked. @type {Field | undefined} */
  let focused;
  /** What the person pressed, until handback has dealt with that. @type {Field | undefined} */
  let pressed;
  /** The id that handback was last told. `null` before it has been told any. */
  let aimedAt = /** @type {string | undefined | null} */ (null);
  let echo = { seq: 0, kept: 0, lost: false };
  let lastSeq = 0;
  let movedAt = 0;

  // An echo from beyond the last `seq` is of an earlier viewer's typing.
  const isSure = () => !movedAt || (echo.seq >= movedAt && echo.seq <= lastSeq);
  const field = () => (isSure() ? focused : pressed);
  const isLost = () => isSure() && echo.lost;

  /** @param {Field | undefined} at @param {{ press?: 'finger' | 'mouse', anew?: boolean }} [how] */
  function aim(at, how) {
    aimedAt = at?.id;
    lastSeq = send({ type: 'aim', field: at && { id: at.id, kind: at.kind }, ...how });
  }

  /** @param {Field} [to] */
  function moved(to) {
    pressed = to;
    aimedAt = to?.id;
    movedAt = lastSeq;
  }

  return {
    /** Whether handback has seen where the keyboard is, since the person last moved it. */
    isSure,
    /** The field that typing is meant for, as far as that is known. */
    field,
    /** Whether typing missed its field. None is sent until the person aims again. */
    isLost,

    /** Whether anything was typed since the person last moved the keyboard. */
    hasTyped: () => lastSeq > movedAt,

    /** How much of the end of the typing the page holds, or `undefined` while some is on its way. */
    kept: () => (echo.seq === lastSeq ? echo.kept : undefined),

    /** @param {Field | undefined} now */
    sawFocus: (now) => void (focused = now),
    /** @param {Incoming['echo']} now */
    sawEcho: (now) => void (echo = now),

    /** Call just before a press is sent. @param {Field | undefined} at @param {'finger' | 'mouse'} by */
    press(at, by) {
      aim(at, { press: by });
      moved(at);
    },

    /** The keyboard is about to move by other means, such as a change of tab. */
    release() {
      aim(undefined);
      moved();
    },

    /** Returns whether the message was sent. @param {Typing} message */
    type(message) {
      const key = message.type === 'key' ? message : undefined;
      if (key?.action !== 'up') {
        if (isLost() && key?.key !== 'Tab') return false;
        if (isLost()) aim(undefined, { anew: true });
        else if (aimedAt !== field()?.id) aim(field());
      }
      lastSeq = send(message);
      if (key && key.action !== 'up' && MOVES_FOCUS.test(key.key)) moved();
      return true;
    },
  };
}
