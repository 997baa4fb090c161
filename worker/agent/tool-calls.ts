import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { formatDuration } from '../../core/clock.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { parseExactJson } from '../../core/parse/exact-json.ts';
import { isRecord, parseStrictJson } from '../../core/parse/json.ts';
import type { ToolCall, ToolResult } from '../../core/run/transcript.ts';
import { didYouMean, truncate } from '../../core/text.ts';
import { StepFailure, StepPause, type Attempt } from '../attempt/attempt.ts';
import { MASKED } from '../redact/mask.ts';
import { ToolInterrupted, type CallPosition, type Tool, type ToolOutput } from '../tools/tool.ts';

const MAX_CONCURRENT_CALLS = 16;

const MAY_HAVE_RUN =
  'The step was interrupted during this turn, so this call may have run, in part or whole. It was not repeated. ' +
  'What it changed in the workspace is undone, but not what it did elsewhere: check that before you call it again.';
const MAY_HAVE_EFFECT = 'It may have run, in part or whole: check that before you call it again.';
const NOT_DONE =
  'The step was interrupted during this turn, and this call has had no effect. Make it again if you need it.';

/** The part of an attempt that tool calls use. */
type Caller = Pick<Attempt, 'assignment' | 'signal' | 'progress' | 'onStall' | 'recordCall'>;
type Tools = readonly Tool[];

export function getCallEffects({ name }: ToolCall, tools: Tools): Tool['effects'] {
  return tools.find((tool) => tool.name === name)?.effects;
}

/**
 * Runs a turn's tool calls and returns their results in the same order. Read-only calls run concurrently. Any other
 * call runs alone, in order. An error that the model can fix becomes an error result. Only a StepFailure, a StepPause
 * or an abort ends the attempt.
 */
export async function runToolCalls(
  calls: readonly ToolCall[],
  tools: Tools,
  attempt: Caller,
  position?: CallPosition,
): Promise<ToolResult[]> {
  const limit = pLimit(MAX_CONCURRENT_CALLS);
  const results: Promise<ToolResult>[] = [];
  for (const call of calls) {
    const isExclusive = getCallEffects(call, tools) !== undefined;
    if (isExclusive) await Promise.all(results);
    results.push(limit(async () => toToolResult(call, await runCall(call, tools, attempt, position))));
    if (isExclusive) await Promise.all(results);
  }
  return Promise.all(results);
}

/**
 * Produces results for a turn that was interrupted at an unknown point. The workspace has been restored to the start of
 * the turn.
 *
 * Calls are repeated up to the first one that has effects outside the workspace, whose tool is no longer offered, or
 * whose stored input had a secret masked. The `later` calls are known not to have started. They get a "not done" result
 * only if an earlier call was not repeated.
 */
export async function recoverToolCalls(
  calls: readonly ToolCall[],
  tools: Tools,
  attempt: Caller,
  later: readonly ToolCall[],
): Promise<ToolResult[]> {
  const mayHaveRun = (call: ToolCall): boolean =>
    getCallEffects(call, tools) === 'outside' || !tools.some(({ name }) => name === call.name);
  const first = calls.findIndex((call) => mayHaveRun(call) || JSON.stringify(call.input ?? '').includes(MASKED));
  const repeated = first < 0 ? calls : calls.slice(0, first);
  const notRepeated = calls
    .slice(repeated.length)
    .map((call) => toToolResult(call, { text: mayHaveRun(call) ? MAY_HAVE_RUN : NOT_DONE, isError: true }));
  const dropped = first < 0 ? [] : later.map((call) => toToolResult(call, { text: NOT_DONE, isError: true }));
  return [...(await runToolCalls(repeated, tools, attempt)), ...notRepeated, ...dropped];
}

function toToolResult({ id, name }: ToolCall, { text, isError = false }: ToolOutput): ToolResult {
  return { callId: id, name, text, isError };
}

async function runCall(call: ToolCall, tools: Tools, attempt: Caller, position?: CallPosition): Promise<ToolOutput> {
  attempt.signal.throwIfAborted();
  const { name } = call;
  const tool = tools.find((candidate) => candidate.name === name);
  if (!tool) return { text: describeUnknownTool(truncate(name, 100), tools), isError: true };
  const input = tool.exactNumbers ? parseExactInput(call) : call.input;
  if (typeof input === 'string') {
    const parsed = parseStrictJson(input);
    const detail = 'error' in parsed ? `\n${parsed.error}.` : '';
    const text = `The arguments are not a JSON object: ${truncate(input, 200)}${detail}\nCall ${name} again, with valid JSON.`;
    return { text, isError: true };
  }
  attempt.progress(`tool ${name}`);
  const startedAt = Date.now();
  const recordEnd = (error?: string): void =>
    attempt.recordCall({ kind: 'tool', name, startedAt, ms: Date.now() - startedAt, error });
  const hung = new AbortController();
  try {
    const output = await (tool.resumable || tool.effects === 'workspace'
      ? tool.call(input, attempt.signal, position)
      : callOrAbort(tool, input, attempt, hung));
    recordEnd(hung.signal.aborted ? 'Interrupted' : output.isError ? 'ToolError' : undefined);
    return output;
  } catch (error) {
    attempt.signal.throwIfAborted();
    if (error instanceof StepPause) throw error;
    recordEnd(hung.signal.aborted ? 'Interrupted' : 'ToolError');
    // An error from a resumable tool is an internal error, which the model can't fix.
    if (error instanceof StepFailure || tool.resumable) throw error;
    if (!(error instanceof ToolInterrupted))
      return { text: `${name} failed: ${getErrorMessage(error)}`, isError: true };
    const effect = tool.effects ? MAY_HAVE_EFFECT : 'It changed nothing.';
    return { text: `${name} was interrupted, as ${error.message}. ${effect}`, isError: true };
  }
}

/** Returns the arguments with numbers exactly as the model wrote them, unless `input` was repaired or masked. */
function parseExactInput({ input, json }: ToolCall): unknown {
  if (json === undefined || !isRecord(input)) return input;
  const asStored = (value: unknown): unknown => JSON.parse(JSON.stringify(value));
  try {
    return isDeepStrictEqual(asStored(JSON.parse(json)), asStored(input)) ? parseExactJson(json) : input;
  } catch {
    return input;
  }
}

/** Aborts the call when the step stalls. A read-only call that ignores the abort is abandoned; others are awaited. */
async function callOrAbort(tool: Tool, input: unknown, attempt: Caller, stall: AbortController): Promise<ToolOutput> {
  const abandoned = new Promise<never>((_, reject) => {
    if (tool.effects === undefined) stall.signal.addEventListener('abort', () => reject(stall.signal.reason as Error));
  });
  const stopListening = attempt.onStall(() => {
    const silence = formatDuration(attempt.assignment.step.stallTimeoutMs);
    stall.abort(new ToolInterrupted(`it showed no sign of life for ${silence}`));
  });
  try {
    return await Promise.race([tool.call(input, AbortSignal.any([attempt.signal, stall.signal])), abandoned]);
  } finally {
    stopListening();
  }
}

function describeUnknownTool(name: string, tools: Tools): string {
  const names = tools.map((tool) => tool.name);
  const offered = names.length > 0 ? `The tools are: ${names.join(', ')}.` : 'This step has no tools: answer in text.';
  return `There is no tool "${name}".${didYouMean(name, names)} ${offered}`;
}
