// A hub whose --sidecar is an https address.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { OPERATOR_TOKEN, startHub } from '../support/hub.mjs';
import { makeCertificate, startChromium, startHandback } from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';

const { certFile, keyFile } = makeCertificate();
const sidecar = await startHandback({
  upstream: await startChromium(),
  args: ['--tls-cert', certFile, '--tls-key', keyFile],
  env: { HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN },
});
const args = ['--sidecar', sidecar.humanUrl.replace('http://127.0.0.1', 'https://localhost')];

test('calls and links pass over TLS', async () => {
  const hub = await startHub({ args, env: { SSL_CERT_FILE: certFile } });
  const { json } = await hub.operator.post('/api/handoffs', { reason: 'A look' });
  assert.equal((await (await openSeat(json.url)).answer()).outcome, 'resolved');
});

test('a certificate that is not trusted is named as the cause', async () => {
  const hub = await startHub({ args, env: { SSL_CERT_FILE: makeCertificate().certFile } });
  await hub.output(/cannot follow a sidecar: TLS with it failed: invalid peer certificate/);
  assert.equal(await hub.metric('sidecars_followed'), 0);
});
