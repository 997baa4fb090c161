import { rmSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { describe, expect, it } from 'vitest';
import type { RunEvent } from '../../core/run/events.ts';
import { setUpLocalCli, modelSpec, longPoll } from '../support/local.ts';
import { launched, started, step } from '../support/run.ts';
import { executablePath, expectText, openPage } from './browser.ts';
import { createWrittenRun } from './large-run.ts';
import { startUiServer } from './server.ts';

/** Starts a run that waits at the first of its agent's two questions. */
async function startAskingRun() {
  const questions = ['Which colour?', 'Which size?'];
  const machine = await setUpLocalCli(({ turn }) =>
    turn <= 2 ? { calls: [{ name: 'ask', input: { question: questions[turn - 1] } }] } : 'Painted.',
  );
  const steps = [{ id: 'paint', tools: ['ask'], description: 'Paint it.' }];
  const { name, next } = await machine.json('run', machine.workflow({ ...modelSpec, steps }));
  const server = await startUiServer(machine);
  const notes = async () =>
    (await machine.json('get', name, '--local')).decisions.map(({ note }: { note: string }) => note);
  return { machine, name, next, notes, api: server.api, address: `${server.address}#/runs/${name}` };
}

const attention = (page: Page) => page.getByRole('region', { name: 'Needs attention' });
const answer = (page: Page) => page.getByLabel(/^Your answer/);
const openAnswer = (page: Page) => attention(page).getByRole('button', { name: 'Answer' }).click();
const send = (page: Page, name = 'Answer') => page.getByRole('dialog').getByRole('button', { name }).click();
const refusal = (page: Page) => page.getByRole('dialog').getByRole('alert');

describe.skipIf(!executablePath)('in Chromium, a decision in the web UI', { timeout: 180_000 }, () => {
  it("is refused in a second tab once the first has answered, and its text is kept apart from the next question's", async () => {
    const { address, notes } = await startAskingRun();
    const [first, second] = [await openPage(address), await openPage(address)];
    await openAnswer(second);
    await answer(second).fill('Crimson.');
    await openAnswer(first);
    await answer(first).fill('Teal.');
    await send(first);
    await expectText(second.locator('.attention'), 'Which size?');

    await expectText(second.getByRole('dialog'), /Which colour\?[^]*This wait is over/);
    await send(second);
    await expectText(refusal(second), /^Nothing was answered: .*wait 1/);
    expect(await answer(second).inputValue()).toBe('Crimson.');
    expect(await notes()).toEqual(['Teal.']);

    await second.reload();
    const kept = second.getByRole('region', { name: 'Your text' });
    await expectText(kept, /Which colour\?\s+Crimson\./);
    await openAnswer(second);
    expect(await answer(second).inputValue()).toBe('');
    await answer(second).fill('Large.');
    await send(second);
    await expectText(second.getByRole('status'), 'Succeeded');
    expect(await notes()).toEqual(['Teal.', 'Large.']);
    await kept.getByRole('button', { name: 'Discard' }).click();
    await kept.waitFor({ state: 'detached' });
  });

  it('does not answer the next question when it is sent again after a lost response', async () => {
    const { address, notes } = await startAskingRun();
    const page = await openPage(address);
    await page.route('**/answer', (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await openAnswer(page);
    await answer(page).fill('Teal.');
    await send(page);
    await expectText(refusal(page), 'It may have received this');
    await expectText(page.locator('.attention'), 'Which size?');
    await send(page);
    await expectText(refusal(page), 'Nothing was answered');
    expect(await notes()).toEqual(['Teal.']);
  });

  it('does not retry a second failure when Retry is sent again after a lost response', async () => {
    const machine = await setUpLocalCli();
    const { name } = await machine.json('run', machine.workflow({ steps: [{ id: 'a', run: 'exit 1', retries: 0 }] }));
    const page = await openPage(`${(await startUiServer(machine)).address}#/runs/${name}`);
    await page.route('**/retry', (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await page.getByRole('button', { name: 'Retry run' }).click();
    await send(page, 'Retry');
    await expectText(refusal(page), 'It may have received this');
    const twice = { phase: 'Failed', steps: [{ attempts: 2 }], decisions: [{ action: 'Retry' }] };
    await expect.poll(() => machine.json('get', name, '--local'), longPoll).toMatchObject(twice);
    await send(page, 'Retry');
    await expectText(refusal(page), 'Nothing was retried: it was already retried');
    expect(await machine.json('get', name, '--local')).toMatchObject(twice);
  });

  it('keeps a typed answer through Escape, a poll and a reload, until the run accepts it', async () => {
    const { address, notes, api, name } = await startAskingRun();
    const page = await openPage(address);
    const text = 'Teal,\n  or "sea green".';
    await openAnswer(page);
    await answer(page).fill(text);
    await page.keyboard.press('Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await openAnswer(page);
    await api('POST', `/runs/${name}/steps/paint/feedback`, { event: 'correct' });
    await expectText(page.locator('.facts'), 'Debt');
    expect(await answer(page).inputValue()).toBe(text);
    await page.reload();
    await openAnswer(page);
    await send(page);
    await expectText(attention(page), 'Which size?');
    expect((await notes()).at(-1)).toBe(text);
    expect(await page.evaluate('sessionStorage.length')).toBe(0);
  });

  it('says that a note goes to the model, and shows who approved and who raised the budget', async () => {
    const machine = await setUpLocalCli();
    const steps = [{ id: 'ship', approval: 'Ship it?', description: 'Ship it.' }];
    const { name } = await machine.json('run', machine.workflow({ ...modelSpec, budget: { tokens: 5 }, steps }));
    const page = await openPage(`${(await startUiServer(machine)).address}#/runs/${name}`);
    await attention(page).getByRole('button', { name: 'Approve' }).click();
    await expectText(page.getByRole('dialog'), "It also goes to this step's model.");
    await page.getByLabel(/^Note/).fill('Mind the tide.');
    await send(page, 'Approve');
    await attention(page).getByRole('button', { name: 'Resume run' }).click();
    await expectText(page.getByRole('dialog'), 'It goes to no model.');
    await page.getByLabel(/^New total in tokens/).fill('900000');
    await page.getByLabel(/^Note/).fill('Agreed with finance.');
    await send(page, 'Resume');
    await expectText(page.getByRole('status'), 'Succeeded');

    const { username } = userInfo();
    await expectText(
      page.getByRole('region', { name: 'Decisions' }),
      new RegExp(
        `Budget raised to 900,000 tokens by ${username}[^]*finance[^]*ship: Approved by ${username}[^]*Mind the tide`,
      ),
    );
    expect(machine.requests[0]?.text).toContain('Mind the tide.');
    expect(machine.requests[0]?.text).not.toContain('finance');
  });

  it('is refused with the reason in a run that is past its timeout, which then advises a retry', async () => {
    const machine = await setUpLocalCli();
    const steps = [{ id: 'ship', approval: 'Ship it?', description: 'Ship it.' }];
    const { address } = await startUiServer(machine);
    const [page, list] = [await openPage(address), await openPage(address)];
    const { name } = await machine.json('run', machine.workflow({ ...modelSpec, timeout: '12s', steps }));
    await page.goto(`${address}#/runs/${name}`);
    await attention(page).getByRole('button', { name: 'Approve' }).click();
    await page.getByLabel(/^Note/).fill('Go.');
    await expectText(page.locator('.attention'), /DeadlineExceeded/);
    await expectText(page.locator('.attention'), /Retry run[^]*it refuses a decision/);
    expect(await attention(page).getByRole('button').allInnerTexts()).toEqual(['Retry run']);
    await list.getByLabel('Search runs').fill('DeadlineExceeded');
    await list.getByRole('link', { name }).waitFor();
    expect(await machine.json('get', name, '--local')).toMatchObject({ next: `skillwave retry ${name} --local` });
    await send(page, 'Approve');
    await expectText(refusal(page), /^Nothing was approved: .*timeout/);
    expect(await page.getByLabel(/^Note/).inputValue()).toBe('Go.');
    expect(machine.requests).toEqual([]);
  });

  it('is not offered in a killed run that is past its timeout', async () => {
    const machine = await setUpLocalCli();
    const { run, commitAt } = await createWrittenRun(join(machine.folder, 'kept/runs'), 'r');
    await commitAt(
      Date.now() - 120_000,
      started([step('a', { approval: 'Go?' }), step('b')], 20, { timeoutMs: 60_000 }),
      { kind: 'StepSuspended', step: 'a', attempt: 0, reason: 'AwaitingApproval', message: 'Go?', warnings: [] },
      launched('b', 1),
    );
    await run.evictOwner();
    const page = await openPage(`${(await startUiServer(machine)).address}#/runs/r?step=a`);
    await expectText(attention(page), /Interrupted[^]*Go\?[^]*it refuses a decision/);
    expect(await page.getByRole('button', { name: /Approve|Reject/ }).count()).toBe(0);
  });

  it('is refused by a later run of the same name', async () => {
    const machine = await setUpLocalCli();
    const ask = async (message: string) => {
      const { run, commit } = await createWrittenRun(join(machine.folder, 'kept/runs'), 'r');
      const parked: RunEvent = {
        kind: 'StepSuspended',
        step: 'a',
        attempt: 0,
        reason: 'AwaitingApproval',
        message,
        warnings: [],
      };
      await commit(started([step('a', { approval: message })]), parked);
      await run.evictOwner();
      return run;
    };
    const first = await ask('To staging?');
    const page = await openPage(`${(await startUiServer(machine)).address}#/runs/r`);
    await attention(page).getByRole('button', { name: 'Approve' }).click();
    rmSync(first.folder, { recursive: true });
    await page.getByText('This run was deleted').waitFor();
    await ask('To production?');
    await expectText(page.locator('.attention'), 'To production?');
    await send(page, 'Approve');
    await expectText(refusal(page), 'is a later one');
    expect(await machine.json('get', 'r', '--local')).toMatchObject({ decisions: [] });
  });
});

it(
  'names the wait in the API, in get and in the suggested command, and accepts a request without one',
  { timeout: 180_000 },
  async () => {
    const { machine, name, next, api, notes } = await startAskingRun();
    const path = `/runs/${name}/steps/paint/answer`;
    expect(next).toBe(`skillwave answer ${name} paint 'YOUR ANSWER' --wait 1 --local`);
    for (const wait of [0, 1.5, '1'])
      expect(await api('POST', path, { text: 'Teal.', wait })).toMatchObject({ status: 400 });
    expect(await api('POST', path, { text: 'Teal.' })).toMatchObject({ status: 200 });
    await expect.poll(() => api('GET', `/runs/${name}`), longPoll).toMatchObject({ steps: [{ wait: 2 }] });
    expect(await api('POST', path, { text: 'Red.', wait: 1 })).toMatchObject({ status: 409 });
    expect((await machine.run('get', name, '--local')).stdout).toContain('paint: Which size? (wait 2)');
    expect(await machine.json('get', name, '--local')).toMatchObject({ steps: [{ wait: 2 }] });
    expect(await api('POST', path, { text: 'Large.', wait: 2 })).toMatchObject({ status: 200 });
    expect(await notes()).toEqual(['Teal.', 'Large.']);
  },
);
