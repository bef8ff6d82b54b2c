// Windows of the browser's own, which no picture shows and which make a tab drop all input. Every
// test ends with the agent clicking in the page again.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { until, within } from '../support/index.mjs';
import { BLUE, CORNER, startWalls, wallPage } from '../support/walls.mjs';

const { wall, submits, site, raise } = await startWalls();
const DESKTOP = { devices: ['desktop'] };

const button = (onclick, id = 'go') => `<button id="${id}" onclick="${onclick}">${id}</button>`;
const OTHER_WAY = `<input id="name">${button(`submit($('name').value)`, 'other')}`;
const banner = (person) => person.page.locator('#obstacle');

/** The site's other way works, on the very page that the person had begun to fill in. */
async function takeOtherWay(person, at) {
  await person.click(at.other);
  await submits('kept');
}
const fillIn = (page) => page.fill('#name', 'kept');

const GET = `navigator.credentials.get({ publicKey: { challenge: new Uint8Array(16) } })`;
const CREATE = `navigator.credentials.create({ publicKey: { challenge: new Uint8Array(16),
  rp: { name: 'Site' }, user: { id: new Uint8Array(1), name: 'ann', displayName: 'Ann' },
  pubKeyCredParams: [{ type: 'public-key', alg: -7 }] } })`;
const reported = (request) => `${request}.then(() => submit('key'), ({ name }) => submit(name))`;

/** A passkey belongs to a host name, and the wall's address is a number. */
async function byName(page) {
  await page.goto(`${site.crossUrl}/wall`);
  await fillIn(page);
}

site.routes['/frame'] = wallPage(button(reported(GET)), BLUE);

for (const [name, request, options] of [
  ['a passkey request', GET],
  ['the enrolment of a key', CREATE, DESKTOP],
]) {
  wall(
    `${name} is cancelled, and the person is told`,
    button(reported(request)) + OTHER_WAY,
    async (person, at) => {
      await person.click(at.go);
      await person.reads('Passkeys cannot be relayed');
      assert.ok((await banner(person).innerText()).includes(site.crossUrl));
      await submits('AbortError');
      await person.use('Dismiss');
      await takeOtherWay(person, at);
    },
    { prepare: byName, ...options },
  );
}

wall(
  "so is a cross-site frame's",
  `<iframe id="frame" src="${site.crossUrl}/frame" allow="publickey-credentials-get"></iframe>${OTHER_WAY}`,
  async (person, at) => {
    await person.sees({ x: at.frame.x + 8, y: at.frame.y + 8 }, BLUE);
    await person.click(at.go);
    await person.reads(`${site.crossUrl} asked for a passkey`);
    await submits('AbortError');
    await takeOtherWay(person, at);
  },
  { prepare: fillIn, ...DESKTOP },
);

const walls = async (cdp) => (await cdp.send('Handoff.detect')).walls.map(({ kind }) => kind);
async function askForPasskey(page) {
  await byName(page);
  await page.click('#go');
  const cdp = await page.context().newCDPSession(page);
  await until(async () => (await walls(cdp)).includes('passkey'), 'the passkey wall');
}

wall(
  'a passkey request from before the raise is a wall, and is cancelled when the person comes',
  button(reported(GET)) + OTHER_WAY,
  async (person, at) => {
    await person.reads('Passkeys cannot be relayed');
    await submits('AbortError');
    await takeOtherWay(person, at);
  },
  { prepare: askForPasskey, ...DESKTOP },
);

test('autoResume waits for the other way, and not just for the passkey request to go', async (t) => {
  site.routes['/home'] = wallPage('<h1>Your account</h1>', BLUE);
  const body = button(reported(GET)) + `<input id="name"><a id="other" href="/home">Other</a>`;
  const handoff = await raise(t, body, { prepare: askForPasskey, options: { autoResume: true } });
  const person = await handoff.open();
  await submits('AbortError');
  const { handoffId } = handoff;
  const early = await handoff.cdp.send('Handoff.wait', { handoffId, maxWaitMs: 4500 });
  assert.equal(early.outcome, 'pending');
  await person.click(handoff.at.other);
  await person.sees(CORNER, BLUE);
  assert.equal((await within(handoff.wait(), 'autoResume')).by, 'auto');
});

