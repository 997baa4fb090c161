// When a conversation goes on in a fresh context, and with what.
import { count, truncate } from '../../core/input/text.ts';
import type { Message, Prompt } from '../../core/run/transcript.ts';
import type { Attempt } from '../attempt.ts';
import type { ContextOverflow, ModelRequest } from '../models/model.ts';
import { afterOverflow, estimateMessages, estimateRequest, roomOf, tokensOf, windowOf } from './gauge.ts';
import type { Loop } from './loop.ts';
import type { Thread } from './thread.ts';

const NEARLY_FULL = 0.8;
/** A context that a hand-off would shrink by less than this is not worth one. */
const LEAST_GAIN = 0.15;
/** The latest turn stays word for word, where that and the prompt take no more than this. */
const KEPT_WITHIN = 0.55;
const FILES_CHARS = 600;

/** The share of the window that the request takes, where the window is known. */
export function pressureOf(request: ModelRequest, { gauge }: Thread, { agent }: Loop): number | undefined {
  const window = windowOf(agent, gauge);
  return window === Infinity ? undefined : tokensOf(request, gauge) / window;
}

export function isNearlyFull(request: ModelRequest, thread: Thread, loop: Loop): boolean {
  const pressure = pressureOf(request, thread, loop);
  if (pressure === undefined || thread.isFresh) return false;
  const reply = Math.min(0.5, (loop.agent.maxOutputTokens ?? 0) / windowOf(loop.agent, thread.gauge));
  if (pressure < Math.min(NEARLY_FULL, 1 - reply)) return false;
  return pressure * (estimateMessages(thread.messages) / estimateRequest(request)) > LEAST_GAIN;
}

/** Replaces the context by a hand-off. `request` is the one that would have been sent. */
export async function handOff(attempt: Attempt, thread: Thread, loop: Loop, request: ModelRequest): Promise<void> {
  const keeps = keptOf(thread, loop, request);
  const order = {
    name: `hand-off ${thread.history.length - keeps}`,
    messages: thread.messages.slice(0, thread.messages.length - keeps),
  };
  const text = await (await import('./hand-off.ts')).writeHandOff(attempt, thread, loop, order);
  await reset(thread, loop, { why: 'Your context was full', text, keeps });
}

/** A model that has just asked for a page should get to see it. */
function keptOf({ messages, gauge, isFresh }: Thread, { agent }: Loop, request: ModelRequest): number {
  const latest = messages.findLastIndex(({ role }) => role === 'assistant');
  const earlier = messages.slice(0, latest);
  if (isFresh || !earlier.some(({ role }) => role === 'assistant')) return 0;
  const left = estimateRequest(request) - estimateMessages(earlier);
  return left <= KEPT_WITHIN * roomOf(agent, gauge) ? messages.length - latest : 0;
}

export async function reset(
  thread: Thread,
  loop: Loop,
  { why, text, keeps }: { why: string; text: string; keeps: number },
): Promise<void> {
  const prompt = shorterPrompt(thread, loop);
  const files = [...thread.files];
  const sections = [
    `## Hand-off\n${why}, so you go on from this hand-off of your work so far. Don't do again what is done.`,
    text,
    files.length > 0 && `You have changed ${count(files.length, 'file')}: ${truncate(files.join(', '), FILES_CHARS)}`,
    loop.reminder?.(),
  ];
  const messages: Message[] = [{ role: 'user', text: sections.filter(Boolean).join('\n\n') }];
  await thread.commit({ prompt, reset: { keeps }, messages, gauge: { ...thread.gauge, tokens: undefined } });
}

/** The prompt for the window as it is now known, where the present one takes too much of that. */
function shorterPrompt({ prompt, gauge }: Thread, loop: Loop): Prompt | undefined {
  const sizeOf = ({ system, user }: Prompt): number =>
    estimateRequest({ system, messages: [{ role: 'user', text: user }] });
  const room = roomOf(loop.agent, gauge);
  if (room >= (prompt.window ?? loop.agent.contextWindow ?? Infinity) || sizeOf(prompt) < room / 2) return undefined;
  const fitted = loop.refit?.(room);
  return fitted && sizeOf(fitted) < sizeOf(prompt) ? fitted : undefined;
}

/** Makes the next request shorter than the one that the server refused, or throws its refusal. */
export async function recoverFromOverflow(
  attempt: Attempt,
  thread: Thread,
  loop: Loop,
  request: ModelRequest,
  overflow: ContextOverflow,
): Promise<void> {
  // The hand-off may have to wait for a budget, and the attempt that goes on must not overflow again to learn this.
  thread.commitInPassing({ gauge: afterOverflow(loop.agent, thread.gauge, request, overflow.window) });
  if (thread.messages.some(({ role }) => role === 'assistant')) return handOff(attempt, thread, loop, request);
  const prompt = shorterPrompt(thread, loop);
  if (prompt) return thread.commit({ prompt, reset: { keeps: thread.messages.length } });
  // What is left is an earlier hand-off, which the window has since turned out to be too small for.
  if (estimateMessages(thread.messages) > roomOf(loop.agent, thread.gauge) / 4)
    return handOff(attempt, thread, loop, request);
  throw overflow;
}
