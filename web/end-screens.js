// The screens that replace the viewer: every ending, a dead link, someone else in the seat, and
// handback out of reach.
// None shows anything of the page or the request.
import { givenAnswer } from './answer.js';
import { on, takeOver } from './connection.js';
import { token } from './open-socket.js';
import { byId } from './dom.js';
import { lastingNotice, notice } from './notice.js';
import { closeSheets } from './sheet.js';
import { isTimeUp, onTimeUp } from './status.js';
import { WITHHELD } from './withheld.js';

/** @type {Record<string, [icon: string, title: string, text: string]>} */
const SCREENS = {
  resolved: ['check', 'Handed back', 'The agent has the browser again.'],
  aborted: ['cross', 'Given up', 'The agent has been told that this could not be done.'],
  approved: ['check', 'Approved', 'The agent will go ahead.'],
  denied: ['cross', 'Denied', 'The agent has been told not to go ahead.'],
  timeout: ['clock', 'Time ran out', 'The agent has been told that nobody finished this.'],
  cancelled: ['cross', 'No longer needed', 'The request was withdrawn.'],
  disconnected: ['cross', 'The browser is gone', 'Its tab was closed, or it stopped running.'],
  dead: ['link', 'This link does not work', 'It has expired, or it was not copied in full.'],
  cut: ['link', 'This link is incomplete', 'Open the whole link, with the part after the #.'],
  busy: [
    'person',
    'Someone else is here',
    'This link is open elsewhere, perhaps in another of your tabs. They are told if you take over.',
  ],
  signIn: ['person', 'Sign in to open this', 'You come back here afterwards.'],
  noRole: ['person', 'This is not for your account', 'You have no role that covers this link.'],
  replaced: ['person', 'Someone else took over', 'This link was opened in another place.'],
  unreachable: ['link', 'No connection', 'Check your network. This page keeps trying.'],
  overdue: ['link', 'No connection', 'The time is up, so this has probably ended.'],
};

/** @type {Record<string, string>} */
const ENDED_BY = {
  operator: 'An operator ended this.',
  channel: 'This was answered in a chat.',
  auto: 'The page moved on, so this ended by itself.',
};

/** @type {'connecting' | 'seated' | 'busy' | 'replaced'} */
let standing = 'connecting';
let isReachable = true;
let isWatching = false;

/**
 * @param {string} name
 * @param {string} [remark] Comes before the screen's own text.
 */
function show(name, remark = '') {
  const words = isWatching && WITHHELD[name];
  const [icon, title, text] = words ? ['link', ...words] : (SCREENS[name] ?? SCREENS.cancelled);
  const needsSignIn = name === 'signIn' || name === 'noRole';
  const canTakeOver = icon === 'person' && !needsSignIn;
  notice('');
  byId('viewer').hidden = true;
  byId('screen').hidden = false;
  byId('screen').className = icon;
  byId('screen-icon').setAttribute('href', `#i-${icon}`);
  byId('screen-title').textContent = document.title = title;
  byId('screen-text').textContent = `${remark} ${text}`;
  byId('screen-close').hidden = icon === 'person' || icon === 'link';
  byId('sign-in').hidden = !needsSignIn;
  byId('sign-in').textContent = name === 'noRole' ? 'Switch account' : 'Sign in';
  byId('take-over').hidden = !canTakeOver;
  byId('screen-title').focus();
}

const doubt = () => (givenAnswer() ? 'Your answer may not have arrived.' : '');

/** While a seated person has time left, the viewer stays, as they may be back any moment. */
function showUnreachable() {
  if (isReachable) return;
  if (standing !== 'seated') show('unreachable', doubt());
  else if (isTimeUp()) show('overdue', doubt());
}

/** @param {'busy' | 'replaced'} name */
function showWaiting(name) {
  // The socket on which a replaced viewer waits is told `busy`.
  if (standing !== 'replaced') standing = name;
  const isLost = givenAnswer() && givenAnswer() !== 'denied';
  show(standing, isLost ? 'Your answer was not sent.' : '');
}

on('ended', ({ outcome, by }) => {
  let remark = ENDED_BY[by] ?? '';
  const isOurs = givenAnswer() === outcome;
  const wasElsewhere = givenAnswer() || standing === 'busy' || standing === 'replaced';
  if (by === 'human' && wasElsewhere && !isOurs) remark = 'Someone else answered.';
  if (givenAnswer() && !isOurs) remark = `Your answer did not arrive in time. ${remark}`;
  show(outcome, remark);
});
on('dead', () => show(token ? 'dead' : 'cut', doubt()));
on('signIn', ({ isSignedIn }) => show(isSignedIn ? 'noRole' : 'signIn', doubt()));
on('busy', () => showWaiting('busy'));
on('replaced', () => showWaiting('replaced'));
on('unseated', closeSheets);
on('reachable', (value) => {
  isReachable = value;
  lastingNotice('network', value ? '' : 'No connection. Check your network.');
  showUnreachable();
});
onTimeUp(showUnreachable);
on('hello', ({ mode }) => {
  standing = 'seated';
  byId('viewer').hidden = false;
  byId('screen').hidden = true;
  document.title = mode === 'approval' ? 'An agent needs approval' : 'An agent needs a hand';
});
function showWatch() {
  isWatching = true;
  byId('viewer').hidden = false;
  byId('screen').hidden = true;
  document.title = 'Watching an agent';
}

on('watching', showWatch);
on('withheld', ({ cause }) => show(cause));
on('page', () => isWatching && showWatch());
byId('take-over').addEventListener('click', takeOver);
// Pasting the whole link over an incomplete one changes only the fragment, which loads nothing.
addEventListener('hashchange', () => location.reload());
