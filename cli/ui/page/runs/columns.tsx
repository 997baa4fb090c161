// The columns that several tables of steps have.
import { statusLabel } from '../../../runs/status-label.ts';
import type { StepNode } from '../../api.ts';
import { number, sentence, whyNotReused } from '../format.ts';
import { Icon } from '../parts/badge.tsx';
import { CostCell } from '../parts/cost.tsx';
import { Why } from '../parts/table.tsx';
import type { Column } from '../parts/table.tsx';
import { here } from '../route.ts';
import { ItemValue } from './item.tsx';

export const idOf = ({ id }: StepNode): string => id;

export const STEP: Column<StepNode> = { head: 'Step', cell: ({ id }) => <a href={here({ step: id })}>{id}</a> };

export const STEP_WITH_HEALTH: Column<StepNode> = {
  head: 'Step',
  cell: (step) => (
    <a href={here({ step: step.id })} data-health={statusLabel(step)} title={statusLabel(step)}>
      <Icon health={statusLabel(step)} /> {step.id}
    </a>
  ),
};

export const WAVE: Column<StepNode> = { head: 'Wave', kind: 'figure', cell: ({ wave }) => number(wave) };

export const COST: Column<StepNode> = { head: 'Cost', kind: 'figure', cell: ({ usage }) => <CostCell usage={usage} /> };

/** An item has its value above its reason. */
export const WHY: Column<StepNode> = {
  head: 'Why',
  kind: 'wide',
  cell: (step) =>
    step.item === undefined ? (
      <Why text={explain(step)} />
    ) : (
      <div class="item-cell">
        <ItemValue step={step} />
        <small class="said">{explain(step)}</small>
      </div>
    ),
};

function explain(step: StepNode): string {
  const { reason, message, activity, reused, masked } = step;
  if (message) return reason === statusLabel(step) ? sentence(message) : `${reason}: ${message}`;
  if (masked) return 'A secret is masked in its output';
  return sentence(reason ?? activity ?? (reused ? `reused from ${reused.run}` : whyNotReused(step)));
}
