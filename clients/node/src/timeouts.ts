/** A Playwright page or context, or a Puppeteer page. */
interface HasTimeouts {
  setDefaultTimeout(ms: number): void;
  setDefaultNavigationTimeout(ms: number): void;
}

/** Both clients' own default. */
const STEP_MS = 30_000;
/** The proxy's default `--max-timeout`, up to which a person can extend a handoff. */
const LONGEST_PAUSE_MS = 60 * 60_000;

/**
 * Makes actions, waits and navigations outlast a pause that someone else starts. A client cannot
 * lengthen a timeout that is running, so a step that is simply stuck also takes this long to fail.
 */
export function waitOutPauses(page: HasTimeouts, longestPauseMs = LONGEST_PAUSE_MS): void {
  page.setDefaultTimeout(longestPauseMs + STEP_MS);
  page.setDefaultNavigationTimeout(longestPauseMs + STEP_MS);
}

/** Short waits keep a load balancer from closing a silent connection. */
export const WAIT_MS = 20_000;
