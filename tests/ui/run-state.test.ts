import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import type { RunEvent } from '../../core/run/events.ts';
import { setUpLocalCli, neverReply, modelSpec, longPoll } from '../support/local.ts';
import { failed, launched, started, step, succeeded } from '../support/run.ts';
import { executablePath, expectText, openPage } from './browser.ts';
import { createWrittenRun } from './large-run.ts';
import { startUiServer } from './server.ts';

const finished = (phase: 'Succeeded' | 'Failed' | 'Cancelled', message = 'it ended'): RunEvent => ({
  kind: 'Finished',
  phase,
  cause: { reason: phase, message },
});

const used = (id: string, inputTokens: number, usd?: number): RunEvent => ({
  kind: 'Checkpointed',
  step: id,
  attempt: 1,
  sequence: 1,
  payload: { text: '{"messages":[]}' },
  usage: { model: 'm', inputTokens, outputTokens: 0, usd },
  warnings: [],
});

/** Starts a server, for runs whose logs the test writes. */
async function startServer() {
  const machine = await setUpLocalCli();
  const write = async (name: string, ...events: RunEvent[]) => {
    const written = await createWrittenRun(join(machine.folder, 'kept/runs'), name);
    await written.commit(...events);
    return written;
  };
  return { machine, write, ...(await startUiServer(machine)) };
}

const chain = started([
  step('draft'),
  step('edit', { dependsOn: ['draft'] }),
  step('ship', { dependsOn: ['edit'], wave: 3 }),
]);
const done = (id: string, worker: number) => [launched(id, worker), succeeded(id)];

