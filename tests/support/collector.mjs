// The receiving end of OTLP over HTTP. It keeps each request's protobuf body as it came.
import { gunzipSync } from 'node:zlib';
import { startSite } from './site.mjs';

export async function startCollector() {
  const exports = [];
  const site = await startSite({
    '/v1/traces': ({ headers, bytes }, response) => {
      const body = headers['content-encoding'] === 'gzip' ? gunzipSync(bytes) : bytes;
      exports.push({ headers, body });
      response.setHeader('content-type', 'application/x-protobuf');
      return '';
    },
  });
  return Object.assign(site, { exports });
}
