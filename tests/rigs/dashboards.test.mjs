// dashboards/ against real Prometheus, which scrapes a sidecar that has been through real handoffs.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  ROOT,
  TOOLS,
  connectCdp,
  httpClient,
  runProcess,
  startChromium,
  startHandback,
  startProcess,
  tempDir,
  until,
} from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { startTotpWall } from '../support/totp-wall.mjs';

const path = (name) => join(ROOT, 'dashboards', name);
const dashboard = JSON.parse(readFileSync(path('handback.json')));
const alerts = readFileSync(path('alerts.yml'), 'utf8');
const proxy = await startHandback({ upstream: await startChromium() });

async function assertRuns(command, args, input) {
  const { code, stdout, stderr } = await runProcess(command, args, { input });
  assert.equal(code, 0, stdout + stderr);
}
const promtool = (args, input) =>
  assertRuns(join(TOOLS, 'prometheus/usr/bin/promtool'), args, input);

/** Scrapes the sidecar as a pod, and again with no labels, as outside Kubernetes. */
async function startPrometheus() {
  const folder = tempDir();
  const job = (job_name, labels) => ({
    job_name,
    static_configs: [{ targets: [new URL(proxy.adminUrl).host], labels }],
  });
  const config = {
    global: { scrape_interval: '1s' },
    rule_files: [path('alerts.yml')],
    scrape_configs: [job('pods', { namespace: 'agents', pod: 'agent-0' }), job('plain', {})],
  };
  writeFileSync(join(folder, 'prometheus.yml'), JSON.stringify(config));
  const args = [
    '--config.file=prometheus.yml',
    '--storage.tsdb.path=data',
    '--web.listen-address=127.0.0.1:0',
  ];
  const server = startProcess(join(TOOLS, 'prometheus/usr/bin/prometheus'), args, { cwd: folder });
  const [, address] = await server.output(/msg="Listening on".* address=(\S+)\s/);
  const api = httpClient(`http://${address}/api/v1`);
  return async (query) => {
    const { json, text } = await api.get(`/query?${new URLSearchParams({ query })}`);
    assert.equal(json?.status, 'success', text);
    return json.data.result;
  };
}

test("every panel's query returns numbers, for one pod and for a fleet", async () => {
  const query = await startPrometheus();
  const wall = await startTotpWall();
  const user = wall.newUser();
  const page = await (await connectCdp(proxy.wsUrl)).newPage(user.url);
  await until(async () => (await query('handback_build_info')).length === 2, 'the first scrapes');

  const person = await openViewer((await page.send('Handoff.raise', { reason: 'Code' })).url);
  await user.passWith(person);
  await person.handBack();
  await page.send('Handoff.raise', { reason: 'Nobody comes', timeoutMs: 1 });
  await page.send('Handoff.wait');
  await page.send('Handoff.raise', { reason: 'Still waiting' });

  const fill = (expr, namespace, pod) =>
    expr
      .replaceAll('$namespace', namespace)
      .replaceAll('$pod', pod)
      .replace(/\$__\w+/g, '10m');
  const valuesOf = async (...args) =>
    (await query(fill(...args))).map((row) => Number(row.value[1]));
  const panels = dashboard.panels.filter(({ type }) => type !== 'row');
  assert.ok(panels.length > 20 && panels.every(({ targets }) => targets.length));
  for (const { title, targets } of panels) {
    for (const { expr } of targets) {
      // Grafana puts `.*` for "All"; the empty value matches only the scrape with no labels.
      for (const scope of [
        ['agents', 'agent-0'],
        ['.*', '.*'],
        ['', ''],
      ]) {
        await until(async () => {
          const values = await valuesOf(expr, ...scope);
          return values.length > 0 && values.every(Number.isFinite);
        }, `numbers in "${title}" for ${scope}`);
      }
      assert.deepEqual(await valuesOf(expr, 'agents', 'another'), [], title);
      assert.deepEqual(await valuesOf(expr, 'another', '.*'), [], title);
    }
  }
  for (const [title, value] of [
    ['Waiting for a person', 1],
    ['Resolved or approved', 0.5],
  ]) {
    const [{ expr }] = panels.find((panel) => panel.title === title).targets;
    await until(
      async () => (await valuesOf(expr, 'agents', '.*'))[0] === value,
      `${title} = ${value}`,
    );
  }

  const variables = dashboard.templating.list.filter(({ type }) => type === 'query');
  const choices = variables.map(async (variable) => {
    const [, selector, label] = /^label_values\((.*), (\w+)\)$/.exec(variable.query);
    return (await query(fill(selector, 'agents'))).flatMap((row) => row.metric[label] ?? []);
  });
  assert.deepEqual(await Promise.all(choices), [['agents'], ['agent-0']]);

  for (const selector of alerts.match(/\{__name__.*?\}|handback_\w+(\{.*?\})?/g)) {
    assert.notDeepEqual(await query(selector), [], selector);
  }
});

test('promtool finds no fault in the metrics', async () => {
  await promtool(['check', 'metrics'], (await proxy.admin.get('/metrics')).text);
});

test('each alert has a case that passes, and says what to do', async () => {
  await promtool(['test', 'rules', path('alerts.test.yml')]);
  const cases = readFileSync(path('alerts.test.yml'), 'utf8');
  for (const rule of alerts.split('- alert: ').slice(1)) {
    assert.ok(cases.includes(`alertname: ${rule.split('\n')[0]}`), rule);
    assert.match(rule, /^ +action: \w/m);
  }
});

test("the dashboard passes Grafana's own schema", async () => {
  const file = join(tempDir(), 'dashboard.ts');
  const schema = join(TOOLS, 'grafana-schema/node_modules/@grafana/schema');
  // JSON has the value of an enum where the types want its member.
  const source = `import type { Dashboard } from ${JSON.stringify(schema)};
    type Json<T> = T extends string ? \`\${T}\` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;
    export const dashboard: Json<Dashboard> = ${JSON.stringify(dashboard, null, 1)};`;
  writeFileSync(file, source);
  const flags = '--noEmit --strict --skipLibCheck --module esnext --moduleResolution bundler';
  await assertRuns(join(ROOT, 'node_modules/.bin/tsc'), [...flags.split(' '), file]);
});

test("the manual's jq lines answer their questions", async () => {
  const cwd = tempDir();
  await proxy.answer((await proxy.pending()).handoffId);
  const approval = { mode: 'approval', reason: 'r', action: 'Pay $5' };
  const { handoffId } = (await proxy.agent.post('/handoffs', approval)).json;
  await proxy.operator.post(`/api/handoffs/${handoffId}/answer`, {
    outcome: 'approved',
    who: 'on-call',
  });
  await proxy.event(handoffId);
  writeFileSync(join(cwd, 'events.jsonl'), proxy.stdout);
  const lines = readFileSync(join(ROOT, 'docs/telemetry.md'), 'utf8').match(/^jq .*/gm);
  const answers = [
    /^\{"origin":"http:\/\/127.0.0.1:\d+","count":4\}$/m,
    /"outcome":"resolved","count":2/,
    /^[\d.]+\n$/,
    /^.*"reason":"Nobody comes".*\n$/,
    /"action":"Pay \$5","by":"operator","who":".*on-call"/,
  ];
  assert.equal(lines.length, answers.length);
  const said = [];
  for (const line of lines) said.push((await runProcess('sh', ['-c', line], { cwd })).stdout);
  answers.forEach((answer, n) => assert.match(said[n], answer));
  assert.equal(Number(said[2]), proxy.events()[0].timeToViewerMs / 1000);
});
