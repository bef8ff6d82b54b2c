// Timing without polling.
import { within } from '../tests/support/until.mjs';

/** The same in Node and in a page, so that times from both can be compared. */
export const now = () => performance.timeOrigin + performance.now();

/** How many ms `work` takes. */
export async function timed(work) {
  const began = now();
  await work();
  return now() - began;
}

/** Resolves with the next message on a WebSocket that contains `word`. */
export function nextMessage(socket, word) {
  const found = new Promise((resolve) => {
    socket.on('message', function look(data) {
      if (!data.includes(word)) return;
      socket.off('message', look);
      resolve(data);
    });
  });
  return within(found, `a message with ${word}`);
}
