import fc from 'fast-check';
import { expect, it } from 'vitest';
import { expandPlan } from '../../tests/support/expand.ts';
import { mutatedDocuments, propertyOptions, mutatedTexts } from '../../tests/support/mutations.ts';
import { expandText, manifestText } from '../../tests/support/workflow.ts';
import { createSkillRouter } from '../routing/router.ts';
import { buildPlannerOffer, type PlanningContext } from './offer.ts';
import { NO_GRANTS } from './plan.ts';
import { reviewPlanReply } from './review.ts';

const VALID = {
  plan_summary: 'A release in two sprints',
  complexity: 'complex',
  skill_ids: ['release_process'],
  steps: [
    { id: 'design', kind: 'plan', depends_on: [], description: 'Plan {topic}.', complexity: 'medium', run: 'true' },
    { id: 'notes', agent_provider_id: 'lead', description: 'Write.', tool_ids: ['shell'], mcp_provider_ids: ['x'] },
    { id: 'check', kind: 'gate', depends_on: ['notes'], description: 'Check.', expected_output: 'A verdict.' },
    { provider_id: null, kind: 'build', description: 'Tag.', skill_ids: [], rationale: 'So.', verify: 'true' },
    { id: 'last', kind: 'review', description: 'Review.', skill_ids: ['pr_review'], image: 'mine' },
  ],
};

const text = JSON.stringify(VALID);

/** A reply yields errors or a plan. The controller accepts every such plan, and finds no commands in it. */
function collectOutcomes(replies: fc.Arbitrary<string>, runs = propertyOptions) {
  const goal = 'cut a patch release';
  const agents = [{ id: 'lead', type: 'openai' }];
  const { spec, pinned: catalog } = expandText(manifestText({ goal, agents, planner: 'lead' }));
  const planning: PlanningContext = {
    goal,
    goalTemplate: goal,
    inputs: {},
    catalog,
    router: createSkillRouter(catalog),
    env: {},
    planner: catalog.agents.get('lead')!,
    defaultAgent: 'lead',
    grants: NO_GRANTS,
  };
  const offer = buildPlannerOffer(planning);
  const outcomes = new Set<string>();
  fc.assert(
    fc.property(replies, (reply) => {
      const verdict = reviewPlanReply(reply, planning, offer);
      outcomes.add('plan' in verdict ? 'plan' : 'errors');
      if ('errors' in verdict) return verdict.errors.length > 0;
      const { steps } = expandPlan(spec, JSON.stringify(verdict.plan), catalog, 'digest');
      expect(steps.filter(({ work, toolContainer }) => work.kind === 'script' || toolContainer)).toEqual([]);
      return true;
    }),
    runs,
  );
  return [...outcomes].sort();
}

const slow = { timeout: 600_000 };
const MARKS = ['<think>', '</think>', '```json\n', '{"steps":', '{"', '\\"', '{}'];

it('returns a runnable plan or errors for a plan with random parts changed', slow, () => {
  expect(collectOutcomes(mutatedDocuments(VALID).map((value) => JSON.stringify(value)))).toEqual(['errors', 'plan']);
});

it('returns a runnable plan or errors for a plan with random typos', slow, () => {
  expect(collectOutcomes(mutatedTexts(text, MARKS))).toEqual(['errors', 'plan']);
});

it('returns a runnable plan or errors for arbitrary replies', slow, () => {
  const piece = fc.oneof(fc.constantFrom(...MARKS, '}', '"'), fc.string({ unit: 'binary' }), fc.json());
  const steps = fc.jsonValue().map((value) => JSON.stringify({ steps: value }));
  expect(
    collectOutcomes(
      fc.oneof(
        fc.array(piece).map((pieces) => pieces.join('')),
        steps,
      ),
    ),
  ).toContain('errors');
});

it('finds a valid plan within any prose that does not start a JSON value', slow, () => {
  const prose = fc
    .string()
    .filter((words) => !/<\/?think|[{[]\s*(?:["'[{/]|$|[\w$]+\s*:)|["']\s*:|^\s*\[/i.test(words));
  expect(collectOutcomes(fc.tuple(prose, prose).map(([before, after]) => `${before}\n${text}\n${after}`))).toEqual([
    'plan',
  ]);
});

it('returns a runnable plan or errors for nesting that would overflow the stack', () => {
  const deep = `${'['.repeat(50_000)}${']'.repeat(50_000)}`;
  const replies = ['"So."', '"medium"', '["notes"]', '"Write."', '"true"'].map((part) => text.replace(part, deep));
  const outcomes = replies.flatMap((reply) => collectOutcomes(fc.constant(reply), { numRuns: 1 }));
  expect(outcomes).toEqual(['plan', 'plan', 'errors', 'errors', 'plan']);
});
