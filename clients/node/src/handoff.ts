import { HandbackError } from './errors.js';
import { printUrl, warnIfUnheard } from './link.js';
import { withSession, type Page, type Send } from './session.js';
import type { ApprovalOptions, Handoff, TakeoverOptions, Wall } from './types.js';

type Pending = Omit<Handoff, 'outcome' | 'by'> & { outcome: 'pending'; url?: string };

/** Short waits keep a load balancer from closing a silent connection. */
const WAIT_MS = 20_000;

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
  return withSession(page, async (send) => {
    const raised = await send<Pending>('Handoff.raise', params);
    // If this fails, the wait learns why.
    const cancel = () => send('Handoff.cancel', { handoffId: raised.handoffId }).catch(() => {});
    signal?.addEventListener('abort', cancel);
    try {
      if (signal?.aborted) await cancel();
      else if (raised.url) await onUrl(raised.url);
      else warnIfUnheard();
      return await ending(send, raised);
    } catch (error) {
      await cancel();
      throw error;
    } finally {
      signal?.removeEventListener('abort', cancel);
    }
  });
}

async function ending(send: Send, raised: Pending): Promise<Handoff> {
  const began = Date.now();
  let record: Pending | Handoff = raised;
  try {
    while (record.outcome === 'pending') {
      record = await send('Handoff.wait', { handoffId: raised.handoffId, maxWaitMs: WAIT_MS });
    }
    return record as Handoff;
  } catch (error) {
    if (!(error instanceof HandbackError) || error.code !== 'browser_unusable') throw error;
    // The session went with its tab or its connection, before the proxy could say so.
    const { url: _url, ...known } = record as Pending;
    const summary = 'The tab or the browser is gone. Open the page again before you continue.';
    return {
      ...known,
      outcome: 'disconnected',
      by: 'system',
      summary,
      durationMs: Date.now() - began,
    };
  }
}

/** The captchas, bot checks and sign-in steps that the page shows, those in view first. */
export function detectWalls(page: Page): Promise<Wall[]> {
  return withSession(page, async (send) => (await send<{ walls: Wall[] }>('Handoff.detect')).walls);
}

/** Asks for a person if the page shows a wall. Resolves with `null` if it shows none. */
export async function ensureHuman(
  page: Page,
  options: Partial<TakeoverOptions> = {},
): Promise<Handoff | null> {
  const [wall] = await detectWalls(page);
  return wall ? raiseHand(page, { ...options, reason: options.reason ?? wall.reason }) : null;
}
