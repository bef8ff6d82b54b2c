// Logins that are asked for, joined, restored and forgotten, each in new browser contexts.
import assert from 'node:assert/strict';
import { until } from '../../tests/support/until.mjs';

/** The account page shows the cookie that it was sent. */
export const LOGIN_ROUTES = {
  '/account': ({ headers }) => `<link rel=icon href=data:,><title>${headers.cookie ?? ''}</title>`,
};

export function loginEpisodes(soak) {
  const { proxy, site, direct } = soak;
  const account = `${site.crossUrl}/account`;
  let logins = 0;

  /** Gives `story` the steps of one new login, and then forgets it. */
  const episode = (story) => async (agent) => {
    const login = `shop-${++logins}`;
    const pages = [];
    async function open(cdp = agent) {
      pages.push(await cdp.newPage(account, { isolated: true }));
      return pages.at(-1);
    }
    async function raise() {
      const page = await open();
      return { page, ...(await page.send('Handoff.raise', { reason: 'Sign in', login })) };
    }
    async function signIn(handoff) {
      const tab = await direct.attach(handoff.targetId);
      await tab.evaluate(`document.cookie = 'sid=${login}'; localStorage.token = '${login}'`);
      await proxy.answer(handoff.handoffId);
      assert.ok((await soak.ends(handoff, 'resolved')).saved, `${login} is saved`);
    }
    async function isSignedIn(page) {
      await until(() => page.evaluate(`document.readyState === 'complete'`));
      const seen = await page.evaluate('[document.title, localStorage.token]');
      assert.deepEqual(seen, [`sid=${login}`, login]);
    }
    async function isRestored(handoff) {
      assert.equal((await soak.ends(handoff, 'resolved')).by, 'saved');
      await isSignedIn(handoff.page);
    }
    const forget = () => proxy.operator.delete(`/api/logins/${login}`);

    await story({ login, open, raise, signIn, isSignedIn, isRestored, forget });
    await forget();
    for (const { browserContextId } of pages) {
      await direct.send('Target.disposeBrowserContext', { browserContextId });
    }
  };

  async function askAndJoin(raise) {
    const [asked, joiner] = [await raise(), await raise()];
    assert.equal(joiner.waitsFor, asked.handoffId);
    return [asked, joiner];
  }

  const episodes = [
    async ({ raise, signIn, isRestored }) => {
      const [asked, joiner] = await askAndJoin(raise);
      await signIn(asked);
      await isRestored(joiner);
    },
    async ({ raise }) => {
      const both = await askAndJoin(raise);
      await proxy.answer(both[0].handoffId, 'aborted');
      for (const handoff of both) await soak.ends(handoff, 'aborted');
    },
    async ({ raise, signIn }) => {
      const [asked, joiner] = await askAndJoin(raise);
      await direct.send('Target.closeTarget', { targetId: asked.targetId });
      await soak.ends(asked, 'disconnected');
      await proxy.pending(({ handoffId, url }) => handoffId === joiner.handoffId && url);
      await signIn(joiner);
    },
    async ({ raise, signIn, isRestored, forget }) => {
      await signIn(await raise());
      await isRestored(await raise());
      assert.equal((await forget()).status, 200);
      const again = await raise();
      assert.ok(again.url, 'a forgotten login asks a person');
      await proxy.answer(again.handoffId, 'aborted');
      await soak.ends(again, 'aborted');
    },
    async ({ login, open, raise, signIn, isSignedIn }) => {
      await signIn(await raise());
      const named = await proxy.connect({ headers: { 'x-handoff-login': login } });
      await isSignedIn(await open(named));
      await named.close();
    },
  ].map((story) => [1, episode(story)]);

  async function check() {
    assert.deepEqual((await proxy.operator.get('/api/logins')).json.logins, []);
    assert.equal((await proxy.metric('login_failures_total')) ?? 0, 0);
    return { logins };
  }
  return { episodes, check };
}
