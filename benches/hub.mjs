// The hub and the dashboard with many sidecars, each with one pending handoff, one agent and ten
// ended handoffs. The API server, the hub and the browser are real; the sidecars are simulated, all
// in this process. Usage: node benches/hub.mjs [SIDECARS...]
//
// 100 operators are signed in, with sessions in an SQLite store: one in the browser, and 99 on bare
// sockets, of whom a third are watchers and a third see one team. OPERATORS changes the number.
//
// No channel is set. A raise (300 samples) is timed from the sidecar's message to the end of the
// frame that shows the new count. Churn is 50 endings and 50 raises a second while the page scrolls.
import { generateKeyPairSync } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { entry, startHub, startSimulatedSidecar } from '../tests/support/hub.mjs';
import { PEM, startCluster } from '../tests/support/kubernetes.mjs';
import { openViewer } from '../tests/support/person.mjs';
import { stopAll, tempDir } from '../tests/support/processes.mjs';
import { person, policyFile, signIn, startProvider } from '../tests/support/sign-in.mjs';
import { until } from '../tests/support/until.mjs';
import { cpuMs, megabytes, percentile, printTable } from './figures.mjs';

const sizes = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [100, 1000];
const OPERATORS = Number(process.env.OPERATORS ?? 100);
const PEOPLE = [
  { group: 'responders', role: 'responder' },
  { group: 'watchers', role: 'watcher' },
  { group: 'one-team', role: 'responder', scope: { team: 'team-0' } },
];
const RAISES = 300;
const IDLE_MS = 10_000;
const CHURN = { perSecond: 50, seconds: 5 };

const now = () => performance.timeOrigin + performance.now();
const sidecars = [];

async function addPod(cluster) {
  const n = sidecars.length;
  const labels = { team: `team-${n % 20}`, job: String(n) };
  const scope = { team: labels.team };
  const starting = startSimulatedSidecar({
    host: `127.0.0.${2 + (n % 200)}`,
    handoffs: [entry({ labels, scope })],
    recent: Array.from({ length: 10 }, () =>
      entry({ labels, scope, outcome: 'resolved', by: 'human', url: undefined }),
    ),
    agents: [
      { agentId: 'agent', connectedAt: Date.now(), labels, scope, client: 'Playwright/1.56.0' },
    ],
  });
  sidecars.push(undefined);
  const { host, port } = (sidecars[n] = await starting);
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  };
  const ports = [{ name: 'handback-human', containerPort: port }];
  const containers = ['handback', 'browser', 'agent'].map((name) => ({
    name,
    image: name,
    securityContext,
  }));
  containers[0].ports = ports;
  await cluster.createPod(`agent-${n}`, {
    metadata: { labels: { sidecar: 'true' } },
    spec: { containers },
  });
  await cluster.setStatus(`agent-${n}`, { phase: 'Running', podIP: host });
}

/** From a sidecar's word of a raise to the end of the frame that shows the new count. */
async function timeRaises(page) {
  let drawn;
  await page.exposeFunction('drawn', (time) => drawn?.(time));
  await page.evaluate(() => {
    const count = document.getElementById('waiting-count');
    const report = () => window.drawn(performance.timeOrigin + performance.now());
    new MutationObserver(() => setTimeout(report)).observe(count, { childList: true });
  });
  async function publish(sidecar, handoff) {
    const shown = new Promise((resolve) => (drawn = resolve));
    const sent = now();
    sidecar.publish(handoff);
    return (await shown) - sent;
  }
  const times = [];
  for (let n = 0; n < RAISES; n++) {
    const [sidecar, handoff] = [
      sidecars[(n * 37) % sidecars.length],
      entry({ scope: { team: 'team-0' } }),
    ];
    // Out of step with the browser's frames.
    await delay(n % 17);
    times.push(await publish(sidecar, handoff));
    await publish(sidecar, { ...handoff, outcome: 'resolved' });
  }
  return times;
}

