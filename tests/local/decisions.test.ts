import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { untilTime } from '../support/real-time.ts';
import { expect, it } from 'vitest';
import { setUpLocalCli, neverReply, modelSpec, longPoll } from '../support/local.ts';

const getPhases = ({ steps }: { steps: { id: string; phase: string }[] }) =>
  Object.fromEntries(steps.map(({ id, phase }) => [id, phase]));
const ask = (question: string) => ({ calls: [{ name: 'ask', input: { question } }] });

it('never runs what a person rejected under onFailure: Continue, also in a rerun', async () => {
  const { json, workflow, folder } = await setUpLocalCli();
  const pushed = join(folder, 'pushed');
  const steps = [
    { id: 'build', run: 'echo built' },
    { id: 'gate', dependsOn: ['build'], approval: 'Push?' },
    { id: 'push', dependsOn: ['gate', 'build'], run: `touch ${pushed}` },
    { id: 'tell', dependsOn: ['gate'], when: 'steps.gate.phase == "Failed"', run: 'echo refused' },
  ];
  const expected = { build: 'Succeeded', gate: 'Failed', push: 'Skipped', tell: 'Succeeded' };
  await json('run', workflow({ defaults: { onFailure: 'Continue' }, steps }));
  expect(getPhases(await json('reject', 'test', 'gate', '--local'))).toEqual(expected);
  expect(await json('rerun', 'test', '--local', '--yes')).toMatchObject({ status: 3, reason: 'AwaitingApproval' });
  expect(getPhases(await json('reject', 'test', 'gate', '--local'))).toEqual(expected);
  expect(existsSync(pushed)).toBe(false);
});

it('skips the steps after a condition on a rejected step, unless that condition is true', async () => {
  const { json, workflow } = await setUpLocalCli();
  const branch = (id: string, when: string) => [
    { id, dependsOn: ['gate'], when, run: 'echo x' },
    { id: `after-${id}`, dependsOn: [id, 'build'], run: 'echo x' },
  ];
  const steps = [
    { id: 'build', run: 'echo built' },
    { id: 'gate', approval: 'Push?' },
    ...branch('unmet', 'steps.gate.phase == "Succeeded"'),
    ...branch('faulty', 'steps.gate.output.contains("Approved")'),
    ...branch('held', 'steps.gate.phase == "Failed"'),
    { id: 'join', dependsOn: ['unmet', 'held'], when: 'steps.unmet.phase == "Skipped"', run: 'echo x' },
  ];
  await json('run', workflow({ defaults: { onFailure: 'Continue' }, steps }));
  expect(getPhases(await json('reject', 'test', 'gate', '--local'))).toEqual({
    build: 'Succeeded',
    gate: 'Failed',
    unmet: 'Skipped',
    'after-unmet': 'Skipped',
    faulty: 'Failed',
    'after-faulty': 'Skipped',
    held: 'Succeeded',
    'after-held': 'Succeeded',
    join: 'Succeeded',
  });
});

it('asks again in a rerun for a rejected fan that has no items, and not for an approved one', async () => {
  const { json, workflow } = await setUpLocalCli();
  const steps = [
    { id: 'fan', approval: 'Go?', forEach: '[]', run: 'echo x' },
    { id: 'push', dependsOn: ['fan'], run: 'echo pushed' },
  ];
  await json('run', workflow({ steps }));
  await json('reject', 'test', 'fan', '--local');
  const rerun = await json('rerun', 'test', '--local', '--yes');
  expect([rerun.reason, getPhases(rerun).push]).toEqual(['AwaitingApproval', 'Pending']);
  await json('approve', 'test', 'fan', '--local');
  expect(await json('rerun', 'test', '--local', '--yes')).toMatchObject({ status: 0, output: 'pushed\n' });
});

it('asks a rejected question again after a retry, before the agent continues', async () => {
  const { json, workflow, requests } = await setUpLocalCli(({ turn }) => (turn === 1 ? ask('Delete it?') : 'deleted'));
  await json('run', workflow({ ...modelSpec, steps: [{ id: 'a', tools: ['ask'], description: 'Work.' }] }));
  await json('reject', 'test', 'a', '--local');
  const { steps } = await json('retry', 'test', '--local', '--note', 'Think again.');
  expect([steps[0].message, steps[0].wait, requests.length]).toEqual(['Delete it?', 2, 1]);
});

it("leaves a rejected step's file changes out of the patch", async () => {
  const create = { name: 'edit', input: { action: 'create', path: 'risky.txt', content: 'risky\n' } };
  const { run, workflow, requests } = await setUpLocalCli(({ turn }) =>
    turn === 1 ? { calls: [create] } : ask('Keep it?'),
  );
  const steps = [
    { id: 'safe', run: 'echo safe > safe.txt' },
    { id: 'write', dependsOn: ['safe'], tools: ['edit', 'ask'], onFailure: 'Continue', description: 'Write.' },
  ];
  await run('run', workflow({ ...modelSpec, workspace: {}, steps }), '--allow-shell');
  expect(requests[1]!.text).toMatch(/(Created|Wrote).*risky\.txt/);
  expect((await run('reject', 'test', 'write', '--local', '--allow-shell')).status).toBe(0);
  const { stdout } = await run('output', 'test', '--local', '--patch');
  expect([stdout.includes('safe.txt'), stdout.includes('risky')]).toEqual([true, false]);
});

