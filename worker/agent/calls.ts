import pLimit from 'p-limit';
import { didYouMean, messageOf } from '../../core/input/problem.ts';
import { truncate } from '../../core/input/text.ts';
import type { ToolCall, ToolResult } from '../../core/run/transcript.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import { MASKED } from '../mask/mask.ts';
import type { Tool, ToolOutput } from '../tools/tool.ts';

const CALLS_AT_ONCE = 16;

const MAY_HAVE_RUN =
  'The step was interrupted during this turn, so this call may have run, in part or whole. It was not repeated. ' +
  'What it changed in the workspace is undone, but not what it did elsewhere: check that before you call it again.';
const NOT_DONE =
  'The step was interrupted during this turn, and this call has had no effect. Make it again if you need it.';

type Caller = Pick<Attempt, 'signal' | 'progress'>;

export function effectsOf({ name }: ToolCall, tools: readonly Tool[]): Tool['effects'] {
  return tools.find((tool) => tool.name === name)?.effects;
}

/**
 * Runs a turn's calls, and gives a result for each, in their order. Calls that only read run side by side; any other
 * runs alone, in its place. What the model can mend is told to it as an error. Only a StepFailure or an abort ends the attempt.
 */
export async function runCalls(
  calls: readonly ToolCall[],
  tools: readonly Tool[],
  attempt: Caller,
): Promise<ToolResult[]> {
  const limit = pLimit(CALLS_AT_ONCE);
  const results: Promise<ToolResult>[] = [];
  for (const call of calls) {
    const isAlone = effectsOf(call, tools) !== undefined;
    if (isAlone) await Promise.all(results);
    results.push(limit(async () => resultOf(call, await runCall(call, tools, attempt))));
    if (isAlone) await Promise.all(results);
  }
  return Promise.all(results);
}

/**
 * Results for a turn that was cut off at an unknown point, with the workspace back at its start. Calls are made again
 * up to the first that reaches outside it, that is no longer offered, or whose stored input has lost a secret.
 */
export async function recoverCalls(
  calls: readonly ToolCall[],
  tools: readonly Tool[],
  attempt: Caller,
): Promise<ToolResult[]> {
  const mayHaveRun = (call: ToolCall): boolean =>
    effectsOf(call, tools) === 'outside' || !tools.some(({ name }) => name === call.name);
  const first = calls.findIndex((call) => mayHaveRun(call) || JSON.stringify(call.input ?? '').includes(MASKED));
  const repeated = first < 0 ? calls : calls.slice(0, first);
  const told = calls
    .slice(repeated.length)
    .map((call) => resultOf(call, { text: mayHaveRun(call) ? MAY_HAVE_RUN : NOT_DONE, isError: true }));
  return [...(await runCalls(repeated, tools, attempt)), ...told];
}

function resultOf({ id, name }: ToolCall, { text, isError = false }: ToolOutput): ToolResult {
  return { callId: id, name, text, isError };
}

async function runCall({ name, input }: ToolCall, tools: readonly Tool[], attempt: Caller): Promise<ToolOutput> {
  attempt.signal.throwIfAborted();
  const tool = tools.find((candidate) => candidate.name === name);
  if (!tool) return { text: unknownTool(truncate(name, 100), tools), isError: true };
  if (typeof input === 'string') {
    const text = `The arguments are not a JSON object: ${truncate(input, 200)}\nCall ${name} again, with valid JSON.`;
    return { text, isError: true };
  }
  attempt.progress(`tool ${name}`);
  try {
    return await tool.call(input, attempt.signal);
  } catch (error) {
    attempt.signal.throwIfAborted();
    if (error instanceof StepFailure) throw error;
    return { text: `${name} failed: ${messageOf(error)}`, isError: true };
  }
}

function unknownTool(name: string, tools: readonly Tool[]): string {
  const names = tools.map((tool) => tool.name);
  const offered = names.length > 0 ? `The tools are: ${names.join(', ')}.` : 'This step has no tools: answer in text.';
  return `There is no tool "${name}".${didYouMean(name, names)} ${offered}`;
}
