// Signing in to a real Gitea and a real Django, by their forms alone.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startDjango } from '../support/django.mjs';
import { startForms } from '../support/forms.mjs';
import { startGitea } from '../support/gitea.mjs';
import '../support/index.mjs';

const [gitea, django, { proxy, wall, playwright }] = await Promise.all([
  startGitea(),
  startDjango(),
  startForms(),
]);

async function signsIn(t, address, user, home) {
  const { read, send, handoff, agent } = await wall(t, address);
  async function isRefused(values) {
    const { result, message } = await send(values);
    assert.deepEqual([result, typeof message], ['refused', 'string']);
  }
  await isRefused({ username: user.name, password: 'not this one' });
  assert.deepEqual(await send({ username: user.name, password: user.password }), {
    result: 'next',
  });
  assert.ok((await read()).code);
  await isRefused({ code: '000001' });
  assert.deepEqual(await send({ code: user.code() }), { result: 'passed' });
  await proxy.answer(handoff.handoffId);
  assert.equal(await agent.page.evaluate('location.href'), home);
}

async function giteaUser(t) {
  const [user, { page }] = await Promise.all([gitea.newUser(), playwright(t)]);
  await gitea.signIn(page, user);
  await gitea.enrolTotp(page, user);
  return user;
}

for (const language of ['en-US', 'de-DE', 'ja-JP']) {
  test(`Gitea, in ${language}`, async (t) =>
    signsIn(t, `${gitea.url}/user/login?lang=${language}`, await giteaUser(t), `${gitea.url}/`));
}

test("Gitea's scratch code is a choice, and its form follows", async (t) => {
  const user = await giteaUser(t);
  const { read, send } = await wall(t, `${gitea.url}/user/login`);
  await send({ username: user.name, password: user.password });
  const { id } = (await read()).choices.find(({ label }) => /scratch|recovery/i.test(label));
  assert.deepEqual(await send({}, { choice: id }), { result: 'next' });
  const { fields, code } = await read();
  assert.deepEqual([fields.map(({ kind }) => kind), code], [['code'], undefined]);
});

test('Django', async (t) =>
  signsIn(
    t,
    `${django.url}/accounts/login/`,
    await django.newUser({ totp: true }),
    `${django.url}/`,
  ));
