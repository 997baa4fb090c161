// The columns that several tables of steps have.
import type { StepNode } from '../../api.ts';
import { number } from '../format.ts';
import { Icon } from '../parts/badge.tsx';
import type { Column } from '../parts/table.tsx';
import { here } from '../route.ts';

export const idOf = ({ id }: StepNode): string => id;

export const STEP: Column<StepNode> = { head: 'Step', cell: ({ id }) => <a href={here({ step: id })}>{id}</a> };

export const STEP_WITH_HEALTH: Column<StepNode> = {
  head: 'Step',
  cell: ({ id, health }) => (
    <a href={here({ step: id })} data-health={health} title={health}>
      <Icon health={health} /> {id}
    </a>
  ),
};

export const WAVE: Column<StepNode> = { head: 'Wave', kind: 'figure', cell: ({ wave }) => number(wave) };
