// Whether a person would see a field and could reach it. What they would not is a decoy, set for
// bots or for password managers, and is never offered or filled.
((/** @type {any} */ probe) => {
  const { classify, parentOf, markOf, labelOf } = probe.fields;
  const { shows, isInView, ancestors } = probe.walls;
  const FAINTEST = 0.1;
  /** A page that is too wide for its window has no field this many pixels beyond it. */
  const FAR_OFF = 600;
  /** Nor is anything placed this far below its own place. */
  const FAR_DOWN = 5000;
  const CLEAR = 'rgba(0, 0, 0, 0)';
  const CLIPPED =
    /^(rect\((-?[01]px,? ?){4}\)|inset\((50|100)%|circle\(0|polygon\((0px 0px,? ?)+\))/;
  const TRAP = /leave (this )?(field |input |box )?(blank|empty)|do not fill|honey ?pot/i;

  /** Like `contains`, through shadow roots. @param {Element} outer @param {Element} inner */
  const holds = (outer, inner) => outer === inner || [...ancestors(inner)].includes(outer);

  /** Sorts elements as the page has them, through shadow roots. @type {(a: any, b: any) => number} */
  function inPageOrder(a, b) {
    /** @type {(element: any) => Element[]} */
    const hostsOf = (element) => (element ? [...hostsOf(element.getRootNode().host), element] : []);
    const [first, second] = [hostsOf(a), hostsOf(b)];
    const at = first.findIndex((element, level) => element !== second[level]);
    if (at < 0 || !second[at]) return first.length - second.length;
    return first[at].compareDocumentPosition(second[at]) & Node.DOCUMENT_POSITION_FOLLOWING
      ? -1
      : 1;
  }

  /** @param {Element} element */
  const lineage = (element) => [element, ...ancestors(element)];

  /** @param {Element} element */
  function opacityOf(element) {
    const { opacity, filter, maskImage } = getComputedStyle(element);
    const isMaskedOut =
      /^[\w-]*gradient/.test(maskImage) && !/rgba?\(/.test(maskImage.replaceAll(CLEAR, ''));
    return isMaskedOut ? 0 : Number(opacity) * Number(/opacity\((.+?)\)/.exec(filter)?.[1] ?? 1);
  }

  /** @param {Element} element */
  const isFaint = (element) =>
    lineage(element).reduce((all, one) => all * opacityOf(one), 1) < FAINTEST;

  /** It has no ink at all. A code's field may be so, over drawn boxes. @param {HTMLInputElement} input */
  function isUnpainted(input) {
    const { color, backgroundColor, borderBottomWidth, borderBottomColor } =
      getComputedStyle(input);
    const hasBorder = borderBottomWidth !== '0px' && borderBottomColor !== CLEAR;
    const isClear = color === CLEAR && backgroundColor === CLEAR && !hasBorder;
    return isClear && input.maxLength !== 1 && !['code', 'pin'].includes(classify(input).kind);
  }

  /** Hidden by other means than `shows` knows. @param {Element} element */
  function isTuckedAway(element) {
    const box = element.getBoundingClientRect();
    if (box.left + scrollX >= innerWidth + FAR_OFF) return true;
    return lineage(element).some((one) => {
      const style = getComputedStyle(one);
      if (one.matches('[aria-hidden=true], [inert]')) return true;
      if (CLIPPED.test(style.clip) || CLIPPED.test(style.clipPath)) return true;
      if (style.position === 'absolute' && parseFloat(style.top) >= FAR_DOWN) return true;
      if (one === element || one.matches('html, body')) return false;
      const edge = one.getBoundingClientRect();
      const isBeside = box.left >= edge.right || box.right <= edge.left;
      const isBeyond = box.top >= edge.bottom || box.bottom <= edge.top;
      const cuts = (/** @type {string} */ overflow) => /hidden|clip/.test(overflow);
      return (isBeside && cuts(style.overflowX)) || (isBeyond && cuts(style.overflowY));
    });
  }

  /**
   * What lies on a field: nothing, a banner or a dialog that a person could close, or a part of
   * the page itself.
   * @param {any} input @returns {'nothing' | 'overlay' | 'page'}
   */
  function coverOf(input) {
    const box = input.getBoundingClientRect();
    const points = [0.5, 0.1, 0.9].map((at) => [box.x + at * box.width, box.y + box.height / 2]);
    const hits = points.map(([x, y]) => input.getRootNode().elementFromPoint(x, y)).filter(Boolean);
    const isSunken = lineage(input).some((one) => Number(getComputedStyle(one).zIndex) < 0);
    // A floating label or an icon leaves a field in sight.
    const isSeeThrough = (/** @type {any} */ hit) =>
      hit === input ||
      hit.closest('label')?.control === input ||
      (!isSunken &&
        !holds(hit, input) &&
        !hit.matches('input, :has(input)') &&
        hit.offsetHeight <= 2 * box.height &&
        getComputedStyle(hit).backgroundColor === CLEAR);
    if (!hits.length || hits.some(isSeeThrough)) return 'nothing';
    const floats = (/** @type {Element} */ one) =>
      /fixed|sticky/.test(getComputedStyle(one).position) && !holds(one, input);
    if (lineage(hits[0]).some(floats) || document.querySelector('dialog:modal')) return 'overlay';
    // It may only be scrolled out of a pane.
    const hasScrolledOff = (/** @type {Element} */ pane) =>
      /auto|scroll/.test(getComputedStyle(pane).overflowY) &&
      (box.bottom > pane.getBoundingClientRect().bottom ||
        box.top < pane.getBoundingClientRect().top);
    return [...ancestors(input)].some(hasScrolledOff) ? 'nothing' : 'page';
  }

  /**
   * `drawn` is a code field that cannot be seen itself, over or under the boxes that stand for it.
   * @param {HTMLInputElement} input @returns {'plain' | 'drawn' | 'overlaid' | 'decoy'}
   */
  function sightOf(input) {
    if (!shows(input, false) || isTuckedAway(input) || TRAP.test(labelOf(input))) return 'decoy';
    if (isUnpainted(input)) return 'decoy';
    const cover = isInView(input) ? coverOf(input) : 'nothing';
    if (cover !== 'page' && !isFaint(input)) return cover === 'overlay' ? 'overlaid' : 'plain';
    const around = parentOf(input);
    const isDrawn = markOf(input).includes('one-time-code') && shows(around) && !isFaint(around);
    return isDrawn && cover !== 'overlay' ? 'drawn' : 'decoy';
  }

  /** Whether a button, a link or a line of text is there for a person. @param {Element} element */
  const isShown = (element) => shows(element) && !isTuckedAway(element) && !isFaint(element);

  /** @param {Element} frame */
  const isCoveredFrame = (frame) =>
    shows(frame) && (!isShown(frame) || (isInView(frame) && coverOf(frame) !== 'nothing'));

  probe.forms = { holds, inPageOrder, lineage, sightOf, isShown, isCoveredFrame };
})(/** @type {any} */ (globalThis).handback);
