// Searches and exports of a large history, on SQLite and on PostgreSQL. The hub and the databases
// are real. The first 10,000 records reach the hub as any do, from simulated sidecars. SQL then
// copies them, with new ids, over the rest of 80 days. That packs the index tighter than use would.
// Usage: node benches/history.mjs [--records 1000000] [--stores sqlite,postgres]
// A million records take about 4 GB in the temporary folder.
//
// Each search is timed 20 times, from the request to the whole page. The two "never together" rows
// are the worst case: each filter fits half of all records, and none fits both.
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { OPERATOR_TOKEN, startHub } from '../tests/support/hub.mjs';
import { ended, startJournal } from '../tests/support/journal.mjs';
import { startPostgres } from '../tests/support/postgres.mjs';
import { runProcess, stopAll, tempDir } from '../tests/support/processes.mjs';
import { megabytes, percentile, printTable } from './figures.mjs';

const { values: options } = parseArgs({
  options: {
    records: { type: 'string', default: '1000000' },
    stores: { type: 'string', default: 'sqlite,postgres' },
  },
});
const SEED = Math.min(Number(options.records), 10_000);
const COPIES = Math.ceil(Number(options.records) / SEED);
const RECORDS = SEED * COPIES;
const [SIDECARS, BATCH, SAMPLES] = [10, 100, 20];
const SPAN_MS = 80 * 86_400_000;
const began = Date.now() - SPAN_MS;

const SEARCHES = {
  'No filter': '',
  'A common label': 'label=env=live',
  'A label that one old record has': 'label=run=7',
  'One person of 199': 'who=person-5@example.com',
  'One site of 499': 'origin=site-5.example',
  'A rare outcome': 'outcome=aborted',
  'Someone who is not there': 'who=nobody',
  'One old day': 'since=71d&until=70d',
  'Common and rare': 'label=env=live&outcome=resolved&origin=site-5.example',
  'Every filter': `label=team=team-3&label=env=test&outcome=timeout&who=person-5@example.com&origin=site-5.example&since=79d&until=1d`,
  'A label and an outcome, never together': 'label=env=test&outcome=resolved',
  'Two labels, never together': 'label=env=test&label=env=live',
};

function record(n) {
  const isLive = n % 2 === 0;
  return ended({
    at: began + Math.floor((SPAN_MS * n) / RECORDS),
    outcome: isLive ? 'resolved' : n % 5000 === 1 ? 'aborted' : 'timeout',
    who: `person-${n % 199}@example.com`,
    origin: `https://site-${n % 499}.example`,
    labels: { env: isLive ? 'live' : 'test', run: String(n) },
    scope: { team: `team-${n % 11}` },
  });
}

async function secondsOf(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

/** Gives the records stored a second. */
async function seed(env) {
  const sidecars = await Promise.all(Array.from({ length: SIDECARS }, startJournal));
  const hub = await startHub({ sidecars, env, args: ['--sidecar-timeout', '60s'] });
  hub.child.stdout.removeAllListeners('data').resume();
  let next = 0;
  const report = async (sidecar) => {
    while (next < SEED) {
      const length = Math.min(BATCH, SEED - next);
      await sidecar.report(Array.from({ length }, () => record(next++)));
    }
  };
  const seconds = await secondsOf(() => Promise.all(sidecars.map(report)));
  await hub.stop();
  return SEED / seconds;
}

const STEP_MS = Math.floor(SPAN_MS / COPIES);
// A term that only one record has, such as its id, stays so in each copy. SQLite joins in the order
// given, and so only ever appends to the index.
const COPY = `
  CREATE TEMP TABLE copies AS WITH RECURSIVE numbers (n) AS (
    SELECT CAST(0 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ${COPIES}
  ) SELECT n FROM numbers;
  CREATE TEMP TABLE seed AS SELECT * FROM history WHERE provisional = 0 ORDER BY at;
  CREATE TEMP TABLE entries AS SELECT * FROM history_terms WHERE id IN (SELECT id FROM seed);
  CREATE INDEX entries_in_order ON entries (term, at, id, sketch_a, sketch_b);
  CREATE TEMP TABLE terms AS SELECT term, CASE count(*) WHEN 1 THEN 1 ELSE 0 END AS is_unique
    FROM entries GROUP BY term ORDER BY term;
  INSERT INTO history SELECT id + n, at + n * ${STEP_MS}, provisional, seed.terms, record
    FROM copies CROSS JOIN seed WHERE n > 0;
  DELETE FROM history_terms;
  INSERT INTO history_terms
    SELECT terms.term + n * is_unique, at + n * ${STEP_MS}, id + n, sketch_a, sketch_b
    FROM terms CROSS JOIN copies CROSS JOIN entries WHERE entries.term = terms.term;`;

async function copyInSqlite(file) {
  const fast = 'PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000;';
  const script = 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])';
  const { code, stderr } = await runProcess('python3', ['-c', script, file, fast + COPY]);
  if (code !== 0) throw new Error(stderr);
}

