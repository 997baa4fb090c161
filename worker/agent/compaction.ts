// Decides when a conversation continues in a fresh context, and what that context contains.
import type { Prompt, TranscriptMessage } from '../../core/run/transcript.ts';
import { formatCount, truncate } from '../../core/text.ts';
import {
  calibrateAfterOverflow,
  countContextTokens,
  estimateMessages,
  estimateRequest,
  getContextWindow,
  getEstimatedWindow,
} from '../models/context-window.ts';
import type { ContextOverflow, ModelRequest } from '../models/model.ts';
import type { LoopConfig } from './loop-config.ts';
import type { Thread } from './thread.ts';

const NEARLY_FULL = 0.8;
/** A hand-off is skipped if it would free less than this share of the window. */
const MIN_GAIN = 0.15;
/** The latest turn is kept verbatim if it and the prompt fit in this share of the window. */
const MAX_KEPT_SHARE = 0.55;
const MAX_FILE_LIST_CHARS = 600;

/** The share of the context window that the request uses. Undefined if the window is unknown. */
export function getContextUsage(request: ModelRequest, { gauge }: Thread, { agent }: LoopConfig): number | undefined {
  const window = getContextWindow(agent, gauge);
  return window === Infinity ? undefined : countContextTokens(request, gauge) / window;
}

export function isContextNearlyFull(request: ModelRequest, thread: Thread, loop: LoopConfig): boolean {
  const usage = getContextUsage(request, thread, loop);
  if (usage === undefined || thread.isFresh) return false;
  const reply = Math.min(0.5, (loop.agent.maxOutputTokens ?? 0) / getContextWindow(loop.agent, thread.gauge));
  if (usage < Math.min(NEARLY_FULL, 1 - reply)) return false;
  return usage * (estimateMessages(thread.messages) / estimateRequest(request)) > MIN_GAIN;
}

/** Replaces the context with a hand-off. `request` is the request that would have been sent otherwise. */
export async function handOff(thread: Thread, loop: LoopConfig, request: ModelRequest): Promise<void> {
  const keeps = countMessagesToKeep(thread, loop, request);
  const name = `hand-off ${thread.history.length - keeps}`;
  const messages = thread.messages.slice(0, thread.messages.length - keeps);
  const text = await (await import('./hand-off.ts')).writeHandOff(thread, loop, { name, messages });
  await resetContext(thread, loop, { why: 'Your context was full', text, keeps });
}

/** Keeps the latest turn if it fits, so that a model sees the tool results it has just requested. */
function countMessagesToKeep({ messages, gauge, isFresh }: Thread, loop: LoopConfig, request: ModelRequest): number {
  const latest = messages.findLastIndex(({ role }) => role === 'assistant');
  const earlier = messages.slice(0, latest);
  if (isFresh || !earlier.some(({ role }) => role === 'assistant')) return 0;
  const left = estimateRequest(request) - estimateMessages(earlier);
  return left <= MAX_KEPT_SHARE * getEstimatedWindow(loop.agent, gauge) ? messages.length - latest : 0;
}

/** `text` is the hand-off, and `keeps` is how many of the latest messages follow it. */
type ContextReset = { why: string; text: string; keeps: number };

export async function resetContext(thread: Thread, loop: LoopConfig, reset: ContextReset): Promise<void> {
  const { why, text, keeps } = reset;
  const prompt = findShorterPrompt(thread, loop);
  const files = [...thread.files];
  const fileList = truncate(files.join(', '), MAX_FILE_LIST_CHARS);
  const sections = [
    `## Hand-off\n${why}, so you go on from this hand-off of your work so far. Don't do again what is done.`,
    text,
    files.length > 0 && `You have changed ${formatCount(files.length, 'file')}: ${fileList}`,
    loop.reminder?.(),
  ];
  const messages: TranscriptMessage[] = [{ role: 'user', text: sections.filter(Boolean).join('\n\n') }];
  await thread.commit({ prompt, reset: { keeps }, messages, gauge: { ...thread.gauge, tokens: undefined } });
}

/** Returns a prompt that fits the currently known window, if the current prompt uses too much of it. */
function findShorterPrompt({ prompt, gauge }: Thread, loop: LoopConfig): Prompt | undefined {
  const estimatePrompt = ({ system, user }: Prompt): number =>
    estimateRequest({ system, messages: [{ role: 'user', text: user }] });
  const window = getEstimatedWindow(loop.agent, gauge);
  const composedFor = prompt.window ?? loop.agent.contextWindow ?? Infinity;
  if (window >= composedFor || estimatePrompt(prompt) < window / 2) return undefined;
  const fitted = loop.fitToWindow?.(window);
  return fitted && estimatePrompt(fitted) < estimatePrompt(prompt) ? fitted : undefined;
}

/** Makes the next request shorter than the one that overflowed. Rethrows the overflow if that is not possible. */
export async function recoverFromOverflow(
  thread: Thread,
  loop: LoopConfig,
  request: ModelRequest,
  overflow: ContextOverflow,
): Promise<void> {
  // Record the window first: the hand-off may wait for budget, and a later attempt must not overflow to learn it.
  thread.commitInBackground({ gauge: calibrateAfterOverflow(loop.agent, thread.gauge, request, overflow.window) });
  if (thread.messages.some(({ role }) => role === 'assistant')) return handOff(thread, loop, request);
  const prompt = findShorterPrompt(thread, loop);
  if (prompt) return thread.commit({ prompt, reset: { keeps: thread.messages.length } });
  // Only an earlier hand-off remains, and the window has since turned out to be too small for it.
  if (estimateMessages(thread.messages) > getEstimatedWindow(loop.agent, thread.gauge) / 4)
    return handOff(thread, loop, request);
  throw overflow;
}
