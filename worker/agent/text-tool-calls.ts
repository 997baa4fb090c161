// Detects a tool call that a model wrote as text, usually because its server could not parse it. The call did not run,
// so the reply is not an answer.
import { findJsonCandidates } from '../../core/parse/json-answer.ts';
import { getField, isRecord, tryParseJson } from '../../core/parse/json.ts';
import type { Cause } from '../../core/run/report.ts';
import { StepFailure } from '../attempt/attempt.ts';
import { getPagingWindow } from '../models/context-window.ts';
import { echoModel } from '../models/open.ts';
import type { LoopConfig } from './loop-config.ts';
import type { Thread } from './thread.ts';

const MAX_CORRECTIONS = 2;

const CORRECTION =
  'Your reply holds a tool call written as text, so nothing was run. To use a tool, make a real tool call. ' +
  'If your work is done, give your final answer, with any example of a call inside a code block that text follows.';

/** What starts a tool call in Qwen, Llama, Mistral, DeepSeek, Kimi, Gemma, Claude and OpenAI's open models. */
const MARKUP =
  /<tool_call>\s*[{<\w]|<function=[\w-]|<\|python_tag\|>\S|\[TOOL_CALLS\]\s*[[\w]|<｜tool▁calls?▁begin｜>|<\|tool_calls?_(?:section_)?begin\|>|<\|tool_call>call:|<invoke name="|<\|channel\|>commentary to=/;

/** Code blocks and inline code, in which markup is only an example. */
const CODE = /^ *```[^]*?(?:^ *```|(?![^]))|`[^`\n]*`/gm;

function hasMarkup(answer: string): boolean {
  return MARKUP.test(answer) && tryParseJson(answer) === undefined && MARKUP.test(answer.replaceAll(CODE, ''));
}

/** Whether the answer ends in JSON, or in `name(...)`, that calls one of these tools. */
function endsInCall(answer: string, names: readonly string[]): boolean {
  const text = answer.trimEnd().replace(/```$/, '').trimEnd();
  const lastLine = text.slice(text.lastIndexOf('\n') + 1);
  const called = /^\[?([\w-]+)\((?:\w+=|\{").*\)\]?$/.exec(lastLine)?.[1];
  if (called !== undefined && lastLine === answer.trim()) return names.includes(called);
  const last = /[}\]]$/.test(text) ? findJsonCandidates(text).at(-1) : undefined;
  const value = last?.end === text.length ? tryParseJson(last.text) : undefined;
  return [getField(value, 'tool_calls') ?? value].flat().some((each: unknown) => {
    const call = isRecord(each) && isRecord(each.function) ? each.function : each;
    if (!isRecord(call)) return false;
    const hasArguments = ['arguments', 'parameters', 'args', 'input'].some((key) => key in call);
    return hasArguments && !('description' in call) && names.includes(String(call.name ?? call.tool));
  });
}

/** Adds a correction and returns true if the answer is a tool call written as text. Fails the step if that recurs. */
export async function correctTextToolCall(thread: Thread, loop: LoopConfig, answer: string): Promise<boolean> {
  const names = loop.tools(getPagingWindow(loop.agent, thread.gauge)).map(({ name }) => name);
  if (names.length === 0 || loop.model === echoModel) return false;
  // A schema may ask for JSON that looks like a call.
  const isAskedFor = /"(?:arguments|parameters|args|input)"/.test(JSON.stringify(loop.outputSchema ?? {}));
  if (!hasMarkup(answer) && (isAskedFor || !endsInCall(answer, names))) return false;
  const recent = thread.history.slice(thread.history.findLastIndex(({ role }) => role === 'tool') + 1);
  const corrections = recent.filter((message) => message.role === 'user' && message.text === CORRECTION);
  // Committed even before a failure, so that a retry calls the model instead of checking the same answer again.
  await thread.commit({ messages: [{ role: 'user', text: CORRECTION }] });
  if (corrections.length < MAX_CORRECTIONS) return true;
  const message = `Model ${loop.model.name} keeps writing tool calls as text, so they did not run. Turn on its server's tool call parser, or choose a model that supports tools.`;
  throw StepFailure.permanent('ToolCallMissing', message);
}

/** In a step without tools, the task may have asked for such markup, so it is only a concern. */
export function findTextToolCallConcern({ model }: LoopConfig, answer: string): Cause | undefined {
  if (model === echoModel || !hasMarkup(answer)) return undefined;
  const message = `Model ${model.name} answered with a tool call written as text, and the step has no tools, so nothing was run.`;
  return { reason: 'ToolCallMissing', message };
}
