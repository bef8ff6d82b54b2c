// A form's button, and its other ways on: links, further buttons and checkboxes.
((/** @type {any} */ probe) => {
  const { plain, words, keyOf } = probe;
  const { classify, labelOf, parentOf } = probe.fields;
  const { all, FURNITURE } = probe.walls;
  const { holds, inPageOrder, lineage, isShown } = probe.forms;
  const BUTTONS =
    'button, input[type=submit], input[type=button], input[type=image], [role=button]';
  const CHECKBOXES = 'input[type=checkbox], [role=checkbox], [role=switch]';
  const MOST = { controls: 60, choices: 8, label: 80, drawnLabel: 20, textBeside: 400 };

  /** The words on a control, also where a web component passes them in. @param {any} control */
  function captionOf(control) {
    const host = control.getRootNode().host;
    const own = control.localName === 'input' ? control.value || control.alt : control.innerText;
    const slotted = control.querySelector('slot') && host?.innerText;
    const isBareSubmit = control.matches('input[type=submit]') && 'Submit';
    const texts = [own, slotted, control.getAttribute('aria-label'), control.title, isBareSubmit];
    const text = texts.find((one) => one && /[\p{L}\p{N}]/u.test(one)) || '';
    return text.replace(/\s+/g, ' ').trim().slice(0, MOST.label);
  }

  /** @param {Element} scope @param {string} selector @returns {any[]} */
  const within = (scope, selector) =>
    all(selector)
      .filter((/** @type {any} */ one) => one.form === scope || holds(scope, one))
      .slice(0, MOST.controls)
      .sort(inPageOrder);

  /** @param {any} control */
  const isDisabled = (control) => control.matches(':disabled, [aria-disabled=true]');

  /** Whether its words say that it sends a form, and by no other way. @param {Element} button */
  function saysSend(button) {
    const text = plain(captionOf(button));
    return (words.signIn.test(text) || words.submit.test(text)) && !words.otherWay.test(text);
  }

  /**
   * The button that sends these fields. A form's first submit button may well be "Send it again".
   * @param {Element} scope @param {Element} last The last field.
   */
  function sendButtonOf(scope, last) {
    const asksForCode = (/** @type {Element} */ button) =>
      words.sendCode.test(plain(captionOf(button))) && classify(last).kind === 'code';
    const buttons = within(scope, BUTTONS).filter((one) => isShown(one) && !asksForCode(one));
    const follows = (/** @type {Element} */ button) => inPageOrder(last, button) < 0;
    const named = buttons.filter(saysSend);
    const submits = buttons.filter((button) => {
      const text = plain(captionOf(button));
      const isAside = words.otherWay.test(text) || words.noChoice.test(text);
      return button.form && /submit|image/.test(button.type) && !isAside && follows(button);
    });
    return (
      named.find((button) => submits.includes(button)) ??
      named.find(follows) ??
      (submits.length === 1 ? submits[0] : submits.find((one) => one.hasAttribute('type'))) ??
      drawnButtons(scope).findLast(follows)
    );
  }

  /** Links and boxes that only their words, such as "Verify", make a button of. @param {Element} scope */
  function drawnButtons(scope) {
    const candidates = [...scope.querySelectorAll('a, div, span')].slice(0, 5 * MOST.controls);
    const isOne = (/** @type {any} */ one) =>
      !one.firstElementChild &&
      one.textContent.trim().length <= MOST.drawnLabel &&
      !one.closest(`label, p, h1, h2, h3, ${BUTTONS}`) &&
      saysSend(one) &&
      isShown(one) &&
      getComputedStyle(one).backgroundColor !== 'rgba(0, 0, 0, 0)';
    return candidates.filter(isOne);
  }

  /** The form with the little that stands beside it. @param {HTMLElement} scope */
  function blockAround(scope) {
    let block = scope;
    const room = scope.innerText.length + MOST.textBeside;
    for (let above = parentOf(scope); above && above !== document.documentElement;) {
      if ((above.innerText ?? '').length > room) break;
      [block, above] = [above, parentOf(above)];
    }
    return block;
  }

  /** @param {any} box */
  const isChecked = (box) => box.checked ?? box.getAttribute('aria-checked') === 'true';

  /** A styled checkbox hides its input and shows its label. @param {any} box */
  function checkboxChoice(box) {
    const label = [...(box.labels ?? [])].find(isShown);
    if (!label && !isShown(box)) return undefined;
    const host = box.getRootNode().host;
    const texts = [label?.innerText, host?.innerText, box.innerText, parentOf(box).innerText];
    const named = box.hasAttribute('aria-label') || box.hasAttribute('aria-labelledby');
    const text = (named ? labelOf(box) : texts.find((one) => one?.trim())) ?? '';
    return { label: text.replace(/\s+/g, ' ').trim().slice(0, 200), checked: isChecked(box) };
  }

  /** @param {any} control */
  function pressChoice(control) {
    const isFurniture = lineage(control).some((/** @type {Element} */ one) =>
      one.matches(FURNITURE),
    );
    const leaves = control.target === '_blank' || /^(mailto|tel):/.test(control.href ?? '');
    if (leaves || control.closest('label, h1') || !isShown(control)) return undefined;
    const label = captionOf(control);
    if (isFurniture && !words.otherWay.test(plain(label))) return undefined;
    return words.signUp.test(plain(label)) ? undefined : { label };
  }

  /** @param {HTMLElement} scope @param {HTMLButtonElement | undefined} send */
  function choicesOf(scope, send) {
    const boxes = within(scope, CHECKBOXES);
    const others = within(blockAround(scope), `a, [role=link], ${BUTTONS}`);
    const choices = [];
    const labels = new Set(['', send && captionOf(send)]);
    for (const control of [...boxes, ...others]) {
      const isAnothers =
        control.form && send?.form && control.form !== send.form && saysSend(control);
      if (control === send || isAnothers || isDisabled(control)) continue;
      const choice = boxes.includes(control) ? checkboxChoice(control) : pressChoice(control);
      if (!choice || labels.has(choice.label)) continue;
      if (!('checked' in choice) && words.noChoice.test(plain(choice.label))) continue;
      if (words.reveal.test(plain(choice.label))) continue;
      labels.add(choice.label);
      choices.push({ key: keyOf(control), ...choice });
    }
    return choices.slice(0, MOST.choices);
  }

  Object.assign(probe.forms, {
    BUTTONS,
    ...{ blockAround, captionOf, choicesOf, isChecked, isDisabled, saysSend, sendButtonOf, within },
  });
})(/** @type {any} */ (globalThis).handback);
