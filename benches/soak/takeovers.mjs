// An agent's own handoffs, and the faults that end them.
import assert from 'node:assert/strict';
import { openSeat } from '../../tests/support/seat.mjs';

async function seated({ url }) {
  const seat = await openSeat(url);
  await seat.next('hello');
  return seat;
}

/** Each has its share, and returns the outcome that it must lead to. */
const faults = ({ proxy, direct }) => [
  [30, ({ handoffId }) => proxy.answer(handoffId).then(() => 'resolved')],
  [15, ({ handoffId }) => proxy.answer(handoffId, 'aborted').then(() => 'aborted')],
  [15, ({ agent }) => agent.send('Handoff.cancel').then(() => 'cancelled')],
  [10, () => 'timeout', { timeoutMs: 20 }],
  [
    10,
    ({ handoffId }) => proxy.answer(handoffId, 'denied').then(() => 'denied'),
    { mode: 'approval', action: 'Pay' },
  ],
  [
    5,
    async ({ targetId }) => {
      const { json } = await proxy.operator.post('/api/handoffs', { reason: 'Mine', targetId });
      assert.ok(json.handoffId, json.message);
      await proxy.answer(json.handoffId);
      return 'cancelled';
    },
  ],
  [
    5,
    async ({ agent, handoffId }) => {
      agent.socket.terminate();
      return (await proxy.answer(handoffId)).outcome === 'resolved' && 'resolved';
    },
  ],
  [
    5,
    async (handoff) => {
      const seat = await seated(handoff);
      seat.key('Shift', 'down');
      await seat.pictured();
      seat.socket.terminate();
      return (await proxy.answer(handoff.handoffId, 'aborted')).outcome;
    },
  ],
  [4, async (handoff) => (await (await seated(handoff)).answer()).outcome],
  [
    1,
    ({ targetId }) => direct.send('Target.closeTarget', { targetId }).then(() => 'disconnected'),
    {},
    true,
  ],
];

export function takeoverEpisodes(soak) {
  const episode = (fault, options, inNewTab) => async (agent, ownTab) => {
    const { browserContextId } = ownTab;
    const { targetId } = inNewTab
      ? await soak.direct.send('Target.createTarget', { url: '', browserContextId })
      : ownTab;
    const raised = await agent.send('Handoff.raise', { reason: 'Soak', targetId, ...options });
    await soak.ends(raised, await fault({ ...raised, agent }));
  };
  return faults(soak).map(([share, ...fault]) => [share, episode(...fault)]);
}
