import { toItemId } from '../../core/api/step.ts';
import type { EventOfKind, RunEvent } from '../../core/run/events.ts';
import type { Payload } from '../../core/run/payload.ts';
import type { Cause } from '../../core/run/report.ts';
import type { StepState } from '../../core/run/run.ts';
import {
  checkpointSchema,
  parseExpiredCheckpoint,
  type Checkpoint,
  type ExpiredCheckpoint,
  type MessagePart,
  type Prompt,
  type TranscriptMessage,
} from '../../core/run/transcript.ts';
import { formatCount } from '../../core/text.ts';
import { isQuestion } from './advice.ts';
import type { RunReader } from './reader.ts';
import { describeCommand } from './stored-run.ts';
import type { RunTimeline } from './timeline.ts';

/** One line of a step's transcript. */
export interface LogLine {
  /** The side conversation that it belongs to: a subagent's, a reviewer's or a hand-off's. */
  thread?: string;
  kind: string;
  name?: string;
  text: string;
}

/** Converts one run event to the transcript lines that a user reads. */
export async function readLogLines(event: RunEvent, reader: RunReader): Promise<LogLine[]> {
  if (event.kind === 'Checkpointed') return parseCheckpointLines(await reader.readText(event.payload));
  if (event.kind === 'Failed')
    return toCauseLines(event.failure.reason === 'Stalled' ? 'stall' : 'failure', event.failure);
  if (event.kind === 'StepSuspended') return toCauseLines(isQuestion(event.reason) ? 'question' : 'wait', event);
  if (event.kind === 'Skipped') return toCauseLines('skip', event.cause);
  if (event.kind === 'StartBlocked' && event.cause) return toCauseLines('wait', event.cause);
  if (event.kind === 'Succeeded')
    return [...(await readReuseLines(event, reader)), ...(event.concern ? toCauseLines('concern', event.concern) : [])];
  if (event.kind === 'ReuseMissed')
    return event.differences.flatMap((difference) => toCauseLines('change', difference));
  if (event.kind === 'AttemptUpdated' && event.problem)
    return toCauseLines(event.problem.health === 'Stalled' ? 'stall' : 'concern', event.problem);
  if (event.kind === 'CommandReceived' && event.refusal === undefined) return [toDecisionLine(event)];
  if (event.kind !== 'FannedOut') return [];
  const text = event.items.map((value, index) => `${toItemId(event.step, index)} ${value}`).join('\n');
  return [{ kind: 'items', text: text || formatCount(0, 'item') }];
}

const toCauseLines = (kind: string, { reason, message }: Cause): LogLine[] => [{ kind, name: reason, text: message }];

async function readReuseLines({ reused }: EventOfKind<'Succeeded'>, reader: RunReader): Promise<LogLine[]> {
  if (!reused) return [];
  const text = `The result is that of step "${reused.step}" of ${reused.run}, which has its transcript.`;
  return [
    ...(reused.prompt ? parseCheckpointLines(await reader.readText(reused.prompt)) : []),
    { kind: 'reused', text },
  ];
}

function parseCheckpointLines(text: string): LogLine[] {
  if (!parseExpiredCheckpoint(text)) return toCheckpointLines(checkpointSchema.parse(JSON.parse(text)));
  const notice =
    'The transcript has expired (storage.checkpointRetention). "skillwave output" still prints the output.';
  return [{ kind: 'expired', text: notice }];
}

function toDecisionLine(command: EventOfKind<'CommandReceived'>): LogLine {
  return { kind: 'decision', name: command.action, text: describeCommand(command) };
}

function toCheckpointLines({ thread, prompt, reset, messages }: Checkpoint): LogLine[] {
  const opening = (['system', 'user'] as const).flatMap((kind) =>
    prompt?.[kind] ? [{ kind, text: prompt[kind] }] : [],
  );
  const conversation = messages
    .flatMap(toMessageLines)
    .map((each) => (reset && each.kind === 'user' ? { ...each, kind: 'hand-off' } : each));
  return [...opening, ...conversation].map((line) => ({ thread, ...line }));
}

function toMessageLines(message: TranscriptMessage): LogLine[] {
  if (message.role === 'assistant') return message.parts.map(toPartLine).filter(({ text }) => text);
  if (message.role !== 'tool') return [{ kind: message.role, text: message.text }];
  return message.results.map(({ name, text, isError }) => ({ kind: isError ? 'error' : 'result', name, text }));
}

function toPartLine(part: MessagePart): LogLine {
  if (part.type === 'call')
    return { kind: 'call', name: part.name, text: part.json ?? JSON.stringify(part.input ?? null) };
  return { kind: part.type === 'text' ? 'assistant' : 'reasoning', text: part.text };
}

/** A run with its events indexed by step. */
export interface RunWithTimeline {
  reader: RunReader;
  timeline: RunTimeline;
}

/** The prompt, or the metadata that is kept after it has expired. */
export type StoredPrompt =
  { prompt: Prompt; expired?: undefined } | { prompt?: undefined; expired: NonNullable<ExpiredCheckpoint['prompted']> };

type Position = 'first' | 'latest';

/** A retry that starts over gives a step another prompt. A reused step has the prompt of its original run. */
export async function readStoredPrompt(
  run: RunWithTimeline,
  state: StepState,
  from: Position,
): Promise<StoredPrompt | undefined> {
  for await (const checkpoint of readMainCheckpoints(run, state, from)) {
    if ('expired' in checkpoint) {
      if (checkpoint.prompted) return { expired: checkpoint.prompted };
    } else if (checkpoint.prompt) return { prompt: checkpoint.prompt };
  }
  return undefined;
}

/** Reads the model's last message, unless that was a tool call. */
export async function readLastAnswer(run: RunWithTimeline, state: StepState): Promise<string | undefined> {
  for await (const { messages } of readMainCheckpoints(run, state, 'latest')) {
    const parts = messages.flatMap((message) => (message.role === 'assistant' ? [message.parts] : [])).at(-1);
    if (parts?.some(({ type }) => type === 'call')) return undefined;
    if (parts) return parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('');
  }
  return undefined;
}

async function* readMainCheckpoints(
  { reader, timeline }: RunWithTimeline,
  { step, reused }: StepState,
  from: Position,
): AsyncGenerator<Checkpoint | ExpiredCheckpoint> {
  if (step.spec.agent === undefined) return;
  const bodies: Payload[] = reused?.prompt
    ? [reused.prompt]
    : timeline.getEvents(step.spec.id).flatMap(({ event }) => (event.kind === 'Checkpointed' ? event.payload : []));
  for (const body of from === 'first' ? bodies : bodies.toReversed()) {
    const text = await reader.readText(body);
    const checkpoint = parseExpiredCheckpoint(text) ?? checkpointSchema.parse(JSON.parse(text));
    if (checkpoint.thread === undefined) yield checkpoint;
  }
}
