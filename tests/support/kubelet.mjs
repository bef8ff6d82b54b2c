// Stands in for the kubelet, beside a real API server. Each pod gets a loopback address of its own.
import { randomInt } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { http } from './http.mjs';
import { tempDir } from './processes.mjs';
import { until } from './until.mjs';

/**
 * Gives `schedule(name, template)`, which makes a Pod and gives the settings of its handback
 * container. `stored` has the values of ConfigMaps and Secrets, by the kind of reference.
 */
export function createKubelet(cluster, stored) {
  const network = `127.0.${randomInt(1, 255)}`;
  let lastByte = 2;

  return async function schedule(name, template) {
    const pod = await cluster.createPod(name, template);
    const ip = `${network}.${lastByte++}`;
    const containers = [...(pod.spec.initContainers ?? []), ...pod.spec.containers];
    const container = containers.find(({ image }) => image === 'handback');
    const resolve = ({ value, valueFrom = {} }) => {
      const [kind, source] = Object.entries(valueFrom)[0] ?? [];
      if (kind === 'fieldRef') return pod.metadata[source.fieldPath.replace('metadata.', '')];
      return kind ? stored[kind][source.name][source.key] : value.replace('[::]', ip);
    };
    const env = Object.fromEntries(
      container.env.map((variable) => [variable.name, resolve(variable)]),
    );
    for (const { name, mountPath } of container.volumeMounts) {
      const [source] =
        template.spec.volumes?.find((one) => one.name === name)?.projected?.sources ?? [];
      if (!source) continue;
      const folder = tempDir();
      const wanted = source.serviceAccountToken;
      writeFileSync(join(folder, wanted.path), await cluster.podToken(pod, wanted));
      for (const key in env) env[key] = env[key].replace(mountPath, folder);
    }
    async function running() {
      for (const { httpGet } of [container.livenessProbe, container.readinessProbe]) {
        const { containerPort } = container.ports.find((port) => port.name === httpGet.port);
        const probe = async () =>
          (await http('GET', `http://${ip}:${containerPort}${httpGet.path}`)).status;
        await until(async () => (await probe()) === 200, `${name} to pass ${httpGet.path}`);
      }
      // Never ready, as when the agent's own probe fails.
      const conditions = [{ type: 'Ready', status: 'False' }];
      await cluster.setStatus(
        name,
        { phase: 'Running', podIP: ip, conditions },
        pod.metadata.namespace,
      );
    }
    return { env, command: container.args[0], running };
  };
}
