// These tests work on real sandboxes and builds from the console.
import { Sandbox, Template } from 'e2b';
import type { Page } from 'playwright-core';
import { beforeAll, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { Client } from '../../../support/client.js';
import { useServer } from '../../../support/deployment.js';
import { connectionTo, sandboxOn } from '../../../support/e2b.js';
import { CAN_HAVE_ROOT } from '../../../support/engines.js';
import { buildConfig } from '../../builds/build-fleet.js';
import {
  button,
  CONSOLE_HOST,
  checkLayout,
  download,
  openConsole,
  openTab,
  region,
  rows,
  see,
  startOtherSite,
  textOfBlock,
  useBrowser,
} from './browser.js';
import { HOSTILE, HOSTILE_SHOWN, hostileHtml } from './hostile-text.js';

useBrowser();
const server = useServer({
  only: ['base'],
  config: stringify(
    buildConfig({
      keys: {
        default: { hosts: { allow: ['pypi.org'], ask: ['asked.mock.test'] }, commands: { ask: ['touch asked'] } },
      },
    }),
  ),
});
const connection = () => connectionTo(server.deployment, server.service);
let admin: Client;

beforeAll(async () => {
  const { stdout } = await server.deployment.cli(['keys', 'create', 'boss', '--admin']);
  admin = new Client(server.service.url, /e2b_\w+/.exec(stdout)?.[0] ?? '');
});

async function typeCommand(page: Page, command: string) {
  await see(page, 'Shift+Tab leaves the terminal');
  await page.keyboard.type(`${command}\n`);
}

async function auditedActionsOn({ sandboxId }: Sandbox) {
  const { audit } = await admin.json('/v1/admin/audit?category=administration');
  return audit.filter(({ subject }) => subject && sandboxId.startsWith(subject)).map(({ action }) => action);
}

it('makes a sandbox and works in its terminal, also on plain HTTP, and ends the shell with the page', async () => {
  const url = server.service.url.replace('127.0.0.1', CONSOLE_HOST);
  const page = await openConsole({ url, key: server.client.key }, '/sandboxes');
  await button(page, 'New sandbox').click();
  await button(page, 'Create').click();
  await page.waitForURL(/sandboxes\/\w+/);
  const sandbox = await Sandbox.connect(/sandboxes\/(\w+)/.exec(page.url())?.[1] ?? '', connection());
  await openTab(page, 'Terminal');
  await button(page, 'Connect').click();
  const terminal = region(page, 'Terminal');
  await typeCommand(page, 'ls --color /; echo $((6 * 7))th');
  await see(terminal, '42th');
  const title = await page.title();
  await typeCommand(
    page,
    String.raw`printf '\e]0;owned\a\e[38;2;255;99;0m<b id=injected>\e[0m \e]8;;http://outside.invalid\a%s\e]8;;\a\n' li''nk`,
  );
  await terminal.getByText('link', { exact: true }).click({ force: true });
  expect([await page.title(), await page.locator('#injected').count()]).toEqual([title, 0]);
  await checkLayout(page, 'sandbox-terminal');

  await openTab(page, 'Metrics');
  await openTab(page, 'Terminal');
  await see(terminal, '42th');
  await terminal.locator('textarea').focus();
  await page.keyboard.press('Shift+Tab');
  expect(await page.evaluate('document.activeElement.textContent')).toBe('New shell');
  expect(await sandbox.commands.list()).toHaveLength(1);
  await page.reload();
  await expect.poll(() => sandbox.commands.list()).toEqual([]);
  await sandbox.kill();
});

it('browses, shows, downloads and uploads files, whatever their names and content', async () => {
  const site = await startOtherSite();
  const sandbox = await sandboxOn(connection(), { metadata: { task: HOSTILE } });
  await sandbox.files.write('work/report.html', hostileHtml(site.url));
  await sandbox.commands.run('printf %s "$TEXT" > "work/$TEXT"', { envs: { TEXT: HOSTILE } });
  const page = await openConsole(server.client, '/sandboxes');
  await see(page, 'task=<img src=x');
  await checkLayout(page, 'sandboxes');
  await page.getByRole('link', { name: sandbox.sandboxId }).click();
  await see(page, `task=${HOSTILE_SHOWN}`);
  await openTab(page, 'Files');
  await button(page, 'Connect').click();
  await page.getByRole('link', { name: 'work', exact: true }).click();
  await page.getByRole('link', { name: HOSTILE_SHOWN }).click();
  expect(await textOfBlock(page, 'Content')).toBe(HOSTILE_SHOWN);
  await checkLayout(page, 'sandbox-files');
  expect((await download(page, 'Download the file')).content.toString()).toBe(HOSTILE);
  await page.getByRole('link', { name: 'report.html' }).click();
  await page.frameLocator('iframe').frameLocator('iframe').getByText('Quarterly report').waitFor();

  await button(page, 'Upload').click();
  const buffer = Buffer.from([0, 255, 1]);
  await page.getByLabel('File', { exact: true }).setInputFiles({ name: 'data.bin', mimeType: 'text/plain', buffer });
  await button(page, 'Upload it').click();
  await page.getByRole('link', { name: 'data.bin' }).click();
  await see(page, 'This file is not text');
  expect(Buffer.from(await sandbox.files.read('work/data.bin', { format: 'bytes' }))).toEqual(buffer);
  await button(page, 'The folder above').click();
  await page.getByRole('link', { name: 'work', exact: true }).waitFor();
  expect([site.seen.connections, await page.locator('#injected').count()]).toEqual([0, 0]);
});

it("lets an admin watch another key's sandbox without touching it, and then pause, save, enter and kill it", async () => {
  const sandbox = await sandboxOn(connection(), { timeoutMs: 240_000 });
  await sandbox.commands.run('curl -s https://denied.mock.test || true');
  const { endAt } = await sandbox.getInfo();
  const page = await openConsole(admin, '/sandboxes');
  await page.getByRole('link', { name: sandbox.sandboxId }).click();
  await see(page.getByRole('figure', { name: 'Memory' }), /Used [\d.]+ [KM]iB/);
  await checkLayout(page, 'sandbox');
  await openTab(page, 'Network');
  await button(rows(page), 'Remedy').click();
  expect(await textOfBlock(page, 'Sandbox.create')).toContain('allowOut: ["denied.mock.test"]');
  await page.keyboard.press('Escape');
  await openTab(page, 'Terminal');
  await see(page, 'the audit log records that you connected');
  expect([(await sandbox.getInfo()).endAt, await auditedActionsOn(sandbox)]).toEqual([endAt, []]);

  await button(page, 'Extend').click();
  await button(page, 'Extend it').click();
  await see(page, /ends in (29|30) min/);
  await button(page, 'Snapshot').click();
  expect(await page.getByRole('dialog').getByLabel('Name').count()).toBe(0);
  await button(page, 'Save').click();
  await see(page, /The snapshot .* is saved/);
  await button(page, 'Pause').click();
  await button(page, 'Resume').waitFor();
  await page.reload();
  await button(page, 'Resume and connect').waitFor();
  expect((await sandbox.getInfo()).state).toBe('paused');
  await button(page, 'Resume and connect').click();
  await typeCommand(page, 'echo re""sumed');
  await see(region(page, 'Terminal'), 'resumed');

  await button(page, 'Kill').click();
  await button(page, 'Kill it').click();
  await see(page, 'The sandbox is killed');
  expect(await sandbox.isRunning()).toBe(false);
  const actions = ['kill', 'connect', 'pause', 'snapshot', 'connect'].map((name) => `sandbox.${name}`);
  expect(await auditedActionsOn(sandbox)).toEqual(actions);
  await openTab(page, 'Snapshots');
  await page.getByLabel('Key', { exact: true }).selectOption('default');
  const [snapshot] = await server.client.json('/snapshots');
  await see(rows(page), snapshot.snapshotID);
});

it("saves a key's own sandbox under a name, and resumes it", async () => {
  const sandbox = await sandboxOn(connection());
  const page = await openConsole(server.client, `/sandboxes/${sandbox.sandboxId}`);
  await button(page, 'Snapshot').click();
  await page.getByLabel('Name').fill('before-fix');
  await button(page, 'Save').click();
  await see(page, /The snapshot .*before-fix.* is saved/);
  await button(page, 'Pause').click();
  await button(page, 'Resume').click();
  await button(page, 'Pause').waitFor();
  expect((await sandbox.getInfo()).state).toBe('running');
});

it("approves a sandbox's command, and denies it a host", async () => {
  const sandbox = await sandboxOn(connection(), { network: { allowOut: ['asked.mock.test'] } });
  const page = await openConsole(admin, '/approvals');
  const command = sandbox.commands.run('touch asked && ls');
  await see(page, 'touch asked');
  await button(page, 'Approve').click();
  expect((await command).stdout).toBe('asked\n');

  const download = sandbox.commands.run('curl -s http://asked.mock.test/');
  await button(page, 'Show 1 new').click();
  await see(page.getByRole('article'), 'asked.mock.test');
  await button(page, 'Deny').click();
  await page.getByLabel('Reason').fill('Use the mirror');
  await button(page, 'Deny it').click();
  expect((await download).stdout).toContain('Use the mirror');
});

it('does not wake a sandbox that is paused while its terminal is open', async () => {
  const sandbox = await sandboxOn(connection(), { lifecycle: { onTimeout: 'pause', autoResume: true } });
  const page = await openConsole(server.client, `/sandboxes/${sandbox.sandboxId}?tab=terminal`);
  await button(page, 'Connect').click();
  await see(page, 'Shift+Tab leaves the terminal');
  await sandbox.pause();
  await button(page, 'Resume and connect').waitFor();
  await page.reload();
  await button(page, 'Resume and connect').waitFor();
  expect(await sandbox.getInfo()).toMatchObject({ state: 'paused', lifecycle: { autoResume: true } });
});

it.skipIf(!CAN_HAVE_ROOT)("lists templates, and shows a failed build's whole log", async () => {
  const step = String.raw`seq -f 'line %g' 250; printf '<b id=injected>\342\200\256\n'; exit 7`;
  const options = { ...connection(), memoryMB: 256 };
  await expect(Template.build(Template().fromTemplate('base').runCmd(step), 'tools', options)).rejects.toThrow();
  const page = await openConsole(admin, '/templates');
  await see(rows(page), 'base');
  await checkLayout(page, 'templates');
  await openTab(page, 'Builds');
  await page.getByLabel('Key', { exact: true }).selectOption('default');
  await page.getByRole('link', { name: 'tools' }).click();
  await see(page.getByRole('alert'), 'Step 1');
  const log = await textOfBlock(page, 'Build log');
  expect(log?.match(/line \d+$/gm)).toEqual(Array.from({ length: 250 }, (_, index) => `line ${index + 1}`));
  expect(log).toContain('<b id=injected>\\u{202e}');
  await checkLayout(page, 'builds');
});
