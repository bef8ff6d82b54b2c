// A CDP session on a Playwright or a Puppeteer page, without depending on either.
import { explain } from './errors.js';

type CdpSession = object;

/** A Playwright or a Puppeteer page. */
export type Page =
  | { context(): { newCDPSession(page: never): Promise<CdpSession> } }
  | { createCDPSession(): Promise<CdpSession> };

export type Send = <Result>(method: string, params?: object) => Promise<Result>;

/** Both clients' types list only the browser's own methods. */
type RawSend = (method: string, params: object, options: { timeout: number }) => Promise<never>;

/**
 * A page keeps its session. Playwright's `detach` waits for the page's script thread, which answers
 * nothing while a route handler holds a navigation.
 */
const sessions = new WeakMap<Page, CdpSession>();

export async function sessionOf(page: Page): Promise<Send> {
  const fail = (cause: unknown) => Promise.reject(explain(cause));
  const open = () =>
    'createCDPSession' in page
      ? page.createCDPSession()
      : page.context().newCDPSession(page as never);
  const session = (sessions.get(page) ?? (await open().catch(fail))) as { send: RawSend };
  sessions.set(page, session);
  // The last argument lifts Puppeteer's protocolTimeout. Playwright has none.
  return (method, params = {}) => session.send(method, params, { timeout: 0 }).catch(fail);
}
