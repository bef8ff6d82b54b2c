// The screens that replace the viewer: every ending, a dead link, and someone else in the seat.
// None shows anything of the page or the request.
import { on, takeOver } from './connection.js';
import { token } from './open-socket.js';
import { byId } from './dom.js';
import { notice } from './notice.js';
import { closeSheets } from './sheet.js';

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
  busy: ['person', 'Someone else is here', 'One person at a time. They are told if you take over.'],
  replaced: ['person', 'Someone else took over', 'This link was opened in another place.'],
};

/** @type {Record<string, string>} */
const ENDED_BY = {
  operator: 'An operator ended this.',
  channel: 'This was answered in a chat.',
  auto: 'The page moved on, so this ended by itself.',
};

/**
 * @param {string} name
 * @param {string} [by]
 */
function show(name, by = '') {
  const [icon, title, text] = SCREENS[name] ?? SCREENS.cancelled;
  const canTakeOver = icon === 'person';
  closeSheets();
  notice('');
  byId('viewer').hidden = true;
  byId('screen').hidden = false;
  byId('screen').className = icon;
  byId('screen-icon').setAttribute('href', `#i-${icon}`);
  byId('screen-title').textContent = document.title = title;
  byId('screen-text').textContent = `${ENDED_BY[by] ?? ''} ${text}`;
  byId('screen-close').hidden = canTakeOver || icon === 'link';
  byId('take-over').hidden = !canTakeOver;
  byId('screen-title').focus();
}

on('ended', ({ outcome, by }) => show(outcome, by));
on('dead', () => show(token ? 'dead' : 'cut'));
on('busy', () => show('busy'));
on('replaced', () => show('replaced'));
on('hello', ({ mode }) => {
  byId('viewer').hidden = false;
  byId('screen').hidden = true;
  document.title = mode === 'approval' ? 'An agent needs approval' : 'An agent needs a hand';
});
byId('take-over').addEventListener('click', takeOver);
// Pasting the whole link over an incomplete one changes only the fragment, which loads nothing.
addEventListener('hashchange', () => location.reload());
