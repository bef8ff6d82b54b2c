// Finds the sign-in, code or card form of one document, and describes it. See form.rs.
//
// What a field is for is fields.js's to say, and whether it stands in the way is walls.js's. Half a
// form is worse than none, as the picture always works, so a doubtful one is not offered.
((/** @type {any} */ probe) => {
  /**
   * @typedef {object} Part One field as a person sees it.
   * @property {HTMLInputElement[]} inputs One, or all its boxes.
   * @property {string} kind
   * @property {boolean} [guess]
   * @property {string} sight
   */
  const { plain, words, keyOf, fieldOf } = probe;
  const { markOf, labelOf, ownLabelOf, boxesOf, classify, textAround, textBefore } = probe.fields;
  const { fields, keepFields, asksForCode, asksToSignIn, all, isInView } = probe.walls;
  const { forms } = probe;
  const { holds, inPageOrder, lineage, sightOf, isShown, within } = forms;
  const MOST = { fields: 5, cardFields: 12, plainFields: 2, value: 320, frames: 24 };

  /** @param {Part} part */
  const isCard = (part) => part.kind.startsWith('card_');
  /** @param {Part} part */
  const isPlain = (part) => part.kind === 'text' || part.kind === 'username';

  /** @param {Element} input @param {string} selector @returns {HTMLElement | undefined} */
  const around = (input, selector) =>
    lineage(input).find((/** @type {Element} */ one) => one.matches(selector));

  /** @param {Part} part */
  const ownerOf = ({ inputs: [input] }) =>
    input.form ?? around(input, `form, ${probe.walls.DIALOG}, ${probe.walls.FURNITURE}`);

  /** @param {HTMLInputElement} input */
  const isSearch = (input) =>
    input.type === 'search' ||
    (classify(input).kind === 'text' && words.search.test(plain(labelOf(input), input.name)));

  /** The fields that a person sees, in order, with split boxes joined. @returns {Part[]} */
  function partsOfPage() {
    const seen = fields()
      .map((/** @type {HTMLInputElement} */ input) => ({ input, sight: sightOf(input) }))
      .filter((/** @type {any} */ { sight }) => sight !== 'decoy')
      .sort((/** @type {any} */ a, /** @type {any} */ b) => inPageOrder(a.input, b.input));
    /** @type {Part[]} */
    const parts = [];
    for (const { input, sight } of seen) {
      const last = parts.at(-1);
      if (last?.inputs.includes(input) || isSearch(input)) continue;
      const inputs = boxesOf(input);
      // Boxes that each have a shadow root cannot see one another.
      const isLoneBox = inputs.length === 1 && input.maxLength === 1;
      if (isLoneBox && last?.inputs.every((box) => box.maxLength === 1)) last.inputs.push(input);
      else parts.push({ inputs, sight, ...classify(input) });
    }
    const hasPlainCode = parts.some(({ kind, sight }) => kind === 'code' && sight === 'plain');
    const isWhole = (/** @type {Part} */ { inputs, sight }) =>
      sight === 'drawn'
        ? !hasPlainCode
        : inputs.length === 1 || inputs.every((box) => sightOf(box) !== 'decoy');
    const real = parts.filter(isWhole);
    keepFields(real.flatMap((part) => part.inputs));
    return real;
  }

  /** Without a `<form>`, a button such as "Subscribe" is where one form ends. @param {Part[]} parts */
  function groupsOf(parts) {
    const ends = (/** @type {Element} */ button) =>
      forms.saysSend(button) || words.signUp.test(plain(forms.captionOf(button)));
    const isLoose = parts.some((part) => !ownerOf(part));
    const buttons = isLoose ? within(document.body, forms.BUTTONS).filter(ends) : [];
    const keyOfGroup = (/** @type {Part} */ part) =>
      ownerOf(part) ??
      buttons.filter((/** @type {Element} */ one) => inPageOrder(one, part.inputs[0]) < 0).length;
    /** @type {Map<unknown, Part[]>} */
    const groups = new Map();
    for (const part of parts) {
      const key = keyOfGroup(part);
      groups.set(key, [...(groups.get(key) ?? []), part]);
    }
    return [...groups.values()];
  }

  /** The form, or else the least that holds the fields and a button. @param {Part[]} group */
  function scopeOf(group) {
    const inputs = group.flatMap((part) => part.inputs);
    const holdsAll = (/** @type {Element} */ one) => inputs.every((input) => holds(one, input));
    const candidates = lineage(inputs[0]).slice(1).filter(holdsAll);
    const hasButton = (/** @type {Element} */ one) => forms.sendButtonOf(one, inputs.at(-1));
    const owner = ownerOf(group[0]);
    if (owner && hasButton(owner)) return owner;
    const near = candidates.slice(0, candidates.indexOf(forms.blockAround(candidates[0])) + 1);
    return near.find(hasButton) ?? owner ?? candidates[0];
  }

  /** @param {Part} part */
  const isRecoveryCode = ({ kind, inputs: [input] }) =>
    ['key', 'code'].includes(kind) &&
    words.recovery.test(plain(labelOf(input) || textBefore(input), input.name));

  /** Whether these fields are a step of a sign-in, or a whole card. @param {Part[]} group */
  function isWanted(group) {
    const has = (/** @type {string} */ kind) => group.some((part) => part.kind === kind);
    if (group.some(isCard)) {
      const isWhole = has('card_number') ? has('card_expiry') : has('card_code');
      return isWhole && group.length <= MOST.cardFields;
    }
    const others = group.filter((part) => part.kind === 'text');
    if (group.length > MOST.fields || others.length > MOST.plainFields) return false;
    if (group.some(({ inputs: [input] }) => asksForCode(input) || asksToSignIn(input))) return true;
    if (group.length > 1) return false;
    // A lone "Code" is one to sign in with if its button says "Verify", and not if it says "Apply".
    const [part] = group;
    const mayBeCode = part.kind === 'code' || isRecoveryCode(part);
    if (!mayBeCode) return false;
    const send = forms.sendButtonOf(scopeOf(group), part.inputs.at(-1));
    const isRow = part.inputs.length >= 4 && words.code.test(textAround(part.inputs[0]));
    return send ? forms.saysSend(send) : isRow;
  }

  /** Whether it also asks for something that only the picture can give. @param {Element} scope */
  function needsMore(scope) {
    const isOpen = (/** @type {any} */ control) => {
      if (control.type === 'radio') return !scope.querySelector('[type=radio]:checked');
      const isExpiry = /exp|month|year/.test(plain(markOf(control), control.name, control.id));
      return !control.value || (control.localName === 'select' && isExpiry);
    };
    const others =
      'select, textarea, input:is([type=radio], [type=file], [type=date], [type=month])';
    return within(scope, others).some(
      (/** @type {any} */ one) => !one.disabled && isShown(one) && isOpen(one),
    );
  }

  /** Some pages unlock a password only when it is touched. @param {Element} scope @param {Part[]} group */
  function hasLockedField(scope, group) {
    const isOffered = (/** @type {any} */ input) =>
      group.some((part) => part.inputs.includes(input));
    return within(scope, 'input[readonly], input[type=password]:disabled').some(
      (/** @type {any} */ one) => !one.value && isShown(one) && !isOffered(one),
    );
  }

  /** What a person reads beside it, which a placeholder or a name is only at a pinch. */
  function labelFor(/** @type {Part} */ { inputs }) {
    const [input] = inputs;
    const group = around(input, 'fieldset, [role=group]');
    const ofGroup = group && (ownLabelOf(group) || group.querySelector('legend')?.innerText);
    // The label of a first box is often "Digit 1".
    const own = inputs.length > 1 && inputs.slice(1).some(ownLabelOf) ? '' : ownLabelOf(input);
    const slotted = input.labels?.[0]?.querySelector('slot')?.assignedNodes({ flatten: true });
    const texts = [
      own,
      slotted?.map((node) => node.textContent).join(' '),
      inputs.length > 1 ? ofGroup : input.placeholder,
      textBefore(input),
      input.title,
    ];
    const label = texts.find((text) => /\p{L}/u.test(text ?? '')) ?? '';
    return label
      .replace(/\s+/g, ' ')
      .replace(/ ?[*:]+ ?$/, '')
      .trim()
      .slice(0, 120);
  }

  /** A box may have room for the whole code, so that it can be pasted. @param {Part} part */
  function limitsOf({ inputs, kind }) {
    const isRow = inputs.length >= 4 && ['code', 'pin'].includes(kind);
    const isNarrow = (/** @type {HTMLElement} */ box) => box.offsetWidth < 2 * box.offsetHeight;
    const holdsOne = (/** @type {HTMLInputElement} */ box) =>
      box.maxLength < 1 || (box.maxLength >= inputs.length && (inputs.length > 4 || isNarrow(box)));
    return inputs.map((box) => (isRow && holdsOne(box) ? 1 : box.maxLength));
  }

  /** @param {Part} part */
  function roomIn(part) {
    const limits = limitsOf(part);
    return limits.every((limit) => limit > 0) ? limits.reduce((a, b) => a + b) : undefined;
  }

  /** How many characters it must have, where the page says. @param {Part} part */
  function lengthOf(part) {
    const [input] = part.inputs;
    if (part.inputs.length > 1) return roomIn(part);
    if (input.minLength > 0 && input.minLength === input.maxLength) return input.maxLength;
    return Number(/^\^?(\\d|\[[^\]]+\])\{(\d+)\}\$?$/.exec(input.pattern)?.[2]) || undefined;
  }

  /** @param {Part} part */
  function describe(part) {
    const [input] = part.inputs;
    const value = part.inputs.map((box) => box.value).join('');
    const wantsDigits = /^\^?(\\d|\[0-9\])([*+]|\{[\d,]+\})?\$?$/.test(input.pattern);
    const isNumeric = input.inputMode === 'numeric' || ['number', 'tel'].includes(input.type);
    return {
      ids: [...new Set(part.inputs.map((box) => fieldOf(box).id))],
      kind: isRecoveryCode(part) ? 'key' : part.kind,
      label: labelFor(part),
      mark: markOf(input).slice(0, 80),
      placeholder: input.placeholder.slice(0, 80),
      inputType: input.type,
      digitsOnly: wantsDigits || (isNumeric && !input.pattern),
      length: lengthOf(part),
      maxLength: roomIn(part),
      required: input.required,
      // A mask fills an empty field with its own characters.
      filled: part.kind === 'password' ? value !== '' : /[\p{L}\p{N}]/u.test(value),
      value: isPlain(part) && value.length <= MOST.value ? value : undefined,
    };
  }

  /** @param {Part[]} group */
  function isAtHand(group) {
    const { top, bottom } = group[0].inputs[0].getBoundingClientRect();
    const isNear = top < 2 * innerHeight && bottom > -innerHeight;
    const inView = group.filter((part) => isInView(part.inputs[0]));
    const isOverlaid = inView.length > 0 && inView.every((part) => part.sight === 'overlaid');
    return isNear && !isOverlaid;
  }

  /** Of several forms, only one that has the keyboard is sure to be meant. @param {Part[]} parts */
  function chooseGroup(parts) {
    const groups = groupsOf(parts).filter((group) => isAtHand(group) && isWanted(group));
    if (groups.length <= 1) return groups[0];
    const active = probe.activeElement();
    return groups.find((group) => group.some((part) => part.inputs.includes(active)));
  }

  /** The origin that a form posts to. @param {HTMLInputElement} input @param {Element} [send] */
  function targetOf(input, send) {
    const action = send?.getAttribute('formaction') ?? input.form?.getAttribute('action') ?? '';
    return URL.parse(action, document.baseURI)?.origin ?? '';
  }

  /** The ids of the frames whose forms a person would not see. */
  const coveredFrames = () =>
    all('iframe, frame')
      .filter(forms.isCoveredFrame)
      .slice(0, MOST.frames)
      .flatMap((/** @type {Element} */ one) => probe.inside(one, 1000).frame ?? []);

  /** @param {Part[]} group */
  function formOf(group) {
    const scope = scopeOf(group);
    if (needsMore(scope) || hasLockedField(scope, group)) return undefined;
    const send = forms.sendButtonOf(scope, group.at(-1)?.inputs.at(-1));
    const inputs = group.flatMap((part) => part.inputs);
    const postsTo = targetOf(inputs[0], send);
    forms.offered = { scope, inputs, isAimedAsShown: () => targetOf(inputs[0], send) === postsTo };
    return {
      fields: group.map(describe),
      choices: forms.choicesOf(scope, send),
      button: send && { key: keyOf(send), label: forms.captionOf(send) },
      postsTo,
      heading: plain(all('h1, h2').find(isShown)?.innerText).slice(0, 200),
      ...forms.messagesOf(scope),
    };
  }

  /** @param {number} id @param {boolean} thorough Also say how a page without a form looks. */
  probe.questions.form = (id, thorough) => {
    const sighting = probe.questions.walls(id, thorough, []);
    const parts = document.body ? partsOfPage() : [];
    const group = chooseGroup(parts);
    const form = group && formOf(group);
    // Pages disable their fields while they check them.
    const lingers = forms.offered?.inputs.some(isShown) ?? false;
    return {
      ...sighting,
      ...probe.surroundings(),
      form,
      coveredFrames: coveredFrames(),
      hasCardFields: parts.some(isCard),
      unfinished: sighting.unfinished || (!form && lingers),
      refusals: thorough && !form && window === top ? forms.refusalsInPage() : [],
    };
  };
})(/** @type {any} */ (globalThis).handback);
