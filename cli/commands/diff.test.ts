import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import type { NamedDiffs, RunComparison } from '../../client/diff/comparison.ts';
import { LocalRun } from '../../client/local/runs.ts';
import type { Step } from '../../core/api/step.ts';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { takeCatalogSnapshot } from '../../core/catalog/pack/write.ts';
import type { CatalogSnapshot } from '../../core/catalog/pin.ts';
import type { EventOfKind, RunEvent } from '../../core/run/events.ts';
import { expireCheckpoint } from '../../core/run/transcript.ts';
import { failed, launched, planStep, started, step, succeeded } from '../../tests/support/run.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { createWrittenRun } from '../../tests/ui/large-run.ts';
import { diffCommand, type DiffOptions } from './diff.ts';

const diff = diffCommand.action;

async function runs(logs: { before: RunEvent[]; after: RunEvent[] }) {
  const home = scratch();
  for (const [name, entries] of Object.entries(logs))
    await (await createWrittenRun(join(home, 'runs'), name)).commit(...entries);
  async function text(options: DiffOptions = {}, id?: string) {
    const terminal = fakeTerminal({ SKILLWAVE_HOME: home });
    return { status: await diff('before', 'after', id, { local: true, ...options }, terminal), ...terminal.printed };
  }
  async function json(options: DiffOptions = {}, id?: string) {
    const { status, stdout } = await text({ ...options, output: 'json' }, id);
    return { status, ...(JSON.parse(stdout) as RunComparison) };
  }
  return { home, text, json };
}

const cause = (reason: string) => ({ reason, message: `it is ${reason}` });
const ended = (phase: EventOfKind<'Finished'>['phase'] = 'Succeeded'): RunEvent => ({
  kind: 'Finished',
  phase,
  cause: cause(phase),
});
const result = (id: string, fields: Partial<EventOfKind<'Succeeded'>>) => ({ ...succeeded(id), ...fields }) as RunEvent;
const doubted = (id: string) => result(id, { concern: cause('StubMarkers') });
const refused = (id: string, reason: string, retryAt?: number) =>
  failed(id, { failure: { ...cause(reason), retryable: true }, retryAt });
const fan = (fields: Partial<Step> = {}) =>
  step('each', { forEach: { source: 'list', reads: [] }, maxFailedItems: 9, ...fields });
const fanned = (...items: string[]): RunEvent => ({
  kind: 'FannedOut',
  step: 'each',
  items: items.map((item) => `"${item}"`),
});
const listOutcomes = ({ steps }: RunComparison) => steps.map(({ id, outcome }) => `${id} ${outcome}`);

const [a, b] = [step('a'), step('b', { dependsOn: ['a'] })];
const passing = [started([a, b]), succeeded('a'), succeeded('b'), ended()];

describe('--check and --strict, after a run in which both steps passed', () => {
  it.each<[string, RunEvent[], string[], number, number]>([
    ['the same again', passing, ['a Same', 'b Same'], 0, 0],
    [
      'another output',
      [started([a, b]), succeeded('a'), succeeded('b', 'new'), ended()],
      ['a Same', 'b Changed'],
      0,
      0,
    ],
    ['a failure', [started([a, b]), failed('a'), ended('Failed')], ['a Regressed', 'b Unproven'], 1, 1],
    [
      'a failure that the run goes on from',
      [started([step('a', { onFailure: 'Continue' }), b]), failed('a'), succeeded('b'), ended()],
      ['a Regressed', 'b Same'],
      1,
      1,
    ],
    [
      'a failure that a person is asked about',
      [started([step('a', { onFailure: 'Ask' }), b]), failed('a')],
      ['a Regressed', 'b Unproven'],
      1,
      1,
    ],
    [
      'a new step that keeps them from starting',
      [started([step('new'), a, b]), failed('new'), ended('Failed')],
      ['new Added', 'a Unproven', 'b Unproven'],
      1,
      1,
    ],
    ['a cancelled run', [started([a, b]), succeeded('a'), ended('Cancelled')], ['a Same', 'b Unproven'], 1, 1],
    ['a refused run', [ended('Failed')], ['a Unproven', 'b Unproven'], 1, 1],
    [
      'a planner that fails',
      [started([planStep()]), failed('_plan'), ended('Failed')],
      ['_plan Added', 'a Unproven', 'b Unproven'],
      1,
      1,
    ],
    ['a Concern', [started([a, b]), succeeded('a'), doubted('b'), ended()], ['a Same', 'b Concern'], 0, 1],
    [
      'a skip',
      [started([a, b]), succeeded('a'), { kind: 'Skipped', step: 'b', cause: cause('ConditionFalse') }, ended()],
      ['a Same', 'b Skipped'],
      0,
      1,
    ],
    ['a removed step', [started([a]), succeeded('a'), ended()], ['a Same', 'b Removed'], 0, 1],
    [
      'a new step that fails last',
      [started([a, b, step('c')]), succeeded('a'), succeeded('b'), failed('c'), ended('Failed')],
      ['a Same', 'b Same', 'c Added'],
      0,
      1,
    ],
    ['a run in progress', [started([a, b]), succeeded('a')], ['a Same', 'b Unproven'], 2, 2],
    [
      'a run that waits',
      [
        started([a, b]),
        succeeded('a'),
        { kind: 'StepSuspended', step: 'b', attempt: 0, reason: 'AwaitingApproval', message: 'Go?', warnings: [] },
      ],
      ['a Same', 'b Unproven'],
      3,
      3,
    ],
    ['another workflow', [started([step('c')]), succeeded('c'), ended()], ['c Added', 'a Removed', 'b Removed'], 2, 1],
  ])('evaluate %s', async (_, after, outcomes, status, strictStatus) => {
    const { json, text } = await runs({ before: passing, after });
    const checked = await json({ check: true });
    expect([listOutcomes(checked), checked.status]).toEqual([outcomes, status]);
    expect((await text({ check: true, strict: true })).status).toBe(strictStatus);
    expect((await text()).status).toBe(0);
  });
});

