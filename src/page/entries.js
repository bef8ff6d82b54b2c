// Reads text fields: how one is described to the viewer, and what it holds. It keeps nothing that
// the person types. See entry.rs.
((/** @type {any} */ probe) => {
  const { keyOf, elementOf, rectOf, activeElement } = probe;
  const { isTextInput, markOf, labelOf, boxesOf, classify, hide } = probe.fields;
  /** How much is read on each side of the caret. */
  const MOST = { plain: 20_000, secret: 250_000 };
  const documentName = Math.random().toString(36).slice(2);

  /** @param {any} element */
  function isTypeable(element) {
    const isField =
      element.localName === 'input'
        ? isTextInput(element)
        : element.localName === 'textarea' || element.isContentEditable;
    return isField && !element.disabled && !element.readOnly;
  }

  /** Split boxes are one field, with one id. @param {any} element */
  function fieldOf(element) {
    const [first] = boxesOf(element);
    const { kind, reference = false } = classify(element);
    const isInput = element.localName === 'input';
    return {
      id: `${documentName}.${keyOf(first)}`,
      kind,
      reference,
      rect: rectOf(element),
      inputType: isInput ? element.type : 'text',
      inputMode: element.inputMode,
      autocomplete: kind === 'code' ? 'one-time-code' : markOf(element).slice(0, 80),
      enterKeyHint: element.enterKeyHint,
      label: labelOf(element) || labelOf(first),
      multiline: !isInput,
    };
  }

  /** An editable element's text before, in and after the selection. @param {HTMLElement} editor */
  function partsOfEditor(editor) {
    const selection = getSelection();
    const selected = selection?.rangeCount ? selection.getRangeAt(0) : undefined;
    const whole = [editor.innerText.replace(/\n$/, ''), '', ''];
    if (!selected || !editor.contains(selected.commonAncestorContainer)) return whole;
    const [before, after] = [new Range(), new Range()];
    before.selectNodeContents(editor);
    before.setEnd(selected.startContainer, selected.startOffset);
    after.selectNodeContents(editor);
    after.setStart(selected.endContainer, selected.endOffset);
    const parts = [before, selected, after].map(String);
    // Only `innerText` has the line breaks.
    return parts[1] || parts[2] ? parts : whole;
  }

  /** Number and email fields do not tell where their selection is. @param {any} element */
  function partsOf(element) {
    if (element.value === undefined) return partsOfEditor(element);
    const { value } = element;
    const start = element.selectionStart ?? value.length;
    const end = element.selectionEnd ?? value.length;
    return [value.slice(0, start), value.slice(start, end), value.slice(end)];
  }

  /** @param {any} element */
  function entryOf(element) {
    const field = fieldOf(element);
    const most = ['text', 'username'].includes(field.kind) ? MOST.plain : MOST.secret;
    const [before, selected, after] = partsOf(element);
    /** @type {HTMLInputElement[]} */
    const boxes = boxesOf(element);
    return {
      field,
      boxes: boxes.map((box) => ({
        key: keyOf(box),
        value: box === element ? '' : box.value,
        limit: box.maxLength > 0 ? box.maxLength : null,
      })),
      at: boxes.indexOf(element),
      before: before.slice(-most),
      selected: selected.slice(0, most),
      after: after.slice(0, most),
    };
  }

  /** What "Show password" has put in a field's place, or else the field. @param {any} element */
  function standInFor(element) {
    if (element.checkVisibility() || !element.value) return element;
    const isTwin = (/** @type {HTMLInputElement} */ input) =>
      input.value === element.value && isTextInput(input) && input.checkVisibility();
    return [...document.querySelectorAll('input')].find(isTwin) ?? element;
  }

  /** @param {HTMLElement} element */
  function giveKeyboard(element) {
    element.focus();
    return activeElement() === element;
  }

  Object.assign(probe, { isTypeable, fieldOf, entryOf });
  Object.assign(probe.questions, {
    entry: (/** @type {number} */ key) => entryOf(standInFor(elementOf(key))),

    hide: (/** @type {number} */ key) => hide(elementOf(key)),

    focusBox: (/** @type {number} */ key) => giveKeyboard(elementOf(key)),

    /** Whether a field is, or was, in this document. */
    hasField: (/** @type {string} */ id) => id.startsWith(`${documentName}.`),

    /** Gives a field the keyboard, with the caret after what it holds. */
    focusField(/** @type {string} */ id) {
      const first = elementOf(Number(id.split('.')[1]));
      /** @type {HTMLInputElement[]} */
      const boxes = boxesOf(first);
      const box = boxes.find(({ value }) => !value) ?? boxes[boxes.length - 1];
      if (giveKeyboard(box)) getSelection()?.modify('move', 'forward', 'documentboundary');
    },

    /** Empty in a secret field. */
    selection() {
      const element = activeElement();
      if (!element || !isTypeable(element)) {
        const inField = typeof element?.selectionStart === 'number' && element.type !== 'password';
        return inField ? partsOf(element)[1] : String(getSelection());
      }
      const isPlain = ['text', 'username'].includes(classify(element).kind);
      return isPlain ? String(getSelection()) : '';
    },
  });
})(/** @type {any} */ (globalThis).handback);
