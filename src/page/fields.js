// Decides what a field is for, both for the shield and for walls. The kinds are `FieldKind`'s, in
// src/handoff/field.rs. What a value's own shape gives away is decided in shapes.rs.
//
// The surest evidence counts first: masking, `autocomplete`, the label, the name, the text beside
// the field, and last the form around it.
((/** @type {any} */ probe) => {
  /**
   * @typedef {object} Verdict
   * @property {string} kind
   * @property {boolean} [guess] Enough to hide what is typed, but not to call a person.
   * @property {boolean} [reference] It asks for a public number, which may look like a card's.
   */
  /** @type {{ plain: (...texts: unknown[]) => string, words: Record<string, RegExp> }} */
  const { plain, words } = probe;
  const TEXT_TYPES = ['text', 'password', 'email', 'tel', 'url', 'number', 'search'];
  const MOST = { caption: 200, around: 1500, inputs: 60, boxes: 24, boxLength: 6, levels: 5 };
  /** @type {[RegExp, string][]} */
  const AUTOCOMPLETE = [
    [/cc-number/, 'card_number'],
    [/cc-csc/, 'card_code'],
    [/cc-exp/, 'card_expiry'],
    [/current-password/, 'password'],
  ];
  const PLAIN_AUTOCOMPLETE = /name\b|email|\btel\b|address|postal|country|organization|url|bday/;

  /** A password stays one when "Show" changes its type. @type {WeakSet<Element>} */
  const masked = new WeakSet();
  /** And when "Show" puts another element in its place. @type {Set<string>} */
  const maskedNames = new Set();
  /** Those that the person asked to hide. @type {WeakSet<Element>} */
  const hidden = new WeakSet();

  /** @param {any} element */
  const isTextInput = (element) =>
    element.localName === 'input' && TEXT_TYPES.includes(element.type);

  /** @param {any} node @returns {HTMLElement | undefined} */
  const parentOf = (node) => node.parentElement ?? node.parentNode?.host;

  /** @param {Element} element */
  const markOf = (element) => (element.getAttribute('autocomplete') ?? '').toLowerCase();

  /** @param {any} scope @returns {HTMLInputElement[]} */
  function inputsIn(scope) {
    const inputs = Array.prototype.slice.call(scope.querySelectorAll('input'), 0, MOST.inputs);
    return inputs.filter((input) => isTextInput(input) && input.checkVisibility());
  }

  /** @param {any} element */
  const formOf = (element) => inputsIn(element.form ?? element.getRootNode());

  /** @param {any} element @param {string} attribute */
  function textNamedBy(element, attribute) {
    const ids = (element.getAttribute(attribute) ?? '').split(/\s+/).filter(Boolean);
    const named = (/** @type {string} */ id) => element.getRootNode().getElementById?.(id);
    return ids.map((/** @type {string} */ id) => named(id)?.innerText).join(' ');
  }

  /** @param {Node} node @returns {string} */
  function textOf(node) {
    if (node.nodeType === Node.TEXT_NODE) return node.nodeValue ?? '';
    if (/^(a|button|select|textarea|script|style)$/i.test(node.nodeName)) return '';
    return [...node.childNodes].map(textOf).join('');
  }

  /** @param {any} element */
  function ownLabelOf(element) {
    const texts = [
      textNamedBy(element, 'aria-labelledby'),
      element.getAttribute('aria-label') ?? '',
      [...(element.labels ?? [])].map(textOf).join(' '),
      element.getRootNode().host?.getAttribute('label') ?? '',
    ];
    return texts.find((text) => text.trim()) ?? '';
  }

  /** What the person is told that a field is called. @param {any} element @returns {string} */
  function labelOf(element) {
    const label = ownLabelOf(element) || element.placeholder || element.title || element.name || '';
    return label.replace(/\s+/g, ' ').trim().slice(0, 80);
  }

  /** The nearest text before a field that is no other field's. @param {Element} element */
  function textBefore(element) {
    /** @type {any} */
    let node = element;
    for (let level = 0; node && level < MOST.levels; level++, node = parentOf(node)) {
      for (let before = node.previousSibling; before; before = before.previousSibling) {
        if (before.type === 'hidden') continue;
        if (before.matches?.('input, textarea, :has(input:not([type=hidden]), textarea)'))
          return '';
        if ((before.textContent ?? '').length > MOST.caption) return '';
        const text = textOf(before);
        if (/\p{L}/u.test(text)) return text;
      }
      if (node === document.body) break;
    }
    return '';
  }

  /** @param {Element} element */
  const captionOf = (element) => plain(textBefore(element));

  /** The text that a person reads with an element. @param {HTMLElement} element */
  function textAround(element) {
    let block = element;
    for (let above = parentOf(element); above; above = parentOf(above)) {
      if ((above.textContent ?? '').length > MOST.around) break;
      block = above;
    }
    const root = /** @type {any} */ (element.getRootNode());
    return plain(block.innerText, root.host && root.textContent.slice(-MOST.around));
  }

  /** @param {HTMLInputElement} input */
  const isNarrow = (input) => input.offsetWidth > 0 && input.offsetWidth < 1.5 * input.offsetHeight;

  /** @param {HTMLInputElement} input */
  const isBox = (input) =>
    input.maxLength > 0 ? input.maxLength <= MOST.boxLength : isNarrow(input);

  /** Whether two neighbours hold parts of one value, unlike a month and a card's code. */
  function areParts(/** @type {HTMLInputElement} */ a, /** @type {HTMLInputElement} */ b) {
    if (!isBox(a) || !isBox(b)) return false;
    if (a.maxLength <= 1 && b.maxLength <= 1) return true;
    /** @param {HTMLInputElement} box */
    const stem = (box) => plain(box.name || box.id || box.placeholder).replace(/\d| [a-f]$| /g, '');
    const [first, second] = [a, b].map((box) => plain(ownLabelOf(box)).replace(/\d/g, ''));
    if (stem(a) && stem(b)) return stem(a) === stem(b);
    return second === '' || first === second;
  }

  /** All the boxes of the split field that an element is part of, or else itself alone. */
  function boxesOf(/** @type {any} */ element) {
    let boxes = [element];
    if (!isTextInput(element) || !isBox(element)) return boxes;
    let group = element.parentNode;
    for (let level = 0; group && level < MOST.levels; level++, group = group.parentNode) {
      const inputs = inputsIn(group);
      let start = inputs.indexOf(element);
      let end = start + 1;
      while (start > 0 && areParts(inputs[start - 1], inputs[start])) start--;
      while (start >= 0 && end < inputs.length && areParts(inputs[end - 1], inputs[end])) end++;
      if (start >= 0) boxes = inputs.slice(start, end);
      // A row of four is whole. A shorter one may be half of "123 - 456".
      if (boxes.length >= 4) break;
    }
    return boxes.length > MOST.boxes ? [element] : boxes;
  }

  /** @param {any} element */
  const wordsOf = (element) =>
    plain(ownLabelOf(element), element.placeholder, element.name, element.id);

  /** @param {Element} element */
  function isInCardForm(element) {
    const asksForCard = (/** @type {HTMLInputElement} */ input) =>
      markOf(input).includes('cc-') ||
      [words.cardNumber, words.cardCode].some((list) => list.test(wordsOf(input)));
    return formOf(element).some(asksForCard);
  }

  /** In India a PIN code is a postal code. @param {any} element @param {string} text */
  function isPostalPin(element, text) {
    if (!/pin ?code|पिन ?कोड/.test(text)) return false;
    const isAddress = (/** @type {HTMLInputElement} */ input) => words.address.test(wordsOf(input));
    return words.reference.test(text) || formOf(element).some(isAddress);
  }

  /**
   * The secret that a text asks for, if any. Narrow words go before wide ones, as a "one-time
   * password" is no password.
   * @param {any} element @param {string} text
   */
  function secretNamed(element, text) {
    if (words.key.test(text)) return 'key';
    if (words.answer.test(text)) return 'answer';
    // A message may well be about a password.
    if (!isTextInput(element)) return undefined;
    if (words.cardCode.test(text)) return 'card_code';
    if (words.oneTimeCode.test(text)) {
      const mayBeCards = element.maxLength <= 4 && words.security.test(text);
      return mayBeCards && isInCardForm(element) ? 'card_code' : 'code';
    }
    if (words.identity.test(text)) return 'identity';
    if (words.pin.test(text) && !isPostalPin(element, text)) return 'pin';
    if (words.password.test(text)) return /texted|sms/.test(text) ? 'code' : 'password';
    if (words.cardNumber.test(text) && !words.reference.test(text)) return 'card_number';
    if (words.expiry.test(text) && isInCardForm(element)) return 'card_expiry';
    return undefined;
  }

  /** @param {any} element @param {string} text @returns {Verdict | undefined} */
  function verdictOn(element, text) {
    if (!text) return undefined;
    if (words.search.test(text) || words.aboutSecret.test(text)) return { kind: 'text' };
    if (words.recipient.test(text)) return { kind: 'username' };
    const kind = secretNamed(element, text);
    if (kind) return { kind };
    if (words.reference.test(text)) return { kind: 'text', reference: true };
    if (!isTextInput(element)) return undefined;
    const isCode = words.code.test(text) || words.digits.test(text);
    if (isCode && words.codeWasSent.test(text)) return { kind: 'code' };
    if (words.username.test(text) && !words.code.test(text)) return { kind: 'username' };
    return undefined;
  }

  /** What a field's own words say, the most telling first. @param {any} element */
  function byWords(element) {
    const label = plain(ownLabelOf(element));
    // In `password_reset[email]` it is the end that names the field.
    const name = plain(element.name || element.id);
    const ending = name.split(' ').at(-1) ?? '';
    const texts = [
      label,
      plain(element.placeholder ?? element.getAttribute('data-placeholder'), element.title),
      words.username.test(ending) ? ending : name,
      plain(element.id),
      label ? '' : captionOf(element),
    ];
    for (const text of texts) {
      const verdict = verdictOn(element, text);
      if (verdict) return verdict;
    }
    return undefined;
  }

  /**
   * For a field whose own words are as vague as "Code" or "Answer".
   * @param {any} element @param {HTMLInputElement[]} boxes @returns {Verdict | undefined}
   */
  function byForm(element, boxes) {
    const label = plain(ownLabelOf(element) || element.placeholder) || captionOf(element);
    const own = `${wordsOf(element)} ${label}`;
    const isSplit = boxes.length >= 4 || (boxes.length > 1 && element.maxLength >= 3);
    const isAnswer = words.anyAnswer.test(own);
    const isCode = words.code.test(own) || words.digits.test(own);
    const isShort = element.maxLength >= 4 && element.maxLength <= 8;
    // A box that has a shadow root to itself cannot see its neighbours.
    if (!label && element.maxLength === 1 && !isSplit) return { kind: 'code', guess: true };
    if (!isSplit && !isAnswer && !isCode && !isShort && element.inputMode !== 'numeric')
      return undefined;

    const titles = [document.title, document.querySelector('h1')?.textContent];
    const around = `${plain(...titles, textNamedBy(element, 'aria-describedby'))} ${textAround(element)}`;
    if (isAnswer) return words.answer.test(around) ? { kind: 'answer' } : undefined;
    const others = formOf(element).length - boxes.length;
    if (others > MOST.boxes) return undefined;
    if (boxes.length === 4 && element.maxLength === 4) return { kind: 'card_number', guess: true };
    const wasSent = words.code.test(around) && words.codeWasSent.test(around);
    if (wasSent || words.oneTimeCode.test(around)) {
      if (isSplit || others <= 1) return { kind: 'code' };
      if (isCode && others <= 4) return { kind: 'code', guess: true };
    }
    if (isSplit && element.maxLength <= 1) {
      const named = verdictOn(element, captionOf(element));
      if (named && named.kind !== 'username') return named;
      const asks = /\b(code|verify)\b/.test(around) && !words.reference.test(around);
      return { kind: 'code', guess: !asks };
    }
    const isBare = words.bareCode.test(label || plain(element.name || element.id));
    const isVague = isCode && (words.vagueCode.test(own) || words.digits.test(own));
    if (!(isBare && others <= 2) && !(isVague && others === 0)) return undefined;
    const isReference = words.reference.test(`${plain(...titles)} ${captionOf(element)}`);
    return isReference ? undefined : { kind: 'code', guess: true };
  }

  /** @param {Element} element */
  const hasDots = (element) =>
    getComputedStyle(element).getPropertyValue('-webkit-text-security') !== 'none';

  /** Dots on a filled field may be the shield's, and make no password of it. @param {any} element */
  function isMasked(element) {
    const name = element.name || element.id;
    if (element.type === 'password' || (!element.value && hasDots(element))) {
      masked.add(element);
      if (name && maskedNames.size < MOST.inputs) maskedNames.add(name);
    }
    return masked.has(element) || maskedNames.has(name);
  }

  /** @param {any} field @returns {Verdict} */
  function byPage(field) {
    const boxes = boxesOf(field);
    const element = boxes[0];
    const mark = markOf(element);
    const marked = AUTOCOMPLETE.find(([pattern]) => pattern.test(mark));
    const isDotted = isMasked(field);
    if (marked) return { kind: marked[1] };
    if (element.type === 'email' && !isDotted) return { kind: 'username' };
    if (['search', 'url'].includes(element.type) && !isDotted) return { kind: 'text' };

    const named = byWords(element);
    const isNamedPlain = named?.kind === 'text' || named?.kind === 'username';
    // Sites also put these two marks on any field, to turn autofill off.
    if (mark.includes('one-time-code') && (isDotted || !named || /password|pin/.test(named.kind))) {
      const isShort = element.maxLength > 0 && element.maxLength <= 10;
      const isAlone = formOf(element).length === boxes.length;
      const isSure = isShort || isAlone || words.code.test(wordsOf(element));
      if (isSure || named?.kind === 'code') return { kind: 'code' };
      if (!isDotted && !named && !words.address.test(wordsOf(element)))
        return { kind: 'code', guess: true };
    }
    if (named && !isNamedPlain) return named;
    if (isDotted) {
      const inForm = byForm(element, boxes);
      if (inForm && !inForm.guess) return inForm;
      return { kind: boxes.length > 1 ? 'pin' : 'password' };
    }
    if (named) return named;
    if (PLAIN_AUTOCOMPLETE.test(mark)) {
      return { kind: /username|email/.test(mark) ? 'username' : 'text' };
    }
    if (mark.includes('new-password') && !labelOf(element)) return { kind: 'password' };
    return (isTextInput(element) && byForm(element, boxes)) || { kind: 'text' };
  }

  // "Show" may be pressed before anything has asked about the field.
  document.querySelectorAll('input[type=password i]').forEach(isMasked);

  probe.fields = {
    isTextInput,
    parentOf,
    markOf,
    labelOf,
    ownLabelOf,
    boxesOf,
    textBefore,
    textAround,
    /** @param {Element} element @returns {Verdict} */
    classify(element) {
      const verdict = byPage(element);
      const isPlain = verdict.kind === 'text' || verdict.kind === 'username';
      return isPlain && (hidden.has(boxesOf(element)[0]) || hasDots(element))
        ? { kind: 'secret' }
        : verdict;
    },
    /** @param {Element} element */
    hide: (element) => void hidden.add(boxesOf(element)[0]),
  };
})(/** @type {any} */ (globalThis).handback);
