const REFUSALS = [
  'invalid_option',
  'invalid_mode',
  'empty_action',
  'browser_unusable',
  'no_such_tab',
  'already_raised',
  'concurrency_limit',
  'unknown_handoff',
  'forbidden',
  'policy_denied',
  'agent_stopped',
  'too_large',
  'shutting_down',
] as const;

/** The proxy's refusals, and `no_proxy` and `proxy_failed`, which are this package's. */
export type ErrorCode = (typeof REFUSALS)[number] | 'no_proxy' | 'proxy_failed';

export class HandbackError extends Error {
  override name = 'HandbackError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

const NO_PROXY =
  'This browser is not connected through handback. Run `handback proxy` and connect to ' +
  'http://127.0.0.1:9223 over CDP, or connect to the address that startProxy() returns.';

/** Each client wraps the proxy's `<code>: <message>` in words of its own. */
export function explain(cause: unknown): HandbackError {
  const text = cause instanceof Error ? cause.message : String(cause);
  const refusal = new RegExp(`\\b(${REFUSALS.join('|')}): (.*)`).exec(text);
  if (refusal) return new HandbackError(refusal[1] as ErrorCode, refusal[2], { cause });
  if (text.includes("wasn't found")) return new HandbackError('no_proxy', NO_PROXY, { cause });
  return new HandbackError('browser_unusable', text, { cause });
}
