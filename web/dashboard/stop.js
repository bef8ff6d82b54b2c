// Stop and Resume, on an agent's row. Stop asks nothing first: it is urgent, and it can be undone.
import { button } from '../dom.js';
import { notice } from '../notice.js';
import { request } from './api.js';

/** @import { Agent } from './feed.js' */

/**
 * @param {Agent} agent
 * @param {string} describedBy The id of the agent's name.
 */
export function stopButton({ agentId, stopped }, describedBy) {
  async function press() {
    const path = `api/agents/${encodeURIComponent(agentId)}/stop`;
    const { refusal } = await request(stopped ? 'DELETE' : 'POST', path);
    notice(refusal?.message ?? (stopped ? 'Resumed' : 'Stopped. Its commands are refused.'));
  }
  const made = button(stopped ? 'Resume' : 'Stop', press, stopped ? '' : 'danger');
  made.setAttribute('aria-describedby', describedBy);
  return made;
}
