import type { VNode } from 'preact';
import { healths } from '../../../../core/run/health.ts';
import type { StepNode } from '../../api.ts';
import { cost, duration, matches, sentence, whyNotReused } from '../format.ts';
import { Badge } from '../parts/badge.tsx';
import { Filter, Search } from '../parts/controls.tsx';
import { Empty } from '../parts/states.tsx';
import { Table, Why } from '../parts/table.tsx';
import { refine } from '../route.ts';
import type { Query } from '../route.ts';
import { idOf, STEP, WAVE } from './columns.tsx';
import type { Run } from './use-run.ts';

export function StepTable({ run, query }: { run: Run; query: Query }): VNode {
  const { q = '', health, waves, fan } = query;
  const [from = 1, to = from] = waves ? waves.split('-').map(Number) : [1, Infinity];
  const wanted = run.steps.filter(
    (step) =>
      step.wave >= from &&
      step.wave <= to &&
      (!health || step.health === health) &&
      (!fan || step.itemOf === fan) &&
      matches(q, step.id, step.reason, step.agent),
  );
  return (
    <>
      <div class="filters">
        <Search label="Search steps" value={q} />
        <Filter field="health" label="Health" all="Every health" options={healths} value={health} />
        {waves && (
          <button aria-pressed onClick={() => refine({ waves: '' })}>
            Wave {waves} ×
          </button>
        )}
        {fan && (
          <button aria-pressed onClick={() => refine({ fan: '' })}>
            Items of {fan} ×
          </button>
        )}
      </div>
      {wanted.length === 0 ? (
        <Empty title="No step matches">Change the search or the filters.</Empty>
      ) : (
        <Table
          label="Steps"
          rows={wanted}
          keyOf={idOf}
          columns={[
            STEP,
            WAVE,
            { head: 'Health', cell: (step) => <Badge health={step.health} /> },
            { head: 'Why', kind: 'wide', cell: (step) => <Why text={sentence(whyOf(step))} /> },
            { head: 'Attempts', kind: 'figure', cell: ({ attempts }) => attempts },
            { head: 'Time', kind: 'figure', cell: timeOf },
            { head: 'Cost', kind: 'figure', cell: ({ usage }) => cost(usage) },
          ]}
        />
      )}
    </>
  );
}

function whyOf(step: StepNode): string {
  const { message, activity, reused } = step;
  return message ?? activity ?? (reused ? `reused from ${reused.run}` : whyNotReused(step));
}

const timeOf = ({ startedAt, finishedAt = Date.now() }: StepNode): string =>
  startedAt === undefined ? '–' : duration(finishedAt - startedAt);
