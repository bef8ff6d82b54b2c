// Tells the sidecar which part of the picture is on the stage, as only that needs to be sharp. The
// wire format is defined in src/stream/format.rs.
import { on, send } from './connection.js';
import { isTouch } from './device.js';
import { canvas, onMove, visiblePart } from './zoom.js';

const SIGHT = 1;
/** A pinch or a pan is reported this often. */
const REPORT_MS = 80;
/** Canvas pixels round the stage, so that a small pan shows no blur. */
const MARGIN = 16;

let timer = 0;
let reported = '';

/** @param {number[]} rect */
function report(rect) {
  if (reported === String(rect)) return;
  reported = String(rect);
  const message = new DataView(new ArrayBuffer(9));
  message.setUint8(0, SIGHT);
  rect.forEach((value, at) => message.setUint16(1 + 2 * at, value));
  send(message.buffer);
}

function reportStage() {
  timer = 0;
  const { x, y, width, height } = visiblePart();
  const [left, top] = [Math.max(0, x - MARGIN), Math.max(0, y - MARGIN)];
  const right = Math.min(canvas.width, x + width + MARGIN);
  const bottom = Math.min(canvas.height, y + height + MARGIN);
  report(
    [left, top, right - left, bottom - top].map((value) => Math.max(0, Math.ceil(value)) || 0),
  );
}

/** Call for each socket's first picture, and each new page's. */
export function followSight() {
  onMove(() => (timer ||= setTimeout(reportStage, REPORT_MS)));
}

on('hello', ({ mode }) => {
  reported = '';
  onMove(() => {});
  // A phone zooms in on the first picture, so until then nothing is worth sharpening.
  if (mode === 'takeover' && isTouch()) report([0, 0, 0, 0]);
});