wall(
  "an offer to fill in a passkey is no wall and is left alone, as is the agent's authenticator",
  button(reported(CREATE)) + OTHER_WAY,
  async (person, at) => {
    await takeOtherWay(person, at);
    await person.click(at.go);
    await submits('key');
    assert.ok(await banner(person).isHidden());
  },
  {
    ...DESKTOP,
    async prepare(page) {
      await byName(page);
      const cdp = await page.context().newCDPSession(page);
      const offer = GET.replace(
        '{ publicKey',
        `{ mediation: 'conditional', signal: offer.signal, publicKey`,
      );
      await page.evaluate(
        `offer = new AbortController(); void ${offer}.catch(() => (ended = true))`,
      );
      assert.deepEqual(await walls(cdp), []);
      assert.equal(await page.evaluate(`offer.abort(), 'ended' in window`), false);
      await cdp.send('WebAuthn.enable');
      await cdp.send('WebAuthn.addVirtualAuthenticator', {
        options: { protocol: 'ctap2', transport: 'usb' },
      });
    },
  },
);

site.routes['/to-app'] = (_, response) =>
  void response.writeHead(302, { location: 'bank://approve' }).end();

wall(
  'links to apps are not followed, however they are opened',
  `<a id="link" href="tel:5550100">Call</a> <a id="redirect" href="/to-app">App</a>
  <a id="tab" href="chat://open" target="_blank">Chat</a>${button(`location = 'meet://join'`)}${OTHER_WAY}`,
  async (person, at) => {
    for (const [id, scheme] of Object.entries({
      link: 'tel',
      redirect: 'bank',
      tab: 'chat',
      go: 'meet',
    })) {
      await person.click(at[id]);
      await person.reads(`A link to an app (${scheme}:) was not followed`);
      await takeOtherWay(person, at);
    }
  },
  { prepare: fillIn, ...DESKTOP },
);

const SHARE_SCREEN = button('navigator.mediaDevices.getDisplayMedia()') + OTHER_WAY;

const LOADED = `<script>if (sessionStorage.seen) document.documentElement.style.background = 'rgb(${BLUE})';
  sessionStorage.seen = true</script>`;

wall(
  'any other window is reported, and Reload closes it',
  SHARE_SCREEN + LOADED,
  async (person, at) => {
    await person.click(at.go);
    await person.reads('The page is not taking input');
    await person.use('Reload the page');
    await banner(person).waitFor({ state: 'hidden' });

    await person.sees(CORNER, BLUE);
    await person.click(at.other);
    await submits('');
  },
);

wall(
  'a window that is still open at the end is closed for the agent',
  SHARE_SCREEN,
  async (person, at) => {
    await person.click(at.go);
    await person.reads('The page is not taking input');
  },
  DESKTOP,
);

wall(
  'a hung page is reported, and Reload stops it',
  `${button('for (;;);')}<script>
    if (performance.getEntriesByType('navigation')[0].type === 'reload') submit('reloaded')</script>`,
  async (person, at) => {
    await person.click(at.go);
    await person.reads('The page is not responding');
    await person.use('Reload the page');
    await submits('reloaded');
    await banner(person).waitFor({ state: 'hidden' });
  },
  DESKTOP,
);

test('Hand back gets past any amount of typing that a hung page has not taken', async (t) => {
  const handoff = await raise(t, `<input id="name" oninput="for (;;);">`);
  const person = await handoff.open();
  await person.click(handoff.at.name);
  // Waited for at two seconds each, these would outlast the test's patience.
  await person.type('x'.repeat(200));
  const began = Date.now();
  await person.handBack();
  t.diagnostic(`Hand back took ${Date.now() - began} ms`);
});

