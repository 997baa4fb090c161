import type { Level, Logger } from 'pino';
import type { Entry } from '../../core/run/entry.ts';
import { noticeOf } from './events-of.ts';

/** What comes with each turn, or only prepares for a step, is for debugging. */
function levelOf(entry: Entry): Level {
  switch (entry.kind) {
    case 'Checkpointed':
    case 'Reserved':
    case 'Cleared':
    case 'Hired':
      return 'debug';
    case 'Released':
      return entry.gone ? 'info' : 'debug';
    case 'Noted':
      return entry.trouble ? 'warn' : 'debug';
    case 'Held':
    case 'HeldUp':
      return entry.cause ? 'warn' : 'info';
    case 'Failed':
      return 'warn';
    default:
      return 'info';
  }
}

/** One line for a committed entry, to a logger that names the run. Attempt 0 is a fan's or an approval's, and is left out. */
export function logEntry(logger: Logger, entry: Entry): void {
  const level = levelOf(entry);
  if (!logger.isLevelEnabled(level)) return;
  const { step, attempt, worker, action } = entry as Partial<Record<string, unknown>>;
  const why = noticeOf(entry) ?? ('cause' in entry ? entry.cause : undefined);
  const fields = { step, attempt: attempt || undefined, worker, action, reason: why?.reason, detail: why?.message };
  logger[level](fields, entry.kind);
}
