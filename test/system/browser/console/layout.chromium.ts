// These tests visit the console's screens in both themes and in a narrow window.
// To make the manual's picture again: TEST_MANUAL_PICTURE=docs/console.png npm run test:system -- browser layout
import { expect, it } from 'vitest';
import { button, checkLayout, enterKey, NARROW, openConsole, openSignIn, region, see, useBrowser } from './browser.js';
import { startSampleDeployment } from './sample-data.js';

useBrowser();

it('draws each screen from its URL, and fits it into a narrow window', async () => {
  const { admin, executionId, batchId } = await startSampleDeployment();
  const { page } = await openSignIn(admin.url);
  await checkLayout(page, 'sign-in');
  await enterKey(page, admin.key);
  await region(page, 'Rate').locator('canvas').waitFor();
  await checkLayout(page, 'overview');
  const path = process.env.TEST_MANUAL_PICTURE;
  if (path) {
    await page.setViewportSize({ width: 1360, height: 1000 });
    await page.emulateMedia({ colorScheme: 'dark' });
    await page.reload();
    await region(page, 'Capacity').locator('canvas').waitFor();
    await see(page, 'worker-2');
    await page.screenshot({ path });
  }
  const screens = [
    ['executions', '/executions', 'word-count-153'],
    ['execution', `/executions/${executionId}`, '12 the'],
    ['execution-code', `/executions/${executionId}?tab=code`, 'Counts the most common'],
    ['execution-details', `/executions/${executionId}?tab=details`, 'Memory limit'],
    ['batches', '/batches', '28 of 40'],
    ['batch', `/batches/${batchId}?key=grader`, '#39'],
    ['playground-python', '/playground?tab=python', 'urlopen'],
    ['sandboxes-empty', '/sandboxes', 'No sandboxes'],
    ['approvals', '/approvals', 'git push origin main'],
    ['approvals-history', '/approvals?tab=history', 'github.com'],
    ['network', '/network?key=coding-agent', 'huggingface.co'],
    ['usage', '/usage', 'By key'],
    ['keys', '/keys', 'data-analyst'],
    ['audit', '/audit', 'refusal.policy'],
    ['missing', `/executions/ex_${'0'.repeat(24)}`, 'Not found'],
    ['unknown', '/no/such/screen', 'The console has no such screen'],
  ];
  for (const [name, url, text] of screens) {
    await page.goto(`${admin.url}/console${url}`);
    await see(page, text);
    await checkLayout(page, name);
  }
});

it('can be used by keyboard alone, has a menu when narrow, and remembers the theme', async () => {
  const { admin } = await startSampleDeployment();
  const page = await openConsole(admin, '/keys');
  const focused = () => page.evaluate('document.activeElement.ariaLabel ?? document.activeElement.textContent');
  await page.reload();
  await see(page, 'data-analyst');
  for (const key of ['Tab', 'Enter', 'Tab']) await page.keyboard.press(key);
  expect(await focused()).toBe('New key');
  await page.keyboard.press('Enter');
  await page.getByRole('dialog').waitFor();
  await checkLayout(page, 'new-key');
  await page.keyboard.press('Escape');
  await expect.poll(focused).toBe('New key');

  const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
  const light = await background();
  await button(page, 'Use the dark theme').press('Enter');
  await page.reload();
  await button(page, 'Use the light theme').waitFor();
  expect(await background()).not.toBe(light);

  await page.setViewportSize(NARROW);
  const usage = page.getByRole('link', { name: 'Usage' });
  expect(await usage.isVisible()).toBe(false);
  await button(page, 'Menu').press('Enter');
  await usage.press('Enter');
  await see(page, 'By key');
  await usage.waitFor({ state: 'hidden' });
});