it('passes a step that is fixed or still fails, and is undecided if the baseline has not ended', async () => {
  const failing = [started([a, b]), failed('a'), ended('Failed')];
  const check = async (before: RunEvent[], after: RunEvent[]) =>
    (await runs({ before, after })).json({ check: true, strict: true });
  expect(await check(failing, passing)).toMatchObject({
    status: 0,
    steps: [{ outcome: 'Fixed' }, { outcome: 'Changed' }],
  });
  expect(await check(failing, failing)).toMatchObject({
    status: 0,
    steps: [{ outcome: 'StillFailing' }, { outcome: 'Same' }],
  });
  expect(await check([started([a, b])], failing.slice(0, 1).concat(ended('Cancelled')))).toMatchObject({ status: 2 });
});

it("pairs a fan's items by value, and the rest by index", async () => {
  const done = (...ids: number[]) => ids.map((id) => succeeded(`each:${id}`, 'ok'));
  const before = [
    started([fan()]),
    fanned('x', 'y', 'z', 'old'),
    ...done(0, 2, 3),
    failed('each:1'),
    succeeded('each'),
    ended(),
  ];
  const after = [
    started([fan()]),
    fanned('y', 'z', 'w', 'new'),
    ...done(2, 3),
    failed('each:0'),
    failed('each:1'),
    succeeded('each'),
    ended(),
  ];
  const { json } = await runs({ before, after });
  const compared = await json({ check: true });
  expect(listOutcomes(compared)).toEqual([
    'each Same',
    'each:0 StillFailing',
    'each:1 Regressed',
    'each:2 Added',
    'each:3 Changed',
    'each:0 Removed',
  ]);
  expect(compared).toMatchObject({ status: 1, verdict: { steps: ['each:1'] } });
  expect(compared.steps[2]).toMatchObject({ before: { id: 'each:2', item: '"z"' }, after: { item: '"z"' } });
  expect((await json({}, 'each:0')).details).toMatchObject([{ outcome: 'StillFailing' }, { outcome: 'Removed' }]);

  const stopped = await runs({ before, after: [started([fan()]), ended('Cancelled')] });
  expect((await stopped.json()).verdict.steps).toEqual(['each', 'each:0', 'each:2', 'each:3']);
});

const prompted = (user: string) => JSON.stringify({ prompt: { system: '', user, loaded: [] }, messages: [] });
const spent = (inputTokens: number) => ({ inputTokens, outputTokens: 10, usd: inputTokens / 1000 });
const asked = (id: string, text: string, inputTokens = 100): RunEvent[] => [
  launched(id, 1),
  {
    kind: 'Checkpointed',
    step: id,
    attempt: 1,
    sequence: 1,
    payload: { text },
    usage: { model: 'm', ...spent(inputTokens) },
    warnings: [],
  },
];

