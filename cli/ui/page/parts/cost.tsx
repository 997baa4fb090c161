import type { VNode } from 'preact';
import type { Spent } from '../../../../core/run/spending.ts';
import { cost, count, tokensOf } from '../format.ts';

/** A cost in a table. Where it is unknown, the tokens go on a second line, which keeps the column narrow. */
export function CostCell({ usage }: { usage?: Partial<Spent> }): VNode {
  if (usage?.usd !== null) return <>{cost(usage)}</>;
  return (
    <>
      Unknown
      {tokensOf(usage) > 0 && <small class="below">{count(tokensOf(usage), 'token')}</small>}
    </>
  );
}
