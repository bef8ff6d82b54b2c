// Every file that names the current version agrees with Cargo.toml.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const [, version] = read('Cargo.toml').match(/^version = "(.+)"$/m);

const PLACES = [
  ['clients/node/package.json', /"version": "(.+)"/g],
  ['clients/python/pyproject.toml', /^version = "(.+)"$/gm],
  ['CHANGELOG.md', /(?<!^## \d[^]*)^## (\d\S+)/gm],
  ['docs/kubernetes.md', /(?:handback:|newTag: )(\d[\w.-]+)/g],
];

for (const [path, pattern] of PLACES) {
  test(`${path} names the crate's version`, () => {
    const named = [...read(path).matchAll(pattern)].map(([, found]) => found);
    assert.deepEqual([...new Set(named)], [version]);
  });
}