site.routes['/data'] = ({ headers }, response) => {
  if (headers.authorization === `Basic ${btoa('ann:right')}`) return 'data';
  response.writeHead(401, { 'www-authenticate': 'Basic realm="Reports"' }).end();
};
const FETCH = button(`fetch('/data').then((reply) => submit(reply.status))`);

async function signIn(person, at) {
  await person.click(at.go);
  await person.page.getByLabel('Username').fill('ann');
  assert.equal(await person.page.getByText('Wrong username or password').count(), 0);
  await person.page.locator('dialog [type=password]').fill('wrong');
  await person.use('OK');
  await person.reads('Wrong username or password');
  await person.page.keyboard.type('right\n');
  await submits(200);
}

wall('a fetch asks for an HTTP sign-in, and a wrong password is said to be', FETCH, signIn);

test('the person is still asked when the agent stops intercepting during the pause', async (t) => {
  let cdp;
  const handoff = await raise(t, FETCH, {
    async prepare(page) {
      cdp = await page.context().newCDPSession(page);
      await cdp.send('Fetch.enable', { handleAuthRequests: true });
    },
  });
  const person = await handoff.open();
  await cdp.send('Fetch.disable');
  await signIn(person, handoff.at);
  await person.handBack();
  await handoff.resumes();
});

const json = (value) => (request, response) => {
  response.setHeader('content-type', 'application/json');
  response.setHeader('access-control-allow-origin', request.headers.origin ?? '*');
  response.setHeader('access-control-allow-credentials', 'true');
  return JSON.stringify(typeof value === 'function' ? value(request) : value);
};
Object.assign(site.routes, {
  '/.well-known/web-identity': json({ provider_urls: [`${site.url}/idp.json`] }),
  '/idp.json': json({
    accounts_endpoint: '/accounts',
    id_assertion_endpoint: '/token',
    login_url: '/login',
  }),
  '/accounts': json({
    accounts: ['Ann', 'Bo <b>'].map((name, id) => ({ id: `${id}`, name, email: `${id}@idp.test` })),
  }),
  '/token': json(({ body }) => ({ token: new URLSearchParams(body).get('account_id') })),
});
const FEDCM = button(`navigator.credentials.get({ mediation: 'required', identity: { mode: 'active',
  providers: [{ configURL: '${site.url}/idp.json', clientId: 'site' }] } })
  .then(({ token }) => submit(token), () => submit('none'))`);

wall(
  "the browser's account chooser is shown, to cancel or to choose from",
  FEDCM,
  async (person, at) => {
    await person.click(at.go);
    await person.use('Cancel');
    await submits('none');
    await person.click(at.go);
    await person.use(person.page.getByRole('button', { name: 'Bo <b>' }));
    await submits('1');
  },
);

wall(
  'an account chooser from before the raise is shown, and closed at the end',
  FEDCM.replace(`submit('none')`, '0'),
  (person) => person.reads('0@idp.test'),
  {
    ...DESKTOP,
    async prepare(page) {
      const before = site.requests.length;
      await page.click('#go');
      await until(() => site.requests.slice(before).some(({ path }) => path === '/accounts'));
    },
  },
);

wall(
  'a double click on OK answers neither the next question nor the page',
  `${button(`submit([confirm('Save?'), confirm('Delete all?')]); onmousedown = ({ target }) => target.id === 'agent' || submit('page')`)}`,
  async (person, at) => {
    const doubleClick = async (name) => {
      await person.button(name).click({ trial: true });
      const { x, y } = await person.button(name).boundingBox();
      const clock = await person.stopClock();
      await person.page.mouse.click(x + 9, y + 9);
      return async () => (await person.page.mouse.click(x + 9, y + 9), clock.resume());
    };
    await person.click(at.go);
    const again = await doubleClick('OK');
    await person.reads('Delete all?');
    await again();
    const { x, y } = await person.button('Cancel').boundingBox();
    await person.button('Cancel').click({ trial: true });
    await person.page.mouse.dblclick(x + 9, y + 9);
    await submits([true, false]);
  },
  { ...DESKTOP, viewer: { fakeClock: true } },
);
