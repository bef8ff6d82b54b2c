// Walls that are passed with a mouse or a finger, through the real viewer.
import assert from 'node:assert/strict';
import { until } from '../support/index.mjs';
import { BLUE, CODE_WALL, GREEN, startWalls } from '../support/walls.mjs';

const { wall, submits } = await startWalls();

const dot = (id, x, y) => `<div id="${id}" onclick="submit('${id}')"
  style="position: absolute; left: ${x}px; top: ${y}px; width: 6px; height: 6px; background: red"></div>`;
const DOTS = dot('near', 3, 3) + dot('middle', 641, 357) + dot('far', 1271, 600);
const tile = (id) =>
  `<div id="${id}" onclick="picked += id" style="background: tan; cursor: pointer"></div>`;
const sideways = (from, to) => [from, to].map((x) => ({ x, y: 500 }));

async function hitDots(person, at) {
  for (const id of ['near', 'middle', 'far']) {
    await person.click(at[id]);
    await submits(id);
  }
}

wall('targets of 6 px are hit all over the page', DOTS, hitDots);

wall('small targets are hit when both screens are dense and the page is large', DOTS, hitDots, {
  remote: { viewport: { width: 1920, height: 1080 }, deviceScaleFactor: 2 },
  viewer: { deviceScaleFactor: 2.625, pageWidth: 1920 },
});

wall(
  'tiles are picked from a grid, and a checkbox is ticked',
  `<div style="display: grid; grid-template: repeat(3, 90px) / repeat(3, 90px); gap: 2px">
    ${[...'abcdefghi'].map(tile).join('')}
  </div>
  <input id="robot" type="checkbox" onchange="submit([picked, checked])">
  <script>let picked = ''</script>`,
  async (person, at) => {
    for (const id of ['c', 'e', 'g', 'robot']) await person.click(at[id]);
    await submits(['ceg', true]);
  },
);

wall(
  'a menu opens on hover',
  `<style>#menu:not(:hover) #item { visibility: hidden } #menu:hover { background: rgb(${BLUE}) }</style>
  <div id="menu"><div id="title" style="height: 40px"></div>
  <button id="item" onclick="submit('item')">Sign in</button></div>`,
  async (person, at) => {
    const { x, y } = await person.find(at.title);
    await (person.onPhone ? person.click(at.title) : person.page.mouse.move(x, y));
    await person.sees(at.title, BLUE);
    await person.click(at.item);
    await submits('item');
  },
);

wall(
  'a double click',
  `<button id="twice" ondblclick="submit('twice')">Open</button>`,
  async (person, at) => {
    await person.knows(at.twice);
    await person.click(at.twice, 2);
    await submits('twice');
  },
);

wall(
  'press and hold',
  `<div id="pad" style="height: 80px; background: silver"></div><script>
    let timer, held = false;
    $('pad').onpointerdown = () => timer = setTimeout(() => {
      held = true;
      $('pad').style.background = 'rgb(${GREEN})';
    }, 500);
    $('pad').onpointerup = () => (clearTimeout(timer), submit(held));
  </script>`,
  async (person, at) => {
    await person.hold(at.pad, () => person.sees(at.pad, GREEN));
    await submits(true);
  },
);

wall(
  'a puzzle slider follows the drag',
  `<div id="handle" style="position: relative; width: 44px; height: 44px; background: teal; cursor: grab"></div>
  <script>
    $('handle').onmousedown = (down) => {
      let moves = 0;
      onmousemove = (move) => {
        moves += move.buttons;
        $('handle').style.left = move.clientX - down.clientX + 'px';
      };
      onmouseup = (up) => {
        onmousemove = onmouseup = null;
        submit({ fits: Math.abs(up.clientX - down.clientX - 150) < 3, moved: moves > 0 });
      };
    };
  </script>`,
  async (person, at) => {
    await person.knows(at.handle);
    await person.drag(at.handle, 150, 0);
    await submits({ fits: true, moved: true });
  },
);

wall(
  'a range input is dragged',
  `<input id="range" type="range" max="10" style="width: 200px; padding: 0" onchange="submit(value)">`,
  async (person, at) => {
    await person.knows(at.range);
    await person.drag(at.range, 110, 0);
    await submits('10');
  },
);

wall(
  'a card is dragged and dropped',
  `<div id="card" draggable="true" ondragstart="event.dataTransfer.setData('text/plain', 'card')"
    style="width: 80px; height: 50px; background: teal"></div>
  <div ondragover="return false" ondrop="submit(event.dataTransfer.getData('text/plain'))"
    style="margin-top: 20px; height: 150px; background: silver"></div>`,
  async (person, at) => {
    await person.knows(at.card);
    await person.drag(at.card, 20, 140);
    await submits('card');
  },
);

