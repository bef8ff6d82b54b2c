// Statistics and reporting for the benchmarks. Process figures come from Linux's /proc.
import { readFileSync, readdirSync } from 'node:fs';

export const mean = (values) => values.reduce((a, b) => a + b, 0) / values.length;

export const percentile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];

/** Resident megabytes: `VmRSS` now, or `VmHWM` at their most. */
export function megabytes(pid, field) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  return (Number(status.match(`${field}:\\s*(\\d+)`)[1]) * 1024) / 1e6;
}

/** The processor time that a process's living threads have used. */
export function cpuMs(pid) {
  const used = (thread) => parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'));
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + used(thread) / 1e6, 0);
}

/** Prints a Markdown table, with numbers to three significant digits. */
export function printTable(header, rows) {
  const text = (cell) =>
    typeof cell === 'number' ? String(Number(cell.toPrecision(3))) : (cell ?? '');
  const lines = [header, header.map(() => '---'), ...rows];
  console.log(lines.map((line) => `| ${line.map(text).join(' | ')} |`).join('\n') + '\n');
}
