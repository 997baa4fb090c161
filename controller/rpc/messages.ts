import { truncate } from '../../core/input/text.ts';
import type * as wire from '../../proto/generated/skillwave/v1/worker.ts';
import type { Report } from '../engine/decision.ts';

const MESSAGE_CHARS = 2000;
const WARNINGS = 50;

/** A report as the engine takes it, with the texts that reach a record capped. Nothing for a body that is not known. */
export function toReport({ step, attempt, sequence, warnings, body }: wire.Report): Report<string> | undefined {
  const kept = warnings.slice(0, WARNINGS).map((warning) => truncate(warning, MESSAGE_CHARS));
  if (warnings.length > WARNINGS) kept.push(`${warnings.length - WARNINGS} more warnings were left out.`);
  return body && { step, attempt, sequence, warnings: kept, content: contentOf(body) };
}

function contentOf(body: NonNullable<wire.Report['body']>): Report<string>['content'] {
  switch (body.$case) {
    case 'checkpoint':
      return { kind: 'checkpoint', text: body.value.json, usage: body.value.usage };
    case 'result':
      return { kind: 'result', text: body.value.output, changes: body.value.changes, skills: body.value.skills };
    case 'failure': {
      const { reason, message, retryable } = body.value;
      return {
        kind: 'failure',
        failure: { reason: truncate(reason, 64), message: truncate(message, MESSAGE_CHARS), retryable },
      };
    }
  }
}
