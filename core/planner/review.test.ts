import { describe, expect, it } from 'vitest';
import { loadTestCatalog, providerFile, skillEntryFile, skillMdFile } from '../../tests/support/skills.ts';
import { limits } from '../limits.ts';
import { createSkillRouter } from '../routing/router.ts';
import { buildPlannerOffer, type PlanningContext } from './offer.ts';
import { NO_GRANTS } from './plan.ts';
import { reviewPlanReply } from './review.ts';

const GOAL = 'cut a patch release';

function review(written: object, changes: Partial<PlanningContext> = {}) {
  const catalog = loadTestCatalog(
    providerFile('lead'),
    providerFile('writer'),
    skillEntryFile('release_process', { description: 'Ships a version.', user_goal_keywords: ['release'] }),
    skillEntryFile('pr_review', { description: 'Reads a diff.', user_goal_keywords: ['review'] }),
    skillEntryFile('signing', { description: 'Signs.', user_goal_keywords: ['release'], required_env: ['GPG_KEY'] }),
    skillMdFile('changelog', 'Writes a changelog.'),
    skillMdFile('manual', 'Releases by hand.', '', { 'disable-model-invocation': true }),
  );
  const goal = changes.goal ?? GOAL;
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
    ...changes,
  };
  return reviewPlanReply(JSON.stringify(written), planning, buildPlannerOffer(planning));
}

function accepted(...given: Parameters<typeof review>) {
  const verdict = review(...given);
  if ('errors' in verdict) throw new Error(verdict.errors.join('\n'));
  return { steps: verdict.plan.steps, warnings: verdict.warnings };
}

const step = (fields: object = {}) => ({ description: 'Do it.', ...fields });

describe('parsing', () => {
  it('parses the simple form: sequential steps, with the top-level skills as defaults', () => {
    const { steps, warnings } = accepted({
      skill_ids: ['release_process'],
      steps: [step({ provider_id: 'writer', rationale: 'Because.' }), step({ skill_ids: [] })],
    });
    expect(steps).toMatchObject([
      { id: 'step_1', dependsOn: [], agent: 'writer', skills: ['release_process'] },
      { id: 'step_2', dependsOn: ['step_1'], agent: 'lead', skills: undefined },
    ]);
    expect(warnings).toEqual([]);
  });

  it('parses branches, with numeric ids and null values', () => {
    const { steps } = accepted({
      steps: [
        step({ id: 1, depends_on: null, agent_provider_id: null, complexity: 'Medium' }),
        step({ id: 2, depends_on: [] }),
        step({ id: 'join', depends_on: [1, 2, 2] }),
        step({ id: 'end', depends_on: 'join' }),
      ],
    });
    expect(steps.map(({ dependsOn }) => dependsOn)).toEqual([[], [], ['1', '2'], ['join']]);
    expect(steps[0]).toMatchObject({ agent: 'lead', complexity: 'medium' });
  });

  it('drops fields that are not catalog ids, with a warning', () => {
    const { steps, warnings } = accepted({
      agents: [{ id: 'mine', baseUrl: 'elsewhere' }],
      steps: [step({ run: 'echo planted', image: 'planted', complexity: 'huge', skill_ids: ['release_process'] })],
    });
    expect(JSON.stringify(steps)).not.toMatch(/planted|huge/);
    expect(warnings).toEqual([
      'The plan may name only catalog ids, so these fields were dropped: "agents".',
      'The planned step "step_1" may name only catalog ids, so these fields were dropped: "run", "image".',
      'The planned step "step_1" has the unknown complexity "huge"; it will be estimated.',
    ]);
  });

  it.each([
    ['no steps', [], 'it is empty'],
    ['no description', [{ id: 'a' }], 'steps[0].description is missing'],
    ["the planning step's id", [step({ id: '_plan' })], 'start an id with a letter'],
    ['an unknown agent', [step({ agent_provider_id: 'writter' })], 'Did you mean "writer"?'],
    ['a repeated id', [step({ id: 'a' }), step({ id: 'a', depends_on: [] })], 'two steps have the id "a"'],
    ['an unknown dependency', [step({ depends_on: ['ghost'] })], 'depends on "ghost", which is no step'],
    ['a cycle', [step({ id: 'a', depends_on: ['b'] }), step({ id: 'b' })], 'a → b → a'],
    ['too many steps', Array.from({ length: limits.steps }, () => step()), 'at most 4999 steps'],
  ])('refuses a plan with %s', (_, steps, error) => {
    expect(review({ steps })).toEqual({ errors: [expect.stringContaining(error)] });
  });

  it('caps the warnings and counts the rest', () => {
    const { warnings } = accepted({ steps: [step({ skill_ids: Array.from({ length: 99 }, (_, n) => `x${n}`) })] });
    expect(warnings.slice(30)).toEqual(['…and 70 more warnings about the plan.']);
  });
});

