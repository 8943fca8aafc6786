// The frame that shows a program's HTML. Each of its defences must hold by itself.
import { expect, it } from 'vitest';
import { HELLO, startRig } from '../../../store/rig.js';
import { artifactOf } from '../../../support/program-results.js';
import { enterKey, openSignIn, startOtherSite, useBrowser } from './browser.js';
import { hostileHtml } from './hostile-text.js';

useBrowser();

async function showReport(htmlFor: (site: string, api: string) => string) {
  const { client, worker, api } = await startRig();
  const site = await startOtherSite();
  await client.submit(HELLO);
  const id = await worker.run('', { artifacts: [artifactOf('report.html', Buffer.from(htmlFor(site.url, api.url)))] });
  const { page, faults } = await openSignIn(api.url, `/executions/${id}?tab=files`);
  await enterKey(page, client.key);
  const outer = page.frameLocator('iframe');
  return { site, faults, inner: outer.locator('iframe'), heading: outer.frameLocator('iframe').getByRole('heading') };
}

it('keeps the styles of a page, and has its policy stop what they would load', async () => {
  const { site, faults, heading } = await showReport(
    (site, api) =>
      `<style>@import "${site}/import"; h1 { color: green; background: url("${api}/healthz") }</style><h1>Report</h1>`,
  );
  expect(await heading.evaluate((element) => [getComputedStyle(element).color, origin])).toEqual([
    'rgb(0, 128, 0)',
    'null',
  ]);
  for (const path of ['/import', '/healthz']) {
    await expect.poll(() => faults).toContainEqual(expect.stringMatching(`${path}.*Content Security Policy`));
  }
  expect(site.seen.connections).toBe(0);
  faults.length = 0;
});

it('cleans a page of all that would run, connect or lead elsewhere', async () => {
  const { site, inner, heading } = await showReport(hostileHtml);
  await heading.waitFor();
  expect(await inner.getAttribute('srcdoc')).not.toMatch(/127\.0\.0\.1|console\.log/);
  expect(site.seen.connections).toBe(0);
});

it('runs no script and sends no request even if the cleaning were to fail', async () => {
  const { site, faults, inner, heading } = await showReport(() => '<h1>Clean</h1>');
  await heading.waitFor();
  await inner.evaluate((frame, html) => frame.setAttribute('srcdoc', html), hostileHtml(site.url));
  await heading.getByText('Quarterly report').waitFor();
  for (const refusal of ['Blocked script execution', '/img.*Content Security Policy']) {
    await expect.poll(() => faults).toContainEqual(expect.stringMatching(refusal));
  }
  expect([site.seen.requests, faults.filter((fault) => /^(console: ran|dialog|popup)/.test(fault))]).toEqual([[], []]);
  faults.length = 0;
});
