// An agent that reaches Gitea's code page, and leaves it at once.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { startGitea } from '../support/gitea.mjs';
import { connectCdp, startChromium, startHandback, tempDir, until } from '../support/index.mjs';

const [gitea, upstream] = await Promise.all([startGitea(), startChromium()]);
const user = await gitea.newUser();
const owner = await chromium.connectOverCDP(upstream.url);
const ownersPage = await owner.newPage();
await gitea.signIn(ownersPage, user);
await gitea.enrolTotp(ownersPage, user);
await owner.close();
const direct = await connectCdp(upstream.wsUrl);
const CODE_PAGE = `${gitea.url}/user/two_factor`;
const policy = join(tempDir(), 'policy.yaml');
writeFileSync(policy, `walls: [{ name: git-2fa, url: '${CODE_PAGE}', reason: Enter the code }]`);

for (const args of [
  ['--raise-on-wall', 'one_time_code'],
  ['--policy', policy],
]) {
  test(`${args[0]} keeps it there for a person`, async (t) => {
    const proxy = await startHandback({ upstream, args });
    const agent = await chromium.connectOverCDP(proxy.agentUrl);
    t.after(() => agent.close().then(() => proxy.stop()));
    const page = await agent.newPage();
    await page.goto(`${gitea.url}/user/login`);
    await page.fill('#user_name', user.name);
    await page.fill('#password', user.password);
    const left = (async () => {
      await page.press('#password', 'Enter');
      await page.waitForURL(CODE_PAGE, { waitUntil: 'commit' });
      await page.goto(`${gitea.url}/explore/repos`);
    })();
    const { handoffId, targetId, reason } = await proxy.pending();
    assert.match(reason, /code/);
    await until(async () => (await proxy.pending()).blockedSince, 'the agent to be held');
    const address = async () =>
      (await direct.send('Target.getTargetInfo', { targetId })).targetInfo.url;
    await until(async () => (await address()) === CODE_PAGE, 'the code page');
    await proxy.answer(handoffId);
    await left;
  });
}
