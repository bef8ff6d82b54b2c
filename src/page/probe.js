// Runs in an isolated world of each frame, which the page's scripts cannot see. It finds what has
// the keyboard and what can be touched. It keeps nothing that the person types.
//
// A world cannot look into a frame or a closed shadow root. It lists such elements as `wanted`,
// and probe.rs looks over CDP, calls `learn`, and asks again.
/** @type {any} */ (globalThis).handback ??= (() => {
  /** @typedef {{ frame?: string, root?: ShadowRoot, window?: unknown, at: number }} Inside */
  /** @typedef {{ x: number, y: number, width: number, height: number }} Rect */
  const TEXT_TYPES = ['text', 'password', 'email', 'tel', 'url', 'number', 'search'];
  const PICKER_TYPES = ['date', 'time', 'datetime-local', 'month', 'week', 'color'];
  const HOSTS = /-|^(article|aside|div|footer|header|main|nav|p|section|span)$/;
  const SECRET =
    /pass ?(word|code|phrase)|\b(pass|passwd|pwd|pin|secret|cvv2?|cvc2?|csc)\b|\b(card|cc) ?(num|no\b)/;
  const CODE = /\b([th]?otp|[2m]fa|tan|code|token)\b|one ?time|two ?factor|verification/;
  const PUBLIC_CODE =
    /\b(zip|post|postal|promo|promotion|coupon|discount|country|area|dial|sort|source|product|search)\b/;
  const GRABS = 'input[type=range], [role=slider], [draggable=true]';
  const CONTROLS = `a[href], button, input, select, label, summary, [onclick], [role=button], [role=link],
    [role=checkbox], [role=radio], [role=switch], [role=tab], [role=option], [role=menuitem]`;
  const ESSENTIAL = 'input, textarea, iframe, [contenteditable], dialog[open], [role=dialog]';
  const GRAB_CURSORS = /grab|move|resize|all-scroll/;
  const MOST = { elements: 6000, styles: 1500, targets: 150, wanted: 32, choices: 5000 };

  /** @type {WeakMap<Element, number>} */
  const keys = new WeakMap();
  /** @type {WeakRef<Element>[]} */
  const elements = [];
  /** @type {WeakMap<Element, Inside>} */
  const insides = new WeakMap();
  /** A password stays one when "show password" changes its type. @type {WeakSet<Element>} */
  const secrets = new WeakSet();
  const documentName = Math.random().toString(36).slice(2);
  /** @type {number[]} */
  let wanted = [];
  /** @type {Uint8Array<ArrayBuffer>[]} */
  let chunks = [];
  /** Ends whatever is listening on behalf of a picker or an upload. */
  let listening = new AbortController();

  /** @param {Element} element */
  function keyOf(element) {
    if (!keys.has(element)) keys.set(element, elements.push(new WeakRef(element)) - 1);
    return /** @type {number} */ (keys.get(element));
  }

  /** @param {number} key @returns {any} */
  const elementOf = (key) => elements[key].deref();

  /** @param {Element} element */
  const isFrame = (element) => 'contentWindow' in element || element.localName === 'embed';

  /**
   * The frame or shadow root in an element. That there was none is believed for `patience` ms.
   * @param {any} element @param {number} patience @returns {Partial<Inside>}
   */
  function inside(element, patience) {
    if (element.shadowRoot) return { root: element.shadowRoot };
    const known = insides.get(element);
    const holds = known && (known.frame || known.root || performance.now() - known.at < patience);
    if (holds && known.window === element.contentWindow) return known;
    if (wanted.length < MOST.wanted) wanted.push(keyOf(element));
    return {};
  }

  /** @returns {any} */
  function activeElement() {
    let element = document.activeElement;
    while (element && HOSTS.test(element.localName)) {
      const deeper = inside(element, 1000).root?.activeElement;
      if (!deeper) break;
      element = deeper;
    }
    return element;
  }

  /** @param {Element | Range} element */
  function rectOf(element) {
    const { x, y, width, height } = element.getBoundingClientRect();
    return { x, y, width, height };
  }

  /** Where the frame in an element is drawn. @param {HTMLElement} element */
  function frameOf(element) {
    const id = inside(element, 1000).frame;
    if (!id) return undefined;
    const clip = rectOf(element);
    const style = getComputedStyle(element);
    const scale = clip.width / element.offsetWidth || 1;
    const x = clip.x + (element.clientLeft + parseFloat(style.paddingLeft) || 0) * scale;
    const y = clip.y + (element.clientTop + parseFloat(style.paddingTop) || 0) * scale;
    return { id, x, y, scale, clip };
  }

  /** @param {any} element */
  function labelOf(element) {
    const named = (element.getAttribute('aria-labelledby') ?? '').split(/\s+/);
    /** @param {Node} node @returns {string} */
    const words = (node) =>
      node === element ? '' : (node.nodeValue ?? [...node.childNodes].map(words).join(''));
    const texts = [
      named.map(
        (/** @type {string} */ id) => element.getRootNode().getElementById?.(id)?.innerText,
      ),
      [element.getAttribute('aria-label')],
      [...(element.labels ?? [])].map(words),
      [element.placeholder || element.title || element.name],
    ].map((parts) => parts.join(' ').replace(/\s+/g, ' ').trim());
    return (texts.find(Boolean) ?? '').slice(0, 80);
  }

  /** The number of boxes in the split code that an input is one of, or 0. @param {any} input */
  function boxesOf(input) {
    if (input.localName !== 'input') return 0;
    /** @param {any} box */
    const isBox = (box) =>
      TEXT_TYPES.includes(box.type) &&
      (box.maxLength === 1 || (box.offsetWidth > 0 && box.offsetWidth < 1.5 * box.offsetHeight));
    if (!isBox(input)) return 0;
    let group = input.parentNode;
    for (let depth = 0; group && depth < 5; depth++, group = group.parentNode) {
      const count = [...group.querySelectorAll('input')].filter(isBox).length;
      if (count >= 4) return count;
    }
    return input.maxLength === 1 ? 1 : 0;
  }

  /** @param {any} element */
  function fieldOf(element) {
    const isInput = element.localName === 'input';
    const typeable = isInput
      ? TEXT_TYPES.includes(element.type)
      : element.localName === 'textarea' || element.isContentEditable;
    if (!typeable || element.disabled || element.readOnly) return undefined;
    const label = labelOf(element);
    const marked = (element.getAttribute('autocomplete') ?? '').toLowerCase().slice(0, 80);
    const words = `${element.name ?? ''} ${element.id} ${label}`
      .replace(/([a-z])([A-Z])/g, '$1 $2')
      .replace(/[_-]/g, ' ')
      .toLowerCase();
    const isPassword = element.type === 'password' || /password|cc-(number|csc)/.test(marked);
    const namedSecret = isInput && SECRET.test(words);
    const namedCode = isInput && CODE.test(words) && !PUBLIC_CODE.test(words);
    const isCode =
      marked.includes('one-time-code') ||
      (!isPassword && !namedSecret && (namedCode || boxesOf(element) > 0));
    const dots = getComputedStyle(element).getPropertyValue('-webkit-text-security') !== 'none';
    if (isPassword || namedSecret || isCode || dots) secrets.add(element);
    return {
      rect: rectOf(element),
      inputType: isInput ? element.type : 'text',
      inputMode: element.inputMode,
      autocomplete: isCode ? 'one-time-code' : marked,
      enterKeyHint: element.enterKeyHint,
      label,
      secret: secrets.has(element),
      multiline: !isInput,
    };
  }

  /** @param {any} element @returns {string} */
  const valueOf = (element) => element.value ?? element.textContent;

  /** A field's value around its selection. Number and email fields do not tell where that is. */
  function contentsOf(/** @type {any} */ element) {
    const value = valueOf(element);
    const start = element.selectionStart ?? value.length;
    const end = element.selectionEnd ?? value.length;
    return {
      before: value.slice(0, start),
      selected: value.slice(start, end),
      after: value.slice(end),
    };
  }

  /** Whether the browser shows its own popup for an element. Before Chromium 133: unknown. */
  function isOpen(/** @type {Element} */ element) {
    return CSS.supports('selector(:open)') ? element.matches(':open') : undefined;
  }

  /** @param {HTMLOptionElement} option */
  const isShown = (option) =>
    [option, option.closest('optgroup')].every((e) => !e || getComputedStyle(e).display !== 'none');

  /** @param {HTMLSelectElement} select */
  const optionsOf = (select) => [...select.options].filter(isShown).slice(0, MOST.choices);

  /** What the browser has opened outside the page, or would for a click. @param {any} element */
  function pickerOf(element, /** @type {boolean} */ clicked) {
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
    const label = labelOf(element);
    const ask = isList
      ? {
          kind: 'select',
          label,
          options: optionsOf(element).map((option) => ({
            label: option.label.slice(0, 200),
            group: option.closest('optgroup')?.label.slice(0, 200) ?? '',
            disabled: option.matches(':disabled'),
            selected: option.selected,
          })),
        }
      : { kind: 'picker', label, inputType, value, min, max, step };
    return { key: keyOf(element), rect: rectOf(element), open: open === true, ask };
  }

  /** @param {Element} element */
  function announce(element) {
    element.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
    element.dispatchEvent(new Event('change', { bubbles: true }));
  }

  /** Hears an element's events ahead of the page's handlers, for as long as a command may take. */
  function listen(
    /** @type {Element} */ element,
    /** @type {string[]} */ types,
    /** @type {(event: Event) => void} */ listener,
  ) {
    listening.abort();
    listening = new AbortController();
    const signal = AbortSignal.any([listening.signal, AbortSignal.timeout(15_000)]);
    for (const type of types) {
      const options = { capture: true, signal };
      addEventListener(type, (e) => e.composedPath()[0] === element && listener(e), options);
      element.addEventListener(type, listener, options);
    }
  }

  /** @param {Rect} rect */
  const inView = ({ x, y, width, height }) =>
    width > 0 && height > 0 && x < innerWidth && y < innerHeight && x + width > 0 && y + height > 0;

  /** @param {Element} element @param {Rect} rect @param {CSSStyleDeclaration} [style] */
  function isGrab(element, { width, height }, style) {
    if (element.matches(GRABS)) return true;
    // Something that fills the view would leave the person nowhere to scroll.
    if (!style || (window === top && width * height > 0.6 * innerWidth * innerHeight)) return false;
    return GRAB_CURSORS.test(style.cursor) || style.touchAction === 'none';
  }

  /** @param {Element} element @param {CSSStyleDeclaration} [style] */
  function isControl(element, style) {
    if (element.matches(CONTROLS)) return true;
    const parent = element.parentElement;
    return (
      style?.cursor === 'pointer' && (!parent || getComputedStyle(parent).cursor !== 'pointer')
    );
  }

  /** @param {Element} element @param {CSSStyleDeclaration} [style] */
  const isPane = (element, style) =>
    /auto|scroll/.test(style?.overflowY ?? '') &&
    element !== document.scrollingElement &&
    element.scrollHeight > element.clientHeight + 1;

  /**
   * What an element gives a person to read or look at: its own text, a picture, or a slider's track.
   * @param {Element} element @param {Rect} rect @param {CSSStyleDeclaration} style
   */
  function contentOf(element, rect, style) {
    if (isGrab(element, rect, style)) {
      let track = element.parentElement;
      while (track && track.clientWidth < 2 * rect.width) track = track.parentElement;
      return track && rectOf(track);
    }
    if ([...element.childNodes].some((node) => node instanceof Text && node.data.trim())) {
      const range = new Range();
      range.selectNodeContents(element);
      return rectOf(range);
    }
    const isPicture = element.matches('img, canvas, svg') || style.backgroundImage !== 'none';
    const isBackdrop = window === top && rect.width > 0.7 * innerWidth;
    return isPicture && !isBackdrop ? rect : null;
  }

  const surroundings = () => ({
    address: origin === 'null' ? location.href.slice(0, 2048) : origin,
    pan: [visualViewport?.offsetLeft ?? 0, visualViewport?.offsetTop ?? 0],
    touch: matchMedia('(pointer: coarse)').matches,
  });

  /** @type {Record<string, (...args: any[]) => unknown>} */
  const questions = {
    focus(/** @type {boolean} */ clicked) {
      const element = activeElement() ?? document.documentElement;
      if (!element) return surroundings();
      if (isFrame(element)) return { ...surroundings(), frame: frameOf(element) };
      const field = fieldOf(element);
      const secret = field?.secret
        ? {
            key: keyOf(element),
            name: `${documentName}.${keyOf(element)}`,
            boxes: boxesOf(element),
            contents: contentsOf(element),
          }
        : undefined;
      // A button may open the picker of another element, with `showPicker()`.
      const mayOpen = !field && isOpen(element) === false;
      const opened = mayOpen && document.querySelector('input:open, select:open');
      return { ...surroundings(), field, secret, picker: pickerOf(opened || element, clicked) };
    },

    survey() {
      /** @type {Record<string, unknown[]>} */
      const found = { fields: [], grabs: [], controls: [], panes: [], blocks: [], frames: [] };
      // What is out of view is not entered, but may hold something fixed that must not be missed.
      /** @type {Set<any>} */
      const queue = new Set([...document.children, ...document.querySelectorAll(ESSENTIAL)]);
      let styles = 0;
      for (const element of queue) {
        const rect = rectOf(element);
        const visible = inView(rect);
        const mayHide = visible && element.localName.includes('-');
        const known = mayHide ? inside(element, 30000) : insides.get(element);
        const hasBox = rect.width > 0 && rect.height > 0 && !element.matches('html, body');
        const spills = rect.y < 0 && rect.y + element.scrollHeight > 0;
        const parents =
          visible || spills || !hasBox ? [element.shadowRoot ?? known?.root, element] : [];
        for (const parent of parents) {
          let child = parent?.firstElementChild;
          for (; child && queue.size < MOST.elements; child = child.nextElementSibling)
            queue.add(child);
        }
        if (!visible || element.parentElement?.isContentEditable) continue;
        if (!element.checkVisibility({ visibilityProperty: true })) continue;
        const field = fieldOf(element);
        const frame = isFrame(element) && frameOf(element);
        const style = styles++ < MOST.styles ? getComputedStyle(element) : undefined;
        if (field) found.fields.push(field);
        else if (frame) found.frames.push(frame);
        else if (isGrab(element, rect, style)) found.grabs.push(rect);
        else if (isControl(element, style)) found.controls.push(rect);
        if (isPane(element, style)) found.panes.push(rect);
        const content = style && contentOf(element, rect, style);
        if (content) found.blocks.push(content);
      }
      const page = document.scrollingElement;
      if (window !== top && page && page.scrollHeight > innerHeight + 1) {
        found.panes.push({ x: 0, y: 0, width: innerWidth, height: innerHeight });
      }
      for (const list of Object.values(found)) list.splice(MOST.targets);
      return { ...surroundings(), ...found };
    },

    /**
     * Whether this is the error page, often blank, of an HTTP sign-in that nobody was asked for.
     * Null while an error page is loading.
     */
    wantsSignIn() {
      if (location.protocol !== 'chrome-error:') return false;
      if (document.readyState !== 'complete') return null;
      return /^\s*$|ERR_INVALID_AUTH_CREDENTIALS/.test(document.body.innerText);
    },

    isVisible: () => !document.hidden,

    value: (/** @type {number} */ key) => valueOf(elementOf(key)),

    selection() {
      const element = activeElement();
      if (element && fieldOf(element)?.secret) return '';
      const inField = typeof element?.selectionStart === 'number';
      return inField ? contentsOf(element).selected : String(getSelection());
    },

    isOpen: (/** @type {number} */ key) => isOpen(elementOf(key)) === true,

    /** How often to press Down (or Up, if negative) in an open list to reach a choice. */
    distance(/** @type {number} */ key, /** @type {number} */ choice) {
      const select = elementOf(key);
      const options = optionsOf(select);
      const from = options.indexOf(select.selectedOptions[0]);
      const passed =
        choice > from ? options.slice(from + 1, choice + 1) : options.slice(choice, from);
      return Math.sign(choice - from) * passed.filter((o) => !o.matches(':disabled')).length;
    },

    /** Sets a value, and keeps the page from hearing the element until `unmute`. */
    preset(/** @type {number} */ key, /** @type {string} */ value) {
      const input = elementOf(key);
      const types = ['focus', 'focusin', 'blur', 'focusout', 'keydown', 'keyup', 'input', 'change'];
      listen(input, types, (event) => event.stopImmediatePropagation());
      input.value = value;
      // This moves the keyboard from the picker's button to the first part of the date.
      input.blur();
      input.focus({ preventScroll: true });
      return activeElement() === input && input.value !== '' ? input.value : null;
    },

    unmute: () => listening.abort(),

    /** The last resort, where keys did not reach the value: these events are not trusted. */
    ensure(
      /** @type {number} */ key,
      /** @type {string | number} */ choice,
      /** @type {boolean} */ unheard,
    ) {
      listening.abort();
      const element = elementOf(key);
      const [property, value] =
        typeof choice === 'number'
          ? ['selectedIndex', optionsOf(element)[choice].index]
          : ['value', choice];
      if (element[property] === value && !unheard) return;
      element[property] = value;
      announce(element);
    },

    chooser: (/** @type {number} */ key) => ({
      ...surroundings(),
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
        listening.abort();
      });
    },

    cancelFiles(/** @type {number} */ key) {
      chunks = [];
      elementOf(key).dispatchEvent(new Event('cancel', { bubbles: true }));
    },
  };

  return {
    questions,
    inside,
    labelOf,
    boxesOf,
    HOSTS,
    keyOf,
    elementOf,
    /** @param {number} key @param {string} [frame] @param {ShadowRoot} [root] */
    learn(key, frame, root) {
      const element = elementOf(key);
      insides.set(element, { frame, root, window: element.contentWindow, at: performance.now() });
    },
    /** @param {string} question @param {unknown[]} args */
    ask(question, args) {
      wanted = [];
      return { value: questions[question](...args) ?? null, wanted };
    },
  };
})();
