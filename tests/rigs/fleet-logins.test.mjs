// Logins in a cluster: the shipped manifests on a real API server, two hub replicas on a real
// PostgreSQL, and real sidecars, which share one Chromium in which each agent has its own context.
import assert from 'node:assert/strict';
import { generateKeyPairSync } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { test } from 'node:test';
import { startButtonSite } from '../support/button-site.mjs';
import { OPERATOR_TOKEN, startBalancer, startHub } from '../support/hub.mjs';
import { ROOT, startChromium, startHandback, tempDir, until } from '../support/index.mjs';
import { createKubelet } from '../support/kubelet.mjs';
import { PEM, startCluster } from '../support/kubernetes.mjs';
import { startPostgres } from '../support/postgres.mjs';
import { startScriptedKeeper } from '../support/scripted-keeper.mjs';
import { person, policyFile, signIn, startProvider } from '../support/sign-in.mjs';

const [cluster, postgres, site, balancer] = await Promise.all([
  startCluster('agents'),
  startPostgres(),
  startButtonSite(),
  startBalancer(),
]);
const { publicKey, privateKey } = generateKeyPairSync('ed25519', PEM);
const schedule = createKubelet(cluster, {
  configMapKeyRef: { handback: { 'public-url': balancer.url, 'hub-public-key': publicKey } },
  secretKeyRef: {
    'handback-hub': { 'operator-token': OPERATOR_TOKEN, 'signing-key': privateKey },
    'handback-store': { url: postgres.url, key: postgres.key },
  },
});

const overlay = tempDir();
const path = (name) => relative(overlay, join(ROOT, 'k8s', name));
const kustomization = {
  resources: [path('base'), path('examples/chromium')],
  components: [path('components/store')],
};
writeFileSync(join(overlay, 'kustomization.yaml'), JSON.stringify(kustomization));
const { items } = JSON.parse(await cluster.kubectl(['apply', '-k', overlay, '-o', 'json']));
const templateOf = (name) =>
  items.find(({ kind, metadata }) => kind === 'Deployment' && metadata.name === name).spec.template;
for (const command of [
  'create serviceaccount other',
  'create namespace others',
  'create serviceaccount default -n others',
  'create role hub -n others --verb=list,watch --resource=pods',
  'create rolebinding hub -n others --role=hub --serviceaccount=agents:handback-hub',
]) {
  await cluster.kubectl(command.split(' '));
}

let [browser, hubs, sidecars, pods] = [undefined, [], [], 0];

