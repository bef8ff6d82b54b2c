// Spans as a collector receives them.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { startCollector } from '../support/collector.mjs';
import {
  PATIENCE_MS,
  ROOT,
  TOOLS,
  connectCdp,
  makeCertificate,
  startChromium,
  startHandback,
  startTlsFront,
} from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';

const browser = await startChromium();
const collector = await startCollector();
const hex = (base64) => Buffer.from(base64 ?? '', 'base64').toString('hex');
const traceparent = (digit, flags = '01') => `00-${digit.repeat(32)}-${digit.repeat(16)}-${flags}`;
const plain = (attributes) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

function decode({ body, headers }) {
  const script = [join(ROOT, 'tests/rigs/decode_otlp.py')];
  const json = execFileSync(join(TOOLS, 'python/bin/python'), script, { input: body });
  return JSON.parse(json).resourceSpans.flatMap(({ resource, scopeSpans }) =>
    scopeSpans
      .flatMap(({ spans }) => spans)
      .map((span) => ({
        ...span,
        headers,
        ...plain([...resource.attributes, ...span.attributes]),
      })),
  );
}

/** Runs `work` on a sidecar whose spans can leave only by the flush at its exit. */
async function spansOf(env, work = expire) {
  const proxy = await startHandback({
    upstream: browser,
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_BSP_SCHEDULE_DELAY: '3600000', ...env },
  });
  await work(proxy);
  await proxy.stop();
  return { proxy, spans: collector.exports.splice(0).flatMap(decode) };
}

async function expire(proxy, options, headers) {
  const body = { reason: 'r', timeoutMs: 1, ...options };
  const { json } = await proxy.agent.post('/handoffs', body, headers);
  // The event is written before the ending is complete, and so before another raise may follow.
  await proxy.agent.get(`/handoffs/${json.handoffId}?maxWaitMs=${PATIENCE_MS}`);
}

test("a handoff is one span with its stages and its event's fields", async () => {
  const { proxy, spans } = await spansOf({}, async (proxy) => {
    const { json } = await proxy.agent.post('/handoffs', { reason: 'Code', labels: { job: '42' } });
    await (await openViewer(json.url)).handBack();
  });
  const [[span], [event]] = [spans, proxy.events()];
  assert.equal(spans.length, 1);
  assert.deepEqual([span.name, span['service.name']], ['handoff', 'handback']);
  assert.deepEqual([hex(span.traceId), hex(span.parentSpanId)], [event.traceId, '']);
  assert.equal(span['handback.handoffId'], event.handoffId);
  assert.equal(span['handback.outcome'], 'resolved');
  assert.equal(span['handback.labels.job'], '42');
  assert.equal(span['handback.humanSeen'], true);
  assert.equal(Number(span['handback.frames']), event.frames);
  assert.equal(span.status?.code, undefined);
  assert.deepEqual(
    span.events.map(({ name }) => name),
    ['link ready', 'viewer opened', 'first frame', 'ended'],
  );
  const times = [
    span.startTimeUnixNano,
    ...span.events.map((e) => e.timeUnixNano),
    span.endTimeUnixNano,
  ];
  assert.deepEqual(times, times.toSorted());
});

test("it joins the agent's trace from an option, a request's header or a connection's", async () => {
  const { spans } = await spansOf({}, async (proxy) => {
    await expire(proxy, { traceparent: traceparent('a') }, { traceparent: traceparent('f') });
    await expire(proxy, {}, { traceparent: traceparent('b') });
    await expire(proxy, { traceparent: traceparent('e', '00') });
    const cdp = await connectCdp(proxy.wsUrl, { headers: { traceparent: traceparent('c') } });
    await cdp.send('Handoff.raise', { reason: 'Still pending at the exit' });
  });
  assert.deepEqual(
    spans.map((span) => `00-${hex(span.traceId)}-${hex(span.parentSpanId)}-01`),
    ['a', 'b', 'c'].map((digit) => traceparent(digit)),
  );
  assert.deepEqual(spans[0].status, { code: 'STATUS_CODE_ERROR', message: 'timeout' });
});

test('the standard variables set the name, resource, headers, compression and TLS', async () => {
  const certificate = makeCertificate();
  const { port } = await startTlsFront(collector.port, certificate);
  const { spans } = await spansOf({
    SSL_CERT_FILE: certificate.certFile,
    OTEL_EXPORTER_OTLP_ENDPOINT: undefined,
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `https://localhost:${port}/v1/traces`,
    OTEL_EXPORTER_OTLP_HEADERS: 'x-api-key=k',
    OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
    OTEL_SERVICE_NAME: 'sidecar',
    OTEL_RESOURCE_ATTRIBUTES: 'deployment.environment=test',
  });
  const [{ headers, ...span }] = spans;
  assert.deepEqual([span['service.name'], span['deployment.environment']], ['sidecar', 'test']);
  assert.deepEqual([headers['x-api-key'], headers['content-encoding']], ['k', 'gzip']);
});

test("with traces off nothing is sent, and the event still has the agent's trace id", async () => {
  for (const [env, warning] of [
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: undefined }],
    [{ OTEL_SDK_DISABLED: 'TRUE' }],
    [{ OTEL_TRACES_EXPORTER: 'none' }],
    [{ OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, /traces are off: .*gRPC.*http\/protobuf/],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'not an address' }, /traces are off: .*ENDPOINT/],
    [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `localhost:${collector.port}` }, /are off: .*ENDPOINT/],
  ]) {
    const work = (proxy) => expire(proxy, { traceparent: traceparent('d') });
    const { proxy, spans } = await spansOf(env, work);
    assert.deepEqual([spans, proxy.events()[0].traceId], [[], 'd'.repeat(32)]);
    if (warning) assert.match(proxy.stderr, warning);
    else assert.doesNotMatch(proxy.stderr, /WARN/);
  }
});

test("an endpoint on gRPC's port is warned of at the start", async () => {
  // No handoff is raised, so nothing is sent there.
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:4317' };
  const { proxy } = await spansOf(env, () => {});
  assert.match(proxy.stderr, /WARN traces may be lost: .*4317, which is gRPC's/);
});
