import type { VNode } from 'preact';
import { ACCURACY_POINTS, DEBT_POINTS } from '../../../../core/learning/events.ts';
import type { AccuracyEvent, DebtEvent, EventKind } from '../../../../core/learning/events.ts';
import type { Feedback } from '../../api.ts';
import { api } from '../client.ts';
import { clock } from '../format.ts';
import { useGet } from '../load.ts';
import { Empty, Loaded } from '../parts/states.tsx';
import { Table } from '../parts/table.tsx';
import { here } from '../route.ts';
import type { Run } from './use-run.ts';

const MEANINGS: Record<EventKind, string> = {
  clarify: 'it needed a clarification',
  correct: 'it had to be corrected',
  redo: 'its work must be done again',
  blocked: 'it rightly stopped to ask',
  out_of_scope: 'it changed what it should not',
  unread_charter: 'it left its skills unread',
  false_negative: 'it passed faulty work',
  missed_stub: 'it missed a stub',
  false_positive: 'it faulted good work',
  severity_mismatch: 'it misjudged how bad a fault is',
  good_catch: 'it found a real fault',
};

const signed = (points: number): string => (points > 0 ? `+${points}` : String(points));

/** The events of the run's debt and of its reviewers, and its lesson. */
export function RunFeedback({ run }: { run: Run }): VNode {
  const loading = useGet<Feedback>(api`/runs/${run.name}/feedback`, { on: run.revision });
  return (
    <Loaded from={loading}>
      {({ debt, accuracy, lesson }) => (
        <div class="stacked">
          {debt.length + accuracy.length === 0 && <Empty title="No feedback">Open a step to give some.</Empty>}
          <Events title="Clarification debt" who="Agent" events={debt} />
          <Events title="Evaluator accuracy" who="Reviewer" events={accuracy} />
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
    </Loaded>
  );
}

function Events(props: { title: string; who: string; events: (DebtEvent | AccuracyEvent)[] }): VNode | null {
  const { title, who, events } = props;
  if (events.length === 0) return null;
  return (
    <>
      <h2>{title}</h2>
      <Table
        label={title}
        rows={events}
        pageField={`${who.toLowerCase()}Page`}
        keyOf={({ step, event, at }) => `${step} ${event} ${at}`}
        columns={[
          { head: 'Step', cell: ({ step }) => <a href={here({ step })}>{step}</a> },
          { head: 'Event', cell: (each) => `${each.event}${'repeated' in each && each.repeated ? ', repeated' : ''}` },
          { head: 'Points', kind: 'figure', cell: ({ points }) => signed(points) },
          { head: who, cell: (each) => ('reviewer' in each ? each.reviewer : each.agent) },
          { head: 'Note', kind: 'wide', cell: ({ note = '' }) => <p class="said">{note}</p> },
          { head: 'By', cell: ({ by }) => by },
          { head: 'At', kind: 'figure', cell: ({ at }) => clock(at) },
        ]}
      />
    </>
  );
}

/** The field `event` of a form. */
export function EventChoice(): VNode {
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
                {event}: {MEANINGS[event as EventKind]} ({signed(amount)})
              </option>
            ))}
          </optgroup>
        ))}
      </select>
    </label>
  );
}
