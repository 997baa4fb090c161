import { customKinds } from '../../core/api/crds/kinds.ts';
import type { Command } from '../../core/run/events.ts';
import { NAMESPACE, type SimulatedRun } from './cluster.ts';

/** Creates a RunCommand. */
export function sendCommand({ cluster, ref }: SimulatedRun, action: Command['action'], fields: Partial<Command> = {}) {
  cluster.server.create(customKinds.commands, NAMESPACE, {
    metadata: { generateName: `${ref.name}-` },
    spec: { workflow: ref.name, runUid: ref.uid, action, ...fields },
  });
}

/** Simulates a user who looks at the run some time after it starts to wait, and resumes it or replies to its steps. */
export function startUser(run: SimulatedRun) {
  const { clock, random } = run.cluster;
  const { log } = run.oracle;
  let isScheduled = false;

  function respond() {
    isScheduled = false;
    if (log.phase) return;
    const { usd, tokens } = log.budget.limit ?? {};
    const budget = { usd: usd && usd * 2, tokens: tokens && tokens * 2 };
    if (log.suspended || log.isAwaitingBudget) sendCommand(run, 'Resume', log.isAwaitingBudget ? { budget } : {});
    for (const [step, { step: definition, wait, waitCount }] of log.steps) {
      if (!wait || wait === 'BudgetSpent' || random.chance(0.3)) continue;
      const rejects = random.chance(definition.onFailure === 'Continue' ? 0.5 : 0.15);
      const action = rejects ? 'Reject' : wait === 'AwaitingAnswer' ? 'Answer' : 'Approve';
      const reply = () => sendCommand(run, action, { step, wait: waitCount, note: 'This one.', by: 'approver' });
      reply();
      // A duplicate, as from a second browser tab.
      if (random.chance(0.2)) clock.after(random.between(0, 20_000), reply);
    }
    scheduleResponse();
  }

  function scheduleResponse() {
    if (isScheduled || log.phase || !(log.suspended || log.someStep(({ wait }) => wait))) return;
    isScheduled = true;
    clock.after(random.between(500, 15_000), respond);
  }

  run.oracle.afterCommit = scheduleResponse;
}
