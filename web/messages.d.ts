// The viewer's side of src/viewer/, which says what each message means.
// tests/e2e/viewer-messages.test.mjs checks that the two agree.

export type Point = { x: number; y: number };
export type Rect = Point & { width: number; height: number };

/** All but the first two are secret. */
export type FieldKind =
  | 'text'
  | 'username'
  | 'password'
  | 'pin'
  | 'code'
  | 'card_number'
  | 'card_expiry'
  | 'card_code'
  | 'answer'
  | 'identity'
  | 'key'
  | 'secret';

export interface Field {
  id: string;
  kind: FieldKind;
  rect: Rect;
  inputType: string;
  inputMode: string;
  autocomplete: string;
  enterKeyHint: string;
  label: string;
  multiline: boolean;
}

export type Choice = { label: string; group: string; disabled: boolean; selected: boolean };
export type SelectAsk = {
  kind: 'select';
  label: string;
  options: Choice[];
  multiple: boolean;
  omitted: number;
};
export type Account = { name: string; email: string; provider: string };
export type FileAsk = { kind: 'file'; accept: string; multiple: boolean; maxBytes: number };

export type Prompt = { id: number; origin: string } & (
  | { kind: 'alert' | 'confirm'; message: string }
  | { kind: 'prompt'; message: string; value: string }
  | { kind: 'beforeunload' }
  | SelectAsk
  | {
      kind: 'picker';
      label: string;
      inputType: string;
      value: string;
      min: string;
      max: string;
      step: string;
    }
  | { kind: 'auth'; realm: string; refused: boolean }
  | { kind: 'accounts'; accounts: Account[] }
  | FileAsk
);

export type Obstacle = { id: number } & (
  | { kind: 'passkey'; origin: string }
  | { kind: 'appLink'; scheme: string }
  | { kind: 'blocked' | 'hung' }
);

export interface FormField {
  id: string;
  label: string;
  kind: 'username' | 'password' | 'code' | 'card_number' | 'card_expiry' | 'card_code' | 'text';
  secret: boolean;
  autocomplete: string;
  inputMode: string;
  placeholder?: string;
  required: boolean;
  filled: boolean;
  value?: string;
  length?: number;
  maxLength?: number;
}
export type FormChoice = { id: string; label: string; checked?: boolean };
export interface Form {
  formId: string;
  origin: string;
  fields: FormField[];
  choices: FormChoice[];
  shielded: boolean;
  button?: string;
  message?: string;
  code?: { origin: string; length?: number; maxLength?: number; digitsOnly: boolean };
}
export type FormAnswer = {
  formId: string;
  values: Record<string, string | boolean>;
  choice?: string;
};

export type QrCode = { text: string; kind: string; open?: string; host?: string };
export type Tab = { id: string; title: string; origin: string; active: boolean };
export type Targets = { fields: Field[] } & Record<
  'grabs' | 'controls' | 'panes' | 'blocks',
  Rect[]
>;

/** What handback sends, by `type`. */
export interface Incoming {
  dead: object;
  signIn: { isSignedIn: boolean };
  busy: object;
  replaced: object;
  watching: object;
  withheld: { cause: 'takeover' | 'noTab' | 'full' };
  hello: {
    mode: 'takeover' | 'approval';
    reason?: string;
    askedBy: 'agent' | 'operator' | 'auto';
    action?: string;
    ask?: RuleAsk;
    canAnswer: boolean;
    canDrive: boolean;
    typed: number;
  };
  time: { remainingMs: number; canExtend: boolean; graceMs?: number; blockedMs?: number };
  ended: { outcome: string; by: string };
  pong: object;
  typed: { seq: number };

  focus: { field?: Field; origin: string; shielded: boolean };
  echo: { seq: number; kept: number; lost: boolean };
  page: {
    origin: string;
    title: string;
    loading: boolean;
    canGoBack: boolean;
    tabs: Tab[];
    obstacle?: Obstacle;
  };

  targets: Targets;
  form: { form?: Form };
  formResult: {
    formId: string;
    result?: 'passed' | 'next' | 'refused' | 'unknown';
    message?: string;
  };
  prompt: Prompt;
  promptClosed: { id: number };
  copied: { text: string };
  qr: { codes: QrCode[] };
  shot: {
    id: number;
    origin: string;
    width: number;
    height: number;
    dialog?: string;
    outOfView?: string;
  };
  refused: { code: string; message: string };
}

/** What connection.js tells its listeners: the messages, and some events of its own. */
export interface Events extends Incoming {
  binary: { bytes: ArrayBuffer; arrivedAt: number };
  /** Whether the person is seated on a socket that is known to work. */
  live: boolean;
  /** After `hello`: the present state has come, and an open prompt with it. */
  caughtUp: object;
  /** False once handback has not been heard for some time, on any socket. */
  reachable: boolean;
  /** Comes before `busy`, `replaced`, `ended` and `dead`. */
  unseated: object;
}

interface ShownFields {
  fields: Record<string, string>;
  omitted?: number;
  unreadable?: boolean;
}

/** src/handoff/ask/mod.rs defines it. */
export interface RuleAsk {
  rule?: string;
  request?: ShownFields & { method: string; url: string };
  command?: string;
  params?: ShownFields;
  maxGrantMs?: number;
}

type Aimed = Point & { view: number; modifiers?: number };
export type Button = 'left' | 'middle' | 'right';
export type Outcome = 'resolved' | 'aborted' | 'approved' | 'denied';
export type ReplyValues = {
  text?: string;
  choice?: number;
  choices?: number[];
  username?: string;
  password?: string;
};
type Key = { key: string; code?: string; modifiers?: number; repeat?: boolean };

/** What the viewer sends once and in order. connection.js adds the `seq`. */
export type Typing =
  | ({ type: 'key'; action: 'down' | 'up' | 'press' } & Key)
  | {
      type: 'aim';
      field?: { id: string; kind: FieldKind };
      press?: 'finger' | 'mouse';
      anew?: boolean;
    }
  | { type: 'text' | 'paste'; text: string }
  | { type: 'clear' | 'hide' };

/** What the viewer sends. */
export type Outgoing =
  | { type: 'ping' | 'takeOver' | 'extend' | 'scanQr' | 'copy' | 'back' | 'reload' | 'chunk' }
  | { type: 'leave' }
  | { type: 'visible'; visible: boolean }
  | { type: 'answer'; outcome: Outcome; note?: string; shot?: number; grantMs?: number }
  | ({ type: 'mouse'; action: 'move' | 'down' | 'up'; button?: Button; clicks?: number } & Aimed)
  | ({ type: 'wheel'; dx: number; dy: number } & Aimed)
  | (Typing & { seq: number })
  | ({ type: 'submitForm' } & FormAnswer)
  | { type: 'cut'; text: string }
  | { type: 'selectTab'; id: string }
  | ({ type: 'reply'; id: number; accept: boolean } & ReplyValues)
  | { type: 'upload'; id: number; files: { name: string; mime?: string; size: number }[] };
