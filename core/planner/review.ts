import { applyStepDefaults, computeWaves } from '../api/graph.ts';
import { findUnmetGates, type CatalogEntry } from '../catalog/catalog.ts';
import { getFirstEnv, type Environment } from '../environment.ts';
import { Diagnostics, InputError } from '../parse/diagnostics.ts';
import { fillInputs } from '../parse/placeholders.ts';
import { didYouMean, formatCount } from '../text.ts';
import { findPlan, MAX_PLAN_STEPS, parsePlanDraft, quoteModelText, type PlanDraft } from './draft.ts';
import type { PlannerOffer, PlanningContext } from './offer.ts';
import { isGrantedAgent, isGrantedTool, toWorkflowSteps, type GoalPlan, type PlannedStep } from './plan.ts';
import { structurePlan } from './sprints.ts';

export interface AcceptedPlan {
  plan: GoalPlan;
  warnings: string[];
  /** What is worth asking the model to mend, though the plan can run as it is. */
  improvement?: string;
}

/** A plan that can run, or the faults that the model must mend. */
export type PlanReview = AcceptedPlan | { faults: string[] };

/** Judges a planner's reply against the whole catalog. */
export function reviewPlanReply(reply: string, planning: PlanningContext, offer: PlannerOffer): PlanReview {
  const found = findPlan(reply);
  if ('fault' in found) return { faults: [found.fault] };
  try {
    return reviewDraft(parsePlanDraft(found.plan), planning, offer);
  } catch (error) {
    if (error instanceof InputError)
      return {
        faults: limitMessages(
          error.diagnostics.map(({ message }) => message),
          'fault',
        ),
      };
    throw error;
  }
}

/** Throws an `InputError` with every fault. */
function reviewDraft(draft: PlanDraft, planning: PlanningContext, offer: PlannerOffer): PlanReview {
  const unusable = findUnusableEntries(draft.steps, planning);
  const among = (name: UnusableEntry['list']): UnusableEntry[] => unusable.filter(({ list }) => list === name);
  const diagnostics = new Diagnostics(() => ({ path: 'plan' }));
  computeWaves(applyStepDefaults({ steps: draft.steps }), diagnostics);
  checkAgents(draft, planning, diagnostics);
  const refused = [
    ...rejectIfStrict('AGENTIC_STRICT_SKILL_IDS', among('skills'), planning.env),
    ...rejectIfStrict('AGENTIC_STRICT_MCP_IDS', among('mcpProviders'), planning.env),
  ];
  for (const message of refused) diagnostics.error([], message);
  diagnostics.finish();

  const pruned = pruneSkills(removeUnusableEntries(unusable, draft.steps), planning, offer);
  const { steps, warnings, improvement } = structurePlan({ ...draft, steps: pruned.steps });
  if (toWorkflowSteps(steps).length > MAX_PLAN_STEPS) {
    return { faults: [`with its gates, the plan has more than ${MAX_PLAN_STEPS} steps; join some.`] };
  }
  const dropped = unusable.map(({ message }) => `Dropped from the plan: ${message}`);
  return {
    plan: { summary: draft.summary, steps: steps.map((step) => finalizeStep(step, planning)) },
    warnings: limitMessages([...draft.warnings, ...dropped, ...pruned.warnings, ...warnings], 'warning'),
    ...(improvement !== undefined && { improvement }),
  };
}

/** A model can write any number of faults, and nobody reads more than these. */
const MAX_MESSAGES = 30;

function limitMessages(messages: readonly string[], noun: string): string[] {
  const more = messages.length - MAX_MESSAGES;
  return [
    ...messages.slice(0, MAX_MESSAGES),
    ...(more > 0 ? [`…and ${formatCount(more, `more ${noun}`)} about the plan.`] : []),
  ];
}

function checkAgents({ steps }: PlanDraft, { catalog, grants }: PlanningContext, diagnostics: Diagnostics): void {
  for (const id of new Set(steps.flatMap(({ agent }) => agent ?? []))) {
    const agent = catalog.agents.get(id);
    if (agent && !isGrantedAgent(agent, grants)) {
      const message = `the agent ${quoteModelText(id)} is a coding agent that the workflow does not grant.`;
      diagnostics.error([], `${message} Name a listed agent, or null for the default.`);
    }
    if (agent) continue;
    const hint = diagnostics.suggest(id, catalog.agents.keys()) || ' Name a listed agent, or null for the default.';
    diagnostics.error([], `the agent ${quoteModelText(id)} is not in the catalog.${hint}`);
  }
}

function rejectIfStrict(setting: string, unusable: readonly UnusableEntry[], env: Environment): string[] {
  const isStrict = /^(1|true|yes|on)$/i.test(getFirstEnv(env, setting) ?? '');
  return isStrict ? unusable.map(({ message }) => `${message} Remove it, since ${setting} is set.`) : [];
}

/**
 * Every step is told the goal. Inputs stay as `{name}`, since the step's worker fills them in one pass.
 * `{topic}` is what agentic-orchestration's planners write for the goal.
 */
function finalizeStep(
  step: PlannedStep,
  { goal, goalTemplate: writtenGoal, inputs, defaultAgent }: PlanningContext,
): PlannedStep {
  const fillTopic = (text: string): string =>
    Object.hasOwn(inputs, 'topic') ? text : fillInputs(text, { topic: writtenGoal });
  const description = fillTopic(step.description);
  const includesGoal = description.includes(writtenGoal) || description.includes(goal);
  return {
    ...step,
    agent: step.agent ?? defaultAgent,
    description: includesGoal ? description : `The overall goal: ${writtenGoal}\n\n${description}`,
    expectedOutput: step.expectedOutput && fillTopic(step.expectedOutput),
  };
}

