import type { VNode } from 'preact';
import { withoutFans } from '../../../../core/run/step-count.ts';
import { statusLabel, statusLabels } from '../../../runs/status-label.ts';
import type { StepNode } from '../../api.ts';
import { duration, matchesStep } from '../format.ts';
import { Badge } from '../parts/badge.tsx';
import { Filter, Search } from '../parts/controls.tsx';
import { Empty } from '../parts/states.tsx';
import { Table } from '../parts/table.tsx';
import { refine } from '../route.ts';
import type { Query } from '../route.ts';
import { COST, idOf, STEP, STEP_WITH_HEALTH, WAVE, WHY } from './columns.tsx';
import { worstFirst } from './fold.ts';
import type { Run } from './use-run.ts';

export function StepTable({ run, query }: { run: Run; query: Query }): VNode {
  const { q = '', health, waves, fan } = query;
  const [from = 1, to = from] = waves ? waves.split('-').map(Number) : [1, Infinity];
  const matching = run.steps.filter(
    (step) =>
      step.wave >= from &&
      step.wave <= to &&
      (!health || statusLabel(step) === health) &&
      (!fan || step.itemOf === fan) &&
      matchesStep(q, step),
  );
  // A fan repeats the health and the reason of its worst item, and is no further step.
  const wanted = withoutFans(matching);
  return (
    <>
      <div class="filters">
        <Search label="Search steps" value={q} />
        <Filter field="health" label="Health" all="Every health" options={statusLabels} value={health} />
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
            { head: 'Health', cell: (step) => <Badge health={statusLabel(step)} /> },
            { ...WHY, head: run.steps.some(({ item }) => item) ? 'Item, and why' : 'Why' },
            { head: 'Attempts', kind: 'figure', cell: ({ attempts }) => attempts },
            { head: 'Time', kind: 'figure', cell: timeOf },
            COST,
          ]}
        />
      )}
    </>
  );
}

/** A fan's items in its panel, the worst first. */
export function ItemTable({ items, search = '' }: { items: StepNode[]; search?: string }): VNode {
  if (items.length === 0) return <Empty title="No items">Its list is empty.</Empty>;
  const wanted = items.filter((item) => matchesStep(search, item)).sort(worstFirst);
  return (
    <>
      <Search label="Search items" field="itemSearch" value={search} />
      {wanted.length === 0 ? (
        <Empty title="No item matches">Change the search.</Empty>
      ) : (
        <Table
          label="Items"
          dense
          pageField="panePage"
          rows={wanted}
          keyOf={idOf}
          columns={[{ ...STEP_WITH_HEALTH, head: 'Item' }, { ...WHY, head: 'Value, and why' }, COST]}
        />
      )}
    </>
  );
}

const timeOf = ({ startedAt, finishedAt, stoppedAt = Date.now() }: StepNode): string =>
  startedAt === undefined ? '–' : duration((finishedAt ?? stoppedAt) - startedAt);
