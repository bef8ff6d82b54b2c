// A Model Context Protocol client over a child's standard streams.
import { startProcess } from './processes.mjs';
import { until } from './until.mjs';

export async function startMcpServer(command, args, options) {
  const server = startProcess(command, args, options);
  const write = (message) => {
    server.child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  };
  let lastId = 0;

  async function request(method, params) {
    const id = ++lastId;
    write({ id, method, params });
    const lines = () => server.stdout.split('\n').slice(0, -1);
    const isAnswer = (message) => message.id === id && !message.method;
    const answer = () =>
      lines()
        .map((line) => JSON.parse(line))
        .find(isAnswer);
    const { result, error } = await until(answer, `the answer to ${method}`);
    if (error) throw new Error(`${error.message}\n${server.stderr}`);
    return result;
  }

  /** Calls a tool, and returns its text with `isError`. */
  async function call(name, toolArguments = {}) {
    const { content, isError = false } = await request('tools/call', {
      name,
      arguments: toolArguments,
    });
    return { isError, text: content.map((part) => part.text ?? '').join('\n') };
  }

  const clientInfo = { name: 'test', version: '1' };
  await request('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo });
  write({ method: 'notifications/initialized' });
  return Object.assign(server, { request, call });
}
