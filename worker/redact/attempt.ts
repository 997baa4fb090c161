import { getKindInfo, hasOutputSchema } from '../../core/api/step-kinds.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { tryParseJson } from '../../core/parse/json.ts';
import type { Assignment, DependencyOutput } from '../../core/run/assignment.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Checkpoint, MessagePart, Prompt, TranscriptMessage } from '../../core/run/transcript.ts';
import { StepFailure, StepPause, type Attempt, type ExecuteAttempt, type StepResult } from '../attempt/attempt.ts';
import { MASKED, type Mask } from './mask.ts';

/** Marks a checkpoint in which `[masked]` is literal text, as in a file about masking. */
const NO_MASK = 'no mask';

/**
 * Runs `work` with an attempt that masks everything leaving the worker: checkpoints, activities, warnings, the result,
 * a question and the failure. File changes are never masked: `screenChanges` rejects those that contain a secret.
 */
export async function withMask(attempt: Attempt, given: Mask, work: ExecuteAttempt): Promise<StepResult> {
  given.isInUse ||= inheritsMask(attempt.assignment);
  const mask = given.forRecording();
  try {
    const result = await work({
      ...attempt,
      checkpoint(checkpoint, usage) {
        const masked = maskCheckpoint(checkpoint, mask);
        const isPlain = !given.isInUse && !mask.isInUse && hasMaskText(masked);
        return attempt.checkpoint(isPlain ? { ...masked, marks: [...(masked.marks ?? []), NO_MASK] } : masked, usage);
      },
      progress: (activity) => attempt.progress(mask.text(activity)),
      setActivity: (activity) => attempt.setActivity(mask.text(activity)),
      setHealth: (problem) => attempt.setHealth(problem && maskCause(problem, mask)),
      recordCall: (call) => attempt.recordCall({ ...call, name: mask.text(call.name) }),
      warn: (message) => attempt.warn(mask.text(message)),
    });
    return maskResult(attempt, result, given);
  } catch (error) {
    if (attempt.signal.aborted && error === attempt.signal.reason) throw error;
    if (error instanceof StepFailure) {
      const { output } = error.failure;
      throw new StepFailure({ ...maskCause(error.failure, mask), ...(output && { output: mask.text(output) }) });
    }
    const message = mask.text(getErrorMessage(error));
    if (message === getErrorMessage(error)) throw error;
    throw error instanceof StepPause ? new StepPause(error.reason, message) : new Error(message);
  }
}

/** Whether a dependency, or the conversation that this attempt resumes, has a mask in place of a secret. */
function inheritsMask({ step, dependencies, checkpoints, failures }: Assignment): boolean {
  // Outputs are decoded on each access, so read only those of failed steps, which are short.
  const isMasked = (dependency: DependencyOutput): boolean =>
    dependency.phase === 'Failed'
      ? `${dependency.message} ${dependency.output}`.includes(MASKED)
      : dependency.masked === true;
  if (dependencies.some(isMasked)) return true;
  // A script receives nothing from its earlier attempts.
  if (getKindInfo(step).runsScript) return false;
  return (
    failures.some(({ message }) => message.includes(MASKED)) ||
    checkpoints.some((checkpoint) => !checkpoint.marks?.includes(NO_MASK) && hasMaskText(checkpoint))
  );
}

function hasMaskText({ prompt, messages }: Checkpoint): boolean {
  return JSON.stringify([prompt, messages]).includes(MASKED);
}

function maskResult(attempt: Attempt, result: StepResult, mask: Mask): StepResult {
  const { step } = attempt.assignment;
  const { secretInOutput } = getKindInfo(step);
  if (secretInOutput === 'keep') return result;
  const output = hasOutputSchema(step) ? maskJsonOutput(result.output, mask) : mask.text(result.output);
  const isMasked = output !== result.output || mask.hasMarker(output);
  const concern = result.concern && { concern: maskCause(result.concern, mask) };
  if (!isMasked) return { ...result, ...concern };
  if (secretInOutput === 'fail') {
    const message =
      'The plan holds a secret value, so its steps would be given a mask in its place. Take the secret out of the goal.';
    throw StepFailure.permanent('OutputHoldsSecret', message);
  }
  attempt.warn(
    `The output of step "${step.spec.id}" has ${MASKED} in place of a secret. An expression or a script that reads it fails, and later agents get the mask. Leave the secret out of the output.`,
  );
  return { ...result, ...concern, output, masked: true };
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

function maskMessage(message: TranscriptMessage, mask: Mask): TranscriptMessage {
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

/** Provider metadata may repeat the part's text, as OpenRouter's `reasoning_details` do, so it is masked too. */
function maskPart(part: MessagePart, mask: Mask): MessagePart {
  const attached = part.attached && { attached: maskJson(part.attached, mask) as MessagePart['attached'] };
  if (part.type !== 'call') return { ...part, ...attached, text: mask.text(part.text) };
  const { json, ...call } = part;
  // Drop the exact argument text if it contains a secret.
  const isExact = json !== undefined && mask.text(maskJsonStrings(json, mask)) === json;
  return { ...call, ...attached, input: maskJson(part.input, mask), ...(isExact && { json }) };
}

function maskJson(value: unknown, mask: Mask): unknown {
  if (typeof value === 'string') return mask.text(value);
  if (typeof value === 'number') return mask.text(String(value)) === String(value) ? value : MASKED;
  if (Array.isArray(value)) return value.map((item) => maskJson(item, mask));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [mask.text(key), maskJson(item, mask)]));
}

/** Matches an escape, a quote, or a number or word that may contain masks. */
const TOKEN = /\\.|"|(?:[\w.+-]+|\[masked\])+/g;

/** Masks an output that must remain valid JSON. A number or other value that held a secret becomes a string. */
function maskJsonOutput(json: string, mask: Mask): string {
  const masked = mask.text(maskJsonStrings(json, mask));
  if (masked === json) return json;
  let inString = false;
  const repaired = masked.replaceAll(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    return !inString && token.includes(MASKED) ? `"${MASKED}"` : token;
  });
  if (tryParseJson(repaired) !== undefined) return repaired;
  const message =
    'The output holds a secret value, and is no longer JSON once that is masked. Leave the secret out of the output.';
  throw StepFailure.permanent('OutputHoldsSecret', message);
}

/** Masks strings that contain escapes by their decoded values, because JSON can encode one value in many ways. */
function maskJsonStrings(json: string, mask: Mask): string {
  if (!json.includes('\\')) return json;
  const pieces: string[] = [];
  let copied = 0;
  let start: number | undefined;
  for (const { 0: token, index } of json.matchAll(/\\.|"/g)) {
    if (token !== '"') continue;
    if (start === undefined) {
      start = index;
      continue;
    }
    const literal = json.slice(start, index + 1);
    const value = literal.includes('\\') ? tryParseJson(literal) : undefined;
    const masked = typeof value === 'string' ? mask.text(value) : value;
    if (masked !== value) {
      pieces.push(json.slice(copied, start), JSON.stringify(masked));
      copied = index + 1;
    }
    start = undefined;
  }
  return pieces.join('') + json.slice(copied);
}
