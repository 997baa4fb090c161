import { expect, it } from 'vitest';
import { setUpLocalCli, modelSpec } from '../support/local.ts';
import { hasPty } from '../support/pty.ts';

it('adds up debt for a truncated skill, an out-of-scope change, answers and a rejection, and resumes with new requirements', async () => {
  const calls = ['Colour?', 'Size?'].map((question) => ({ name: 'ask', input: { question } }));
  const user = await setUpLocalCli(({ prompt, turn }) =>
    prompt.includes('ORDER') && turn === 1 ? { calls } : 'Done.',
  );
  const skill = {
    id: 'long',
    description: 'Long',
    content: { body: 'word '.repeat(500) },
    inject: { max_chars: 1000 },
  };
  user.file('catalog/agent_skills/long.yaml', JSON.stringify(skill));
  const steps = [
    { id: 'order', description: 'ORDER', tools: ['ask'], skills: ['long'] },
    { id: 'stray', run: 'touch outside', scope: ['src'], onFailure: 'Continue' },
    { id: 'gate', dependsOn: ['order'], approval: 'Go?', onFailure: 'Continue' },
    { id: 'ship', dependsOn: ['gate'], when: 'steps.gate.phase == "Failed"', description: 'SHIP' },
  ];
  const act = (verb: string, ...rest: string[]) => user.json(verb, 'test', ...rest, '--local');
  const waits = (points: number) => ({ status: 3, debt: { points } });

  const file = user.workflow({ ...modelSpec, workspace: {}, steps });
  expect(await user.json('run', file, '--catalog', 'catalog')).toMatchObject(waits(20));
  expect(await act('answer', 'order', 'Red.', '--as', 'blocked')).toMatchObject(waits(20));
  expect(await act('answer', 'order', 'Large.')).toMatchObject(waits(45));
  await act('feedback', 'order', 'redo');
  expect(await act('get')).toMatchObject({ phase: 'Blocked', debt: { points: 85 } });
  expect(await act('reject', 'gate')).toMatchObject({ ...waits(125), phase: 'Suspended', reason: 'ClarificationDebt' });
  expect(user.requests).toHaveLength(2);

  const { status, debt } = await act('resume', '--note', 'Ship by sea.');
  expect([status, ...debt.events.map(({ event }: { event: string }) => event)]).toEqual([
    0,
    'out_of_scope',
    'blocked',
    'clarify',
    'unread_charter',
    'redo',
    'redo',
  ]);
  expect(user.requests.at(-1)?.prompt).toMatch(/SHIP[^]*new requirements.*\nShip by sea\./);
});

it.skipIf(!hasPty)(
  'prompts for new requirements when feedback suspends the run that the CLI is executing',
  async () => {
    const user = await setUpLocalCli(({ prompt }) => prompt);
    const steps = [{ id: 'a', approval: 'Go?', description: 'Work.' }];
    const screen = user.terminal('run', user.workflow({ ...modelSpec, steps }));
    await screen.shows(/\[l\]ater:$/);
    await user.run('feedback', 'test', 'a', 'redo', '--local');
    expect(await user.json('feedback', 'test', 'a', 'redo', '--local')).toMatchObject({
      status: 0,
      phase: 'Suspended',
    });
    await screen.reply(/Confirm the scope[^]*\/later:$/, 'Only the docs.\r');
    await screen.reply(/\[l\]ater:$/, 'y\r');
    await screen.reply(/\(optional\):$/, '\r');
    expect((await screen.ended).status).toBe(0);
    expect(user.requests[0]?.prompt).toContain('Only the docs.');
  },
);
