// These tests run real programs from the console, and read their results in it.
import type { Page } from 'playwright-core';
import { beforeAll, expect, it } from 'vitest';
import { createBatch, endedBatch, getBatch } from '../../../support/batches.js';
import { Client } from '../../../support/client.js';
import { useServer } from '../../../support/deployment.js';
import {
  button,
  checkLayout,
  download,
  expectRows,
  openConsole,
  openTab,
  region,
  rows,
  see,
  startOtherSite,
  textOfBlock,
  useBrowser,
} from './browser.js';
import { HOSTILE, HOSTILE_SHOWN, hostileHtml, hostileSvg } from './hostile-text.js';

const CONFIG = `
egress: { addresses: { denied.mock.test: 127.0.0.1 } }
keys:
  "*":
    hosts: [pypi.org]
    commands: { ask: [git push] }
`;
const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

useBrowser();
const server = useServer({ only: ['python', 'bash'], config: CONFIG });
let admin: Client;

beforeAll(async () => {
  const { stdout } = await server.deployment.cli(['keys', 'create', 'boss', '--admin']);
  admin = new Client(server.service.url, /e2b_\w+/.exec(stdout)?.[0] ?? '');
});

async function typeCode(page: Page, code: string) {
  await page.getByRole('textbox', { name: 'Code' }).press('ControlOrMeta+a');
  await page.keyboard.insertText(code);
}

it('runs code from the playground, shows its picture and its code, and runs it again', async () => {
  const page = await openConsole(server.client, '/playground');
  await button(page, 'Run').click();
  await see(region(page, 'stdout'), '[2, 3, 5, 7,');
  await checkLayout(page, 'playground');

  await typeCode(
    page,
    `import base64\nprint(input() * 2)\nopen("dot.png", "wb").write(base64.b64decode("${PIXEL}"))\n`,
  );
  await page.getByLabel('Standard input').fill('ab');
  await page.getByLabel('Files to bring back').fill('*.{png,svg}');
  await page.keyboard.press('ControlOrMeta+Enter');
  await see(region(page, 'stdout'), 'abab');
  await expect.poll(() => page.getByAltText('dot.png').evaluate((image) => image.naturalWidth)).toBe(1);

  await page.getByRole('link', { name: 'Open the execution' }).click();
  await openTab(page, 'Code');
  await see(page, 'print(input() * 2)');
  const first = new URL(page.url()).pathname;
  await button(page, 'Run again').click();
  await page.waitForURL(({ pathname }) => pathname !== first);
  await see(region(page, 'stdout'), 'abab');
  // A reload drops the draft that was typed above.
  await page.reload();
  await button(page, 'Edit in the playground').click();
  await button(page, 'Run').click();
  await see(region(page, 'stdout'), 'abab');

  await page.getByLabel('Language').selectOption('bash');
  await typeCode(page, 'echo "in $(echo bash)"');
  await button(page, 'Run').click();
  await see(region(page, 'stdout'), 'in bash');
  await button(page, 'Start over').click();
  await expect.poll(() => page.getByLabel('Other fields').inputValue()).toBe('');
});

it('shows output while the program runs, cancels it, and gives a refusal in words', async () => {
  const page = await openConsole(server.client, '/playground');
  await page.getByLabel('Language').selectOption('bash');
  await typeCode(page, 'echo begun; sleep 500');
  await page.getByLabel('Other fields').fill('{"limits": {"timeoutMs": 500000}}');
  await button(page, 'Run').click();
  await see(region(page, 'Live output'), 'begun');
  await button(page, 'Cancel').click();
  await see(page, 'Cancelled');

  await page.getByLabel('Other fields').fill('{"limits": {"memoryMb": 999999}}');
  await button(page, 'Run').click();
  await see(page.getByRole('alert'), 'limits.memoryMb: 999999 is above the maximum');
});

