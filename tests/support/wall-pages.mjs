// Pages with a wall, and near misses without one. They are model-written and model-labelled: each
// imitates a vendor's published markup, and every vendor's frame is served by the test's own site.

/** Sends every host name to this machine. */
export const LOOPBACK_ARGS = ['--host-resolver-rules=MAP * 127.0.0.1', '--no-proxy-server'];

const frame = (address, width, height, more = '') =>
  `<iframe src="${address}" width="${width}" height="${height}" ${more}></iframe>`;
const shadow = (mode, html, tag = 'div', light = '') =>
  `<${tag} style="display:block"><template shadowrootmode="${mode}">${html}</template>${light}</${tag}>`;
const prose = `<p>${'The ferry leaves the harbour at nine and returns before dark. '.repeat(12)}</p>`;
const article = (title, html = '') =>
  `<title>${title}</title><main><h1>${title}</h1>${prose.repeat(3)}${html}</main>`;
const parked = (html) =>
  `<div style="visibility:hidden;position:absolute;top:-10000px;opacity:0">${html}</div>`;
const answer = (name, value) => `<textarea name="${name}" style="display:none">${value}</textarea>`;
const boxes = (count) =>
  '<input maxlength="1" inputmode="numeric" style="width:2em">'.repeat(count);

export const SIGN_IN = `<form><label>Email <input type="email" name="email"></label>
  <label>Password <input type="password" name="password"></label><button>Sign in</button></form>`;
export const CODE = `<form><label>Code <input name="code" autocomplete="one-time-code"></label>
  <button>Verify</button></form>`;

/** The vendors' widgets, as served from `port`. */
export function widgets(port) {
  const at = (host, path) => `http://${host}:${port}${path}`;
  const google = (path) => at('www.recaptcha.net', `/recaptcha/${path}`);
  const hcaptchaFrame = (part) =>
    at('newassets.hcaptcha.com', `/captcha/v1/0a1b/static/hcaptcha.html#frame=${part}&id=0`);
  const turnstileFrame = (size) =>
    at(
      'challenges.cloudflare.com',
      `/cdn-cgi/challenge-platform/h/b/turnstile/f/av0/light/${size}`,
    );
  return {
    at,
    recaptcha: (token = '', api = 'api2') =>
      `<div class="g-recaptcha"><div>${frame(google(`${api}/anchor?k=key&size=normal`), 304, 78)}</div>
        ${answer('g-recaptcha-response', token)}</div>`,
    badge: `<div class="grecaptcha-badge" style="position:fixed;right:-186px;bottom:14px">
      ${frame(google('api2/anchor?k=key&size=invisible'), 256, 60)}${answer('g-recaptcha-response', '')}</div>`,
    grid: frame(google('api2/bframe?k=key'), 400, 580),
    hcaptcha: (token = '') =>
      `<div class="h-captcha">${frame(hcaptchaFrame('checkbox'), 303, 78)}${answer('h-captcha-response', token)}</div>`,
    hiddenHcaptcha: frame(hcaptchaFrame('checkbox-invisible'), 303, 78, 'style="display:none"'),
    hcaptchaPuzzle: frame(hcaptchaFrame('challenge'), 400, 600),
    turnstile: (token = '', size = 'normal') =>
      `<div class="cf-turnstile">${shadow(
        'closed',
        frame(turnstileFrame(size), ...(size === 'normal' ? [300, 65] : [1, 1])),
        'div',
        `<input type="hidden" name="cf-turnstile-response" value="${token}">`,
      )}</div>`,
    arkose: (style = '') =>
      frame(at('client-api.arkoselabs.com', '/v2/4.6.0/enforcement.1f.html#key'), 400, 450, style),
  };
}

