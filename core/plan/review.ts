import { firstSet } from '../environment.ts';
import type { Environment } from '../environment.ts';
import { InputError } from '../input/problem.ts';
import { count } from '../input/text.ts';
import { Findings } from '../workflow/findings.ts';
import { inherit, wavesOf } from '../workflow/graph.ts';
import { fillInputs } from '../workflow/placeholders.ts';
import { MOST_STEPS, quote, readDraft } from './draft.ts';
import type { Draft } from './draft.ts';
import { stepsOfPlan } from './gates.ts';
import { isGrantedAgent } from './grants.ts';
import type { Offer, Planning } from './offer.ts';
import type { Plan, PlannedStep } from './plan.ts';
import { pruneSkills } from './prune.ts';
import { findPlan } from './reply.ts';
import { structure } from './sprints.ts';
import { unusableIn, without } from './unusable.ts';
import type { Unusable } from './unusable.ts';

export interface Runnable {
  plan: Plan;
  warnings: string[];
  /** What is worth asking the model to mend, though the plan can run as it is. */
  flaw?: string;
}

/** A plan that can run, or the faults that the model must mend. */
export type Verdict = Runnable | { faults: string[] };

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
  const unusable = unusableIn(draft.steps, planning);
  const among = (name: Unusable['list']): Unusable[] => unusable.filter(({ list }) => list === name);
  const findings = new Findings(() => ({ path: 'plan' }));
  wavesOf(inherit({ steps: draft.steps }), findings);
  checkAgents(draft, planning, findings);
  const refused = [
    ...refusedUnder('AGENTIC_STRICT_SKILL_IDS', among('skills'), planning.env),
    ...refusedUnder('AGENTIC_STRICT_MCP_IDS', among('mcpProviders'), planning.env),
  ];
  for (const message of refused) findings.error([], message);
  findings.settle();

  const pruned = pruneSkills(without(unusable, draft.steps), planning, offer);
  const { steps, warnings, flaw } = structure({ ...draft, steps: pruned.steps });
  if (stepsOfPlan(steps).length > MOST_STEPS) {
    return { faults: [`with its gates, the plan has more than ${MOST_STEPS} steps; join some.`] };
  }
  const dropped = unusable.map(({ message }) => `Dropped from the plan: ${message}`);
  return {
    plan: { summary: draft.summary, steps: steps.map((step) => complete(step, planning)) },
    warnings: firstFew([...draft.warnings, ...dropped, ...pruned.warnings, ...warnings], 'warning'),
    ...(flaw !== undefined && { flaw }),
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

function checkAgents({ steps }: Draft, { catalog, grants }: Planning, findings: Findings): void {
  for (const id of new Set(steps.flatMap(({ agent }) => agent ?? []))) {
    const agent = catalog.agents.get(id);
    if (agent && !isGrantedAgent(agent, grants)) {
      const message = `the agent ${quote(id)} is a coding agent that the workflow does not grant.`;
      findings.error([], `${message} Name a listed agent, or null for the default.`);
    }
    if (agent) continue;
    const mend = findings.suggest(id, catalog.agents.keys()) || ' Name a listed agent, or null for the default.';
    findings.error([], `the agent ${quote(id)} is not in the catalog.${mend}`);
  }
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
