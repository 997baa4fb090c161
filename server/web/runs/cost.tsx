import type { ComponentChildren, VNode } from 'preact';
import { hasSpent, isUsageUnknown, sumKnownUsd, sumTokens, type UsageView } from '../../../client/runs/view.ts';
import { formatUsd } from '../../../core/run/spending.ts';
import { MeterBar } from '../components/controls.tsx';
import { formatNumber } from '../components/format.ts';
import { EmptyState } from '../components/notices.tsx';
import { PagedTable } from '../components/table.tsx';
import { getStepKey, STEP_COLUMN } from './steps.tsx';
import type { PolledRun } from './use-run.ts';

/** The run's total against its budget, and its steps by descending cost. A fan's cost includes its items. */
export function CostTab({ run: { usage, budget, steps } }: { run: PolledRun }): VNode {
  const spenders = steps.filter((step) => !step.itemOf && hasSpent(step.usage));
  const known = sumKnownUsd(steps);
  const weigh = (part: UsageView | undefined): number => (usage?.usd ? (part?.usd ?? 0) : sumTokens(part));
  spenders.sort((a, b) => weigh(b.usage) - weigh(a.usage));
  return (
    <>
      <div class="tiles">
        <Tile label="Cost" value={formatDollars(usage?.usd)}>
          {usage?.usd === null && known > 0 && <small>At least {formatUsd(known)}</small>}
        </Tile>
        <Tile label="Input tokens" value={formatTokenCount(usage, 'inputTokens')} />
        <Tile label="Output tokens" value={formatTokenCount(usage, 'outputTokens')} />
        <BudgetTile label="Budget" part={budget?.charged.usd} whole={budget?.limit.usd} format={formatUsd} />
        <BudgetTile
          label="Budget in tokens"
          part={budget?.charged.tokens}
          whole={budget?.limit.tokens}
          format={formatNumber}
        />
      </div>
      {usage?.usd === null && (
        <p class="aside filters">
          A cost is unknown if a coding agent ran, a model has no price or gave no counts, or a reply was lost midway.
          Tokens that were not reported are left out.
        </p>
      )}
      {budget && (
        <p class="aside filters">
          A budget also counts a call that ended without usage, at the most that it could have cost.
        </p>
      )}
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
            {
              head: 'Share',
              kind: 'wide',
              cell: (step) => <MeterBar part={weigh(step.usage)} whole={weigh(usage)} />,
            },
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

const formatDollars = (usd: number | null | undefined): string =>
  typeof usd === 'number' ? formatUsd(usd) : 'Unknown';

const formatTokenCount = (usage: UsageView | undefined, field: 'inputTokens' | 'outputTokens'): string =>
  isUsageUnknown(usage) ? 'Unknown' : formatNumber(usage?.[field] ?? 0);

function BudgetTile(props: {
  label: string;
  part?: number;
  whole?: number;
  format: (amount: number) => string;
}): VNode | null {
  const { label, part = 0, whole, format } = props;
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
