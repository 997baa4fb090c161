import { describe, expect, it } from 'vitest';
import { expandPlan } from '../../tests/support/expand.ts';
import { expandText, manifestText, catchInputError } from '../../tests/support/workflow.ts';
import { fillInputs } from '../parse/placeholders.ts';
import { printManifest } from '../parse/yaml.ts';
import { planToWorkflow } from './expand.ts';

const plan = JSON.stringify({
  summary: 'Review, then release.',
  steps: [
    { id: 'review', dependsOn: [], description: 'Review {topic} for {customer}.' },
    { id: 'ship', dependsOn: ['review'], agent: 'echo', description: 'Ship.', skills: ['release_process'] },
  ],
});
const goal = (spec: object) => expandText(manifestText({ goal: 'Ship {anything}.', ...spec }));
const expand = ({ spec, pinned, snapshot }: ReturnType<typeof goal>, output = plan) =>
  expandPlan(spec, output, pinned, snapshot.pin.digest);

describe('a goal', () => {
  it('is one step that plans, with the whole catalog under spec.model', () => {
    const { steps, pinned } = goal({ model: 'openai/big' });
    expect(steps).toMatchObject([
      {
        spec: { id: '_plan', agent: '_model' },
        work: { kind: 'plan', goal: 'Ship {anything}.', defaultAgent: '_model' },
      },
    ]);
    expect([...pinned.skills.keys()]).toEqual(['pr_review', 'release_process']);
    expect([...pinned.agents.values()].map(({ model }) => model)).toEqual(['big', 'big']);
  });

  it('is planned by spec.planner, else by the default agent', () => {
    const spec = { agents: [{ id: 'boss' }, { id: 'hand' }], defaults: { agent: 'hand' } };
    expect(goal(spec).steps[0]?.spec.agent).toBe('hand');
    expect(goal({ ...spec, planner: 'boss' }).steps).toMatchObject([
      { spec: { agent: 'boss' }, work: { defaultAgent: 'hand' } },
    ]);
  });

  it.each([
    [{}, 'the goal has no agent to plan it'],
    [{ planner: 'ghost' }, 'spec.planner names the agent "ghost"'],
    [{ model: 'openai/big', defaults: { skills: ['ghost'] } }, 'spec.defaults names the skill "ghost"'],
  ])('is refused before any planning with %j', (spec, message) => {
    expect(catchInputError(() => goal(spec))).toContain(message);
  });
});

describe('a plan', () => {
  const spec = { model: 'openai/big', inputs: { topic: 'tea' }, defaults: { skills: ['pr_review'], retries: 7 } };

  it('expands after the planning step, under the defaults', () => {
    const run = goal(spec);
    const catalog = run.snapshot.pin.digest;
    expect(expand(run).steps).toMatchObject([
      {
        spec: { catalog, agent: '_model', skills: ['pr_review'] },
        work: { routed: [] },
        dependsOn: ['_plan'],
        wave: 2,
        retries: 7,
      },
      {
        spec: { catalog, agent: 'echo', skills: ['release_process'] },
        work: { routed: [{ id: 'release_process', why: 'chosen by the planner' }] },
        dependsOn: ['review'],
        wave: 3,
      },
    ]);
  });

  it.each([
    [[{ id: 'a', dependsOn: ['a'] }], 'plan.steps[0].dependsOn[0]: step "a" depends on itself'],
    [[{ id: '_plan' }], 'plan.steps[0].id: "_plan" is not valid'],
    [[{ id: 'a', skills: ['ghost'] }], 'names the skill "ghost"'],
    [[{ id: 'a', baseUrl: 'http://one.test' }], 'unknown field "baseUrl"'],
    [Array.from({ length: 5000 }, (_, at) => ({ id: `s${at}` })), 'the limit of 5,000 steps a run'],
  ])('is checked again before it is committed (%#)', (steps, message) => {
    const output = JSON.stringify({ steps: steps.map((step) => ({ dependsOn: [], description: 'Work.', ...step })) });
    expect(catchInputError(() => expand(goal(spec), output))).toContain(message);
  });

  it.each([spec, { inputs: spec.inputs, agents: [{ id: 'boss' }], planner: 'boss' }])(
    'prints as a Workflow that runs the same steps, its braces included (%#)',
    (given) => {
      const run = goal(given);
      const again = expandText(printManifest(planToWorkflow('shipping', run.spec, plan)));
      const uses = ({ steps }: Pick<typeof again, 'steps'>) =>
        steps.map(({ spec: { id, agent, skills }, retries }) => [id, agent, skills, retries]);
      expect(uses(again)).toEqual(uses(expand(run)));
      expect(fillInputs(again.spec.steps?.[0]?.description ?? '', again.inputs)).toBe('Review tea for {customer}.');
    },
  );
});
