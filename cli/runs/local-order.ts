import { whyNot } from '../../controller/engine/commands.ts';
import { systemClock } from '../../core/clock.ts';
import { isOverdue } from '../../core/run/run.ts';
import { runGraph } from './allow-shell.ts';
import type { LocalRun } from './local.ts';
import { checkAllowed, checkSecretsGiven, secretsDirOf } from './machine.ts';
import type { MachineOptions } from './machine.ts';
import type { Delivery, Order } from './runs.ts';
import { RunView } from './view.ts';

/**
 * Gives an order after which a local run goes on. Where it has neither a refusal nor a carrier, the caller carries
 * the run, so what this machine may not run is refused first, with an `InputError`.
 */
export async function orderToGoOn(
  local: LocalRun,
  order: Order,
  options: MachineOptions,
  signal: AbortSignal,
): Promise<Delivery> {
  const owner = await local.owner();
  const { run } = await RunView.of(local, signal);
  const now = systemClock.now();
  const why = whyNot(run, order, { now });
  // Sending it ends the run, and the order is refused with that reason.
  if (why !== undefined && isOverdue(run, now)) return local.send(order, signal);
  // Taking an interrupted run over is enough. It needs a command only to keep a note.
  const takesOver = why !== undefined && order.action === 'Retry' && run.started && !run.finished;
  if (takesOver && owner !== undefined)
    return { refusal: `process ${owner} still carries it. If that is another program, delete ${local.ownerFile}` };
  if (why !== undefined && !takesOver) return { refusal: why };
  secretsDirOf(options);
  if (owner === undefined) {
    const open = [...run.steps.values()].filter(({ phase }) => phase !== 'Succeeded' && phase !== 'Skipped');
    const steps = open
      .map(({ step }) => step)
      .filter(({ spec }) => order.action !== 'Reject' || spec.id !== order.step);
    checkAllowed(steps, runGraph(run), options);
    checkSecretsGiven(steps, options);
  }
  return takesOver && !order.note ? {} : local.send(order, signal);
}
