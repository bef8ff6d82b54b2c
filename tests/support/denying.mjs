// Pauses each action at each of its commands in turn, on a new page, and denies. Nothing may reach
// the page from then on, and the agent's next work must.
import assert from 'node:assert/strict';
import { startSite, within } from './index.mjs';
import { startRig } from './pausing.mjs';
import { FORM } from './stepping.mjs';

export const { proxy, direct } = await startRig();
const site = await startSite({
  '/': FORM,
  // The page in the frame is another site's, so it reports by message.
  '/framed': (request) => `${FORM}<iframe src="${request.query.get('at')}/frame"></iframe>
    <script>onmessage = ({ data }) => acts.push(data)</script>`,
  '/frame': `<button id=pay onclick="top.postMessage('click pay', '*')">Pay</button>
    <input id=card oninput="top.postMessage('input card', '*')">`,
});
/** How long a Puppeteer locator goes on trying after the denial. */
const TRYING_MS = 600;
let pages = 0;

export async function denyAtEachStep(t, stepper, newPage, action, path = '/') {
  const refusedAt = [];
  for (let step = 1; ; step++) {
    const page = await newPage();
    const url = `${site.url}${path}?at=${site.crossUrl}&page=${++pages}`;
    await page.goto(url);
    const { targetInfos } = await direct.send('Target.getTargets');
    const { targetId } = targetInfos.find((target) => target.url === url);
    const watcher = await direct.attach(targetId);
    const stopped = stepper.stopAt(step);
    const timeout = new AbortController();
    const failed = action(page, { signal: timeout.signal }).then(
      () => false,
      () => true,
    );
    const method = await Promise.race([stopped, failed.then(() => undefined)]);
    if (!method) {
      stepper.go();
      assert.equal(await failed, false, 'it works when nothing pauses it');
      await page.close();
      break;
    }
    const body = { targetId, reason: 'May it?', mode: 'approval', action: 'Do it' };
    const { handoffId } = (await proxy.operator.post('/api/handoffs', body)).json;
    const before = await watcher.evaluate('acts');
    stepper.go();
    await proxy.answer(handoffId, 'denied');
    setTimeout(() => timeout.abort(), TRYING_MS);
    const where = `at command ${step}, ${method}`;
    if (await within(failed, `the action to end ${where}`)) refusedAt.push(step);
    else assert.notDeepEqual(before, [], `neither done nor failed ${where}`);

    // Puppeteer takes its button for pressed if the release fails.
    await page.mouse.reset?.();
    await page.locator('#other').click();
    assert.equal(await page.title(), 'Form');
    const after = await watcher.evaluate('acts');
    const isKnown = (act, at) => before[at] === act;
    const news = after.filter((act, at) => !isKnown(act, at));
    assert.deepEqual(news, ['click other'], where);
    await page.close();
  }
  assert.ok(refusedAt.length > 0);
  t.diagnostic(`refused at commands ${refusedAt}`);
}
