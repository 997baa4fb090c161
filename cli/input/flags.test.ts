import { expect, it } from 'vitest';
import { formatBudgetFlag } from '../../core/run/spending.ts';
import { parseBudget } from './flags.ts';

it.each([
  [['5'], { usd: 5 }],
  [['$0.50'], { usd: 0.5 }],
  [['usd=0.00000012'], { usd: 1.2e-7 }],
  [['tokens=200000'], { tokens: 200_000 }],
  [['usd=5,tokens=9'], { usd: 5, tokens: 9 }],
  [['tokens=9', '$5'], { usd: 5, tokens: 9 }],
])('parses the budget %j, and formats it so that it parses to the same value', (values, budget) => {
  expect([parseBudget(values), parseBudget([formatBudgetFlag(budget)])]).toEqual([budget, budget]);
});

it.each(['', '0', '-5', '+5', '1e3', '5k', '1,50', 'tokens=200,000', 'tokens=1.5', 'eur=5', '5 6', 'usd=', '5,'])(
  'refuses the budget "%s"',
  (value) => expect(() => parseBudget([value])).toThrow(/--budget: .*Give the new total/),
);
