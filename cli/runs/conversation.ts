// What a log has of a step's own conversation: not a subagent's, a reviewer's or a hand-off's.
import type { Body } from '../../core/run/entry.ts';
import { asRemnant } from '../../core/run/expired.ts';
import type { Remnant } from '../../core/run/expired.ts';
import type { StepState } from '../../core/run/run.ts';
import { checkpointSchema } from '../../core/run/transcript.ts';
import type { Checkpoint, Prompt } from '../../core/run/transcript.ts';
import type { History } from './history.ts';
import type { RunView } from './view.ts';

/** A run with each step's entries at hand. */
export interface Logged {
  view: RunView;
  history: History;
}

/** The prompt or, once it has expired, what is left of it. */
export type StoredPrompt =
  { prompt: Prompt; remnant?: undefined } | { prompt?: undefined; remnant: NonNullable<Remnant['prompted']> };

type End = 'first' | 'latest';

/** A step has several where a retry started anew. A reused step has that of the run which did its work. */
export async function storedPrompt(run: Logged, state: StepState, end: End): Promise<StoredPrompt | undefined> {
  for await (const checkpoint of ownCheckpoints(run, state, end)) {
    if ('expired' in checkpoint) {
      if (checkpoint.prompted) return { remnant: checkpoint.prompted };
    } else if (checkpoint.prompt) return { prompt: checkpoint.prompt };
  }
  return undefined;
}

/** What the model said last, if that was an answer and no call of a tool. */
export async function lastAnswer(run: Logged, state: StepState): Promise<string | undefined> {
  for await (const { messages } of ownCheckpoints(run, state, 'latest')) {
    const parts = messages.flatMap((message) => (message.role === 'assistant' ? [message.parts] : [])).at(-1);
    if (parts?.some(({ type }) => type === 'call')) return undefined;
    if (parts) return parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('');
  }
  return undefined;
}

async function* ownCheckpoints(
  { view, history }: Logged,
  { step, reused }: StepState,
  from: End,
): AsyncGenerator<Checkpoint | Remnant> {
  if (step.spec.agent === undefined) return;
  const bodies: Body[] = reused?.prompt
    ? [reused.prompt]
    : history.of(step.spec.id).flatMap(({ entry }) => (entry.kind === 'Checkpointed' ? entry.body : []));
  for (const body of from === 'first' ? bodies : bodies.toReversed()) {
    const text = await view.text(body);
    const checkpoint = asRemnant(text) ?? checkpointSchema.parse(JSON.parse(text));
    if (checkpoint.thread === undefined) yield checkpoint;
  }
}
