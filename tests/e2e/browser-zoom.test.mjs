// A browser whose own zoom is 150%, as Ctrl and + leave it.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { tempDir } from '../support/processes.mjs';

const profile = tempDir();
const partition = { default_zoom_level: { x: Math.log(1.5) / Math.log(1.2) } };
mkdirSync(join(profile, 'Default'));
writeFileSync(join(profile, 'Default/Preferences'), JSON.stringify({ partition }));
const browser = await startChromium({ args: [`--user-data-dir=${profile}`] });
const cdp = await connectCdp((await startHandback({ upstream: browser })).wsUrl);
const site = await startSite({
  '/': `<input id="text" aria-label="City" style="position: fixed; left: 300px; top: 200px; width: 60px">
    <div style="position: fixed; left: 200px; top: 100px; width: 20px; height: 20px; background: #f00"
      onclick="fetch('/clicked')"></div>`,
  '/clicked': '',
});

for (const device of ['desktop', 'phone']) {
  test(`${device}: clicks land on what the picture shows, and fields are where it shows them`, async () => {
    const page = await cdp.newPage(site.url);
    assert.equal(await page.evaluate('devicePixelRatio'), 1.5);
    const { url } = await page.send('Handoff.raise', { reason: 'Click' });
    const person = await openViewer(url, { device });
    const [square, field] = [
      { x: 315, y: 165 },
      { x: 480, y: 315 },
    ];
    await person.sees(square, [255, 0, 0]);
    site.requests.length = 0;
    await person.click(square);
    await until(() => site.requests.some(({ path }) => path === '/clicked'), 'the click');
    await person.knows(field);
    await person.click(field);
    await person.type('Oslo');
    await person.handBack();
    assert.equal(await page.evaluate('text.value'), 'Oslo');
    await person.close();
    await page.close();
  });
}
