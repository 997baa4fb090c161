import pLimit from 'p-limit';
import { didYouMean, messageOf } from '../../core/input/problem.ts';
import { truncate } from '../../core/input/text.ts';
import type { ToolCall, ToolResult } from '../../core/run/transcript.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import type { Tool, ToolOutput } from '../tools/tool.ts';

const CALLS_AT_ONCE = 16;

/**
 * Runs a turn's calls side by side, and gives a result for each, in their order. What the model can mend is told to it
 * as an error. Only a StepFailure or an abort ends the attempt.
 */
export function runCalls(
  calls: readonly ToolCall[],
  tools: readonly Tool[],
  attempt: Pick<Attempt, 'signal' | 'progress'>,
): Promise<ToolResult[]> {
  const limit = pLimit(CALLS_AT_ONCE);
  const results = calls.map(async (call) => {
    const { text, isError = false } = await limit(() => runCall(call, tools, attempt));
    return { callId: call.id, name: call.name, text, isError };
  });
  return Promise.all(results);
}

async function runCall(
  { name, input }: ToolCall,
  tools: readonly Tool[],
  attempt: Pick<Attempt, 'signal' | 'progress'>,
): Promise<ToolOutput> {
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
