import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium, type Browser, type Locator } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { longPoll } from '../support/local.ts';

const onPath = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'chromium'));

export const executablePath = onPath.find((path) => existsSync(path));

const args = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'].map((name) => `--disable-${name}`);

let browser: Promise<Browser> | undefined;

/** Launches a browser for each test. Test files share this module, so a top-level hook would run only once. */
function launch(): Promise<Browser> {
  const launched = chromium.launch({ executablePath, args, env: { PATH: process.env.PATH ?? '' } });
  onTestFinished(async () => {
    browser = undefined;
    await (await launched).close();
  });
  return launched;
}

/** Opens a tab. The test fails if the page throws, violates its content security policy, or contacts another origin. */
export async function openPage(address: string) {
  browser ??= launch();
  const page = await (await browser).newPage({ viewport: { width: 1360, height: 860 } });
  page.setDefaultTimeout(longPoll.timeout);
  const violations: string[] = [];
  page.on('pageerror', (error) => violations.push(error.message));
  page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && violations.push(line.text()));
  page.on(
    'request',
    (request) => new URL(request.url()).origin !== new URL(address).origin && violations.push(request.url()),
  );
  onTestFinished(async () => {
    await page.close();
    expect(violations).toEqual([]);
  });
  await page.goto(address);
  return page;
}

export const expectText = (where: Locator, text: string | RegExp) =>
  expect.poll(() => where.innerText(), longPoll).toMatch(text);
