import { isFields } from '../input/fields.ts';
import { messageOf } from '../input/problem.ts';

/** The plan in a model's reply, or what to tell the model. */
export type Found = { plan: Record<string, unknown> } | { fault: string };

const THOUGHT = 'think|thinking|reasoning|scratchpad';

/** Malformed objects are searched for a sound one inside, until the reply has been parsed this many times over. */
const PARSE_PASSES = 8;
/** A failed parse costs about as much as this many characters do. */
const THROW_COST = 200;

/**
 * Finds the last JSON object with `steps` that is outside the model's thoughts, whatever prose and fences surround it.
 * A tag inside a JSON string is text. It takes time in proportion to the reply's length.
 */
export function findPlan(reply: string): Found {
  const landmark = new RegExp(String.raw`<(/?)(?:${THOUGHT})>|\{(?=\s*")`, 'gi');
  const thoughtEnd = new RegExp(`</(?:${THOUGHT})>`, 'gi');
  const ends = new Map<number, number | undefined>();
  let budget = PARSE_PASSES * reply.length + 100 * THROW_COST;
  const opening = reply.search(/\S/);
  let mayClose = true;
  let found: Found | undefined;
  let fault = 'the reply holds no JSON object with "steps".';

  for (let mark = landmark.exec(reply); mark && budget > 0; mark = landmark.exec(reply)) {
    if (mark[1] === '/') {
      // Some chat templates open the thought themselves, so all that came before was one.
      found = undefined;
    } else if (mark[1] === '') {
      thoughtEnd.lastIndex = landmark.lastIndex;
      mayClose &&= thoughtEnd.test(reply);
      // A tag that prose mentions and never closes hides nothing.
      if (mayClose) landmark.lastIndex = thoughtEnd.lastIndex;
      else if (mark.index === opening) return { fault: `the reply ends inside ${mark[0]}, before any answer.` };
    } else {
      if (!ends.has(mark.index)) matchBraces(reply, mark.index, ends);
      const end = ends.get(mark.index);
      const parsed =
        end === undefined ? { error: 'a brace or a quote is not closed' } : parse(reply.slice(mark.index, end));
      if ('error' in parsed) {
        if (!fault.startsWith('the JSON')) fault = `the JSON is malformed: ${parsed.error}.`;
        if (end !== undefined) budget -= end - mark.index + THROW_COST;
        continue;
      }
      landmark.lastIndex = end ?? reply.length;
      const plan = [parsed.value, ...Object.values(parsed.value)].find(isPlan);
      if (plan && (!found || hasSteps(plan))) found = { plan };
    }
  }
  return found ?? { fault };
}

function parse(text: string): { value: Record<string, unknown> } | { error: string } {
  try {
    return { value: JSON.parse(text) as Record<string, unknown> };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

function isPlan(value: unknown): value is Record<string, unknown> {
  return isFields(value) && Object.hasOwn(value, 'steps');
}

/** A remark such as `{"steps": []} would do nothing` is no second plan. */
function hasSteps({ steps }: Record<string, unknown>): boolean {
  return Array.isArray(steps) && steps.some(isFields);
}

/**
 * Records where the object at `start` ends, and every object inside it, so that none is scanned again.
 * It stops at a backslash outside a string: two scans that disagree on what is a string can then never come to agree,
 * and so no character is passed by more than two.
 */
function matchBraces(text: string, start: number, ends: Map<number, number | undefined>): void {
  const open: number[] = [];
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (character === '\\' && !inString) return;
    else if (character === '\\') at++;
    else if (character === '}' && !inString) ends.set(open.pop() ?? start, at + 1);
    else if (character === '{' && !inString) {
      open.push(at);
      ends.set(at, undefined);
    }
    if (open.length === 0) return;
  }
}
