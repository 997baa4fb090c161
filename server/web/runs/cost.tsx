import type { ComponentChildren, VNode } from 'preact';
import { hasSpent, isUsageUnknown, sumKnownUsd, sumTokens, type UsageView } from '../../../client/runs/view.ts';
import type { Budget } from '../../../core/run/events.ts';
import { formatUsd } from '../../../core/run/spending.ts';
import { MeterBar } from '../components/controls.tsx';
import { formatNumber } from '../components/format.ts';
import { EmptyState } from '../components/status.tsx';
import { PagedTable } from '../components/table.tsx';
import { getStepKey, STEP_COLUMN } from './steps.tsx';
import type { PolledRun } from './use-run.ts';

/** The run's total against its budget, and its steps by descending cost. A fan's cost includes its items. */
export function CostTab({ run: { usage, budget, steps } }: { run: PolledRun }): VNode {
  const spenders = steps.filter((step) => !step.itemOf && hasSpent(step.usage));
  const known = sumKnownUsd(steps);
  const weigh = (part: UsageView | undefined): number => (usage?.usd ? (part?.usd ?? 0) : sumTokens(part));
  const total = weigh(usage);
  spenders.sort((a, b) => weigh(b.usage) - weigh(a.usage));
  return (
    <>
      <div class="tiles">
        <Tile label="Cost" value={formatDollars(usage?.usd)}>
          {usage?.usd === null && known > 0 && <small>At least {formatUsd(known)}</small>}
        </Tile>
        <Tile label="Input tokens" value={formatTokenCount(usage, 'inputTokens')} />
        <Tile label="Output tokens" value={formatTokenCount(usage, 'outputTokens')} />
        {budget && <BudgetTile budget={budget} unit="usd" />}
        {budget && <BudgetTile budget={budget} unit="tokens" />}
      </div>
      {usage?.usd === null && (
        <p class="aside filters">
          A cost is unknown if a coding agent ran, a model has no price or gave no counts, or a reply was lost midway.
          Tokens that were not reported are left out.
        </p>
      )}
      {budget && <p class="aside filters">A budget counts a call that reported no usage at its maximum cost.</p>}
      {spenders.length === 0 && !hasSpent(usage) ? (
        <EmptyState title="Nothing spent">No model has answered in this run.</EmptyState>
      ) : (
        <PagedTable
          label="Cost by step"
          rows={spenders}
          getKey={getStepKey}
          columns={[
            STEP_COLUMN,
            { head: 'Agent', cell: ({ agent }) => agent },
            { head: 'Share', kind: 'wide', cell: (step) => <MeterBar part={weigh(step.usage)} whole={total} /> },
            { head: 'Turns', kind: 'figure', cell: ({ turns = 0 }) => formatNumber(turns) },
            { head: 'Input', kind: 'figure', cell: (step) => formatTokenCount(step.usage, 'inputTokens') },
            { head: 'Output', kind: 'figure', cell: (step) => formatTokenCount(step.usage, 'outputTokens') },
            { head: 'Cost', kind: 'figure', cell: (step) => formatDollars(step.usage?.usd) },
          ]}
        />
      )}
    </>
  );
}

const formatDollars = (usd?: number | null): string => (typeof usd === 'number' ? formatUsd(usd) : 'Unknown');

const formatTokenCount = (usage: UsageView | undefined, field: 'inputTokens' | 'outputTokens'): string =>
  isUsageUnknown(usage) ? 'Unknown' : formatNumber(usage?.[field] ?? 0);

function BudgetTile({ budget, unit }: { budget: NonNullable<PolledRun['budget']>; unit: keyof Budget }): VNode | null {
  const [part, whole] = [budget.charged[unit], budget.limit[unit]];
  const [label, format] = unit === 'usd' ? ['Budget', formatUsd] : ['Budget in tokens', formatNumber];
  if (whole === undefined) return null;
  return (
    <Tile label={label} value={`${format(part)} of ${format(whole)}`}>
      <MeterBar part={part} whole={whole} />
    </Tile>
  );
}

/** One figure in a row of `.tiles`. */
function Tile(props: { label: string; value: ComponentChildren; children?: ComponentChildren }): VNode {
  return (
    <div class="card tile">
      <small>{props.label}</small>
      <b>{props.value}</b>
      {props.children}
    </div>
  );
}
