// A rule's approvers alone can approve it, by any path.
import assert from 'node:assert/strict';
import { createHmac, generateKeyPairSync } from 'node:crypto';
import { test } from 'node:test';
import { startTelegram } from '../support/chats.mjs';
import { post, startShop } from '../support/guarded.mjs';
import { OPERATOR_TOKEN, startHub } from '../support/hub.mjs';
import { connectCdp, startChromium, startHandback, until } from '../support/index.mjs';
import { PEM } from '../support/kubernetes.mjs';
import { linkClient, openSeat } from '../support/seat.mjs';
import { asOperator, person, policyFile, signIn, startProvider } from '../support/sign-in.mjs';

const [provider, upstream, shop] = await Promise.all([
  startProvider(),
  startChromium(),
  startShop(),
]);
const policy = policyFile({
  rules: [{ ...shop.rules[0], approvers: ['leads', 'Owner@example.com'] }],
  people: [
    { group: 'billing', role: 'responder', scope: { team: 'billing' } },
    { group: 'support', role: 'responder', scope: { team: 'support' } },
    { group: 'platform', role: 'admin' },
  ],
});
const common = { HANDBACK_POLICY: policy.path, HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN };
const keys = generateKeyPairSync('ed25519', PEM);
const TOKEN = { authorization: `Bearer ${OPERATOR_TOKEN}` };
const YES = { outcome: 'approved' };

/** People sign in at `server`, which is the sidecar itself unless there is a `hubEnv`. */
async function start(t, sidecarEnv, hubEnv, args = []) {
  const env = { ...common, HANDBACK_LABEL: 'team=billing', ...sidecarEnv };
  const proxy = await startHandback({ upstream, env, args: hubEnv ? [] : args });
  const server = hubEnv
    ? await startHub({ sidecars: [proxy], args, env: { ...common, ...hubEnv } })
    : proxy;
  const page = await (await connectCdp(proxy.wsUrl)).newPage(shop.url, { isolated: true });
  t.after(() => Promise.all([proxy.stop(), server.stop()]));
  const token = asOperator(server, TOKEN);
  async function ask() {
    const paying = post(page, '/pay');
    const asked = await until(async () => (await token.get('/api/handoffs')).json.handoffs[0]);
    return { ...asked, paying, path: `/api/handoffs/${asked.handoffId}/answer` };
  }
  return { proxy, server, token, ask };
}

/** What a hub without a key would send, which the operator token is enough to make. */
function voucher(path) {
  const claims = { person: { name: 'Boss', groups: ['leads'] }, path, until: Date.now() + 60_000 };
  const text = Buffer.from(JSON.stringify(claims)).toString('base64url');
  const tag = createHmac('sha256', OPERATOR_TOKEN).update(`person.${text}`).digest('base64url');
  return { 'x-handback-person': `${text}.${tag}.` };
}

for (const [name, sidecarEnv, hubEnv] of [
  ['a sidecar', provider.env],
  [
    'a hub with a key',
    { HANDBACK_HUB_PUBLIC_KEY: keys.publicKey },
    { ...provider.env, HANDBACK_SIGNING_KEY: keys.privateKey },
  ],
]) {
  test(`${name}: a yes counts only from an approver with a role in scope`, async (t) => {
    const chat = await startTelegram();
    const { proxy, server, token, ask } = await start(t, sidecarEnv, hubEnv, chat.args);
    const as = (...names) => signIn(server, provider, person(...names));
    const asked = await ask();
    const seatOf = ({ url }, { headers }) =>
      openSeat(url, { headers: { ...headers, authorization: `Bearer ${url.split('#')[1]}` } });
    const refused = async (reply) =>
      assert.match((await reply).json.message, /^only leads or Owner@example.com may approve/);

    const insiders = [await as('clerk', 'billing'), await as('admin', 'platform')];
    const outsiders = [await as('other', 'leads', 'support'), await as('roleless', 'leads')];
    for (const who of [token, ...insiders])
      await refused(who.post(asked.path, { ...YES, who: 'leads' }));
    await refused(token.post(asked.path, YES, voucher(asked.path)));
    for (const who of outsiders) assert.notEqual((await who.post(asked.path, YES)).status, 200);
    for (const who of [asOperator(server, {}), ...insiders, ...outsiders]) {
      await refused(linkClient(asked.url).post('/answer', YES, who.headers));
      const seat = await seatOf(asked, who);
      seat.send('takeOver');
      await seat.next('refused', ({ code }) => code === 'notApprover');
      seat.send('answer', YES);
      await seat.next('refused', ({ message }) => /Not sent: only leads/.test(message));
      seat.send('leave');
      await seat.closed;
    }
    const direct = asOperator(proxy, TOKEN);
    await refused(direct.post(`${asked.path}?chat=true`, { ...YES, by: 'channel', who: 'leads' }));
    await refused(direct.post(asked.path, YES, voucher(asked.path)));
    assert.deepEqual(Object.keys((await chat.message(/payments/)).buttons), ['Deny']);

    const lead = await as('lead', 'leads', 'billing');
    assert.equal((await lead.post(asked.path, YES)).json.who, 'lead@example.com');
    assert.equal(await asked.paying, 'Paid');
    const { whoVerified, raisedBy, labels } = await proxy.event(asked.handoffId);
    assert.deepEqual([whoVerified, raisedBy, labels], [true, 'policy', { team: 'billing' }]);

    const second = await ask();
    const seat = await seatOf(second, await as('owner', 'billing'));
    await seat.next('hello');
    await seat.answer('approved');
    assert.equal(await second.paying, 'Paid');
    await until(async () => !(await token.get('/api/handoffs')).json.handoffs.length);

    const third = await ask();
    assert.equal((await linkClient(third.url).post('/answer', { outcome: 'denied' })).status, 200);
    assert.equal(await third.paying, 'failed');
  });
}

test('through a hub without a key nobody can approve, as its token could name anyone', async (t) => {
  const { proxy, server, ask } = await start(t, {}, provider.env);
  assert.match(proxy.stderr, /nobody can approve.*--hub-public-key/);
  const { path, paying, url } = await ask();
  const lead = await signIn(server, provider, person('lead', 'leads', 'billing'));
  const link = new URL(url);
  const direct = linkClient(new URL(link.pathname + link.hash, proxy.humanUrl).href);
  for (const { status, json } of [
    await lead.post(path, YES),
    await asOperator(proxy, TOKEN).post(path, YES, voucher(path)),
    await direct.post('/answer', YES, voucher(`${link.pathname}/answer`)),
  ]) {
    assert.equal(status, 403);
    assert.match(json.message, /only with --signing-key, and --hub-public-key/);
  }
  assert.equal((await lead.post(path, { outcome: 'denied' })).json.who, 'lead@example.com');
  assert.equal(await paying, 'failed');
});

test('where nobody can sign in, nobody can approve, and the log and the refusal say why', async (t) => {
  const { proxy, token, ask } = await start(t, {});
  assert.match(proxy.stderr, /nobody can approve.*--oidc-issuer.*payments/);
  const { path, paying } = await ask();
  const { status, json } = await token.post(path, YES);
  assert.deepEqual([status, /needs --oidc-issuer/.test(json.message)], [403, true]);
  await token.post(path, { outcome: 'denied' });
  assert.equal(await paying, 'failed');
});
