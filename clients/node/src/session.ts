// A CDP session on a Playwright or a Puppeteer page, without depending on either.
import { explain } from './errors.js';

interface CdpSession {
  detach(): Promise<void>;
}

/** A Playwright or a Puppeteer page. */
export type Page =
  | { context(): { newCDPSession(page: never): Promise<CdpSession> } }
  | { createCDPSession(): Promise<CdpSession> };

export type Send = <Result>(method: string, params?: object) => Promise<Result>;

/** Both clients' types list only the browser's own methods. */
type RawSend = (method: string, params: object, options: { timeout: number }) => Promise<never>;

export async function withSession<T>(page: Page, work: (send: Send) => Promise<T>): Promise<T> {
  const fail = (cause: unknown) => Promise.reject(explain(cause));
  const opening =
    'createCDPSession' in page
      ? page.createCDPSession()
      : page.context().newCDPSession(page as never);
  const session = (await opening.catch(fail)) as CdpSession & { send: RawSend };
  try {
    // The last argument lifts Puppeteer's protocolTimeout. Playwright has none.
    return await work((method, params = {}) =>
      session.send(method, params, { timeout: 0 }).catch(fail),
    );
  } finally {
    // A page that has closed has no session left to detach.
    await session.detach().catch(() => {});
  }
}
