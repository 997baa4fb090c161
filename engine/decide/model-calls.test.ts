import { expect, it } from 'vitest';
import type { RunEvent, RunPolicy } from '../../core/run/events.ts';
import type { PlannedCall } from '../../core/run/report.ts';
import { getSuggestedBudget } from '../../core/run/run.ts';
import { summarizeRun } from '../../core/run/summary.ts';
import { extend, failed, replayEvents, settle, started, step } from '../../tests/support/run.ts';
import { RateLimiter } from '../driver/rate-limiter.ts';
import type { ObservedState } from './context.ts';

/** Starts three steps, each of which requests a permit for this call. */
function requestPermits(
  call: PlannedCall,
  policy?: RunPolicy,
  getOtherRunsCalls: ObservedState['getOtherRunsCalls'] = () => [],
) {
  const ids = ['a', 'b', 'c'];
  const run = replayEvents(
    started(
      ids.map((id) => step(id, { timeoutMs: 30_000 })),
      20,
      policy,
    ),
  );
  const requests = new Map(ids.map((id) => [id, { step: id, attempt: 1, sequence: 1, call, since: 0 }]));
  function at(now: number, ...events: RunEvent[]) {
    const decision = settle(extend(run, now, ...events), now, { requests, getOtherRunsCalls }, () => ({
      instance: 'pod',
    }));
    return decision.events.flatMap((event) =>
      /^(ModelCallReserved|StepSuspended|Failed)/.test(event.kind) && 'step' in event
        ? `${event.kind} ${event.step}`
        : [],
    );
  }
  return { run, at };
}

const used = (id: string, usd: number, unknown?: boolean): RunEvent => ({
  kind: 'Checkpointed',
  step: id,
  attempt: 1,
  sequence: 2,
  payload: { text: '' },
  usage: { model: 'm', inputTokens: 1, outputTokens: 1, usd, unknown },
  warnings: [],
});
const done = (id: string): RunEvent => ({
  kind: 'Succeeded',
  step: id,
  attempt: 1,
  output: { text: '' },
  warnings: [],
});

it('queues a call while others have reserved the budget, and suspends its step once it can never fit', () => {
  const { run, at } = requestPermits({ tokens: 100, usd: 3 }, { budget: { usd: 5 } });
  expect(at(0)).toEqual(['ModelCallReserved a']);
  expect(at(1, used('a', 2), done('a'))).toEqual(['ModelCallReserved b']);
  expect(at(2, used('b', 1), done('b'))).toEqual(['StepSuspended c']);
  const message = expect.stringContaining('up to $3.00, and $3.00 of the budget of $5.00 is spent');
  expect(summarizeRun(run)).toMatchObject({ phase: 'Blocked', reason: 'BudgetSpent', message });
  expect(run.workers.size).toBe(0);
});

it.each([
  [{ tokens: 50 }, { tokens: 100 }, { tokens: 200 }],
  [{ usd: 0.001 }, { tokens: 1, usd: 0.012_31 }, { usd: 0.0247 }],
  [{ usd: 1.5, tokens: 900 }, { tokens: 1, usd: 1.6 }, { usd: 3.2 }],
])(
  'suggests, for the budget %j and the call %j, a larger total in the unit that ran out',
  (budget, call, suggested) => {
    const { run, at } = requestPermits(call, { budget });
    at(0);
    expect(getSuggestedBudget(run)).toEqual(suggested);
  },
);

it.each([
  ['whose worker was lost', failed('a', { lost: true, retryAt: 99 })],
  ['that came back without counts', used('a', 0, true)],
])('charges a call %s at its maximum cost', (_, event) => {
  const { run, at } = requestPermits({ tokens: 100, usd: 3 }, { budget: { usd: 5 } });
  at(0);
  expect(at(1, event)).toEqual(['StepSuspended b', 'StepSuspended c']);
  expect(run.ledger.charged).toEqual({ tokens: 100, usd: 3 });
});

it('counts a call against a rate limit until a minute after it ends, and does not count the wait toward timeouts', () => {
  const { at } = requestPermits({ tokens: 1, limit: { key: 'm', requestsPerMinute: 2 } });
  expect(at(0)).toEqual(['ModelCallReserved a', 'ModelCallReserved b']);
  expect(at(10_000, used('a', 0), done('a'), used('b', 0), done('b'))).toEqual([]);
  expect(at(70_000)).toEqual([]);
  expect(at(71_000)).toEqual(['ModelCallReserved c']);
});

it("counts other runs' calls, including a finished run's, and grants none until all are known", () => {
  const call = { tokens: 60, limit: { key: 'm', tokensPerMinute: 200 } };
  const limiter = new RateLimiter();
  const other = requestPermits(call);
  other.at(0);
  limiter.open('other', other.run.ledger);
  limiter.close('other', other.run.ledger, 1000);
  const own = requestPermits(call, undefined, (key) => limiter.getOtherRunsCalls(own.run.ledger, key, 0));
  expect(own.at(6000)).toEqual([]);
  limiter.complete = false;
  expect(own.at(62_000)).toEqual([]);
  limiter.complete = true;
  expect(own.at(62_000)).toHaveLength(3);
});

it('admits a call that is larger than the whole limit on its own', () => {
  expect(requestPermits({ tokens: 500, limit: { key: 'm', tokensPerMinute: 200 } }).at(0)).toEqual([
    'ModelCallReserved a',
  ]);
});
