// What the console draws stays small, however much there is. A test plays the worker, so any result can be had.
import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { NOT_RUN_OUTCOME } from '../../../../src/core/contract/results.js';
import { startAdminRig } from '../../../store/admin/admin-rig.js';
import { HELLO } from '../../../store/rig.js';
import { createBatch, numbered } from '../../../support/batches.js';
import {
  button,
  checkLayout,
  download,
  expectRows,
  openConsole,
  region,
  rows,
  see,
  textOfBlock,
  useBrowser,
} from './browser.js';
import { addEgress, egressEntry } from './sample-data.js';

useBrowser();

async function expectSmallPage(page: Page) {
  expect(await page.locator('*').count()).toBeLessThan(3000);
  expect((await page.locator('body').innerText()).length).toBeLessThan(300_000);
}

it('shows megabytes of output a part at a time, loses nothing between parts, and downloads all of it', async () => {
  const { client, worker } = await startAdminRig();
  const stdout = `${'a line of output\n'.repeat(240_000)}the last line\n`;
  const stderr = `x${'😀'.repeat(20_000)}${'\u001b.'.repeat(10_000)}`;
  await client.submit(HELLO);
  const page = await openConsole(client, `/executions/${await worker.run('', { stdout, stderr })}`);
  await button(region(page, 'stdout'), 'Last part').click();
  await see(page, 'the last line');
  const firstPart = await textOfBlock(page, 'stderr');
  await button(region(page, 'stderr'), 'Next part').click();
  expect(firstPart + (await textOfBlock(page, 'stderr'))).toBe(stderr.replaceAll('\u001b', '\\u{1b}'));
  await expectSmallPage(page);
  expect((await download(page, 'Download stdout')).content.toString() === stdout).toBe(true);
});

it('opens 500 cases at the first failure', async () => {
  const { client, worker } = await startAdminRig();
  const cases = Array.from({ length: 500 }, (_, index) => ({
    ...NOT_RUN_OUTCOME,
    name: `case ${index}`,
    status: index % 160 === 159 ? ('wrong_output' as const) : ('succeeded' as const),
    passed: index % 160 !== 159,
    stdout: `answer ${index}\n`.repeat(500),
    stderr: '',
    runMs: 3,
    cpuMs: 2,
  }));
  await client.submit(HELLO);
  const page = await openConsole(client, `/executions/${await worker.run('', { cases }, 'wrong_output')}`);
  await see(page, '497 of 500 cases succeeded');
  await page.getByRole('link', { name: "See each one's output" }).click();
  await see(region(page, 'stdout'), 'answer 159');
  await see(rows(page), 'case 159');
  await expectSmallPage(page);
  await checkLayout(page, 'execution-cases');
  await page.getByLabel('Verdict').selectOption('wrong_output');
  await expectRows(page, 3);
});

it('pages through a batch of 100,000, and goes on searching past pages with no match', async () => {
  const { client } = await startAdminRig();
  const { id } = await createBatch(client, numbered(100_000));
  const page = await openConsole(client, `/batches/${id}`);
  await see(rows(page), '#99999');
  await page.getByRole('link', { name: 'Next page' }).click();
  await see(rows(page), '#99949');
  await expectSmallPage(page);
  await page.getByLabel('Metadata or id').fill('n=85000');
  await page.keyboard.press('Enter');
  await see(page, 'No match so far');
  await page.getByRole('link', { name: 'Next page' }).click();
  await see(rows(page), '#85000');
});

it('filters executions, keeps the filters in the URL, and holds the rows still under the pointer', async () => {
  const { client, admin, worker } = await startAdminRig();
  const wanted = await client.submit({ ...HELLO, metadata: { 'a&b': 'c=d' } });
  await worker.run('', {}, 'failed');
  await client.submit({ ...HELLO, metadata: { 'a&b': 'c=d' } });
  await admin.submit(HELLO);
  const page = await openConsole(admin, '/executions');
  await expectRows(page, 3);

  await rows(page).first().hover();
  await admin.submit(HELLO);
  // The second refresh begins only once the first has been dealt with.
  for (let count = 0; count < 3; count++) await page.waitForResponse(/admin\/executions/);
  expect(await rows(page).count()).toBe(3);
  await expectRows(page, 4);

  await page.getByLabel('Key', { exact: true }).selectOption('default');
  await page.getByLabel('Metadata or id').fill('a&b=c=d');
  await page.keyboard.press('Enter');
  await expectRows(page, 2);
  await page.getByLabel('Status').selectOption('failed');
  await page.reload();
  await expectRows(page, 1);
  await see(rows(page), wanted.id);
  await page.getByLabel('To', { exact: true }).fill('2020-01-01T09:00');
  await see(page, 'No execution matches');
  expect(new URL(page.url()).searchParams.get('until')).toBe('2020-01-01T00:00:00.000Z');
  await button(page, 'Clear the filters').click();
  await expectRows(page, 2);
});

it('finds a denial behind 12,000 allowed connections', async () => {
  const { client, redis } = await startAdminRig();
  const key = { id: 'default', name: 'default' };
  await addEgress(redis, key, [egressEntry('old.example.com', 'no_rule')]);
  await addEgress(
    redis,
    key,
    Array.from({ length: 12_000 }, () => egressEntry('pypi.org', 'rule_matched')),
  );
  await see(rows(await openConsole(client, '/network?decision=denied')), 'old.example.com');
});
