// Tells of a new handoff that matches the filter: to a screen reader always, and with a browser
// notification if the operator has asked for those and is looking elsewhere.
import { byId } from '../dom.js';
import { notice } from '../notice.js';
import { matches } from './filter.js';
import { subject } from './widgets.js';
import { load, save } from './preferences.js';
import { on } from './state.js';

/** @import { Entry } from './feed.js' */

/** Those that come within this time of a notification share the next one. */
const GATHER_MS = 2000;

/** Absent over plain HTTP, and on iOS. */
export const canNotify = 'Notification' in window && isSecureContext;

const toggle = byId('alerts');
/** @type {Map<string, Entry>} */
const untold = new Map();
/** @type {Map<string, Notification>} */
const shown = new Map();
let resting = false;

const isOn = () => toggle.ariaPressed === 'true';

/** @param {boolean} wanted */
function set(wanted) {
  toggle.ariaPressed = String(wanted && canNotify && Notification.permission === 'granted');
}

function tell() {
  const entries = [...untold.values()];
  untold.clear();
  resting = entries.length > 0;
  if (!resting) return;
  setTimeout(tell, GATHER_MS);
  const [first] = entries;
  const one = first.mode === 'approval' ? 'An agent needs approval' : 'An agent needs a hand';
  const title = entries.length > 1 ? `${entries.length} agents need a person` : one;
  byId('news').textContent = `${title}: ${subject(first)}`;
  if (!isOn() || document.hasFocus()) return;
  try {
    const body = `${subject(first)}\n${first.origin}`;
    const notification = new Notification(title, { body, tag: first.handoffId });
    notification.onclick = () => (window.focus(), notification.close());
    if (entries.length === 1) shown.set(first.handoffId, notification);
  } catch {
    // Android has the class, but only a service worker may use it.
    set(false);
    notice('This browser cannot show notifications. Use a channel, such as ntfy.');
  }
}

on('raised', (entry) => {
  if (!matches(entry) || entry.via === 'operator') return;
  untold.set(entry.handoffId, entry);
  if (!resting) tell();
});

on('left', ({ handoffId }) => {
  untold.delete(handoffId);
  shown.get(handoffId)?.close();
  shown.delete(handoffId);
});

toggle.addEventListener('click', async () => {
  const wanted = !isOn();
  if (wanted) await Notification.requestPermission();
  set(wanted);
  save('localStorage', 'notify', String(isOn()));
  if (wanted && !isOn()) notice('This browser blocks notifications from this page');
  else notice(wanted ? 'You will be notified while this tab is open' : 'Notifications are off');
});
set(load('localStorage', 'notify') === 'true');