wall(
  'the page scrolls to a button below the fold',
  `<button id="agree" onclick="submit('agreed')" style="position: absolute; top: 800px; left: 600px;
    height: 60px; width: 80px; margin: 0; background: rgb(${BLUE})"></button>
  <div style="position: absolute; top: 0; height: 900px; width: 1px"></div>`,
  async (person, at) => {
    await person.scroll({ x: 640, y: 560 }, 400);
    const scrolled = { ...at.agree, y: at.agree.y - 180 };
    await person.sees(scrolled, BLUE);
    await person.click(scrolled);
    await submits('agreed');
  },
);

wall(
  'terms in an inner pane are scrolled to their end',
  `<div id="terms" style="height: 300px; overflow: auto; margin-top: 200px"
    onscroll="if (scrollTop === 100) submit(['end', scrollY])"><div style="height: 400px">Terms</div></div>`,
  async (person, at) => {
    await person.scroll(at.terms, 160);
    await submits(['end', 0]);
  },
);

wall(
  'a burst of moves is thinned, so the click behind it does not wait',
  `<button id="go" onclick="submit(moves < 500)">Go</button>
  <script>let moves = 0; onmousemove = () => moves++</script>`,
  async (person, at) => {
    const { x, y } = await person.find(at.go);
    await person.page.locator('#stage').evaluate((stage) => {
      for (let move = 0; move < 5000; move++) {
        const place = { clientX: 200 + (move % 900), clientY: 400, bubbles: true };
        stage.dispatchEvent(new MouseEvent('mousemove', place));
      }
    });
    await person.page.mouse.click(x, y);
    await submits(true);
  },
  { devices: ['desktop'] },
);

wall(
  'pinch, pan and double tap move the view and never touch the page',
  `<button id="size" onclick="submit([innerWidth, innerHeight, visualViewport.scale, presses])">Size</button>
  <script>let presses = 0; onmousedown = () => presses++</script>`,
  async (person, at) => {
    await person.knows(at.size);
    const first = await person.view();
    assert.ok(first.zoom >= 0.75, 'the first view is readable');
    await person.stroke([sideways(160, 120), sideways(240, 280)]);
    const pinched = await person.view();
    assert.ok(Math.abs(pinched.zoom / first.zoom - 2) < 0.05);
    await person.stroke([sideways(300, 200)]);
    assert.equal(Math.round(pinched.picture.x - (await person.view()).picture.x), 100);
    await person.click({ x: 700, y: 500 }, 2);
    await until(async () => Math.round((await person.view()).picture.width) === 390);
    await person.click(at.size);
    await submits([1280, 720, 1, 1]);
  },
  { devices: ['phone'] },
);

wall(
  'a tapped field gets the right keyboard, and is zoomed to, ringed and named above it',
  `<div style="position: absolute; left: 1000px; top: 560px">${CODE_WALL}</div>`,
  async (person, at) => {
    const { page } = person;
    await person.knows(at.code);
    await person.use('Zoom');
    await person.click(at.code);
    await page.locator('#keys:focus[inputmode=numeric][autocomplete=one-time-code]').waitFor();
    await person.reads('Code from your app');
    await page.setViewportSize({ width: 390, height: 440 });
    await until(async () => {
      const { stage, picture, zoom } = await person.view();
      const ring = await page.locator('#ring').boundingBox();
      const onField = Math.abs(picture.x + at.code.x * zoom - ring.x) < 2;
      const across = ring.x >= 0 && ring.x + ring.width <= stage.right;
      const down = ring.y >= stage.top && ring.y + ring.height <= stage.bottom;
      return zoom >= 1 && stage.bottom < 440 && onField && across && down;
    }, 'the field to be in view');
  },
  { devices: ['phone'] },
);

wall(
  'nothing zooms by itself',
  CODE_WALL,
  async (person, at) => {
    const before = await person.view();
    await person.click(at.code);
    await person.reads('Code from your app');
    assert.deepEqual(await person.view(), before);
  },
  { devices: ['desktop'] },
);

wall(
  'the mobile option fits the page to the phone',
  `<input style="position: fixed; left: 40px; top: 40px"
    onkeydown="if (event.key === 'Enter') submit([innerWidth, value])">`,
  async (person) => {
    await person.page.locator('canvas[width="390"]').waitFor();
    assert.ok((await person.view()).zoom > 0.9);
    await person.click({ x: 100, y: 60 });
    await person.type('204816');
    await person.press('Enter');
    await submits([390, '204816']);
  },
  { devices: ['phone'], options: { mobile: { width: 390, height: 600 } } },
);
