export type Mode = 'takeover' | 'approval';

export type Outcome =
  'resolved' | 'aborted' | 'approved' | 'denied' | 'timeout' | 'cancelled' | 'disconnected';

/** How a handoff ended. */
export interface Handoff {
  handoffId: string;
  mode: Mode;
  reason: string;
  action?: string;
  labels?: Record<string, string>;
  targetId: string;
  login?: string;
  /** The takeover in which a person was asked for the same login. */
  waitsFor?: string;
  /** Whether the sign-in that a person finished was saved. */
  saved?: boolean;
  outcome: Outcome;
  by: 'human' | 'operator' | 'channel' | 'agent' | 'auto' | 'saved' | 'system';
  /** A sentence that a model can act on. */
  summary: string;
  /** From the person. */
  note?: string;
  durationMs: number;
  humanSeen: boolean;
  /** The person left and stayed away. */
  endedEarly: boolean;
  /** In Playwright's format, if it was asked for. */
  storageState?: StorageState;
}

export interface StorageState {
  cookies: {
    name: string;
    value: string;
    domain: string;
    path: string;
    expires: number;
    httpOnly: boolean;
    secure: boolean;
    sameSite: 'Strict' | 'Lax' | 'None';
  }[];
  origins: { origin: string; localStorage: { name: string; value: string }[] }[];
}

export interface CommonOptions {
  /** Five minutes by default. */
  timeoutMs?: number;
  /** How long a person who has left the viewer may stay away. By default, until the timeout. */
  humanGoneGraceMs?: number;
  labels?: Record<string, string>;
  traceparent?: string;
  /**
   * Gets a takeover's link, to pass to a person. By default it is printed if the standard error is
   * a terminal. An approval's link is never given to the agent.
   */
  onUrl?: (url: string) => unknown;
  /** Withdraws the handoff, which then ends as `cancelled`. */
  signal?: AbortSignal;
}

export interface TakeoverOptions extends CommonOptions {
  /** What the person should do. */
  reason: string;
  mode?: 'takeover';
  /** End as soon as the wall has been passed. */
  autoResume?: boolean;
  /** Lay the page out for a phone while the person has it. */
  mobile?: boolean | { width: number; height: number };
  storageState?: boolean;
  /** Be signed in as this: from its saved state, or else by a person, and then save it. */
  login?: string;
  /** Ask a person even if the login has a saved state. */
  signInAgain?: boolean;
}

export interface ApprovalOptions extends CommonOptions {
  reason: string;
  mode: 'approval';
  /** What will be done if the person approves. */
  action: string;
}

/** Something that one of the proxy's rules refused. */
export interface Blocked {
  rule: string;
  outcome: Outcome;
  /** Tells a model which rule refused it, and not to try again. */
  summary: string;
}

export interface Wall {
  kind:
    | 'cloudflare'
    | 'turnstile'
    | 'recaptcha'
    | 'hcaptcha'
    | 'datadome'
    | 'arkose'
    | 'press_and_hold'
    | 'one_time_code'
    | 'sign_in'
    | 'passkey'
    | 'site';
  /** What to ask a person. */
  reason: string;
  /** It can be seen without scrolling. */
  inView: boolean;
}
