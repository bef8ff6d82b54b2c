// Rules: what they add to a command and to a request, an ask's way to a person and back, and how the
// agent hears of a refusal. ../rules.mjs times page loads.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../../tests/support/processes.mjs';
import { nextMessage, now, timed } from '../clock.mjs';
import { command, each, startCallers } from './callers.mjs';
import { answerNext } from './raising.mjs';
import { openDashboard } from './screens.mjs';

const COMMANDS = 100;

function policy({ url }, count) {
  const post = (path, more) => ({ method: 'POST', url: url + path, ...more });
  const idle = (_, n) =>
    n % 2
      ? { name: `rule-${n}`, command: `Audits.method${n}`, unlisted: true, then: 'deny' }
      : { name: `rule-${n}`, request: post(`/orders/*/action${n}`), then: 'ask' };
  const rules = [
    {
      name: 'small',
      request: post('/done', { body: { amount: { 'at-most': 50 } } }),
      then: 'allow',
    },
    { name: 'payments', request: post('/done'), then: 'ask' },
    { name: 'no-admin', request: { url: `${url}/admin` }, then: 'deny' },
  ];
  return [...Array.from({ length: count - rules.length }, idle), ...rules];
}

/** Posts a form with this amount, and so many more fields of 100 bytes. */
function pay(page, amount, fields) {
  const more = `Array.from({ length: ${fields} }, (_, n) => '&item' + n + '=' + 'some+words'.repeat(10))`;
  const body = `new URLSearchParams('amount=${amount}' + ${more}.join(''))`;
  return page.evaluate(`fetch('/done', { method: 'POST', body: ${body} }).then(() => {})`);
}

export async function timeRules(world, table) {
  const { site, withPage, untilDone } = world;
  const plain = await world.startSidecar();

  for (const count of [10, 1000]) {
    const file = join(tempDir(), 'policy.yaml');
    writeFileSync(file, JSON.stringify({ rules: policy(site, count) }));
    await table.row(`Checking ${count} rules`, {
      '--version': () => timed(() => command('--version')),
      CLI: () =>
        timed(() => command('policy', 'check', file, '--request', `POST ${site.url}/done`)),
    });
  }

  // Rules bind the whole browser, so these are taken before there are any.
  const unruled = new Map();
  await withPage(plain.cdp, '', async (page) => {
    for (const fields of [2, 900]) {
      unruled.set(fields, []);
      for (let run = 0; run < 2 * table.runs; run++) {
        unruled.get(fields).push(await untilDone(() => pay(page, 1, fields)));
      }
    }
  });
  await plain.stop();

  const proxy = await world.startSidecar({ rules: policy(site, 1000) });
  const [callers, operator] = [await startCallers(proxy), await openDashboard(proxy)];
  await withPage(proxy.cdp, '', async (page) => {
    const direct = await proxy.direct.attach(page.targetId);
    const commands = (session) => () =>
      timed(async () => {
        for (let n = 0; n < COMMANDS; n++) await session.evaluate('1');
      });
    await table.row(`${COMMANDS} commands under 1000 rules`, {
      direct: commands(direct),
      CDP: commands(page),
    });

    for (const fields of [2, 900]) {
      const noPolicy = () => unruled.get(fields).pop();
      await table.row(`An allowed post of ${fields} fields`, {
        'no policy': noPolicy,
        CDP: () => untilDone(() => pay(page, 1, fields)),
      });
      await table.row(`A post of ${fields} fields, approved at once`, {
        'no policy': noPolicy,
        HTTP: () =>
          untilDone(() => Promise.all([answerNext(proxy, 'approved'), pay(page, 900, fields)])),
      });

      /** `time(ask, began)` is called as soon as the feed has the ask. */
      const asked = (time) => async () => {
        const [onFeed, began] = [nextMessage(proxy.feed, '"outcome":"pending"'), now()];
        const paid = pay(page, 900, fields);
        const { handoff } = JSON.parse(await onFeed);
        const ms = await time(handoff, began);
        await Promise.all([proxy.answer(handoff.handoffId, 'approved'), paid]);
        return ms;
      };
      await table.row(`Being shown an ask of ${fields} fields`, {
        feed: asked((_, began) => now() - began),
        viewer: asked(async ({ url }, began) => {
          const told = now() - began;
          return told + (await operator.load(url, '#held dd'));
        }),
        async dashboard() {
          await operator.load(proxy.dashboard, '#empty');
          return asked(async (_, began) => {
            const listed = (await operator.shownAt('#queue > li')) - began;
            return (
              listed +
              (await operator.since(() => operator.use('Review'), operator.shownAt('#held dd')))
            );
          })();
        },
      });
    }
  });

  await operator.close();
  for (const count of [1, 30]) {
    const told = (name) =>
      withPage(proxy.cdp, '', (page) =>
        callers.use(name, page, async ({ blocks }) => {
          await blocks();
          await page.evaluate(`Promise.allSettled(
            Array.from({ length: ${count} }, (_, n) => fetch('/admin?' + n)))`);
          return timed(async () => assert.ok((await blocks()).length));
        }),
      );
    await table.row(
      `Hearing of ${count} refusals`,
      each(['CDP', 'HTTP', 'MCP', 'Node', 'Python'], told),
    );
  }
  await Promise.all([callers.stop(), proxy.stop()]);
}
