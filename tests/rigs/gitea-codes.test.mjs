// The second step of a real Gitea, answered with no public address: in Telegram, and by a gateway.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { startGitea } from '../support/gitea.mjs';
import { OPERATOR_TOKEN, startHub } from '../support/hub.mjs';
import { startChromium, startHandback, until } from '../support/index.mjs';
import { startTelegram } from '../support/telegram.mjs';

const [gitea, browser] = await Promise.all([startGitea(), startChromium()]);

/** An agent that knows the password, and stops at the code. */
async function meetWall(t, proxy) {
  const user = await gitea.newUser();
  const agent = await chromium.connectOverCDP(proxy.wsUrl);
  t.after(() => agent.close());
  const enrolling = await (await agent.newContext()).newPage();
  await gitea.signIn(enrolling, user);
  await gitea.enrolTotp(enrolling, user);

  const page = await (await agent.newContext()).newPage();
  const cdp = await page.context().newCDPSession(page);
  await page.goto(`${gitea.url}/user/login`);
  await page.fill('#user_name', user.name);
  await page.fill('#password', user.password);
  await page.press('#password', 'Enter');
  await page.waitForURL('**/two_factor', { waitUntil: 'commit' });
  await cdp.send('Handoff.raise', { reason: 'Gitea wants a code' });
  async function goesOn() {
    const { outcome, by } = await cdp.send('Handoff.wait');
    assert.deepEqual([outcome, by], ['resolved', 'channel']);
    await page.goto(`${gitea.url}/user/settings`);
    assert.equal(await page.inputValue('input[name=name]'), user.name);
  }
  return { user, goesOn };
}

async function start(t, throughHub, args = []) {
  const env = { HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN };
  const proxy = await startHandback({ upstream: browser, args: throughHub ? [] : args, env });
  const front = throughHub ? await startHub({ sidecars: [proxy], args }) : proxy;
  t.after(() => Promise.all([proxy.stop(), front.stop()]));
  return { proxy, front };
}

for (const throughHub of [false, true]) {
  test(`a reply in Telegram passes it, on a ${throughHub ? 'hub' : 'sidecar'}`, async (t) => {
    const chat = await startTelegram();
    const args = [...chat.args, '--telegram-users', '7000000001'];
    const { proxy, front } = await start(t, throughHub, args);
    const { user, goesOn } = await meetWall(t, proxy);
    const to = await chat.message(/^An agent needs a code/);
    const wrong = await chat.write('000000', { to });
    await chat.message(/The page says: .*incorrect[^]*The site refused the code/);
    const code = user.code();
    const right = await chat.write(code, { to });
    await goesOn();
    await chat.message(/^The code passed[^]*By: telegram:Approver/);
    assert.deepEqual([wrong.deleted, right.deleted, chat.violations], [true, true, []]);
    assert.ok(!(proxy.stdout + proxy.stderr + front.stdout + front.stderr).includes(code));
  });
}

test('a code that was kept for a minute is dropped, and a gateway’s next one passes', async (t) => {
  const { proxy, front } = await start(t, true);
  const post = (text) => front.operator.post('/api/codes', { text });
  assert.equal((await post('Your code is 000000')).status, 202);
  const isDropped = () => front.metric('codes_total{result="unused"}');
  await until(isDropped, 'the code to be dropped', 90_000);
  const { user, goesOn } = await meetWall(t, proxy);
  await post(`${user.code()} is your Gitea code. It is good until 14:35.`);
  await goesOn();
  assert.equal(await proxy.metric('codes_total'), 1);
});
