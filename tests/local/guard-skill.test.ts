import { join } from 'node:path';
import { expect, it } from 'vitest';
import { editedTriage, guardSkill, harmful, triager } from '../support/guard-skill.ts';
import { setUpLocalCli } from '../support/local.ts';
import { writeFiles } from '../support/scratch.ts';

it('catches the edit to a skill that breaks one of its cases, and passes one that breaks none', async () => {
  const { folder, requests, run, json } = await setUpLocalCli(triager);
  writeFiles(join(folder, 'harmful'), harmful);
  writeFiles(join(folder, 'harmless'), editedTriage('Judge by the harm', 'Go by the harm'));
  const first = await json('run', guardSkill);
  expect(first).toMatchObject({ status: 0, warnings: [] });
  for (const { text } of requests) expect(text).not.toMatch(/"priority": ?"/);

  await run('rerun', first.name, '--local', '--catalog', 'harmful');
  const caught = await run('diff', 'guard-skill', '--local', '--check');
  expect(caught).toMatchObject({ status: 1, stderr: '' });
  expect(caught.stdout).toMatch(
    /issue_triage \(body\)[^]*- A possible security hole is urgent.*\n.*\+ .*hole is normal/,
  );
  expect(caught.stdout).toContain('The priority is normal, and should be urgent.');
  expect(caught.stdout).toMatch(/Failed: 1 step passed before and now failed: case:1\.\n$/);
  const detail = await run('diff', first.name, 'guard-skill', 'case:1', '--local', '--width', '160');
  expect(detail.stdout).toMatch(/^Check: verify +Passed +Failed$/m);
  expect(detail.stdout).toMatch(/- +"priority": "urgent", +│.*\+ +"priority": "normal",/);

  const second = await json('rerun', first.name, '--local', '--catalog', 'harmless');
  expect(await json('diff', first.name, second.name, '--local', '--strict')).toMatchObject({
    status: 0,
    verdict: { result: 'Passed' },
    skills: [{ id: 'issue_triage', change: 'Changed' }],
    after: { rerunOf: first.name, steps: { succeeded: 7, reused: 1 } },
  });
});
