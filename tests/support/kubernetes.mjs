// A real API server and etcd on loopback, as `make kubernetes` installs them. No controller and no
// kubelet runs, so tests make the Pods and set their status.
import assert from 'node:assert/strict';
import { generateKeyPairSync, randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { TOOLS, onStop, runProcess, startProcess, tempDir } from './processes.mjs';
import { until } from './until.mjs';

const tool = (name) => join(TOOLS, 'kubernetes/bin', name);
const flags = (values) => Object.entries(values).map(([name, value]) => `--${name}=${value}`);

export const PEM = {
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  publicKeyEncoding: { type: 'spki', format: 'pem' },
};

/** Returns the file's path. */
export function writeKubeconfig(cluster, user = {}, namespace = 'default') {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
    'current-context': 'test',
  };
  const path = join(tempDir(), 'kubeconfig');
  writeFileSync(path, JSON.stringify(config));
  return path;
}

/** `keyType` is that of the key that signs service account tokens: `ec` or `rsa`. */
export async function startCluster(namespace, keyType = 'ec') {
  const folder = tempDir();
  const file = (name, content) => (writeFileSync(join(folder, name), content), join(folder, name));
  const adminToken = randomBytes(16).toString('hex');
  // These servers cannot choose a port, and one is restarted on its own. So they get an address
  // that nothing else uses, and ports below those that the system hands out.
  const host = `127.${randomInt(1, 255)}.${randomInt(1, 255)}.1`;
  const [port, etcdUrl] = [16443, `http://${host}:12379`];
  const store = {
    'data-dir': join(folder, 'etcd'),
    'listen-client-urls': etcdUrl,
    'advertise-client-urls': etcdUrl,
    'listen-peer-urls': `http://${host}:12380`,
  };
  startProcess(tool('etcd'), flags(store));
  const keys = generateKeyPairSync(keyType, { namedCurve: 'P-256', modulusLength: 2048, ...PEM });
  const server = `https://${host}:${port}`;
  const certificate = join(folder, 'apiserver.crt');
  const settings = {
    'etcd-servers': etcdUrl,
    'bind-address': host,
    'advertise-address': host,
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'cert-dir': folder,
    'token-auth-file': file('tokens.csv', `${adminToken},admin,1,system:masters\n`),
    'authorization-mode': 'RBAC',
    'service-account-issuer': 'https://kubernetes.default.svc.cluster.local',
    'service-account-key-file': file('public.pem', keys.publicKey),
    'service-account-signing-key-file': file('private.pem', keys.privateKey),
  };
  const agent = new Agent({ keepAlive: true, maxSockets: 8 });
  onStop(() => agent.destroy());

  const kubeconfig = (token) =>
    writeKubeconfig({ server, 'certificate-authority': certificate }, { token }, namespace);

  /** Calls the API as its administrator, and returns the JSON of a success. */
  async function api(method, path, body) {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { authorization: `Bearer ${adminToken}`, 'content-type': type };
    const sent = request(server + path, { method, headers, agent, ca: readFileSync(certificate) });
    const [reply] = await once(sent.end(JSON.stringify(body)), 'response');
    const said = await text(reply);
    assert.ok(reply.statusCode < 300, `${method} ${path}: ${said}`);
    return /json/.test(reply.headers['content-type']) ? JSON.parse(said) : said;
  }

  let apiServer;
  const coreOf = (name = namespace) => `/api/v1/namespaces/${name}`;
  const core = coreOf();
  const cluster = {
    api,
    core,
    server,
    privateKey: keys.privateKey,
    adminConfig: kubeconfig(adminToken),
    async start() {
      apiServer = startProcess(tool('kube-apiserver'), flags(settings));
      // It would take a minute over open watches, and has nothing to save.
      onStop(() => apiServer.kill());
      const isOver = () => apiServer.child.exitCode !== null;
      await until(() => isOver() || api('GET', '/readyz'), 'the API server', 120_000);
      assert.ok(!isOver(), apiServer.stderr);
    },
    crash: () => (apiServer.kill(), apiServer.exited),
    /** Runs kubectl as the administrator. A warning fails it too. */
    async kubectl(args, input) {
      const own = flags({ kubeconfig: cluster.adminConfig, 'cache-dir': join(folder, 'cache') });
      const { code, stdout, stderr } = await runProcess(tool('kubectl'), [...own, ...args], {
        input,
      });
      assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
      return stdout;
    },
    /** The path of a kubeconfig with the rights of a ServiceAccount. */
    async configOf(account) {
      const { status } = await api('POST', `${core}/serviceaccounts/${account}/token`, {
        spec: {},
      });
      return kubeconfig(status.token);
    },
    /** The token that the kubelet would put in a pod's projected volume. */
    async podToken({ metadata: { name, uid, namespace }, spec }, { audience, expirationSeconds }) {
      const boundObjectRef = { kind: 'Pod', name, uid };
      const path = `${coreOf(namespace)}/serviceaccounts/${spec.serviceAccountName}/token`;
      const request = { audiences: [audience], expirationSeconds, boundObjectRef };
      return (await api('POST', path, { spec: request })).status.token;
    },
    createPod: (name, { metadata, spec }) =>
      api('POST', `${coreOf(metadata?.namespace)}/pods`, { metadata: { ...metadata, name }, spec }),
    setStatus: (name, status, namespace) =>
      api('PATCH', `${coreOf(namespace)}/pods/${name}/status`, { status }),
    deletePod: (name) => api('DELETE', `${core}/pods/${name}?gracePeriodSeconds=0`),
  };
  await cluster.start();
  const labels = Object.fromEntries(
    ['enforce', 'warn'].map((mode) => [`pod-security.kubernetes.io/${mode}`, 'restricted']),
  );
  await api('POST', '/api/v1/namespaces', { metadata: { name: namespace, labels } });
  await api('POST', `${core}/serviceaccounts`, { metadata: { name: 'default' } });
  return cluster;
}
