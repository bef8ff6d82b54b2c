// What crosses the network between a hub and its pods, with a real API server signing the pods'
// tokens. A relay that keeps every byte stands at each pod's address.
import assert from 'node:assert/strict';
import { generateKeyPairSync, randomBytes, sign } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { test } from 'node:test';
import { connect as connectTls } from 'node:tls';
import { startHub } from '../support/hub.mjs';
import {
  connectCdp,
  http,
  onStop,
  startChromium,
  startHandback,
  startSite,
  tempDir,
  until,
} from '../support/index.mjs';
import { PEM, startCluster } from '../support/kubernetes.mjs';
import { openSeat } from '../support/seat.mjs';

const FORM = `<form method="post"><input name="password" type="password" autofocus
  style="position: fixed; inset: 0; width: 100%; height: 100%"></form>`;
const [cluster, browser, site] = await Promise.all([
  startCluster('agents', 'rsa'),
  startChromium(),
  startSite({ '/': FORM }),
]);
const hubKey = generateKeyPairSync('ed25519', PEM);
const securityContext = {
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

/** A hub for the pods labelled `group`, with no more rights than the shipped one. */
async function startHubFor(group, { args = [], env } = {}) {
  const own = {
    KUBECONFIG: await cluster.configOf('hub'),
    HANDBACK_SIGNING_KEY: hubKey.privateKey,
  };
  return startHub({ env: { ...own, ...env }, args: [`--pod-selector=group=${group}`, ...args] });
}
await cluster.kubectl(['create', 'serviceaccount', 'hub']);
await cluster.kubectl(['create', 'role', 'hub', '--verb=list,watch', '--resource=pods']);
await cluster.kubectl([
  'create',
  'rolebinding',
  'hub',
  '--role=hub',
  '--serviceaccount=agents:hub',
]);

/** Relays to the loopback port `target`, and keeps what goes each way. */
async function startRecorder(host) {
  const sockets = [];
  const recorder = { fromHub: Buffer.alloc(0), fromPod: Buffer.alloc(0), target: undefined };
  const server = createServer((hub) => {
    const pod = connect(recorder.target, host);
    for (const [name, socket] of Object.entries({ fromHub: hub, fromPod: pod })) {
      sockets.push(socket);
      socket.on('data', (bytes) => (recorder[name] = Buffer.concat([recorder[name], bytes])));
    }
    pipeline(hub, pod, hub, () => {});
  });
  await once(server.listen(0, host), 'listening');
  const cut = () => sockets.forEach((socket) => socket.destroy());
  onStop(() => (server.close(), cut()));
  return Object.assign(recorder, {
    port: server.address().port,
    cut,
    /** Also under any mask of four bytes, as a WebSocket's client puts on what it sends. */
    saw(text) {
      const unmasked = (bytes) => bytes.subarray(4).map((byte, at) => byte ^ bytes[at]);
      const both = Buffer.concat([recorder.fromHub, recorder.fromPod]);
      return unmasked(both).includes(unmasked(Buffer.from(text)));
    },
  });
}

/** A pod and its sidecar. Without `isEncrypted`, it has the settings and the port of 0.1.0. */
async function startPod(group, { isEncrypted = true, ip = '127.0.0.1', env, forge } = {}) {
  const name = `pod-${randomBytes(4).toString('hex')}`;
  const recorder = await startRecorder(ip);
  const ports = [
    { name: isEncrypted ? 'handback-tls' : 'handback-human', containerPort: recorder.port },
  ];
  const pod = await cluster.createPod(name, {
    metadata: { labels: { group } },
    spec: { containers: [{ name: 'handback', image: 'handback', ports, securityContext }] },
  });
  const token = await cluster.podToken(pod, { audience: 'handback' });
  const file = join(tempDir(), 'token');
  writeFileSync(file, forge ? await forge(token, pod) : token);
  const sidecar = await startHandback({
    upstream: browser,
    env: {
      HANDBACK_HUB_PUBLIC_KEY: hubKey.publicKey,
      HANDBACK_POD_UID: pod.metadata.uid,
      ...(isEncrypted && { HANDBACK_HUB_LISTEN: '[::]:0', HANDBACK_POD_TOKEN_FILE: file }),
      ...env,
    },
  });
  const humanPort = new URL(sidecar.humanUrl).port;
  const port = Number(/the hub's port is \S+:(\d+)/.exec(sidecar.stderr)?.[1] ?? humanPort);
  recorder.target = port;
  await cluster.setStatus(name, { phase: 'Running', podIP: ip });
  return Object.assign(sidecar, { name, recorder, token, file, port, humanPort });
}

/** Has a person type a password through the hub, and returns all that is secret in that. */
async function signIn(hub, pod) {
  const page = await (await connectCdp(pod.wsUrl)).newPage(site.url, { isolated: true });
  const handoff = await page.send('Handoff.raise', { reason: 'Sign in' });
  const { url } = await hub.listed(handoff);
  const [seat, password] = [await openSeat(url), `Pw-${randomBytes(12).toString('hex')}`];
  await seat.pictured();
  seat.click(50, 50);
  await seat.next('focus');
  seat.type(password);
  seat.key('Enter');
  await until(() => site.requests.some(({ body }) => body === `password=${password}`));
  const note = `A note ${randomBytes(8).toString('hex')}`;
  await hub.operator.post(`/api/handoffs/${handoff.handoffId}/answer`, {
    outcome: 'resolved',
    note,
  });
  assert.equal((await page.send('Handoff.wait')).note, note);
  return [password, url.split('#')[1], note, 'Bearer hub.'];
}

const refuses = (hub, pod, cause) =>
  hub.output(new RegExp(`cannot follow a sidecar: ${cause}.*${pod.name}`));

test('a mixed fleet: only what goes to an old pod can be read on the way', async () => {
  const [old, young] = [await startPod('mixed', { isEncrypted: false }), await startPod('mixed')];
  const hub = await startHubFor('mixed', { args: ['--allow-unencrypted-pods'] });
  await hub.output(new RegExp(`without encryption.*${old.name}`));
  for (const secret of await signIn(hub, old)) assert.ok(old.recorder.saw(secret), secret);
  for (const secret of [...(await signIn(hub, young)), young.token]) {
    assert.ok(!young.recorder.saw(secret), secret);
  }
  assert.ok(young.recorder.fromPod.length > 1000);

  // A pod that should have TLS is never tried without, even by this hub.
  young.recorder.target = young.humanPort;
  young.recorder.cut();
  await refuses(hub, young, 'TLS with it failed');
  assert.ok(!young.recorder.saw('Bearer hub.'));
});

test('by default a pod without encryption is sent nothing, and the dashboard says why', async () => {
  const old = await startPod('old', { isEncrypted: false });
  const hub = await startHubFor('old');
  await refuses(hub, old, 'its pod has no port named handback-tls');
  assert.match((await hub.feed())[0].faults[old.name], /--allow-unencrypted-pods/);
  assert.equal(old.recorder.fromHub.length, 0);
});

test("whoever answers at a pod's address must have that pod's own token", async () => {
  /** The same token with other claims, signed with `key`. */
  const resigned = (claims, key) => (token) => {
    const [head, body] = token.split('.');
    const changed = { ...JSON.parse(Buffer.from(body, 'base64url')), ...claims };
    const signed = `${head}.${Buffer.from(JSON.stringify(changed)).toString('base64url')}`;
    return `${signed}.${sign('sha256', Buffer.from(signed), key).toString('base64url')}`;
  };
  const stranger = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey;
  const neighbour = await startPod('elsewhere');
  const hub = await startHubFor('wrong');
  for (const [forge, cause] of [
    [() => neighbour.token, 'another pod answers at its address'],
    [resigned({}, stranger), 'its token was not signed by this cluster'],
    [() => '', 'its token was not signed by this cluster'],
    [resigned({ exp: 1 }, cluster.privateKey), 'its token has expired'],
    [(_, pod) => cluster.podToken(pod, { audience: 'vault' }), 'its token is not for the audience'],
  ]) {
    const pod = await startPod('wrong', { forge });
    await refuses(hub, pod, cause);
    assert.equal(await hub.metric('sidecars_followed'), 0);
    // The kubelet renews the file in place.
    writeFileSync(pod.file, pod.token);
    await hub.output(new RegExp(`following a sidecar again.*${pod.name}`));
    await pod.stop();
    await until(async () => (await hub.metric('sidecars_followed')) === 0);
  }
});

test('a pod lets in nobody but its hub', async () => {
  const other = generateKeyPairSync('ed25519', PEM).publicKey;
  const foreign = await startPod('keys', { env: { HANDBACK_HUB_PUBLIC_KEY: other } });
  const changing = await startPod('keys', {
    env: { HANDBACK_HUB_PUBLIC_KEY: other + hubKey.publicKey },
  });
  const hub = await startHubFor('keys');
  await refuses(hub, foreign, "its --hub-public-key is not this hub's");
  assert.equal(await hub.metric('sidecars_followed'), 1);
  await assert.rejects(http('GET', `http://127.0.0.1:${changing.port}/`));
  const client = connectTls({ host: '127.0.0.1', port: changing.port, rejectUnauthorized: false });
  await assert.rejects(once(client, 'data'), /alert/);
});

test('a pod with only an IPv6 address is found and served', async () => {
  const pod = await startPod('six', { ip: '::1' });
  await signIn(await startHubFor('six'), pod);
});

test('a hub reaches the API server through HTTPS_PROXY, or past it, and pods directly', async () => {
  const asked = [];
  const { hostname, port, host } = new URL(cluster.server);
  const proxy = createHttpServer().on('connect', ({ url }, socket) => {
    asked.push(url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(port, hostname), socket, () => {});
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onStop(() => void proxy.close());
  await startPod('proxied');
  for (const [NO_PROXY, expected] of [
    ['', [host]],
    [hostname, []],
  ]) {
    const HTTPS_PROXY = `http://127.0.0.1:${proxy.address().port}`;
    const hub = await startHubFor('proxied', {
      env: { HTTPS_PROXY, NO_PROXY, no_proxy: undefined },
    });
    await until(async () => (await hub.metric('sidecars_followed')) === 1);
    await hub.stop();
    assert.deepEqual([...new Set(asked.splice(0))], expected);
  }
});
