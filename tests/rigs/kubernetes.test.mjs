// The manifests and the hub against a real API server. The test stands in for the controllers and
// the kubelet: it makes Pods from the applied templates, and runs each container's command with the
// environment that the manifest gives it, on a loopback address of its own.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { join, relative } from 'node:path';
import { test } from 'node:test';
import { OPERATOR_TOKEN, startBalancer, startHub, startSimulatedSidecar } from '../support/hub.mjs';
import {
  ROOT,
  connectCdp,
  makeCertificate,
  runHandback,
  runProcess,
  startChromium,
  startHandback,
  tempDir,
  until,
  within,
} from '../support/index.mjs';
import { createKubelet } from '../support/kubelet.mjs';
import { startCluster } from '../support/kubernetes.mjs';
import { openViewer } from '../support/person.mjs';
import { openSeat } from '../support/seat.mjs';
import { CLIENT, signIn, startProvider } from '../support/sign-in.mjs';
import { startTelegram } from '../support/telegram.mjs';
import { startTotpWall } from '../support/totp-wall.mjs';

const [cluster, browser, wall, balancer, telegram] = await Promise.all([
  startCluster('agents'),
  startChromium(),
  startTotpWall(),
  startBalancer(),
  startTelegram(),
]);
const openssl = async (args, input) =>
  (await runProcess('openssl', args.split(' '), { input })).stdout;
const signingKey = await openssl('genpkey -algorithm ed25519');
const stored = {
  configMapKeyRef: {
    handback: {
      'public-url': balancer.url,
      'hub-public-key': await openssl('pkey -pubout', signingKey),
    },
  },
  secretKeyRef: { 'handback-hub': { 'operator-token': OPERATOR_TOKEN, 'signing-key': signingKey } },
};

const templates = {};
const schedule = createKubelet(cluster, stored);

async function runAgentPod(name) {
  const { env, command, running } = await schedule(name, templates['chromium-agent']);
  const own = {
    HANDBACK_UPSTREAM: browser.url,
    HANDBACK_OPERATOR_TOKEN: undefined,
    HANDBACK_DRAIN_TIMEOUT: '0s',
  };
  const sidecar = await startHandback({ command, env: { ...env, ...own } });
  await running();
  return sidecar;
}

async function runHubPod(name) {
  const template = templates['handback-hub'];
  const { env, running } = await schedule(name, template);
  const KUBECONFIG = await cluster.configOf(template.spec.serviceAccountName);
  // A leader that is held up for two thirds of this steps down, and may then tell of one twice.
  const own = { KUBECONFIG, HANDBACK_DRAIN_TIMEOUT: '0s', HANDBACK_LEASE_DURATION: '8s' };
  const hub = await startHub({ env: { ...env, ...own }, args: telegram.args });
  await running();
  return hub;
}

async function stuck(sidecar, options) {
  const user = wall.newUser();
  const cdp = await connectCdp(sidecar.wsUrl);
  const page = await cdp.newPage(user.url, { isolated: true });
  const handoff = await page.send('Handoff.raise', { reason: 'A code', ...options });
  return { user, page, ...handoff, ended: () => page.send('Handoff.wait') };
}

let hubs = [];
const pods = {};
const everyHub = (check) => Promise.all(hubs.map(check));
const follow = (count) =>
  everyHub((hub) => until(async () => (await hub.metric('sidecars_followed')) === count));

const told = (pattern) => telegram.messages.filter(({ text }) => pattern.test(text)).length;

/** Waits for a leader, and fails if there are two. */
async function leader() {
  const leading = await until(async () => {
    const marks = await everyHub((hub) => hub.metric('leader'));
    return marks.includes(1) && hubs.filter((_, n) => marks[n]);
  }, 'a leader');
  assert.equal(leading.length, 1);
  return leading[0];
}

