// nginx as a blind WebSocket relay: the bar for what passing bytes along must cost.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, startProcess, tempDir } from '../../tests/support/processes.mjs';
import { until } from '../../tests/support/until.mjs';

/** Returns the `host:port` that leads to `upstream`. `tuning` is more of nginx's directives. */
export async function startNginx(upstream, tuning = '') {
  const [folder, address] = [tempDir(), `127.0.0.1:${await freePort()}`];
  const spools = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  writeFileSync(
    join(folder, 'nginx.conf'),
    `daemon off; pid nginx.pid; worker_processes auto;
    events { worker_connections 2048; }
    http {
      access_log off;
      ${spools.map((name) => `${name}_temp_path ${name};`).join(' ')}
      server {
        listen ${address};
        location = /ready { return 204; }
        location / {
          proxy_pass http://${upstream};
          proxy_http_version 1.1;
          proxy_set_header Upgrade $http_upgrade;
          proxy_set_header Connection upgrade;
          ${tuning}
        }
      }
    }`,
  );
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = startProcess('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], { env });
  await until(() => fetch(`http://${address}/ready`), `nginx to listen. ${nginx.stderr}`);
  return address;
}
