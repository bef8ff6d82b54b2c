// What the tests of the dashboard and of an approval's link share.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import axe from 'axe-core';

export const SIZES = {
  desktop: { viewport: { width: 1440, height: 900 } },
  small: { device: 'phone', viewport: { width: 320, height: 568 } },
};

/** Checks the screen for accessibility and fit. SCREENSHOTS=folder saves a picture of it. */
export async function inspect({ page }, state) {
  const name = `${state}-${page.viewportSize().width}`;
  // A button stays dimmed for a moment after a tap.
  await page.locator('button:active').waitFor({ state: 'detached' });
  const { SCREENSHOTS } = process.env;
  if (SCREENSHOTS) await page.screenshot({ path: join(SCREENSHOTS, `${name}.png`) });
  await page.evaluate(axe.source);
  const found = await page.evaluate(async () => {
    await Promise.allSettled(
      document
        .getAnimations()
        .filter(({ effect }) => effect.getTiming().iterations === 1)
        .map(({ finished }) => finished),
    );
    const { violations } = await window.axe.run({ resultTypes: ['violations'] });
    const faults = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
    for (const button of document.querySelectorAll('button')) {
      const { left, right } = button.getBoundingClientRect();
      if (left < 0 || right > innerWidth) faults.push(`off screen: ${button.outerHTML}`);
    }
    return document.documentElement.scrollWidth > innerWidth ? ['too wide'] : faults;
  });
  assert.deepEqual(found, [], name);
}
