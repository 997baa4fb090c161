import type { Leadership } from './controllers.ts';
import type { World } from './world.ts';

/** Somebody who looks at the run some time after it begins to wait, and does what it waits for. */
export function attend({ clock, random, referee }: World, leadership: Leadership) {
  const { ledger } = referee;
  let looking = false;
  function look() {
    looking = false;
    if (ledger.phase) return;
    const { usd, tokens } = ledger.purse.limit ?? {};
    const budget = { usd: usd && usd * 2, tokens: tokens && tokens * 2 };
    if (ledger.suspended || ledger.isUnfunded) leadership.command('Resume', ledger.isUnfunded ? { budget } : {});
    for (const [step, { wait, asked }] of ledger.steps) {
      if (!wait || wait === 'BudgetSpent' || random.chance(0.3)) continue;
      const action = random.chance(0.15) ? 'Reject' : wait === 'AwaitingAnswer' ? 'Answer' : 'Approve';
      const reply = () => leadership.command(action, { step, wait: asked, note: 'This one.', by: 'approver' });
      reply();
      // As from a second tab.
      if (random.chance(0.2)) clock.after(random.between(0, 20_000), reply);
    }
    notice();
  }
  function notice() {
    if (looking || ledger.phase || !(ledger.suspended || ledger.some(({ wait }) => wait))) return;
    looking = true;
    clock.after(random.between(500, 15_000), look);
  }
  referee.afterCommit = notice;
}
