// Opens a takeover's viewer in a tab of its own, and closes that tab once the operator has answered in
// it, so that they are back at the queue and one press from the next.
import { byId } from '../dom.js';
import { notice } from '../notice.js';
import { request, viewerAddress } from './api.js';
import { on } from './state.js';

/** @import { Agent, Entry } from './feed.js' */

/** Long enough to read the viewer's last screen. */
const LINGER_MS = 900;
const BLOCKED = 'This browser blocked the new tab. Allow pop-ups for this page.';

/** @type {Map<string, Window>} */
const tabs = new Map();

/** A new tab starts with a copy of this one's storage, and so of the operator token. */
function openTab() {
  const tab = window.open();
  if (!tab) return void notice(BLOCKED);
  tab.opener = null;
  try {
    tab.sessionStorage.clear();
  } catch {
    // Storage is blocked, so there is no copy.
  }
  return tab;
}

/**
 * @param {Entry} entry
 * @param {Window} tab
 */
function load(entry, tab) {
  tabs.set(entry.handoffId, tab);
  tab.location.replace(viewerAddress(entry));
}

/** @param {Entry} entry */
export function takeOver(entry) {
  const known = tabs.get(entry.handoffId);
  if (known && !known.closed) return known.focus();
  const tab = openTab();
  if (tab) load(entry, tab);
}

/** @param {Agent} agent */
export async function pauseAndTakeOver({ agentId }) {
  // A tab may be opened only during the click, which is before there is a link.
  const tab = openTab();
  if (!tab) return;
  tab.document.title = tab.document.body.textContent = 'Pausing the agent…';
  const body = { agentId, reason: 'An operator paused the agent' };
  const reply = await request('POST', 'api/handoffs', { body });
  if (!reply.refusal) return load(JSON.parse(await reply.body.text()), tab);
  tab.close();
  notice(reply.refusal.message);
}

on('left', ({ handoffId, by }) => {
  const tab = tabs.get(handoffId);
  tabs.delete(handoffId);
  // After any other ending the viewer has something to explain, and the operator may be typing.
  if (!tab || by !== 'human') return;
  setTimeout(() => {
    try {
      if (tab.location.pathname.endsWith(handoffId)) tab.close();
    } catch {
      // The operator has gone on to another site in that tab.
    }
    if (!document.querySelector('dialog[open], input:focus')) byId('next').focus();
  }, LINGER_MS);
});
