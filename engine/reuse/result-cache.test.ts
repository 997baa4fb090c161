import { describe, expect, it } from 'vitest';
import type { Run } from '../../core/run/run.ts';
import { parseExpiredCheckpoint } from '../../core/run/transcript.ts';
import { noise } from '../../tests/support/noise.ts';
import { createRerunHarness, type Work } from '../../tests/support/reruns.ts';
import { smallCatalog } from '../../tests/support/workflow.ts';
import { archiveLog, pruneLog } from '../log/expire.ts';
import { LogReader } from '../log/log.ts';

const { signal } = new AbortController();
const catalogWith = (text: string, description = 'How to write.') =>
  smallCatalog({ 'agent_skills/style/SKILL.md': `---\nname: style\ndescription: ${description}\n---\n${text}\n` });
const task = (id: string, fields: object = {}) => ({ id, agent: 'echo', description: `Do ${id}.`, ...fields });
const styled = (id: string, fields: object = {}) => task(id, { skills: ['style'], ...fields });
const on = (...dependsOn: string[]) => ({ dependsOn });
const again = ({ name }: { name: string }, rerun: object = {}) => ({ rerun: { of: name, ...rerun } });
/** Each step outputs the skill version that its prompt contained. */
const quoteVersion: Work = ({ prompt }) => ({ output: /V\d/.exec(prompt)?.[0] });
const why = (run: Run, id: string) => run.steps.get(id)?.differences?.map(({ message }) => message);
const questions = ({ run }: { run: Run }) =>
  [...run.awaitingInput].map(({ step, wait }) => `${step.spec.id}: ${wait?.message}`);

it('stops propagating a change at the first step whose output is unchanged, and starts no worker for the rest', async () => {
  const { run } = createRerunHarness((step) => (step.id === 'c' ? undefined : quoteVersion(step)));
  const steps = [task('a'), styled('b', on('a')), task('c', on('b')), task('d', on('c'))];
  const second = await run(again(await run({ steps }, catalogWith('V1'))), catalogWith('V2'));
  expect(second.launchRequests.map(({ step, prewarmed }) => [step?.spec.id, prewarmed])).toEqual([
    ['b', false],
    ['c', false],
  ]);
  expect(why(second.run, 'c')).toEqual(['the result of step "b" changed']);
  expect(second.run.usage).toEqual({ inputTokens: 20, outputTokens: 10, usd: 0.5 });
  expect(second.run.steps.get('d')).toMatchObject({
    phase: 'Succeeded',
    attempts: 0,
    usage: { usd: 0 },
    reused: { run: 'run-1', step: 'd', turns: 1, usage: { usd: 0.25 } },
  });
});

it('runs a forced step, and refuses to force an unknown one', async () => {
  const { run } = createRerunHarness();
  const first = await run({ steps: [task('draft'), task('b', on('draft'))] }, catalogWith('V1'));
  expect((await run(again(first, { from: ['draft'] }), catalogWith('V1'))).worked).toEqual(['draft']);
  await expect(run(again(first, { from: ['drat'] }), catalogWith('V1'))).rejects.toThrow(
    'there is no step "drat" to force. Did you mean "draft"?',
  );
});

it('runs failed and skipped steps again, and reuses a step that receives the same failure', async () => {
  const { run } = createRerunHarness((step) => ({ ...quoteVersion(step), fails: step.id === 'flaky' }));
  const steps = [
    styled('a'),
    task('now', { ...on('a'), when: 'steps.a.output == "V2"' }),
    task('flaky', { onFailure: 'Continue' }),
    task('told', on('flaky')),
  ];
  const second = await run(again(await run({ steps }, catalogWith('V1'))), catalogWith('V2'));
  expect(second.worked).toEqual(['a', 'flaky', 'now']);
  expect([why(second.run, 'flaky'), why(second.run, 'now')]).toEqual([
    ['it failed last time'],
    ['it was skipped last time'],
  ]);
});

it("pairs a fan's items by value, at any position", async () => {
  const { run } = createRerunHarness(({ id, prompt, assignment }) => {
    const list = prompt.includes('V1') ? '["x","y","x"]' : '["new","x","x","y","x"]';
    return { output: id === 'list' ? list : `${assignment.item} by ${assignment.run} as ${id}` };
  });
  const steps = [
    styled('list', { outputSchema: { type: 'array' } }),
    task('each', { ...on('list'), forEach: 'steps.list.output' }),
  ];
  const second = await run(again(await run({ steps }, catalogWith('V1'))), catalogWith('V2'));
  expect(second.worked).toEqual(['each:0', 'each:4', 'list']);
  const origins = second.run.steps.get('each')!.fan!.items.map(({ reused }) => reused?.step);
  expect(origins).toEqual([undefined, 'each:0', 'each:2', 'each:1', undefined]);
  expect((await run(again(second, { from: ['each:3'] }), catalogWith('V2'))).worked).toEqual(['each:3']);
  expect((await run(again(second, { from: ['each'] }), catalogWith('V2'))).worked).toHaveLength(5);
});

