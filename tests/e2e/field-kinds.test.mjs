// What fields are taken for, in many languages, by the probe's own scripts in real Chromium.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { HELD_OUT, TUNED } from '../support/field-table.mjs';
import { connectCdp, startChromium } from '../support/index.mjs';

const page = await (await connectCdp((await startChromium()).wsUrl)).newPage();
for (const name of ['probe', 'words', 'fields']) {
  await page.evaluate(
    readFileSync(new URL(`../../src/page/${name}.js`, import.meta.url), 'utf8') + ';0',
  );
}

/** Each row as `{expected, found, html}`. */
async function classify(rows) {
  const kinds = await page.evaluate(`${JSON.stringify(rows)}.map(([, html], row) => {
    // A name that was once a password's stays one, and here all rows share a document.
    document.body.innerHTML = '<form>' + html.replace('"f7"', '"f' + row + '"') + '</form>';
    return handback.fields.classify(document.querySelector('[data-it]')).kind;
  })`);
  const found = kinds.map((kind) => kind.replace(/text|username/, 'plain'));
  return rows.map(([expected, html], row) => ({ expected, found: found[row], html }));
}

test('every field that the rules were written against gets its kind', async (t) => {
  const rows = await classify(TUNED);
  t.diagnostic(`${rows.length} fields`);
  assert.deepEqual(
    rows.filter(({ expected, found }) => expected !== found),
    [],
  );
});

test('of fields that they were not, most secrets are found and few others are hidden', async (t) => {
  const rows = await classify(HELD_OUT);
  const secrets = rows.filter(({ expected }) => expected !== 'plain');
  const plain = rows.filter(({ expected }) => expected === 'plain');
  const isHidden = ({ found }) => found !== 'plain';
  const [caught, hidden] = [secrets, plain].map((some) => some.filter(isHidden).length);
  const exact = secrets.filter(({ expected, found }) => expected === found).length;
  t.diagnostic(`${caught} of ${secrets.length} secrets found, ${exact} with the right kind`);
  t.diagnostic(`${hidden} of ${plain.length} plain fields hidden`);
  assert.ok(caught >= 0.8 * secrets.length && hidden <= 0.06 * plain.length);
});
