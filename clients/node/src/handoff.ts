import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { HandbackError } from './errors.js';
import { printUrl, warnIfUnheard } from './link.js';
import { sessionOf, type Page, type Send } from './session.js';
import { WAIT_MS } from './timeouts.js';
import type { ApprovalOptions, Handoff, TakeoverOptions, Wall } from './types.js';

type Pending = Omit<Handoff, 'outcome' | 'by'> & { outcome: 'pending'; url?: string };

/** One that waits for another's sign-in may be asked in its place, and then has a link to pass on. */
const JOINED_WAIT_MS = 1000;
/** The least time between two looks, as a handoff that pauses nobody holds no command. */
const LOOK_AGAIN_MS = 250;
/** A saved state, a renewal of it, another's new sign-in, and at last a person. */
const MOST_TRIES = 4;

/**
 * Pauses the page's browser context, asks for a person, and resolves when the handoff has ended,
 * however long that takes. It rejects with a `HandbackError` only if nobody could be asked.
 */
export async function raiseHand(
  page: Page,
  options: TakeoverOptions | ApprovalOptions,
): Promise<Handoff> {
  const { onUrl = printUrl, signal, ...params } = options;
  signal?.throwIfAborted();
  const send = await sessionOf(page);
  const raised = await send<Pending>('Handoff.raise', params);
  // If this fails, the wait learns why.
  const cancel = () => send('Handoff.cancel', { handoffId: raised.handoffId }).catch(() => {});
  signal?.addEventListener('abort', cancel);
  try {
    if (signal?.aborted) await cancel();
    let record: Pending | Handoff = raised;
    while (record.outcome === 'pending' && record.waitsFor) {
      record = await waitOnce(send, record, JOINED_WAIT_MS);
    }
    if (record.outcome === 'pending' && !signal?.aborted) {
      if (record.url) await onUrl(record.url);
      else warnIfUnheard();
    }
    while (record.outcome === 'pending') record = await waitOnce(send, record, WAIT_MS);
    return record as Handoff;
  } catch (error) {
    await cancel();
    throw error;
  } finally {
    signal?.removeEventListener('abort', cancel);
  }
}

async function waitOnce(
  send: Send,
  record: Pending,
  maxWaitMs: number,
): Promise<Pending | Handoff> {
  const began = Date.now();
  try {
    return await send('Handoff.wait', { handoffId: record.handoffId, maxWaitMs });
  } catch (error) {
    if (!(error instanceof HandbackError) || error.code !== 'browser_unusable') throw error;
    // The session went with its tab or its connection, before the proxy could say so.
    const { url: _url, ...known } = record;
    const summary = 'The tab or the browser is gone. Open the page again before you continue.';
    return {
      ...known,
      outcome: 'disconnected',
      by: 'system',
      summary,
      durationMs: record.durationMs + Date.now() - began,
    };
  }
}

/** The captchas, bot checks and sign-in steps that the page shows, those in view first. */
export async function detectWalls(page: Page): Promise<Wall[]> {
  const send = await sessionOf(page);
  return (await send<{ walls: Wall[] }>('Handoff.detect')).walls;
}

/**
 * Asks for a person if the page shows a wall. Resolves with `null` if it shows none. While someone
 * else's handoff has the browser context, it waits, and then looks again. So it does after a saved
 * sign-in, which the site may reject.
 */
export async function ensureHuman(
  page: Page,
  options: Partial<TakeoverOptions> = {},
): Promise<Handoff | null> {
  let handoff: Handoff | null = null;
  for (let tries = 0; ;) {
    try {
      const [wall] = await detectWalls(page);
      if (!wall) return handoff;
      handoff = await raiseHand(page, { ...options, reason: options.reason ?? wall.reason });
      if (handoff.by !== 'saved' || ++tries === MOST_TRIES) return handoff;
      continue;
    } catch (error) {
      const isTaken =
        error instanceof HandbackError && ['forbidden', 'already_raised'].includes(error.code);
      if (!isTaken) throw error;
    }
    await pauseEnded(page, options.signal);
  }
}

/** The pause holds this harmless command, and answers or refuses it at its end. */
async function pauseEnded(page: Page, signal?: AbortSignal): Promise<void> {
  const send = await sessionOf(page);
  signal?.throwIfAborted();
  const rested = delay(LOOK_AGAIN_MS);
  const over = new AbortController();
  const aborted = signal ? [once(signal, 'abort', { signal: over.signal })] : [];
  await Promise.race([send('Page.getNavigationHistory'), ...aborted]).catch(() => {});
  over.abort();
  signal?.throwIfAborted();
  await rested;
}
