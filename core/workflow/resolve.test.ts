import { describe, expect, it } from 'vitest';
import { expandPlan } from '../../tests/support/expand.ts';
import { expandText, manifestText, catchInputError } from '../../tests/support/workflow.ts';
import { fillInputs, findMissingItemFields, withItemInput } from '../parse/placeholders.ts';

const run = (spec: object) => expandText(manifestText(spec));
const task = (fields: object = {}) => ({ id: 'a', agent: 'echo', description: 'Work.', ...fields });
const fan = (fields: object = {}) => task({ forEach: '[1]', description: 'Do {item} and {item.a.0}.', ...fields });

describe('an approval', () => {
  it('can be a step by itself, with its inputs filled, ignoring defaults meant for workers', () => {
    const defaults = { agent: 'echo', tools: ['shell'], skills: ['pr_review'], verify: 'true', reviewer: 'echo' };
    const steps = [{ id: 'ok', approval: 'Ship {v}?\n' }, task()];
    const made = run({ inputs: { v: '{v2}' }, defaults, steps });
    expect(made.steps[0]).toMatchObject({ work: { kind: 'approval' }, approval: 'Ship {v2}?' });
    expect(made.steps[0]).not.toHaveProperty('toolContainer');
    expect({ ...made.steps[0]?.spec, catalog: '' }).toEqual({
      id: 'ok',
      catalog: '',
      skills: [],
      skillsOnDemand: [],
      mcpProviders: [],
      tools: [],
    });
    expect(made.warnings).toEqual([]);
  });

  it('can precede an agent or a script', () => {
    const { steps } = run({ defaults: { approval: 'Go?' }, steps: [task(), { id: 'b', run: 'x' }] });
    expect(steps.map(({ work, approval }) => `${work.kind} ${approval}`)).toEqual(['agent Go?', 'script Go?']);
  });

  it('says that it has no time limit of its own', () => {
    const { warnings } = run({ steps: [{ id: 'ok', approval: 'Go?', timeout: '1h' }] });
    expect(warnings).toEqual([
      expect.stringContaining('timeout has no effect on step "ok", which is done by a person'),
    ]);
  });
});

describe('an item', () => {
  it("stays a placeholder in a fan's texts, for the worker to fill", () => {
    const { steps, warnings } = run({ steps: [fan({ maxFailedItems: 2, onFailure: 'Ask' })] });
    expect(steps[0]).toMatchObject({
      work: { description: 'Do {item} and {item.a.0}.' },
      maxFailedItems: 2,
      onFailure: 'Ask',
    });
    expect(warnings).toEqual([]);
  });

  it('may be in a default that only fans inherit', () => {
    const steps = [fan(), { id: 'b', run: 'x' }, { id: 'ok', approval: 'Go?' }];
    expect(run({ defaults: { expectedOutput: 'On {item}.' }, steps }).warnings).toEqual([]);
  });

  it('is filled in one pass, whole or by its fields', () => {
    const inputs = withItemInput({ topic: 'T' }, '{"a":["{topic}",null],"b-c":{"d":1}}');
    const text = '{topic} {item.a.0} {item.a.1} {item.b-c} {{item.a}} {item.constructor} {item.a.length}';
    expect(fillInputs(text, inputs)).toBe('T {topic} null {"d":1} {{item.a}} {item.constructor} {item.a.length}');
    expect(findMissingItemFields(text, inputs)).toEqual(['item.constructor', 'item.a.length']);
    expect(fillInputs('{item}', withItemInput({}, '"a \\"b\\""'))).toBe('a "b"');
  });

  it('is an ordinary input where nothing fans out', () => {
    expect(run({ inputs: { item: 'x' }, steps: [task({ description: '{item}' })] }).inputs).toEqual({ item: 'x' });
  });

  it.each([
    [{ id: 'a', forEach: '[1]', run: 'echo {item}' }, 'Read the field item of the JSON file $SKILLWAVE_CONTEXT'],
    [task({ description: 'On {item.path}.' }), '{item.path} stays as text'],
  ])('gets a warning in %j', (step, message) => {
    expect(run({ steps: [step] }).warnings).toEqual([expect.stringContaining(message)]);
  });
});

it.each([
  [{ steps: [task({ description: 'Do {item}.' })] }, 'only the task of a step with forEach has an item'],
  [{ steps: [fan({ approval: 'Do {item}?' })] }, 'an approval is asked once, for all the items'],
  [{ defaults: { expectedOutput: '{item}' }, steps: [fan(), task({ id: 'b' })] }, 'spec.defaults uses {item}'],
  [{ inputs: { item: 'x' }, steps: [fan()] }, 'the input "item" has the name that forEach gives its items'],
  [{ steps: [task({ maxFailedItems: 1 })] }, 'has maxFailedItems without forEach'],
  [{ steps: [{ id: 'a', approval: 'Go?', forEach: '[1]' }] }, 'no work to do for each item'],
  [{ steps: [{ id: 'a', approval: 'Ship {version}?' }] }, 'the input "version", which is missing'],
  [{ steps: [{ id: 'a', approval: 'Go?', agent: 'echo' }] }, 'has no description'],
  [{ steps: [task({ onFailure: 'continue' })] }, 'Did you mean "Continue"?'],
  [{ goal: 'Win.', planner: 'echo', defaults: { when: 'steps.a.output == ""' } }, 'which is not a step'],
])('refuses %j', (spec, message) => {
  expect(catchInputError(() => run(spec))).toContain(message);
});

it('applies default conditions and approvals to planned steps, but not to system steps', () => {
  const defaults = {
    agent: 'echo',
    when: 'true',
    forEach: '[1]',
    approval: 'Go?',
    onFailure: 'Continue',
    stallTimeout: '9s',
  };
  const made = run({ goal: 'Win.', defaults, workspace: { git: { url: 'https://git.test/a.git' } } });
  const plan = JSON.stringify({ summary: '', steps: [{ id: 'a', description: 'Do {item}.', dependsOn: [] }] });
  const steps = [...made.steps, ...expandPlan(made.spec, plan, made.pinned, made.snapshot.pin.digest).steps];
  const gates = steps.map((step) => [step.spec.id, ...Object.keys(defaults).filter((name) => name in step)].join(' '));
  expect(gates).toEqual(['_checkout', '_plan', 'a when forEach approval onFailure', '_patch']);
  expect(steps.map(({ stallTimeoutMs }) => stallTimeoutMs)).toEqual([9000, 9000, 9000, 9000]);
});

it('collects run-wide settings in the policy', () => {
  const { policy } = run({ timeout: '4h', budget: { usd: 2 }, pods: 'Shared', steps: [task()] });
  expect(policy).toEqual({ timeoutMs: 14_400_000, budget: { usd: 2 }, pods: 'Shared' });
  expect(run({ pods: 'PerStep', steps: [task()] }).policy).toBeUndefined();
});
