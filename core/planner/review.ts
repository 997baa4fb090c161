// Validates a planner's reply against the catalog, and repairs what needs no second model call.
import { applyStepDefaults, computeWaves } from '../api/graph.ts';
import { findUnmetGates } from '../catalog/catalog.ts';
import { getFirstEnv } from '../environment.ts';
import { Diagnostics, InputError } from '../parse/diagnostics.ts';
import { fillInputs } from '../parse/placeholders.ts';
import { didYouMean, formatCount } from '../text.ts';
import { findPlan, MAX_PLAN_STEPS, parsePlanDraft, quoteModelText, type PlanDraft } from './draft.ts';
import type { PlannerOffer, PlanningContext } from './offer.ts';
import { isGrantedAgent, isGrantedTool, toWorkflowSteps, type GoalPlan, type PlannedStep } from './plan.ts';
import { structurePlan } from './sprints.ts';

interface AcceptedPlan {
  plan: GoalPlan;
  warnings: string[];
  /** Something worth asking the model to fix, although the plan can run as it is. */
  improvement?: string;
}

/** A plan that can run, or the errors that the model must fix. */
export type PlanReview = AcceptedPlan | { errors: string[] };

/** Validates a planner's reply against the whole catalog. */
export function reviewPlanReply(reply: string, planning: PlanningContext, offer: PlannerOffer): PlanReview {
  const found = findPlan(reply);
  if ('error' in found) return { errors: [found.error] };
  try {
    return reviewDraft(parsePlanDraft(found.plan), planning, offer);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const messages = error.diagnostics.map(({ message }) => message);
    return { errors: limitMessages(messages, 'fault') };
  }
}

/** The variables that make an unusable id an error. Without them it is dropped with a warning. */
const STRICT_SETTINGS = [
  { setting: 'AGENTIC_STRICT_SKILL_IDS', list: 'skills' },
  { setting: 'AGENTIC_STRICT_MCP_IDS', list: 'mcpProviders' },
];

/** Throws an `InputError` that lists every error. */
function reviewDraft(draft: PlanDraft, planning: PlanningContext, offer: PlannerOffer): PlanReview {
  const unusable = findUnusableEntries(draft.steps, planning);

  const diagnostics = new Diagnostics(() => ({ path: 'plan' }));
  computeWaves(applyStepDefaults({ steps: draft.steps }), diagnostics);
  checkAgents(draft, planning, diagnostics);
  for (const { setting, list } of STRICT_SETTINGS) {
    if (!/^(1|true|yes|on)$/i.test(getFirstEnv(planning.env, setting) ?? '')) continue;
    for (const entry of unusable) {
      if (entry.list === list) diagnostics.error([], `${entry.message} Remove it, since ${setting} is set.`);
    }
  }
  diagnostics.finish();

  const pruned = pruneSkills(removeUnusableEntries(unusable, draft.steps), planning, offer);
  const { steps, warnings, improvement } = structurePlan({ ...draft, steps: pruned.steps });
  if (toWorkflowSteps(steps).length > MAX_PLAN_STEPS) {
    return { errors: [`with its gates, the plan has more than ${MAX_PLAN_STEPS} steps; join some.`] };
  }
  const dropped = unusable.map(({ message }) => `Dropped from the plan: ${message}`);
  return {
    plan: { summary: draft.summary, steps: steps.map((step) => finalizeStep(step, planning)) },
    warnings: limitMessages([...draft.warnings, ...dropped, ...pruned.warnings, ...warnings], 'warning'),
    ...(improvement !== undefined && { improvement }),
  };
}

/** A model can produce any number of errors, so the list is capped. */
const MAX_MESSAGES = 30;

function limitMessages(messages: string[], noun: string): string[] {
  const more = messages.length - MAX_MESSAGES;
  if (more <= 0) return messages;
  return [...messages.slice(0, MAX_MESSAGES), `…and ${formatCount(more, `more ${noun}`)} about the plan.`];
}

function checkAgents({ steps }: PlanDraft, { catalog, grants }: PlanningContext, diagnostics: Diagnostics): void {
  const fix = ' Name a listed agent, or null for the default.';
  for (const id of new Set(steps.flatMap(({ agent }) => agent ?? []))) {
    const agent = catalog.agents.get(id);
    const subject = `the agent ${quoteModelText(id)}`;
    if (!agent) {
      const hint = diagnostics.suggest(id, catalog.agents.keys()) || fix;
      diagnostics.error([], `${subject} is not in the catalog.${hint}`);
    } else if (!isGrantedAgent(agent, grants)) {
      diagnostics.error([], `${subject} is a coding agent that the workflow does not grant.${fix}`);
    }
  }
}

/**
 * Adds the goal to the step's description. Inputs stay as `{name}`, because the worker fills them in one pass.
 * agentic-orchestration's planners write `{topic}` for the goal.
 */
function finalizeStep(step: PlannedStep, { goal, goalTemplate, inputs, defaultAgent }: PlanningContext): PlannedStep {
  const fillTopic = (text: string): string =>
    Object.hasOwn(inputs, 'topic') ? text : fillInputs(text, { topic: goalTemplate });
  const description = fillTopic(step.description);
  const includesGoal = description.includes(goalTemplate) || description.includes(goal);
  return {
    ...step,
    agent: step.agent ?? defaultAgent,
    description: includesGoal ? description : `The overall goal: ${goalTemplate}\n\n${description}`,
    expectedOutput: step.expectedOutput && fillTopic(step.expectedOutput),
  };
}

