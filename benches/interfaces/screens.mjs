// Reads times inside the viewer and the dashboard, so that the script's own clicking is left out.
import { openViewer } from '../../tests/support/person.mjs';

/** Runs in the viewer or the dashboard. */
function stopwatch() {
  const now = () => performance.timeOrigin + performance.now();
  for (const type of ['pointerup', 'input', 'paste', 'change']) {
    addEventListener(type, () => (globalThis.inputAt = now()), true);
  }
  globalThis.whenShown = (selector, text = '') =>
    new Promise(function look(resolve) {
      const fits = (one) => one.checkVisibility() && one.textContent.includes(text);
      if ([...document.querySelectorAll(selector)].some(fits)) resolve(now());
      else setTimeout(look, 1, resolve);
    });
}

/** A person at a desktop, as from `openViewer`, whose screen is timed. */
export async function openScreen(link, options) {
  const person = await openViewer(link, options);
  const { page } = person;
  await page.addInitScript(stopwatch);
  await page.evaluate(stopwatch);
  const inputAt = () => page.evaluate('inputAt');
  const shownAt = (...what) => page.evaluate((what) => globalThis.whenShown(...what), what);
  return Object.assign(person, {
    inputAt,
    /** When an element that has `selector`, and `text` if given, is first to be seen. */
    shownAt,
    /** The ms from the last input of `act` to the time that `end` resolves with. */
    async since(act, end) {
      await act();
      return (await end) - (await inputAt());
    },
    /** The ms from opening `address` until such an element is to be seen. */
    async load(address, ...what) {
      await page.goto('about:blank');
      await page.goto(address, { waitUntil: 'commit' });
      return (await shownAt(...what)) - (await page.evaluate('performance.timeOrigin'));
    },
  });
}

export const openDashboard = (proxy) => openScreen(proxy.dashboard, { picture: false });
