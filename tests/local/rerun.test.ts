import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { setUpLocalCli, modelSpec } from '../support/local.ts';
import { hasPty } from '../support/pty.ts';
import { writeFiles } from '../support/scratch.ts';
import { library, affectedSteps, getStepId, twentyReplies, twentySteps } from '../support/twenty-steps.ts';

it('calls the model only for those of twenty steps that an edited skill affects', async () => {
  const { folder, json, run, workflow, requests } = await setUpLocalCli(twentyReplies);
  writeFiles(join(folder, 'skills'), library('EDITION_1'));
  const first = await json(
    'run',
    workflow({ ...modelSpec, pods: 'Shared', steps: twentySteps }),
    '--catalog',
    'skills',
  );
  expect(requests.splice(0)).toHaveLength(20);
  writeFiles(join(folder, 'skills'), library('EDITION_2'));

  const predicted = await json('rerun', first.name, '--local', '--dry-run');
  expect(predicted.totals).toMatchObject({ run: { steps: 2 }, maybe: { steps: 4 }, reuse: { steps: 14 } });
  expect(predicted.steps[1]).toMatchObject({
    id: 'a2',
    outlook: 'Run',
    differences: [{ reason: 'SkillChanged', name: 'tone' }],
    lastUsage: { inputTokens: 10, outputTokens: 5 },
  });
  expect(readdirSync(join(folder, 'kept/runs'))).toEqual([first.name]);

  const second = await json('rerun', first.name, '--local');
  expect(requests.map(getStepId).sort()).toEqual(affectedSteps);
  expect(second).toMatchObject({ status: 0, rerunOf: first.name, output: first.output, usage: { inputTokens: 40 } });
  expect(second.steps[4]).toMatchObject({ id: 'a5', attempts: 0, reused: { run: first.name, turns: 1 } });

  const back = await run('rerun', 'test', '--local', '--dry-run', '--from', 'd5', '--catalog', 'skills');
  expect(back.stdout).toMatch(/^d5 +runs +15 tokens +it is forced\n\n1 step to run .*\n19 steps to reuse/m);
});

it('runs a script again only with --yes, and keeps the files when the past run is deleted', async () => {
  const { folder, json, run, file, workflow } = await setUpLocalCli();
  file('project/a.txt', 'one\n');
  const steps = [{ id: 'add', run: 'echo "$INPUT_WORD" >> a.txt; cat a.txt' }];
  const first = await json('run', workflow({ inputs: { word: 'two' }, steps }), '--workspace', 'project');
  const second = await json('rerun', first.name, '--local');
  rmSync(join(folder, 'kept/runs', first.name), { recursive: true });
  expect((await run('output', second.name, '--local', '--patch')).stdout).toContain('+two');

  const changed = ['rerun', second.name, '--local', '--input', 'word=three'];
  const refused = await run(...changed);
  expect(refused.status).toBe(2);
  expect(refused.stderr).toMatch(/add \(a script\) runs: input "word" changed\n.*Add --yes/);
  expect(readdirSync(join(folder, 'kept/runs'))).toEqual([second.name]);
  expect(await run(...changed, '--yes')).toMatchObject({ status: 0, stdout: 'one\nthree\n' });
});

it.skipIf(!hasPty)('asks for confirmation on a terminal, and proceeds only on yes', async () => {
  const { json, workflow, terminal } = await setUpLocalCli();
  const { name } = await json('run', workflow({ steps: [{ id: 'ship', run: 'echo SHIPPED' }] }));
  const answering = async (keys: string) => {
    const { reply, ended } = terminal('rerun', name, '--local', '--from', 'ship');
    await reply(/ship \(a script\) runs: it is forced\n.*\[y\/N\] ?$/, keys);
    const { status, screen } = await ended;
    return [status, screen.includes('SHIPPED')];
  };
  expect(await Promise.all(['\r', '\u0003', 'y\r'].map(answering))).toEqual([
    [2, false],
    [2, false],
    [0, true],
  ]);
});
