import type { Commit } from '../../core/run/entry.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { formatUsd, printBudget } from '../../core/run/spending.ts';
import { standingOf } from '../../core/run/summary.ts';

/** Something that a person should hear of. */
export interface News {
  /** Follows the run's name. */
  headline: string;
  cause?: Cause;
  /** What to type next: a verb of `skillwave`, and the words after the run's name. */
  commands: string[][];
}

/** Once so many steps wait, people know, and a fan's further items are no news. */
export const WAITS_TOLD = 5;

/** The steps that began to wait in this commit, and still do. */
export function newlyIn(waiting: ReadonlySet<StepState>, run: Run, { entries }: Commit): StepState[] {
  const named = entries.flatMap((entry) =>
    entry.kind === 'Parked' || entry.kind === 'Failed' ? (run.steps.get(entry.step) ?? []) : [],
  );
  return [...new Set(named)].filter((state) => waiting.has(state));
}

/** What one commit has brought about. A commit is made once, so no controller finds the same news again. */
export function newsOf(run: Run, commit: Commit): News[] {
  if (run.finished) return commit.entries.some(({ kind }) => kind === 'Finished') ? ending(run) : [];
  const asking = newlyIn(run.asking, run, commit);
  const room = Math.max(0, WAITS_TOLD - (run.asking.size - asking.length));
  const unfunded = newlyIn(run.unfunded, run, commit);
  const [first] = unfunded.length === run.unfunded.size ? unfunded : [];
  return [
    ...asking.slice(0, room).map((state) => question(state, run)),
    ...(first ? [spent(first)] : []),
    ...halt(commit),
  ];
}

/** Whoever suspends a run knows of it, but nobody does where its debt has. */
function halt({ entries }: Commit): News[] {
  return entries.flatMap((entry) => {
    if (entry.kind !== 'Commanded' || !entry.reason) return [];
    const cause = { reason: entry.reason, message: entry.note ?? '' };
    return { headline: 'is suspended', cause, commands: [['get'], ['resume', '--note', 'REQUIREMENTS']] };
  });
}

/** That nothing works for a cause outside the run, such as a quota, an image or a full store. */
export function blockageOf(run: Run): (News & { cause: Cause }) | undefined {
  if (run.asking.size + run.unfunded.size > 0 && !run.held) return undefined;
  const { phase, reason = '', message = '' } = standingOf(run);
  return phase === 'Blocked' ? { headline: 'is blocked', cause: { reason, message }, commands: [['get']] } : undefined;
}

/** Whoever cancels a run knows of it. */
function ending({ finished, started, usage }: Run): News[] {
  const cost = usage.usd ? `, for ${formatUsd(usage.usd)}` : '';
  if (finished?.phase === 'Succeeded') return [{ headline: `has succeeded${cost}`, commands: [['output']] }];
  if (finished?.phase !== 'Failed') return [];
  return [{ headline: 'has failed', cause: finished.cause, commands: started ? [['get'], ['retry']] : [['get']] }];
}

function question({ step, wait }: StepState, { asking }: Run): News {
  const { id } = step.spec;
  const others = asking.size > 1 ? ` (${asking.size} steps wait)` : '';
  const asks = (what: string, reply: string[]): News => ({
    headline: `waits for ${what} at the step "${id}"${others}`,
    cause: wait,
    commands: [reply, ['reject', id]].map((words) => [...words, '--wait', String(wait?.number)]),
  });
  if (wait?.reason === 'AwaitingApproval') return asks('approval', ['approve', id]);
  if (wait?.reason === 'AwaitingAnswer') return asks('an answer', ['answer', id, 'TEXT']);
  return asks('a decision on a failure', ['answer', id, 'ADVICE']);
}

function spent({ wait }: StepState): News {
  const total = wait?.suggested ? printBudget(wait.suggested) : 'TOTAL';
  return { headline: 'is blocked at its budget', cause: wait, commands: [['resume', '--budget', total]] };
}
