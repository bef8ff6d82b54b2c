// An agent's calls, through each interface. A caller takes a tab, and gives what it offers of:
//   raise(options)  asks, and resolves with the ended record
//   ensure()        asks only if there is a wall, after any other handoff on the tab
//   blocks()        what rules have refused on the tab
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { chromium } from 'playwright-core';
import { blockedActions, ensureHuman, raiseHand } from '../../clients/node/dist/index.js';
import { HANDBACK_BIN, runHandback } from '../../tests/support/handback.mjs';
import { ROOT, TOOLS, startProcess } from '../../tests/support/processes.mjs';
import { within } from '../../tests/support/until.mjs';

/** Runs a subcommand, and returns its output. */
export async function command(...args) {
  const { code, stdout, stderr } = await runHandback(args);
  assert.equal(code, 0, stderr);
  return stdout;
}

/** A program that answers a line of JSON with another. */
function startDialogue(program, args, options) {
  const running = startProcess(program, args, options);
  const lines = createInterface(running.child.stdout)[Symbol.asyncIterator]();
  const tell = (message) => running.child.stdin.write(`${JSON.stringify(message)}\n`);
  async function ask(message) {
    tell(message);
    const { value } = await within(lines.next(), `${program} to answer`);
    assert.ok(value, running.stderr);
    return JSON.parse(value);
  }
  return { tell, ask, stop: running.stop };
}

async function startMcp(proxy) {
  const server = startDialogue(HANDBACK_BIN, ['mcp', '--no-open', '--cdp', proxy.agentUrl]);
  let id = 0;
  const request = (method, params) => server.ask({ jsonrpc: '2.0', id: ++id, method, params });
  const clientInfo = { name: 'benchmark', version: '1' };
  await request('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo });
  server.tell({ jsonrpc: '2.0', method: 'notifications/initialized' });
  async function call(name, fields) {
    const { result } = await request('tools/call', { name, arguments: fields });
    assert.ok(result.structuredContent, JSON.stringify(result));
    return result.structuredContent;
  }
  return { call, stop: server.stop };
}

/** `use(name, page, act)` gives `act` the calls of the interface `name`. */
export async function startCallers(proxy) {
  const mcp = await startMcp(proxy);
  const python = startDialogue(
    join(TOOLS, 'python/bin/python'),
    [join(ROOT, 'benches/interfaces/agent.py'), proxy.agentUrl],
    { env: { PYTHONPATH: join(ROOT, 'clients/python/src') } },
  );
  const cursors = {};
  function newBlocks(name, { blocked, cursor }) {
    cursors[name] = cursor;
    return blocked;
  }

  const callers = {
    CDP: (page) => ({
      raise: (options) => page.send('Handoff.raise', options).then(() => page.send('Handoff.wait')),
      blocks: async () => (await page.send('Handoff.blocks')).blocked,
    }),
    HTTP: ({ targetId }) => ({
      async raise(options) {
        const { json } = await proxy.agent.post('/handoffs', { ...options, targetId });
        return (await proxy.agent.get(`/handoffs/${json.handoffId}?maxWaitMs=20000`)).json;
      },
      blocks: async () =>
        newBlocks('HTTP', (await proxy.agent.get(`/blocks?cursor=${cursors.HTTP ?? 0}`)).json),
    }),
    CLI({ targetId }) {
      const raise = (...flags) =>
        command('raise', '--json', '--cdp', proxy.agentUrl, '--target-id', targetId, ...flags);
      const asFlags = (options) =>
        Object.entries(options).map(([name, text]) => `--${name}=${text}`);
      return {
        raise: async (options) => JSON.parse(await raise(...asFlags(options))),
        ensure: () => raise('--if-wall'),
      };
    },
    MCP: ({ url }) => ({
      raise: (options) => mcp.call('need_human', options),
      blocks: async () => (await mcp.call('detect_wall', { pageUrl: url })).blocked,
    }),
    async Node({ url }) {
      const browser = await chromium.connectOverCDP(proxy.agentUrl);
      const [context] = browser.contexts();
      const page = context.pages().find((one) => one.url() === url);
      return {
        raise: (options) => raiseHand(page, { ...options, onUrl() {} }),
        ensure: () => ensureHuman(page),
        blocks: () => blockedActions(page),
        leave: () => browser.close(),
      };
    },
    async Python({ url }) {
      await python.ask({ call: 'connect', url });
      return {
        raise: (options) => python.ask({ call: 'raise', options }),
        ensure: () => python.ask({ call: 'ensure' }),
        blocks: () => python.ask({ call: 'blocks' }),
        leave: () => python.ask({ call: 'leave' }),
      };
    },
  };

  async function use(name, page, act) {
    const calls = await callers[name](page);
    // Playwright's coming and going make the page lay itself out again.
    await page.evaluate('document.body.offsetHeight');
    const result = await act(calls);
    await calls.leave?.();
    await page.evaluate('document.body.offsetHeight');
    return result;
  }
  return { use, stop: () => Promise.all([mcp.stop(), python.stop()]) };
}

export const EVERY_CALLER = ['CDP', 'HTTP', 'CLI', 'MCP', 'Node', 'Python'];

/** The ways of a row, where `time(name)` times one interface. */
export const each = (names, time) =>
  Object.fromEntries(names.map((name) => [name, () => time(name)]));
