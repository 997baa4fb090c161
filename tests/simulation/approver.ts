import type { Leadership } from './controllers.ts';
import type { World } from './world.ts';

/** Somebody who looks at the run some time after it begins to wait, and does what it waits for. */
export function startApprover({ clock, random, referee }: World, leadership: Leadership) {
  const { log: ledger } = referee;
  let isScheduled = false;
  function respond() {
    isScheduled = false;
    if (ledger.phase) return;
    const { usd, tokens } = ledger.budgetInvariant.limit ?? {};
    const budget = { usd: usd && usd * 2, tokens: tokens && tokens * 2 };
    if (ledger.suspended || ledger.isAwaitingBudget)
      leadership.command('Resume', ledger.isAwaitingBudget ? { budget } : {});
    for (const [step, { wait, waitCount: asked }] of ledger.steps) {
      if (!wait || wait === 'BudgetSpent' || random.chance(0.3)) continue;
      const action = random.chance(0.15) ? 'Reject' : wait === 'AwaitingAnswer' ? 'Answer' : 'Approve';
      const reply = () => leadership.command(action, { step, wait: asked, note: 'This one.', by: 'approver' });
      reply();
      // As from a second tab.
      if (random.chance(0.2)) clock.after(random.between(0, 20_000), reply);
    }
    scheduleResponse();
  }
  function scheduleResponse() {
    if (isScheduled || ledger.phase || !(ledger.suspended || ledger.some(({ wait }) => wait))) return;
    isScheduled = true;
    clock.after(random.between(500, 15_000), respond);
  }
  referee.afterCommit = scheduleResponse;
}
