// The pages that are streamed. Each has the same sign-in card over different content, all generated
// from a fixed seed. The card's parts stand at known places, so the phone can read them.

/** Rectangles as [x, y, width, height]. */
export const LAYOUT = {
  card: [79, 120, 388, 250],
  field: [103, 203, 340, 44],
  /** Where the first typed character lies, clear of the caret. Each next is `pitch` further on. */
  glyph: [114, 213, 8, 24],
  pitch: 16,
  button: [103, 267, 160, 44],
  /** The page's clock in binary, one square for each bit. */
  clock: [103, 339, 128, 8],
};

/** Runs in the page. */
function build(name, layout) {
  let seed = 7;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const pick = (list) => list[Math.floor(random() * list.length)];
  const times = (count, make) => Array.from({ length: count }, (_, at) => make(at)).join('');
  const word = () => times(2 + random() * 7, () => pick('eeettaaooiinnsshrdlcumwfgypb'));
  const words = (count) => times(count, () => `${word()} `);

  // Shapes at every scale, with as much fine detail as a photograph of foliage.
  function photo(width, height) {
    const canvas = Object.assign(document.createElement('canvas'), { width, height });
    const context = canvas.getContext('2d');
    const hue = random() * 360;
    context.fillStyle = `hsl(${hue} 35% 50%)`;
    context.fillRect(0, 0, width, height);
    for (let size = 256; size >= 1; size /= 2) {
      context.globalAlpha = size > 8 ? 0.4 : 0.3;
      for (let left = (width * height) / (size + 3) ** 2 / 1.5; left > 0; left--) {
        context.fillStyle = `hsl(${hue + random() * 90} 40% ${10 + random() * 80}%)`;
        context.beginPath();
        const centre = [random() * width, random() * height];
        context.ellipse(...centre, size, size * (0.2 + random() / 2), random() * 3, 0, 7);
        context.fill();
      }
    }
    return canvas.toDataURL('image/jpeg', 0.9);
  }

  const paragraph = () => `<p>${words(40)}<a href=#>${words(3)}</a>${words(45)}</p>`;
  const contents = {
    signin: () =>
      `<div style="height:3000px;margin-left:45%;background:url(${photo(600, 900)}) 0/100%"></div>`,
    text: () => `<div style="font:15px/1.4 serif;padding:0 24px">${times(60, paragraph)}</div>`,
    dark: () => `<style>body{background:#0d1117;color:#c9d1d9}a{color:#58a6ff}</style>
      <div style="margin:0 40px 0 500px;font:14px/1.5 sans-serif">
      ${times(40, () => `<h3>${words(4)}</h3>${paragraph()}`)}</div>`,
    grid: () => {
      const photos = Array.from({ length: 17 }, () => photo(224, 160));
      const figure = (at) => `<div style="float:left;margin:12px;width:224px;height:190px">
        <img src=${photos[at % 17]}><br>${words(3)}</div>`;
      return times(120, figure);
    },
    // The right half of the page zooms, turns and cuts, at 30 frames a second.
    film: () => {
      const stills = Array.from({ length: 3 }, () =>
        Object.assign(new Image(), { src: photo(900, 900) }),
      );
      setInterval(() => {
        const context = document.querySelector('#film').getContext('2d');
        const seconds = performance.now() / 1000;
        context.resetTransform();
        context.translate(320, 360);
        context.rotate(seconds / 3);
        context.scale(1.4 + Math.sin(seconds) / 4, 1.4 + Math.sin(seconds) / 4);
        context.drawImage(stills[Math.floor(seconds / 2) % 3], -450, -450);
      }, 33);
      return '<canvas id=film width=640 height=720 style="position:fixed;right:0;width:50%;height:100%"></canvas>';
    },
    // The last two were never used for tuning.
    table: () => {
      const cell =
        () => `<td style="border:1px solid #ccd;padding:5px;color:${pick(['#222', '#070', '#b00'])}">
        ${random() < 0.5 ? word() : (random() * 1e4).toFixed(2)}`;
      const row = (at) =>
        `<tr style="background:${at % 2 ? '#eef2fa' : '#fff'}">${times(12, cell)}`;
      return `<table style="width:100%;border-collapse:collapse;font-size:13px">${times(120, row)}</table>`;
    },
    pane: () => `<style>body{background:linear-gradient(120deg,#f6d365,#a18cd1) fixed}</style>
      <div id=pane style="position:fixed;inset:40px 40px 40px 520px;overflow:auto;padding:16px;
      background:#fff;box-shadow:0 8px 30px #0006">${times(50, paragraph)}</div>`,
  };

  const at = ([x, y, width, height]) =>
    `position:fixed;box-sizing:border-box;border:0;left:${x}px;top:${y}px;width:${width}px;height:${height}px`;
  document.body.innerHTML = `${contents[name]()}
    <form style="${at(layout.card)};background:#f4f5f7;color:#222;padding:8px 24px">
      <h2>Enter your code</h2>
      <input autocomplete=off spellcheck=false style="${at(layout.field)};padding:0 9px;
        background:#fff;color:#000;font:20px monospace;letter-spacing:calc(${layout.pitch}px - 1ch)">
      <div id=button style="${at(layout.button)};background:#06c;color:#fff;padding:12px 50px;
        user-select:none">Verify</div>
      <canvas width=16 height=1 style="${at(layout.clock)};image-rendering:pixelated"></canvas>
      <div id=spinner hidden style="${at([290, 273, 32, 32])};border:4px solid #ccc;
        border-top-color:#06c;border-radius:50%"></div>
    </form>`;

  const find = (selector) => document.querySelector(selector);
  let pressed = false;
  const toggle = (event) => {
    event.preventDefault();
    pressed = !pressed;
    find('#button').style.background = pressed ? '#c30' : '#06c';
  };
  find('#button').onclick = toggle;
  find('form').onsubmit = (event) => {
    toggle(event);
    find('h2').textContent = 'You are signed in';
    find('input').value = '';
  };

  const clock = find('form canvas').getContext('2d');
  const scroller = find('#pane') ?? document.scrollingElement;
  /** Spins or scrolls for `ms`, with the clock running. A scroll turns back at the page's end. */
  window.move = async (kind, ms) => {
    const end = scroller.scrollHeight - scroller.clientHeight;
    find('#spinner').hidden = kind !== 'spinner';
    for (
      const start = Date.now();
      Date.now() < start + ms;
      await new Promise(requestAnimationFrame)
    ) {
      const now = Date.now();
      for (let bit = 0; bit < 16; bit++) {
        clock.fillStyle = (now >> bit) & 1 ? '#fff' : '#000';
        clock.fillRect(bit, 0, 1, 1);
      }
      if (kind === 'spinner') find('#spinner').style.rotate = `${(now - start) * 0.36}deg`;
      else scroller.scrollTop = end - Math.abs(end - Math.round((now - start) * 0.6));
    }
  };
}

export const PAGES = ['signin', 'text', 'dark', 'grid', 'film', 'table', 'pane'];

export const html = (name) => `<!doctype html><body style="margin:0;font-family:sans-serif">
<script>(${build})('${name}', ${JSON.stringify(LAYOUT)})</script>`;
