import type { VNode } from 'preact';
import { formatUsd } from '../../../../core/run/spending.ts';
import type { StepNode } from '../../api.ts';
import { dollars, number, tokensOf } from '../format.ts';
import { Meter } from '../parts/controls.tsx';
import { Empty } from '../parts/states.tsx';
import { Table } from '../parts/table.tsx';
import { Tile } from '../parts/tile.tsx';
import { idOf, STEP } from './columns.tsx';
import type { Run } from './use-run.ts';

/** The run's total against its budget, and the dearest steps first. A fan has the cost of its items. */
export function RunCost({ run: { usage, budget, steps } }: { run: Run }): VNode {
  const weightOf = (of: StepNode['usage']): number => (usage?.usd ? (of?.usd ?? 0) : tokensOf(of));
  const spenders = steps
    .filter((step) => !step.itemOf && tokensOf(step.usage) > 0)
    .sort((a, b) => weightOf(b.usage) - weightOf(a.usage));
  return (
    <>
      <div class="tiles">
        <Tile label="Cost" value={dollars(usage?.usd)} />
        <Tile label="Input tokens" value={number(usage?.inputTokens ?? 0)} />
        <Tile label="Output tokens" value={number(usage?.outputTokens ?? 0)} />
        <Limit label="Budget" part={budget?.charged.usd} whole={budget?.limit.usd} print={formatUsd} />
        <Limit label="Budget in tokens" part={budget?.charged.tokens} whole={budget?.limit.tokens} print={number} />
      </div>
      {budget && (
        <p class="aside filters">
          A budget also counts a call that ended without usage, at the most that it could have cost.
        </p>
      )}
      {spenders.length === 0 ? (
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
            { head: 'Input', kind: 'figure', cell: (step) => number(step.usage?.inputTokens ?? 0) },
            { head: 'Output', kind: 'figure', cell: (step) => number(step.usage?.outputTokens ?? 0) },
            { head: 'Cost', kind: 'figure', cell: (step) => dollars(step.usage?.usd) },
          ]}
        />
      )}
    </>
  );
}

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