it('shows a failing case beside what was expected, and a hint', async () => {
  const cases = [
    { name: 'small', stdin: '2', expectedStdout: '4' },
    { name: HOSTILE, stdin: '3', expectedStdout: '9' },
  ];
  const judged = await server.client.python('print(int(input()) * 2)', { cases, keepRequest: true });
  const page = await openConsole(server.client, `/executions/${judged.id}?tab=cases`);
  await see(region(page, 'The chosen case'), HOSTILE_SHOWN);
  await region(page, 'Expected').waitFor();
  expect([await textOfBlock(page, 'Expected'), await textOfBlock(page, 'stdout')]).toEqual(['9', '6\n']);
  await page.getByRole('link', { name: 'small' }).click();
  await see(region(page, 'stdout'), /^4/);

  const failed = await server.client.python('import no_such_package');
  await page.goto(`${server.service.url}/console/executions/${failed.id}`);
  await see(page, 'Missing package.');
  await see(region(page, 'stderr'), 'ModuleNotFoundError');
  await openTab(page, 'Code');
  await see(page, 'The code was not kept');
  expect(await button(page, 'Run again').count()).toBe(0);
});

it('keeps what a program wrote as text, and its HTML and SVG from running or reaching anything', async () => {
  const site = await startOtherSite();
  const html = hostileHtml(site.url);
  const { id } = await server.client.python(
    `import os, shutil\n# ${HOSTILE}\nprint(os.environ["TEXT"])\nshutil.copy("page", "report.html")\nshutil.copy("drawing", "chart.svg")\nopen("<b id=injected>\\u202egnp.txt", "w").write(os.environ["TEXT"])`,
    {
      env: { TEXT: HOSTILE },
      files: [
        { path: 'page', content: html },
        { path: 'drawing', content: hostileSvg(site.url) },
      ],
      artifacts: ['*.html', '*.svg', '*.txt'],
      metadata: { [HOSTILE]: HOSTILE },
      keepRequest: true,
    },
  );
  const page = await openConsole(admin, `/executions/${id}`);
  expect(await textOfBlock(page, 'stdout')).toBe(`${HOSTILE_SHOWN}\n`);
  const drawing = page.frameLocator('iframe').frameLocator('iframe').locator('img');
  await expect.poll(() => drawing.getAttribute('src')).toContain('data:image/svg+xml');
  expect((await drawing.boundingBox())?.width).toBe(200);

  const expectOnlyText = async (text: string) => {
    await see(page, text);
    expect(await page.locator('#injected').count()).toBe(0);
    expect(await page.locator('main').innerText()).not.toMatch(/\p{Cf}/u);
  };
  await openTab(page, 'Details');
  await expectOnlyText(`${HOSTILE_SHOWN}=${HOSTILE_SHOWN}`);
  await openTab(page, 'Code');
  await expectOnlyText(`# ${HOSTILE_SHOWN}`);
  await openTab(page, 'Files');
  await expectOnlyText('<b id=injected>\\u{202e}gnp.txt');

  await page.getByRole('link', { name: 'report.html' }).click();
  const report = page.frameLocator('iframe').frameLocator('iframe');
  await report.getByText('Sign in again').click();
  await report.getByText('Send').click();
  await report.getByText('Quarterly report').waitFor();
  await checkLayout(page, 'execution-files');
  expect(await download(page, 'Download the file')).toEqual({ name: 'report.html', content: Buffer.from(html) });
  await page.getByRole('link', { name: 'Executions' }).first().click();
  await expectOnlyText('<img src=x onerror');
  expect(site.seen).toEqual({ connections: 0, requests: [] });
});

it("runs another key's request again only as the admin, and only after asking", async () => {
  const { id } = await server.client.bash('echo again', { keepRequest: true, network: { allow: ['pypi.org'] } });
  const page = await openConsole(admin, `/executions/${id}`);
  await button(page, 'Edit in the playground').click();
  await see(page.getByRole('dialog'), 'pypi.org');
  await button(page, 'Go back').click();
  await button(page, 'Run again').click();
  await see(page.getByRole('dialog'), 'pypi.org');
  expect((await admin.json('/v1/executions')).executions).toEqual([]);
  await button(page, 'Run as boss').click();
  await page.waitForURL(/key=boss/);
  await see(region(page, 'stdout'), 'again');
  expect((await admin.json('/v1/executions')).executions).toMatchObject([{ status: 'succeeded' }]);
});