/** The test server's log has small files, so it is kept out of this. */
async function copyInPostgres(postgres) {
  await postgres.sql(`
    SET maintenance_work_mem = '2GB';
    SET temp_buffers = '100MB';
    ALTER TABLE history SET UNLOGGED;
    ALTER TABLE history_terms SET UNLOGGED, DROP CONSTRAINT history_terms_pkey;
    ${COPY}
    ALTER TABLE history_terms ADD PRIMARY KEY (term, at, id, sketch_a, sketch_b);`);
  // Autovacuum would have done this over the 80 days.
  await postgres.sql('VACUUM ANALYZE');
}

async function search(hub, query) {
  const times = [];
  for (let n = 0; n < SAMPLES; n++) {
    const ask = async () => {
      const reply = await hub.operator.get(`/api/history?${query}`);
      if (reply.status !== 200) throw new Error(reply.text);
    };
    times.push((await secondsOf(ask)) * 1000);
  }
  return [percentile(times, 0.5), percentile(times, 1)];
}

/** The hub's most memory after a tenth of an export and after all of it, and records a second. */
async function download(hub, format) {
  const headers = { authorization: `Bearer ${OPERATOR_TOKEN}` };
  let [lines, early] = [format === 'csv' ? -1 : 0, 0];
  const seconds = await secondsOf(async () => {
    const reply = await fetch(`${hub.humanUrl}/api/history?format=${format}`, { headers });
    for await (const chunk of reply.body) {
      for (let at = -1; (at = chunk.indexOf(10, at + 1)) >= 0;) lines++;
      if (!early && lines >= RECORDS / 10) early = megabytes(hub.pid, 'VmHWM');
    }
  });
  if (lines !== RECORDS) throw new Error(`the export has ${lines} records`);
  return [early, megabytes(hub.pid, 'VmHWM'), RECORDS / seconds];
}

const stores = options.stores.split(',');
const searches = Object.keys(SEARCHES).map((name) => [name]);
const [writes, downloads] = [[], []];
try {
  for (const store of stores) {
    const postgres = store === 'postgres' ? await startPostgres() : undefined;
    const env = postgres?.env ?? { HANDBACK_STORE: join(tempDir(), 'store.db') };
    const rate = await seed(env);
    const copy = () => (postgres ? copyInPostgres(postgres) : copyInSqlite(env.HANDBACK_STORE));
    writes.push([store, rate, await secondsOf(copy)]);
    const hub = await startHub({ sidecars: [await startJournal()], env });
    for (const row of searches) row.push(...(await search(hub, SEARCHES[row[0]])));
    for (const format of ['jsonl', 'csv']) {
      downloads.push([store, format, ...(await download(hub, format))]);
    }
    await stopAll();
  }
} finally {
  await stopAll();
}
console.log(`${RECORDS} records\n`);
printTable(['Store', 'Records stored a second', 'Seconds to copy'], writes);
const columns = stores.flatMap((store) => [`${store}, median ms`, `${store}, slowest ms`]);
printTable(['Search', ...columns], searches);
printTable(['Store', 'Export', 'MB after a tenth', 'MB at the end', 'Records a second'], downloads);