it.each([[['--wait', '1']], [[]]])('refuses an answer that is typed twice, with %j', async (flags) => {
  const { run, json, workflow, requests } = await setUpLocalCli(({ turn }) =>
    turn < 3 ? ask(`Question ${turn}?`) : 'done',
  );
  await run('run', workflow({ ...modelSpec, steps: [{ id: 'a', tools: ['ask'], description: 'Work.' }] }));
  const answer = (...more: string[]) => run('answer', 'test', 'a', 'yes', '--local', ...more);
  expect((await answer(...flags)).status).toBe(3);
  expect(await answer(...flags)).toMatchObject({ status: 2, stderr: expect.stringMatching(/wait 1 .*--wait 2/) });
  expect([requests.length, (await json('get', 'test', '--local')).steps[0].message]).toEqual([2, 'Question 2?']);
  expect((await answer('--wait', '2')).status).toBe(0);
});

it('refuses an approval past the timeout of a run that no process executes, and then retries it', async () => {
  const { run, json, workflow } = await setUpLocalCli();
  await run('run', workflow({ timeout: '3s', steps: [{ id: 'gate', approval: 'Go?' }] }));
  await untilTime(Date.parse((await json('get', 'test', '--local')).startedAt) + 3000);
  expect(await run('approve', 'test', 'gate', '--local')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('nothing was approved: the run has passed its timeout of 3s'),
  });
  expect(await json('get', 'test', '--local')).toMatchObject({ reason: 'DeadlineExceeded', decisions: [] });
  expect(await json('retry', 'test', '--local')).toMatchObject({ status: 3, reason: 'AwaitingApproval' });
});

it("skips a fan over a skipped step's output, unless its expression has a list for that case", async () => {
  const { json, workflow } = await setUpLocalCli();
  const fan = (id: string, forEach: string, more = {}) => ({
    id,
    dependsOn: ['setup', 'list'],
    forEach,
    run: 'echo x',
    ...more,
  });
  const steps = [
    { id: 'setup', run: 'echo ready' },
    { id: 'list', when: 'false', run: 'echo [1]' },
    fan('plain', 'steps.list.output'),
    fan('lines', String.raw`steps.list.output.split("\n").filter(line, line != "")`),
    fan('gated', 'steps.list.output', { approval: 'Go?' }),
    fan('conditional', 'steps.list.output', { when: 'steps.setup.output == "ready"' }),
    fan('fallback', 'steps.list.phase == "Succeeded" ? steps.list.output : "[7]"'),
    fan('faulty', 'steps.list.phase == "Succeeded" ? steps.list.output : steps.setup.output', {
      onFailure: 'Continue',
    }),
  ];
  const result = await json('run', workflow({ steps }));
  expect([result.status, getPhases(result)]).toMatchObject([
    0,
    {
      plain: 'Skipped',
      lines: 'Skipped',
      gated: 'Skipped',
      conditional: 'Skipped',
      'fallback:0': 'Succeeded',
      faulty: 'Failed',
    },
  ]);
});

it('gives the note of a retry to the step that failed', async () => {
  const { json, workflow, folder } = await setUpLocalCli();
  const script = `cp "$SKILLWAVE_CONTEXT" ${folder}/context.json; grep -q "Use the mirror" "$SKILLWAVE_CONTEXT"`;
  expect((await json('run', workflow({ steps: [{ id: 'a', retries: 0, run: script }] }))).status).toBe(1);
  expect((await json('retry', 'test', '--local', '--note', 'Use the mirror.')).status).toBe(0);
  expect(JSON.parse(readFileSync(join(folder, 'context.json'), 'utf8')).replies).toMatchObject([
    { note: 'Use the mirror.' },
  ]);
});

it('keeps the note of a retry of a killed run', async () => {
  let killed = false;
  const { start, json, workflow, requests } = await setUpLocalCli(() => (killed ? 'done' : neverReply()));
  const running = start('run', workflow({ ...modelSpec, steps: [{ id: 'a', description: 'Work.' }] }));
  await expect.poll(() => requests.length, longPoll).toBe(1);
  killed = process.kill(running.pid, 'SIGKILL');
  await running.ended;
  expect(await json('retry', 'test', '--local', '--note', 'The laptop slept.')).toMatchObject({
    status: 0,
    decisions: [{ action: 'Retry', note: 'The laptop slept.' }],
  });
});

it('passes new requirements to a step whose model call was in flight throughout the suspension', async () => {
  let finish!: (text: string) => void;
  const slow = new Promise<string>((resolve) => (finish = resolve));
  const { start, run, workflow, requests } = await setUpLocalCli(({ turn }) => (turn === 1 ? slow : 'the public API'));
  const running = start('run', workflow({ ...modelSpec, steps: [{ id: 'a', description: 'Describe.' }] }));
  await expect.poll(() => requests.length, longPoll).toBe(1);
  for (let redo = 0; redo < 2; redo++) await run('feedback', 'test', 'a', 'redo', '--local');
  expect((await run('resume', 'test', '--local', '--note', 'Only the public API.')).status).toBe(0);
  finish('everything');
  expect(await running.ended).toMatchObject({ status: 0, stdout: 'the public API\n' });
  expect(requests[1]!.text).toContain('Only the public API.');
});
