// A site behind a real TOTP check (RFC 6238), which takes only a code that trusted events typed.
import { createHmac, randomBytes, randomInt } from 'node:crypto';
import { startSite } from './site.mjs';
import { until } from './until.mjs';

/** Where the code field is, in the page's CSS pixels. */
export const CODE_FIELD = { x: 40, y: 120, width: 240, height: 48 };

function totp(secret, stepsAgo = 0) {
  const step = Buffer.alloc(8);
  step.writeBigUInt64BE(BigInt(Math.floor(Date.now() / 30_000) - stepsAgo));
  const mac = createHmac('sha1', secret).update(step).digest();
  return String((mac.readUInt32BE(mac[19] & 15) & 0x7fffffff) % 1e6).padStart(6, '0');
}

const WALL = `<!doctype html><title>Verify</title><h1>Enter your code</h1>
<form method="post">
  <input id="code" aria-label="Code" autocomplete="one-time-code" inputmode="numeric"
    style="position: absolute; left: 40px; top: 120px; width: 240px; height: 48px"
    oninput="typed.value = event.isTrusted ? value : ''">
  <input type="hidden" name="typed">
</form>`;

export async function startTotpWall() {
  const users = [];
  const site = await startSite({
    '/loaded': ({ query }) => {
      users[query.get('user')].arrived = true;
      return '';
    },
    '/account': ({ method, query, body }) => {
      const user = users[query.get('user')];
      const typed = new URLSearchParams(body).get('typed');
      user.verified ||= [0, 1, 2].some((stepsAgo) => typed === totp(user.secret, stepsAgo));
      if (!user.verified) return WALL;
      if (method === 'POST' && typed === null) user.statements++;
      return `<!doctype html><title>Account</title><body onload="fetch('/loaded' + location.search)">
        <h1 id="balance">${user.balance}</h1>
        <form method="post"><button>Get statement</button></form>`;
    },
  });

  /** A user who has given a password and now meets the wall at `url`. */
  function newUser() {
    const user = {
      url: `${site.url}/account?user=${users.length}&private=${randomBytes(8).toString('hex')}`,
      secret: randomBytes(20),
      balance: `Balance ${randomInt(1000, 9999)}`,
      verified: false,
      arrived: false,
      statements: 0,
      /** Has `person` type the current code, and returns it once the next page has loaded. */
      async passWith(person) {
        await person.click(CODE_FIELD);
        const code = totp(user.secret);
        await person.type(code);
        await person.press('Enter');
        await until(() => user.arrived, 'the page behind the wall');
        return code;
      },
      code: () => totp(user.secret),
    };
    users.push(user);
    return user;
  }
  return Object.assign(site, { newUser });
}