/** The gaps between frames while the page scrolls, and the oldest handoffs give way to new ones. */
async function timeFrames(page) {
  const gaps = page.evaluate(async (ms) => {
    const times = [];
    while (times.length < 2 || times.at(-1) - times[0] < ms) {
      times.push(await new Promise(requestAnimationFrame));
      scrollTo(0, (times.length * 10) % 2000);
    }
    return times.slice(1).map((time, n) => time - times[n]);
  }, CHURN.seconds * 1000);
  for (let n = 0; n < CHURN.perSecond * CHURN.seconds; n++) {
    const sidecar = sidecars[n % sidecars.length];
    const [old] = sidecar.handoffs;
    sidecar.publish({ ...old, outcome: 'resolved', durationMs: Date.now() - old.raisedAt });
    sidecar.publish(entry({ labels: old.labels, scope: old.scope }));
    await delay(1000 / CHURN.perSecond);
  }
  return gaps;
}

/** Signs in all but one of the operators, and keeps their feeds open. */
async function gather(hub, provider) {
  const feeds = [];
  for (let n = 1; n < OPERATORS; n++) {
    const claims = person(`operator-${n}`, PEOPLE[n % PEOPLE.length].group);
    const feed = await (await signIn(hub, provider, claims)).feed();
    // Parsing it all here would slow the process that does the timing.
    feed.socket.removeAllListeners('message');
    feed.messages.length = 0;
    feeds.push(feed);
  }
  return feeds;
}

async function measure(cluster, provider, size) {
  await Promise.all(Array.from({ length: size - sidecars.length }, () => addPod(cluster)));
  const env = {
    ...provider.env,
    HANDBACK_POLICY: policyFile({ people: PEOPLE }).path,
    HANDBACK_STORE: join(tempDir(), 'store.db'),
    KUBECONFIG: cluster.adminConfig,
    HANDBACK_SIGNING_KEY: generateKeyPairSync('ed25519', PEM).privateKey,
  };
  const restarts = [];
  let hub;
  for (let n = 0; n < 3; n++) {
    await hub?.stop();
    const started = now();
    // The simulated sidecars have no TLS.
    hub = await startHub({
      env,
      args: ['--pod-selector=sidecar=true', '--allow-unencrypted-pods'],
    });
    await until(async () => (await hub.queue()).length === size, 'the whole queue');
    restarts.push(now() - started);
  }
  const feeds = await gather(hub, provider);
  const before = cpuMs(hub.pid);
  await delay(IDLE_MS);
  const idle = ((cpuMs(hub.pid) - before) / IDLE_MS) * 1000;

  const operator = await openViewer('about:blank', { picture: false });
  provider.next = { claims: person('operator-0', 'responders') };
  await operator.page.goto(`${hub.humanUrl}/auth/login`);
  const opened = now();
  await operator.page.reload();
  await operator.reads(`Waiting ${size.toLocaleString('en')}`);
  const load = now() - opened;
  const raises = await timeRaises(operator.page);
  const gaps = await timeFrames(operator.page);
  if (feeds.some((feed) => feed.isClosed)) throw new Error('an operator lost the feed');
  const figures = {
    'Raise to dashboard, p50 (ms)': percentile(raises, 0.5),
    'Raise to dashboard, p99 (ms)': percentile(raises, 0.99),
    'Start to full queue, worst of 3 (ms)': Math.max(...restarts),
    'Peak memory (MB)': megabytes(hub.pid, 'VmHWM'),
    'Idle CPU (millicores)': idle,
    'Dashboard load (ms)': load,
    'Frame gap under churn, p50 (ms)': percentile(gaps, 0.5),
    'Frame gap under churn, p99 (ms)': percentile(gaps, 0.99),
  };
  await operator.close();
  await hub.stop();
  return figures;
}

try {
  const cluster = await startCluster('agents');
  const provider = await startProvider();
  const results = [];
  for (const size of sizes.sort((a, b) => a - b))
    results.push(await measure(cluster, provider, size));
  const row = (name) => [
    name,
    ...results.map((r) => r[name]),
    results.at(-1)[name] / results[0][name],
  ];
  printTable(['Sidecars', ...sizes.map(String), 'Growth (×)'], Object.keys(results[0]).map(row));
} finally {
  await stopAll();
}
