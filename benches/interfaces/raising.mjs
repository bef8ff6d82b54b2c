// Each kind of client: connecting, raising in each dialect, and waiting out another agent's handoff.
import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import { connectCdp } from '../../tests/support/cdp.mjs';
import { nextMessage, now, timed } from '../clock.mjs';
import { EVERY_CALLER, each, startCallers } from './callers.mjs';

/** Long enough for a caller to start, and to find that the tab is taken. */
const TIME_TO_WAIT_MS = 300;
const rows = (count) => '<p><a href="#">A link</a> and <b>some</b> words'.repeat(count);

/** Hands the next handoff back as soon as the feed has it. */
export async function answerNext(proxy, outcome) {
  const { handoff } = JSON.parse(await nextMessage(proxy.feed, '"outcome":"pending"'));
  return proxy.answer(handoff.handoffId, outcome);
}

export async function timeRaising(world, table) {
  const proxy = await world.startSidecar();
  const callers = await startCallers(proxy);

  // More than this overflows Chromium's own queue, which then drops them for a second or more.
  for (const count of [1, 8]) {
    const connect = (url) => async () => {
      const agents = [];
      async function arrive() {
        const agent = await connectCdp(url);
        agents.push(agent);
        await agent.send('Browser.getVersion');
      }
      const time = await timed(() => Promise.all(Array.from({ length: count }, arrive)));
      await Promise.all(agents.map((agent) => agent.close()));
      return time;
    };
    await table.row(`${count} connecting at once`, {
      direct: connect(world.near.wsUrl),
      CDP: connect(proxy.wsUrl),
    });
  }

  for (const elements of [30, 30_000]) {
    await world.withPage(proxy.cdp, rows(elements / 3), async (page) => {
      const { socket } = proxy.cdp;
      const answered = (raise) => timed(() => Promise.all([answerNext(proxy), raise()]));
      const { sessionId } = await proxy.cdp.send('Target.attachToTarget', {
        targetId: page.targetId,
      });
      const message = JSON.stringify({
        id: 1,
        method: 'Handoff.raise',
        params: { reason: 'Help' },
      });
      await table.row(`Raising and being handed back, ${elements} elements`, {
        ...each(EVERY_CALLER, (name) =>
          callers.use(name, page, ({ raise }) =>
            answered(async () =>
              assert.equal((await raise({ reason: 'Help' })).outcome, 'resolved'),
            ),
          ),
        ),
        wrapped: () =>
          answered(() =>
            Promise.all([
              nextMessage(socket, 'Handoff.ended'),
              proxy.cdp.send('Target.sendMessageToTarget', { sessionId, message }),
            ]),
          ),
        Cloudflare: () =>
          answered(() =>
            Promise.all([
              nextMessage(socket, 'Cloudflare.handoffComplete'),
              page.send('Cloudflare.handoff', { instructions: 'Help' }),
            ]),
          ),
      });

      /** From the end of another's handoff until `ensure` has found no wall. */
      async function afterAnother(ensure) {
        const { handoffId } = await page.send('Handoff.raise', { reason: 'Mine' });
        const ended = ensure().then(now);
        await delay(TIME_TO_WAIT_MS);
        await proxy.answer(handoffId);
        const handedBack = now();
        return (await ended) - handedBack;
      }
      const detect = () => page.send('Handoff.detect');
      await table.row(`Going on after another's handoff, ${elements} elements`, {
        CDP: () => afterAnother(() => page.send('Handoff.wait').then(detect)),
        ...each(['CLI', 'Node', 'Python'], (name) =>
          callers.use(name, page, ({ ensure }) => afterAnother(ensure)),
        ),
      });
    });
  }
  await Promise.all([callers.stop(), proxy.stop()]);
}