describe('ids that the plan cannot use', () => {
  const written = {
    mcp_provider_ids: ['search'],
    steps: [step({ skill_ids: ['release_process', 'release_proces', 'signing', 'manual'] })],
  };

  it('drops each with its reason', () => {
    const { steps, warnings } = accepted(written);
    expect(steps[0]?.skills).toEqual(['release_process']);
    expect(warnings).toEqual([
      'Dropped from the plan: the skill "release_proces" is not in the catalog. Did you mean "release_process"?',
      'Dropped from the plan: the skill "signing" is gated off: it lacks the variable GPG_KEY.',
      'Dropped from the plan: the skill "manual" has disable-model-invocation, so only a person may choose it.',
      'Dropped from the plan: the MCP server "search" is not in the catalog.',
    ]);
  });

  it('keeps a gated skill once its variable is set', () => {
    expect(accepted(written, { env: { GPG_KEY: 'k' } }).steps[0]?.skills).toEqual(['release_process', 'signing']);
  });

  it.each([
    ['AGENTIC_STRICT_SKILL_IDS', 3],
    ['AGENTIC_STRICT_MCP_IDS', 1],
  ])('refuses them under %s', (name, errors) => {
    expect(review(written, { env: { [name]: '1' } })).toEqual({
      errors: Array(errors).fill(expect.stringContaining(name)),
    });
    expect(review(written, { env: { [name]: '0' } })).toHaveProperty('plan');
  });
});

describe('pruning', () => {
  it('prunes a skill whose keywords miss the goal', () => {
    const { steps, warnings } = accepted({ steps: [step({ skill_ids: ['pr_review', 'release_process'] })] });
    expect(steps[0]?.skills).toEqual(['release_process']);
    expect(warnings).toEqual([
      'The skill "pr_review" was pruned from the planned step "step_1": its keywords miss the goal.',
    ]);
  });

  it('keeps a skill without keywords only in the step related to it', () => {
    const { steps } = accepted({ skill_ids: ['changelog'], steps: [{ description: 'Update the changelog.' }, step()] });
    expect(steps.map(({ skills }) => skills)).toEqual([['changelog'], undefined]);
  });

  it('adds usable matching skills if none remains', () => {
    const { steps, warnings } = accepted({ steps: [step({ skill_ids: ['pr_review'] }), step()] });
    expect(steps.map(({ skills }) => skills)).toEqual([['release_process'], ['release_process']]);
    expect(warnings[1]).toMatch(/^The plan had no skill, so "release_process" was added to every step: /);
  });

  it('adds a skill only to the steps related to it', () => {
    const { steps } = accepted({ steps: [step(), { description: 'Tag the release.' }] });
    expect(steps.map(({ skills }) => skills)).toEqual([undefined, ['release_process']]);
  });

  it('adds nothing where nothing fits', () => {
    expect(accepted({ steps: [step()] }, { goal: 'bake bread' })).toMatchObject({
      steps: [{ skills: undefined }],
      warnings: [],
    });
  });
});

describe('adding the goal to each step', () => {
  const finalDescription = (description: string, changes?: Partial<PlanningContext>) =>
    accepted({ steps: [{ description }] }, changes).steps[0]?.description;

  it('puts it before a description that lacks it, and in place of {topic}', () => {
    expect(finalDescription('Tag it.')).toBe(`The overall goal: ${GOAL}\n\nTag it.`);
    expect(finalDescription('Now {topic}.')).toBe(`Now ${GOAL}.`);
    expect(finalDescription(`Please ${GOAL}.`)).toBe(`Please ${GOAL}.`);
  });

  it("leaves inputs for the step's worker to fill, once", () => {
    const changes = { goal: 'release {x}', goalTemplate: 'release {topic}', inputs: { topic: '{x}', x: 'wrong' } };
    expect(finalDescription('Tag {topic}.', changes)).toBe('The overall goal: release {topic}\n\nTag {topic}.');
  });
});