it('counts a reused step at its original cost, so that reuse does not look like a saving', async () => {
  const reused = {
    run: 'before',
    step: 'a',
    attempts: 1,
    turns: 1,
    usage: spent(900),
    prompt: { text: prompted('A') },
  };
  const { json, text } = await runs({
    before: [
      started([a, b]),
      ...asked('a', prompted('A'), 900),
      succeeded('a'),
      ...asked('b', prompted('B')),
      succeeded('b'),
      ended(),
    ],
    after: [
      started([a, b]),
      result('a', { attempt: 0, reused }),
      ...asked('b', prompted('B, longer'), 150),
      succeeded('b'),
      ended(),
    ],
  });
  expect(await json()).toMatchObject({
    after: { usage: { inputTokens: 150 }, fullUsage: { inputTokens: 1050 }, steps: { reused: 1 } },
    steps: [
      { outcome: 'Same', after: { reusedFrom: 'before' } },
      { outcome: 'Changed', differs: ['prompt'] },
    ],
    warnings: [],
  });
  const { stdout } = await text();
  expect(stdout).toMatch(/^Cost +\$1\.00 +\$1\.05 +\+\$0\.05 \(\+5%\)$/m);
  expect(stdout).toMatch(/^Paid +1,020 tokens, \$1\.00 +160 tokens, \$0\.15$/m);
  expect(stdout).toMatch(/^b +Changed +Succeeded +Succeeded +\+50 \(\+45%\) +\+\$0\.05 \(\+50%\) +prompt$/m);
});

it('warns that a run which stopped early did less work', async () => {
  const { text } = await runs({
    before: [started([a]), ...asked('a', prompted('A')), succeeded('a'), ended()],
    after: [started([a]), ended('Cancelled')],
  });
  expect((await text()).stderr).toContain('not of the same work: 1 step');
});

it('compares an expired prompt by its digest', async () => {
  const log = (first: string, second: string) => [
    started([a, b]),
    ...asked('a', first),
    succeeded('a'),
    ...asked('b', second),
    succeeded('b'),
    ended(),
  ];
  const { json, text } = await runs({
    before: log(expireCheckpoint(prompted('A')), expireCheckpoint(prompted('B'))),
    after: log(prompted('A'), prompted('C')),
  });
  expect(listOutcomes(await json())).toEqual(['a Same', 'b Changed']);
  expect((await text({}, 'b')).stdout).toContain('User message\n(The text has expired in before');
  expect((await text({}, 'a')).stdout).toContain('No text differs.');
});

it('reports the result of each check', async () => {
  const checked = step('a', {
    scope: [],
    spec: { ...a.spec, reviewer: 'r' },
    work: { ...a.work, outputSchema: {}, verify: 'true' } as Step['work'],
  });
  const start = { ...started([checked]), workspace: {} };
  const checksAfter = async (...entries: RunEvent[]) => {
    const { steps } = await (await runs({ before: passing, after: [start, ...entries] })).json();
    return steps[0]?.after?.checks.map(({ name, result: how, failures }) => `${name} ${how} ${failures}`).join(', ');
  };
  expect(await checksAfter(refused('a', 'OutputInvalid', 1), refused('a', 'VerifyFailed'))).toBe(
    'outputSchema Passed 1, scope Passed 0, verify Failed 1, stubs NotReached 0, reviewer NotReached 0',
  );
  expect(await checksAfter(refused('a', 'OutOfScope'))).toMatch(/scope Failed 1, verify NotReached/);
  expect(await checksAfter(refused('a', 'ReviewRejected'))).toMatch(
    /verify Passed 0, stubs Concern 0, reviewer Failed 1$/,
  );
  expect(await checksAfter(refused('a', 'VerifyFailed', 1), doubted('a'))).toMatch(/verify Passed 1, stubs Concern/);
  expect(await checksAfter(failed('a'))).not.toMatch(/Passed|Failed/);
});

