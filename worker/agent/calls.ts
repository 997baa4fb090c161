import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { formatDuration } from '../../core/clock.ts';
import { parseExact } from '../../core/input/exact-json.ts';
import { isFields } from '../../core/input/fields.ts';
import { parseStrictly } from '../../core/input/json-source.ts';
import { didYouMean, messageOf } from '../../core/input/problem.ts';
import { truncate } from '../../core/input/text.ts';
import type { ToolCall, ToolResult } from '../../core/run/transcript.ts';
import { Pause, StepFailure, type Attempt } from '../attempt.ts';
import { MASKED } from '../mask/mask.ts';
import { Interrupted, type Place, type Tool, type ToolOutput } from '../tools/tool.ts';

const CALLS_AT_ONCE = 16;

const MAY_HAVE_RUN =
  'The step was interrupted during this turn, so this call may have run, in part or whole. It was not repeated. ' +
  'What it changed in the workspace is undone, but not what it did elsewhere: check that before you call it again.';
const NOT_DONE =
  'The step was interrupted during this turn, and this call has had no effect. Make it again if you need it.';

type Caller = Pick<Attempt, 'assignment' | 'signal' | 'progress' | 'onNudge' | 'timed'>;

export function effectsOf({ name }: ToolCall, tools: readonly Tool[]): Tool['effects'] {
  return tools.find((tool) => tool.name === name)?.effects;
}

/**
 * Runs a turn's calls, and gives a result for each, in their order. Calls that only read run side by side; any other
 * runs alone, in its place. What the model can mend is told to it as an error. Only a StepFailure, a Pause or an abort ends the attempt.
 */
export async function runCalls(
  calls: readonly ToolCall[],
  tools: readonly Tool[],
  attempt: Caller,
  place?: Place,
): Promise<ToolResult[]> {
  const limit = pLimit(CALLS_AT_ONCE);
  const results: Promise<ToolResult>[] = [];
  for (const call of calls) {
    const isAlone = effectsOf(call, tools) !== undefined;
    if (isAlone) await Promise.all(results);
    results.push(limit(async () => resultOf(call, await runCall(call, tools, attempt, place))));
    if (isAlone) await Promise.all(results);
  }
  return Promise.all(results);
}

/**
 * Results for a turn that was cut off at an unknown point, with the workspace back at its start. Calls are made again
 * up to the first that reaches outside it, that is no longer offered, or whose stored input has lost a secret.
 * The `later` calls are known not to have begun. They get results, as not made, only if one before them is not repeated.
 */
export async function recoverCalls(
  calls: readonly ToolCall[],
  tools: readonly Tool[],
  attempt: Caller,
  later: readonly ToolCall[],
): Promise<ToolResult[]> {
  const mayHaveRun = (call: ToolCall): boolean =>
    effectsOf(call, tools) === 'outside' || !tools.some(({ name }) => name === call.name);
  const first = calls.findIndex((call) => mayHaveRun(call) || JSON.stringify(call.input ?? '').includes(MASKED));
  const repeated = first < 0 ? calls : calls.slice(0, first);
  const told = calls
    .slice(repeated.length)
    .map((call) => resultOf(call, { text: mayHaveRun(call) ? MAY_HAVE_RUN : NOT_DONE, isError: true }));
  const dropped = first < 0 ? [] : later.map((call) => resultOf(call, { text: NOT_DONE, isError: true }));
  return [...(await runCalls(repeated, tools, attempt)), ...told, ...dropped];
}

function resultOf({ id, name }: ToolCall, { text, isError = false }: ToolOutput): ToolResult {
  return { callId: id, name, text, isError };
}

async function runCall(call: ToolCall, tools: readonly Tool[], attempt: Caller, place?: Place): Promise<ToolOutput> {
  attempt.signal.throwIfAborted();
  const { name } = call;
  const tool = tools.find((candidate) => candidate.name === name);
  if (!tool) return { text: unknownTool(truncate(name, 100), tools), isError: true };
  const input = tool.exactNumbers ? exactInput(call) : call.input;
  if (typeof input === 'string') {
    const parsed = parseStrictly(input);
    const fault = 'fault' in parsed ? `\n${parsed.fault}.` : '';
    const text = `The arguments are not a JSON object: ${truncate(input, 200)}${fault}\nCall ${name} again, with valid JSON.`;
    return { text, isError: true };
  }
  attempt.progress(`tool ${name}`);
  const startedAt = Date.now();
  const ended = (error?: string): void =>
    attempt.timed({ kind: 'tool', name, startedAt, ms: Date.now() - startedAt, error });
  const hung = new AbortController();
  try {
    const output = await (tool.resumable || tool.effects === 'workspace'
      ? tool.call(input, attempt.signal, place)
      : untilNudged(tool, input, attempt, hung));
    ended(hung.signal.aborted ? 'Interrupted' : output.isError ? 'ToolError' : undefined);
    return output;
  } catch (error) {
    attempt.signal.throwIfAborted();
    if (error instanceof Pause) throw error;
    ended(hung.signal.aborted ? 'Interrupted' : 'ToolError');
    // What a resumable call throws is a fault of the step's own machinery, which the model can't mend.
    if (error instanceof StepFailure || tool.resumable) throw error;
    if (!(error instanceof Interrupted)) return { text: `${name} failed: ${messageOf(error)}`, isError: true };
    const effect = tool.effects
      ? 'It may have run, in part or whole: check that before you call it again.'
      : 'It changed nothing.';
    return { text: `${name} was interrupted, as ${error.message}. ${effect}`, isError: true };
  }
}

/** The arguments with their numbers as the model wrote them. Where `input` was repaired or masked, that counts. */
function exactInput({ input, json }: ToolCall): unknown {
  if (json === undefined || !isFields(input)) return input;
  const asStored = (value: unknown): unknown => JSON.parse(JSON.stringify(value));
  try {
    return isDeepStrictEqual(asStored(JSON.parse(json)), asStored(input)) ? parseExact(json) : input;
  } catch {
    return input;
  }
}

/** Stops a call that hangs. One that only reads is left behind if it won't stop; any other is waited for. */
async function untilNudged(tool: Tool, input: unknown, attempt: Caller, hung: AbortController): Promise<ToolOutput> {
  const abandoned = new Promise<never>((_, reject) => {
    if (tool.effects === undefined) hung.signal.addEventListener('abort', () => reject(hung.signal.reason as Error));
  });
  const stopListening = attempt.onNudge(() => {
    const silence = formatDuration(attempt.assignment.step.stallTimeoutMs);
    hung.abort(new Interrupted(`it showed no sign of life for ${silence}`));
  });
  try {
    return await Promise.race([tool.call(input, AbortSignal.any([attempt.signal, hung.signal])), abandoned]);
  } finally {
    stopListening();
  }
}

function unknownTool(name: string, tools: readonly Tool[]): string {
  const names = tools.map((tool) => tool.name);
  const offered = names.length > 0 ? `The tools are: ${names.join(', ')}.` : 'This step has no tools: answer in text.';
  return `There is no tool "${name}".${didYouMean(name, names)} ${offered}`;
}
