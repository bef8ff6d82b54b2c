// The need_human tool, for any model SDK that takes a JSON Schema.
import { HandbackError } from './errors.js';
import { raiseHand } from './handoff.js';
import type { Page } from './session.js';
import type { CommonOptions, Handoff, TakeoverOptions } from './types.js';

export const needHumanTool = {
  name: 'need_human',
  description:
    'Pause the browser and ask a person for help. Use mode "takeover" when the page needs something that only a person can give: a one-time code, a sign-in whose password you lack, a captcha or bot check, a QR code to scan, or a step that keeps failing. The person gets the live page and hands it back, so never ask for passwords or codes in the chat. Use mode "approval" just before an action that is costly or hard to undo, such as paying, deleting or sending: the person sees a screenshot and answers yes or no, and you then do the action yourself only if the outcome is "approved". Follow the result\'s summary and the person\'s note.',
  inputSchema: {
    type: 'object' as const,
    properties: {
      reason: {
        type: 'string' as const,
        description:
          'One sentence for the person, naming the site and what is needed: "GitHub wants a 2FA code".',
      },
      mode: {
        type: 'string' as const,
        enum: ['takeover', 'approval'],
        description: 'takeover (the default) or approval.',
      },
      action: {
        type: 'string' as const,
        description:
          'Required for approval: exactly what you will do, with amounts and recipients.',
      },
      login: {
        type: 'string' as const,
        description:
          'A name for the account that the page wants signed in, such as "github/ops-bot". Give it only for a sign-in: it is saved under that name, so that a person is asked only once.',
      },
    },
    required: ['reason'],
    additionalProperties: false,
  },
};

/** What the model reads: never a link or cookies. */
export type ToolResult = Pick<Handoff, 'outcome' | 'summary' | 'note'> | { error: string };

const MODELS_FAULTS = ['invalid_option', 'invalid_mode', 'empty_action', 'too_large'];

/** Runs the tool on a model's input, parsed or as JSON. Its mistakes come back as `{error}`. */
export async function runNeedHuman(
  page: Page,
  input: unknown,
  options: CommonOptions & Pick<TakeoverOptions, 'login'> = {},
): Promise<ToolResult> {
  try {
    if (typeof input === 'string') input = JSON.parse(input);
  } catch {
    return { error: 'the arguments are not valid JSON' };
  }
  const { reason, mode, action, login } = Object(input);
  // The caller chose its login before the model chose the mode.
  const isApproval = String(mode).trim().toLowerCase() === 'approval';
  try {
    const { outcome, summary, note } = await raiseHand(page, {
      ...options,
      reason,
      mode,
      action,
      login: isApproval ? undefined : (options.login ?? (login || undefined)),
    } as TakeoverOptions);
    return note === undefined ? { outcome, summary } : { outcome, summary, note };
  } catch (error) {
    if (error instanceof HandbackError && MODELS_FAULTS.includes(error.code))
      return { error: error.message };
    throw error;
  }
}