it("shows how a skill's body, settings and files changed, a shared file once, and an agent's model", async () => {
  const skill = (name: string, description: string, body: string) =>
    `---\nname: ${name}\ndescription: ${description}\n---\n${body}\n`;
  const snapshot = (word: string, files: Record<string, string | Uint8Array>) => {
    const root = scratch({
      'agent_providers/m.yaml': `agent_providers: [{id: m, type: openai, model: ${word}}]`,
      'agent_skills/_shared/rules.md': `Rules, ${word}.`,
      'agent_skills/one/SKILL.md': skill('one', `Is ${word}.`, `Be ${word}.`),
      'agent_skills/one/logo.png': Uint8Array.of(0, word.length),
      'agent_skills/two/SKILL.md': skill('two', 'Stays.', 'Stay.'),
      ...files,
    });
    return takeCatalogSnapshot(loadCatalogFolder(root), 'all');
  };
  const snapshots = {
    before: snapshot('old', {}),
    after: snapshot('newer', {
      'agent_skills/one/more.md': 'More.',
      'agent_skills/three/SKILL.md': skill('three', 'New.', 'New.'),
    }),
  };
  const log = ({ pin }: CatalogSnapshot, skills: string[]) => [
    { ...started([step('a', { spec: { ...a.spec, agent: 'm', skills } })]), pin },
  ];
  const { home, json } = await runs({
    before: log(snapshots.before, ['one', 'two']),
    after: log(snapshots.after, ['one', 'two', 'three']),
  });
  for (const [name, each] of Object.entries(snapshots))
    await new LocalRun(join(home, 'runs'), name).catalogs.write(each);
  const { skills, agents, steps } = await json();
  const told = (diffs: NamedDiffs | null) =>
    diffs?.diffs.map(({ name, hunks, notes }) =>
      [name, ...hunks.flatMap(({ lines }) => lines.filter((line) => line.startsWith('+'))), ...notes].join(' '),
    );
  expect(skills.map(({ id, change, files }) => [id, change, told(files)])).toEqual([
    [
      'one',
      'Changed',
      [
        '(body) +Be newer.',
        '(settings) +description: Is newer.',
        '../_shared/rules.md +Rules, newer.',
        'logo.png It is a binary file.',
        'more.md +More. Only the later run has it.',
      ],
    ],
    ['three', 'Added', undefined],
    ['two', 'Changed', ['../_shared/rules.md The same change as in the skill one.']],
  ]);
  expect(told(agents)).toEqual(['m +model: newer']);
  expect(steps[0]?.differs).toEqual(['definition', 'agent', 'skills']);
});

it("still names a changed skill where a run's catalog can't be read", async () => {
  const log = (version: string): RunEvent[] => {
    const start = started([step('a', { spec: { ...a.spec, skills: ['kept', 'edited'] } })]);
    const versions: [string, string][] = [
      ['kept', '1'],
      ['edited', version],
    ];
    return [{ ...start, pin: { ...start.pin, digest: version, versions } }, succeeded('a'), ended()];
  };
  expect(await (await runs({ before: log('1'), after: log('2') })).json()).toMatchObject({
    skills: [{ id: 'edited', change: 'Changed', steps: ['a'], files: null }],
    steps: [{ differs: ['skills'] }],
    warnings: [expect.stringContaining("can't be read")],
  });
});

it('lists the worst of many steps, and says how many it leaves out', async () => {
  const ids = Array.from({ length: 120 }, (_, at) => `s${at}`);
  const start = started(ids.map((id) => step(id)));
  const { text, json } = await runs({
    before: [start, ...ids.map((id) => succeeded(id)), ended()],
    after: [
      start,
      ...ids.slice(1, -1).map((id) => succeeded(id, 'new')),
      succeeded('s0'),
      failed('s119'),
      ended('Failed'),
    ],
  });
  const { stdout } = await text();
  expect(stdout).toMatch(/DIFFERS\ns119 +Regressed/);
  expect(stdout).toContain('Not listed: 79 more steps with differences and 1 step with no difference.');
  expect((await text({ all: true })).stdout).toMatch(/^s0 +Same/m);
  expect(await json({ full: true })).toMatchObject({
    details: { length: 100 },
    warnings: [expect.stringContaining('worst 100 of the 119')],
  });
});

it('refuses a step that neither run has, and a check of one step', async () => {
  const { text } = await runs({ before: passing, after: passing });
  await expect(text({}, 'nothing')).rejects.toThrow('neither has a step "nothing"');
  await expect(text({ check: true }, 'a')).rejects.toThrow('--check: is about the whole runs');
});

it('compares a rerun with its origin if only it is named, and rejects a single run that is not a rerun', async () => {
  const rerun = { ...started([a, b]), rerun: { of: 'before', from: [], confirmed: false } };
  const { home } = await runs({ before: passing, after: [rerun, failed('a'), ended('Failed')] });
  const alone = (name: string) =>
    diff(name, undefined, undefined, { local: true, check: true }, fakeTerminal({ SKILLWAVE_HOME: home }));
  expect(await alone('after')).toBe(1);
  await expect(alone('before')).rejects.toThrow('Name both runs: skillwave diff EARLIER before --local');
});
