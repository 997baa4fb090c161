import type { Environment } from '../../core/environment.ts';
import { messageOf } from '../../core/input/problem.ts';
import { formatBytes, KiB } from '../../core/limits.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import type { Report } from '../../proto/generated/skillwave/v1/worker.ts';
import { MAX_REPORT_BYTES } from '../../proto/transport.ts';
import { StepFailure } from '../attempt.ts';
import type { Attempt, Result } from '../attempt.ts';
import type { Outbox } from './outbox.ts';

export interface Reporting {
  assignment: Assignment;
  outbox: Outbox;
  env: Environment;
  signal: AbortSignal;
  progress: (activity: string) => void;
}

/** Leaves room for a report's other fields. */
const MAX_TEXT_BYTES = MAX_REPORT_BYTES - 512 * KiB;

/** Does the work, and reports each checkpoint and then the outcome. After an abort it reports nothing more. */
export async function workAndReport(
  reporting: Reporting,
  perform: (attempt: Attempt) => Promise<Result>,
): Promise<void> {
  const { assignment, outbox, env, signal, progress } = reporting;
  const warnings = new Set<string>();
  let warningsSent = 0;
  const report = (body: Report['body']): Promise<void> => {
    const fresh = [...warnings].slice(warningsSent);
    warningsSent = warnings.size;
    return outbox.add({ step: assignment.step.spec.id, attempt: assignment.attempt, warnings: fresh, body });
  };
  const aborted = new Promise<never>((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  aborted.catch(() => {});

  const attempt: Attempt = {
    assignment,
    env,
    signal,
    progress,
    warn: (message) => void warnings.add(message),
    checkpoint(checkpoint, usage) {
      const json = JSON.stringify(checkpoint);
      checkSize(json);
      const committed = Promise.race([report({ $case: 'checkpoint', value: { json, usage } }), aborted]);
      committed.catch(() => {});
      return committed;
    },
  };
  const outcome = await perform(attempt)
    .then((result): Report['body'] => {
      checkSize(result.output, result.changes);
      return { $case: 'result', value: { skills: undefined, ...result } };
    })
    .catch((error: unknown): Report['body'] => {
      const crash = { reason: 'WorkerCrashed', message: messageOf(error), retryable: true };
      return { $case: 'failure', value: error instanceof StepFailure ? error.failure : crash };
    });
  if (!signal.aborted) await Promise.race([report(outcome), aborted.catch(() => {})]);
}

function checkSize(text: string, changes = ''): void {
  const bytes = Buffer.byteLength(text) + Buffer.byteLength(changes);
  if (bytes <= MAX_TEXT_BYTES) return;
  throw StepFailure.lasting(
    'TurnTooLarge',
    `one turn holds ${formatBytes(bytes)}, and the limit is ${formatBytes(MAX_TEXT_BYTES)}. Give the step fewer or shorter dependencies, or have it change fewer files.`,
  );
}
