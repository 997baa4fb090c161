import type { VNode } from 'preact';
import type { Doing } from '../../../runs/history.ts';
import type { StepNode } from '../../api.ts';
import { duration, percent } from '../format.ts';
import { useNow } from '../load.ts';
import { Table } from '../parts/table.tsx';
import { idOf, STEP_WITH_HEALTH, WAVE } from './columns.tsx';
import type { Run } from './use-run.ts';

const LEGEND: Record<Exclude<Doing, 'ended'>, string> = {
  queued: 'Waits for its turn',
  starting: 'Its worker starts',
  working: 'Works',
  stalled: 'Stalled',
  blocked: 'Blocked',
  interrupted: 'Interrupted',
};

interface Span {
  at: number;
  doing: keyof typeof LEGEND;
  ms: number;
}

/** When each of these steps waited and worked. */
export function Timeline({ run, steps, pageField }: { run: Run; steps: StepNode[]; pageField?: string }): VNode {
  const endedAt = run.finishedAt ?? run.stoppedAt;
  const now = useNow(endedAt === undefined);
  const [start, end] = [run.startedAt ?? now, endedAt ?? now];
  const total = (step: StepNode, works: boolean): string => {
    const spans = spansOf(step, end).filter(({ doing }) => (doing === 'working') === works);
    const ms = spans.reduce((sum, span) => sum + span.ms, 0);
    return ms > 0 ? duration(ms) : '–';
  };
  const axis = (
    <span class="axis">
      {[0, 0.5, 1].map((share) => (
        <span>{share ? duration(share * (end - start)) : 0}</span>
      ))}
    </span>
  );
  return (
    <Table
      label="Timeline"
      dense
      pageField={pageField}
      rows={steps}
      keyOf={idOf}
      columns={[
        STEP_WITH_HEALTH,
        WAVE,
        { head: axis, kind: 'wide', cell: (step) => <Track spans={spansOf(step, end)} start={start} end={end} /> },
        { head: 'Waiting', kind: 'figure', cell: (step) => total(step, false) },
        { head: 'Working', kind: 'figure', cell: (step) => total(step, true) },
      ]}
    >
      <p class="legend">
        {Object.entries(LEGEND).map(([doing, words]) => (
          <span>
            <i data-doing={doing} /> {words}
          </span>
        ))}
      </p>
    </Table>
  );
}

function spansOf({ marks = [] }: StepNode, end: number): Span[] {
  return marks.flatMap(([at, doing], index) =>
    doing === 'ended' ? [] : { at, doing, ms: Math.max(0, (marks[index + 1]?.[0] ?? end) - at) },
  );
}

function Track({ spans, start, end }: { spans: Span[]; start: number; end: number }): VNode {
  return (
    <span class="track">
      {spans.map(({ at, doing, ms }) => (
        <i
          data-doing={doing}
          title={`${LEGEND[doing]}: ${duration(ms)}`}
          style={{ left: percent(at - start, end - start), width: percent(ms, end - start) }}
        />
      ))}
    </span>
  );
}
