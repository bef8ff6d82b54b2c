// Runs in an isolated world of each frame, which the page's scripts cannot see. It finds what has
// the keyboard and what can be touched. The scripts that follow it add their own questions.
//
// A world cannot look into a frame or a closed shadow root. It lists such elements as `wanted`,
// and probe.rs looks over CDP, calls `learn`, and asks again.
/** @type {any} */ (globalThis).handback = (() => {
  /** @typedef {{ frame?: string, root?: ShadowRoot, window?: unknown, at: number }} Inside */
  /** @typedef {{ x: number, y: number, width: number, height: number }} Rect */
  const HOSTS = /-|^(article|aside|div|footer|header|main|nav|p|section|span)$/;
  const GRABS = 'input[type=range], [role=slider], [draggable=true]';
  const CONTROLS = `a[href], button, input, select, label, summary, [onclick], [role=button], [role=link],
    [role=checkbox], [role=radio], [role=switch], [role=tab], [role=option], [role=menuitem]`;
  const ESSENTIAL = 'input, textarea, iframe, [contenteditable], dialog[open], [role=dialog]';
  const GRAB_CURSORS = /grab|move|resize|all-scroll/;
  const MOST = { elements: 6000, styles: 1500, targets: 150, wanted: 32 };

  /** @type {WeakMap<Element, number>} */
  const keys = new WeakMap();
  /** @type {WeakRef<Element>[]} */
  const elements = [];
  /** @type {WeakMap<Element, Inside>} */
  const insides = new WeakMap();
  /** @type {number[]} */
  let wanted = [];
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

  /** Whether it is a list of several choices, with nothing on top of it. @param {any} element */
  function isListBox(element, /** @type {Rect} */ { x, y, width, height }) {
    if (!element.matches('select[multiple]:enabled')) return false;
    const middle = (Math.max(y, 0) + Math.min(y + height, innerHeight)) / 2;
    return element.contains(element.getRootNode().elementFromPoint(x + width / 2, middle));
  }

  const surroundings = () => ({
    address: origin === 'null' ? location.href.slice(0, 2048) : origin,
    pan: [visualViewport?.offsetLeft ?? 0, visualViewport?.offsetTop ?? 0],
    touch: matchMedia('(pointer: coarse)').matches,
  });

  /** @type {Record<string, (...args: any[]) => unknown>} */
  const questions = {
    /** @param {'none' | 'open' | 'clicked'} pickers Which pickers to report. */
    focus(pickers) {
      const element = activeElement() ?? document.documentElement;
      if (!element) return surroundings();
      if (isFrame(element)) return { ...surroundings(), frame: frameOf(element) };
      if (probe.isTypeable(element)) return { ...surroundings(), entry: probe.entryOf(element) };
      const picker = pickers !== 'none' && probe.pickerOf(element, pickers === 'clicked');
      return { ...surroundings(), picker: picker || undefined };
    },

    survey() {
      probe.watchForCopies();
      /** @type {Record<string, unknown[]>} */
      const found = {
        fields: [],
        grabs: [],
        controls: [],
        panes: [],
        blocks: [],
        lists: [],
        frames: [],
      };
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
        const frame = isFrame(element) && frameOf(element);
        const style = styles++ < MOST.styles ? getComputedStyle(element) : undefined;
        if (probe.isTypeable(element)) {
          if (found.fields.length < MOST.targets) found.fields.push(probe.fieldOf(element));
        } else if (frame) found.frames.push(frame);
        else if (isGrab(element, rect, style)) found.grabs.push(rect);
        else if (isControl(element, style)) found.controls.push(rect);
        if (isListBox(element, rect)) found.lists.push({ key: keyOf(element), rect });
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
  };

  /** @type {any} */
  const probe = {
    questions,
    HOSTS,
    inside,
    keyOf,
    elementOf,
    rectOf,
    activeElement,
    surroundings,
    listen,
    stopListening: () => listening.abort(),
    /** @param {number} key @param {string} [frame] @param {ShadowRoot} [root] */
    learn(key, frame, root) {
      const element = elementOf(key);
      insides.set(element, { frame, root, window: element.contentWindow, at: performance.now() });
    },
    /** After two animation frames. A tab that is out of sight has none. */
    drawn: () =>
      new Promise((drawn) => {
        requestAnimationFrame(() => requestAnimationFrame(drawn));
        setTimeout(drawn, document.hidden ? 0 : 1000);
      }),
    /** @param {string} question @param {unknown[]} args */
    ask(question, args) {
      wanted = [];
      return { value: questions[question](...args) ?? null, wanted };
    },
  };
  return probe;
})();