describe('a goal', () => {
  const planned = { agent: undefined, dependsOn: [] };
  const plan = JSON.stringify({ steps: [task('plain', planned), styled('fine', planned)] });
  const spec = { goal: 'Write about {topic}.', inputs: { topic: 'cats' }, model: 'openai/m' };

  it('keeps its plan until the planner would be told something else', async () => {
    const { run, draft } = createRerunHarness(({ id }) => ({ output: id === '_plan' ? plan : 'ok' }));
    const first = await run(spec, catalogWith('V1'));
    expect((await run(again(first), catalogWith('V2'))).worked).toEqual(['fine']);
    expect((await run({ ...again(first), inputs: { topic: 'dogs' } }, catalogWith('V1'))).worked).toEqual(['_plan']);

    const reworded = await draft(again(first), catalogWith('V1', 'How to rhyme.'));
    const predictions = (await reworded.predict()).steps.map(({ step, outlook }) => `${step.spec.id} ${outlook}`);
    expect(predictions).toEqual(['_plan Run', 'plain Maybe', 'fine Maybe']);
    const third = await reworded.start();
    expect(third.worked).toEqual(['_plan']);
    expect(why(third.run, '_plan')).toEqual(['what the planner is told of skill "style" changed (description)']);
  });
});

describe('a workspace', () => {
  const workspace = { git: { url: 'https://git.test/repo', ref: 'main' } };
  const steps = [
    styled('edit', { tools: ['edit'] }),
    task('talk', on('edit')),
    task('chat', on('talk')),
    task('read', { ...on('talk'), tools: ['read'] }),
  ];

  it("runs the steps that an ancestor's new patch reaches, though every output is the same", async () => {
    const { run } = createRerunHarness(({ id, prompt }) =>
      id === '_checkout'
        ? { output: '{"commit":"c1"}' }
        : { changes: id === 'edit' ? /V\d/.exec(prompt)![0] : undefined },
    );
    const second = await run(again(await run({ workspace, steps }, catalogWith('V1'))), catalogWith('V2'));
    expect(second.worked).toEqual(['_patch', 'edit', 'read', 'talk']);
    expect(why(second.run, 'read')).toEqual(['the patch of step "edit" changed']);
  });

  it('stays at its commit until the checkout is forced, and then runs the steps that have files', async () => {
    const { run } = createRerunHarness(({ id, assignment }) =>
      id === '_checkout' ? { output: `{"commit":"c${assignment.run.at(-1)}"}` } : {},
    );
    const first = await run({ workspace, steps }, catalogWith('V1'));
    expect((await run(again(first), catalogWith('V1'))).worked).toEqual([]);
    expect((await run(again(first, { from: ['_checkout'] }), catalogWith('V1'))).worked).toEqual([
      '_checkout',
      '_patch',
      'edit',
      'read',
    ]);
  });
});