async function runSidecar({ namespace, serviceAccountName } = {}) {
  const { metadata, spec } = templateOf('chromium-agent');
  const name = `agent-${pods++}`;
  const template = { metadata: { ...metadata, namespace }, spec: { ...spec, serviceAccountName } };
  const { env, running } = await schedule(name, template);
  assert.doesNotMatch(JSON.stringify(env), /STORE|postgres/);
  const own = {
    HANDBACK_UPSTREAM: browser.url,
    HANDBACK_OPERATOR_TOKEN: undefined,
    HANDBACK_DRAIN_TIMEOUT: '0s',
  };
  const sidecar = await startHandback({ env: { ...env, ...own } });
  await running();
  await sidecar.output(/a hub keeps this sidecar's logins replicas=2/);
  return Object.assign(sidecar, { name });
}

async function runHub(more) {
  const { env } = await schedule(`hub-${pods++}`, templateOf('handback-hub'));
  const KUBECONFIG = await cluster.configOf('handback-hub');
  const own = { KUBECONFIG, HANDBACK_DRAIN_TIMEOUT: '0s', HANDBACK_NAMESPACE: 'agents,others' };
  const hub = await startHub({ env: { ...env, ...own, ...more } });
  return Object.assign(hub, { changes: await hub.feed() });
}

async function startFleet() {
  [browser, ...hubs] = await Promise.all([startChromium(), runHub(), runHub()]);
  balancer.target = hubs[0];
  sidecars = await Promise.all(Array.from({ length: 10 }, () => runSidecar()));
}

async function openAgents(each) {
  const agents = [];
  for (const sidecar of sidecars) {
    agents.push(
      ...(await Promise.all(Array.from({ length: each }, () => site.openAgent(sidecar)))),
    );
  }
  return agents;
}

/** How many handoffs a replica has shown with a link. */
const asks = ({ changes }) =>
  new Set(changes.filter(({ handoff }) => handoff?.url).map(({ handoff }) => handoff.handoffId))
    .size;

async function assertSignedIn(agents) {
  const records = await Promise.all(agents.map((agent) => agent.ended()));
  assert.deepEqual(new Set(records.map(({ outcome }) => outcome)), new Set(['resolved']));
  for (const agent of agents) assert.ok(await agent.isSignedIn());
  return records;
}

test('fifty agents on ten sidecars cost one ask', async () => {
  await startFleet();
  const agents = await openAgents(5);
  const records = await Promise.all(agents.map((agent) => agent.raise()));
  const asked = records.filter(({ url }) => url);
  assert.equal(asked.length, 1);
  assert.equal(records.filter(({ waitsFor }) => waitsFor === asked[0].handoffId).length, 49);
  await site.signIn(asked[0].url);
  const ended = await assertSignedIn(agents);
  assert.equal(ended.filter(({ by }) => by === 'saved').length, 49);
  assert.deepEqual([...hubs.map(asks), site.sessions.size], [1, 1, 1]);
  const [login] = (await hubs[1].operator.get('/api/logins')).json.logins;
  assert.deepEqual([login.name, login.owner], ['git/ops-bot', 'agents/default']);
  const [cookie] = site.sessions;
  for (const { stdout, stderr, changes } of [...hubs, ...sidecars]) {
    assert.ok(!`${stdout}${stderr}${JSON.stringify(changes)}`.includes(cookie.split('=')[1]));
  }
});

test('and none after everything has restarted', async () => {
  for (const process of [...hubs, ...sidecars]) process.kill();
  await Promise.all([browser.stop(), postgres.stop()]);
  for (const { name } of sidecars) await cluster.deletePod(name);
  await postgres.start();
  await startFleet();
  const agents = await openAgents(5);
  await Promise.all(agents.map((agent) => agent.raise()));
  const ended = await assertSignedIn(agents);
  assert.ok(ended.every(({ by }) => by === 'saved'));
  assert.deepEqual([...hubs.map(asks), site.sessions.size], [0, 0, 1]);
  await Promise.all(agents.map((agent) => agent.close()));
});

test('a pod of another namespace or service account gets nothing, and joins nobody', async () => {
  const others = [{ namespace: 'others' }, { serviceAccountName: 'other' }];
  const strangers = [];
  for (const other of others) strangers.push(await site.openAgent(await runSidecar(other)));
  const before = site.requests.length;
  for (const stranger of strangers) assert.ok((await stranger.raise()).url);
  assert.ok(site.requests.slice(before).every(({ headers }) => !headers.cookie));

  await site.signIn(strangers[0].record.url);
  await assertSignedIn([strangers[0]]);
  assert.equal((await strangers[1].now()).outcome, 'pending');
  const { operator } = hubs[0];
  const owners = async () => (await operator.get('/api/logins')).json.logins.map((l) => l.owner);
  assert.deepEqual(await owners(), ['agents/default', 'others/default']);
  assert.equal((await operator.delete('/api/logins/git%2Fops-bot')).status, 400);
  await operator.delete('/api/logins/git%2Fops-bot?owner=others%2Fdefault');
  assert.deepEqual(await owners(), ['agents/default']);
});

test('a record that is given to another owner does not open', async () => {
  await postgres.sql(`
    INSERT INTO logins SELECT 'others/default', name, sign_in, renewal, sites, signed_in_at,
      saved_at, used_at, expires_at, key_id FROM logins;
    INSERT INTO login_states SELECT 'others/default', name, sealed FROM login_states`);
  const sidecar = await runSidecar({ namespace: 'others' });
  assert.ok((await (await site.openAgent(sidecar)).raise()).url);
  await sidecar.output(/the saved login is damaged/);
});

test("an admin of one namespace sees and forgets only that namespace's logins", async () => {
  const provider = await startProvider();
  const people = [{ group: 'others', role: 'admin', scope: { namespace: 'others' } }];
  const hub = await runHub({ ...provider.env, HANDBACK_POLICY: policyFile({ people }).path });
  const admin = await signIn(hub, provider, person('admin', 'others'));
  const owners = async (client) =>
    (await client.get('/api/logins')).json.logins.map((l) => l.owner);
  assert.deepEqual(await owners(admin), ['others/default']);
  const forget = (query) =>
    admin.delete(`/api/logins/git%2Fops-bot${query}`, { origin: balancer.url });
  assert.equal((await forget('?owner=agents%2Fdefault')).status, 404);
  assert.equal((await forget('')).status, 200);
  assert.deepEqual(await owners(hub.operator), ['agents/default']);
  await hub.stop();
});

test('a pod without encryption is followed, if that is allowed, but gets no logins', async () => {
  const keeper = await startScriptedKeeper();
  const { metadata, spec } = structuredClone(templateOf('chromium-agent'));
  const containerPort = Number(new URL(keeper.humanUrl).port);
  spec.initContainers.at(-1).ports = [{ name: 'handback-human', containerPort }];
  await cluster.createPod('in-clear', { metadata, spec });
  await cluster.setStatus('in-clear', { phase: 'Running', podIP: '127.0.0.1' });
  const hub = await runHub({ HANDBACK_ALLOW_UNENCRYPTED_PODS: 'true' });
  const [followed, all] = [await hub.metric('sidecars_followed'), await hub.metric('sidecars')];
  assert.equal(followed, all);
  assert.match(hub.stderr, /without encryption.*in-clear/);
  await hub.stop();
  assert.equal(keeper.socket, undefined);
});

test('a state that the site rejects costs one more ask, also if a replica dies', async () => {
  site.sessions.clear();
  const agents = await openAgents(1);
  async function raiseUntilPending(agent) {
    await agent.raise();
    await until(async () => {
      const { outcome, url, waitsFor } = agent.record;
      if (outcome === 'pending' && (url || waitsFor)) return true;
      await agent.ended();
      await agent.raise();
    }, 'an ask or a join');
  }
  await Promise.all(agents.map(raiseUntilPending));
  const asked = agents.filter(({ record }) => record.url);
  assert.equal(asked.length, 1);
  hubs[0].kill();
  balancer.target = hubs[1];
  await site.signIn(asked[0].record.url);
  await assertSignedIn(agents);
  assert.equal(site.sessions.size, 1);
});
