// What filling a form needs of its document. It writes no value: those come as keys.
((/** @type {any} */ probe) => {
  const { elementOf, activeElement, forms } = probe;
  const { boxesOf } = probe.fields;
  const WATCH_MS = 60_000;

  let watching = new AbortController();
  let seen = { submitted: false, complaint: '' };
  let last = { timer: 0, frame: 0 };

  /** @param {string} id @returns {HTMLInputElement | undefined} */
  const inputOf = (id) =>
    probe.questions.hasField(id) ? elementOf(Number(id.split('.')[1])) : undefined;

  /** @param {HTMLInputElement | undefined} input */
  const isReal = (input) =>
    !!input?.isConnected &&
    probe.isTypeable(input) &&
    forms.sightOf(input) !== 'decoy' &&
    forms.offered.isAimedAsShown();

  /**
   * How much work the page has put off since the last call. A document numbers its timers in one
   * row for all its worlds, so a gap between two of ours is the page's.
   */
  function workPutOff() {
    const now = { timer: window.setTimeout(() => {}), frame: requestAnimationFrame(() => {}) };
    const gaps = { timers: now.timer - last.timer > 1, frames: now.frame - last.frame > 1 };
    last = now;
    return gaps;
  }

  Object.assign(probe.questions, {
    /** From now on, notes a submission and what the browser's own validation says. */
    watchForm() {
      watching.abort();
      watching = new AbortController();
      seen = { submitted: false, complaint: '' };
      const signal = AbortSignal.any([watching.signal, AbortSignal.timeout(WATCH_MS)]);
      const submitted = () => void (seen.submitted = true);
      /** @param {any} event */
      const invalid = (event) => void (seen.complaint ||= event.target.validationMessage ?? '');
      // Neither event leaves its shadow root.
      const roots = forms.offered.inputs.map((/** @type {Node} */ input) => input.getRootNode());
      for (const root of new Set([window, forms.offered.scope.getRootNode(), ...roots])) {
        root.addEventListener('submit', submitted, { capture: true, signal });
        root.addEventListener('invalid', invalid, { capture: true, signal });
      }
      /** @param {any} event */
      const navigates = (event) => event.destination.sameDocument || submitted();
      /** @type {any} */ (window).navigation?.addEventListener('navigate', navigates, { signal });
    },

    /** Gives a field the keyboard, unless it is no longer one that a person sees. */
    enterField(/** @type {string} */ id) {
      const input = inputOf(id);
      if (!input || !isReal(input)) return false;
      input.focus();
      // It has been scrolled to by now, so what lies on it can be told.
      return isReal(input);
    },

    /** Whether the box that has the keyboard is one that a person sees. */
    isRealFocus: () => isReal(activeElement()),

    /** What the boxes of a field hold, in one piece. @param {string[]} ids */
    heldBy: (ids) =>
      ids
        .flatMap((id) => boxesOf(inputOf(id)))
        .map((box) => box.value)
        .join(''),

    /** What the page has done about the typing. @param {string} id The last field. */
    reaction(id, /** @type {boolean} */ withErrors) {
      const input = inputOf(id);
      const isWaiting = !!input?.checkVisibility() && probe.isTypeable(input) && input.value !== '';
      const errors = withErrors ? forms.messagesOf(forms.offered.scope).errors : [];
      return { submitted: seen.submitted, isWaiting, errors, ...workPutOff() };
    },

    /** What the browser's own validation said, if that stopped the form. */
    complaint: () => (seen.submitted ? '' : seen.complaint),

    /**
     * Readies a button, a link or a checkbox, and says how it is pressed.
     * @param {number} key @returns {'enter' | 'space' | 'click' | 'disabled' | 'gone'}
     */
    reachControl(key) {
      const control = elementOf(key);
      if (!control?.isConnected || !forms.offered.isAimedAsShown()) return 'gone';
      if (forms.isDisabled(control)) {
        // Many forms check a field, and enable their button, only once it is left.
        activeElement()?.blur();
        return 'disabled';
      }
      control.focus();
      if (activeElement() !== control) return (activeElement()?.blur(), 'click');
      if (control.matches('input[type=checkbox]')) return 'space';
      return control.matches('button:not([role=checkbox]), input, a[href]') ? 'enter' : 'click';
    },

    /**
     * Where to click a control that no key presses, measured from the corner of the field that has
     * the keyboard, in that field's widths. Nothing if a click there would hit something else.
     * @param {number} key
     */
    placeOfControl(key) {
      const control = elementOf(key);
      const shown = [control, ...(control.labels ?? [])].find(forms.isShown);
      shown?.scrollIntoView({ block: 'nearest', behavior: 'instant' });
      const [box, field] = [shown?.getClientRects()[0], probe.rectOf(activeElement())];
      if (!box) return undefined;
      const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
      const hit = shown.getRootNode().elementFromPoint(x, y);
      const isClear = hit && forms.holds(shown, hit) && (hit.closest('a') ?? shown) === shown;
      return isClear ? [(x - field.x) / field.width, (y - field.y) / field.width] : undefined;
    },

    /** For what nothing else presses. @param {number} key */
    clickControl: (key) => void elementOf(key).click(),

    /** Whether a key would press this control, and send the form where it was to go. */
    isReadyToPress: (/** @type {number} */ key) =>
      activeElement() === elementOf(key) && forms.offered.isAimedAsShown(),

    seenSubmission: () => seen.submitted,
  });
})(/** @type {any} */ (globalThis).handback);