/** Something that a plan names and can't have. */
interface UnusableEntry {
  list: 'skills' | 'mcpProviders' | 'tools';
  id: string;
  message: string;
}

/** Looking for a near name costs a pass over the catalog. */
const MAX_SUGGESTIONS = 30;

function findUnusableEntries(
  steps: readonly PlannedStep[],
  { catalog, env, grants }: PlanningContext,
): UnusableEntry[] {
  const checkEntry = (entries: ReadonlyMap<string, CatalogEntry>, id: string, at: number): string | undefined => {
    const entry = entries.get(id);
    if (!entry) return `is not in the catalog.${at < MAX_SUGGESTIONS ? didYouMean(id, entries.keys()) : ''}`;
    const lacking = findUnmetGates(entry, env);
    return lacking.length > 0 ? `is gated off: it lacks ${lacking.join(' and ')}.` : undefined;
  };
  const checkList = (
    list: UnusableEntry['list'],
    noun: string,
    check: (id: string, at: number) => string | undefined,
  ): UnusableEntry[] =>
    [...new Set(steps.flatMap((step) => step[list] ?? []))].flatMap((id, at) => {
      const reason = check(id, at);
      return reason ? [{ list, id, message: `the ${noun} ${quoteModelText(id)} ${reason}` }] : [];
    });
  return [
    ...checkList('skills', 'skill', (id, at) =>
      catalog.skills.get(id)?.modelInvocable === false
        ? 'has disable-model-invocation, so only a person may choose it.'
        : checkEntry(catalog.skills, id, at),
    ),
    ...checkList('mcpProviders', 'MCP server', (id, at) => checkEntry(catalog.mcpServers, id, at)),
    ...checkList('tools', 'tool', (id, at) =>
      !isGrantedTool(id, grants)
        ? 'is not granted: spec.defaults.tools does not name it.'
        : checkEntry(catalog.tools, id, at),
    ),
  ];
}

/** The planner never sees the Workflow's defaults, so a list that ends up empty must not switch them off. */
function removeUnusableEntries(unusable: readonly UnusableEntry[], steps: readonly PlannedStep[]): PlannedStep[] {
  const dropped = new Set(unusable.map(({ list, id }) => `${list} ${id}`));
  return steps.map((step) => {
    const kept = (list: UnusableEntry['list']): string[] | undefined => {
      const ids = step[list]?.filter((id) => !dropped.has(`${list} ${id}`));
      return ids?.length ? ids : undefined;
    };
    return { ...step, skills: kept('skills'), mcpProviders: kept('mcpProviders'), tools: kept('tools') };
  });
}

export interface PrunedSteps {
  steps: PlannedStep[];
  warnings: string[];
}

/** Takes from a plan the skills that have nothing to do with the goal, and adds those that fit if none remains. */
function pruneSkills(planned: readonly PlannedStep[], planning: PlanningContext, offer: PlannerOffer): PrunedSteps {
  const { goal, catalog, router } = planning;
  const fitsGoal = new Set(offer.matches.map(({ id }) => id));
  const nearGoal = router.related(goal);
  const warnings: string[] = [];

  const steps = planned.map((step) => {
    const unmatched = (step.skills ?? []).filter((id) => !fitsGoal.has(id));
    const nearStep = unmatched.length > 0 ? router.related(step.description) : new Set();
    // An author's keywords say which goals a skill is for. Without them, the planner's judgement gets more trust.
    const pruned = unmatched.filter((id) => {
      const hasKeywords = Boolean(catalog.skills.get(id)?.keywords.length);
      if (!hasKeywords && (nearGoal.has(id) || nearStep.has(id))) return false;
      const why = hasKeywords ? 'its keywords miss the goal' : 'it has nothing in common with the goal or the step';
      warnings.push(`The skill "${id}" was pruned from the planned step "${step.id}": ${why}.`);
      return true;
    });
    return withSkills(
      step,
      (step.skills ?? []).filter((id) => !pruned.includes(id)),
    );
  });
  if (steps.some(({ skills }) => skills)) return { steps, warnings };
  const added = addMatchingSkills(steps, planning, offer);
  return { steps: added.steps, warnings: [...warnings, ...added.warnings] };
}

/** Each goes to the steps that touch its subject, or to all where none does. */
function addMatchingSkills(
  steps: readonly PlannedStep[],
  { goal, router }: PlanningContext,
  offer: PlannerOffer,
): PrunedSteps {
  const usable = new Set(offer.matches.map(({ id }) => id));
  const matches = router.choose(goal).filter(({ id }) => usable.has(id));
  if (matches.length === 0) return { steps: [...steps], warnings: [] };

  const subjects = steps.map((step) => ({ step, related: router.related(step.description) }));
  const additions = matches.map((match) => {
    const touching = subjects.filter(({ related }) => related.has(match.id)).map(({ step }) => step);
    return { ...match, to: new Set(touching.length > 0 ? touching : steps) };
  });
  return {
    steps: steps.map((step) =>
      withSkills(
        step,
        additions.filter(({ to }) => to.has(step)).map(({ id }) => id),
      ),
    ),
    warnings: additions.map(({ id, why, to }) => {
      const where = to.size === steps.length ? 'every step' : Array.from(to, (step) => `"${step.id}"`).join(', ');
      return `The plan had no skill, so "${id}" was added to ${where}: ${why}.`;
    }),
  };
}

/** The planner never sees the Workflow's default skills, so its empty list must not switch them off. */
function withSkills(step: PlannedStep, skills: string[]): PlannedStep {
  return { ...step, skills: skills.length > 0 ? skills : undefined };
}
