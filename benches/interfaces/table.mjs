// The figures of one part: a row for each feature and size, and a column for each interface.
import { percentile, printTable } from '../figures.mjs';

const short = (number) => Number(number.toPrecision(number < 100 ? 2 : 3));

export class Table {
  #rows = [];
  #began = Date.now();

  constructor(title, runs) {
    Object.assign(this, { title, runs });
  }

  /**
   * `ways` maps each interface to a function that does the thing once, and returns its ms. They take
   * turns, and the first is the baseline.
   */
  async row(name, ways) {
    const times = Object.fromEntries(Object.keys(ways).map((way) => [way, []]));
    for (let run = 0; run < this.runs; run++) {
      for (const [way, time] of Object.entries(ways)) times[way].push(await time());
    }
    const medians = Object.entries(times).map(([way, all]) => [way, percentile(all, 0.5)]);
    this.#rows.push({ name, baseline: medians.shift(), medians: new Map(medians) });
  }

  print() {
    const columns = [...new Set(this.#rows.flatMap(({ medians }) => [...medians.keys()]))];
    const line = ({ name, baseline: [way, least], medians }) => {
      const cell = (ms) => ms && `${short(ms)} (${short(ms / least)})`;
      return [name, `${way}: ${short(least)}`, ...columns.map((one) => cell(medians.get(one)))];
    };
    const seconds = Math.round((Date.now() - this.#began) / 1000);
    printTable([`${this.title}, ${seconds} s`, 'baseline', ...columns], this.#rows.map(line));
  }
}