describe('a step with side effects', () => {
  const script = { id: 'ship', ...on('a'), run: 'true' };

  it('waits for approval before a script runs again, also after a rejection and a retry', async () => {
    const { run, execute } = createRerunHarness(quoteVersion);
    const first = await run({ steps: [styled('a'), script] }, catalogWith('V1'));
    expect((await run(again(first), catalogWith('V1'))).run.finished?.phase).toBe('Succeeded');
    expect((await run(again(first, { confirmed: true }), catalogWith('V2'))).worked).toEqual(['a', 'ship']);

    const second = await run(again(first), catalogWith('V2'));
    const asked = [`ship: This script ran in run-1, and can't be reused, as the result of step "a" changed. Run it?`];
    expect(questions(second)).toEqual(asked);
    await execute(second.name, { command: { action: 'Reject', step: 'ship' } });
    expect(questions(await execute(second.name, { command: { action: 'Retry' } }))).toEqual(asked);
    expect((await execute(second.name, { command: { action: 'Approve', step: 'ship' } })).worked).toEqual(['ship']);
  });

  it('asks once for a fan of scripts', async () => {
    const { run, execute } = createRerunHarness(quoteVersion);
    const first = await run({ steps: [styled('a'), { ...script, forEach: '[1, 2, 3]' }] }, catalogWith('V1'));
    const second = await run(again(first), catalogWith('V2'));
    expect(questions(second)).toEqual([expect.stringMatching(/^ship: This script/)]);
    expect((await execute(second.name, { command: { action: 'Approve', step: 'ship' } })).worked).toHaveLength(3);
  });

  it.each([{}, { forEach: '[1, 2]' }])(
    'asks its own approval only if it has to run, confirmed or not: %j',
    async (fields) => {
      const { run, execute } = createRerunHarness();
      const waiting = await run({ steps: [styled('a', { approval: 'Go?', ...fields })] }, catalogWith('V1'));
      const first = await execute(waiting.name, { command: { action: 'Approve', step: 'a', note: 'Be kind.' } });
      const same = await run(again(first), catalogWith('V1'));
      expect([same.run.finished?.phase, same.worked]).toEqual(['Succeeded', []]);
      expect(questions(await run(again(first, { confirmed: true }), catalogWith('V2')))).toEqual(['a: Go?']);
    },
  );

  it('does not let a reused approval cover a step that has changed', async () => {
    const { run, execute } = createRerunHarness();
    const steps = [{ id: 'gate', approval: 'Go?' }, task('a', on('gate')), styled('b', on('a'))];
    const first = await execute((await run({ steps }, catalogWith('V1'))).name, {
      command: { action: 'Approve', step: 'gate' },
    });
    expect(questions(await run(again(first), catalogWith('V2')))).toEqual([
      expect.stringMatching(/^b: This step follows an approval/),
    ]);
  });
});

describe('the past run', () => {
  const large = noise('large', 40_000);
  const steps = [styled('a'), task('b', on('a'))];
  const working = () => createRerunHarness(({ id }) => ({ output: `${id} ${large}` }));

  it('can be deleted afterwards, and is still named as the origin of the result', async () => {
    const { run, remove, getStore } = working();
    const first = await run({ steps }, catalogWith('V1'));
    const second = await run(again(first), catalogWith('V1'));
    remove(first.name);
    const third = await run(again(second), catalogWith('V1'));
    remove(second.name);
    const { output, reused } = third.run.steps.get('b')!;
    const reader = new LogReader(getStore(third.name), signal);
    expect([third.worked, reused?.run, reused?.usage.usd]).toEqual([[], 'run-1', 0.25]);
    expect(await reader.readPayload(output!)).toBe(`b ${large}`);
    expect(JSON.parse(await reader.readPayload(reused!.prompt!)).prompt.user).toBe(first.prompts.get('b'));
  });

  it("may have lost its transcripts, and a reused step's prompt expires like them", async () => {
    const { run, getStore } = working();
    const expire = async ({ name }: { name: string }) => {
      await archiveLog(getStore(name), signal);
      await pruneLog(getStore(name), signal);
    };
    const second = await run(again(await run({ steps }, catalogWith('V1'))), catalogWith('V1'));
    await expire(second);
    expect(getStore(second.name).held.size).toBe(2);
    const third = await run(again(second), catalogWith('V1'));
    const { prompt } = third.run.steps.get('a')!.reused!;
    expect(third.worked).toEqual([]);
    expect(parseExpiredCheckpoint((prompt as { text: string }).text)?.prompted?.loaded).toMatchObject([
      { skill: 'style' },
    ]);
  });

  it('may be deleted during the rerun: the remaining steps run with a warning, and a script still needs approval', async () => {
    const { run, draft, remove } = working();
    const first = await run({ steps: [...steps, { id: 'ship', ...on('b'), run: 'true' }] }, catalogWith('V1'));
    let commits = 0;
    const crashes = () => ++commits === 2 && (remove(first.name), true);
    const second = await (await draft(again(first), catalogWith('V1'))).start({ crashes });
    expect([second.worked, second.run.steps.get('a')?.reused?.run]).toEqual([['b'], 'run-1']);
    expect([...second.run.warnings]).toContain(`step "b": it is not reused, as run-1 can't be read: it was deleted.`);
    expect(questions(second)).toEqual([expect.stringMatching(/^ship: /)]);
  });

  it('may be unfinished', async () => {
    const { run } = createRerunHarness();
    const first = await run({ steps: [task('a'), task('b', { ...on('a'), approval: 'Go?' })] }, catalogWith('V1'));
    const second = await run(again(first), catalogWith('V1'));
    expect([second.worked, questions(second)]).toEqual([[], ['b: Go?']]);
    expect([...second.run.warnings]).toEqual([expect.stringContaining('"run-1" has not ended')]);
    const third = await run(again(second), catalogWith('V1'));
    expect([...third.run.warnings][1]).toContain('a rerun of "run-1" may reuse more');
  });
});
