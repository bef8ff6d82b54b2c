// Why a watcher sees no picture, for the viewer and the dashboard.

/** @type {Record<string, [title: string, text: string]>} */
export const WITHHELD = {
  takeover: [
    'Hidden during a takeover',
    'The picture returns when the agent has its browser back.',
  ],
  noTab: ['No page to show', 'The picture appears when the agent uses a page.'],
  full: ['Too many are watching', 'The picture appears when someone leaves.'],
  timeout: ['This link has expired', 'Press Watch on the dashboard for a new one.'],
  disconnected: ['The agent has left', 'There is nothing more to watch.'],
};
