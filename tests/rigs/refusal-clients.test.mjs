// A no means no in the Python clients and on a real Gitea, and agent-browser's timeout is honoured.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import test from 'node:test';
import puppeteer from 'puppeteer-core';
import { startGitea } from '../support/gitea.mjs';
import { ROOT, TOOLS, runProcess, startProcess, startSite, tempDir } from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { FORM, startStepper } from '../support/stepping.mjs';

const site = await startSite({ '/': FORM, '/next': 'Next' });
const APPROVAL = { reason: 'May it?', mode: 'approval', action: 'Delete' };

/** Some clients adopt whatever tab they find, so each gets a new browser. */
async function ownRig(t) {
  const rig = await startRig();
  t.after(() => rig.proxy.stop().then(rig.browser.stop));
  return rig;
}

async function watch({ direct }) {
  const { targetInfos } = await direct.send('Target.getTargets');
  const tab = await direct.attach(targetInfos.find(({ url }) => url.startsWith(site.url)).targetId);
  return Object.assign(tab, { takeActs: () => tab.evaluate('acts.splice(0)') });
}

/** Returns a function that gives the agent a line, and resolves with how that went. */
async function startPython(t, script, address) {
  const env = { HOME: tempDir(), TMPDIR: tempDir(), ANONYMIZED_TELEMETRY: 'false' };
  const args = [join(ROOT, 'tests/rigs/agents', script), address, site.url];
  const agent = startProcess(join(TOOLS, 'python/bin/python'), args, { env });
  t.after(agent.stop);
  await agent.output(/^0: ready/m);
  let lines = 0;
  return async (line) => {
    agent.child.stdin.write(`${line}\n`);
    return (await agent.output(new RegExp(`^${++lines}: (.*)\n`, 'm')))[1];
  };
}

test('Playwright for Python: each action fails, and the next runs', async (t) => {
  const rig = await ownRig(t);
  const run = await startPython(t, 'refused_playwright.py', rig.proxy.agentUrl);
  const tab = await watch(rig);
  for (const action of [
    'locator("#delete").click()',
    'get_by_role("button", name="Delete").click()',
    'fill("#name", "Ada")',
    'check("#agree")',
    'press("#delete", "Enter")',
    'select_option("#size", "L")',
    `goto("${site.url}/next")`,
  ]) {
    const { handoffId } = await rig.pause(t, tab, APPROVAL);
    const { answer } = await rig.held(() => run(`page.${action}`));
    await rig.proxy.answer(handoffId, 'denied');
    assert.match(await answer, /^failed .*handoff_interrupted: .*denied/, action);
    assert.equal(await run('page.click("#other")'), 'done');
    assert.deepEqual(await tab.takeActs(), ['click other'], action);
  }
});

for (const action of ['click delete', 'click agree', 'input name', 'select_dropdown size']) {
  test(`browser-use: "${action}" is refused at each of its commands`, async (t) => {
    const rig = await ownRig(t);
    const stepper = await startStepper(rig.proxy.wsUrl);
    const run = await startPython(t, 'refused_browser_use.py', stepper.wsUrl);
    const tab = await watch(rig);
    const refusedAt = [];
    for (let step = 1; ; step++) {
      await tab.goto(site.url);
      await run('look');
      const stopped = stepper.stopAt(step);
      const acting = run(action);
      const method = await Promise.race([stopped, acting.then(() => undefined)]);
      if (!method) {
        assert.equal(await acting, 'done');
        break;
      }
      const where = `at command ${step}, ${method}`;
      const { handoffId } = await rig.pause(t, tab, APPROVAL);
      const before = await tab.takeActs();
      stepper.go();
      await rig.proxy.answer(handoffId, 'denied');
      if (/^failed/.test(await acting)) refusedAt.push(step);
      else assert.notDeepEqual(before, [], `neither done nor failed ${where}`);
      assert.equal(await run('click other'), 'done', where);
      assert.deepEqual(await tab.takeActs(), ['click other'], where);
    }
    assert.ok(refusedAt.length > 0);
    t.diagnostic(`refused at commands ${refusedAt}`);
  });
}

test('agent-browser: a command that it has given up on does not run, and a later one does', async (t) => {
  const rig = await ownRig(t);
  const program = `agent-browser/bin/agent-browser-${process.platform}-${process.arch}`;
  const env = {
    HOME: tempDir(),
    XDG_RUNTIME_DIR: tempDir(),
    AGENT_BROWSER_IDLE_TIMEOUT_MS: 60_000,
  };
  const address = ['--cdp', new URL(rig.proxy.agentUrl).port];
  const run = (...args) =>
    runProcess(join(TOOLS, 'agent-tools/node_modules', program), [...address, ...args], { env });
  const click = (id) => run('eval', `document.querySelector('#${id}').click()`);
  t.after(() => run('close'));
  assert.equal((await run('open', site.url)).code, 0);
  const tab = await watch(rig);

  const { handoffId } = await rig.pause(t, tab);
  assert.match((await click('delete')).stderr, /timed out/);
  const { answer } = await rig.held(() => click('other'));
  await rig.proxy.answer(handoffId);
  assert.equal((await answer).code, 0);
  assert.deepEqual(await tab.takeActs(), ['click other']);
});

test('Gitea: a repository outlives a denied Delete, and goes with an approved one', async (t) => {
  const [rig, gitea] = [await ownRig(t), await startGitea()];
  const [user, agent] = [await gitea.newUser(), await rig.playwright(t)];
  const [repo, { page }] = [await gitea.newRepo(user), agent];
  await gitea.signIn(page, user);
  await page.goto(`${repo.url}/settings`);
  await page.locator('[data-modal="#delete-repo-modal"]').click();
  const name = page.locator('#delete-repo-modal input[name=repo_name]');
  const DELETE = '#delete-repo-modal button.red';
  await name.fill(repo.name);
  async function asking(outcome, action) {
    const { handoffId } = await rig.pause(t, agent, APPROVAL);
    const { answer } = await rig.held(action);
    await rig.proxy.answer(handoffId, outcome);
    return answer;
  }

  await assert.rejects(
    asking('denied', () => page.locator(DELETE).click()),
    /denied/,
  );
  assert.equal(await name.inputValue(), repo.name);

  const second = await puppeteer.connect({ browserURL: rig.proxy.agentUrl, defaultViewport: null });
  t.after(() => second.disconnect());
  const same = (await second.pages()).find((tab) => tab.url() === page.url());
  const locator = same.locator(DELETE).setTimeout(5000);
  await assert.rejects(
    asking('denied', () => locator.click()),
    /Timed out/,
  );
  assert.ok(await gitea.repoExists(repo));

  await asking('approved', () => page.locator(DELETE).click());
  await page.waitForURL((url) => !url.pathname.endsWith('/settings'));
  assert.ok(!(await gitea.repoExists(repo)));
});
