import { messageOf } from '../../core/input/problem.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Checkpoint, Message, Part, Prompt } from '../../core/run/transcript.ts';
import { hasSchema } from '../../core/workflow/step.ts';
import { Pause, StepFailure, type Attempt, type Result } from '../attempt.ts';
import { maskJsonOutput } from './json.ts';
import type { Mask } from './mask.ts';

/**
 * Does the work so that all that leaves the worker is masked: checkpoints, activities, warnings, the result, a
 * question and the failure. Whatever carries files is left exact, since a masked patch would not apply.
 */
export async function withMask(
  attempt: Attempt,
  mask: Mask,
  work: (masked: Attempt) => Promise<Result>,
): Promise<Result> {
  const { spec, work: task } = attempt.assignment.step;
  const examine = (changes = ''): void => {
    if (mask.text(changes) === changes) return;
    attempt.warn(
      `The file changes of step "${spec.id}" hold a secret value, and are stored as they are. Write it outside the workspace, or to an ignored file.`,
    );
  };
  try {
    const result = await work({
      ...attempt,
      checkpoint(checkpoint, usage) {
        examine(checkpoint.changes);
        return attempt.checkpoint(maskCheckpoint(checkpoint, mask), usage);
      },
      progress: (activity) => attempt.progress(mask.text(activity)),
      waiting: (activity) => attempt.waiting(mask.text(activity)),
      trouble: (trouble) => attempt.trouble(trouble && maskCause(trouble, mask)),
      timed: (call) => attempt.timed({ ...call, name: mask.text(call.name) }),
      warn: (message) => attempt.warn(mask.text(message)),
    });
    examine(result.changes);
    if (task.kind === 'checkout' || task.kind === 'patch') return result;
    const { output, concern } = result;
    const masked = hasSchema(attempt.assignment.step) ? maskJsonOutput(output, mask) : mask.text(output);
    return { ...result, output: masked, ...(concern && { concern: maskCause(concern, mask) }) };
  } catch (error) {
    if (attempt.signal.aborted && error === attempt.signal.reason) throw error;
    const message = mask.text(messageOf(error));
    if (message === messageOf(error)) throw error;
    if (error instanceof Pause) throw new Pause(error.reason, message);
    throw error instanceof StepFailure ? new StepFailure({ ...error.failure, message }) : new Error(message);
  }
}

export function maskPrompt(prompt: Prompt, mask: Mask): Prompt {
  return { ...prompt, system: mask.text(prompt.system), user: mask.text(prompt.user) };
}

function maskCause<T extends Cause>(cause: T, mask: Mask): T {
  return { ...cause, message: mask.text(cause.message) };
}

function maskCheckpoint({ prompt, messages, ...rest }: Checkpoint, mask: Mask): Checkpoint {
  const masked = messages.map((message) => maskMessage(message, mask));
  return { ...rest, ...(prompt && { prompt: maskPrompt(prompt, mask) }), messages: masked };
}

function maskMessage(message: Message, mask: Mask): Message {
  switch (message.role) {
    case 'user':
    case 'log':
      return { ...message, text: mask.text(message.text) };
    case 'assistant':
      return { ...message, parts: message.parts.map((part) => maskPart(part, mask)) };
    case 'tool':
      return { ...message, results: message.results.map((result) => ({ ...result, text: mask.text(result.text) })) };
  }
}

/** What a server attached may repeat the part's text, as OpenRouter's details of reasoning do. */
function maskPart(part: Part, mask: Mask): Part {
  const attached = part.attached && { attached: maskJson(part.attached, mask) as Part['attached'] };
  return part.type === 'call'
    ? { ...part, ...attached, input: maskJson(part.input, mask) }
    : { ...part, ...attached, text: mask.text(part.text) };
}

function maskJson(value: unknown, mask: Mask): unknown {
  if (typeof value === 'string') return mask.text(value);
  if (Array.isArray(value)) return value.map((item) => maskJson(item, mask));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [mask.text(key), maskJson(item, mask)]));
}
