// The browser's own clipboard, which a trusted paste must come from and a page's Copy button writes
// to. It is reached through `copy` and `paste` events, which need neither a permission nor HTTPS.
// See input_loop/clipboard.rs.
((/** @type {any} */ probe) => {
  /** How long after a click a change of the clipboard counts as the page's doing. */
  const COPY_TIME_MS = 3000;
  const LISTEN_MS = 15_000;

  let listening = new AbortController();
  let watching = new AbortController();
  let copied = false;
  /** What a `copy` event has copied, unless the clipboard itself is known to have changed. */
  let told = /** @type {string | null} */ ('');
  /** @type {string | undefined} */
  let read;
  /** @type {{ event?: Event, inserted: boolean, reacted: boolean }} */
  let paste = { inserted: false, reacted: false };

  /** @param {Event} event */
  function swallow(event) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  /** Replaces the last listeners with these, which come before the page's on its elements. */
  function listen(/** @type {Record<string, (event: any) => void>} */ listeners) {
    listening.abort();
    listening = new AbortController();
    const signal = AbortSignal.any([listening.signal, AbortSignal.timeout(LISTEN_MS)]);
    for (const [type, listener] of Object.entries(listeners)) {
      addEventListener(type, listener, { capture: true, signal });
    }
    return signal;
  }

  /** Needs a user gesture. @param {string} text */
  function write(text) {
    let written = false;
    watching.abort();
    listen({
      copy(/** @type {ClipboardEvent} */ event) {
        swallow(event);
        event.clipboardData?.setData('text/plain', text);
        written = true;
      },
    });
    // Chromium sends no `copy` event while the caret is in a password field.
    const field = probe.activeElement();
    const caret = field?.type === 'password' && [field.selectionStart, field.selectionEnd];
    if (caret) getSelection()?.removeAllRanges();
    document.execCommand('copy');
    if (caret) field.setSelectionRange(...caret);
    listening.abort();
    return written;
  }

  /** The clipboard is shared by the whole browser, so it is watched only just after a click. */
  function watchAfter(/** @type {Event} */ click) {
    if (!click.isTrusted) return;
    [copied, told] = [false, ''];
    watching.abort();
    watching = new AbortController();
    const signal = AbortSignal.any([watching.signal, AbortSignal.timeout(COPY_TIME_MS)]);
    const hearCopy = (/** @type {ClipboardEvent} */ event) => {
      if (!event.isTrusted || told === null) return;
      const ownText = event.clipboardData?.getData('text/plain') ?? '';
      told = event.defaultPrevented ? ownText : String(getSelection());
      copied = told !== '';
    };
    // On Linux, selecting text counts as a change too, and leaves the clipboard as someone else had it.
    let hasSelected = false;
    const noteSelection = () => (hasSelected ||= getSelection()?.type === 'Range');
    const hearChange = (/** @type {Event} */ event) => {
      if (event.isTrusted && !noteSelection()) [copied, told] = [true, null];
    };
    addEventListener('selectionchange', noteSelection, { capture: true, signal });
    addEventListener('keydown', () => (hasSelected = true), { capture: true, signal });
    // Before the page's listeners, which may stop the event, and after them.
    addEventListener('copy', hearCopy, { capture: true, signal });
    addEventListener('copy', hearCopy, { signal });
    navigator.clipboard?.addEventListener('clipboardchange', hearChange, { signal });
  }

  probe.watchForCopies = () => addEventListener('click', watchAfter, true);

  Object.assign(probe.questions, {
    /** Whether the page has copied something since this was last asked. */
    hasCopied() {
      const answer = copied;
      copied = false;
      return answer;
    },

    /** Unless `insert` is true, the page hears of the paste but the browser inserts nothing. */
    preparePaste(/** @type {string} */ text, /** @type {boolean} */ insert) {
      if (!write(text)) return false;
      paste = { inserted: false, reacted: false };
      const observer = new MutationObserver(() => (paste.reacted = true));
      const signal = listen({
        paste(/** @type {ClipboardEvent} */ event) {
          const pasted = event.clipboardData?.getData('text/plain').replaceAll('\r\n', '\n');
          // Something else has written to the clipboard meanwhile.
          if (pasted !== text) return swallow(event);
          paste.event = event;
          observer.observe(document, { subtree: true, childList: true, characterData: true });
        },
        beforeinput: (event) => insert || swallow(event),
        input: () => (paste.inserted = true),
      });
      signal.onabort = () => observer.disconnect();
      return true;
    },

    pasted: () => ({
      heard: !!paste.event,
      cancelled: !!paste.event?.defaultPrevented,
      inserted: paste.inserted,
      reacted: paste.reacted,
    }),

    /**
     * Returns the copied text, if that is known. Otherwise takes the next paste, and the key that
     * brings it, away from the page. A `copy` event may write nothing, and a paste would then bring
     * what someone else had left.
     */
    prepareRead() {
      if (told !== null) return told;
      read = undefined;
      listen({
        keydown: (event) => event.stopImmediatePropagation(),
        keyup: swallow,
        paste(/** @type {ClipboardEvent} */ event) {
          swallow(event);
          read = event.clipboardData?.getData('text/plain');
        },
      });
      return null;
    },

    takeRead() {
      listening.abort();
      const text = read;
      read = undefined;
      return text ?? '';
    },

    emptyClipboard: () => write(''),
  });
})(/** @type {any} */ (globalThis).handback);
