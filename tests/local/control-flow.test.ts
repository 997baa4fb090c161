import { expect, it } from 'vitest';
import { pages } from '../docs/manual.ts';
import { setUpLocalCli, neverReply, modelSpec } from '../support/local.ts';
import { manifestText } from '../support/workflow.ts';

const getPhases = ({ steps }: { steps: { id: string; phase: string }[] }) =>
  Object.fromEntries(steps.map(({ id, phase }) => [id, phase]));

const exampleWith = (words: string) =>
  pages.flatMap(({ blocks }) => blocks).find(({ text }) => text.includes(words))!.text;

it("runs the manual's example, and stops at its approval only when asked to publish", async () => {
  const { json, file } = await setUpLocalCli();
  const example = file('audit.yaml', exampleWith('name: audit'));

  const quiet = await json('run', example);
  expect(quiet).toMatchObject({ status: 0, output: expect.stringMatching(/Merge the findings[^]*Review a\.ts\./) });
  expect(quiet.output).not.toContain('b.ts');
  expect(getPhases(quiet)).toMatchObject({ 'read:0': 'Succeeded', merge: 'Succeeded', publish: 'Skipped' });

  const waiting = await json('run', example, '--input', 'publish=yes');
  expect(waiting).toMatchObject({ status: 3, phase: 'Blocked' });
  expect(waiting.steps.at(-1)).toMatchObject({
    health: 'Blocked',
    message: expect.stringContaining('Publish the findings?'),
  });
});

it('takes one branch on what a script printed, skips what follows the other, and joins them', async () => {
  const { json, workflow } = await setUpLocalCli();
  const result = await json(
    'run',
    workflow(`
defaults: {agent: echo, description: Work.}
steps:
  - {id: is-big, run: echo yes}
  - {id: big, dependsOn: [is-big], when: 'steps["is-big"].output == "yes"'}
  - {id: small, dependsOn: [is-big], when: 'steps["is-big"].output != "yes"', approval: Sure?}
  - {id: after-small, dependsOn: [small]}
  - {id: join, dependsOn: [big, after-small]}
`),
  );
  expect([result.status, getPhases(result)]).toEqual([
    0,
    { 'is-big': 'Succeeded', big: 'Succeeded', small: 'Skipped', 'after-small': 'Skipped', join: 'Succeeded' },
  ]);
});

it('gives each item only its own value, as text, and gathers the outputs in order', async () => {
  const { json, workflow, requests } = await setUpLocalCli(({ prompt }) => `saw ${/<(.*)>/.exec(prompt)?.[1]}`);
  const steps = [
    { id: 'list', run: String.raw`printf 'first {topic}\nsecond $&\n'` },
    {
      id: 'each',
      dependsOn: ['list'],
      forEach: String.raw`steps.list.output.split("\n")`,
      description: '<{item}> {topic}',
    },
  ];
  const result = await json('run', workflow({ ...modelSpec, inputs: { topic: 'T' }, steps }));

  expect(JSON.parse(result.output)).toEqual(['saw first {topic}', 'saw second $&']);
  expect(
    requests.map((request) => JSON.stringify(request)).filter((sent) => /first/.test(sent) && /second/.test(sent)),
  ).toEqual([]);
  expect(requests).toHaveLength(2);
});

const failingFan = (fields: object) => ({
  id: 'each',
  forEach: '["good", "bad", "fine"]',
  run: `! grep -q '"bad"' "$SKILLWAVE_CONTEXT" && echo '{"n": 2}'`,
  outputSchema: { type: 'object' },
  retries: 0,
  ...fields,
});

it('outputs null for a failed item, up to maxFailedItems', async () => {
  const { json, workflow } = await setUpLocalCli();
  const when = 'steps.each.output.filter(x, x != null).all(x, x.n + 1 == 3)';
  const steps = [failingFan({ maxFailedItems: 1 }), { id: 'next', dependsOn: ['each'], when, run: 'echo done' }];
  const result = await json('run', workflow({ steps }));

  expect(result).toMatchObject({ status: 0, output: 'done\n' });
  expect(JSON.parse(result.steps.find(({ id }: { id: string }) => id === 'each').output)).toEqual([
    { n: 2 },
    null,
    { n: 2 },
  ]);
});

it('starts no item past maxFailedItems, and with Continue lets a step clean up', async () => {
  const { json, workflow } = await setUpLocalCli();
  const cleanUp = { id: 'clean', dependsOn: ['each'], when: 'steps.each.phase == "Failed"', run: 'echo cleaned' };
  const result = await json(
    'run',
    workflow({ parallelism: 1, steps: [failingFan({ onFailure: 'Continue' }), cleanUp] }),
  );

  expect(result).toMatchObject({ status: 0, phase: 'Succeeded', output: 'cleaned\n' });
  expect(getPhases(result)).toMatchObject({ each: 'Failed', 'each:0': 'Succeeded', 'each:1': 'Failed' });
  expect(result.steps.find(({ id }: { id: string }) => id === 'each:2')).toMatchObject({ attempts: 0 });
});

it('gives an empty list for a fan without items', async () => {
  const { json, workflow } = await setUpLocalCli();
  expect(await json('run', workflow({ steps: [failingFan({ forEach: '[]' })] }))).toMatchObject({
    status: 0,
    output: '[]',
  });
});

it('fails the step whose expression meets an output that it did not expect, and says why', async () => {
  const { json, workflow } = await setUpLocalCli();
  const steps = [
    { id: 'list', run: 'echo none found' },
    { id: 'each', dependsOn: ['list'], forEach: 'steps.list.output', run: 'true' },
  ];
  expect(await json('run', workflow({ steps }))).toMatchObject({
    status: 1,
    steps: [{ phase: 'Succeeded' }, { phase: 'Failed', message: expect.stringContaining('"none found", not a list') }],
  });
});

it('rejects an invalid expression before any model call', async () => {
  const { run, workflow, requests } = await setUpLocalCli();
  const steps = [
    { id: 'a', description: 'Work.' },
    { id: 'b', description: 'Work.', when: 'steps.a.output == ""' },
  ];
  const { status, stderr } = await run('run', workflow({ ...modelSpec, steps }));
  expect([status, requests]).toEqual([2, []]);
  expect(stderr).toMatch(/test\.yaml:\d+:\d+: .*Add "a" to its dependsOn/);
});

it('ends a run at its timeout', async () => {
  const { json, workflow } = await setUpLocalCli(neverReply);
  const result = await json(
    'run',
    workflow({ ...modelSpec, timeout: '2s', steps: [{ id: 'a', description: 'Work.' }] }),
  );
  expect(result).toMatchObject({ status: 1, phase: 'Failed', reason: 'DeadlineExceeded' });
});

it("runs the manual's template through the Workflow in its file", async () => {
  const { json, file } = await setUpLocalCli();
  const both = exampleWith('name: digest-search');
  expect(await json('run', file('both.yaml', both), '--model', 'echo')).toMatchObject({
    status: 0,
    output: expect.stringContaining('Sum up search.'),
  });
});

it('runs a scheduled template once, and says so', async () => {
  const { json, file } = await setUpLocalCli();
  const text = manifestText({ schedule: { cron: '@daily' }, steps: [{ id: 'a', run: 'echo ran' }] });
  expect(await json('run', file('t.yaml', text.replace('Workflow', 'WorkflowTemplate')))).toMatchObject({
    status: 0,
    output: 'ran\n',
    warnings: [expect.stringMatching(/^t\.yaml:5:3: the schedule has no effect here/)],
  });
});
