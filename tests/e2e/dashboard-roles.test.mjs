// The dashboard and a link, in a real browser, for people who sign in.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inspect } from '../support/dashboard.mjs';
import { post, startShop } from '../support/guarded.mjs';
import { connectCdp, startChromium, startHandback, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { person, policyFile, startProvider } from '../support/sign-in.mjs';

const [provider, upstream, shop] = await Promise.all([
  startProvider(),
  startChromium(),
  startShop(),
]);
const rules = [{ ...shop.rules[0], approvers: ['billing-leads'] }];
const people = [
  { group: 'billing', role: 'responder', scope: { team: 'billing' } },
  { group: 'auditors', role: 'watcher' },
];
const policy = policyFile({ rules, people });
const env = { ...provider.env, HANDBACK_POLICY: policy.path, HANDBACK_LABEL: 'team=billing' };
const proxy = await startHandback({ upstream, env });
const agent = await connectCdp(proxy.wsUrl);
const newTab = () => agent.newPage(shop.url, { isolated: true });
const LEAD = person('billing-lead', 'billing', 'billing-leads');
const LOOKS = [
  ['desktop', 'light'],
  ['phone', 'dark'],
];

async function open(t, address, [device, colorScheme] = LOOKS[0]) {
  const visitor = await openViewer(address, { device, colorScheme, picture: false });
  t.after(async () => (assert.deepEqual(visitor.errors, []), await visitor.close()));
  return visitor;
}

/** Checks the screen in the light and in the dark. */
async function look(visitor, state) {
  for (const colorScheme of ['light', 'dark']) {
    await visitor.page.emulateMedia({ colorScheme });
    await inspect(visitor, `${state}-${colorScheme}`);
  }
}

async function signIn(visitor, claims, link = 'Sign in with your account') {
  provider.next = { claims };
  await visitor.use(visitor.page.getByRole('link', { name: link }));
  await visitor.reads(claims.email);
}

const controls = ({ page }, within) =>
  page
    .locator(within)
    .locator('button:visible:not(.chip), a:visible')
    .evaluateAll((all) => all.map((one) => one.ariaLabel ?? one.textContent));

for (const style of LOOKS) {
  test(`${style[0]}: each role is shown who they are, and only the buttons that they can use`, async (t) => {
    const [tab, paying] = [await newTab(), post(await newTab(), '/pay')];
    const ask = await proxy.pending(({ via }) => via === 'policy');
    await tab.send('Handoff.raise', { reason: 'The site wants a code' });
    t.after(() => tab.send('Handoff.cancel'));
    const visitor = await open(t, `${proxy.humanUrl}/?label=team=billing`, style);
    await visitor.reads('Use the operator token');
    await look(visitor, 'sign-in');

    await signIn(visitor, person('visitor', 'sales'));
    await visitor.reads('You have no role');
    await look(visitor, 'no-role');
    await signIn(visitor, person('auditor', 'auditors'), 'Switch account');
    assert.equal(visitor.page.url(), `${proxy.humanUrl}/?label=team=billing`);
    await visitor.reads('The site wants a code');
    assert.deepEqual(
      (await controls(visitor, '#queue')).filter((name) => /Take over|Review|Cancel/.test(name)),
      [],
    );
    assert.deepEqual(await controls(visitor, '#agents'), ['Watch']);
    assert.equal(await visitor.button('Open next').isVisible(), false);
    await look(visitor, 'watcher');

    policy.write({ rules, people: [{ ...people[0], group: 'auditors' }] });
    t.after(() => policy.write({ rules, people }));
    await visitor.reads('responder for team=billing');
    await visitor.use('Review');
    await visitor.reads('Only billing-leads may approve this');
    assert.equal(await visitor.button('Hold to approve').isVisible(), false);
    await look(visitor, 'review-not-approver');
    await visitor.use('Deny');
    assert.equal(await paying, 'failed');
    const { who, humanSeen } = await proxy.event(ask.handoffId);
    assert.deepEqual([who, humanSeen], ['auditor@example.com', true]);

    const opening = visitor.page.context().waitForEvent('page');
    await visitor.use(visitor.page.getByRole('link', { name: 'Take over' }));
    const viewer = await opening;
    await visitor.reads('auditor@example.com is on it');
    await visitor.page.bringToFront();
    await look(visitor, 'responder');
    await viewer.close();

    policy.write({ rules, people: [people[0]] });
    await visitor.reads('You have no role');
    assert.doesNotMatch(await visitor.page.content(), /The site wants a code/);
    await visitor.use('Sign out');
    await visitor.reads('Sign in with your account');
    assert.ok((await visitor.page.context().cookies()).every(({ httpOnly }) => !httpOnly));
  });

  test(`${style[0]}: an approver signs in from a link, whose token is in no address`, async (t) => {
    const paying = post(await newTab(), '/pay');
    const { url } = await proxy.pending(({ via }) => via === 'policy');
    const visitor = await open(t, url, style);
    const addresses = [];
    visitor.page.on('request', (request) => addresses.push(request.url()));
    await visitor.reads('Only billing-leads may approve this');
    await look(visitor, 'link-not-approver');
    provider.next = { claims: { ...LEAD, nonce: 'wrong' } };
    await visitor.use('Sign in to approve');
    await visitor.reads('You are not signed in');
    await look(visitor, 'sign-in-failed');
    provider.next = { claims: LEAD };
    await visitor.use(visitor.page.getByRole('link', { name: 'Try again' }));
    await until(() => visitor.page.url() === url, 'the link to be whole again');
    await visitor.holdButton('Hold to approve');
    assert.equal(await paying, 'Paid');
    assert.ok(![...addresses, ...provider.addresses].join().includes(url.split('#')[1]));
  });
}

test('a link that needs a sign-in asks for one, and the operator token still opens the dashboard', async (t) => {
  const strict = await startHandback({ upstream, env, args: ['--require-sign-in'] });
  const { targetId } = await newTab();
  const { url } = (await strict.operator.post('/api/handoffs', { reason: 'Help', targetId })).json;
  const visitor = await open(t, url, LOOKS[1]);
  await visitor.reads('Sign in to open this');
  await look(visitor, 'link-sign-in');
  provider.next = { claims: person('auditor', 'auditors') };
  await visitor.use('Sign in');
  await visitor.reads('This is not for your account');
  provider.next = { claims: LEAD };
  await visitor.use('Switch account');
  await visitor.pictured();

  const other = await open(t, strict.humanUrl);
  await other.page.getByText('Use the operator token').click();
  await other.page.getByLabel('Operator token').fill(strict.operatorToken);
  await other.use('Sign in');
  await other.reads(`${LEAD.email} is on it`);
});
