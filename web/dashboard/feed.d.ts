// The messages of /api/events, as far as the dashboard reads them. src/feed.rs defines them.

import type { RuleAsk } from '../messages.js';

export type Labels = Record<string, string>;

export type Role = 'watcher' | 'responder' | 'admin';

/** The reply of /auth/me. Without `roles`, the operator token is in use. */
export interface Me {
  /** Where to sign in, if there is a provider. */
  signIn?: string;
  person?: { name: string; email?: string; groups: string[] };
  roles?: { role: Role; scope: Labels }[];
}

export interface Entry extends RuleAsk {
  scope?: Labels;
  person?: string;
  approvers?: string[];
  handoffId: string;
  mode: 'takeover' | 'approval';
  via: string;
  reason: string;
  action?: string;
  labels?: Labels;
  outcome: string;
  by?: string;
  who?: string;
  whoVerified?: boolean;
  agentId?: string;
  note?: string;
  login?: string;
  waitsFor?: string;
  /** How many wait for this one. The dashboard counts them itself. */
  joiners?: number;
  url?: string;
  origin: string;
  pod?: string;
  raisedAt: number;
  expiresAt: number;
  durationMs: number;
  blockedSince?: number;
  viewing: boolean;
  away: boolean;
}

export interface Agent {
  scope?: Labels;
  agentId: string;
  connectedAt: number;
  labels?: Labels;
  client?: string;
  origin?: string;
  state?: 'working' | 'waiting' | 'paused' | 'stopped';
  stopped?: boolean;
  disconnected?: boolean;
  pod?: string;
}

export type Change =
  | {
      type: 'snapshot';
      handoffs: Entry[];
      recent: Entry[];
      agents: Agent[];
      faults?: Record<string, string>;
    }
  | { type: 'handoff' | 'earlier'; handoff: Entry }
  | { type: 'withdrawn'; handoffId: string }
  | { type: 'agent'; agent: Agent }
  | { type: 'agentLeft'; agentId: string }
  | { type: 'fault'; name: string; cause?: string }
  | { type: 'pong'; now: number };

// The records of /api/history. src/feed/history_record.rs defines them.

export interface Step {
  at: number;
  type: 'raised' | 'page' | 'joined' | 'left' | 'extended' | 'omitted' | 'ended';
  origin?: string;
  path?: string;
  steps?: number;
  outcome?: string;
  by?: string;
  who?: string;
  whoVerified?: boolean;
}

export interface EndedHandoff extends Entry {
  kind: 'handoff';
  time: string;
  timeline: Step[];
  raisedBy?: string;
  rule?: string;
  provisional?: boolean;
}

export interface Activity {
  kind: 'rule' | 'stop' | 'watch' | 'login';
  time: string;
  outcome: string;
  rule?: string;
  login?: string;
  method?: string;
  origin?: string;
  path?: string;
  agentId?: string;
  who?: string;
  whoVerified: boolean;
  labels?: Labels;
  scope?: Labels;
  pod?: string;
}

export interface Gap {
  kind: 'gap';
  time: string;
  /** Absent if nobody knows how many. */
  dropped?: number;
  pod?: string;
}

export type HistoryRecord = EndedHandoff | Activity | Gap;
