// Forms made of the widgets that sites really use, as `make form-widgets` installs them. Each is
// refused once, and then passed.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { CODE, PASSWORD, USER, startForms } from '../support/forms.mjs';
import { ROOT, TOOLS } from '../support/index.mjs';

const MODULES = join(TOOLS, 'form-widgets/node_modules');
const SIGN_IN = [
  { username: 'eve@example.com', password: 'not this one' },
  { username: USER, password: PASSWORD },
];
const ONE_TIME = [{ code: '731904' }, { code: CODE }];
const CARD = [
  { card_number: '4000 0000 0000 0002', card_expiry: '1/2031', card_code: '987' },
  { card_number: '4242424242424242', card_expiry: '12/30', card_code: '123' },
];
const CARD_AS_SENT = [
  { card_number: '4000000000000002', card_expiry: '0131', card_code: '987' },
  { card_number: '4242424242424242', card_expiry: '1230', card_code: '123' },
];

const PAGES = {
  react: {
    controlled: SIGN_IN,
    'address-first': undefined,
    'input-otp': ONE_TIME,
    'input-otp-itself': ONE_TIME,
    'react-otp-input': ONE_TIME,
    'react-otp-input-itself': ONE_TIME,
    'react-hook-form': SIGN_IN,
    'react-verification-input': undefined,
    radix: ONE_TIME,
    'mantine-pin': ONE_TIME,
    mantine: SIGN_IN,
    'react-number-format': CARD,
  },
  elements: {
    imask: CARD,
    'imask-code': ONE_TIME,
    'lit-open': SIGN_IN,
    'lit-closed': SIGN_IN,
    'shadow-boxes': ONE_TIME,
    shoelace: SIGN_IN,
    material: SIGN_IN,
    inputmask: CARD,
    cleave: CARD,
    'vue3-otp-input': ONE_TIME,
  },
};

const { site, wall } = await startForms();
const { outputFiles } = await createRequire(`${MODULES}/`)('esbuild').build({
  entryPoints: ['react.jsx', 'elements.js'].map((name) => join(ROOT, 'tests/rigs/forms', name)),
  nodePaths: [MODULES],
  define: { 'process.env.NODE_ENV': '"production"' },
  ...{ bundle: true, jsx: 'automatic', outdir: 'out', write: false, logLevel: 'error' },
});
for (const { path, text } of outputFiles) {
  site.routes[`/${basename(path)}`] = (_, response) => {
    response.setHeader('content-type', path.endsWith('.css') ? 'text/css' : 'text/javascript');
    return text;
  };
}

let received = [];
site.routes['/check'] = ({ body }, response) => {
  received.push(JSON.parse(body));
  const { code, password, card_code: cardCode } = received.at(-1);
  response.statusCode = code === CODE || password === PASSWORD || cardCode === '123' ? 200 : 403;
  return '';
};

async function isRefusedAndPasses(t, where, answers, origin = site.url) {
  received = [];
  const { read, send } = await wall(t, where);
  const form = await read();
  assert.deepEqual(
    [form.origin, form.fields.map(({ kind }) => kind)],
    [origin, Object.keys(answers[0])],
  );
  const refusal = { result: 'refused', message: 'That did not work. Try again.' };
  assert.deepEqual(await send(answers[0]), refusal);
  assert.deepEqual(await send(answers[1]), { result: 'passed' });
  assert.deepEqual(received, answers === CARD ? CARD_AS_SENT : answers);
}

for (const [bundle, pages] of Object.entries(PAGES)) {
  for (const [name, answers] of Object.entries(pages)) {
    site.routes[`/${name}`] = `<!doctype html><meta charset="utf-8"><title>Sign in</title>
      <link rel="stylesheet" href="/${bundle}.css"><style>.box { width: 36px; height: 36px }</style>
      <body style="margin: 40px"><h1>Shop</h1><p id="said" role="alert"></p><main></main>
      <script src="/${bundle}.js"></script>`;
    if (answers) test(name, (t) => isRefusedAndPasses(t, `/${name}`, answers));
  }
}

for (const [name, answers] of [
  ['imask', CARD],
  ['react-otp-input', ONE_TIME],
]) {
  test(`${name} in a cross-site frame`, (t) => {
    const html = `<h1>Checkout</h1><iframe width="700" height="400" src="${site.crossUrl}/${name}"></iframe>`;
    return isRefusedAndPasses(t, html, answers, site.crossUrl);
  });
}

test('address-first', async (t) => {
  received = [];
  const { read, send } = await wall(t, '/address-first');
  const ids = async () => (await read()).fields.map(({ id }) => id);
  assert.deepEqual(await ids(), ['username']);
  assert.deepEqual(await send({ username: USER }), { result: 'next' });
  assert.deepEqual(await ids(), ['password']);
  assert.deepEqual(await send({ password: PASSWORD }), { result: 'passed' });
  assert.deepEqual(received, [SIGN_IN[1]]);
});

test('react-verification-input, whose field is unmarked and out of sight, is left to the picture', async (t) => {
  const { get, spy } = await wall(t, '/react-verification-input');
  assert.equal(await spy.evaluate(`document.querySelectorAll('input').length`), 1);
  assert.equal((await get()).json.code, 'no_form');
});
