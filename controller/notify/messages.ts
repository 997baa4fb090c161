import type { Commit } from '../../core/run/events.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { formatBudgetFlag, formatUsd } from '../../core/run/spending.ts';
import { getRunStatus } from '../../core/run/summary.ts';
import { truncate } from '../../core/text.ts';

/** Something that a person should hear of. */
interface RunNotification {
  /** Follows the run's name. */
  headline: string;
  cause?: Cause;
  /** What to type next: a verb of `skillwave`, and the words after the run's name. */
  commands: string[][];
}

/** Once so many steps wait, people know, and a fan's further items are no news. */
export const MAX_NOTIFIED_WAITS = 5;

/** The steps that began to wait in this commit, and still do. */
export function findNewlyWaiting(waiting: ReadonlySet<StepState>, run: Run, { entries }: Commit): StepState[] {
  const named = entries.flatMap((entry) =>
    entry.kind === 'Parked' || entry.kind === 'Failed' ? (run.steps.get(entry.step) ?? []) : [],
  );
  return [...new Set(named)].filter((state) => waiting.has(state));
}

/** What one commit has brought about. A commit is made once, so no controller finds the same news again. */
export function buildNotifications(run: Run, commit: Commit): RunNotification[] {
  if (run.finished)
    return commit.entries.some(({ kind }) => kind === 'Finished') ? buildFinishedNotifications(run) : [];
  const asking = findNewlyWaiting(run.awaitingInput, run, commit);
  const remaining = Math.max(0, MAX_NOTIFIED_WAITS - (run.awaitingInput.size - asking.length));
  const unfunded = findNewlyWaiting(run.awaitingBudget, run, commit);
  const [first] = unfunded.length === run.awaitingBudget.size ? unfunded : [];
  return [
    ...asking.slice(0, remaining).map((state) => buildInputNotification(state, run)),
    ...(first ? [buildBudgetNotification(first)] : []),
    ...buildSuspendedNotifications(commit),
  ];
}

/** Whoever suspends a run knows of it, but nobody does where its debt has. */
function buildSuspendedNotifications({ entries }: Commit): RunNotification[] {
  return entries.flatMap((entry) => {
    if (entry.kind !== 'Commanded' || !entry.reason) return [];
    const cause = { reason: entry.reason, message: entry.note ?? '' };
    return { headline: 'is suspended', cause, commands: [['get'], ['resume', '--note', 'REQUIREMENTS']] };
  });
}

/** That nothing works for a cause outside the run, such as a quota, an image or a full store. */
export function buildBlockedNotification(run: Run): (RunNotification & { cause: Cause }) | undefined {
  if (run.awaitingInput.size + run.awaitingBudget.size > 0 && !run.schedulingPause) return undefined;
  const { phase, reason = '', message = '' } = getRunStatus(run);
  return phase === 'Blocked' ? { headline: 'is blocked', cause: { reason, message }, commands: [['get']] } : undefined;
}

/** Whoever cancels a run knows of it. */
function buildFinishedNotifications({ finished, started, usage }: Run): RunNotification[] {
  const cost = usage.usd ? `, for ${formatUsd(usage.usd)}` : '';
  if (finished?.phase === 'Succeeded') return [{ headline: `has succeeded${cost}`, commands: [['output']] }];
  if (finished?.phase !== 'Failed') return [];
  return [{ headline: 'has failed', cause: finished.cause, commands: started ? [['get'], ['retry']] : [['get']] }];
}

function buildInputNotification({ step, wait }: StepState, { awaitingInput: asking }: Run): RunNotification {
  const { id } = step.spec;
  const others = asking.size > 1 ? ` (${asking.size} steps wait)` : '';
  const build = (what: string, reply: string[]): RunNotification => ({
    headline: `waits for ${what} at the step "${id}"${others}`,
    cause: wait,
    commands: [reply, ['reject', id]].map((words) => [...words, '--wait', String(wait?.number)]),
  });
  if (wait?.reason === 'AwaitingApproval') return build('approval', ['approve', id]);
  if (wait?.reason === 'AwaitingAnswer') return build('an answer', ['answer', id, 'TEXT']);
  return build('a decision on a failure', ['answer', id, 'ADVICE']);
}

function buildBudgetNotification({ wait }: StepState): RunNotification {
  const total = wait?.suggested ? formatBudgetFlag(wait.suggested) : 'TOTAL';
  return { headline: 'is blocked at its budget', cause: wait, commands: [['resume', '--budget', total]] };
}

const MAX_DETAIL_LENGTH = 1500;

/** The body of a request to an incoming webhook of Slack. */
export interface SlackMessage {
  text: string;
  mrkdwn: false;
  unfurl_links: false;
  unfurl_media: false;
}

/** Slack reads these three as the marks of a mention or a link. Servers that copy its form also read a bare `@here`. */
function escapeMarkup(text: string): string {
  return text
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replaceAll(/@(?=(channel|here|everyone|all)\b)/gi, '@\u200b');
}

const shellQuote = (word: string): string =>
  /^[\w.,=/-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;

/** The detail is one quoted line, so that a model can't pass its own text off as a command to type. */
export function formatSlackMessage(
  { namespace, name }: { namespace: string; name: string },
  { headline, cause, commands }: RunNotification,
): SlackMessage {
  const detail = cause && truncate(cause.message.replaceAll(/[\s\p{Cc}]+/gu, ' ').trim(), MAX_DETAIL_LENGTH);
  const lines = [
    `The run ${namespace}/${name} ${headline}.`,
    ...(cause ? [`${cause.reason}: “${detail}”`] : []),
    ...commands.map(([verb = '', ...rest]) =>
      ['skillwave', verb, name, ...rest, '-n', namespace].map(shellQuote).join(' '),
    ),
  ];
  return {
    text: escapeMarkup(lines.join('\n')).toWellFormed(),
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
  };
}
