import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { define, expandText, catchInputError } from '../../../tests/support/workflow.ts';

const agent = (id: string, may?: unknown) => ({ id, type: 'openai', allow_delegation: may });
const panel = (agents: object[], doers = ['chair', 'expert'], process = 'Hierarchical') =>
  stringify({
    workflow: {
      process,
      agent_providers: agents,
      tasks: doers.map((id) => ({ id, agent_provider_id: id, description: 'Decide.' })),
    },
  });

it.each([true, 'yes', 'On', 1])('lets the agent whose allow_delegation is %j delegate to the others', (may) => {
  const { steps, warnings } = expandText(panel([agent('expert', 'no'), agent('chair', may), agent('critic')]));
  expect(steps.map(({ spec }) => [spec.tools, spec.delegates ?? []])).toEqual([
    [['delegate'], ['expert', 'critic']],
    [[], []],
  ]);
  expect(warnings).toEqual([]);
});

it('pins the agents that only a delegation reaches', () => {
  const { pinned } = expandText(panel([agent('chair', true), agent('critic')], ['chair']));
  expect([...pinned.agents.keys()].sort()).toEqual(['chair', 'critic']);
});

it.each([
  ['nobody may delegate', panel([agent('chair', 'off'), agent('expert')]), 'needs a task whose agent may delegate'],
  ['who may has no task', panel([agent('chair', true), agent('expert')], ['expert']), 'needs a task whose agent'],
  ["the agents are the catalog's", panel([], ['echo']), 'List that agent under agent_providers'],
  ['there is nobody to delegate to', panel([agent('chair', true)], ['chair']), '"chair" is alone'],
  ['the permission is unclear', panel([agent('chair', true), agent('expert', 'maybe')]), 'must be true or false'],
])('refuses a hierarchical process where %s', (_, text, message) => {
  expect(catchInputError(() => define(text))).toContain(message);
});

it('gives no agent the delegate tool in a sequential process', () => {
  const { definition } = define(panel([agent('chair', true), agent('expert', 'no')], ['chair'], 'sequential'));
  expect(definition.spec.steps?.[0]).not.toHaveProperty('tools');
  expect(definition.warnings).toMatchObject([{ message: expect.stringContaining('agent "chair" does its tasks') }]);
});
