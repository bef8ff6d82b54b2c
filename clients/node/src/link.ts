// What becomes of a handoff's link when the caller does not take it.

let unheard: string | undefined;

/** Keeps the proxy's warning that it has no channel, which matters only once a link goes unused. */
export function holdWarning(line: string): void {
  unheard = line;
}

export function warnIfUnheard(): void {
  if (unheard) console.error(unheard);
  unheard = undefined;
}

export function printUrl(url: string): void {
  if (process.stderr.isTTY) console.error(`A person is needed: ${url}`);
  else warnIfUnheard();
}
