import type { VNode } from 'preact';
import type { Health } from '../../../../core/run/health.ts';
import type { Both, Outcome, RunSide } from '../../../diff/comparison.ts';
import { nameOf } from '../../../diff/words.ts';
import type { Fact } from '../../../diff/words.ts';
import { Badge } from '../parts/badge.tsx';
import { Table } from '../parts/table.tsx';
import { href } from '../route.ts';

const LOOKS: Partial<Record<Outcome, Health>> = {
  Regressed: 'Failed',
  Unproven: 'Stalled',
  Concern: 'Concern',
  Skipped: 'Concern',
  StillFailing: 'Failed',
  Fixed: 'Complete',
};

export function OutcomeBadge({ outcome }: { outcome: Outcome }): VNode {
  const health = LOOKS[outcome];
  return health ? <Badge health={health} label={nameOf(outcome)} /> : <span class="chip">{nameOf(outcome)}</span>;
}

/** A column for each run. Its head leads to the run or, with `steps`, to that step of it. */
export function Facts(props: { runs: Both<RunSide>; facts: Fact[]; steps?: Partial<Both<string>> }): VNode {
  const { runs, facts, steps } = props;
  const link = (side: 'before' | 'after'): VNode => (
    <a href={href(['runs', runs[side].name], { step: steps?.[side] })}>{runs[side].name}</a>
  );
  return (
    <Table
      label={steps ? 'The step in both runs' : 'Both runs'}
      dense
      rows={facts}
      keyOf={({ name }) => name}
      columns={[
        { head: '', cell: ({ name }) => name },
        { head: link('before'), cell: ({ before }) => before },
        { head: link('after'), cell: ({ before, after }) => (before === after ? after : <b>{after}</b>) },
        { head: facts.some(({ change }) => change) && 'Change', kind: 'wide', cell: ({ change }) => change },
      ]}
    />
  );
}
