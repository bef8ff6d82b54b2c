// Sends files from this device to the page's file chooser, no faster than the network takes them.
import { backlog, isLive, on, ping, probe, send, setUploading } from './connection.js';

/** Small enough that the pong after each comes in time on the slowest network. */
const CHUNK_BYTES = 32 * 1024;

/** Rises to stop the attempt in progress. */
let attempt = 0;
/**
 * The files that the page is waiting for, through as many sockets as it takes.
 * @type {{ id: number, files: File[], allSent: boolean, arrived: Promise<boolean> } | undefined}
 */
let job;
/** @type {(arrived: boolean) => void} */
let resolveJob = () => {};
let isSending = false;

/** If files are on their way, a promise of whether the page gets them. */
export const uploadInProgress = () => job?.arrived;

/** @param {boolean} arrived */
function finishJob(arrived) {
  job = undefined;
  resolveJob(arrived);
}

export function stopUpload() {
  attempt++;
  isSending = false;
  setUploading(false);
}

/** @param {() => boolean} condition A WebSocket has no event for an empty buffer. */
async function waitWhile(condition) {
  while (condition()) await new Promise((resolve) => setTimeout(resolve, 10));
}

/**
 * @param {number} id The prompt's.
 * @param {File[]} files The same array again when a new socket starts over.
 * @param {HTMLProgressElement} progress
 */
export async function upload(id, files, progress) {
  const mine = ++attempt;
  const all = new Blob(files);
  isSending = true;
  Object.assign(progress, { hidden: false, max: all.size || 1, value: 0 });
  if (job?.files !== files) {
    finishJob(false);
    job = { id, files, allSent: false, arrived: new Promise((resolve) => (resolveJob = resolve)) };
    // The socket often dies while a phone shows its picker, and the page is not always told.
    probe();
  }
  const current = job;
  current.allSent = false;
  if (!isLive()) await waitWhile(() => mine === attempt && !isLive());
  if (mine !== attempt) return;
  setUploading(true);
  send({
    type: 'upload',
    id,
    files: files.map(({ name, type, size }) => ({ name, mime: type, size })),
  });
  for (let start = 0; start < all.size; start += CHUNK_BYTES) {
    const reading = all.slice(start, start + CHUNK_BYTES).arrayBuffer();
    reading.catch(() => job === current && finishJob(false));
    const bytes = await reading;
    await waitWhile(() => mine === attempt && backlog() > 8 * CHUNK_BYTES);
    if (mine !== attempt) return;
    send({ type: 'chunk' });
    send(bytes);
    ping();
    progress.value = start + bytes.byteLength;
  }
  current.allSent = true;
}

on('hello', stopUpload);
on('promptClosed', ({ id }) => id === job?.id && finishJob(job.allSent));
// Its prompt did not come back on the new socket.
on('caughtUp', () => job && !isSending && finishJob(job.allSent));
on('refused', ({ code }) => /failed|tooLarge/.test(code) && finishJob(false));
on('unseated', () => finishJob(false));
