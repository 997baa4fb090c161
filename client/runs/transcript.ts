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
import { isQuestion } from './advice.ts';
import type { RunReader } from './reader.ts';
import { describeCommand } from './stored-run.ts';
import type { RunTimeline } from './timeline.ts';

const EXPIRED_NOTICE =
  'The transcript has expired (storage.checkpointRetention). "skillwave output" still prints the output.';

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
  switch (event.kind) {
    case 'Checkpointed':
      return readCheckpointLines(event.payload, reader);
    case 'Failed':
      return toCauseLines(event.failure.reason === 'Stalled' ? 'stall' : 'failure', event.failure);
    case 'StepSuspended':
      return toCauseLines(isQuestion(event.reason) ? 'question' : 'wait', event);
    case 'Skipped':
      return toCauseLines('skip', event.cause);
    case 'StartBlocked':
      return toCauseLines('wait', event.cause);
    case 'Succeeded':
      return [...(await readReuseLines(event, reader)), ...toCauseLines('concern', event.concern)];
    case 'ReuseMissed':
      return event.differences.flatMap((difference) => toCauseLines('change', difference));
    case 'AttemptUpdated':
      return toCauseLines(event.problem?.health === 'Stalled' ? 'stall' : 'concern', event.problem);
    case 'CommandReceived':
      if (event.refusal !== undefined) return [];
      return [{ kind: 'decision', name: event.action, text: describeCommand(event) }];
    case 'FannedOut': {
      const text = event.items.map((value, index) => `${toItemId(event.step, index)} ${value}`).join('\n');
      return [{ kind: 'items', text: text || '0 items' }];
    }
    default:
      return [];
  }
}

const toCauseLines = (kind: string, cause?: Cause | null): LogLine[] =>
  cause ? [{ kind, name: cause.reason, text: cause.message }] : [];

async function readReuseLines({ reused }: EventOfKind<'Succeeded'>, reader: RunReader): Promise<LogLine[]> {
  if (!reused) return [];
  const text = `The result is that of step "${reused.step}" of ${reused.run}, which has its transcript.`;
  return [...(reused.prompt ? await readCheckpointLines(reused.prompt, reader) : []), { kind: 'reused', text }];
}

async function readCheckpoint(payload: Payload, reader: RunReader): Promise<Checkpoint | ExpiredCheckpoint> {
  const text = await reader.readText(payload);
  return parseExpiredCheckpoint(text) ?? checkpointSchema.parse(JSON.parse(text));
}

async function readCheckpointLines(payload: Payload, reader: RunReader): Promise<LogLine[]> {
  const checkpoint = await readCheckpoint(payload, reader);
  if ('expired' in checkpoint) return [{ kind: 'expired', text: EXPIRED_NOTICE }];
  const { thread, prompt, reset, messages } = checkpoint;
  const opening = (['system', 'user'] as const).flatMap((kind) => (prompt?.[kind] ? { kind, text: prompt[kind] } : []));
  const conversation = messages.flatMap(toMessageLines);
  if (reset) for (const line of conversation) if (line.kind === 'user') line.kind = 'hand-off';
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
  const payloads: Payload[] = reused?.prompt
    ? [reused.prompt]
    : timeline.getEvents(step.spec.id).flatMap(({ event }) => (event.kind === 'Checkpointed' ? event.payload : []));
  for (const payload of from === 'first' ? payloads : payloads.toReversed()) {
    const checkpoint = await readCheckpoint(payload, reader);
    if (checkpoint.thread === undefined) yield checkpoint;
  }
}
