// The screenshot in the review of an approval, and whether all that must be seen has been.
import { byId } from '../dom.js';
import { readToEnd } from '../read-to-end.js';
import { showRemarks } from '../remarks.js';
import { linkToken, request, viewerPath } from './api.js';

/** @import { Entry } from './feed.js' */

const RETRY_MS = 2000;

const image = /** @type {HTMLImageElement} */ (byId('shot'));

/** @type {{ id: number, origin: string } | undefined} */
let shot;
/** Counts fetches, so that an overtaken one does nothing. */
let latest = 0;
let onChange = () => {};

const text = readToEnd(byId('review-body'), byId('review-end'), byId('read-on'), () => onChange());

export const picture = {
  /** The screenshot that is showing. */
  shot: () => shot,
  /** A rule's ask is about its request, and needs no picture. @param {Entry} entry */
  canApprove: (entry) => (!!shot || !!entry.rule) && text.isRead,
  /** @param {() => void} listener */
  listen: (listener) => void (onChange = listener),

  /** For a new request. */
  reset() {
    showRemarks(byId('remarks'), {});
    byId('review-body').scrollTo(0, 0);
    text.restart(byId('review-action'));
  },

  /** @param {string} instead What stands in for the picture. */
  blank(instead) {
    latest++;
    shot = undefined;
    image.hidden = true;
    URL.revokeObjectURL(image.src);
    image.removeAttribute('src');
    byId('no-shot').textContent = instead;
    onChange();
  },

  /** A long action may have pushed it out of view. */
  reveal() {
    if (text.isRead) byId('frame').scrollIntoView({ block: 'nearest' });
  },

  /**
   * Fetches the present screenshot, and keeps trying.
   * @param {Entry} entry
   */
  async load(entry) {
    picture.blank('Fetching the screenshot…');
    const turn = latest;
    while (turn === latest) {
      const fault = await fetchShot(entry, () => turn === latest);
      if (!fault || turn !== latest) return;
      if (entry.rule) return picture.blank('There is no picture of the page.');
      byId('no-shot').textContent = `${fault} Trying again…`;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  },
};

/**
 * Returns what went wrong, if anything.
 * @param {Entry} entry
 * @param {() => boolean} isWanted
 */
async function fetchShot(entry, isWanted) {
  const path = `${viewerPath(entry)}/screenshot?text=true`;
  const reply = await request('GET', path, { token: linkToken(entry) });
  if (!isWanted()) return;
  if (reply.refusal) return reply.refusal.message;
  const header = (/** @type {string} */ name) => {
    const value = reply.headers.get(`x-handoff-${name}`);
    return value === null ? undefined : decodeURIComponent(value);
  };
  if (reply.body.size) {
    image.src = URL.createObjectURL(reply.body);
    const fault = await image.decode().catch(() => 'The screenshot cannot be shown.');
    if (fault || !isWanted()) return fault;
  }
  image.hidden = !reply.body.size;
  byId('no-shot').textContent = image.hidden ? 'There is no picture behind a dialog.' : '';
  const remarks = { dialog: header('dialog'), outOfView: header('out-of-view') };
  if (showRemarks(byId('remarks'), remarks)) text.restart(byId('remarks'));
  shot = { id: Number(header('shot')), origin: header('origin') ?? entry.origin };
  onChange();
}

image.addEventListener('click', () => byId('frame').classList.toggle('zoomed'));
