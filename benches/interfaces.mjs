// Times each feature through every interface that offers it, on a small and a large input. A cell is
// the median in ms, and its ratio to the row's baseline. A far browser is 40 ms away.
//   node benches/interfaces.mjs [--only viewer,raising,operator,rules,logins] [--runs 3]
import { parseArgs } from 'node:util';
import { stopAll } from '../tests/support/processes.mjs';
import { timeLogins } from './interfaces/logins.mjs';
import { timeOperator } from './interfaces/operator.mjs';
import { timeRaising } from './interfaces/raising.mjs';
import { timeRules } from './interfaces/rules.mjs';
import { Table } from './interfaces/table.mjs';
import { timeViewer } from './interfaces/viewer.mjs';
import { startWorld } from './interfaces/world.mjs';

const PARTS = {
  viewer: timeViewer,
  raising: timeRaising,
  operator: timeOperator,
  rules: timeRules,
  logins: timeLogins,
};
const { values: options } = parseArgs({
  options: {
    only: { type: 'string', default: Object.keys(PARTS).join() },
    runs: { type: 'string', default: '3' },
  },
});
const names = options.only.split(',');
const unknown = names.find((name) => !PARTS[name]);
if (unknown) throw new Error(`${unknown} is none of ${Object.keys(PARTS).join(', ')}`);

try {
  const world = await startWorld();
  for (const name of names) {
    const table = new Table(name, Number(options.runs));
    await PARTS[name](world, table).finally(() => table.print());
  }
} finally {
  await stopAll();
}
