import type { VNode } from 'preact';
import { formatPoints } from '../../../client/runs/view.ts';
import {
  ACCURACY_POINTS,
  DEBT_POINTS,
  type AccuracyEvent,
  type DebtEvent,
  type FeedbackKind,
} from '../../../core/run/debt.ts';
import type { RunFeedback } from '../../api/responses.ts';
import { formatTimeOfDay } from '../components/format.ts';
import { EmptyState, LoadBoundary } from '../components/notices.tsx';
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

function EventTable(props: { title: string; who: string; events: (DebtEvent | AccuracyEvent)[] }): VNode | null {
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
