import { count } from '../../core/input/text.ts';
import type { Entry, EntryOf } from '../../core/run/entry.ts';
import { asRemnant } from '../../core/run/expired.ts';
import { STALLED } from '../../core/run/report.ts';
import type { Cause } from '../../core/run/report.ts';
import { checkpointSchema } from '../../core/run/transcript.ts';
import type { Checkpoint, Message, Part } from '../../core/run/transcript.ts';
import { itemId } from '../../core/workflow/step.ts';
import { describeCommand } from './runs.ts';
import { isQuestion } from './shown.ts';
import type { RunView } from './view.ts';

/** One piece of a transcript. */
export interface Passage {
  /** The side conversation that it belongs to: a subagent's, a reviewer's or a hand-off's. */
  thread?: string;
  kind: string;
  name?: string;
  text: string;
}

const of = (kind: string, { reason, message }: Cause): Passage[] => [{ kind, name: reason, text: message }];

/** What a person reads of one entry of the log. */
export async function passagesOf(entry: Entry, view: RunView): Promise<Passage[]> {
  if (entry.kind === 'Checkpointed') return ofBody(await view.text(entry.body));
  if (entry.kind === 'Failed') return of(entry.failure.reason === STALLED ? 'stall' : 'failure', entry.failure);
  if (entry.kind === 'Parked') return of(isQuestion(entry.reason) ? 'question' : 'wait', entry);
  if (entry.kind === 'Skipped') return of('skip', entry.cause);
  if (entry.kind === 'HeldUp' && entry.cause) return of('wait', entry.cause);
  if (entry.kind === 'Succeeded')
    return [...(await ofReuse(entry, view)), ...(entry.concern ? of('concern', entry.concern) : [])];
  if (entry.kind === 'Compared') return entry.differences.flatMap((difference) => of('change', difference));
  if (entry.kind === 'Noted' && entry.trouble)
    return of(entry.trouble.health === 'Stalled' ? 'stall' : 'concern', entry.trouble);
  if (entry.kind === 'Commanded' && entry.refusal === undefined) return [ofCommand(entry)];
  if (entry.kind !== 'FannedOut') return [];
  const text = entry.items.map((value, index) => `${itemId(entry.step, index)} ${value}`).join('\n');
  return [{ kind: 'items', text: text || count(0, 'item') }];
}

async function ofReuse({ reused }: EntryOf<'Succeeded'>, view: RunView): Promise<Passage[]> {
  if (!reused) return [];
  const text = `The result is that of step "${reused.step}" of ${reused.run}, which has its transcript.`;
  return [...(reused.prompt ? ofBody(await view.text(reused.prompt)) : []), { kind: 'reused', text }];
}

function ofBody(text: string): Passage[] {
  if (!asRemnant(text)) return ofCheckpoint(checkpointSchema.parse(JSON.parse(text)));
  const told = 'The transcript has expired (storage.checkpointRetention). "skillwave output" still prints the output.';
  return [{ kind: 'expired', text: told }];
}

function ofCommand(command: EntryOf<'Commanded'>): Passage {
  return { kind: 'decision', name: command.action, text: describeCommand(command) };
}

function ofCheckpoint({ thread, prompt, reset, messages }: Checkpoint): Passage[] {
  const opening = (['system', 'user'] as const).flatMap((kind) =>
    prompt?.[kind] ? [{ kind, text: prompt[kind] }] : [],
  );
  const said = messages
    .flatMap(ofMessage)
    .map((each) => (reset && each.kind === 'user' ? { ...each, kind: 'hand-off' } : each));
  return [...opening, ...said].map((passage) => ({ thread, ...passage }));
}

function ofMessage(message: Message): Passage[] {
  if (message.role === 'assistant') return message.parts.map(ofPart).filter(({ text }) => text);
  if (message.role !== 'tool') return [{ kind: message.role, text: message.text }];
  return message.results.map(({ name, text, isError }) => ({ kind: isError ? 'error' : 'result', name, text }));
}

function ofPart(part: Part): Passage {
  if (part.type === 'call')
    return { kind: 'call', name: part.name, text: part.json ?? JSON.stringify(part.input ?? null) };
  return { kind: part.type === 'text' ? 'assistant' : 'reasoning', text: part.text };
}
