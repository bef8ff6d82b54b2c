// Whether a page looks signed in or out, by what it offers to do.
((/** @type {any} */ probe) => {
  const { words, plain } = probe;
  const MOST_ELEMENTS = 2000;
  const SIGNED_OUT =
    /\b((signed|logged) (out|off)|not (signed|logged) in|session (has )?expired)\b/;

  /** @param {string} selector */
  const all = (selector) => [...document.querySelectorAll(selector)].slice(0, MOST_ELEMENTS);
  /** @param {any} element */
  const caption = (element) => plain((element.textContent || element.value || '').slice(0, 200));
  /** @param {Element} element */
  const isShown = (element) => element.checkVisibility({ visibilityProperty: true });

  probe.questions.standing = () => {
    const controls = all('a, button, input[type=submit], [role=button], [role=menuitem]');
    const headings = all('h1, h2, [role=alert]').filter(isShown);
    // A page without a heading or a control may be one bare sentence.
    const texts = [...headings, ...controls.filter(isShown)].map(caption);
    if (!texts.length && document.body) texts.push(plain(document.body.innerText.slice(0, 200)));
    const [load] = /** @type {PerformanceNavigationTiming[]} */ (
      performance.getEntriesByType('navigation')
    );
    const asksForPassword = all('input[type=password]').some(isShown);
    return {
      address: location.href,
      title: document.title.slice(0, 200).replace(/\d/g, ''),
      ageMs: performance.now(),
      status: /** @type {any} */ (load)?.responseStatus ?? 0,
      wasRedirected: load?.redirectCount > 0,
      isParsed: document.readyState !== 'loading',
      asksForPassword,
      offersSignIn:
        asksForPassword || texts.some((text) => words.signIn.test(text) || SIGNED_OUT.test(text)),
      // Often in a closed menu.
      offersSignOut: controls.some((control) => words.signOut.test(caption(control))),
    };
  };
})(/** @type {any} */ (globalThis).handback);
