import { expect, it } from 'vitest';
import { define, expandText, manifestText, catchInputError } from '../../../tests/support/workflow.ts';

const step = (description: string, fields = {}) => ({ agent_provider_id: 'echo', description, ...fields });
const json = (plan: object) => JSON.stringify(plan, undefined, '\t');
const descriptions = ({ spec }: { spec: { steps?: { description?: string }[] } }) =>
  spec.steps?.map((each) => each.description);

it('numbers and chains the steps, and uses the top-level skills as defaults', () => {
  const { steps, warnings } = expandText(
    json({
      plan_summary: 'Three things.',
      skill_ids: ['pr_review'],
      mcp_provider_ids: [],
      steps: [
        step('One.', { rationale: 'First.', expected_output: 'Notes.' }),
        { provider_id: 'echo', description: 'Two.', skill_ids: ['release_process'] },
        step('Three.', { skill_ids: [], mcp_provider_ids: null }),
      ],
    }),
  );
  expect(warnings).toEqual([]);
  expect(steps).toMatchObject([
    { spec: { id: 'step_1', skills: ['pr_review'] }, dependsOn: [], work: { expectedOutput: 'Notes.' } },
    { spec: { id: 'step_2', agent: 'echo', skills: ['release_process'] }, dependsOn: ['step_1'] },
    { spec: { id: 'step_3', skills: [] }, dependsOn: ['step_2'], work: { dependencyOutputs: 'Previous' } },
  ]);
});

it('branches by id and depends_on, and passes every output whole to a join', () => {
  const plan = [step('A.', { id: 'a' }), step('B.', { depends_on: [] }), step('C.', { depends_on: ['a', 'step_2'] })];
  expect(expandText(json({ steps: plan })).steps).toMatchObject([
    { wave: 1 },
    { wave: 1 },
    { wave: 2, dependsOn: ['a', 'step_2'], work: { dependencyOutputs: 'Whole' } },
  ]);
});

it('prepends the topic, if there is one, to a description that lacks it', () => {
  const plan = json({ steps: [step('Sum up.'), step('Study {topic}.')] });
  const withTopic = ['{topic}\n\nSum up.', 'Study {topic}.'];
  expect(descriptions(define(plan, { inputs: { topic: 'tea' } }).manifest)).toEqual(withTopic);
  expect(descriptions(expandText(manifestText({ source: plan, inputs: { topic: 'tea' } })))).toEqual(withTopic);
  expect(descriptions(define(plan).manifest)).toEqual(['Sum up.', 'Study {topic}.']);
});

it.each([
  [{ steps: [step('Study {topic}.')] }, /^w.yaml:5:19: step "step_1" uses the input "topic".*--input topic=/],
  [{ steps: [step('A.', { skill_ids: ['ghost'] })] }, /^w.yaml:7:5: step "step_1" names the skill "ghost"/],
  [{ steps: [step('A.', { depends_on: ['ghost'] })] }, /^w.yaml:7:5: step "step_1" depends on "ghost"/],
  [{ steps: [step('A.', { id: 'step_2' }), step('B.')] }, /two steps have the id "step_2"/],
  [{ mcp_provider_ids: ['fetch'], steps: [step('A.')] }, /names the MCP server "fetch"/],
  [{ steps: [] }, /steps is not valid: it is empty/],
  [{ tasks: [{ id: 'a', agent_provider_id: 'echo', description: 'A.' }] }, /the root key "workflow" is missing/],
  [{ steps: [{ id: 'a', description: 'A.', dependsOn: [] }] }, /the spec of a Workflow alone/],
  [{ tasks: [], task_sequence: [] }, /the root key "workflow" is missing/],
  [[1, 2], /this is not a workflow/],
])('refuses %j', (plan, message) => {
  expect(catchInputError(() => expandText(json(plan)))).toMatch(message);
});
