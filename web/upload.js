// Sends files from this device to the page's file chooser, no faster than the network takes them.
import { backlog, on, send, setUploading } from './connection.js';

const CHUNK_BYTES = 64 * 1024;

/** Rises to stop the upload in progress. */
let attempt = 0;

export function stopUpload() {
  attempt++;
  setUploading(false);
}

on('hello', stopUpload);

/**
 * @param {number} id The prompt's.
 * @param {File[]} files
 * @param {HTMLProgressElement} progress
 */
export async function upload(id, files, progress) {
  const mine = ++attempt;
  const all = new Blob(files);
  Object.assign(progress, { hidden: false, max: all.size || 1, value: 0 });
  setUploading(true);
  send({
    type: 'upload',
    id,
    files: files.map(({ name, type, size }) => ({ name, mime: type, size })),
  });
  for (let start = 0; start < all.size; start += CHUNK_BYTES) {
    const bytes = await all.slice(start, start + CHUNK_BYTES).arrayBuffer();
    // A WebSocket has no event for an empty buffer.
    while (mine === attempt && backlog() > 4 * CHUNK_BYTES) {
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
    if (mine !== attempt) return;
    send({ type: 'chunk' });
    send(bytes);
    progress.value = start + bytes.byteLength;
  }
}