describe.skipIf(!executablePath)('in Chromium, the run page', { timeout: 180_000 }, () => {
  it('says that a step without a turn has no messages', async () => {
    const { write, address } = await startServer();
    await write('r', started([step('a')]), launched('a', 1));
    const page = await openPage(`${address}#/runs/r?step=a`);
    await expectText(page.getByRole('complementary'), /No messages yet/);
  });

  it('names the step that produced the output, and follows a run until it fails', async () => {
    const { write, address, machine } = await startServer();
    const { commit } = await write('r', chain);
    const page = await openPage(`${address}#/runs/r?tab=output`);
    const main = page.locator('main');
    await expectText(main, 'No step has succeeded yet');
    await commit(...done('draft', 1));
    await expectText(
      main,
      /has not ended, so this is not its final output. It is the output of step draft\.\s+output of draft/,
    );
    await commit(...done('edit', 2));
    await expectText(main, /output of step edit\.\s+output of edit/);
    await commit(launched('ship', 3), failed('ship'), finished('Failed'));
    await expectText(main, /The run has failed, so this is not its final output. It is the output of step edit/);
    expect(await machine.json('get', 'r', '--local')).toMatchObject({ output: 'output of edit', outputStep: 'edit' });
  });

  it("names each side's step when it compares outputs, and follows a run until it fails", async () => {
    const { write, address, machine } = await startServer();
    await write('good', chain, ...done('draft', 1), ...done('edit', 2), ...done('ship', 3), finished('Succeeded'));
    const { commit } = await write('bad', chain, ...done('draft', 1));
    const page = await openPage(`${address}#/compare?before=good&after=bad`);
    await expectText(
      page.getByRole('region', { name: 'Output of step ship (before) and of step draft (after)' }),
      'bad has not ended',
    );
    await commit(...done('edit', 2), launched('ship', 3), failed('ship'), finished('Failed'));
    await expectText(
      page.getByRole('region', { name: 'Output of step ship (before) and of step edit (after)' }),
      'bad has failed',
    );
    expect(await page.locator('main').innerText()).not.toContain('Output of the run');
    expect((await machine.run('diff', 'good', 'bad', '--local')).stdout).toContain('of step edit (after)');
  });

  it('shows a killed run and its step as Interrupted, stops their time, and keeps the note of a retry', async () => {
    let answers = false;
    const machine = await setUpLocalCli(() => (answers ? 'Done.' : neverReply()));
    const running = machine.start(
      'run',
      machine.workflow({ ...modelSpec, steps: [{ id: 'work', description: 'Work.' }] }),
    );
    await expect.poll(() => machine.requests, longPoll).toHaveLength(1);
    const other = await createWrittenRun(join(machine.folder, 'kept/runs'), 'alive');
    await other.commit(chain, launched('draft', 1));
    const { name } = await machine.json('get', 'test', '--local');
    const { address } = await startUiServer(machine);
    const page = await openPage(`${address}#/runs/${name}?tab=steps&step=work&pane=attempts`);
    const row = page.getByRole('table', { name: 'Steps' }).getByRole('row').nth(1);
    await expectText(row, 'Healthy');

    process.kill(-running.pid, 'SIGKILL');
    await expectText(row, 'Interrupted');
    await expectText(page.getByRole('complementary'), /Attempt 1\s+Interrupted/);
    const before = await page.locator('main').innerText();
    expect(before).not.toMatch(/Healthy(?!\s+Cancelled)|Running/);
    await page.clock.setFixedTime(Date.now() + 60_000);
    await page.reload();
    await expect.poll(() => page.locator('main').innerText(), longPoll).toBe(before);
    expect((await machine.run('get', name, '--local')).stdout).toMatch(/work +Running +Interrupted/);

    await page.getByRole('link', { name: 'Runs' }).click();
    const names = () => page.getByRole('rowheader').allInnerTexts();
    await page.getByLabel('Phase').selectOption('Running');
    await expect.poll(names, longPoll).toEqual(['alive']);
    await page.getByLabel('Phase').selectOption('Interrupted');
    await expect.poll(names, longPoll).toEqual([name]);

    answers = true;
    await page.getByRole('link', { name }).click();
    await page.getByRole('button', { name: 'Retry run' }).first().click();
    await page.getByLabel(/^Note/).fill('The laptop restarted.');
    await page.keyboard.press('Enter');
    await expectText(page.getByRole('status'), 'Succeeded');
    await expectText(page.getByRole('region', { name: 'Decisions' }), /Retried[^]*The laptop restarted\./);
  });

  it.each(['retry', 'cancel'])(
    "counts no time after a kill as a step's work, through feedback and a %s",
    async (action) => {
      const { machine, address, api } = await startServer();
      const { run, commitAt } = await createWrittenRun(join(machine.folder, 'kept/runs'), 'r');
      const start = Date.now() - 3_000_000;
      const assigned: RunEvent = { kind: 'Assigned', step: 'draft', attempt: 1, instance: 'process' };
      await commitAt(start, started([step('draft')]), launched('draft', 1), assigned);
      await commitAt(start + 20_000, used('draft', 10));
      await run.evictOwner();
      await api('POST', '/runs/r/steps/draft/feedback', { event: 'correct' });
      const page = await openPage(`${address}#/runs/r?tab=timeline&step=draft&pane=attempts`);
      const row = page.getByRole('table', { name: 'Timeline' }).getByRole('row').nth(1);
      await expectText(page.locator('.facts'), /Time\s+20 s[^]*Debt/);
      await expectText(row, /–\s+20 s$/);

      expect(await api('POST', `/runs/r/${action}`, {})).toMatchObject({ status: 200 });
      await row.getByTitle(/^Interrupted: 49 min/).waitFor();
      expect(
        await row
          .getByTitle(/^Working/)
          .first()
          .getAttribute('title'),
      ).toBe('Working: 20 s');
      await expectText(page.locator('.attempt').last(), /^Attempt 1\s+Interrupted[^]*worked 20 s/);
    },
  );

  it('drops a run that was deleted, and keeps what was being typed for it', async () => {
    const { write, address } = await startServer();
    const asks: RunEvent = {
      kind: 'StepSuspended',
      step: 'draft',
      attempt: 0,
      reason: 'AwaitingApproval',
      message: 'Go?',
      warnings: [],
    };
    const { run } = await write('r', chain, asks);
    const page = await openPage(`${address}#/runs/r`);
    await page.getByRole('button', { name: 'Approve' }).click();
    await page.getByLabel(/^Note/).fill('Only on Friday.');
    rmSync(run.folder, { recursive: true });
    await page.getByText('This run was deleted').waitFor();
    await page.keyboard.press('Enter');
    await expectText(page.getByRole('dialog').getByRole('alert'), 'has no run "r"');
    await page.keyboard.press('Escape');
    await expectText(page.getByRole('region', { name: 'Your text' }), 'Only on Friday.');
    expect(await page.getByRole('button', { name: /Approve|Cancel/ }).count()).toBe(0);
    await page.getByRole('link', { name: 'See the other runs' }).click();
    await page.getByText('No runs yet').waitFor();
  });

  it('shows the state and advice for a step that failed with Continue, a skipped step and a cancelled step', async () => {
    const { write, address, machine } = await startServer();
    const steps = [
      step('lint', { onFailure: 'Continue' }),
      step('docs', { dependsOn: ['lint'] }),
      step('build', { dependsOn: ['docs'], wave: 3 }),
      step('ship', { dependsOn: ['build'], wave: 4 }),
    ];
    const skipped: RunEvent = {
      kind: 'Skipped',
      step: 'docs',
      cause: { reason: 'WhenFalse', message: 'its when is false' },
    };
    const events = [started(steps), launched('lint', 1), failed('lint'), skipped, launched('build', 2)];
    await write('cancelled', ...events, finished('Cancelled'));
    await write('failed', ...events, failed('build'), finished('Failed', 'step "build" failed'));

    const page = await openPage(`${address}#/runs/cancelled`);
    await expectText(page.getByRole('region', { name: 'Wave 2' }), /^Wave 2\s+Skipped[^]*docs\s+Skipped/);
    await expectText(page.getByRole('region', { name: 'Wave 3' }), /^Wave 3\s+Cancelled[^]*build\s+Cancelled/);
    await page.getByRole('link', { name: 'Steps', exact: true }).click();
    await expectText(page.locator('tbody'), /docs\s+2\s+Skipped[^]*build\s+3\s+Cancelled/);
    await page.getByLabel('Health').selectOption('Skipped');
    await page.getByRole('link', { name: 'docs' }).click();
    await expectText(page.getByRole('complementary'), /^docs\s+Skipped[^]*It did not run/);
    expect(await page.getByRole('rowheader').allInnerTexts()).toEqual(['docs']);

    await page.goto(`${address}#/runs/failed`);
    await expectText(page.getByRole('region', { name: 'Wave 4' }), /^Wave 4\s+Not started/);
    const [cause, continued] = await page.locator('.issue').allInnerTexts();
    expect(cause).toMatch(/build[^]*retry the run/);
    expect(continued).toMatch(/lint[^]*a retry leaves it as it is[^]*skillwave rerun failed --local/);
    expect(continued).not.toContain('retry the run');
    await page.getByRole('link', { name: 'Runs' }).click();
    await expectText(page.getByRole('row', { name: /^failed/ }), 'build: it broke');

    const { stdout } = await machine.run('get', 'failed', '--local');
    expect(stdout).toMatch(/docs +Skipped +Skipped[^]*ship +Pending +Not started/);
    expect(stdout).toMatch(/lint: .*retry does not run it again[^]*To see why: skillwave logs failed build/);
  });

  it('lists a run that waits beside an allowed failure as Blocked, with the question', async () => {
    const { write, address } = await startServer();
    const steps = [step('lint', { onFailure: 'Continue' }), step('gate', { approval: 'Ship it?' })];
    const asked: RunEvent = {
      kind: 'StepSuspended',
      step: 'gate',
      attempt: 0,
      reason: 'AwaitingApproval',
      message: 'Ship it?',
      warnings: [],
    };
    await write('waits', started(steps), launched('lint', 1), failed('lint'), asked);

    const page = await openPage(`${address}#/runs`);
    await expectText(page.getByRole('row', { name: /^waits/ }), /Wave 1 Blocked\s+gate: Ship it\?/);
  });

  it("finds a fan's items by value and by reason, shows each one's cost, and counts the items without the fan", async () => {
    const { write, address, machine } = await startServer();
    const items = ['"src\\\\tide \\"a\\".ts"', '{"id":9007199254740993,"price":1.10}', '"harbour"'];
    const fan = step('each', { forEach: { source: 'list', reads: [] }, maxFailedItems: 1 });
    const failure = { reason: 'ScriptFailed', message: 'the disk is full', retryable: false };
    await write(
      'r',
      started([fan]),
      { kind: 'FannedOut', step: 'each', items },
      launched('each:0', 1),
      used('each:0', 10, 0.25),
      succeeded('each:0'),
      launched('each:1', 2),
      used('each:1', 10, 0.75),
      failed('each:1', { failure }),
    );
    const page = await openPage(`${address}#/runs/r?step=each`);
    await expectText(page.locator('.facts'), /Steps\s+1\/3/);
    await expectText(page.getByRole('region', { name: 'Wave 1' }), '1 of 3 done');
    const expectFound = async (box: string, table: string) => {
      const rows = page.getByRole('table', { name: table }).locator('tbody');
      const second =
        /^\s*each:1[^]*\{"id":9007199254740993,"price":1\.10\}\s+ScriptFailed: the disk is full[^]*\$0\.75$/;
      for (const [search, row] of [
        ['9007199254740993', second],
        ['src\\tide "a"', /^\s*each:0[^]*src\\tide "a"\.ts[^]*\$0\.25$/],
        ['disk is full', second],
      ] as const) {
        await page.getByLabel(box).fill(search);
        await expectText(rows, row);
        expect(await rows.getByRole('row').count()).toBe(1);
      }
    };
    await expectFound('Search items', 'Items');
    await page.goto(`${address}#/runs/r?tab=steps`);
    await expectFound('Search steps', 'Steps');

    expect((await machine.run('list', '--local')).stdout).toContain('1/3');
    const { stdout } = await machine.run('get', 'r', '--local', '-o', 'json');
    expect(stdout).toMatch(/"id": ?9007199254740993,\s*"price": ?1\.10/);
  });

  it('shows an unknown cost as unknown, and says that an output was masked', async () => {
    const { write, address, machine } = await startServer();
    const masked = { ...succeeded('edit', 'token=[masked]'), masked: true } as RunEvent;
    await write(
      'r',
      chain,
      launched('draft', 1),
      used('draft', 10, 0.25),
      succeeded('draft'),
      launched('edit', 2),
      used('edit', 0),
      masked,
    );
    await write('uncounted', chain, launched('draft', 1), used('draft', 0));
    const page = await openPage(`${address}#/runs/uncounted?tab=cost`);
    await expectText(page.locator('.tiles'), /^Cost\s+Unknown\s+Input tokens\s+Unknown/);
    expect(await page.locator('main').innerText()).not.toMatch(/Nothing spent|\$0/);
    const { stdout } = await machine.run('get', 'uncounted', '--local');
    expect(stdout).toMatch(/Usage: +The tokens and the cost are unknown[^]* unknown\n/);

    await page.goto(`${address}#/runs/r?tab=cost`);
    await expectText(page.locator('.tiles'), /^Cost\s+Unknown\s+At least \$0\.25/);
    await expectText(page.getByRole('row', { name: /^edit/ }), /Unknown$/);
    await page.getByRole('link', { name: 'Output' }).click();
    await expectText(page.locator('main'), /A secret was masked[^]*token=\[masked\]/);
    await page.getByRole('link', { name: 'edit' }).click();
    await expectText(page.getByRole('complementary'), /cost unknown[^]*A secret was masked/);
    await page.getByRole('link', { name: 'Runs' }).click();
    await expectText(page.getByRole('row', { name: /^uncounted/ }), 'Unknown');
    expect((await machine.run('get', 'r', '--local')).stdout).toContain('edit: its output has a secret replaced');
    expect((await machine.json('get', 'r', '--local')).steps).toMatchObject([{ masked: false }, { masked: true }, {}]);
  });

  it("shows the cost of a coding agent's step as unknown", async () => {
    const machine = await setUpLocalCli();
    const agents = [{ id: 'coder', type: 'command', command: 'echo Done.' }];
    const steps = [{ id: 'code', agent: 'coder', description: 'Code.' }];
    const { name } = await machine.json('run', machine.workflow({ agents, steps }), '--allow-shell');
    const page = await openPage(`${(await startUiServer(machine)).address}#/runs/${name}?tab=cost`);
    await expectText(page.getByRole('row', { name: /^code/ }), /Unknown$/);
    expect(await page.locator('main').innerText()).not.toMatch(/Nothing spent|\$0/);
    expect((await machine.run('get', name, '--local')).stdout).toContain('The tokens and the cost are unknown');
  });

  it('compares the changes so far of a failed run, and reports a conflict', async () => {
    const machine = await setUpLocalCli();
    const write = (id: string) => ({ id, run: `echo ${id} > same.txt` });
    const run = (...steps: object[]) => machine.json('run', machine.workflow({ workspace: {}, steps }));
    const check = (script: string) => ({ id: 'check', dependsOn: ['a'], run: script, retries: 0 });
    const [good, bad] = [await run(write('a'), check('true')), await run(write('a'), check('false'))];
    const conflicting = await run(write('a'), write('b'));
    const { address } = await startUiServer(machine);
    const page = await openPage(`${address}#/compare?before=${good.name}&after=${bad.name}`);
    await expectText(page.locator('main'), `${bad.name} has no final patch, so its changes so far are compared`);
    expect(await page.getByRole('region', { name: 'Patch of same.txt' }).count()).toBe(0);
    await page.goto(`${address}#/runs/${conflicting.name}?tab=patch`);
    await expectText(page.getByRole('alert'), /^Nothing is shown: .*no single patch.*same\.txt/);
  });

  it('starts a new search at page 1, and restores the search, the page and the scroll position on Back', async () => {
    const { write, address } = await startServer();
    await write('r', started(Array.from({ length: 160 }, (_, at) => step(`${at % 4 ? 'north' : 'south'}-${at}`))));
    const page = await openPage(`${address}#/runs/r?tab=steps`);
    await page.getByRole('button', { name: 'Next' }).click();
    await page.getByText('51–100 of 160').waitFor();
    await page.getByLabel('Search steps').fill('north');
    await page.getByText('1–50 of 120').waitFor();
    await page.getByRole('button', { name: 'Next' }).click();
    await page.getByRole('link', { name: 'north-130' }).click();
    await page.getByRole('complementary').waitFor();
    await page.getByText('51–100 of 120').waitFor();
    await page.goBack();
    await page.getByRole('complementary').waitFor({ state: 'detached' });
    await page.evaluate('scrollTo(0, 700)');
    await page.getByRole('link', { name: 'Runs' }).dispatchEvent('click');
    await page.getByRole('table', { name: 'Runs' }).waitFor();
    await page.goBack();
    await page.getByText('51–100 of 120').waitFor();
    expect(await page.getByLabel('Search steps').inputValue()).toBe('north');
    await expect.poll(() => page.evaluate('scrollY'), longPoll).toBe(700);
  });

  it('shows a long run name in full, with every column beside it', async () => {
    const { write, address } = await startServer();
    const name = `${'quarterlyreview'.repeat(13)}-1a2b3c`;
    await write(name, chain, launched('draft', 1), failed('draft'), finished('Failed'));
    const waves = Array.from({ length: 12 }, (_, at) => step(`s${at}`, { wave: at + 1 }));
    const { run } = await write(`${name}d`, started(waves), launched('s0', 1), used('s0', 1_234_567));
    await run.evictOwner();
    const page = await openPage(address);
    await page.setViewportSize({ width: 960, height: 800 });
    const overflowing = `[...document.querySelectorAll('html, .scrolls, tbody th, .name, .clamped')].filter((each) => each.scrollWidth > each.clientWidth).length`;
    for (const [view, table] of [
      ['runs', 'Runs'],
      [`runs/${name}?tab=steps`, 'Steps'],
      [`compare?before=${name}&after=${name}d`, 'Both runs'],
    ]) {
      await page.goto(`${address}#/${view}`);
      await page.getByRole('table', { name: table }).waitFor();
      expect([view, await page.evaluate(overflowing)]).toEqual([view, 0]);
    }
  });

  it('shows the changes so far, and a removed "-- " line as removed', async () => {
    const machine = await setUpLocalCli();
    const steps = [
      { id: 'write', run: "printf -- '-- old comment\\nselect 1;\\n' > q.sql" },
      { id: 'change', dependsOn: ['write'], run: "printf -- '++ new\\nselect 1;\\n' > q.sql" },
      { id: 'ship', dependsOn: ['change'], approval: 'Ship?' },
    ];
    const { name } = await machine.json('run', machine.workflow({ workspace: {}, steps }));
    const page = await openPage(`${(await startUiServer(machine)).address}#/runs/${name}?tab=patch`);
    await expectText(page.locator('main'), /the changes so far[^]*\+\+\+ new\s+\+select 1;/);
    await page.goto(page.url().replace('tab=patch', 'step=change&pane=patch'));
    const lines = async (kind: string) =>
      (await page.locator(`aside .patch .${kind}`).allInnerTexts()).map((line) => line.trim());
    await expect.poll(() => lines('removed'), longPoll).toEqual(['--- old comment']);
    expect(await lines('added')).toEqual(['+++ new']);
    expect(await lines('hunk')).toEqual(expect.arrayContaining(['--- a/q.sql', '+++ b/q.sql']));
  });
});