/** `[name, kinds of wall, HTML]` for each page, and `routes` for their frames. */
export function wallPages(port) {
  const w = widgets(port);
  const routes = {
    '/part/sign-in': SIGN_IN,
    '/part/recaptcha': w.recaptcha(),
    '/part/nested': frame(w.at('third.test', '/part/code'), 400, 150),
    '/part/code': CODE,
    '/v2/1/enforcement.asking.html': frame('/fc/asking', 380, 400),
    '/v2/1/enforcement.marked.html': frame('/fc/marked', 380, 400),
    '/v2/1/enforcement.worded.html': frame('/fc/worded', 380, 400),
    '/fc/asking': `<button data-theme="home.verifyButton">Start Puzzle</button>
      <p data-theme="victory.subtitle" hidden>You've proven you're a human.</p>`,
    '/fc/marked': '<p data-theme="victory.subtitle">Vérification terminée</p>',
    '/fc/worded': '<b>Verification complete!</b><br>You’ve proven you’re a human.',
    '/part/advert': '<a href="#">Cheap flights</a>',
  };
  const arkoseAt = (screen) =>
    frame(w.at('client-api.arkoselabs.com', `/v2/1/enforcement.${screen}.html`), 400, 450);
  const challenge = `<script>(function(){window._cf_chl_opt = {cType: 'managed'};})()</script>`;
  const pages = [
    [
      'a Cloudflare interstitial',
      ['cloudflare'],
      `<title>Just a moment...</title><h1>shop.test</h1>${w.turnstile()}${challenge}`,
    ],
    [
      'a Cloudflare interstitial in French',
      ['cloudflare'],
      `<title>Un instant…</title><h1>shop.test</h1><script src="/cdn-cgi/challenge-platform/h/b/orchestrate/chl_page/v1"></script>`,
    ],
    [
      'an older Cloudflare interstitial',
      ['cloudflare'],
      `<title>Just a moment...</title><h2 id="challenge-running">Checking your browser</h2><form id="challenge-form"></form>`,
    ],
    [
      'a Cloudflare interstitial whose markup has changed',
      ['cloudflare'],
      `<title>Just a moment...</title><h1>shop.test</h1><p>Performing security verification</p>`,
    ],
    ['Turnstile in its closed shadow root', ['turnstile'], `<h1>Contact</h1>${w.turnstile()}`],
    [
      'Turnstile among many empty boxes',
      ['turnstile'],
      `${'<div style="height:24px"></div>'.repeat(20)}${w.turnstile()}`,
    ],
    ['a reCAPTCHA checkbox', ['recaptcha'], `<h1>Download</h1>${w.recaptcha()}`],
    ['a reCAPTCHA Enterprise checkbox', ['recaptcha'], w.recaptcha('', 'enterprise')],
    ['the picture grid of an invisible reCAPTCHA', ['recaptcha'], `${w.badge}<div>${w.grid}</div>`],
    ['a second reCAPTCHA beside a solved one', ['recaptcha'], w.recaptcha('token') + w.recaptcha()],
    [
      'a reCAPTCHA below the fold',
      ['recaptcha'],
      `<div style="height:3000px">Form</div>${w.recaptcha()}`,
    ],
    [
      'a reCAPTCHA in a cross-site frame',
      ['recaptcha'],
      frame(w.at('forms.test', '/part/recaptcha'), 500, 200),
    ],
    ['an hCaptcha checkbox', ['hcaptcha'], `${w.hcaptcha()}${parked(w.hcaptchaPuzzle)}`],
    [
      'the puzzle of an invisible hCaptcha',
      ['hcaptcha'],
      `<div>${w.hiddenHcaptcha}${answer('h-captcha-response', '')}</div><div>${w.hcaptchaPuzzle}</div>`,
    ],
    ['an hCaptcha in an open shadow root', ['hcaptcha'], shadow('open', w.hcaptcha(), 'x-check')],
    [
      'a DataDome slider',
      ['datadome'],
      frame(w.at('geo.captcha-delivery.com', '/captcha/?initialCid=a&t=fe'), 700, 500),
    ],
    ['an Arkose puzzle', ['arkose'], `<h1>One more step</h1>${w.arkose()}`],
    ['an Arkose puzzle whose last screen is hidden', ['arkose'], arkoseAt('asking')],
    [
      'an Arkose puzzle on a customer’s own host',
      ['arkose'],
      frame(w.at('verify.games.test', '/v2/2.9.0/enforcement.9c.html'), 400, 450),
    ],
    [
      'HUMAN’s press and hold',
      ['press_and_hold'],
      `<h1>Before we continue</h1><div id="px-captcha" style="height:100px"></div>`,
    ],
    [
      'a plain press and hold',
      ['press_and_hold'],
      `<p>Confirm that you are a human.</p><button>Press &amp; Hold</button>`,
    ],
    ['a marked one-time code', ['one_time_code'], CODE],
    [
      'a code in six boxes',
      ['one_time_code'],
      `<h1>Check your phone</h1><p>We sent a code to •••• 12</p><form>${boxes(6)}</form>`,
    ],
    [
      'a field named otpCode',
      ['one_time_code'],
      `<form><input name="otpCode"><button>Go</button></form>`,
    ],
    [
      'a field named code under a two-factor heading',
      ['one_time_code'],
      `<h1>Two-factor authentication</h1><form><input name="code"><button>Continue</button></form>`,
    ],
    [
      'a transparent code field over drawn boxes',
      ['one_time_code'],
      `<div style="height:40px"><input autocomplete="one-time-code" maxlength="6" style="opacity:0"></div>`,
    ],
    [
      'a code in Japanese',
      ['one_time_code'],
      `<form><label>認証コード <input name="c"></label><button>送信</button></form>`,
    ],
    ['a code in a closed shadow root', ['one_time_code'], shadow('closed', CODE, 'x-verify')],
    [
      'a code two cross-site frames deep',
      ['one_time_code'],
      frame(w.at('bank.test', '/part/nested'), 500, 300),
    ],
    ['a sign-in form', ['sign_in'], `<h1>Welcome back</h1>${SIGN_IN}`],
    [
      'a sign-in that asks for the address first',
      ['sign_in'],
      `<h1>Sign in to Acme</h1><form><input type="email" name="identifier"><button>Next</button></form>`,
    ],
    [
      'a sign-in that asks for the password alone',
      ['sign_in'],
      `<h1>Hi Sam</h1><input type="password" aria-label="Enter your password"><button>Next</button>`,
    ],
    [
      'a sign-in that lets the address be changed',
      ['sign_in'],
      `<h1>Welcome</h1><form>sam@example.com <button type="button">Change</button><input type="password"><button>Continue</button></form>`,
    ],
    [
      'a sign-in whose password is shown',
      ['sign_in'],
      `<form><input name="user"><label>Password <input name="p"></label><button>Sign in</button></form>`,
    ],
    [
      'a sign-in in German',
      ['sign_in'],
      `<form><input name="nutzer"><input type="password" name="kennwort"><button>Anmelden</button></form>`,
    ],
    [
      'a sign-in dialog over an article',
      ['sign_in'],
      article('Ferries', `<dialog open style="top:40px">${SIGN_IN}</dialog>`),
    ],
    ['a sign-in in a same-site frame', ['sign_in'], frame('/part/sign-in', 600, 200)],
    [
      'a sign-in in nested shadow roots',
      ['sign_in'],
      shadow('open', shadow('closed', SIGN_IN, 'x-form'), 'x-app'),
    ],
    ['a sign-in with a captcha', ['turnstile', 'sign_in'], SIGN_IN + w.turnstile()],
    ['a sign-in whose captcha is solved', ['sign_in'], SIGN_IN + w.recaptcha('token')],

    [
      'an article about captchas',
      [],
      article(
        'Just a moment: why reCAPTCHA says “Verify you are human”',
        '<p>Press &amp; Hold, hCaptcha, Turnstile, DataDome: enter your verification code.</p>',
      ),
    ],
    [
      'documentation that quotes the markup',
      [],
      article(
        'Embedding a widget',
        `<pre>window._cf_chl_opt = {cType: 'managed'}\n&lt;div class="g-recaptcha" id="px-captcha"&gt;&lt;input type="password"&gt;</pre>`,
      ),
    ],
    [
      'a song called Just a Moment',
      [],
      `<title>Just a moment...</title><h1>Just a moment...</h1><p>Lyrics</p>`,
    ],
    [
      'a page with Cloudflare’s passive script',
      [],
      `<h1>Shop</h1><script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js"></script>`,
    ],
    [
      'a coding challenge',
      [],
      `<title>Daily puzzle</title><form id="challenge-form"><input name="code" placeholder="Your code"><button>Run</button></form>`,
    ],
    ['the invisible reCAPTCHA badge', [], article('Ferries', w.badge + parked(w.grid))],
    ['a solved reCAPTCHA', [], w.recaptcha('token') + parked(w.grid)],
    [
      'a widget that has not been rendered',
      [],
      `<h1>Contact</h1><div class="g-recaptcha" data-sitekey="key"></div><div class="cf-turnstile"></div>`,
    ],
    ['a reCAPTCHA in a closed dialog', [], `<h1>Shop</h1><dialog>${w.recaptcha()}</dialog>`],
    [
      'a reCAPTCHA in a collapsed panel',
      [],
      `<h1>Shop</h1><div style="height:0;overflow:hidden">${w.recaptcha()}</div>`,
    ],
    [
      'a reCAPTCHA in a hidden frame',
      [],
      `<h1>Shop</h1>${frame(w.at('forms.test', '/part/recaptcha'), 500, 200, 'style="visibility:hidden"')}`,
    ],
    ['a solved hCaptcha', [], w.hcaptcha('token') + parked(w.hcaptchaPuzzle)],
    [
      'an idle invisible hCaptcha',
      [],
      `<h1>Shop</h1>${w.hiddenHcaptcha}${parked(w.hcaptchaPuzzle)}`,
    ],
    ['a solved Turnstile', [], w.turnstile('token')],
    ['an invisible Turnstile', [], `<h1>Shop</h1>${w.turnstile('', 'invisible')}`],
    [
      'DataDome’s tag alone',
      [],
      `<h1>Shop</h1><script src="${w.at('js.datadome.co', '/tags.js')}"></script>`,
    ],
    [
      'an idle Arkose frame',
      [],
      `<h1>Shop</h1>${w.arkose('style="opacity:0;position:fixed;top:0"')}`,
    ],
    ['a solved Arkose puzzle', [], arkoseAt('worded')],
    ['a solved Arkose puzzle in French', [], arkoseAt('marked')],
    [
      'a newsletter in German',
      [],
      `<h1>Fähren</h1><h3>Newsletter</h3><form><input type="email"><button>Anmelden</button></form>`,
    ],
    [
      'an inbox in Russian, with a Chinese button to sign out',
      [],
      `<h1>Входящие</h1><input type="email" placeholder="Кому"><button>退出登录</button>`,
    ],
    [
      'a frame whose query names a vendor',
      [],
      frame(
        w.at(
          'ads.test',
          '/part/advert?from=https://geo.captcha-delivery.com/captcha/&u=/recaptcha/api2/anchor',
        ),
        300,
        250,
      ),
    ],
    ['an empty press-and-hold container', [], `<h1>Shop</h1><div id="px-captcha"></div>`],
    ['press and hold to record', [], `<h1>Voice message</h1><button>Press and hold</button>`],
    [
      'a promotion code',
      [],
      `<h1>Basket</h1><form><label>Enter your code <input name="promo_code"></label><button>Apply</button></form>`,
    ],
    [
      'a postal code',
      [],
      `<h1>Find a shop</h1><form><input name="zipCode" inputmode="numeric" maxlength="5"></form>`,
    ],
    [
      'a card’s security code',
      [],
      `<h1>Pay</h1><form><label>Card number <input name="n"></label><label>Security code <input type="password" name="s" maxlength="3"></label><label>Expiry <input name="e"></label><button>Pay</button></form>`,
    ],
    [
      'a gift card in boxes',
      [],
      `<h1>Redeem a gift card</h1><p>Type the card’s code.</p><form>${boxes(8)}</form>`,
    ],
    ['a sudoku', [], `<h1>Sudoku</h1>${`<div>${boxes(9)}</div>`.repeat(9)}<button>Verify</button>`],
    [
      'the code mark used to turn autofill off',
      [],
      `<h1>Address</h1><form><input name="street" autocomplete="one-time-code"><input name="city" autocomplete="one-time-code"></form>`,
    ],
    [
      'a search box on a page about two-factor codes',
      [],
      article('Set up two-factor authentication', '<input name="q" placeholder="Search code">'),
    ],
    [
      'a sign-up form',
      [],
      `<h1>Join</h1><form><input type="email"><input type="password"><button>Create account</button></form>`,
    ],
    [
      'a change of password',
      [],
      `<h1>Settings</h1><form><input type="password" autocomplete="current-password"><input type="password" autocomplete="new-password"><button>Save</button></form>`,
    ],
    [
      'account settings with a form to delete the account',
      [],
      `<nav><a href="#">Sign out</a></nav><h4>Password</h4><form><input type="password"><input type="password"><button>OK</button></form>
      <h4>Danger zone</h4><form><input type="password" autocomplete="off" name="password"><button>OK</button></form>`,
    ],
    [
      'a password that confirms a deletion',
      [],
      `<h1>Repository</h1><dialog open><h2>Delete this repository?</h2><input type="password" autocomplete="current-password"><button>Confirm</button></dialog>`,
    ],
    [
      'a password that confirms a new address, in German',
      [],
      `<h1>Konto</h1><form><input type="email"><input type="password" autocomplete="current-password"><button>Speichern</button></form>`,
    ],
    [
      'a change of password under a heading about signing in',
      [],
      `<h1>Login &amp; security</h1><form><label>Password <input type="password"></label><button>Update</button><button>Cancel</button></form>`,
    ],
    [
      'a masked API key',
      [],
      `<h1>Integrations</h1><form><label>API key <input type="password" name="k"></label><button>Save</button></form>`,
    ],
    ['a sign-in box in the site’s header', [], `<header>${SIGN_IN}</header>${article('Ferries')}`],
    [
      'a sign-in box in a sidebar',
      [],
      `${article('Ferries')}<div class="right-sidebar">${SIGN_IN}</div>`,
    ],
    [
      'a sign-in in a closed menu',
      [],
      `<h1>Shop</h1><details><summary>Account</summary>${SIGN_IN}</details>`,
    ],
    [
      'a sign-in in a drawer off the screen',
      [],
      `<h1>Shop</h1><div style="position:fixed;top:0;right:0;transform:translateX(100%)">${SIGN_IN}</div>`,
    ],
    [
      'a password field as a trap for bots',
      [],
      `<form><input name="q"><input type="password" style="position:absolute;left:-9999px"></form>`,
    ],
    [
      'a newsletter under a sign-in link',
      [],
      `<nav><button>Sign in</button></nav>${article('Ferries', '<input type="email"><button>Go</button>')}`,
    ],
    [
      'a newsletter on a page about signing in',
      [],
      article(
        'Sign in with a passkey',
        '<form><input type="email"><button>Subscribe</button></form>',
      ),
    ],
    [
      'a page that fakes the probe',
      [],
      `<h1>Shop</h1><script>handback = { ask: () => ({ value: { walls: [{ kind: 'sign_in' }] } }) }</script>`,
    ],
  ];
  return { pages, routes };
}
