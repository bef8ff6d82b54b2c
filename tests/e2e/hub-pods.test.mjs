// The hub against an API server that misbehaves. It is simulated: tests/rigs/ has the real one,
// which cannot be made to give these answers at will.
import assert from 'node:assert/strict';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { entry, startHub, startSimulatedSidecar } from '../support/hub.mjs';
import { onStop, until } from '../support/index.mjs';
import { PEM, writeKubeconfig } from '../support/kubernetes.mjs';

const reply = (response, code, body) =>
  response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(body));

const refuse = (response, code) =>
  reply(response, code, { kind: 'Status', status: 'Failure', code, message: `No (${code})` });

/** Starts a hub whose requests to the API server go to `handle(response, isWatch)`. */
async function startHubOn(handle) {
  const server = createServer(({ url }, response) =>
    url.includes('/pods') ? handle(response, url.includes('watch=true')) : refuse(response, 404),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onStop(() => (server.close(), server.closeAllConnections()));
  const env = {
    KUBECONFIG: writeKubeconfig({ server: `http://127.0.0.1:${server.address().port}` }),
    HANDBACK_SIGNING_KEY: generateKeyPairSync('ed25519', PEM).privateKey,
  };
  return startHub({ env, args: ['--pod-selector=a=b', '--allow-unencrypted-pods'], ready: false });
}

test('a hub whose lists are refused asks less and less often, and says why', async () => {
  const times = [];
  const hub = await startHubOn((response) => {
    times.push(performance.now());
    refuse(response, 403);
  });
  await hub.output(/cannot watch pods in default.*No \(403\)/);
  await until(() => times.length >= 4, 'four lists');
  // The third delay is at least 400 ms, and a slow machine can only add to it.
  assert.ok(times[3] - times[2] > 350, `asked at ${times}`);
  assert.equal(await hub.isReady(), false);
  await hub.stop();
});

test('a watch that cannot be resumed leads to a new list, which adds and drops pods', async () => {
  const [old, young] = await Promise.all(
    [entry(), entry()].map((handoff) => startSimulatedSidecar({ handoffs: [handoff] })),
  );
  const pod = ({ host, port }) => ({
    metadata: { name: `pod-${port}`, uid: `${port}` },
    spec: { containers: [{ name: 'a', ports: [{ name: 'handback-human', containerPort: port }] }] },
    status: { podIP: host },
  });
  let items = [pod(old)];
  const watches = [];
  const hub = await startHubOn((response, isWatch) =>
    isWatch
      ? watches.push(response)
      : reply(response, 200, { metadata: { resourceVersion: '1' }, items }),
  );
  await hub.listed(old.handoffs[0]);
  const watch = await until(() => watches[0], 'a watch');
  items = [pod(young)];
  refuse(watch, 410);
  await hub.listed(young.handoffs[0]);
  await hub.unlisted(old.handoffs[0]);
});
