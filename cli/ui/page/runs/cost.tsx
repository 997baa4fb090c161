import type { VNode } from 'preact';
import { formatUsd } from '../../../../core/run/spending.ts';
import type { StepNode } from '../../api.ts';
import { number, tokensOf } from '../format.ts';
import { Meter, usePage } from '../parts/controls.tsx';
import { Empty } from '../parts/states.tsx';
import { here } from '../route.ts';
import type { Run } from './use-run.ts';

const dollars = (usd: number | null | undefined): string => (typeof usd === 'number' ? formatUsd(usd) : 'no price');

/** The run's total against its budget, and the dearest steps first. A fan has the cost of its items. */
export function RunCost({ run: { usage, budget, steps } }: { run: Run }): VNode {
  const weightOf = (of: Pick<StepNode, 'usage'>): number => (usage?.usd ? (of.usage?.usd ?? 0) : tokensOf(of.usage));
  const spenders = steps
    .filter((step) => !step.itemOf && tokensOf(step.usage) > 0)
    .sort((a, b) => weightOf(b) - weightOf(a));
  const [shown, pager] = usePage(spenders);
  return (
    <>
      <div class="tiles">
        <Tile label="Cost" value={dollars(usage?.usd)} />
        <Tile label="Input tokens" value={number(usage?.inputTokens ?? 0)} />
        <Tile label="Output tokens" value={number(usage?.outputTokens ?? 0)} />
        {(['usd', 'tokens'] as const).map((unit) => {
          const [part = 0, whole] = [budget?.charged[unit], budget?.limit[unit]];
          const print = unit === 'usd' ? formatUsd : number;
          return (
            whole !== undefined && (
              <Tile
                label={unit === 'usd' ? 'Budget' : 'Budget in tokens'}
                value={`${print(part)} of ${print(whole)}`}
                meter={{ part, whole }}
              />
            )
          );
        })}
      </div>
      {budget && (
        <p class="aside filters">
          A budget also counts a call that ended without usage, at the most that it could have cost.
        </p>
      )}
      {shown.length === 0 ? (
        <Empty title="Nothing spent">No model has answered in this run.</Empty>
      ) : (
        <div class="card scrolls">
          <table>
            <thead>
              <tr>
                <th>Step</th>
                <th>Agent</th>
                <th class="wide">Share</th>
                {['Turns', 'Input', 'Output', 'Cost'].map((name) => (
                  <th class="figure">{name}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {shown.map((step) => (
                <tr key={step.id}>
                  <th scope="row">
                    <a href={here({ step: step.id })}>{step.id}</a>
                  </th>
                  <td>{step.agent}</td>
                  <td class="wide">
                    <Meter part={weightOf(step)} whole={weightOf({ usage })} />
                  </td>
                  <td class="figure">{number(step.turns ?? 0)}</td>
                  <td class="figure">{number(step.usage?.inputTokens ?? 0)}</td>
                  <td class="figure">{number(step.usage?.outputTokens ?? 0)}</td>
                  <td class="figure">{dollars(step.usage?.usd)}</td>
                </tr>
              ))}
            </tbody>
          </table>
          {pager}
        </div>
      )}
    </>
  );
}

function Tile({
  label,
  value,
  meter,
}: {
  label: string;
  value: string;
  meter?: { part: number; whole: number };
}): VNode {
  return (
    <div class="card tile">
      <small>{label}</small>
      <b>{value}</b>
      {meter && <Meter {...meter} />}
    </div>
  );
}
