// Waiting for conditions. Limits are generous because they only matter when a test is failing.
import { setTimeout as delay } from 'node:timers/promises';

export const PATIENCE_MS = Number(process.env.TEST_PATIENCE_MS ?? 60_000);

/** Polls `condition` until it gives a truthy value, and returns that. A throw counts as "not yet". */
export async function until(condition, what = String(condition), timeoutMs = PATIENCE_MS) {
  const deadline = Date.now() + timeoutMs;
  for (let pause = 2; ; pause = Math.min(pause * 2, 50)) {
    let cause;
    try {
      const value = await condition();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`, { cause });
    await delay(pause);
  }
}

/** Fails if `promise` has not settled in time, so that a hang names what it was waiting for. */
export function within(promise, what, timeoutMs = PATIENCE_MS) {
  const error = new Error(`gave up waiting for ${what}`);
  let timer;
  const limit = new Promise((_, reject) => (timer = setTimeout(reject, timeoutMs, error).unref()));
  return Promise.race([promise, limit]).finally(() => clearTimeout(timer));
}

/** Marks `promise` with `settled`, for asserting that something is still waiting. */
export function track(promise) {
  const settle = () => (promise.settled = true);
  promise.then(settle, settle);
  return Object.assign(promise, { settled: false });
}
