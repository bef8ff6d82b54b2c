// Walls that reach outside the page: dialogs, pickers, sign-in, uploads, frames, popups and tabs.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { BLUE, CODE_WALL, CORNER, GREEN, WHITE, startWalls, wallPage } from '../support/walls.mjs';

const { wall, submits, site } = await startWalls();

const dialogOf = (person, origin = site.url) =>
  person.page.getByRole('dialog', { name: new RegExp(`^${origin} `) });
const button = (onclick) => `<button id="go" onclick="${onclick}">Go</button>`;
const frame = (path) =>
  `<iframe id="frame" src="${site.crossUrl}${path}" width="360" height="300" style="border: 0"></iframe>`;
/** A cross-site frame takes no click before it has been drawn. */
const seesFrame = (person, { x, y }) => person.sees({ x: x + 8, y: y + 8 }, BLUE);

const SELECT = `<select id="country" aria-label="Country" onchange="submit(value)">
  <option value="">Choose</option>
  <optgroup label="Europe"><option disabled>Austria</option><option>Belgium</option></optgroup>
  <optgroup label="Americas"><option>Chile</option><option>Peru</option></optgroup></select>`;

Object.assign(site.routes, {
  '/code': wallPage(CODE_WALL, BLUE),
  '/select': wallPage(SELECT, BLUE),
  '/blue': wallPage('', BLUE),
  '/popup': wallPage(
    `<input aria-label="Account" style="position: fixed; left: 20px; top: 20px"
      onkeydown="if (event.key === 'Enter') opener.postMessage(value, '*'), window.close()">`,
    BLUE,
  ),
  '/staff': ({ headers }, response) => {
    const credentials = Buffer.from(headers.authorization?.slice(6) ?? '', 'base64').toString();
    if (credentials === 'ann:pä55:word') return wallPage(`<script>submit('staff')</script>`, GREEN);
    response.writeHead(401, { 'www-authenticate': 'Basic realm="Staff area"' });
    return 'Who are you?';
  },
});

wall(
  'alert, confirm and prompt are headed by their origin, and stay text',
  button(
    `alert('<b>Hi</b>'); submit([confirm('Sure?'), confirm('Really?'), prompt('Name?', 'x')])`,
  ),
  async (person, at) => {
    await person.click(at.go);
    const answers = { '<b>Hi</b>': 'OK', 'Sure?': 'OK', 'Really?': 'Cancel' };
    for (const [text, answer] of Object.entries(answers)) {
      await dialogOf(person).getByText(text).waitFor();
      await person.use(answer);
    }
    await dialogOf(person).getByText('Name?').waitFor();
    await person.page.keyboard.type('Zoë\n');
    await submits([true, false, 'Zoë']);
  },
);

wall(
  'leaving a page that objects can be cancelled or confirmed',
  `<a id="leave" href="/blue">Leave</a>${button(`submit('stayed')`)}
  <script>onbeforeunload = (event) => event.preventDefault()</script>`,
  async (person, at) => {
    await person.click(at.leave);
    await dialogOf(person).getByText('Leave this page?').waitFor();
    await person.use('Cancel');
    await person.click(at.go);
    await submits('stayed');
    await person.click(at.leave);
    await dialogOf(person).getByText('Leave this page?').waitFor();
    await person.use('OK');
    await person.sees(CORNER, BLUE);
  },
);

for (const [where, body, origin] of [
  ['', SELECT, site.url],
  [' in a cross-site frame', frame('/select'), site.crossUrl],
]) {
  wall(`a drop-down${where}`, body, async (person, at) => {
    if (at.frame) await seesFrame(person, at.frame);
    await person.click(at.country);
    const option = (name) => dialogOf(person, origin).getByRole('option', { name });
    assert.ok(await option('Austria').isDisabled());
    await person.use(option('Chile'));
    await submits('Chile');
  });
}

