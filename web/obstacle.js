// Says what is in the person's way where the picture cannot show it. It is no dialog, so the
// page and the keyboard stay in reach.
import { on, send } from './connection.js';
import { button, byId, make } from './dom.js';
import { showOrigin } from './origin.js';

/** @import { Obstacle } from './messages.js' */

/** How long news stays that needs nothing done about it. */
const SHOWN_MS = 20_000;

const banner = make('div', { id: 'obstacle', role: 'alert', hidden: true });
byId('stage').after(banner);

/** @type {number | undefined} */
let shownId;
let timer = 0;

const hide = () => (banner.hidden = true);
const dismiss = button('×', hide, 'dismiss');
dismiss.ariaLabel = 'Dismiss';

/**
 * @param {Obstacle} obstacle
 * @returns {[string, ...(string | Node)[]]} A heading, and what follows it.
 */
function wordsFor(obstacle) {
  switch (obstacle.kind) {
    case 'passkey':
      return [
        'Passkeys cannot be relayed',
        showOrigin(make('span'), obstacle.origin),
        " asked for a passkey or security key. That was cancelled. Choose the site's other way.",
      ];
    case 'appLink':
      return [
        'Apps cannot be opened from here',
        `A link to an app (${obstacle.scheme}:) was not followed. Look for a way that stays on the site.`,
      ];
    case 'blocked':
      return [
        'The page is not taking input',
        'The browser has a window open that cannot be shown here. Reloading closes it, and may empty the form.',
      ];
    case 'hung':
      return ['The page is not responding', 'What you tap or type may not reach it. You can wait.'];
  }
}

on('page', ({ obstacle }) => {
  if (obstacle?.id === shownId) return;
  shownId = obstacle?.id;
  clearTimeout(timer);
  banner.hidden = !obstacle;
  if (!obstacle) return;
  const [heading, ...words] = wordsFor(obstacle);
  const stands = obstacle.kind === 'blocked' || obstacle.kind === 'hung';
  banner.replaceChildren(
    make('b', {}, heading),
    make('p', {}, ...words),
    stands ? button('Reload the page', () => send({ type: 'reload' })) : dismiss,
  );
  if (!stands) timer = window.setTimeout(hide, SHOWN_MS);
});