test('every manifest applies, and its pods pass the restricted profile', async () => {
  // The Prometheus Operator's own definition is not at hand, so this one checks no field.
  const schema = {
    openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
  };
  await cluster.api('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    metadata: { name: 'podmonitors.monitoring.coreos.com' },
    spec: {
      group: 'monitoring.coreos.com',
      scope: 'Namespaced',
      names: { plural: 'podmonitors', kind: 'PodMonitor' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  });
  await until(() => cluster.kubectl(['get', 'podmonitors', '-o', 'json']), 'the new resource');
  const overlay = tempDir();
  const path = (...parts) => relative(overlay, join(ROOT, 'k8s', ...parts));
  const all = (kind) => readdirSync(join(ROOT, 'k8s', kind)).map((name) => path(kind, name));
  const components = all('components').filter(
    (name) => !/sidecar$|hub-tls$|store$|policy$|sign-in$/.test(name),
  );
  const kustomization = { resources: [path('base'), ...all('examples')], components };
  writeFileSync(join(overlay, 'kustomization.yaml'), JSON.stringify(kustomization));
  const { items } = JSON.parse(await cluster.kubectl(['apply', '-k', overlay, '-o', 'json']));

  for (const { metadata, spec } of items.filter((item) => item.spec?.template)) {
    const { template } = spec;
    templates[metadata.name] = template;
    await cluster.api('POST', `${cluster.core}/pods?dryRun=All`, {
      metadata: { name: metadata.name },
      spec: template.spec,
    });
    if (metadata.name === 'handback-hub') continue;
    assert.doesNotMatch(JSON.stringify(template), /handback-hub|OPERATOR_TOKEN|SIGNING_KEY/);
    if (!metadata.labels?.['handback/inject']) continue;
    // The kubelet stops the main containers, and then the native sidecars from last to first.
    const { initContainers, containers } = template.spec;
    assert.ok(initContainers.every(({ restartPolicy }) => restartPolicy === 'Always'));
    const stopping = [...containers, ...initContainers.toReversed()].map(({ name }) => name);
    assert.match(stopping.join(), /^(agent,)?handback,(chromium|browserless)$/);
  }
  assert.equal(Object.keys(templates).length, 6);
});

test('with the policy component, the hub and each sidecar read a good policy', async () => {
  const overlay = tempDir();
  const path = (name) => relative(overlay, join(ROOT, 'k8s', name));
  const resources = ['base', 'examples/chromium', 'examples/job'].map(path);
  const kustomization = { resources, components: [path('components/policy')] };
  writeFileSync(join(overlay, 'kustomization.yaml'), JSON.stringify(kustomization));
  const render = ['create', '-k', overlay, '--dry-run=client', '-o', 'jsonpath={@}{"\\n"}'];
  const items = (await cluster.kubectl(render))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const pods = items.flatMap((item) => item.spec?.template?.spec ?? []);
  assert.equal(pods.length, 3);
  for (const spec of pods) {
    const pod = { metadata: { name: 'a' }, spec: { ...spec, serviceAccountName: 'default' } };
    await cluster.api('POST', `${cluster.core}/pods?dryRun=All`, pod);
    const { name, env, volumeMounts } = (spec.initContainers ?? spec.containers).at(-1);
    assert.match(name, /^(handback|hub)$/);
    const { mountPath } = volumeMounts.find((mount) => mount.name === 'handback-policy');
    assert.equal(
      env.find((one) => one.name === 'HANDBACK_POLICY').value,
      `${mountPath}/policy.yaml`,
    );
  }
  const { data } = items.find(({ metadata }) => metadata.name === 'handback-policy');
  writeFileSync(join(overlay, 'policy.yaml'), data['policy.yaml']);
  assert.equal((await runHandback(['policy', 'check', join(overlay, 'policy.yaml')])).code, 0);
});

test('with the hub-tls component, the hub takes TLS from the ingress controller', async () => {
  const overlay = tempDir();
  const path = (name) => relative(overlay, join(ROOT, 'k8s', name));
  const kustomization = { resources: [path('base')], components: [path('components/hub-tls')] };
  writeFileSync(join(overlay, 'kustomization.yaml'), JSON.stringify(kustomization));
  const applied = await cluster.kubectl(['apply', '--dry-run=server', '-k', overlay, '-o', 'json']);
  const { template } = JSON.parse(applied).items.find(({ kind }) => kind === 'Deployment').spec;
  const { env } = await schedule('hub-tls', template);
  const [{ cert, key }, folder] = [makeCertificate(), tempDir()];
  writeFileSync(join(folder, 'tls.crt'), cert);
  writeFileSync(join(folder, 'tls.key'), key);
  const [{ mountPath }] = template.spec.containers[0].volumeMounts;
  for (const name in env) env[name] = env[name].replace(mountPath, folder);
  const hub = await startHub({ env: { ...env, KUBECONFIG: cluster.adminConfig } });
  const options = { ca: cert, servername: 'localhost', agent: false };
  const [reply] = await once(get(hub.humanUrl.replace('http', 'https'), options), 'response');
  assert.equal(reply.resume().statusCode, 200);
  await hub.stop();
});

test('with the sign-in component, the hub offers the provider in its Secret', async () => {
  const overlay = tempDir();
  const path = (name) => relative(overlay, join(ROOT, 'k8s', name));
  const kustomization = { resources: [path('base')], components: [path('components/sign-in')] };
  writeFileSync(join(overlay, 'kustomization.yaml'), JSON.stringify(kustomization));
  const provider = await startProvider();
  stored.secretKeyRef['handback-sign-in'] = {
    issuer: provider.url,
    'client-id': CLIENT.id,
    'client-secret': CLIENT.secret,
  };
  const applied = await cluster.kubectl(['apply', '--dry-run=server', '-k', overlay, '-o', 'json']);
  const { template } = JSON.parse(applied).items.find(({ kind }) => kind === 'Deployment').spec;
  const { env } = await schedule('hub-sign-in', template);
  const hub = await startHub({ env: { ...env, KUBECONFIG: cluster.adminConfig } });
  const operator = await signIn(hub, provider, { sub: 'clerk' });
  assert.equal((await operator.get('/auth/me')).json.person.name, 'clerk');
  await hub.stop();
});

test("the hub's account may do no more than it needs", async () => {
  for (const [verb, resource, name, group] of [
    ['get', 'secrets'],
    ['create', 'pods'],
    ['patch', 'pods'],
    ['update', 'leases', 'another', 'coordination.k8s.io'],
  ]) {
    const resourceAttributes = { namespace: 'agents', verb, resource, name, group };
    const spec = { user: 'system:serviceaccount:agents:handback-hub', resourceAttributes };
    const review = await cluster.api('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', {
      spec,
    });
    assert.equal(review.status.allowed, false, `${verb} ${resource}`);
  }
  const env = { KUBECONFIG: await cluster.configOf('default'), HANDBACK_SIGNING_KEY: signingKey };
  const barred = await startHub({ env, args: ['--pod-selector=a=b'], ready: false });
  await barred.output(/cannot watch pods in agents.*forbidden/);
  assert.equal(await barred.isReady(), false);
  await barred.stop();
});

test('two hubs find the pods, ready or not, and either routes a rescue', async () => {
  pods.a = await runAgentPod('agent-a');
  hubs = await Promise.all(['hub-0', 'hub-1'].map(runHubPod));
  pods.b = await runAgentPod('agent-b');
  await follow(2);
  for (const [n, name] of ['a', 'b'].entries()) {
    balancer.target = hubs[n];
    const agent = await stuck(pods[name]);
    const listed = await everyHub((hub) => hub.listed(agent));
    for (const { url, pod } of listed) assert.deepEqual([url, pod], [agent.url, `agent-${name}`]);
    const person = await openViewer(agent.url, { device: n ? 'phone' : 'desktop' });
    await agent.user.passWith(person);
    await person.handBack();
    await person.close();
    assert.equal((await agent.ended()).outcome, 'resolved');
    await until(
      async () => (await agent.page.evaluate('balance.innerText')) === agent.user.balance,
    );
  }
});

test('across namespaces, a pod is named with its own', async () => {
  const env = { KUBECONFIG: cluster.adminConfig, HANDBACK_SIGNING_KEY: signingKey };
  for (const where of ['--all-namespaces', '--namespace=default, Agents']) {
    const hub = await startHub({ env, args: ['--pod-selector=handback/sidecar', where] });
    const fields = { reason: 'A look', pod: 'agents/agent-b' };
    const { status, json } = await hub.operator.post('/api/handoffs', fields);
    assert.deepEqual([status, json.pod], [201, fields.pod]);
    await hub.operator.delete(`/api/handoffs/${json.handoffId}`);
    await hub.stop();
  }
});

test('a pod that only wears the label gets a token that opens no other', async () => {
  const impostor = await startSimulatedSidecar({ host: '127.0.0.2' });
  const template = structuredClone(templates['chromium-agent']);
  template.spec.initContainers.at(-1).ports = [
    { name: 'handback-human', containerPort: impostor.port },
  ];
  await cluster.createPod('impostor', template);
  await cluster.setStatus('impostor', { phase: 'Running', podIP: impostor.host });
  const env = { KUBECONFIG: cluster.adminConfig, HANDBACK_SIGNING_KEY: signingKey };
  const args = ['--pod-selector=handback/sidecar', '--allow-unencrypted-pods'];
  const lenient = await startHub({ env, args });
  const followed = async () => lenient.metric('sidecars_followed');
  await until(async () => (await followed()) === 3);
  const { authorization } = impostor.requests[0].headers;
  assert.ok(!JSON.stringify(impostor.requests.map((r) => r.headers)).includes(OPERATOR_TOKEN));
  const refused = await pods.a.human.get('/api/handoffs', { authorization });
  assert.deepEqual([refused.status, /another pod/.test(refused.json.message)], [401, true]);
  assert.equal((await hubs[0].human.get('/api/handoffs', { authorization })).status, 401);
  // A finished pod's address may be another's by now.
  await cluster.setStatus('impostor', { phase: 'Succeeded' });
  await until(async () => (await followed()) === 2);
  await lenient.stop();
});

test('a terminating pod is followed to its end, and then its handoff is over', async () => {
  const doomed = await runAgentPod('agent-c');
  const agent = await stuck(doomed);
  await everyHub((hub) => hub.listed(agent));
  await cluster.api('PATCH', `${cluster.core}/pods/agent-c`, {
    metadata: { finalizers: ['test/wait'] },
  });
  await cluster.deletePod('agent-c');
  const later = await stuck(doomed);
  await everyHub((hub) => hub.listed(later));

  // Its node has gone: nothing answers, and nothing refuses either.
  doomed.kill('SIGSTOP');
  await cluster.api('PATCH', `${cluster.core}/pods/agent-c`, { metadata: { finalizers: null } });
  await everyHub((hub) => hub.unlisted(agent));
  for (const { summary } of await everyHub((hub) => hub.record(agent)))
    assert.match(summary, /Its pod is gone/);
  assert.equal((await (await openSeat(agent.url)).next('ended')).outcome, 'disconnected');
  doomed.kill();
});

test('the next leader tells nobody twice, and an old button reaches the right pod', async () => {
  const ask = (pod, action) => stuck(pod, { mode: 'approval', action });
  const [first, second] = [await ask(pods.a, 'Pay the first'), await ask(pods.b, 'Pay the second')];
  for (const { handoffId } of [first, second]) {
    await everyHub((hub) => until(async () => (await hub.listed({ handoffId })).receipts));
  }
  const dead = await leader();
  dead.kill();
  hubs = [...hubs.filter((hub) => hub !== dead), await runHubPod('hub-2')];
  const leaving = await leader();
  const message = await telegram.message(/Pay the second/);
  assert.ok(message.image);
  assert.equal(await telegram.press(message, 'Approve'), 'You approved it.');
  const { outcome, by } = await second.ended();
  assert.deepEqual([outcome, by], ['approved', 'channel']);
  await telegram.message(/Pay the second/, ({ buttons }) => !buttons.Approve);

  // One that is asked to stop gives the Lease up.
  const lease = () =>
    cluster.api('GET', '/apis/coordination.k8s.io/v1/namespaces/agents/leases/handback-hub');
  const { holderIdentity } = (await lease()).spec;
  leaving.kill('SIGTERM');
  assert.equal((await within(leaving.exited, 'the leader to stop')).code, 0);
  assert.notEqual((await lease()).spec.holderIdentity, holderIdentity);
  hubs = [...hubs.filter((hub) => hub !== leaving), await runHubPod('hub-3')];
  balancer.target = await leader();
  await telegram.press(await telegram.message(/Pay the first/), 'Deny');
  assert.equal((await first.ended()).outcome, 'denied');
  await telegram.message(/Pay the first/, ({ buttons }) => !buttons.Approve);
  assert.deepEqual([told(/Pay the first/), told(/Pay the second/)], [1, 1]);
});

test('without the API server known pods are served, and with it back new ones are found', async () => {
  await cluster.crash();
  await everyHub((hub) => hub.output(/cannot watch pods/));
  const agent = await stuck(pods.a);
  await everyHub((hub) => hub.listed(agent));
  assert.deepEqual(
    await everyHub((hub) => hub.isReady()),
    hubs.map(() => true),
  );
  const seat = await openSeat(agent.url);
  await seat.pictured();
  await seat.answer();
  assert.equal((await agent.ended()).outcome, 'resolved');

  await everyHub((hub) => until(async () => (await hub.metric('leader')) === 0));
  await stuck(pods.b, { reason: 'Raised in the outage' });
  await cluster.start();
  const newcomer = await stuck(await runAgentPod('agent-d'));
  await everyHub((hub) => hub.listed(newcomer));
  await leader();
  await telegram.message(/Raised in the outage/);
  assert.equal(told(/Raised in the outage/), 1);
});