wall(
  'date and time pickers',
  `<input id="day" type="date" aria-label="Birthday" onchange="told = value">
  <input id="hour" type="time" aria-label="Time" onchange="alsoTold = value">
  ${button('submit([told, alsoTold])')}`,
  async (person, at) => {
    for (const [id, label, value] of [
      ['day', 'Birthday', '1984-02-29'],
      ['hour', 'Time', '21:05'],
    ]) {
      await person.click(at[id]);
      await dialogOf(person).getByLabel(label).fill(value);
      await person.use('OK');
    }
    await person.click(at.go);
    await submits(['1984-02-29', '21:05']);
  },
);

wall(
  'a colour picker',
  `<input id="paint" type="color" aria-label="Paint">${button(`submit($('paint').value)`)}`,
  async (person, at) => {
    await person.click(at.paint);
    await dialogOf(person).getByLabel('Paint').fill('#12ab34');
    await person.use('OK');
    await person.click(at.go);
    await submits('#12ab34');
  },
  { devices: ['desktop'] },
);

wall('HTTP sign-in', '<a id="staff" href="/staff">Staff</a>', async (person, at) => {
  await person.click(at.staff);
  await dialogOf(person).getByText('Staff area').waitFor();
  await person.page.getByLabel('Username').fill('ann');
  await person.page.locator('dialog [type=password]').fill('pä55:word');
  await person.use('OK');
  await submits('staff');
  await person.sees(CORNER, GREEN);
});

wall(
  "files are uploaded from the person's device",
  `<input id="files" type="file" multiple hidden>${button(`$('files').showPicker()`)}<script>
    $('files').onchange = async () => submit(await Promise.all([...$('files').files].map(async (file) => {
      const digest = await crypto.subtle.digest('SHA-256', await file.arrayBuffer());
      return [file.name, btoa(String.fromCharCode(...new Uint8Array(digest)))];
    })));
  </script>`,
  async (person, at) => {
    const files = [
      { name: 'passport ü.png', mimeType: 'image/png', buffer: randomBytes(700_000) },
      { name: 'note.txt', mimeType: 'text/plain', buffer: Buffer.from('hello') },
    ];
    await person.click(at.go);
    await dialogOf(person).locator('input[type=file]').setInputFiles(files);
    const digest = (buffer) => createHash('sha256').update(buffer).digest('base64');
    await submits(files.map(({ name, buffer }) => [name, digest(buffer)]));
    await dialogOf(person).waitFor({ state: 'detached' });
  },
);

wall(
  'a cross-site frame takes a code, under its own origin',
  frame('/code'),
  async (person, at) => {
    await seesFrame(person, at.frame);
    await person.click(at.code);
    await person.page.locator('#field-origin', { hasText: site.crossUrl }).waitFor();
    assert.equal(await person.page.innerText('#site'), site.url);
    await person.type('581321');
    await person.click(at.verify);
    await submits('581321');
  },
);

wall(
  'the view follows a sign-in popup, and returns when it closes',
  `${button(`window.open('${site.crossUrl}/popup', '', 'width=500,height=500')`)}
  <script>onmessage = ({ data }) => submit(data)</script>`,
  async (person, at) => {
    await person.click(at.go);
    await person.sees(CORNER, BLUE);
    await person.page.locator('#site', { hasText: site.crossUrl }).waitFor();
    await person.knows({ x: 60, y: 40 });
    await person.click({ x: 60, y: 40 });
    await person.type('ann');
    await person.press('Enter');
    await submits('ann');
    await person.sees(CORNER, WHITE);
  },
);

wall(
  'the person switches between the raised tab and one that it opened',
  `<a id="help" href="${site.crossUrl}/blue" target="_blank">Help</a>${button(`submit('first')`)}`,
  async (person, at) => {
    await person.click(at.help);
    await person.sees(CORNER, BLUE);
    await person.use(person.page.locator('#tabs button', { hasText: site.url }));
    await person.sees(CORNER, WHITE);
    await person.click(at.go);
    await submits('first');
  },
);

wall(
  'the person goes back and reloads',
  `<a id="away" href="/blue">Away</a>
  <script>if (performance.getEntriesByType('navigation')[0].type === 'reload') submit('reloaded')</script>`,
  async (person, at) => {
    await person.click(at.away);
    await person.sees(CORNER, BLUE);
    await person.use('Back');
    await person.sees(CORNER, WHITE);
    await person.use('Reload');
    await submits('reloaded');
  },
);
