import type { Catalog } from '../../core/catalog/catalog.ts';
import { makeOffer, planningOf } from '../../core/plan/offer.ts';
import type { Planning } from '../../core/plan/offer.ts';
import { planRequest } from '../../core/plan/request.ts';
import { reviewReply } from '../../core/plan/review.ts';
import type { Checkpoint, Message } from '../../core/run/transcript.ts';
import { conversationIn } from '../agent/conversation.ts';
import type { Conversation } from '../agent/conversation.ts';
import { StepFailure } from '../attempt.ts';
import type { Attempt, Result } from '../attempt.ts';
import { textOf } from '../models/model.ts';
import type { Model } from '../models/model.ts';

/** The first plan, and two repairs. */
const MOST_REPLIES = 3;

/** Has the model plan the step's goal. The output is the JSON of a `Plan`. */
export async function planGoal(attempt: Attempt, catalog: Catalog, model: Model): Promise<Result> {
  const planning = planningFor(attempt, catalog);
  const offer = makeOffer(planning);
  const request = planRequest(planning, offer);
  for (const warning of [...offer.warnings, ...request.warnings]) attempt.warn(warning);

  const resumed = resume(attempt.assignment.checkpoints);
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
      await attempt.checkpoint({ messages: messages.slice(-1) }, reply.usage);
      continue;
    }
    const verdict = reviewReply(textOf(last.parts), planning, offer);
    if ('plan' in verdict) {
      for (const warning of verdict.warnings) attempt.warn(warning);
      return { output: JSON.stringify(verdict.plan, undefined, 2) };
    }
    const faults = verdict.faults.map((fault) => `- ${fault}`).join('\n');
    messages.push({
      role: 'user',
      text: `That plan can't run:\n${faults}\n\nSend the whole plan again, mended, as one JSON object.`,
    });
    await attempt.checkpoint({ messages: messages.slice(-1) });
    if (isSpent(messages)) throw invalidPlan(model, faults);
  }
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
