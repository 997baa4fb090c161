import type { VNode } from 'preact';
import type { ScoredEvent } from '../../../client/runs/feedback.ts';
import { formatPoints } from '../../../client/runs/view.ts';
import { ACCURACY_POINTS, DEBT_POINTS, type FeedbackKind } from '../../../core/run/debt.ts';
import type { Budget, CommandAction } from '../../../core/run/events.ts';
import { formatUsd } from '../../../core/run/spending.ts';
import { formatCount } from '../../../core/text.ts';
import type { RunDecision, RunFeedback } from '../../api/responses.ts';
import { usePagination } from '../components/controls.tsx';
import { formatDateTime, formatTimeOfDay } from '../components/format.ts';
import { EmptyState, ErrorAlert, LoadBoundary } from '../components/status.tsx';
import { PagedTable } from '../components/table.tsx';
import { apiPath, useGet } from '../state/api.ts';
import { hrefWithQuery } from '../state/route.ts';
import type { PolledRun } from './use-run.ts';

const MEANINGS: Record<FeedbackKind, string> = {
  clarify: 'it needed a clarification',
  correct: 'it had to be corrected',
  redo: 'its work must be done again',
  blocked: 'it rightly stopped to ask',
  out_of_scope: 'it changed what it should not',
  unread_charter: 'it left its skills unread',
  false_negative: 'it passed faulty work',
  missed_stub: 'it missed a stub',
  false_positive: 'it rejected good work',
  severity_mismatch: 'it misjudged how severe a defect is',
  good_catch: 'it found a real defect',
};

/** The run's debt events, its reviewers' accuracy events, and its lesson. */
export function FeedbackTab({ run }: { run: PolledRun }): VNode {
  const loading = useGet<RunFeedback>(apiPath`/runs/${run.name}/feedback`, { reloadOn: run.revision });
  return (
    <LoadBoundary from={loading}>
      {({ debt, accuracy, lesson }) => (
        <div class="stacked">
          {debt.length + accuracy.length === 0 && (
            <EmptyState title="No feedback">Open a step to give some.</EmptyState>
          )}
          <EventTable title="Clarification debt" who="Agent" events={debt} />
          <EventTable title="Evaluator accuracy" who="Reviewer" events={accuracy} />
          {lesson && (
            <section class="card padded" aria-label="Lesson">
              <h2>Lesson drafted</h2>
              {lesson.advice.map((line) => (
                <p>{line}</p>
              ))}
              <p class="aside">
                <code>{run.commands.retro}</code> proposes it for the catalog.
              </p>
            </section>
          )}
        </div>
      )}
    </LoadBoundary>
  );
}

function EventTable(props: { title: string; who: string; events: ScoredEvent[] }): VNode | null {
  const { title, who, events } = props;
  if (events.length === 0) return null;
  return (
    <>
      <h2>{title}</h2>
      <PagedTable
        label={title}
        rows={events}
        pageField={`${who.toLowerCase()}Page`}
        getKey={({ step, event, at }) => `${step} ${event} ${at}`}
        columns={[
          { head: 'Step', cell: ({ step }) => <a href={hrefWithQuery({ step })}>{step}</a> },
          { head: 'Event', cell: (each) => `${each.event}${'repeated' in each && each.repeated ? ', repeated' : ''}` },
          { head: 'Points', kind: 'figure', cell: ({ points }) => formatPoints(points) },
          { head: who, cell: (each) => ('reviewer' in each ? each.reviewer : each.agent) },
          { head: 'Note', kind: 'wide', cell: ({ note = '' }) => <p class="prose">{note}</p> },
          { head: 'By', cell: ({ by }) => by },
          { head: 'At', kind: 'figure', cell: ({ at }) => formatTimeOfDay(at) },
        ]}
      />
    </>
  );
}

/** The `event` field of the feedback form. */
export function FeedbackEventSelect(): VNode {
  const groups = { "The step's work": DEBT_POINTS, 'Its review': ACCURACY_POINTS };
  return (
    <label>
      What happened
      <select name="event" required>
        <option value="">Choose an event</option>
        {Object.entries(groups).map(([label, points]) => (
          <optgroup label={label}>
            {Object.entries(points).map(([event, amount]) => (
              <option value={event}>
                {event}: {MEANINGS[event as FeedbackKind]} ({formatPoints(amount)})
              </option>
            ))}
          </optgroup>
        ))}
      </select>
    </label>
  );
}

const VERBS: Record<CommandAction, string> = {
  Approve: 'Approved',
  Reject: 'Rejected',
  Answer: 'Answered',
  Feedback: 'Given feedback',
  Cancel: 'Cancelled',
  Retry: 'Retried',
  Suspend: 'Suspended',
  Resume: 'Resumed',
};

/** Lists who decided what, newest first, for the run or for one `step`. */
export function DecisionList({ run, step }: { run: PolledRun; step?: string }): VNode | null {
  const path = apiPath`/runs/${run.name}/decisions`;
  const { value, error } = useGet<{ decisions: RunDecision[] }>(path, { reloadOn: run.decisionCount });
  const forRun = step === undefined;
  const all = (value?.decisions ?? []).filter((each) => forRun || each.step === step).reverse();
  const [shown, pager] = usePagination(all, 10, forRun ? 'decisionPage' : 'paneDecisionPage');
  if (all.length === 0) return <ErrorAlert error={error} />;
  return (
    <section class={forRun ? 'card padded decisions' : 'decisions'} aria-label={forRun ? 'Decisions' : 'Decided'}>
      {forRun && <h2>Decisions</h2>}
      {shown.map((decision) => (
        <DecisionItem key={decision.id} {...decision} step={forRun ? decision.step : undefined} />
      ))}
      {pager}
    </section>
  );
}

function DecisionItem({ at, action, step, by, note, budget, reason }: RunDecision): VNode {
  return (
    <div class="decision">
      <p>
        {step !== undefined && [<a href={hrefWithQuery({ step })}>{step}</a>, ': ']}
        {budget ? `Budget raised to ${describeBudget(budget)}` : VERBS[action]}
        {by && [' by ', <b>{by}</b>]}
        {reason && ` (${reason})`}
      </p>
      <small>{formatDateTime(at)}</small>
      {note && <p class="prose">{note}</p>}
    </div>
  );
}

const describeBudget = ({ usd, tokens }: Budget): string =>
  [usd && formatUsd(usd), tokens && formatCount(tokens, 'token')].filter(Boolean).join(' and ');
