import type { Commit } from '../../core/run/events.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { formatBudgetFlag, formatUsd } from '../../core/run/spending.ts';
import { getRunStatus } from '../../core/run/summary.ts';
import { truncate } from '../../core/text.ts';
import type { NamespacedName } from '../../kube/objects.ts';

/** Something that a person should be notified of. */
interface RunNotification {
  /** Printed after the run's name. */
  headline: string;
  cause?: Cause;
  /** Suggested commands: a `skillwave` subcommand, then the arguments that follow the run's name. */
  commands: string[][];
}

/** Once this many steps are waiting, further waits, such as a fan's other items, are not notified. */
export const MAX_NOTIFIED_WAITS = 5;

/** Returns the steps that started waiting in this commit and are still waiting. */
export function findNewlyWaiting(waiting: ReadonlySet<StepState>, run: Run, { events }: Commit): StepState[] {
  const affected = events.flatMap((event) =>
    event.kind === 'StepSuspended' || event.kind === 'Failed' ? (run.steps.get(event.step) ?? []) : [],
  );
  return [...new Set(affected)].filter((state) => waiting.has(state));
}

/** Returns the notifications for one commit. A commit happens once, so no other controller produces them again. */
export function buildNotifications(run: Run, commit: Commit): RunNotification[] {
  if (run.finished) return commit.events.some(({ kind }) => kind === 'Finished') ? buildFinishedNotifications(run) : [];
  const newlyAwaitingInput = findNewlyWaiting(run.awaitingInput, run, commit);
  const remaining = Math.max(0, MAX_NOTIFIED_WAITS - (run.awaitingInput.size - newlyAwaitingInput.length));
  const newlyAwaitingBudget = findNewlyWaiting(run.awaitingBudget, run, commit);
  const [first] = newlyAwaitingBudget.length === run.awaitingBudget.size ? newlyAwaitingBudget : [];
  return [
    ...newlyAwaitingInput.slice(0, remaining).map((state) => buildInputNotification(state, run)),
    ...(first ? [buildBudgetNotification(first)] : []),
    ...buildSuspendedNotifications(commit),
  ];
}

/** Only an automatic suspension, for clarification debt, is notified. A person who suspends a run already knows. */
function buildSuspendedNotifications({ events }: Commit): RunNotification[] {
  return events.flatMap((event) => {
    if (event.kind !== 'CommandReceived' || !event.reason) return [];
    const cause = { reason: event.reason, message: event.note ?? '' };
    return { headline: 'is suspended', cause, commands: [['get'], ['resume', '--note', 'REQUIREMENTS']] };
  });
}

/** Returns a notification if an external cause blocks the run, such as a quota, an image pull or full storage. */
export function buildBlockedNotification(run: Run): (RunNotification & { cause: Cause }) | undefined {
  if (run.awaitingInput.size + run.awaitingBudget.size > 0 && !run.schedulingPause) return undefined;
  const { phase, reason, message = '' } = getRunStatus(run);
  if (phase !== 'Blocked' || !reason) return undefined;
  return { headline: 'is blocked', cause: { reason, message }, commands: [['get']] };
}

/** A cancellation is not notified: whoever cancelled already knows. */
function buildFinishedNotifications({ finished, started, usage }: Run): RunNotification[] {
  const cost = usage.usd ? `, for ${formatUsd(usage.usd)}` : '';
  if (finished?.phase === 'Succeeded') return [{ headline: `has succeeded${cost}`, commands: [['output']] }];
  if (finished?.phase !== 'Failed') return [];
  return [{ headline: 'has failed', cause: finished.cause, commands: started ? [['get'], ['retry']] : [['get']] }];
}

function buildInputNotification({ step, wait }: StepState, { awaitingInput }: Run): RunNotification {
  const { id } = step.spec;
  const others = awaitingInput.size > 1 ? ` (${awaitingInput.size} steps wait)` : '';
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

/** The request body for a Slack incoming webhook. */
export interface SlackMessage {
  text: string;
  mrkdwn: false;
  unfurl_links: false;
  unfurl_media: false;
}

/** Slack reads `&`, `<` and `>` as markup for mentions and links. Compatible servers also act on a bare `@here`. */
function escapeMarkup(text: string): string {
  return text
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replaceAll(/@(?=(channel|here|everyone|all)\b)/gi, '@\u200b');
}

const shellQuote = (word: string): string =>
  /^[\w.,=/-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;

/** The detail is one quoted line, so that model output can't pose as a suggested command. */
export function formatSlackMessage({ namespace, name }: NamespacedName, notification: RunNotification): SlackMessage {
  const { headline, cause, commands } = notification;
  const detail = cause && truncate(cause.message.replaceAll(/[\s\p{Cc}]+/gu, ' ').trim(), MAX_DETAIL_LENGTH);
  const lines = [
    `The run ${namespace}/${name} ${headline}.`,
    ...(cause ? [`${cause.reason}: “${detail}”`] : []),
    ...commands.map(([verb = '', ...rest]) =>
      ['skillwave', verb, name, ...rest, '-n', namespace].map(shellQuote).join(' '),
    ),
  ];
  const text = escapeMarkup(lines.join('\n')).toWellFormed();
  return { text, mrkdwn: false, unfurl_links: false, unfurl_media: false };
}
