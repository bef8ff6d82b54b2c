// A person who types secrets through the viewer's socket, and ways to look for them afterwards.
import { openSeat } from './seat.mjs';
import { until } from './until.mjs';

/**
 * Takes over a Playwright agent's page. `spy` is the same page, reached round handback. The person
 * types in `frame`, which is the page itself unless it is given.
 */
export async function takeOver(rig, t, agent, spy, frame = spy) {
  const seat = await openSeat((await rig.pause(t, agent)).url);
  await seat.pictured();
  const click = async (selector) => {
    const { x, y, width, height } = await frame.locator(selector).boundingBox();
    seat.click(x + width / 2, y + height / 2);
  };
  return {
    seat,
    click,
    /** Types into a field, or into split boxes from the first, and waits until the page has it. */
    async fill(selector, text, shown = text) {
      const fields = frame.locator(selector);
      await click(`${selector} >> nth=0`);
      await until(() => fields.first().evaluate((one) => one.matches(':focus')), 'the focus');
      seat.key('a', 'press', { code: 'KeyA', modifiers: 2 });
      if (text) seat.type(text);
      else seat.key('Backspace');
      const value = () => fields.evaluateAll((all) => all.map((one) => one.value).join(''));
      await until(async () => (await value()) === shown, `${selector} to be filled`);
    },
    handBack: () => seat.answer(),
  };
}

/** Every string in these CDP messages but the ids, decoded in each way that it might be. */
export function readable(texts) {
  const strings = [];
  for (const text of texts)
    JSON.parse(
      text,
      (key, value) => (
        typeof value === 'string' && !/Id$|^id$|^nodeName/.test(key) && strings.push(value),
        value
      ),
    );
  const unescaped = (text) => new URLSearchParams(`=${text.replaceAll('&', '%26')}`).get('');
  const fromHtml = (text) =>
    text.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code)).replaceAll('&amp;', '&');
  const decoded = strings.flatMap((text) => [text, Buffer.from(text, 'base64').toString()]);
  return decoded.flatMap((text) => [
    text,
    unescaped(text),
    fromHtml(text),
    text.replaceAll('\\', ''),
  ]);
}
