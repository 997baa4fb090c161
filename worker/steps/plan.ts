import type { Catalog } from '../../core/catalog/catalog.ts';
import { buildPlannerOffer, createPlanningContext, type PlanningContext } from '../../core/planner/offer.ts';
import { buildPlanRequest } from '../../core/planner/request.ts';
import { reviewPlanReply, type PlanReview } from '../../core/planner/review.ts';
import type { Checkpoint, TranscriptMessage } from '../../core/run/transcript.ts';
import { restoreConversation, type Conversation } from '../agent/thread.ts';
import { StepFailure, type Attempt, type StepResult } from '../attempt/attempt.ts';
import { addConcern } from '../checks/answer.ts';
import { ContextOverflow, findReplyConcern, getReplyText, type Model } from '../models/model.ts';

/** The first plan and two repairs. */
const MAX_REPLIES = 3;

/** Asks the model to plan the step's goal. The output is a `Plan` as JSON. */
export async function runPlanStep(attempt: Attempt, catalog: Catalog, model: Model): Promise<StepResult> {
  const planning = buildStepPlanning(attempt, catalog);
  try {
    return await writePlan(attempt, planning, model, findResumableConversation(attempt.assignment.checkpoints));
  } catch (error) {
    const { planner } = planning;
    const window = error instanceof ContextOverflow ? error.window : undefined;
    if (window === undefined || window >= (planner.contextWindow ?? Infinity)) throw error;
    // The server reported its context window, so start over with a shortlist that fits.
    return writePlan(attempt, { ...planning, planner: { ...planner, contextWindow: window } }, model);
  }
}

async function writePlan(
  attempt: Attempt,
  planning: PlanningContext,
  model: Model,
  resumed?: Conversation,
): Promise<StepResult> {
  const offer = buildPlannerOffer(planning);
  const { jsonSchema, ...request } = buildPlanRequest(planning, offer, attempt.assignment.trackRecord);
  for (const warning of [...offer.warnings, ...request.warnings]) attempt.warn(warning);

  const prompt = resumed?.prompt ?? request.prompt;
  const messages = [...(resumed?.messages ?? [])];
  if (!resumed) await attempt.checkpoint({ prompt, messages: [] });

  for (;;) {
    const last = messages.at(-1);
    if (last?.role !== 'assistant') {
      const history: TranscriptMessage[] = [{ role: 'user', text: prompt.user }, ...messages];
      const reply = await model.call({ system: prompt.system, messages: history, jsonSchema }, attempt);
      messages.push({ role: 'assistant', parts: reply.parts });
      // Until its usage is reported, a call counts against the budget at its maximum cost.
      await attempt.checkpoint({ messages: messages.slice(-1) }, reply.usage);
      continue;
    }
    const outcome = choosePlan(messages, (reply) => reviewPlanReply(reply, planning, offer));
    if ('plan' in outcome) {
      for (const warning of outcome.warnings) attempt.warn(warning);
      return addConcern(attempt, { output: JSON.stringify(outcome.plan, undefined, 2) }, findReplyConcern(last.parts));
    }
    const errors = outcome.errors.map((error) => `- ${error}`).join('\n');
    const text = `That plan can't run:\n${errors}\n\nSend the whole plan again, mended, as one JSON object.`;
    messages.push({ role: 'user', text });
    await attempt.checkpoint({ messages: messages.slice(-1) });
    if (isOutOfReplies(messages)) {
      const message = `The model ${model.name} wrote no valid plan in ${MAX_REPLIES} replies. The last had these faults:\n${errors}\n`;
      throw StepFailure.permanent('InvalidPlan', `${message}Plan with a stronger model, or write the steps yourself.`);
    }
  }
}

/**
 * A valid plan with a flaw is sent back once, if a reply is left. If the next reply is invalid, the flawed plan is
 * used. The choice depends only on the conversation, so a resumed attempt makes the same one.
 */
function choosePlan(messages: readonly TranscriptMessage[], review: (reply: string) => PlanReview): PlanReview {
  const reviews = messages.filter((one) => one.role === 'assistant').map(({ parts }) => review(getReplyText(parts)));
  const [first, second] = reviews.filter((each) => 'plan' in each);
  const last = reviews.at(-1) ?? { errors: [] };
  if (!first) return last;
  if (first !== last) {
    const warning = 'The planner was asked to split its plan into sprints and gave no valid one, so the first is used.';
    return second ?? { ...first, warnings: [warning, ...first.warnings] };
  }
  return first.improvement !== undefined && reviews.length < MAX_REPLIES ? { errors: [first.improvement] } : first;
}

function buildStepPlanning({ assignment: { step, inputs }, env }: Attempt, catalog: Catalog): PlanningContext {
  const { work, spec } = step;
  const planner = catalog.agents.get(spec.agent ?? '');
  if (work.kind !== 'plan' || !planner)
    throw new Error(`Step "${spec.id}" is not a plan step, or its agent is not in the catalog.`);
  if (planner.type === 'echo') {
    const message =
      `Planning needs a model, and the agent "${planner.id}" is of type echo, which has none. ` +
      'Name one with --model TYPE/NAME, such as openai/gpt-4o-mini, or set spec.planner to an agent that has one.';
    throw StepFailure.permanent('PlannerNeedsModel', message);
  }
  return createPlanningContext(work, { inputs, catalog, env, planner });
}

/** Returns the conversation of earlier attempts. If it ran out of replies, this is a manual retry and starts over. */
function findResumableConversation(checkpoints: readonly Checkpoint[]): Conversation | undefined {
  const stored = restoreConversation(checkpoints);
  return stored && !isOutOfReplies(stored.messages) ? stored : undefined;
}

/** Each user message rejects one reply. */
function isOutOfReplies(messages: readonly TranscriptMessage[]): boolean {
  return messages.filter(({ role }) => role === 'user').length >= MAX_REPLIES;
}
