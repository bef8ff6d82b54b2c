// The rules that recognise a wall in one document. They run after probe.js, in its isolated world.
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
  const CODE =
    /\b([th]?otp|[2m]fa)\b|one ?time ?(code|pass|pin)|two ?(factor|step)|authenticator|\b(verification|authentication|security|login|sms|digit) ?code|验证码|驗證碼|(認証|確認)コード|인증 ?(번호|코드)|(bestätigungs|einmal|sicherheits)code|code de v[ée]rification|c[óo]digo de verifica|код подтверждения/;
  const CODE_WAS_SENT = /\bsent\b.*\bcode\b|\bcode\b.*\b(sent|texted)\b|enter (the|your) code/;
  const OTHER_CODE =
    /\b(zip|post(al)?|promo(tion)?|coupon|discount|gift|voucher|referral|invite|licen[cs]e|product|tracking|search|cv[vc]2?|card)\b/;
  const OTHER_SECRET = /\b(api|key|token|secret|cv[vc]2?|card|ssn|wi ?fi|smtp|database|new)\b/;
  const SIGN_IN =
    /^\W*(please )?((sign|log) ?(in|on)\b|anmeld|se connecter|connexion|iniciar sesi|entrar\b|accedi|войти|вход(?![а-я])|(?<!退出)登录|登入|ログイン|로그인)/;
  const SIGN_UP = /^\W*(sign ?up|register|join|create (an |your |my )?account|subscribe)/;
  const IDENTIFIER = /\b(user ?(name|id)?|e ?mail|login|identifier|phone)\b/;
  const FURNITURE = 'header, nav, aside, footer, body [class*=sidebar], body [id*=sidebar]';
  const SPINNER = '[aria-busy=true], progress, [role=progressbar], [class*=spinner], .loader';
  const BETWEEN_STEPS =
    /please wait|one moment|(loading|verifying|checking|redirecting|sending)\b|(signing|logging) (you )?in|check your (phone|device|e ?mail|inbox)|(approve|confirm) (the|this|your) (sign|log|request)|security key|passkey|two ?(factor|step)|verify (it.s you|your identity)/;
  const FIELD_TYPES = ['text', 'password', 'email', 'tel', 'number'];
  const MOST = {
    boxes: 400,
    hosts: 12,
    inputs: 500,
    fields: 24,
    frames: 16,
    text: 1500,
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
    const roomy = hosts.filter((host) => host.getBoundingClientRect().height >= 20 && shows(host));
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

  /** @param {any} node @returns {HTMLElement | undefined} */
  const parentOf = (node) => node.parentElement ?? node.parentNode?.host;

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

  /** Lower-case words, also of a name such as `otpCode`. @param {...unknown} texts */
  const words = (...texts) =>
    texts
      .join(' ')
      .replace(/([a-z])([A-Z])/g, '$1 $2')
      .replace(/[\s_-]+/g, ' ')
      .toLowerCase();

  /** The text that a person reads with an element. @param {HTMLElement} element */
  function textAround(element) {
    let block = element;
    for (const above of ancestors(element)) {
      if ((above.textContent ?? '').length > MOST.text) break;
      block = above;
    }
    const inShadow = /** @type {any} */ (element.getRootNode()).host && element.getRootNode();
    return words(block.innerText, inShadow?.textContent?.slice(-MOST.text));
  }

  const titles = () => [document.title, all('h1')[0]?.textContent].map((text) => words(text));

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
      /^just a moment\W*$/.test(titles()[0]) && INTERSTITIAL.test(words(document.body?.innerText));
    const isOne = isMarked || saysSo || [...document.scripts].some(configures);
    return isOne ? document.documentElement : undefined;
  }

  /** Arkose fills its token field before the puzzle, so only its last screen tells. */
  function isArkoseVictory() {
    if (window === top || look.elements > MOST.interstitial) return false;
    const isMarked = all('[data-theme^="victory."]').some((one) => shows(one));
    return isMarked || /you.ve proven you.re a human/.test(words(document.body?.innerText));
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

  /** The fields that a person could type into, the surest signs of a wall first. */
  function fields() {
    if (look.fields) return look.fields;
    const sure = all('input[type=password], input[autocomplete*=one-time-code i]');
    const inputs = [...new Set([...sure, ...all('input')])].slice(0, MOST.inputs);
    // A split code is often one transparent field over drawn boxes.
    const isUsable = (/** @type {HTMLInputElement} */ input) =>
      FIELD_TYPES.includes(input.type) &&
      !input.disabled &&
      !input.readOnly &&
      (shows(input) ||
        (isMarkedCode(input) && shows(input, false) && shows(parentOf(input) ?? input)));
    return (look.fields = inputs.filter(isUsable).slice(0, MOST.fields));
  }

  /** @param {HTMLInputElement} input */
  const markOf = (input) => (input.getAttribute('autocomplete') ?? '').toLowerCase();
  /** @param {HTMLInputElement} input */
  const isMarkedCode = (input) => markOf(input).includes('one-time-code');
  /** @param {HTMLInputElement} input */
  const nameOf = (input) => words(input.name, input.id, probe.labelOf(input));
  /** @param {HTMLInputElement} input */
  const formOf = (input) => fields().filter((other) => other.form === input.form);

  /** @param {HTMLInputElement} input */
  function asksForCode(input) {
    const form = formOf(input);
    if (form.length === MOST.fields && !isMarkedCode(input)) return false;
    const name = nameOf(input);
    if (OTHER_CODE.test(name) || form.some((other) => /\bcc-/.test(markOf(other)))) return false;
    const isNamed = /\b(code|token|pin|passcode)\b/.test(name);
    if (isMarkedCode(input)) {
      // Sites also put this mark on any field, to turn autofill off.
      const isShort = input.maxLength > 0 && input.maxLength <= 10;
      return isShort || isNamed || CODE.test(name) || form.length === 1;
    }
    if (CODE.test(name)) {
      return !form.some((other) => /\b(card|expir\w+)\b/.test(nameOf(other)));
    }
    const boxes = form.length <= 12 ? probe.boxesOf(input) : 0;
    if (boxes < 4 && !(isNamed && form.length <= 2)) return false;
    const text = `${titles().join(' ')} ${textAround(input)}`;
    if (CODE.test(text) || CODE_WAS_SENT.test(text)) return true;
    return boxes >= 4 && /\b(code|verify)\b/.test(text) && !OTHER_CODE.test(text);
  }

  /** @param {HTMLInputElement} input */
  function asksToSignIn(input) {
    const form = formOf(input);
    const isPassword = input.type === 'password';
    if (!isPassword && form.length > 1) return false;
    const isSignInPage = titles().some((title) => SIGN_IN.test(title));
    const isAside = input.closest(FURNITURE) && !input.closest('dialog, [role=dialog]');
    if (isAside && !isSignInPage) return false;
    const scope = input.form ?? /** @type {Document} */ (input.getRootNode());
    const captions = [...scope.querySelectorAll('button, [type=submit], h1, h2, legend')]
      .slice(0, MOST.fields)
      .filter((one) => one.closest(FURNITURE) === input.closest(FURNITURE))
      .map((one) => words(one.textContent || one.getAttribute('value')));
    const saysSignIn = captions.some((caption) => SIGN_IN.test(caption));
    if (!saysSignIn && captions.some((caption) => SIGN_UP.test(caption))) return false;
    const name = nameOf(input);
    if (!isPassword) {
      // The first step of a sign-in that asks for the password later.
      const isIdentifier = input.type === 'email' || IDENTIFIER.test(`${markOf(input)} ${name}`);
      if (!isIdentifier || isSignInPage) return isIdentifier;
      // In German one word is for signing in and for subscribing.
      return saysSignIn && !textAround(input).includes('newsletter');
    }
    if (asksForCode(input) || form.filter((other) => other.type === 'password').length > 1) {
      return false;
    }
    if (saysSignIn || markOf(input).includes('current-password')) return true;
    const isOther = markOf(input).includes('new-password') || OTHER_SECRET.test(name);
    return !isOther && (form.length <= 2 || isSignInPage);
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
    const text = words(document.body?.innerText).trim();
    if (!text && look.roots.size === 1 && !all('img, canvas, iframe').some((one) => shows(one))) {
      return true;
    }
    const spins = all(SPINNER).some((spinner) => shows(spinner) && isInView(spinner));
    return text.length < 600 && (spins || BETWEEN_STEPS.test(text));
  }

  /** @param {number} id @param {boolean} thorough */
  probe.questions.walls ??= (id, thorough) => {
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
    const walls = [];
    for (const rule of RULES) {
      const element = search(rule);
      if (!element) continue;
      if (rule.alone) return { address: origin, walls: [{ kind: rule.kind, inView: true }] };
      walls.push({ kind: rule.kind, inView: isInView(element) });
    }
    const frames = shown
      .filter((one) => !RULES.some((rule) => !rule.passed && rule.frame?.test(one.src)))
      .sort((a, b) => Number(isInView(b)) - Number(isInView(a)))
      .slice(0, MOST.frames)
      .map((one) => ({ id: probe.inside(one, 1000).frame, inView: isInView(one) }))
      .filter((frame) => frame.id);
    return {
      address: origin,
      walls,
      passed: RULES.filter((rule) => rule.passed?.()).map((rule) => rule.kind),
      frames,
      loading: document.readyState !== 'complete',
      unfinished: thorough && isUnfinished(),
    };
  };
  return probe;
})(/** @type {any} */ (globalThis).handback);
