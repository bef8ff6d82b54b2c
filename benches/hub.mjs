// The hub and the dashboard with many sidecars, each with one pending handoff, one agent and ten
// ended handoffs. The API server, the hub and the browser are real; the sidecars are simulated, all
// in this process. Usage: node benches/hub.mjs [SIDECARS...]
//
// No channel is set. A raise (300 samples) is timed from the sidecar's message to the end of the
// frame that shows the new count. Churn is 50 endings and 50 raises a second while the page scrolls.
import { generateKeyPairSync } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { entry, startHub, startSimulatedSidecar } from '../tests/support/hub.mjs';
import { PEM, startCluster } from '../tests/support/kubernetes.mjs';
import { openViewer } from '../tests/support/person.mjs';
import { stopAll } from '../tests/support/processes.mjs';
import { until } from '../tests/support/until.mjs';
import { cpuMs, megabytes, percentile, printTable } from './figures.mjs';

const sizes = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [100, 1000];
const RAISES = 300;
const IDLE_MS = 10_000;
const CHURN = { perSecond: 50, seconds: 5 };

const now = () => performance.timeOrigin + performance.now();
const sidecars = [];

async function addPod(cluster) {
  const n = sidecars.length;
  const labels = { team: `team-${n % 20}`, job: String(n) };
  const starting = startSimulatedSidecar({
    host: `127.0.0.${2 + (n % 200)}`,
    handoffs: [entry({ labels })],
    recent: Array.from({ length: 10 }, () =>
      entry({ labels, outcome: 'resolved', by: 'human', url: undefined }),
    ),
    agents: [{ agentId: 'agent', connectedAt: Date.now(), labels, client: 'Playwright/1.56.0' }],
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
    const [sidecar, handoff] = [sidecars[(n * 37) % sidecars.length], entry()];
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
    sidecar.publish(entry({ labels: old.labels }));
    await delay(1000 / CHURN.perSecond);
  }
  return gaps;
}

async function measure(cluster, size) {
  await Promise.all(Array.from({ length: size - sidecars.length }, () => addPod(cluster)));
  const env = {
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
  const before = cpuMs(hub.pid);
  await delay(IDLE_MS);
  const idle = ((cpuMs(hub.pid) - before) / IDLE_MS) * 1000;

  const operator = await openViewer('about:blank', { picture: false });
  const opened = now();
  await operator.page.goto(hub.dashboard);
  await operator.reads(`Waiting ${size.toLocaleString('en')}`);
  const load = now() - opened;
  const raises = await timeRaises(operator.page);
  const gaps = await timeFrames(operator.page);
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
  const results = [];
  for (const size of sizes.sort((a, b) => a - b)) results.push(await measure(cluster, size));
  const row = (name) => [
    name,
    ...results.map((r) => r[name]),
    results.at(-1)[name] / results[0][name],
  ];
  printTable(['Sidecars', ...sizes.map(String), 'Growth (×)'], Object.keys(results[0]).map(row));
} finally {
  await stopAll();
}
