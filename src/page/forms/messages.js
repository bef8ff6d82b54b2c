// What a page says of a form: its errors, and notices such as "A new code is on its way".
((/** @type {any} */ probe) => {
  const { plain, words } = probe;
  const { all } = probe.walls;
  const { blockAround, holds, isShown } = probe.forms;
  const named = (/** @type {string[]} */ ...names) =>
    names.map((name) => `[class*=${name} i], [id*=${name} i]`).join();
  const ERROR = named('error', 'invalid', 'danger', 'negative');
  const GOOD_NEWS = named('success', 'positive', 'info');
  const NOTICE = `[role=alert], [role=status], [aria-live], output, ${named('alert', 'flash', 'toast')}`;
  const CONTROLS = 'input, select, textarea, button, script, style';
  const MOST = { candidates: 300, chars: 300, messages: 3, smallPage: 600 };

  /** @param {Element} element */
  function isRed(element) {
    const [red, green, blue] = (getComputedStyle(element).color.match(/[\d.]+/g) ?? []).map(Number);
    return red > 140 && red > 1.7 * green && red > 1.5 * blue;
  }

  /** @param {any} element @returns {string} */
  function textOf(element) {
    if (element.textContent.length > 4 * MOST.chars || element.matches(CONTROLS)) return '';
    if (element.querySelector('input:not([type=hidden]), select, textarea')) return '';
    const text = (element.innerText ?? '').replace(/\s+/g, ' ').trim();
    return /\p{L}{2}/u.test(text) && text.length <= MOST.chars && isShown(element) ? text : '';
  }

  /** The elements under `block` that have words of their own. @param {Element} block */
  function linesIn(block) {
    const hasWords = (/** @type {Element} */ element) =>
      [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
    const inShadows = all(':host *').filter((/** @type {Element} */ one) => holds(block, one));
    const elements = [...block.querySelectorAll('*'), ...inShadows].slice(0, MOST.candidates);
    return elements.filter((one) => hasWords(one) && !one.closest('a, button, label, legend'));
  }

  /** @param {string[]} texts */
  function innermost(texts) {
    const distinct = [...new Set(texts)].filter(Boolean);
    const wraps = (/** @type {string} */ text) =>
      distinct.some((other) => other !== text && text.includes(other));
    return distinct.filter((text) => !wraps(text)).slice(0, MOST.messages);
  }

  const marked = () =>
    /** @type {Element[]} */ (all(`${ERROR}, ${NOTICE}`))
      .slice(0, MOST.candidates)
      .filter((one) => !one.closest('a, button') && !one.matches('label:not(.error)'));

  /** @param {HTMLElement} scope The form. */
  function messagesOf(scope) {
    /** @type {Record<string, string[]>} */
    const { errors, notices } = { errors: [], notices: [] };
    for (const element of marked()) {
      const text = textOf(element);
      const isGood = element.matches(GOOD_NEWS) || words.goodNews.test(plain(text));
      const isError = element.matches(`${ERROR}, [role=alert]`) && !isGood;
      (isError || isRed(element) || words.error.test(plain(text)) ? errors : notices).push(text);
    }
    for (const line of errors.some(Boolean) ? [] : linesIn(blockAround(scope))) {
      const isRedText =
        isRed(line) && !line.matches('h1, h2, h3') && !/^\s*\*/.test(line.textContent);
      if (isRedText || words.error.test(plain(line.textContent))) errors.push(textOf(line));
    }
    return { errors: innermost(errors), notices: innermost(notices) };
  }

  /** For a page that has no form, where red and "danger" may be about anything. */
  function refusalsInPage() {
    const isSmall = document.body?.innerText.length < MOST.smallPage;
    const texts = (isSmall ? linesIn(document.body) : marked()).map(textOf);
    return innermost(texts.filter((text) => words.refusal.test(plain(text))));
  }

  Object.assign(probe.forms, { messagesOf, refusalsInPage });
})(/** @type {any} */ (globalThis).handback);
