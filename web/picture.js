// Draws the remote page into the canvas and acknowledges each update, which paces the next.
// Updates build on each other, so they are drawn whole and in order. The wire format is
// defined in src/stream/format.rs.

const HEADER_BYTES = 16;
const COPY = 1;
const JPEG = 3;

/**
 * @typedef {[number, number, number, number]} Rect
 * @typedef {{ dx: number, dy: number, rects: Rect[] }} Copy
 * @typedef {{ rect: Rect, bitmap: ImageBitmap }} Patch
 */

export class Picture {
  /** Names the tab, document and size on show, for aiming taps. 0 before the first picture. */
  view = 0;
  /** Remote CSS pixels per canvas pixel. */
  scale = 1;
  #context;
  #send;
  #onChange;
  #drawn = Promise.resolve();
  #socket = 0;
  /** The view that was on the canvas before the first socket drew. */
  #earlyView = 0;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {{ send: (bytes: ArrayBuffer) => void, onChange: () => void }} hooks
   */
  constructor(canvas, { send, onChange }) {
    this.#context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    this.#send = send;
    this.#onChange = onChange;
    // A phone may discard the canvas of a page in the background.
    canvas.addEventListener('contextrestored', () => this.#acknowledge(0, 0, true));
  }

  /**
   * Draws nothing until a picture that came another way has been drawn, or has failed to come.
   * @param {Promise<number>} view
   */
  goOnFrom(view) {
    this.#drawn = view.then((id) => void (this.#earlyView = id));
  }

  /** @param {ArrayBuffer} update */
  receive(update, arrivedAt = performance.now()) {
    const socket = this.#socket;
    const data = new DataView(update);
    const decoding = decode(data).catch(() => null);
    this.#drawn = this.#drawn
      .then(async () => {
        const steps = await decoding;
        if (socket !== this.#socket) return;
        const isLost = !steps || this.#lacksBase(data.getUint32(4), steps.length);
        const changed = !isLost && this.#draw(data, steps);
        this.#acknowledge(data.getUint32(0), performance.now() - arrivedAt, isLost);
        if (changed) this.#onChange();
      })
      .catch(reportError);
    return this.#drawn;
  }

  /**
   * Whether a probe says that a picture was sent earlier, which is not here.
   * @type {(view: number, steps: number) => boolean}
   */
  #lacksBase(view, steps) {
    return !steps && !this.view && view !== 0 && view !== this.#earlyView;
  }

  /** Forgets the updates of an earlier socket, but keeps the pixels. */
  reset() {
    this.#socket += 1;
  }

  clear() {
    this.reset();
    this.view = 0;
    const context = this.#context;
    this.#drawn = this.#drawn.then(() => {
      this.#earlyView = 0;
      context.clearRect(0, 0, context.canvas.width, context.canvas.height);
    });
  }

  /**
   * @param {DataView} header
   * @param {(Copy | Patch)[]} steps
   * @returns {boolean} whether this is the first picture of a view
   */
  #draw(header, steps) {
    const view = header.getUint32(4);
    if (!view) return false;
    const context = this.#context;
    const { canvas } = context;
    const [width, height] = [header.getUint16(8), header.getUint16(10)];
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
    }
    for (const step of steps) {
      if ('bitmap' in step) {
        context.drawImage(step.bitmap, ...step.rect);
        step.bitmap.close();
      } else {
        context.save();
        context.beginPath();
        for (const rect of step.rects) context.rect(...rect);
        context.clip();
        context.drawImage(canvas, step.dx, step.dy);
        context.restore();
      }
    }
    const changed = view !== this.view;
    this.view = view;
    this.scale = header.getFloat32(12);
    return changed;
  }

  /**
   * @param {number} sequence
   * @param {number} heldMs time spent here, which says nothing about the network
   * @param {boolean} lost whether the whole picture must be sent again
   */
  #acknowledge(sequence, heldMs, lost) {
    const ack = new DataView(new ArrayBuffer(10));
    ack.setUint8(1, Number(lost));
    ack.setUint32(2, sequence);
    ack.setUint32(6, heldMs * 1000);
    this.#send(ack.buffer);
  }
}

/**
 * @param {DataView<ArrayBuffer>} data
 * @returns {Promise<(Copy | Patch)[]>}
 */
async function decode(data) {
  let at = HEADER_BYTES;
  const number = () => data.getInt16((at += 2) - 2);
  /** @returns {Rect} */
  const rectangle = () => [number(), number(), number(), number()];
  const steps = [];
  while (at < data.byteLength) {
    const kind = data.getUint8(at++);
    if (kind === COPY) {
      steps.push({
        dx: number(),
        dy: number(),
        rects: Array.from({ length: number() }, rectangle),
      });
    } else {
      const rect = rectangle();
      const bytes = new Uint8Array(data.buffer, at + 4, data.getUint32(at));
      at += 4 + bytes.length;
      const image = new Blob([bytes], { type: kind === JPEG ? 'image/jpeg' : 'image/webp' });
      steps.push(createImageBitmap(image).then((bitmap) => ({ rect, bitmap })));
    }
  }
  return Promise.all(steps);
}