it('follows a batch, filters it, opens one of its executions, and cancels another', async () => {
  const executions = ['echo one', 'echo two; exit 1', 'echo three'].map((code) => ({ code }));
  const done = await createBatch(server.client, { defaults: { language: 'bash' }, executions });
  const page = await openConsole(admin, '/batches');
  await page.getByRole('link', { name: done.id }).click();
  await endedBatch(server.client, done.id);
  await see(page, '3 of 3 ended');
  await region(page, 'Progress').getByRole('link', { name: 'Failed' }).click();
  await expectRows(page, 1);
  await page.getByRole('link', { name: '#1' }).click();
  await see(region(page, 'stdout'), 'two');

  const slow = { language: 'bash', code: 'echo begun; sleep 500', limits: { timeoutMs: 500_000 } };
  const running = await createBatch(server.client, { executions: [slow] });
  await page.goto(`${server.service.url}/console/batches/${running.id}?key=default`);
  await page.getByRole('link', { name: '#0' }).click();
  await see(region(page, 'Live output'), 'begun');
  await page.goBack();
  await button(page, 'Cancel').click();
  await button(page, 'Cancel the batch').click();
  await see(page, '1 of 1 ended');
  expect((await getBatch(server.client, running.id)).status).toBe('cancelled');
});

it('runs a held command once it is approved', async () => {
  const request = { template: 'bash', command: ['sh', '-c', 'git push 2>/dev/null; echo went on'] };
  const { id } = await server.client.submit(request);
  const page = await openConsole(admin, `/executions/${id}`);
  await page.getByRole('link', { name: 'See the approval' }).click();
  await see(page, 'sh -c "git push 2>/dev/null; echo went on"');
  await button(page, 'Approve').click();
  await see(page, 'Approved by boss');
  await page.getByRole('link', { name: id }).click();
  await see(region(page, 'stdout'), 'went on');
});

it('leads from a denied host to the lines of config that allow it', async () => {
  const site = await startOtherSite();
  const host = `denied.mock.test:${new URL(site.url).port}`;
  const code = `curl -s http://${host}/`;
  const { id } = await server.client.bash(code, { network: { allow: ['pypi.org'] } });
  const page = await openConsole(admin, `/executions/${id}`);
  await page.getByRole('link', { name: 'See what was denied' }).click();
  await button(rows(page), 'Remedy').click();
  const lines = await textOfBlock(page, 'Config file');
  expect(lines).toBe(`keys:\n  default:\n    hosts:\n      - pypi.org\n      - ${host} # new\n`);
  await checkLayout(page, 'remedy');

  const withLines = CONFIG + lines.replace('keys:\n', '');
  server.deployment.write('fumehood.yaml', `${withLines}    privateRanges: [127.0.0.1]\n`);
  const request = { language: 'bash', code, network: { allow: [host] } };
  await expect.poll(async () => (await (await server.client.post(request)).json()).stdout).toContain('<title>Other');
  await page.keyboard.press('Escape');
  await button(rows(page), 'Remedy').click();
  await see(page, "The key's hosts allow it now");
});

it('counts real executions, and lists the worker, in the overview', async () => {
  await server.client.bash('exit 3');
  const page = await openConsole(admin);
  await see(region(page, 'Workers'), 'Ready');
  await see(region(page, 'Ready workers'), /^1$/);
  await region(page, 'Verdicts').getByRole('link', { name: 'Failed' }).click();
  await see(rows(page), 'Failed');
  expect(await rows(page).filter({ hasText: 'Succeeded' }).count()).toBe(0);
});
