import type { VNode } from 'preact';
import type { TimelineState } from '../../../client/runs/timeline.ts';
import type { StepNode } from '../../api/responses.ts';
import { formatTimeSpan, toCssPercent } from '../components/format.ts';
import { PagedTable } from '../components/table.tsx';
import { useNow } from '../state/api.ts';
import { getStepKey, STEP_HEALTH_COLUMN, WAVE_COLUMN } from './steps.tsx';
import type { PolledRun } from './use-run.ts';

const LEGEND: Record<Exclude<TimelineState, 'ended'>, string> = {
  queued: 'Waits for its turn',
  starting: 'Its worker starts',
  working: 'Works',
  stalled: 'Stalled',
  blocked: 'Blocked',
  interrupted: 'Interrupted',
};

interface Span {
  at: number;
  state: keyof typeof LEGEND;
  ms: number;
}

/** Shows when each step waited and worked. */
export function TimelineTable(props: { run: PolledRun; steps: StepNode[]; pageField?: string }): VNode {
  const { run, steps, pageField } = props;
  const endedAt = run.finishedAt ?? run.stoppedAt;
  const now = useNow(endedAt === undefined);
  const [start, end] = [run.startedAt ?? now, endedAt ?? now];
  const total = (step: StepNode, works: boolean): string => {
    const spans = buildSpans(step, end).filter(({ state }) => (state === 'working') === works);
    const ms = spans.reduce((sum, span) => sum + span.ms, 0);
    return ms > 0 ? formatTimeSpan(ms) : '–';
  };
  const axis = (
    <span class="axis">
      {[0, 0.5, 1].map((share) => (
        <span>{share ? formatTimeSpan(share * (end - start)) : 0}</span>
      ))}
    </span>
  );
  return (
    <PagedTable
      label="Timeline"
      dense
      pageField={pageField}
      rows={steps}
      getKey={getStepKey}
      columns={[
        STEP_HEALTH_COLUMN,
        WAVE_COLUMN,
        { head: axis, kind: 'wide', cell: (step) => <Track spans={buildSpans(step, end)} start={start} end={end} /> },
        { head: 'Waiting', kind: 'figure', cell: (step) => total(step, false) },
        { head: 'Working', kind: 'figure', cell: (step) => total(step, true) },
      ]}
    >
      <p class="legend">
        {Object.entries(LEGEND).map(([state, words]) => (
          <span>
            <i data-state={state} /> {words}
          </span>
        ))}
      </p>
    </PagedTable>
  );
}

function buildSpans({ marks = [] }: StepNode, end: number): Span[] {
  return marks.flatMap(([at, state], index) =>
    state === 'ended' ? [] : { at, state, ms: Math.max(0, (marks[index + 1]?.[0] ?? end) - at) },
  );
}

function Track({ spans, start, end }: { spans: Span[]; start: number; end: number }): VNode {
  return (
    <span class="track">
      {spans.map(({ at, state, ms }) => (
        <i
          data-state={state}
          title={`${LEGEND[state]}: ${formatTimeSpan(ms)}`}
          style={{ left: toCssPercent(at - start, end - start), width: toCssPercent(ms, end - start) }}
        />
      ))}
    </span>
  );
}
