import { isFields } from '../input/fields.ts';
import { findCandidates, lastAnswer } from '../input/json-answer.ts';
import { parseStrictly } from '../input/json-source.ts';

/** The plan in a model's reply, or what to tell the model. */
export type Found = { plan: Record<string, unknown> } | { fault: string };

const NO_PLAN = 'the reply holds no JSON object with "steps".';

/** Finds the last plan in a reply, whatever prose and fences surround it. If that is malformed, no earlier one counts. */
export function findPlan(reply: string): Found {
  const candidates = findCandidates(reply);
  // A remark such as `{"steps": []} would do nothing` is no second plan, and nor is other JSON inside a sentence.
  const plans = candidates.filter(({ text, isInline }) =>
    (isInline ? /steps\W{0,3}:\s*\[\s*\{/ : /^[{[][^:]*:|\bsteps\b/).test(text),
  );
  const answer = lastAnswer(plans, reply) ?? candidates.findLast(({ text }) => text.includes('steps'));
  if (answer === undefined) return { fault: NO_PLAN };
  if (answer === 'ambiguous')
    return { fault: 'it is not clear which part of the reply is the plan. Send one, and nothing else.' };
  const parsed = parseStrictly(answer.text);
  if ('fault' in parsed) return { fault: `the JSON is malformed: ${parsed.fault}.` };
  const { value } = parsed;
  const plan = [value, ...(typeof value === 'object' ? Object.values(value ?? {}) : [])].findLast(isPlan);
  return plan ? { plan: isPlan(value) ? value : plan } : { fault: NO_PLAN };
}

function isPlan(value: unknown): value is Record<string, unknown> {
  return isFields(value) && Object.hasOwn(value, 'steps');
}
