// What the store adds to a restore and to a save: through a hub, for each database and size.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { startPostgres } from '../tests/support/postgres.mjs';
import { stopAll, tempDir } from '../tests/support/processes.mjs';
import { startKeepingHub } from '../tests/support/scripted-keeper.mjs';
import { percentile, printTable } from './figures.mjs';

const ROUNDS = Number(process.argv[2] ?? 50);
const KILOBYTES = [10, 100, 1000];

async function median(work) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    const began = performance.now();
    const { error } = await work();
    if (error) throw new Error(JSON.stringify(error));
    times.push(performance.now() - began);
  }
  return percentile(times, 0.5);
}

try {
  const stores = {
    SQLite: { HANDBACK_STORE: join(tempDir(), 'store.db') },
    PostgreSQL: (await startPostgres()).env,
  };
  const rows = [];
  for (const [kind, env] of Object.entries(stores)) {
    const { keeper } = await startKeepingHub({ env });
    let before;
    for (const size of KILOBYTES) {
      const [name, state] = [`of-${size}`, randomBytes(size * 1000)];
      let saved = await keeper.save(name, state);
      const fetch = await median(() => keeper.fetch(name));
      const save = await median(
        async () => (saved = await keeper.writeBack(name, saved.written, state)),
      );
      rows.push([
        kind,
        size,
        fetch,
        before && fetch / before.fetch,
        save,
        before && save / before.save,
      ]);
      before = { fetch, save };
    }
  }
  const growth = 'Times the row above';
  printTable(['Store', 'State (kB)', 'Fetch (ms)', growth, 'Save (ms)', growth], rows);
} finally {
  await stopAll();
}
