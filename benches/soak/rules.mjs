// Requests and commands that rules allow, deny and ask about. Each has a tag of its own, by which the
// site or the page tells how often it arrived.
import assert from 'node:assert/strict';
import { POLICY_DENIED } from '../../tests/support/guarded.mjs';

export const policy = ({ url }) => [
  {
    name: 'small',
    request: { method: 'POST', url: `${url}/pay`, body: { amount: { 'at-most': 50 } } },
    then: 'allow',
  },
  { name: 'payments', request: { method: 'POST', url: `${url}/pay` }, then: 'ask' },
  { name: 'no-admin', request: { url: `${url}/admin` }, then: 'deny' },
  { name: 'reading', command: 'DOM.getDocument', then: 'allow' },
  { name: 'no-dom', command: 'DOM.*', then: 'deny' },
  { name: 'typing', command: 'Input.insertText', then: 'ask' },
];

/** Each answers an ask, and returns the outcome that it must have. */
const answers = ({ proxy }) => {
  const answer = ({ handoffId }, outcome) =>
    proxy.operator.post(`/api/handoffs/${handoffId}/answer`, { outcome });
  async function race(ask, outcomes) {
    const replies = await Promise.all(outcomes.map((outcome) => answer(ask, outcome)));
    return replies.find(({ status }) => status === 200).json.outcome;
  }
  return [
    (ask) => race(ask, ['approved']),
    (ask) => race(ask, ['denied']),
    (ask) => race(ask, ['approved', 'approved']),
    (ask) => race(ask, ['approved', 'denied']),
    ({ handoffId }) => proxy.operator.delete(`/api/handoffs/${handoffId}`).then(() => 'cancelled'),
  ];
};

export function ruleEpisodes(soak) {
  const { proxy, site, pick } = soak;
  /** How often the site must get each tag. */
  const due = new Map();
  const decided = { small: 0, 'no-admin': 0, 'no-dom': 0 };
  let tags = 0;

  /** Resolves with whether the page got an answer. */
  function post(tab, path, amount, tag) {
    const options = `{ method: 'POST', body: new URLSearchParams({ amount: ${amount} }),
      signal: (window.paying = new AbortController()).signal }`;
    return tab.evaluate(`fetch('${path}?${tag}', ${options}).then(() => true, () => false)`);
  }

  const settled = (rule, path, arrives) => async (_, tab) => {
    const tag = `t${++tags}`;
    due.set(tag, Number(arrives));
    decided[rule]++;
    assert.equal(await post(tab, path, 5, tag), arrives, rule);
  };

  /** Ends the tab's ask, and returns whether it was approved. */
  async function decide(tab, end) {
    const ask = await proxy.pending((one) => one.rule && one.targetId === tab.targetId);
    const outcome = await end(ask);
    await soak.ends(ask, outcome);
    return outcome === 'approved';
  }

  const asked = (end) => async (agent, tab) => {
    const tag = `t${++tags}`;
    const paying = post(tab, '/pay', 900, tag);
    paying.catch(() => {});
    const isApproved = await decide(tab, (ask) => end(ask, agent, tab));
    due.set(tag, Number(isApproved));
    assert.equal(await paying, isApproved, 'the page is answered only after an approval');
  };
  const anyAnswer = (ask) => pick(answers(soak))(ask);

  async function withSession(agent, tab, use) {
    const page = await agent.attach(tab.targetId);
    await use(page);
    await agent.send('Target.detachFromTarget', { sessionId: page.sessionId });
  }

  const settledCommands = (agent, tab) =>
    withSession(agent, tab, async (page) => {
      const { root } = await page.send('DOM.getDocument');
      const { nodeId } = root.children.at(-1);
      decided['no-dom']++;
      await assert.rejects(page.send('DOM.removeNode', { nodeId }), POLICY_DENIED);
      assert.ok(await tab.evaluate('!!document.documentElement'));
    });

  const askedCommand = (agent, tab) =>
    withSession(agent, tab, async (page) => {
      await tab.evaluate(`note.value = ''; note.focus()`);
      const typing = Promise.allSettled([page.send('Input.insertText', { text: 'x' })]);
      const isApproved = await decide(tab, anyAnswer);
      const [{ reason }] = await typing;
      if (!isApproved) assert.match(reason.message, POLICY_DENIED);
      assert.equal(await tab.evaluate('note.value'), isApproved ? 'x' : '', reason);
    });

  const episodes = [
    [8, settled('small', '/pay', true)],
    [8, settled('no-admin', '/admin', false)],
    [14, asked(anyAnswer)],
    [2, asked((ask, agent) => (agent.socket.terminate(), anyAnswer(ask)))],
    [2, asked((_, __, tab) => tab.evaluate('paying.abort()').then(() => 'cancelled'))],
    [4, settledCommands],
    [8, askedCommand],
  ];

  /** `activities` are the history's. */
  function check(activities) {
    const got = new Map([...due.keys()].map((tag) => [tag, 0]));
    for (const { url } of site.requests.filter(({ method }) => method === 'POST')) {
      const [, tag] = url.split('?');
      got.set(tag, got.get(tag) + 1);
    }
    assert.deepEqual(got, due, 'each allowed or approved request arrives once, and no other');
    for (const [rule, count] of Object.entries(decided)) {
      const stored = activities.filter((one) => one.rule === rule);
      assert.equal(stored.length, count, `${rule} in the history`);
    }
    return { requests: due.size, arrived: [...due.values()].filter(Boolean).length };
  }
  return { episodes, check };
}
