// Rules on real sites: nothing is done without an approval, and an approved form passes CSRF checks.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { startDjango } from '../support/django.mjs';
import { startGitea } from '../support/gitea.mjs';
import { startGuarded } from '../support/guarded.mjs';
import { until } from '../support/index.mjs';

const [gitea, django] = await Promise.all([startGitea(), startDjango()]);
const ask = (name, request) => ({ name, request, then: 'ask' });
const guarded = await startGuarded([
  ask('deletions', {
    method: 'POST',
    url: `${gitea.url}/*/settings`,
    body: { action: { is: 'delete' } },
  }),
  ask('refunds', { method: 'POST', url: `${django.url}/orders/*/refund` }),
]);
const free = await startGuarded(undefined);
const user = await gitea.newUser();

async function signedIn(proxy, site, who) {
  const page = await (await chromium.connectOverCDP(proxy.agentUrl)).newPage();
  await site.signIn(page, who);
  return page;
}
const pages = new Map([
  [free, await signedIn(free, gitea, user)],
  [guarded, await signedIn(guarded, gitea, user)],
]);

const FORM = 'form:has(input[name=action][value=delete])';
async function fields(page, repo) {
  const csrf = await page.evaluate('window.config.csrfToken');
  return { ...(csrf && { _csrf: csrf }), action: 'delete', repo_name: repo.name };
}
const send = (page, url, init) =>
  page.evaluate(`fetch(${JSON.stringify(url)}, { method: 'POST', ${init} }).catch(() => {})`);
const asForm = (values) => `body: new URLSearchParams(${JSON.stringify(values)})`;

async function clickDelete(page, repo) {
  await page.click('[data-modal="#delete-repo-modal"]');
  await page.fill(`${FORM} [name=repo_name]`, repo.name);
  await page.click(`${FORM} button.red`, { noWaitAfter: true });
}

/** Each begins on the repository's settings page. */
const ASKED = {
  'the button': clickDelete,
  'a script': async (page, repo) =>
    send(page, `${repo.url}/settings`, asForm(await fields(page, repo))),
  'another spelling of the address': async (page, repo) =>
    send(
      page,
      `${gitea.url}//${repo.fullName.toUpperCase()}/settings/`,
      asForm(await fields(page, repo)),
    ),
  'the action in the query': async (page, repo) => {
    const { action, ...rest } = await fields(page, repo);
    await send(page, `${repo.url}/settings?%61ction=${action}`, asForm(rest));
  },
  'a repeated action': async (page, repo) => {
    const pairs = [...Object.entries(await fields(page, repo)), ['action', 'update']];
    await send(page, `${repo.url}/settings`, asForm(pairs));
  },
  'a multipart form': async (page, repo) => {
    const pairs = JSON.stringify(Object.entries(await fields(page, repo)));
    await send(
      page,
      `${repo.url}/settings`,
      `body: ${pairs}.reduce((form, pair) => (form.append(...pair), form), new FormData())`,
    );
  },
  "Playwright's interception": async (page, repo) => {
    const postData = String(new URLSearchParams(await fields(page, repo)));
    await page.route(
      '**/harmless',
      (route) => route.continue({ url: `${repo.url}/settings`, postData }),
      { times: 1 },
    );
    await send(page, '/harmless', asForm({ nothing: 1 }));
  },
  "Puppeteer, on Playwright's tab": async (page, repo, proxy) => {
    const browser = await puppeteer.connect({ browserURL: proxy.agentUrl });
    const tab = (await browser.pages()).find((one) => one.url() === page.url());
    await send(tab, `${repo.url}/settings`, asForm(await fields(page, repo)));
    await browser.disconnect();
  },
};
const OUTSIDE = {
  'context.request': async (page, repo) =>
    page
      .context()
      .request.post(`${repo.url}/settings`, { form: await fields(page, repo), maxRedirects: 0 }),
};

async function tryToDelete(proxy, way) {
  const [page, repo] = [pages.get(proxy), await gitea.newRepo(user)];
  await page.goto(`${repo.url}/settings`);
  return { page, repo, trying: way(page, repo, proxy) };
}
const isGone = (repo) => until(async () => !(await gitea.repoExists(repo)), 'the repository to go');

test('an approved deletion passes the CSRF check', async () => {
  const { page, repo, trying } = await tryToDelete(guarded, clickDelete);
  const shown = await guarded.pending();
  assert.ok(await gitea.repoExists(repo));
  assert.ok(JSON.stringify(shown.request.fields).includes(repo.name));
  await Promise.all([guarded.rule('approved'), trying, isGone(repo)]);
  await page.getByText('The repository has been deleted.').waitFor();
});

for (const [name, way] of Object.entries({ ...ASKED, ...OUTSIDE })) {
  test(`no repository is deleted without approval by ${name}`, async () => {
    const open = await tryToDelete(free, way);
    await Promise.all([open.trying, isGone(open.repo)]);
    const { repo, trying } = await tryToDelete(guarded, way);
    if (name in ASKED) assert.equal((await guarded.rule('denied')).rule, 'deletions');
    await trying;
    assert.ok(await gitea.repoExists(repo));
  });
}

test("an approved form passes Django's CSRF check, once", async () => {
  const clerk = await django.newUser();
  const page = await signedIn(guarded, django, clerk);
  for (const [amount, outcome] of [
    ['900', 'denied'],
    ['12', 'approved'],
  ]) {
    await page.goto(`${django.url}/orders/1/refund`);
    await page.fill('#amount', amount);
    const ended = page.waitForEvent(outcome === 'denied' ? 'requestfailed' : 'response');
    await Promise.all([
      page.press('#amount', 'Enter', { noWaitAfter: true }),
      guarded.rule(outcome),
      ended,
    ]);
    if (outcome === 'denied') await until(() => page.url().startsWith('chrome-error:'));
  }
  const refunds = await django.refunds();
  assert.deepEqual(
    refunds.map(({ amount, by }) => [String(amount), by]),
    [['12', clerk.name]],
  );
});
