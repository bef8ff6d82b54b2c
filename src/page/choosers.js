// The page's side of lists, date pickers and file choosers, which the viewer draws in place of the
// browser. See input_loop/choosers.rs.
((/** @type {any} */ probe) => {
  const { keyOf, elementOf, rectOf, activeElement, listen, stopListening } = probe;
  const PICKER_TYPES = ['date', 'time', 'datetime-local', 'month', 'week', 'color'];
  const MOST_CHOICES = 50_000;

  /** The options that the person was last shown. @type {HTMLOptionElement[]} */
  let offered = [];
  /** @type {Uint8Array<ArrayBuffer>[]} */
  let chunks = [];

  /** Whether the browser shows its own popup for an element. Before Chromium 133: unknown. */
  function isOpen(/** @type {Element} */ element) {
    return CSS.supports('selector(:open)') ? element.matches(':open') : undefined;
  }

  /** @param {HTMLOptionElement} option */
  const isShown = (option) =>
    [option, option.closest('optgroup')].every((e) => !e || getComputedStyle(e).display !== 'none');

  /** @param {HTMLSelectElement} select */
  function offerList(select) {
    const shown = [...select.options].filter(isShown);
    offered = shown.slice(0, MOST_CHOICES);
    return {
      kind: 'select',
      label: probe.fields.labelOf(select),
      multiple: select.multiple,
      omitted: shown.length - offered.length,
      options: offered.map((option) => ({
        label: option.label.slice(0, 200),
        group: option.closest('optgroup')?.label.slice(0, 200) ?? '',
        disabled: option.matches(':disabled'),
        selected: option.selected,
      })),
    };
  }

  /** What the browser has opened outside the page, or would for a click. */
  function pickerOf(/** @type {any} */ focused, /** @type {boolean} */ clicked) {
    // A button may open the picker of another element, with `showPicker()`.
    const opened = isOpen(focused) === false && document.querySelector('input:open, select:open');
    const element = opened || focused;
    const open = isOpen(element);
    const isList = element.localName === 'select';
    const picks = isList
      ? !element.multiple &&
        element.size < 2 &&
        getComputedStyle(element).appearance !== 'base-select'
      : element.localName === 'input' && PICKER_TYPES.includes(element.type) && !element.readOnly;
    // A page that draws its own list keeps the browser's closed.
    if (!picks || !(open || (clicked && !(isList && open === false)))) return undefined;
    const { type: inputType, value, min, max, step } = element;
    const ask = isList
      ? offerList(element)
      : { kind: 'picker', label: probe.fields.labelOf(element), inputType, value, min, max, step };
    return { key: keyOf(element), rect: rectOf(element), open: open === true, ask };
  }

  /** Selects these choices and no others, unheard. Returns whether that changed anything. */
  function select(/** @type {HTMLSelectElement} */ list, /** @type {number[]} */ choices) {
    const chosen = new Set(choices);
    const wrong = offered.filter((option, at) => option.selected !== chosen.has(at));
    if (!list.multiple) offered[choices[0]].selected = true;
    else for (const option of wrong) option.selected = !option.selected;
    return wrong.length > 0;
  }

  /** @param {Element} element */
  function announce(element) {
    element.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
    element.dispatchEvent(new Event('change', { bubbles: true }));
  }

  probe.pickerOf = pickerOf;
  Object.assign(probe.questions, {
    isOpen: (/** @type {number} */ key) => isOpen(elementOf(key)) === true,

    list: (/** @type {number} */ key) => offerList(elementOf(key)),

    /** How often to press Down (or Up, if negative) in an open list to reach a choice. */
    distance(/** @type {number} */ key, /** @type {number} */ choice) {
      const from = offered.indexOf(elementOf(key).selectedOptions[0]);
      const passed =
        choice > from ? offered.slice(from + 1, choice + 1) : offered.slice(choice, from);
      return Math.sign(choice - from) * passed.filter((o) => !o.matches(':disabled')).length;
    },

    /** Puts these choices in place of whatever the next key selects, as its trusted events pass. */
    expectChoices(/** @type {number} */ key, /** @type {number[]} */ choices) {
      const list = elementOf(key);
      if (list.multiple) {
        // With nothing selected, the key is sure to make a change.
        select(list, []);
        list.focus({ preventScroll: true });
      }
      // It ends by itself, because a dialog that the choice opens cuts `ensureChoices` off.
      listen(list, ['input', 'change'], (/** @type {Event} */ event) =>
        event.type === 'input' ? select(list, choices) : stopListening(),
      );
    },

    /** The last resort, where keys did not reach the choices: these events are not trusted. */
    ensureChoices(/** @type {number} */ key, /** @type {number[]} */ choices) {
      stopListening();
      if (select(elementOf(key), choices)) announce(elementOf(key));
    },

    value: (/** @type {number} */ key) => elementOf(key).value,

    /** Sets a value, and keeps the page from hearing the element until `unmute`. */
    preset(/** @type {number} */ key, /** @type {string} */ value) {
      const input = elementOf(key);
      const types = ['focus', 'focusin', 'blur', 'focusout', 'keydown', 'keyup', 'input', 'change'];
      listen(input, types, (/** @type {Event} */ event) => event.stopImmediatePropagation());
      input.value = value;
      // This moves the keyboard from the picker's button to the first part of the date.
      input.blur();
      input.focus({ preventScroll: true });
      return activeElement() === input && input.value !== '' ? input.value : null;
    },

    unmute: stopListening,

    /** As `ensureChoices`, for a picker. */
    ensure(/** @type {number} */ key, /** @type {string} */ value, /** @type {boolean} */ unheard) {
      stopListening();
      const input = elementOf(key);
      if (input.value === value && !unheard) return;
      input.value = value;
      announce(input);
    },

    chooser: (/** @type {number} */ key) => ({
      ...probe.surroundings(),
      accept: elementOf(key).accept.slice(0, 1024),
    }),

    /** Adds to an upload, or with `first` begins one. */
    receive(/** @type {string} */ base64, /** @type {boolean} */ first) {
      if (first) chunks = [];
      const text = atob(base64);
      const bytes = new Uint8Array(text.length);
      for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
      chunks.push(bytes);
    },

    /**
     * CDP can only give an input files from the browser's disk. So it is given a path that does
     * not exist, and the upload takes that one's place as the trusted events pass.
     */
    expectFiles(/** @type {number} */ key, /** @type {[string, string, number][]} */ files) {
      const input = elementOf(key);
      const bytes = new Blob(chunks.splice(0));
      const transfer = new DataTransfer();
      let start = 0;
      for (const [name, type, size] of files) {
        transfer.items.add(new File([bytes.slice(start, (start += size))], name, { type }));
      }
      listen(input, ['input'], () => {
        input.files = transfer.files;
        stopListening();
      });
    },

    cancelFiles(/** @type {number} */ key) {
      chunks = [];
      elementOf(key).dispatchEvent(new Event('cancel', { bubbles: true }));
    },
  });
})(/** @type {any} */ (globalThis).handback);
