// Opens the console in Chromium, and fails a test if the page throws, breaks its policy or asks another origin for anything.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import type { Client } from '../../../support/client.js';

export const WIDE = { width: 1360, height: 860 };
export const NARROW = { width: 390, height: 800 };
/** This only ends a wait that hangs. A shorter one gives quicker failures while a test is being written. */
const WAIT_MS = Number(process.env.TEST_BROWSER_WAIT_MS ?? 90_000);

/** These names stand for a deployment and a sibling subdomain, on plain HTTP. Both lead to loopback. */
export const CONSOLE_HOST = 'console.fumehood.test';
export const SIBLING_HOST = 'preview.fumehood.test';

let browser: Browser;

/** Runs one browser for a whole test file. */
export function useBrowser() {
  beforeAll(async () => {
    if (!process.env.TEST_BROWSER)
      throw new Error('These tests need a browser. Run them with: npm run test:system -- browser');
    browser = await chromium.launch({
      executablePath: process.env.TEST_BROWSER,
      // The browser makes background requests of its own, which must not leave this machine either.
      args: [
        '--no-proxy-server',
        '--host-resolver-rules=MAP *.fumehood.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
      ],
    });
  });
  afterAll(() => browser?.close());
}

/** Returns the page, which is at the sign-in, and the list of faults that must be empty when the test ends. */
export async function openSignIn(origin: string, path = '') {
  const context = await browser.newContext({ viewport: WIDE, locale: 'en-GB', timezoneId: 'Asia/Tokyo' });
  context.setDefaultTimeout(WAIT_MS);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on('request', (request) => {
    const url = new URL(request.url());
    if (url.protocol !== 'data:' && url.origin !== origin) faults.push(`request: ${url}`);
  });
  page.on('pageerror', (error) => faults.push(`error: ${error.message}`));
  page.on('popup', (popup) => faults.push(`popup: ${popup.url()}`));
  page.on('dialog', (dialog) => {
    faults.push(`dialog: ${dialog.message()}`);
    void dialog.dismiss();
  });
  page.on('console', (message) => {
    // A browser logs each refusal of the api's, and the page shows those itself.
    const isExpected = /^Failed to load resource|Cross-Origin-Opener-Policy/.test(message.text());
    // The frame parses a program's markup in order to clean it, and a browser reports these two even then.
    const isFromCleaning =
      /base URI|inline event handler/.test(message.text()) && message.location().url.endsWith('/console/frame');
    if (!isExpected && !isFromCleaning && ['error', 'log'].includes(message.type()))
      faults.push(`console: ${message.text()}`);
  });
  onTestFinished(async ({ task }) => {
    const folder = process.env.TEST_SCREENSHOTS;
    if (folder && task.result?.state === 'fail') await page.screenshot({ path: `${folder}/failed-${task.id}.png` });
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(`${origin}/console${path}`);
  return { page, faults };
}

export async function enterKey(page: Page, key: string) {
  await page.getByLabel('API key').fill(key);
  await page.keyboard.press('Enter');
}

export async function openConsole({ url, key }: Pick<Client, 'url' | 'key'>, path = '') {
  const { page } = await openSignIn(url, path);
  await enterKey(page, key);
  await page.getByRole('navigation', { name: 'Screens' }).waitFor();
  return page;
}

export function button(within: Page | Locator, name: string | RegExp) {
  return within.getByRole('button', { name, exact: true });
}

export function region(page: Page | Locator, name: string) {
  return page.getByRole('region', { name, exact: true });
}

export function rows(within: Page | Locator) {
  return within.locator('tbody tr');
}

export function textOfBlock(page: Page | Locator, name: string) {
  return region(page, name).locator('pre').textContent();
}

export async function see(within: Page | Locator, text: string | RegExp) {
  await within.getByText(text).first().waitFor();
}

export async function openTab(page: Page, name: string) {
  await page.getByRole('navigation', { name: 'tabs' }).getByRole('link', { name }).click();
}

/** A list does not refresh while the pointer is over it. */
export async function expectRows(page: Page, count: number) {
  await page.mouse.move(0, 0);
  await expect.poll(() => rows(page).count(), { timeout: WAIT_MS }).toBe(count);
}

export async function download(page: Page, name: string) {
  const [saved] = await Promise.all([page.waitForEvent('download'), button(page, name).click()]);
  return { name: saved.suggestedFilename(), content: await readFile(await saved.path()) };
}

/** Checks that the screen fits a narrow window. With TEST_SCREENSHOTS=FOLDER, it also keeps pictures of it there. */
export async function checkLayout(page: Page, name: string) {
  const folder = process.env.TEST_SCREENSHOTS;
  const views = [
    { view: 'narrow', size: NARROW, colorScheme: 'light' },
    { view: 'dark', size: WIDE, colorScheme: 'dark' },
    { view: 'light', size: WIDE, colorScheme: 'light' },
  ] as const;
  for (const { view, size, colorScheme } of views) {
    await page.setViewportSize(size);
    await page.emulateMedia({ colorScheme });
    await expect.poll(() => page.getByRole('status', { name: 'Loading' }).count(), { timeout: WAIT_MS }).toBe(0);
    await page.evaluate('new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))');
    if (folder) await page.screenshot({ path: `${folder}/${name}-${view}.png` });
    expect(await page.evaluate('document.documentElement.scrollWidth'), `${name}, ${view}`).toBeLessThanOrEqual(
      size.width,
    );
  }
}

/** Starts a server on another loopback port, which notes each connection and request, and answers with an empty page. */
export async function startOtherSite() {
  const seen = { connections: 0, requests: [] as IncomingMessage[] };
  const server = createServer((request, response) => {
    seen.requests.push(request);
    response.setHeader('content-type', 'text/html').end('<!doctype html><title>Other</title><body></body>');
  });
  server.on('connection', () => seen.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, seen };
}
