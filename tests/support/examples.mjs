// The code blocks of a Markdown page, ready to run.
import { readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { HANDBACK_BIN } from './handback.mjs';
import { ROOT, startProcess } from './processes.mjs';
import { startSite } from './site.mjs';

/** The blocks in `language`, with each key of `addresses` replaced by its value. */
export function examples(page, language, addresses = {}) {
  const text = readFileSync(join(ROOT, page), 'utf8');
  const blocks = text.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, 'gms'));
  const local = (code, [from, to]) => code.replaceAll(from, () => to);
  return [...blocks].map(([, code]) => Object.entries(addresses).reduce(local, code));
}

/** A PATH on which `handback` is the binary under test. */
export const pathWith = (...folders) =>
  [dirname(HANDBACK_BIN), ...folders, process.env.PATH].join(delimiter);

export const startShell = (script, { env, ...options } = {}) =>
  startProcess('bash', ['-c', script], { env: { PATH: pathWith(), ...env }, ...options });

/** The first handoff link that a process prints. */
export const linkFrom = async (program) =>
  (await program.output(/http:\S+\/h\/\w+#[\w-]+(?=\s)/))[0];

/** An address where no handback answers. Unlike a free port, it cannot be taken by another test. */
export async function deadAddress() {
  const { port } = await startSite({ '/handoffs': ({ socket }) => void socket.destroy() });
  return `127.0.0.1:${port}`;
}
