// The rules that recognise a wall in one document. They run in the probe's isolated world.
//
// A rule looks at what a person would have to touch, never at what the page merely mentions or
// loads. A false alarm wakes someone up, so a doubtful case is no wall.
((/** @type {any} */ probe) => {
  /**
   * @typedef {object} Rule
   * @property {string} kind
   * @property {RegExp} [frame] The address of a vendor's frame, which counts while it shows.
   * @property {RegExp} [unless] The address of one that asks nothing of a person.
   * @property {string} [answer] The field, beside that frame, which is filled once it is solved.
   * @property {() => boolean} [passed] Asked inside the frames of a vendor that has no such field.
   * @property {() => Element | null | undefined} [find] Finds the wall's element by other means.
   * @property {boolean} [alone] It fills the page, so whatever else is found is part of it.
   */
  /** @type {{ plain: (...texts: unknown[]) => string, words: Record<string, RegExp> }} */
  const { plain, words } = probe;
  const { isTextInput, parentOf, markOf, textAround, classify } = probe.fields;
  const TURNSTILE_ANSWER = '[name=cf-turnstile-response], input[id^=cf-chl-widget-]';
  /** @type {Rule[]} */
  const RULES = [
    { kind: 'cloudflare', find: interstitial, alone: true },
    {
      kind: 'turnstile',
      frame:
        /^[^?#]*\/(challenges\.cloudflare\.com(:\d+)?\/|challenge-platform\/[^?#]*turnstile\b)/,
      unless: /\/invisible\b/,
      answer: TURNSTILE_ANSWER,
    },
    {
      kind: 'recaptcha',
      frame: /^[^?#]*\/recaptcha\/(api2|enterprise)\/(anchor|bframe)\b/,
      unless: /\/anchor\b.*[?&]size=invisible\b/,
      answer: '[name=g-recaptcha-response]',
    },
    {
      kind: 'hcaptcha',
      frame: /^[^?#]*(\/hcaptcha(-checkbox|-challenge)?\.html|[/.]hcaptcha\.com(:\d+)?\/captcha\/)/,
      unless: /frame=checkbox-invisible\b/,
      answer: '[name=h-captcha-response]',
    },
    {
      kind: 'datadome',
      frame: /^[^?#]*[/.]captcha-delivery\.com(:\d+)?\/(captcha|interstitial)\b/,
    },
    {
      kind: 'arkose',
      frame: /^[^?#]*([/.](arkoselabs|funcaptcha)\.com(:\d+)?\/(fc|v2)\/|\/v2\/.*\/enforcement\.)/,
      passed: isArkoseVictory,
    },
    { kind: 'press_and_hold', find: holdButton },
    { kind: 'one_time_code', find: () => fields().find(asksForCode) },
    { kind: 'sign_in', find: () => fields().find(asksToSignIn) },
  ];

  const INTERSTITIAL =
    /checking (your browser|if the site)|verify(ing)? you are human|security verification/;
  const OTHER_PASSWORD = /\b(key|token|secret|wi ?fi|smtp|database|new)\b/;
  const BUTTONS = 'button, [type=submit]';
  const HEADINGS = 'h1, h2, h3, h4, h5, legend, [role=heading]';
  const DIALOG = 'dialog, [role=dialog], [role=alertdialog]';
  const FURNITURE = 'header, nav, aside, footer, body [class*=sidebar], body [id*=sidebar]';
  const SPINNER = '[aria-busy=true], progress, [role=progressbar], [class*=spinner], .loader';
  const BETWEEN_STEPS =
    /please wait|one moment|(loading|verifying|checking|redirecting|sending)\b|(signing|logging) (you )?in|check your (phone|device|e ?mail|inbox)|(approve|confirm) (the|this|your) (sign|log|request)|security key|passkey|two ?(factor|step)|verify (it.s you|your identity)/;
  const MOST = {
    boxes: 400,
    hosts: 12,
    inputs: 500,
    fields: 24,
    frames: 16,
    interstitial: 500,
  };
  /** A page with more elements than this is content, and no step of a sign-in. */
  const SMALL_PAGE = 3000;

  /** The document's shadow roots are listed once for each look, which may take several rounds. */
  const newLook = (id = -1) => ({
    id,
    elements: 0,
    /** @type {Set<Document | ShadowRoot>} */
    roots: new Set(),
    /** Those that may have a closed shadow root. @type {Element[]} */
    hosts: [],
    /** @type {HTMLInputElement[] | undefined} */
    fields: undefined,
  });
  let look = newLook();

  /** @param {Document | ShadowRoot} root */
  function enter(root) {
    if (look.roots.has(root)) return;
    look.roots.add(root);
    look.fields = undefined;
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
    /** @type {any[]} */
    const hosts = [];
    for (let /** @type {any} */ element; (element = walker.nextNode()); look.elements++) {
      if (element.shadowRoot) enter(element.shadowRoot);
      else if (hosts.length < MOST.boxes && mayBeHost(element)) hosts.push(element);
    }
    // Each costs a question to the browser, so only those with room for a widget are asked about.
    const isRoomy = (/** @type {Element} */ host) =>
      host.getBoundingClientRect().height >= 20 || host.localName.includes('-');
    const roomy = hosts.filter((host) => isRoomy(host) && shows(host));
    const likely = [...roomy.filter(isInView), ...roomy.filter((host) => !isInView(host))];
    const turnstiles = [...root.querySelectorAll(TURNSTILE_ANSWER)].map(parentOf);
    const found = [...turnstiles, ...likely].filter((host) => host !== undefined);
    look.hosts.push(...found.slice(0, Math.max(MOST.hosts - look.hosts.length, turnstiles.length)));
  }

  /** @param {Element} element */
  function mayBeHost(element) {
    if (element.firstElementChild) return false;
    const name = element.localName;
    return name.includes('-') || (probe.HOSTS.test(name) && !element.textContent?.trim());
  }

  /** @param {string} selector @returns {any[]} */
  const all = (selector) => [...look.roots].flatMap((root) => [...root.querySelectorAll(selector)]);

  /** @param {Element} element */
  function* ancestors(element) {
    for (let next = parentOf(element); next; next = parentOf(next)) yield next;
  }

  /** Whether a person can see it, if need be after scrolling. @param {Element} element */
  function shows(element, opacityProperty = true) {
    if (!element.checkVisibility({ opacityProperty, visibilityProperty: true })) return false;
    const box = element.getBoundingClientRect();
    if (box.width < 12 || box.height < 12) return false;
    let pinned = getComputedStyle(element).position === 'fixed';
    for (const above of ancestors(element)) {
      if (pinned || above === document.body) break;
      const { overflow, position } = getComputedStyle(above);
      const clip = above.getBoundingClientRect();
      if (overflow !== 'visible' && Math.min(clip.width, clip.height) < 12) return false;
      pinned = position === 'fixed';
    }
    const left = document.dir === 'rtl' ? innerWidth - document.documentElement.scrollWidth : 0;
    const [x, y] = [box.right + scrollX, box.bottom + scrollY];
    return pinned ? isInView(element) : x > Math.min(left, 0) && y > 0;
  }

  /** @param {Element} element */
  function isInView(element) {
    const { top, right, bottom, left } = element.getBoundingClientRect();
    return bottom > 0 && right > 0 && top < innerHeight && left < innerWidth;
  }

  const titles = () => [document.title, all('h1')[0]?.textContent].map((text) => plain(text));

  function interstitial() {
    if (look.elements > MOST.interstitial) return undefined;
    const marks =
      'script[src*="/challenge-platform/"][src*="/orchestrate/"], #challenge-form, #challenge-running, #challenge-stage, #cf-challenge-running';
    // Ordinary pages behind Cloudflare load /challenge-platform/scripts/, which asks nothing.
    const isMarked = [...document.querySelectorAll(marks)].some(
      (mark) => mark.localName === 'script' || /^(just a moment|attention req)/.test(titles()[0]),
    );
    const configures = (/** @type {HTMLScriptElement} */ script) =>
      !script.type.includes('json') && /window\._cf_chl_opt\s*=\s*\{/.test(script.text);
    const saysSo =
      /^just a moment\W*$/.test(titles()[0]) && INTERSTITIAL.test(plain(document.body?.innerText));
    const isOne = isMarked || saysSo || [...document.scripts].some(configures);
    return isOne ? document.documentElement : undefined;
  }

  /** Arkose fills its token field before the puzzle, so only its last screen tells. */
  function isArkoseVictory() {
    if (window === top || look.elements > MOST.interstitial) return false;
    const isMarked = all('[data-theme^="victory."]').some((one) => shows(one));
    return isMarked || /you.ve proven you.re a human/.test(plain(document.body?.innerText));
  }

  function holdButton() {
    const vendors = all('#px-captcha, iframe#px-captcha-modal').find((one) => shows(one));
    if (vendors || look.elements > SMALL_PAGE) return vendors;
    return all('button, [role=button]').find(
      (button) =>
        /^\W*press (and|&) hold\W*$/i.test(button.textContent) &&
        /\b(human|bot|robot)\b/.test(textAround(button)) &&
        shows(button),
    );
  }

  /** A component may keep its field clear until it is focused, and show a label in its place. */
  function isUnderLabel(/** @type {any} */ input) {
    const { host } = input.getRootNode();
    return !!host && shows(host) && shows(input, false) && getComputedStyle(input).opacity === '1';
  }

  /** The fields that a person could type into, the surest signs of a wall first. */
  function fields() {
    if (look.fields) return look.fields;
    const sure = all('input[type=password], input[autocomplete*=one-time-code i]');
    const inputs = [...new Set([...sure, ...all('input')])].slice(0, MOST.inputs);
    // A split code is often one transparent field over drawn boxes.
    const isUsable = (/** @type {HTMLInputElement} */ input) =>
      isTextInput(input) &&
      !input.disabled &&
      !input.readOnly &&
      (shows(input) ||
        isUnderLabel(input) ||
        (isMarkedCode(input) && shows(input, false) && shows(parentOf(input) ?? input)));
    return (look.fields = inputs.filter(isUsable).slice(0, MOST.fields));
  }

  /** @param {HTMLInputElement} input */
  const isMarkedCode = (input) => markOf(input).includes('one-time-code');
  /** @param {HTMLInputElement} input */
  const formOf = (input) => fields().filter((other) => other.form === input.form);

  /** @param {HTMLInputElement} input */
  function asksForCode(input) {
    if (formOf(input).length === MOST.fields && !isMarkedCode(input)) return false;
    const { kind, guess } = classify(input);
    return kind === 'code' && !guess;
  }

  /** The texts of the buttons or headings that belong with a field. */
  function captionsOf(/** @type {HTMLInputElement} */ input, /** @type {string} */ selector) {
    const scope =
      input.form ?? input.closest(DIALOG) ?? /** @type {Document} */ (input.getRootNode());
    return [...scope.querySelectorAll(selector)]
      .filter((one) => one.closest(FURNITURE) === input.closest(FURNITURE))
      .slice(0, MOST.fields)
      .map((one) => plain(one.textContent || one.getAttribute('value')));
  }

  /** The last heading before a field. @param {Element} input */
  function headingOf(input) {
    const isBefore = (/** @type {Element} */ heading) =>
      heading.compareDocumentPosition(input) & Node.DOCUMENT_POSITION_FOLLOWING;
    return plain(all(HEADINGS).findLast((one) => isBefore(one) && shows(one))?.textContent);
  }

  /** Whether someone who is signed in is asked to confirm a change, such as a deletion. */
  function managesAccount(/** @type {HTMLInputElement} */ input) {
    const buttons = captionsOf(input, BUTTONS);
    if (buttons.some((button) => words.signIn.test(button))) return false;
    const action = input.form?.getAttribute('action')?.split('?')[0];
    const texts = [headingOf(input), titles()[0], plain(probe.fields.labelOf(input), action)];
    // A sign-in often has a "Change" beside the address, but it comes before the main button.
    const main = buttons.filter((button) => button && !/cancel|forgot/.test(button)).at(-1) ?? '';
    if ([main, ...texts].some((text) => words.manage.test(text))) return true;
    // Addresses are in English whatever the page's language.
    const signsOut = (/** @type {HTMLElement} */ one) =>
      words.signOut.test(plain(one.textContent, one.getAttribute('href'), one.dataset.url));
    return all('a, button').some(signsOut) && fields().length > formOf(input).length + 1;
  }

  /** @param {HTMLInputElement} input */
  function asksToSignIn(input) {
    const form = formOf(input);
    const { kind } = classify(input);
    const isPassword = kind === 'password' || (kind === 'pin' && input.type === 'password');
    if (!isPassword && (kind !== 'username' || form.length > 1)) return false;
    const isSignInPage = titles().some((title) => words.signIn.test(title));
    if (input.closest(FURNITURE) && !input.closest(DIALOG) && !isSignInPage) return false;
    const captions = captionsOf(input, `${BUTTONS}, h1, h2, legend`);
    const saysSignIn = captions.some((caption) => words.signIn.test(caption));
    if (!saysSignIn && captions.some((caption) => words.signUp.test(caption))) return false;
    if (!isPassword) {
      // The first step of a sign-in that asks for the password later. In German one word is for
      // signing in and for subscribing.
      const asks = isSignInPage || (saysSignIn && !textAround(input).includes('newsletter'));
      return asks && !managesAccount(input);
    }
    const passwords = form.filter((other) => classify(other).kind === 'password');
    if (passwords.length > 1 || managesAccount(input)) return false;
    if (saysSignIn || markOf(input).includes('current-password')) return true;
    const name = plain(input.name, input.id, probe.fields.labelOf(input));
    const isOther = markOf(input).includes('new-password') || OTHER_PASSWORD.test(name);
    return !isOther && (form.length <= 2 || isSignInPage) && (kind === 'password' || isSignInPage);
  }

  /** Whether the nearest of a vendor's answer fields is filled. */
  function isSolved(/** @type {Element} */ frame, /** @type {string} */ answer) {
    for (const above of ancestors(frame)) {
      const near = /** @type {HTMLInputElement[]} */ ([...above.querySelectorAll(answer)]);
      if (near.length) return near.every((field) => field.value);
    }
    return false;
  }

  /** Whether a page without a wall looks like an error, or like the gap before another step. */
  function isUnfinished() {
    const [load] = /** @type {any[]} */ (performance.getEntriesByType('navigation'));
    if (document.readyState !== 'complete' || load?.responseStatus >= 400) return true;
    if (location.protocol === 'chrome-error:') return true;
    if (look.elements > SMALL_PAGE) return false;
    const text = plain(document.body?.innerText).trim();
    if (!text && look.roots.size === 1 && !all('img, canvas, iframe').some((one) => shows(one))) {
      return true;
    }
    const spins = all(SPINNER).some((spinner) => shows(spinner) && isInView(spinner));
    return text.length < 600 && (spins || BETWEEN_STEPS.test(text));
  }

  probe.walls = {
    ...{ DIALOG, FURNITURE, all, ancestors, shows, isInView, fields, asksForCode, asksToSignIn },
    /** Leaves other fields out of the rest of this look. @param {HTMLInputElement[]} real */
    keepFields: (real) => void (look.fields = real),
  };

  /** Null for one that is not valid. No selector fits every page. @param {string | null} selector */
  function isShowing(selector) {
    try {
      return (
        !selector || all(selector).some((one) => one.checkVisibility({ visibilityProperty: true }))
      );
    } catch {
      return null;
    }
  }

  /** @param {number} id @param {boolean} thorough @param {(string | null)[]} selectors */
  probe.questions.walls = (id, thorough, selectors) => {
    if (look.id !== id) look = newLook(id);
    enter(document);
    for (const host of look.hosts) {
      const { root } = probe.inside(host, 1000);
      if (root) enter(root);
    }
    const shown = all('iframe, frame').filter((frame) => shows(frame));
    /** @param {Rule} rule */
    const search = ({ find, frame, unless, answer }) =>
      find?.() ??
      shown.find(
        (one) =>
          frame?.test(one.src) && !unless?.test(one.src) && !(answer && isSolved(one, answer)),
      );
    const place = { address: origin, href: location.href, selected: selectors.map(isShowing) };
    const walls = [];
    for (const rule of RULES) {
      const element = search(rule);
      if (!element) continue;
      if (rule.alone) return { ...place, walls: [{ kind: rule.kind, inView: true }] };
      walls.push({ kind: rule.kind, inView: isInView(element) });
    }
    const frames = shown
      .filter((one) => !RULES.some((rule) => !rule.passed && rule.frame?.test(one.src)))
      .sort((a, b) => Number(isInView(b)) - Number(isInView(a)))
      .slice(0, MOST.frames)
      .map((one) => ({ id: probe.inside(one, 1000).frame, inView: isInView(one) }))
      .filter((frame) => frame.id);
    return {
      ...place,
      walls,
      passed: RULES.filter((rule) => rule.passed?.()).map((rule) => rule.kind),
      frames,
      loading: document.readyState !== 'complete',
      parsing: document.readyState === 'loading',
      unfinished: thorough && isUnfinished(),
    };
  };
})(/** @type {any} */ (globalThis).handback);
