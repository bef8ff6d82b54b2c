// What a test file imports. All that it starts is stopped after its last test, so do any top-level
// `await` before the first `test()`. A script that is not a test imports the single modules and
// calls `stopAll` itself.
import { after } from 'node:test';
import { stopAll } from './processes.mjs';

export * from './cdp.mjs';
export * from './chromium.mjs';
export * from './handback.mjs';
export * from './http.mjs';
export * from './processes.mjs';
export * from './site.mjs';
export * from './until.mjs';
export * from './upstream.mjs';

after(stopAll);
