// Watches the fields in which a person has typed a secret, for as long as they hold it. It runs in an
// isolated world, which outlives the takeover, and changes no element: masks are adopted style sheets.
// See shield.rs.
(/** @type {string} */ askEvent) => {
  /**
   * One input. `value` is the secret as it was last seen there, and empty once that has gone.
   * `removed` is what it held when the page took it out.
   * @typedef {{ element: any, value: string, removed?: string }} Box
   * @typedef {object} Field
   * @property {string} name
   * @property {Box[]} boxes
   * @property {number} editedAt
   * @property {boolean} isShown
   * @property {string} earlierText What the page said while the field was still empty.
   * @property {string} [sent]
   * @typedef {Document | ShadowRoot} Root
   */
  const BUTTONS = 'button, a, [role=button], [type=submit], [type=button], [type=image]';
  const REQUESTS = ['fetch', 'xmlhttprequest', 'beacon', 'other'];
  const LOOK_EVERY_MS = 250;
  const FRAME_MS = 400;
  const MOST = { sent: 64, copies: 64, texts: 50_000, earlierText: 100_000, phrases: 16, weak: 64 };
  const HIGHLIGHT = 'masked';

  /** @type {Map<string, Field>} */
  const fields = new Map();
  /** @type {Map<Root, CSSStyleSheet & { rule?: string }>} */
  const sheets = new Map();
  /**
   * Kept until handback says that it has them, as a report may be lost.
   * @type {{ name: string, values: string[], number: number }[]}
   */
  let sent = [];
  let lastSent = 0;
  /** Other elements that show a secret, such as a drawing of the card. @type {Element[]} */
  let copies = [];
  /** Where a secret is a part of a text, whose rest must stay readable. @type {Range[]} */
  let mentions = [];
  /** Submitted secrets, which this page may show again. @type {string[]} */
  let echoes = [];
  /** Other fields that have been typed into. @type {any[]} */
  let plainFields = [];
  /** @type {any[]} */
  let masked = [];
  /** The text of each node that has a mask, and how often there was a new one. */
  let covered = new Map();
  let discoveries = 0;
  let documentName = '';
  let isPrinting = false;
  let isPersonTyping = true;
  let hasChanged = true;
  /** @type {number | null} */
  let maskedSince = null;
  let dots = 'disc';
  let path = '';
  /** @type {ReturnType<typeof setInterval> | undefined} */
  let timer;
  let highlight = new Highlight();
  const observer = new MutationObserver(() => {
    hasChanged = true;
    follow();
    mask();
  });

  /** @param {any} element @returns {string} */
  const valueOf = (element) => element.value ?? element.innerText.replace(/\n$/, '');
  /** @param {string} text */
  const fold = (text) => text.toLowerCase().replace(/[\s\-.,_/•*]/g, '');
  /** @param {Field} field */
  const secretOf = (field) => field.boxes.map((box) => box.value).join('');
  const heldFields = () => [...fields.values()].filter(secretOf);
  /** @param {string} text */
  const isHeld = (text) => heldFields().some((field) => fold(secretOf(field)) === fold(text));
  const address = () => location.pathname + location.hash;

  /** @param {Field} field */
  function markSent(field) {
    const secret = secretOf(field);
    if (!secret || field.sent === secret) return;
    field.sent = secret;
    const values = field.boxes.map((box) => box.value);
    sent.push({ name: field.name, values, number: ++lastSent });
    if (sent.length > MOST.sent) sent.shift();
  }

  /** A page may put a new input with the same value in one's place, as "Show password" often does. */
  function findSuccessor(/** @type {Box} */ box) {
    const { element } = box;
    box.removed = box.value || box.removed;
    const taken = [...fields.values()].flatMap(({ boxes }) => boxes.map((one) => one.element));
    const isSame = (/** @type {any} */ input) =>
      input.value === box.removed &&
      !taken.includes(input) &&
      (input.value.length > 3 || (input.name === element.name && input.id === element.id));
    const inputs = [...new Set([document, ...sheets.keys()])].flatMap((root) => [
      ...root.querySelectorAll('input, textarea'),
    ]);
    const successor = inputs.find(isSame);
    if (!successor) return;
    Object.assign(box, { element: successor, value: box.removed, removed: '' });
    successor.addEventListener(askEvent, onAsk);
    timer ??= setInterval(look, LOOK_EVERY_MS, true);
  }

  /** Follows what scripts have done to the fields. A page that empties one has used its value. */
  function follow() {
    for (const field of fields.values()) {
      for (const box of isPersonTyping ? [] : field.boxes) {
        if (!box.element.isConnected && (box.value || box.removed)) findSuccessor(box);
      }
      const now = field.boxes.map(({ element }) => (element.isConnected ? valueOf(element) : ''));
      const isKept = field.boxes.map(({ value }, at) => {
        if (value === now[at]) return true;
        const [before, after] = [fold(value), fold(now[at])];
        return after !== '' && before !== '' && (before.includes(after) || after.includes(before));
      });
      if (field.boxes.some(({ value }, at) => value && !isKept[at])) markSent(field);
      field.boxes.forEach((box, at) => (box.value = isKept[at] || isPersonTyping ? now[at] : ''));
    }
  }

  /** Whoever replaces all of a value after the person has left is the agent. @param {any} event */
  function onInput(event) {
    if (!event.isTrusted) return look(false);
    const [element] = event.composedPath();
    plainFields = [element, ...plainFields.filter((one) => one !== element)].slice(0, MOST.copies);
    for (const field of fields.values()) {
      const box = field.boxes.find((one) => one.element === element);
      if (!box) continue;
      const value = valueOf(element);
      if (isPersonTyping) field.editedAt = performance.now();
      box.value = isPersonTyping || (box.value && event.data !== value) ? value : '';
      hasChanged = true;
      mask();
    }
  }

  /** @param {any} event */
  function onSubmit(event) {
    const isEnter = event.key === 'Enter' && event.composedPath()[0].localName !== 'textarea';
    const isButton =
      event.type === 'click' &&
      event.composedPath().some((/** @type {any} */ node) => node.matches?.(BUTTONS));
    if (!isEnter && !isButton && event.type !== 'submit') return;
    follow();
    fields.forEach(markSent);
  }

  /** @param {Element} element */
  function selectorOf(element) {
    const steps = [];
    let at = element;
    for (; at.parentElement; at = at.parentElement) steps.unshift(stepTo(at));
    const top = at.parentNode instanceof ShadowRoot ? `:host > ${stepTo(at)}` : ':root';
    return [top, ...steps].join(' > ');
  }

  /** @param {Element} element */
  function stepTo(element) {
    let place = 1;
    for (let at = element.previousElementSibling; at; at = at.previousElementSibling) place++;
    return `:nth-child(${place})`;
  }

  /** Where a text has a folded secret. @param {Node} node @param {string} secret */
  function rangesOf(node, secret) {
    const text = node.nodeValue ?? '';
    const places = text.split('').flatMap((unit, at) => Array(fold(unit).length).fill(at));
    const folded = fold(text);
    const ranges = [];
    for (
      let at = folded.indexOf(secret);
      at >= 0;
      at = folded.indexOf(secret, at + secret.length)
    ) {
      const range = new Range();
      range.setStart(node, places[at]);
      range.setEnd(node, places[at + secret.length - 1] + 1);
      ranges.push(range);
    }
    return ranges;
  }

  /** Finds the elements that show a secret, whole or a character in each child, and its mentions. */
  function findCopies() {
    const found = new Set();
    const held = heldFields().filter((field) => !field.isShown);
    const secrets = [...held.map(secretOf), ...echoes].map(fold);
    mentions = [];
    // A word is on the page by chance more often than not.
    const telling = secrets.filter((one) => one.length >= (/\d/.test(one) ? 3 : 12));
    const roots = new Set([document, ...held.map(({ boxes }) => boxes[0].element.getRootNode())]);
    for (const root of secrets.length ? roots : []) {
      for (const input of root.querySelectorAll('input, textarea')) {
        if (secrets.includes(fold(input.value)) && input.value.length > 2) found.add(input);
      }
      const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
      for (let count = 0; telling.length && count < MOST.texts && texts.nextNode(); count++) {
        const text = fold(texts.currentNode.nodeValue ?? '');
        for (const secret of text ? telling : []) {
          let holder = texts.currentNode.parentElement;
          if (secret.length >= 6 && text.includes(secret) && mentions.length < MOST.copies) {
            mentions.push(...rangesOf(texts.currentNode, secret).slice(0, MOST.copies));
          }
          for (; holder && secret.startsWith(text); holder = holder.parentElement) {
            const whole = fold(holder.textContent ?? '');
            if (whole === secret) found.add(holder);
            if (whole === secret || !secret.startsWith(whole)) break;
          }
        }
      }
    }
    for (const { boxes } of fields.values()) boxes.forEach(({ element }) => found.delete(element));
    copies = [...found].slice(0, MOST.copies);
    const nodes = [...copies, ...mentions.map((one) => one.startContainer)];
    if (nodes.some((node) => covered.get(node) !== node.textContent)) discoveries++;
    covered = new Map(nodes.map((node) => [node, node.textContent]));
  }

  function mask() {
    const hidden = [...fields.values()].filter((field) => !field.isShown);
    const boxes = hidden.flatMap(({ boxes }) => boxes.filter((box) => box.value || isPersonTyping));
    if (boxes.length + echoes.length === 0) [copies, mentions, hasChanged] = [[], [], true];
    // A PDF would have a highlighted text in it.
    const printed = isPrinting ? mentions.map((one) => one.startContainer.parentElement) : [];
    masked = [...boxes.map((box) => box.element), ...copies, ...printed.filter(Boolean)];
    /** @type {Map<Root, string[]>} */
    const selectors = new Map([...sheets.keys()].map((root) => [root, []]));
    for (const { startContainer } of mentions.filter((one) => one.startContainer.isConnected)) {
      selectors.set(/** @type {Root} */ (startContainer.getRootNode()), [':not(*)']);
    }
    if (mentions.length) CSS.highlights.set(HIGHLIGHT, highlight);
    else if (CSS.highlights.get(HIGHLIGHT) === highlight) CSS.highlights.delete(HIGHLIGHT);
    for (const element of masked.filter(({ isConnected }) => isConnected)) {
      const root = element.getRootNode();
      selectors.set(root, [...(selectors.get(root) ?? []), selectorOf(element)]);
    }
    for (const [root, list] of selectors) maskIn(root, list);
    if (sheets.size === 0) observer.disconnect();
  }

  /** @param {Root} root @param {string[]} selectors */
  function maskIn(root, selectors) {
    const sheet = sheets.get(root) ?? new CSSStyleSheet();
    if (selectors.length === 0) {
      root.adoptedStyleSheets = root.adoptedStyleSheets.filter((one) => one !== sheet);
      return void sheets.delete(root);
    }
    if (!sheets.has(root)) {
      sheets.set(root, sheet);
      observer.observe(root, { subtree: true, childList: true, characterData: true });
    }
    // What is important in a layer wins over what is important outside one.
    const rule = `@layer { ${selectors.join()} { -webkit-text-security: ${dots} !important } }
      ::highlight(${HIGHLIGHT}) { color: gray; background: gray; text-shadow: none }`;
    if (sheets.get(root)?.rule !== rule) Object.assign(sheet, { rule }).replaceSync(rule);
    if (!root.adoptedStyleSheets.includes(sheet)) root.adoptedStyleSheets.push(sheet);
  }

  /** @param {boolean} thoroughly */
  function look(thoroughly) {
    follow();
    if (thoroughly && hasChanged) {
      findCopies();
      [highlight, hasChanged] = [new Highlight(...mentions), false];
    }
    mask();
    if (isPersonTyping || heldFields().length) return;
    clearInterval(timer);
    timer = undefined;
  }

  /** `known` is the number of the last sent value that handback has. */
  function report(known = 0) {
    sent = sent.filter(({ number }) => number > known);
    const boxes = [...fields.values()].flatMap((field) => field.boxes);
    const inAddresses = boxes.filter(({ element }) => element.form?.method === 'get');
    const valuesOf = (/** @type {Field} */ { name, boxes }) => ({
      name,
      values: boxes.map((box) => box.value),
    });
    return {
      held: isPersonTyping ? null : heldFields().map(valuesOf),
      sent,
      carriers: inAddresses.map(({ element }) => ({
        origin: originOf(element.form.getAttribute('action') ?? ''),
        name: encodeURIComponent(element.name),
      })),
      drawn: copies.map(textsIn).filter((parts) => parts.length > 1 && isHeld(parts.join(''))),
      phrases: heldFields().flatMap(phrasesOf),
      maskedSince,
      replaced: address() !== path && boxes.every(({ element }) => !element.isConnected),
    };
  }

  /** All that the page shows, with its fields. */
  function pageText() {
    const inputs = [...document.querySelectorAll('input, textarea')];
    const values = inputs.filter((one) => one.checkVisibility()).map(valueOf);
    return [...values, document.body?.innerText].join('\n').slice(0, MOST.earlierText);
  }

  /** Where a secret stands among other words by chance. See neighbours.rs. @param {Field} field */
  function phrasesOf(field) {
    const secret = secretOf(field).trim();
    if (secret.length < 3 || secret.length > MOST.weak) return [];
    const taken = [...fields.values()].flatMap(({ boxes }) => boxes.map((one) => one.element));
    const typed = plainFields.filter((one) => !taken.includes(one)).map(valueOf);
    const parts = [...typed, field.earlierText].join('\n').split(secret, MOST.phrases);
    const phrases = parts.slice(1).map((rest, at) => ({
      before: parts[at].slice(-32).match(/\S{0,12} ?$/u)?.[0] ?? '',
      secret,
      after: rest.match(/^ ?\S{0,12}/u)?.[0] ?? '',
    }));
    return phrases.filter(({ before, after }) => /[\p{L}\p{Sc}#©]/u.test(before + after));
  }

  /** @param {Node} node @returns {string[]} */
  function textsIn(node) {
    const own = node.nodeType === Node.TEXT_NODE ? [node.nodeValue?.trim() ?? ''] : [];
    return [...own, ...[...node.childNodes].flatMap(textsIn)].filter(fold);
  }

  /** @param {string} action */
  function originOf(action) {
    return URL.canParse(action, location.href) ? new URL(action, location.href).origin : '';
  }

  function takeFromPerson() {
    follow();
    isPersonTyping = false;
    for (const field of fields.values()) field.isShown = false;
  }

  /** Events do not leave a closed shadow root whole, so each root is listened to. */
  function listenTo(/** @type {EventTarget} */ root) {
    root.addEventListener('input', onInput, true);
    root.addEventListener('beforeinput', follow, true);
    for (const type of ['submit', 'keydown', 'click']) root.addEventListener(type, onSubmit, true);
  }

  /** Another isolated world asks whether an element holds a secret. @param {Event} event */
  function onAsk(event) {
    follow();
    const holds = (/** @type {Box} */ box) => box.element === event.target && box.value;
    if (heldFields().some(({ boxes }) => boxes.some(holds))) event.preventDefault();
  }

  listenTo(window);
  new PerformanceObserver((list) => {
    const all = /** @type {PerformanceResourceTiming[]} */ (list.getEntries());
    const requests = all.filter(({ initiatorType }) => REQUESTS.includes(initiatorType));
    for (const field of fields.values()) {
      if (requests.some(({ startTime }) => startTime >= field.editedAt)) markSent(field);
    }
  }).observe({ type: 'resource' });
  // The browser would put the values back on Back, in a document that nothing watches.
  addEventListener('pagehide', () => {
    follow();
    const boxes = heldFields().flatMap((field) => field.boxes.filter((box) => box.value));
    const elements = boxes.map((box) => box.element);
    for (const element of elements) element.value &&= '';
    // A page that was kept whole has copies of its own, which it drops as for any edit.
    const tell = () => {
      for (const element of elements) {
        element.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
      }
    };
    addEventListener('pageshow', tell, { once: true });
  });
  for (const type of ['beforeprint', 'afterprint']) {
    addEventListener(type, () => {
      isPrinting = type === 'beforeprint';
      mask();
    });
  }

  const orders = {
    /**
     * The person types in a field. Its elements are given when they are new.
     * @param {string} name @param {boolean} isShown @param {number} known @param {any[]} elements
     */
    watch(name, isShown, known, ...elements) {
      follow();
      [isPersonTyping, path] = [true, address()];
      if (isShown) [maskedSince, echoes] = [null, []];
      if (elements.length) {
        const boxes = elements.map((element) => ({ element, value: valueOf(element) }));
        const earlierText = boxes.some((box) => box.value) ? '' : pageText();
        fields.set(name, { name, boxes, editedAt: performance.now(), isShown, earlierText });
        for (const element of elements) {
          element.addEventListener(askEvent, onAsk);
          if (element.getRootNode().mode === 'closed') listenTo(element.getRootNode());
        }
      }
      if (!isShown) maskedSince ??= 0;
      timer ??= setInterval(look, LOOK_EVERY_MS, true);
      mask();
      return report(known);
    },

    /** The person has left. Answers once the masks have been drawn. */
    async handBack() {
      takeFromPerson();
      [dots, hasChanged] = ['square', true];
      look(true);
      if (sheets.size) {
        await new Promise((drawn) => {
          requestAnimationFrame(() => requestAnimationFrame(drawn));
          setTimeout(drawn, FRAME_MS);
        });
      }
      // Older frames of a screencast are dropped, so the masks change shape to make a newer one.
      [maskedSince, dots] = [Date.now() / 1000, 'disc'];
      return report();
    },

    /** The agent is about to read the page. @param {boolean} takesPicture @param {number} known */
    check(takesPicture, known) {
      takeFromPerson();
      maskedSince ??= Date.now() / 1000;
      look(takesPicture);
      return report(known);
    },
  };

  return {
    claim: (/** @type {string} */ name) => void (documentName ||= name),
    ordersOf: (/** @type {string} */ name) => (name === documentName ? orders : undefined),
    isMasked: (/** @type {Element} */ element) => masked.includes(element),

    /**
     * A picture is about to be taken. Returns a number that grows whenever more is masked.
     * @param {string[]} secrets
     */
    maskEchoes(secrets) {
      [echoes, hasChanged] = [[...new Set([...secrets, ...echoes])].slice(0, MOST.copies), true];
      look(true);
      return discoveries;
    },
  };
};
