// "Pause and take over" ends what the agent has pending, so it asks first.
import { byId } from '../dom.js';
import { state } from './state.js';
import { pauseAndTakeOver, takeOver } from './takeover.js';
import { subject } from './widgets.js';

/** @import { Agent } from './feed.js' */

const dialog = /** @type {HTMLDialogElement} */ (byId('pause'));

/** @type {Agent | undefined} */
let asked;

/** @param {Agent} agent */
export function askToPause(agent) {
  const pending = [...state.pending.values()].filter(
    (entry) => entry.agentId === agent.agentId && !entry.rule,
  );
  const pause = pending.find((entry) => entry.via === 'operator' && entry.mode === 'takeover');
  if (pause) return takeOver(pause);
  const ending = pending.find((entry) => entry.mode === 'approval') ?? pending[0];
  if (!ending) return pauseAndTakeOver(agent);
  asked = agent;
  const isApproval = ending.mode === 'approval';
  byId('pause-title').textContent = `Cancel this agent’s ${isApproval ? 'approval' : 'request'}?`;
  byId('pause-what').textContent = subject(ending);
  byId('pause-effect').textContent =
    `Pausing the agent cancels it, and the agent is told that it was not ${isApproval ? 'approved' : 'done'}.`;
  dialog.showModal();
}

byId('pause-no').addEventListener('click', () => dialog.close());
byId('pause-yes').addEventListener('click', () => {
  dialog.close();
  if (asked) pauseAndTakeOver(asked);
});
