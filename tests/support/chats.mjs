// What the tests of channels import.
import { connectCdp } from './cdp.mjs';
import { startHandback } from './handback.mjs';

export * from './service.mjs';
export * from './slack.mjs';
export * from './telegram.mjs';

export const PUBLIC_URL = 'https://handback.example/team';

/** Text that would mention, format or link if a chat took it for markup. */
export const HOSTILE =
  '<!channel> @everyone *bold* `tick` <b>x</b> [pay](https://evil.example) /start\nSite: bank 😀';

/** Starts a proxy and an agent with a tab of its own. */
export async function startAgent(browser, address, options) {
  const proxy = await startHandback({ upstream: browser, ...options });
  const cdp = await connectCdp(proxy.wsUrl);
  const page = await cdp.newPage(address, { isolated: true });
  /** Raises a handoff, and returns the operator's record of it. */
  async function raise(fields) {
    const { handoffId } = await page.send('Handoff.raise', { reason: 'Needs a code', ...fields });
    return proxy.pending((record) => record.handoffId === handoffId);
  }
  return {
    proxy,
    page,
    raise,
    ask: (fields) =>
      raise({ mode: 'approval', reason: 'An invoice is due', action: 'Pay $50', ...fields }),
    wait: () => page.send('Handoff.wait'),
    deliveries: (channel, result) => proxy.metric('channel_deliveries_total', { channel, result }),
  };
}
