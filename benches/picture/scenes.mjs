// What a person does in a viewer, in order, and what is measured. Each scene gets the phone, the
// remote page and the link, and returns its figures.
//
// A code entry is opening the link, a tap, six digits at three a second, and Enter. The age of a
// picture is the median at the moment of drawing. Scrolling runs at 600 pixels a second. PSNR is
// against a lossless screenshot, and the baseline is given 2 s. With touch it is of the card, to which
// the viewer zooms.
import { setTimeout as delay } from 'node:timers/promises';
import { cpuMs, percentile } from '../figures.mjs';
import { LAYOUT } from './pages.mjs';
import { decodePng } from './phone.mjs';

const KEYS = '4820936508263940';
const MOVE_MS = 3000;

/** About three keys a second, unevenly, so that they do not keep step with the frames. */
async function type(phone, text) {
  for (const [index, key] of [...text].entries()) {
    await phone.key(key);
    await delay(220 + ((index * 67) % 160));
  }
  await phone.shows(`picture.typed === ${text.length}`);
}

/** PSNR against a lossless screenshot. The baseline is given longer, as its figure is the bar. */
async function sharpness({ phone, page, isBaseline }, restedAt) {
  const seen = await phone.pixels(restedAt + (isBaseline ? 2000 : 1000));
  const truth = decodePng((await page.send('Page.captureScreenshot')).data);
  const [left, top, width, height] = phone.hasTouch
    ? LAYOUT.card
    : [0, 0, truth.width, truth.height];
  let squares = 0;
  for (let y = top; y < top + height; y++) {
    const start = (y * truth.width + left) * 4;
    for (let at = start; at < start + width * 4; at++)
      squares += (truth.data[at] - seen.data[at]) ** 2;
  }
  return 10 * Math.log10((255 ** 2 * width * height * 3) / squares);
}

async function motion({ phone, page }, kind, ms = MOVE_MS) {
  await phone.take();
  const start = Date.now();
  await page.evaluate(`move('${kind}', ${ms})`);
  const end = Date.now();
  const { pictures } = await phone.take();
  // Only those that show a new moment, and none from the first half second.
  const fresh = pictures.filter(
    (p, at) => p.at > start + 500 && p.clock !== pictures[at - 1].clock,
  );
  const ages = fresh.map(({ at, clock }) => (at - clock) % 2 ** 16);
  const fps = (fresh.length * 1000) / (end - start - 500);
  return { age: percentile(ages, 0.5), fps, end, fresh, ages };
}

export const SCENES = {
  async open(rig) {
    const { phone, link } = rig;
    await phone.shows('true');
    const [{ at }] = (await phone.take()).pictures;
    const first = at - (await phone.evaluate('performance.timeOrigin'));
    const psnr = await sharpness(rig, at);
    await phone.click(LAYOUT.field);
    await delay(400);
    await type(phone, KEYS.slice(0, 6));
    await phone.key('Enter');
    await phone.shows('picture.pressed && picture.typed === 0');
    return { first, psnr, entry: link.bytes() / 1000 };
  },

  async idle({ link }) {
    await delay(700);
    const before = link.bytes();
    await delay(2000);
    return { idle: (link.bytes() - before) / 2000 };
  },

  async keys({ phone, pid }) {
    await phone.take();
    const before = { at: performance.now(), used: cpuMs(pid) };
    await type(phone, KEYS);
    const cpu = (100 * (cpuMs(pid) - before.used)) / (performance.now() - before.at);
    const { keys, pictures } = await phone.take();
    const times = keys.map((at, index) => pictures.find(({ typed }) => typed > index).at - at);
    return { key50: percentile(times, 0.5), key95: percentile(times, 0.95), cpu };
  },

  async clicks({ phone }) {
    const times = [];
    for (const pressed of [false, true, false, true, false]) {
      await phone.take();
      await phone.click(LAYOUT.button);
      await phone.shows(`picture.pressed === ${pressed}`);
      const { clicks, pictures } = await phone.take();
      times.push(pictures.find((picture) => picture.pressed === pressed).at - clicks[0]);
      await delay(250);
    }
    return { click: percentile(times, 0.5) };
  },

  async spinner(rig) {
    return { spinner: (await motion(rig, 'spinner')).age };
  },

  async scroll(rig) {
    await rig.page.evaluate('document.activeElement.blur()');
    const { age, fps, end } = await motion(rig, 'scroll');
    return { scroll: age, fps, frame: 1000 / fps, scrolledPsnr: await sharpness(rig, end) };
  },

  /** The rate falls during a scroll. Normal is within a quarter of the age of the last 2 s. */
  async fall(rig) {
    const { link, phone, page } = rig;
    if (!link.canFall) return {};
    const fallen = delay(2000).then(() => (link.fall(), Date.now()));
    const { fresh, ages, end } = await motion(rig, 'scroll', 8000);
    const fellAt = await fallen;
    const normal = percentile(
      ages.filter((_, at) => fresh[at].at > end - 2000),
      0.5,
    );
    const late = fresh.findLast(
      ({ at }, index) => at < end - 2000 && ages[index] > 1.25 * normal + 50,
    );
    await page.evaluate(
      `document.querySelector('input').value = ''; document.querySelector('input').focus()`,
    );
    await phone.shows('picture.typed === 0');
    setTimeout(link.recover, 3000);
    const { key95 } = await SCENES.keys(rig);
    return {
      recovery: Math.max(0, (late?.at ?? 0) - fellAt),
      fallenAge: normal,
      fallenKey95: key95,
    };
  },
};
