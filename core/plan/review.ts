import { unmetGates } from '../catalog/gates.ts';
import { firstSet } from '../environment.ts';
import type { Environment } from '../environment.ts';
import { didYouMean, InputError } from '../input/problem.ts';
import { count } from '../input/text.ts';
import { Findings } from '../workflow/findings.ts';
import { inherit, wavesOf } from '../workflow/graph.ts';
import { fillInputs } from '../workflow/placeholders.ts';
import { quote, readDraft } from './draft.ts';
import type { Draft } from './draft.ts';
import type { Offer, Planning } from './offer.ts';
import type { Plan, PlannedStep } from './plan.ts';
import { pruneSkills } from './prune.ts';
import { findPlan } from './reply.ts';

/** A plan that can run, or the faults that the model must mend. */
export type Verdict = { plan: Plan; warnings: string[] } | { faults: string[] };

/** Something that a plan names and can't have. */
interface Unusable {
  id: string;
  message: string;
}

/** Judges a planner's reply against the whole catalog. */
export function reviewReply(reply: string, planning: Planning, offer: Offer): Verdict {
  const found = findPlan(reply);
  if ('fault' in found) return { faults: [found.fault] };
  try {
    return reviewDraft(readDraft(found.plan), planning, offer);
  } catch (error) {
    if (error instanceof InputError)
      return {
        faults: firstFew(
          error.problems.map(({ message }) => message),
          'fault',
        ),
      };
    throw error;
  }
}

/** Throws an `InputError` with every fault. */
function reviewDraft(draft: Draft, planning: Planning, offer: Offer): Verdict {
  const skills = unusableSkills(draft, planning);
  const servers = draft.mcpProviders.map((id) => ({
    id,
    message: `the MCP server ${quote(id)} is not in the catalog.`,
  }));
  const findings = new Findings(() => ({ path: 'plan' }));
  wavesOf(inherit({ steps: draft.steps }), findings);
  checkAgents(draft, planning, findings);
  const refused = [
    ...refusedUnder('AGENTIC_STRICT_SKILL_IDS', skills, planning.env),
    ...refusedUnder('AGENTIC_STRICT_MCP_IDS', servers, planning.env),
  ];
  for (const message of refused) findings.error([], message);
  findings.settle();

  const dropped = new Set(skills.map(({ id }) => id));
  const usable = draft.steps.map((step) => ({ ...step, skills: step.skills?.filter((id) => !dropped.has(id)) }));
  const pruned = pruneSkills(usable, planning, offer);
  return {
    plan: { summary: draft.summary, steps: pruned.steps.map((step) => complete(step, planning)) },
    warnings: firstFew(
      [
        ...draft.warnings,
        ...[...skills, ...servers].map(({ message }) => `Dropped from the plan: ${message}`),
        ...pruned.warnings,
      ],
      'warning',
    ),
  };
}

/** A model can write any number of faults, and nobody reads more than these. */
const MESSAGES_SHOWN = 30;

function firstFew(messages: readonly string[], noun: string): string[] {
  const more = messages.length - MESSAGES_SHOWN;
  return [
    ...messages.slice(0, MESSAGES_SHOWN),
    ...(more > 0 ? [`…and ${count(more, `more ${noun}`)} about the plan.`] : []),
  ];
}

function checkAgents({ steps }: Draft, { catalog }: Planning, findings: Findings): void {
  for (const id of new Set(steps.flatMap(({ agent }) => agent ?? []))) {
    if (catalog.agents.has(id)) continue;
    const mend = findings.suggest(id, catalog.agents.keys()) || ' Name a listed agent, or null for the default.';
    findings.error([], `the agent ${quote(id)} is not in the catalog.${mend}`);
  }
}

function unusableSkills({ steps }: Draft, { catalog, env }: Planning): Unusable[] {
  const troubleWith = (id: string, at: number): string | undefined => {
    const skill = catalog.skills.get(id);
    if (!skill) return `is not in the catalog.${at < MESSAGES_SHOWN ? didYouMean(id, catalog.skills.keys()) : ''}`;
    if (!skill.modelInvocable) return 'has disable-model-invocation, so only a person may choose it.';
    const lacking = unmetGates(skill, env);
    return lacking.length > 0 ? `is gated off: it lacks ${lacking.join(' and ')}.` : undefined;
  };
  return [...new Set(steps.flatMap(({ skills }) => skills ?? []))].flatMap((id, at) => {
    const trouble = troubleWith(id, at);
    return trouble ? [{ id, message: `the skill ${quote(id)} ${trouble}` }] : [];
  });
}

function refusedUnder(setting: string, unusable: readonly Unusable[], env: Environment): string[] {
  const isStrict = /^(1|true|yes|on)$/i.test(firstSet(env, setting) ?? '');
  return isStrict ? unusable.map(({ message }) => `${message} Remove it, since ${setting} is set.`) : [];
}

/**
 * Every step is told the goal. Inputs stay as `{name}`, since the step's worker fills them in one pass.
 * `{topic}` is what agentic-orchestration's planners write for the goal.
 */
function complete(step: PlannedStep, { goal, writtenGoal, inputs, defaultAgent }: Planning): PlannedStep {
  const spellOut = (text: string): string =>
    Object.hasOwn(inputs, 'topic') ? text : fillInputs(text, { topic: writtenGoal });
  const description = spellOut(step.description);
  const isTold = description.includes(writtenGoal) || description.includes(goal);
  return {
    ...step,
    agent: step.agent ?? defaultAgent,
    description: isTold ? description : `The overall goal: ${writtenGoal}\n\n${description}`,
    expectedOutput: step.expectedOutput && spellOut(step.expectedOutput),
  };
}
