import { it, modelSpec } from './harness/test.ts';
import { TestNamespace } from './harness/namespace.ts';

it("summarizes a namespace's runs, and shows successful skill sets only to that namespace's planner", async ({
  space,
  serve,
  cli,
  expect,
  onTestFinished,
}) => {
  const model = await serve(({ system, prompt }) => {
    if (system.includes('planner')) return JSON.stringify({ steps: [{ description: 'Cut the release.' }] });
    return prompt.includes('FAIL') ? { status: 401 } : 'Done.';
  });
  const steps = [
    { id: 'good', description: 'Go.', skills: ['release_process'] },
    { id: 'bad', description: 'FAIL', skills: ['pr_review'], onFailure: 'Continue' },
  ];
  const { fingerprints } = await space.run('first', { ...modelSpec, steps });
  expect(fingerprints).toHaveLength(2);

  const other = new TestNamespace();
  await other.create();
  onTestFinished(() => other.remove());
  await other.setEnvironment({ OPENAI_BASE_URL: `${model.url}/v1` });
  await Promise.all([
    space.run('second', { ...modelSpec, goal: 'cut a patch release at home' }),
    other.run('second', { ...modelSpec, goal: 'cut a patch release elsewhere' }),
  ]);
  const toldAbout = (where: string) =>
    model.requests.find(({ system, prompt }) => system.includes('planner') && prompt.endsWith(where))?.prompt;
  expect(toldAbout('at home')).toMatch(/did well\n\n.*\n\n- release_process \(.*1 of 1 step succeeded.*\n\n## Goal/);
  expect(toldAbout('elsewhere')).not.toContain('did well');

  expect((await cli(['feedback', 'first', 'good', 'correct', '--note', 'Wrong tag'])).status).toBe(0);
  expect((await space.get('first')).status?.fingerprints).toContainEqual(expect.objectContaining({ disputed: 1 }));
  const { stdout, stderr } = await cli(['retro', '-o', 'json']);
  expect(stderr).toBe('');
  expect(JSON.parse(stdout)).toMatchObject({
    runs: [{ name: 'second' }, { name: 'first', debt: { points: 25 } }],
    skills: [
      { id: 'pr_review', steps: 1, failed: 1 },
      { id: 'release_process', steps: 2, succeeded: 2, disputed: 1 },
    ],
  });
});
