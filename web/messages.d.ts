// The viewer's side of src/viewer/, which says what each message means.

export type Point = { x: number; y: number };
export type Rect = Point & { width: number; height: number };

export interface Field {
  rect: Rect;
  inputType: string;
  inputMode: string;
  autocomplete: string;
  enterKeyHint: string;
  label: string;
  secret: boolean;
  multiline: boolean;
}

export type Choice = { label: string; group: string; disabled: boolean; selected: boolean };
export type FileAsk = { kind: 'file'; accept: string; multiple: boolean; maxBytes: number };

export type Prompt = { id: number; origin: string } & (
  | { kind: 'alert' | 'confirm'; message: string }
  | { kind: 'prompt'; message: string; value: string }
  | { kind: 'beforeunload' }
  | { kind: 'select'; label: string; options: Choice[] }
  | {
      kind: 'picker';
      label: string;
      inputType: string;
      value: string;
      min: string;
      max: string;
      step: string;
    }
  | { kind: 'auth'; realm: string }
  | FileAsk
);

export type QrCode = { text: string; kind: string; open?: string; host?: string };
export type Tab = { id: string; title: string; origin: string; active: boolean };
export type Targets = { fields: Field[]; grabs: Rect[]; controls: Rect[]; panes: Rect[] };

/** What handback sends, by `type`. */
export interface Incoming {
  dead: object;
  busy: object;
  replaced: object;
  hello: {
    mode: 'takeover' | 'approval';
    reason?: string;
    action?: string;
    canAnswer: boolean;
    canDrive: boolean;
    typed: number;
  };
  time: { remainingMs: number; canExtend: boolean };
  ended: { outcome: string; by: string };
  typed: { seq: number };
  page: { origin: string; title: string; loading: boolean; canGoBack: boolean; tabs: Tab[] };
  focus: { field?: Field; origin: string };
  targets: Targets;
  prompt: Prompt;
  promptClosed: { id: number };
  copied: { text: string };
  qr: { codes: QrCode[] };
  shot: { id: number; origin: string; width: number; height: number };
  refused: { code: string; message: string };
}

/** What connection.js tells its listeners: the messages, and three events of its own. */
export interface Events extends Incoming {
  binary: ArrayBuffer;
  /** Whether the person is seated on a socket that is known to work. */
  live: boolean;
  /** Comes before `busy`, `replaced`, `ended` and `dead`. */
  unseated: object;
}

export type Outgoing = { type: string } & Record<string, unknown>;
