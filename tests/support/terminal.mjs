// Runs handback with a terminal for all three of its streams, by `script`.
import { HANDBACK_BIN } from './handback.mjs';
import { startProcess } from './processes.mjs';

const quoted = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

/** The screen is in `stdout`, keys go to `child.stdin`, and the exit code is handback's. */
export function startInTerminal(args, { env } = {}) {
  const command = [HANDBACK_BIN, ...args];
  const flags =
    process.platform === 'darwin'
      ? ['/dev/null', ...command]
      : ['--return', '--command', `exec ${command.map(quoted).join(' ')}`, '/dev/null'];
  return startProcess('script', ['-q', ...flags], { env: { ...env, SHELL: '/bin/sh' } });
}