/** A skill, server or tool that a plan names but can't use. */
interface UnusableEntry {
  list: 'skills' | 'mcpProviders' | 'tools';
  id: string;
  message: string;
}

/** Each "did you mean" suggestion scans the catalog. */
const MAX_SUGGESTIONS = 30;

function findUnusableEntries(steps: PlannedStep[], { catalog, env, grants }: PlanningContext): UnusableEntry[] {
  const explain = (list: UnusableEntry['list'], id: string, at: number): string | undefined => {
    if (list === 'skills' && catalog.skills.get(id)?.modelInvocable === false) {
      return 'has disable-model-invocation, so only a person may choose it.';
    }
    if (list === 'tools' && !isGrantedTool(id, grants)) return 'is not granted: spec.defaults.tools does not name it.';
    const entries = catalog[list === 'mcpProviders' ? 'mcpServers' : list];
    const entry = entries.get(id);
    if (!entry) return `is not in the catalog.${at < MAX_SUGGESTIONS ? didYouMean(id, entries.keys()) : ''}`;
    const lacking = findUnmetGates(entry, env);
    return lacking.length > 0 ? `is gated off: it lacks ${lacking.join(' and ')}.` : undefined;
  };
  const check = (list: UnusableEntry['list'], noun: string): UnusableEntry[] =>
    [...new Set(steps.flatMap((step) => step[list] ?? []))].flatMap((id, at) => {
      const reason = explain(list, id, at);
      return reason ? [{ list, id, message: `the ${noun} ${quoteModelText(id)} ${reason}` }] : [];
    });
  return [...check('skills', 'skill'), ...check('mcpProviders', 'MCP server'), ...check('tools', 'tool')];
}

/** The planner never sees the Workflow's defaults, so an empty list must not override them. */
function omitIfEmpty(ids: string[] = []): string[] | undefined {
  return ids.length > 0 ? ids : undefined;
}
function removeUnusableEntries(unusable: readonly UnusableEntry[], steps: readonly PlannedStep[]): PlannedStep[] {
  const dropped = new Set(unusable.map(({ list, id }) => `${list} ${id}`));
  return steps.map((step) => {
    const kept = (list: UnusableEntry['list']): string[] | undefined =>
      omitIfEmpty(step[list]?.filter((id) => !dropped.has(`${list} ${id}`)));
    return { ...step, skills: kept('skills'), mcpProviders: kept('mcpProviders'), tools: kept('tools') };
  });
}

type PrunedSteps = { steps: PlannedStep[]; warnings: string[] };

/** Removes skills that are unrelated to the goal. If no skill remains, adds those that match the goal. */
function pruneSkills(planned: readonly PlannedStep[], planning: PlanningContext, offer: PlannerOffer): PrunedSteps {
  const { goal, catalog, router } = planning;
  const fitsGoal = new Set(offer.matches.map(({ id }) => id));
  const nearGoal = router.related(goal);
  const warnings: string[] = [];

  const steps = planned.map((step) => {
    const unmatched = (step.skills ?? []).filter((id) => !fitsGoal.has(id));
    const nearStep = unmatched.length > 0 ? router.related(step.description) : new Set();
    // Keywords state which goals a skill is for. For a skill without keywords, the planner's choice is trusted more.
    const pruned = unmatched.filter((id) => {
      const hasKeywords = Boolean(catalog.skills.get(id)?.keywords.length);
      if (!hasKeywords && (nearGoal.has(id) || nearStep.has(id))) return false;
      const why = hasKeywords ? 'its keywords miss the goal' : 'it has nothing in common with the goal or the step';
      warnings.push(`The skill "${id}" was pruned from the planned step "${step.id}": ${why}.`);
      return true;
    });
    return { ...step, skills: omitIfEmpty(step.skills?.filter((id) => !pruned.includes(id))) };
  });
  if (steps.some(({ skills }) => skills)) return { steps, warnings };
  const added = addMatchingSkills(steps, planning, offer);
  return { steps: added.steps, warnings: [...warnings, ...added.warnings] };
}

/** Adds each matching skill to the steps related to it, or to all steps if none is. */
function addMatchingSkills(steps: PlannedStep[], { goal, router }: PlanningContext, offer: PlannerOffer): PrunedSteps {
  const usable = new Set(offer.matches.map(({ id }) => id));
  const matches = router.choose(goal).filter(({ id }) => usable.has(id));
  if (matches.length === 0) return { steps, warnings: [] };

  const subjects = steps.map((step) => ({ step, related: router.related(step.description) }));
  const additions = matches.map((match) => {
    const touching = subjects.filter(({ related }) => related.has(match.id)).map(({ step }) => step);
    return { ...match, to: new Set(touching.length > 0 ? touching : steps) };
  });
  const listAdded = (step: PlannedStep): string[] => additions.filter(({ to }) => to.has(step)).map(({ id }) => id);
  return {
    steps: steps.map((step) => ({ ...step, skills: omitIfEmpty(listAdded(step)) })),
    warnings: additions.map(({ id, why, to }) => {
      const where = to.size === steps.length ? 'every step' : Array.from(to, (step) => `"${step.id}"`).join(', ');
      return `The plan had no skill, so "${id}" was added to ${where}: ${why}.`;
    }),
  };
}
