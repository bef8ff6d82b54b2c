// `GET` and `POST /h/<id>/form`: what is offered, what is typed where, and what is answered.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { CODE, CODE_FIELD, PASSWORD, SIGN_IN_FIELDS, USER } from '../support/forms.mjs';
import { form, formClient, page, startForms } from '../support/forms.mjs';
import { startHub } from '../support/hub.mjs';
import { until } from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';

const { proxy, site, wall, playwright } = await startForms();

const summary = ({ fields }) => fields.map(({ id, label }) => `${id}: ${label}`);
const choice = ({ choices }, label) => choices.find((one) => one.label === label).id;
const codePage = (script, button) => page(`${form(CODE_FIELD, button)}<script>${script}</script>`);
const boxes = (attributes) =>
  [1, 2, 3, 4, 5, 6]
    .map((n) => `<input name="d${n}" maxlength="1" size="1" ${attributes}>`)
    .join('');

// Most of the time goes on waiting to see that a result holds.
describe('forms', { concurrency: 3 }, () => {
  test('a sign-in and its code, with each refusal and choice on the way', async (t) => {
    const { read, send, post, posts, handoff, agent } = await wall(t, '/sign-in');
    const entry = async () => (await proxy.operator.get(`/api/handoffs/${handoff.handoffId}`)).json;
    const first = await read();
    assert.deepEqual(summary(first), ['username: Email', 'password: Password']);
    assert.deepEqual([first.origin, first.button, first.code], [site.url, 'Sign in', undefined]);
    assert.deepEqual(
      first.choices.map(({ label, checked }) => [label, checked]),
      [
        ['Remember this device', false],
        ['Forgot your password?', undefined],
      ],
    );
    assert.deepEqual(await send({ username: USER, password: 'not-this-one' }), {
      result: 'refused',
      message: 'Wrong email or password.',
    });
    const stale = await post({ formId: first.formId, values: { username: USER, password: 'x' } });
    assert.deepEqual([stale.status, stale.json.code], [409, 'page_changed']);
    const remember = choice(await read(), 'Remember this device');
    const values = { username: ` ${USER}\n`, password: PASSWORD, [remember]: true };
    assert.deepEqual(await send(values), { result: 'next' });
    assert.deepEqual(posts().at(-1), { user: USER, password: PASSWORD, remember: 'on' });

    const code = { origin: site.url, maxLength: 6, digitsOnly: true };
    assert.deepEqual(await until(async () => (await entry()).code), code);
    assert.deepEqual(await send({}, { choice: choice(await read(), 'Send it again') }), {
      result: 'next',
      message: 'A new code is on its way.',
    });
    const refusal = { result: 'refused', message: '[redacted] is not the code.' };
    assert.deepEqual(await send({ code: '731904' }), refusal);
    assert.equal((await read()).message, refusal.message);
    assert.deepEqual(await send({ code: '４９２ ８１７' }), { result: 'passed' });
    assert.equal(posts().length, 5);
    await until(async () => !(await entry()).code, 'the flag to go');

    await proxy.answer(handoff.handoffId);
    assert.equal(await agent.page.title(), 'Your account');
    await proxy.event(handoff.handoffId);
    for (const secret of [PASSWORD, CODE, USER]) {
      assert.ok(!(proxy.stdout + proxy.stderr + JSON.stringify(await entry())).includes(secret));
    }
  });

  test('a recovery code is a form, but not one for a code that was sent', async (t) => {
    const { read, send, posts } = await wall(t, '/verify');
    const other = { choice: choice(await read(), 'Use a recovery code') };
    assert.deepEqual(await send({}, other), { result: 'next' });
    const recovery = await read();
    assert.deepEqual([summary(recovery), recovery.code], [['code: Recovery code'], undefined]);
    assert.equal((await send({ code: '1234-5678' })).result, 'passed');
    assert.deepEqual(posts(), [{ recovery: '1234-5678' }]);
  });

  test('a link that leads away from the form is no pass, and nor is being locked out', async (t) => {
    const signIn = await wall(t, '/sign-in');
    const forgot = { choice: choice(await signIn.read(), 'Forgot your password?') };
    assert.deepEqual(await signIn.send({}, forgot), { result: 'unknown' });
    assert.equal((await signIn.get()).json.code, 'no_form');

    site.routes['/locked'] = page('<p>Too many attempts. Come back tomorrow.</p>', 'Sorry');
    const locked = await wall(t, page(form(CODE_FIELD).replace('/done', '/locked')));
    assert.deepEqual(await locked.send({ code: CODE }), {
      result: 'refused',
      message: 'Too many attempts. Come back tomorrow.',
    });

    site.routes['/fault'] = page('<p>Something went wrong.</p>', 'Oops');
    const faulty = await wall(t, page(form(CODE_FIELD).replace('/done', '/fault')));
    assert.equal((await faulty.send({ code: CODE })).result, 'refused');
  });

  test('a repeated post submits once, and gets the same answer', async (t) => {
    const script = `document.forms[0].onsubmit = async (event) => {
      event.preventDefault();
      await fetch('/done', { method: 'POST', body: 'code=' + code.value });
      said.textContent = 'That code is wrong.';
    }`;
    const { read, post, posts } = await wall(
      t,
      codePage(script, '<button>Go</button><p id="said">'),
    );
    const { formId } = await read();
    const send = async (code) => (await post({ formId, values: { code } })).json;
    const replies = [
      ...(await Promise.all([send('111111'), send('111111')])),
      await send('111111'),
    ];
    assert.deepEqual(replies, Array(3).fill({ result: 'refused', message: 'That code is wrong.' }));
    assert.equal((await send('222222')).result, 'refused');
    assert.deepEqual(posts(), [{ code: '111111' }, { code: '222222' }]);
  });

  const whenFull = (send) => `code.oninput = () => { if (code.value.length === 6) ${send} }`;
  const byFetch = (body) =>
    `fetch('/slow', { method: 'POST', body: ${body} }).then(() => location = '/done')`;
  const pressSends = `document.forms[0].onsubmit = (e) => { e.preventDefault(); ${byFetch('"again"')} };`;
  site.routes['/slow'] = () =>
    new Promise((resolve) => setTimeout(resolve, 500, page('Hello', 'Home')));
  for (const [how, script] of Object.entries({
    'at once': `code.form.action = '/slow'; ${whenFull('code.form.submit()')}`,
    'after a pause': `code.form.action = '/slow'; ${whenFull('setTimeout(() => code.form.requestSubmit(), 500)')}`,
    'by a script': pressSends + whenFull(byFetch('code.value')),
    'in disguise': pressSends + whenFull(byFetch('btoa(code.value)')),
    'on being left': `code.form.action = '/slow'; code.onchange = () => code.form.submit()`,
  })) {
    test(`a code that submits itself ${how} is not submitted again`, async (t) => {
      const { send, posts } = await wall(t, codePage(script));
      assert.equal((await send({ code: CODE })).result, 'passed');
      assert.equal(posts().length, 1);
    });
  }

  test('a page that reports each key still gets its form', async (t) => {
    const { send, posts } = await wall(t, codePage(`code.oninput = () => fetch('/done?typing')`));
    assert.equal((await send({ code: CODE })).result, 'passed');
    assert.deepEqual(posts(), [{ code: CODE }]);
  });

  test('a button and a checkbox that are only drawn get trusted clicks, also in a frame', async (t) => {
    site.routes['/drawn'] = page(`<h2>Enter your code</h2><input id="code">
      <label><input id="trust" type="checkbox" hidden onclick="return event.isTrusted"> Trust this device</label>
      <div style="margin-top: 300px; background: blue" onclick="event.isTrusted &&
        fetch('/done', { method: 'POST', body: 'code=' + code.value + '&trust=' + trust.checked })
          .then(() => location = '/done')">Verify</div>`);
    const frame = `<iframe style="margin: 20px; width: 500px; height: 400px" src="${site.crossUrl}/drawn"></iframe>`;
    for (const where of ['/drawn', frame]) {
      const { read, send, posts } = await wall(t, where);
      const trust = choice(await read(), 'Trust this device');
      assert.equal((await send({ code: CODE, [trust]: true })).result, 'passed');
      assert.deepEqual(posts(), [{ code: CODE, trust: 'true' }]);
    }
  });

  test('split boxes are one field, whether or not the page moves on', async (t) => {
    for (const moves of ['oninput="setTimeout(() => this.nextElementSibling.focus(), 20)"', '']) {
      const { read, post, send, posts } = await wall(
        t,
        page(form(`<p>Enter the code</p>${boxes(moves)}`)),
      );
      const { formId, fields, code } = await read();
      assert.deepEqual([summary({ fields }), code.length], [['code: Enter the code'], 6]);
      const short = await post({ formId, values: { code: '12345' } });
      assert.deepEqual(short.json, {
        code: 'invalid_option',
        message: 'the field code takes 6 characters, and was given 5',
      });
      assert.equal((await send({ code: CODE })).result, 'passed');
      assert.equal(Object.values(posts()[0]).join(''), CODE);
    }
  });

  test('boxes that take the keyboard back a frame after a Backspace are filled anew', async (t) => {
    const script = `<script>
      const all = document.querySelectorAll('input');
      all.forEach((box) => (box.value = '9'));
      oninput = ({ target }) => target.value && target.nextElementSibling.focus();
      addEventListener('keydown', ({ key }) => key === 'Backspace' &&
        requestAnimationFrame(() => requestAnimationFrame(() => all[0].select())));
      </script>`;
    const { send, posts } = await wall(t, page(form(`<p>Enter the code</p>${boxes('')}`) + script));
    assert.equal((await send({ code: CODE })).result, 'passed');
    assert.equal(Object.values(posts()[0]).join(''), CODE);
  });

  test('hidden and decoy fields are neither offered nor filled', async (t) => {
    const wrapped = (style) => (input) => `<div style="${style}">${input}</div>`;
    const styled = (style) => (input) => input.replace('>', ` style="${style}">`);
    const decoys = [
      styled('display: none'),
      styled('visibility: hidden'),
      styled('opacity: 0'),
      styled('opacity: 0.01'),
      styled('position: absolute; left: -9999px'),
      styled('position: absolute; left: 9999px'),
      styled('width: 1px; height: 1px; padding: 0; border: 0'),
      styled('position: absolute; clip: rect(0 0 0 0)'),
      styled('clip-path: inset(100%)'),
      (input) => wrapped('height: 40px')(styled('position: absolute; z-index: -1')(input)),
      styled('transform: scale(0)'),
      styled('filter: opacity(0.01)'),
      styled('mask-image: linear-gradient(transparent, transparent)'),
      styled('border: 0; background: none; color: transparent'),
      styled('position: absolute; top: 9999px'),
      wrapped('height: 0; overflow: hidden'),
      (input) => wrapped('height: 20px; overflow: hidden')(styled('margin-top: 60px')(input)),
      (input) => `<div aria-hidden="true">${input}</div>`,
      (input) => `<label>Leave this field empty ${input}</label>`,
    ].map((hide, n) => hide(`<input name="decoy${n}" type="${n % 2 ? 'password' : 'email'}">`));
    const html = page(
      `<div style="background: white; margin-top: -60px">${form(decoys.join('') + SIGN_IN_FIELDS)}</div>`,
    );
    const { read, send, posts } = await wall(t, html);
    assert.deepEqual(summary(await read()), ['username: Email', 'password: Password']);
    await send({ username: USER, password: PASSWORD });
    const filled = Object.entries(posts()[0]).filter(([, value]) => value);
    assert.deepEqual(Object.fromEntries(filled), { user: USER, password: PASSWORD });
  });

  test('values go to no other element, document or origin than was shown', async (t) => {
    site.routes['/framed'] = page(form(SIGN_IN_FIELDS));
    for (const [html, change] of [
      [site.routes['/framed'], `password.replaceWith(password.cloneNode())`],
      [site.routes['/framed'], `document.forms[0].action = '${site.crossUrl}/done'`],
      [site.routes['/framed'], `location.reload()`],
      [
        page('<iframe height="400" src="/framed"></iframe>'),
        `frames[0].location = '${site.crossUrl}/framed'`,
      ],
    ]) {
      const { read, post, posts, spy } = await wall(t, html);
      const { formId } = await read();
      await spy.evaluate(`void (${change})`);
      await read((now) => now.formId !== formId);
      const { status, json } = await post({
        formId,
        values: { username: USER, password: PASSWORD },
      });
      assert.deepEqual([status, json.code, posts()], [409, 'page_changed', []], change);
    }
  });

  test('typing stops when the page swaps or hides a field, or takes the keyboard', async (t) => {
    for (const [script, left] of [
      [`user.oninput = () => password.replaceWith(password.cloneNode())`, ''],
      [`user.oninput = () => password.style.opacity = 0`, ''],
      [`user.oninput = () => user.form.action = '${site.crossUrl}/done'`, ''],
      [`password.onblur = () => user.form.action = '${site.crossUrl}/done'`, PASSWORD],
      [`password.oninput = () => password.value.length === 3 && note.focus()`, 'cor'],
    ]) {
      const html = page(
        `${form(SIGN_IN_FIELDS)}<textarea id="note"></textarea><script>${script}</script>`,
      );
      const { read, post, posts, spy } = await wall(t, html);
      const { formId } = await read();
      const { json } = await post({ formId, values: { username: USER, password: PASSWORD } });
      assert.deepEqual([json.code, posts()], ['page_changed', []], script);
      assert.deepEqual(await spy.evaluate('[password.value, note.value]'), [left, '']);
    }
  });

  test('a value that the page mangles is not submitted', async (t) => {
    const { read, post, posts } = await wall(
      t,
      codePage(`code.oninput = () => code.value = code.value.replace(/\\D/g, '')`),
    );
    const { json } = await post({ formId: (await read()).formId, values: { code: 'AB1234' } });
    assert.match(json.message, /did not take what was typed into "Code from your app"/);
    assert.deepEqual(posts(), []);
  });

  test("the browser's own objection, and an alert, are the message", async (t) => {
    const signIn = await wall(t, '/sign-in');
    const { result, message } = await signIn.send({ username: 'ada', password: PASSWORD });
    assert.deepEqual([result, message.includes('@'), signIn.posts()], ['refused', true, []]);
    const alerts = await wall(t, codePage(`code.form.onsubmit = () => (alert('No good'), false)`));
    assert.deepEqual(await alerts.send({ code: CODE }), { result: 'refused', message: 'No good' });
  });

  test('the keys are trusted, the shield has them, and reading leaves no trace', async (t) => {
    const script = `const seen = [], globals = Object.keys(window).length;
      for (const type of ['keydown', 'input', 'focusin', 'scroll', 'click', 'submit'])
        addEventListener(type, (event) => seen.push(event.isTrusted ? type : 'forged'), true);
      addEventListener('load', () => new MutationObserver(() => seen.push('changed'))
        .observe(document, { subtree: true, attributes: true, childList: true }));
      document.forms[0].onsubmit = (event) => {
        event.preventDefault();
        window.copy = password.value;
        document.forms[0].innerHTML = '<p>Welcome back</p>';
      }`;
    const html = page(`${form(SIGN_IN_FIELDS)}<script>${script}</script>`);
    const prepare = (tab) => tab.evaluate(`user.value = '${USER}'; password.value = 'prefilled'`);
    const { get, send, spy, agent, handoff } = await wall(t, html, { prepare });
    const { json, text, headers } = await get();
    assert.deepEqual(
      json.fields.map(({ filled, value }) => [filled, value]),
      [
        [true, USER],
        [true, undefined],
      ],
    );
    assert.deepEqual([text.includes('prefilled'), headers['cache-control']], [false, 'no-store']);
    assert.deepEqual(await spy.evaluate('[seen, Object.keys(window).length - globals]'), [[], 0]);
    assert.equal((await send({ password: PASSWORD })).result, 'passed');
    assert.deepEqual(await spy.evaluate(`[copy, seen.includes('forged')]`), [PASSWORD, false]);
    await proxy.answer(handoff.handoffId);
    assert.equal(await agent.page.evaluate('copy'), '[redacted]');
  });

  test('what cannot be read with confidence is not offered', async (t) => {
    const card = '<input autocomplete="cc-number" aria-label="Card number">';
    for (const [title, body] of Object.entries({
      Shop: form('<input type="search" name="q">', '<button>Search</button>'),
      News: form('<input type="email" name="email">', '<button>Subscribe</button>'),
      Basket: form('<label>Code <input name="code"></label>', '<button>Apply</button>'),
      'Sign up': form(
        `${SIGN_IN_FIELDS}<input type="password" name="again">`,
        '<button>Sign up</button>',
      ),
      'Two accounts': form(SIGN_IN_FIELDS, '<button>Sign in</button>').repeat(2),
      Locked: form(
        SIGN_IN_FIELDS.replace('type="password"', 'type="password" readonly'),
        '<button>Sign in</button>',
      ),
      'Half a card': form(card, '<button>Pay</button>'),
      'A card with lists': form(
        `${card}<input autocomplete="cc-exp-year"><select name="exp_month"><option>1</select>`,
      ),
      Covered: `${form(CODE_FIELD)}<div style="position: fixed; inset: 0; background: #0008"></div>`,
      'Covered frame': `<iframe height="400" src="${site.crossUrl}/sign-in"></iframe>
        <div style="position: absolute; inset: 0; background: white">Hello</div>`,
    })) {
      const { status, json } = await (await wall(t, page(body, title))).get();
      assert.deepEqual([status, json.code], [404, 'no_form'], title);
    }
  });

  test("a form's own button is told from its other ways on", async (t) => {
    for (const [fields, labels, own] of [
      [CODE_FIELD, ['Resend code', 'Submit code'], 1],
      [CODE_FIELD, ['Send code', 'Log in'], 1],
      [CODE_FIELD, ['Verify new device', 'Skip'], 0],
      [CODE_FIELD, ['Zurück', 'Fortfahren'], 1],
      [SIGN_IN_FIELDS, ['Sign in with a passkey', 'Sign in with password'], 1],
    ]) {
      const buttons = labels.map((label) => `<button>${label}</button>`).join('');
      const { button, choices } = await (await wall(t, page(form(fields, buttons)))).read();
      assert.deepEqual(
        [button, choices.map(({ label }) => label)],
        [labels[own], [labels[1 - own]]],
      );
    }
  });

  test('a bad post is refused by its cause, and quotes no value', async (t) => {
    const { read, post, posts } = await wall(t, '/sign-in');
    const { formId } = await read();
    for (const [body, cause] of [
      [{ values: { password: PASSWORD } }, /formId is missing/],
      [{ formId, values: [PASSWORD] }, /values must be an object/],
      [{ formId, values: { password: 123456 } }, /values must be an object/],
      [{ formId, values: { [PASSWORD]: 'x' } }, /a string for username, password/],
      [{ formId, values: { username: USER } }, /password needs a value/],
      [{ formId, values: { username: USER, password: 'x'.repeat(2000) } }, /at most 1024/],
      [{ formId, values: { username: 'a\nb', password: PASSWORD } }, /one line/],
      [{ formId }, /give values, or a choice/],
    ]) {
      const { status, text } = await post(body);
      assert.deepEqual([status, text.includes(PASSWORD)], [400, false]);
      assert.match(text, cause);
    }
    assert.deepEqual(posts(), []);
  });

  test('only a link that may drive has a form', async (t) => {
    const approval = await wall(t, '/verify', { mode: 'approval', action: 'Pay' });
    const { page: tab, cdp } = await playwright(t);
    await tab.goto(`${site.url}/verify`);
    const { liveURL } = await cdp.send('Browserless.liveURL', { interactable: false });
    const answer = { formId: 'a', values: { code: CODE } };
    const wrongToken = formClient(approval.handoff.url.replace(/#.*/, '#wrong'));
    for (const [client, status] of [
      [approval, 403],
      [formClient(liveURL), 403],
      [wrongToken, 401],
    ]) {
      assert.deepEqual(
        [(await client.get()).status, (await client.post(answer)).status],
        [status, status],
      );
    }
    const seat = await openSeat(liveURL);
    seat.send('submitForm', answer);
    assert.equal((await seat.next('refused')).code, 'forbidden');
    assert.deepEqual(seat.all('form'), []);
  });

  test('through a hub, with the code field on its feed', async (t) => {
    const hub = await startHub({
      sidecars: [proxy],
      env: { HANDBACK_OPERATOR_TOKEN: proxy.operatorToken },
    });
    const { handoff, posts } = await wall(t, '/verify');
    const { url } = await until(
      async () => (await hub.listed(handoff)).code && hub.listed(handoff),
    );
    const { read, send, post } = formClient(url);
    assert.deepEqual(summary(await read()), ['code: Code from your app']);
    assert.equal((await post({ formId: 'old-0', values: { code: CODE } })).status, 409);
    assert.deepEqual(
      [await send({ code: CODE }), posts()],
      [{ result: 'passed' }, [{ code: CODE }]],
    );
  });
});
