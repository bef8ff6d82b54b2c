// Searches the history, a page at a time, and downloads all that a search finds.
import { byId, make } from '../dom.js';
import { request } from './api.js';
import { historyRow } from './history-rows.js';
import { changed, on, state } from './state.js';

/** @import { HistoryRecord } from './feed.js' */

const EXPORT_PATIENCE_MS = 3_600_000;

const dialog = /** @type {HTMLDialogElement} */ (byId('history'));
const form = /** @type {HTMLFormElement} */ (byId('history-form'));
const [list, more, status] = ['list', 'more', 'status'].map((name) => byId(`history-${name}`));

/** The search whose records are listed. */
let shown = new URLSearchParams();
let cursor = '';
let loading = new AbortController();
/** @type {boolean | undefined} Unknown until handback has been asked. */
let isKept;

/** Whether handback has a history. It has none without a store. */
export const hasHistory = () => isKept === true;

function readForm() {
  const query = new URLSearchParams();
  for (const [name, given] of new FormData(form)) {
    const text = String(given).trim();
    if (!text) continue;
    // A day is the operator's own, not UTC's.
    if (name === 'since') query.set(name, String(Date.parse(`${text}T00:00`)));
    else if (name === 'until') query.set(name, String(Date.parse(`${text}T23:59:59.999`)));
    else if (name === 'label') text.split(',').forEach((label) => query.append(name, label));
    else query.set(name, text);
  }
  return query;
}

async function loadPage() {
  loading.abort();
  const { signal } = (loading = new AbortController());
  status.textContent = 'Searching…';
  const reply = await request('GET', `api/history?${shown}&cursor=${cursor}`, { signal });
  const page = reply.refusal ? undefined : JSON.parse(await reply.body.text());
  if (signal.aborted) return;
  if (reply.refusal) return void (status.textContent = reply.refusal.message);
  // A gap says nothing about a handoff that was found.
  const gaps = shown.has('handoffId') && page.handoffs.length ? [] : (page.gaps ?? []);
  /** @type {HistoryRecord[]} */
  const records = [page.handoffs, page.activities ?? [], gaps].flat();
  records.sort((a, b) => b.time.localeCompare(a.time));
  list.append(...records.map((record) => historyRow(record, shown.has('handoffId'))));
  cursor = page.cursor ?? '';
  more.hidden = !cursor;
  status.textContent = list.children.length ? '' : 'Nothing in the history fits.';
}

/** @param {URLSearchParams} query */
function search(query) {
  [shown, cursor, more.hidden] = [query, '', true];
  list.replaceChildren();
  loadPage();
}

/** @param {string} [handoffId] Shows only this handoff, with its timeline open. */
export function openHistory(handoffId) {
  dialog.showModal();
  form.hidden = !!handoffId;
  byId('history-title').textContent = handoffId ? 'Timeline' : 'History';
  search(handoffId ? new URLSearchParams({ handoffId, kind: 'all' }) : readForm());
}

/** @param {string} format */
async function download(format) {
  status.textContent = 'Exporting…';
  const { signal } = loading;
  const options = { signal, patienceMs: EXPORT_PATIENCE_MS };
  const reply = await request('GET', `api/history?${shown}&format=${format}`, options);
  if (signal.aborted) return;
  status.textContent = reply.refusal?.message ?? '';
  if (reply.refusal) return;
  const href = URL.createObjectURL(reply.body);
  make('a', { href, download: `handback-history.${format}` }).click();
  URL.revokeObjectURL(href);
}

function forget() {
  isKept = undefined;
  loading.abort();
  dialog.close();
  form.reset();
  list.replaceChildren();
}

async function askIfKept() {
  isKept = false;
  const { refusal } = await request('GET', 'api/history?limit=1');
  isKept = refusal?.code !== 'not_found';
  byId('history-open').hidden = !isKept;
  changed();
}

on('change', () => {
  if (state.connection === 'signedOut') forget();
  else if (state.loaded && isKept === undefined) askIfKept();
});
form.addEventListener('submit', (event) => (event.preventDefault(), search(readForm())));
form.addEventListener('change', ({ target }) => {
  if (target instanceof HTMLSelectElement) search(readForm());
});
more.addEventListener('click', loadPage);
byId('history-open').addEventListener('click', () => openHistory());
byId('history-close').addEventListener('click', () => dialog.close());
for (const format of ['csv', 'jsonl']) {
  byId(`history-${format}`).addEventListener('click', () => download(format));
}
