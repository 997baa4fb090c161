import type { VNode } from 'preact';
import { formatUsd } from '../../../../core/run/spending.ts';
import { withoutFans } from '../../../../core/run/step-count.ts';
import type { StepNode } from '../../api.ts';
import { dollars, hasSpent, number, tokensOf } from '../format.ts';
import { Meter } from '../parts/controls.tsx';
import { Empty } from '../parts/states.tsx';
import { Table } from '../parts/table.tsx';
import { Tile } from '../parts/tile.tsx';
import { idOf, STEP } from './columns.tsx';
import type { Run } from './use-run.ts';

/** The run's total against its budget, and the dearest steps first. A fan has the cost of its items. */
export function RunCost({ run: { usage, budget, steps } }: { run: Run }): VNode {
  const spenders = steps.filter((step) => !step.itemOf && hasSpent(step.usage));
  const known = withoutFans(steps).reduce((sum, step) => sum + (step.usage?.usd ?? 0), 0);
  const weightOf = (of: StepNode['usage']): number => (usage?.usd ? (of?.usd ?? 0) : tokensOf(of));
  spenders.sort((a, b) => weightOf(b.usage) - weightOf(a.usage));
  return (
    <>
      <div class="tiles">
        <Tile label="Cost" value={dollars(usage?.usd)}>
          {usage?.usd === null && known > 0 && <small>At least {formatUsd(known)}</small>}
        </Tile>
        <Tile label="Input tokens" value={tokens(usage, 'inputTokens')} />
        <Tile label="Output tokens" value={tokens(usage, 'outputTokens')} />
        <Limit label="Budget" part={budget?.charged.usd} whole={budget?.limit.usd} print={formatUsd} />
        <Limit label="Budget in tokens" part={budget?.charged.tokens} whole={budget?.limit.tokens} print={number} />
      </div>
      {usage?.usd === null && (
        <p class="aside filters">
          A cost is unknown where a coding agent ran, a model has no price or gave no counts, or a reply was lost
          midway. Tokens that nobody counted are left out.
        </p>
      )}
      {budget && (
        <p class="aside filters">
          A budget also counts a call that ended without usage, at the most that it could have cost.
        </p>
      )}
      {spenders.length === 0 && !hasSpent(usage) ? (
        <Empty title="Nothing spent">No model has answered in this run.</Empty>
      ) : (
        <Table
          label="Cost by step"
          rows={spenders}
          keyOf={idOf}
          columns={[
            STEP,
            { head: 'Agent', cell: ({ agent }) => agent },
            {
              head: 'Share',
              kind: 'wide',
              cell: (step) => <Meter part={weightOf(step.usage)} whole={weightOf(usage)} />,
            },
            { head: 'Turns', kind: 'figure', cell: ({ turns = 0 }) => number(turns) },
            { head: 'Input', kind: 'figure', cell: (step) => tokens(step.usage, 'inputTokens') },
            { head: 'Output', kind: 'figure', cell: (step) => tokens(step.usage, 'outputTokens') },
            { head: 'Cost', kind: 'figure', cell: (step) => dollars(step.usage?.usd) },
          ]}
        />
      )}
    </>
  );
}

const tokens = (usage: StepNode['usage'], field: 'inputTokens' | 'outputTokens'): string =>
  usage?.usd === null && tokensOf(usage) === 0 ? 'Unknown' : number(usage?.[field] ?? 0);

function Limit(props: {
  label: string;
  part?: number;
  whole?: number;
  print: (amount: number) => string;
}): VNode | null {
  const { label, part = 0, whole, print } = props;
  if (whole === undefined) return null;
  return (
    <Tile label={label} value={`${print(part)} of ${print(whole)}`}>
      <Meter part={part} whole={whole} />
    </Tile>
  );
}
