// What the proxy's rules have refused, in words for a model.
import { sessionOf, type Page } from './session.js';
import { WAIT_MS } from './timeouts.js';
import type { Blocked } from './types.js';

const cursors = new WeakMap<Page, string>();

/**
 * What rules have refused on this page since the last call. While one of its requests is with a
 * person, it waits for the answer. Call it after each step, and give the model each `summary`.
 */
export async function blockedActions(page: Page): Promise<Blocked[]> {
  const send = await sessionOf(page);
  for (;;) {
    const report = await send<{ blocked: Blocked[]; waiting: number; cursor: string }>(
      'Handoff.blocks',
      { cursor: cursors.get(page), maxWaitMs: WAIT_MS },
    );
    if (report.waiting) continue;
    cursors.set(page, report.cursor);
    return report.blocked;
  }
}
