import type { Catalog } from '../../core/catalog/catalog.ts';
import { makeOffer, planningOf } from '../../core/plan/offer.ts';
import type { Planning } from '../../core/plan/offer.ts';
import { planRequest } from '../../core/plan/request.ts';
import { reviewReply } from '../../core/plan/review.ts';
import type { Verdict } from '../../core/plan/review.ts';
import type { Checkpoint, Message } from '../../core/run/transcript.ts';
import { conversationIn } from '../agent/conversation.ts';
import type { Conversation } from '../agent/conversation.ts';
import { StepFailure } from '../attempt.ts';
import type { Attempt, Result } from '../attempt.ts';
import { addConcern } from '../checks/concern.ts';
import { concernIn, ContextOverflow, textOf } from '../models/model.ts';
import type { Model } from '../models/model.ts';

/** The first plan, and two repairs. */
const MOST_REPLIES = 3;

/** Has the model plan the step's goal. The output is the JSON of a `Plan`. */
export async function planGoal(attempt: Attempt, catalog: Catalog, model: Model): Promise<Result> {
  const planning = planningFor(attempt, catalog);
  try {
    return await writePlan(attempt, planning, model, resume(attempt.assignment.checkpoints));
  } catch (error) {
    const { planner } = planning;
    const window = error instanceof ContextOverflow ? error.window : undefined;
    if (window === undefined || window >= (planner.contextWindow ?? Infinity)) throw error;
    // The server has told its window, so the planner starts again with an offer that fits.
    return writePlan(attempt, { ...planning, planner: { ...planner, contextWindow: window } }, model);
  }
}

async function writePlan(attempt: Attempt, planning: Planning, model: Model, resumed?: Conversation): Promise<Result> {
  const offer = makeOffer(planning);
  const request = planRequest(planning, offer, attempt.assignment.trackRecord);
  for (const warning of [...offer.warnings, ...request.warnings]) attempt.warn(warning);

  const prompt = resumed?.prompt ?? request.prompt;
  const messages = [...(resumed?.messages ?? [])];
  if (!resumed) await attempt.checkpoint({ prompt, messages: [] });

  for (;;) {
    const last = messages.at(-1);
    if (last?.role !== 'assistant') {
      const asked: Message[] = [{ role: 'user', text: prompt.user }, ...messages];
      const reply = await model.call(
        { system: prompt.system, messages: asked, jsonSchema: request.jsonSchema },
        attempt,
      );
      messages.push({ role: 'assistant', parts: reply.parts });
      // Until its usage is reported, a call counts against the budget at its greatest cost.
      await attempt.checkpoint({ messages: messages.slice(-1) }, reply.usage);
      continue;
    }
    const outcome = outcomeOf(messages, (reply) => reviewReply(reply, planning, offer));
    if ('plan' in outcome) {
      for (const warning of outcome.warnings) attempt.warn(warning);
      return addConcern(attempt, { output: JSON.stringify(outcome.plan, undefined, 2) }, concernIn(last.parts));
    }
    const faults = outcome.faults.map((fault) => `- ${fault}`).join('\n');
    messages.push({
      role: 'user',
      text: `That plan can't run:\n${faults}\n\nSend the whole plan again, mended, as one JSON object.`,
    });
    await attempt.checkpoint({ messages: messages.slice(-1) });
    if (isSpent(messages)) throw invalidPlan(model, faults);
  }
}

/**
 * A plan that runs but has a flaw is sent back once, while a reply is left. It is never lost by that: where the answer
 * is no plan, it is taken after all. This depends on the conversation alone, so a resumed attempt decides the same.
 */
function outcomeOf(messages: readonly Message[], review: (reply: string) => Verdict): Verdict {
  const verdicts = messages.flatMap((message) => (message.role === 'assistant' ? review(textOf(message.parts)) : []));
  const [first, second] = verdicts.filter((verdict) => 'plan' in verdict);
  const last = verdicts.at(-1) ?? { faults: [] };
  if (!first) return last;
  if (first !== last) {
    const warning = 'The planner was asked to split its plan into sprints and gave no valid one, so the first is used.';
    return second ?? { ...first, warnings: [warning, ...first.warnings] };
  }
  return first.flaw !== undefined && verdicts.length < MOST_REPLIES ? { faults: [first.flaw] } : first;
}

function planningFor({ assignment: { step, inputs }, env }: Attempt, catalog: Catalog): Planning {
  const { work, spec } = step;
  const planner = catalog.agents.get(spec.agent ?? '');
  if (work.kind !== 'plan' || !planner) throw new Error(`Step "${spec.id}" is no planning step of this catalog.`);
  if (planner.type === 'echo') {
    throw StepFailure.lasting(
      'PlannerNeedsModel',
      `Planning needs a model, and the agent "${planner.id}" is of type echo, which has none. ` +
        'Name one with --model TYPE/NAME, such as openai/gpt-4o-mini, or set spec.planner to an agent that has one.',
    );
  }
  return planningOf(work, { inputs, catalog, env, planner });
}

/** The conversation that earlier attempts left, unless they gave it up: then a person has asked for a new try. */
function resume(checkpoints: readonly Checkpoint[]): Conversation | undefined {
  const stored = conversationIn(checkpoints);
  return stored && !isSpent(stored.messages) ? stored : undefined;
}

/** Each user message refuses one reply. */
function isSpent(messages: readonly Message[]): boolean {
  return messages.filter(({ role }) => role === 'user').length >= MOST_REPLIES;
}

function invalidPlan(model: Model, faults: string): StepFailure {
  return StepFailure.lasting(
    'InvalidPlan',
    `The model ${model.name} wrote no valid plan in ${MOST_REPLIES} replies. The last had these faults:\n${faults}\n` +
      'Plan with a stronger model, or write the steps yourself.',
  );
}
