import { randomUUID } from 'node:crypto';
import { userInfo } from 'node:os';
import { admitCommand } from '../../controller/engine/commands.ts';
import { haltForDebt } from '../../controller/engine/halt.ts';
import { FencedError, Log } from '../../controller/store/log.ts';
import { LogReader } from '../../controller/store/reader.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import type { Command, Commit } from '../../core/run/entry.ts';
import { fold } from '../../core/run/fold.ts';
import { emptyRun } from '../../core/run/run.ts';
import type { LocalRun } from './local.ts';
import type { Delivery, Order } from './runs.ts';

/** A carrier that is silent for so long is stopped, or its id now belongs to another program. */
const TAKEN_WITHIN_MS = 15_000;

/** The order as this machine's user gives it. */
export function signed(order: Order): Command {
  try {
    return { ...order, id: randomUUID(), by: userInfo().username };
  } catch {
    // In a container, a user may have no name.
    return { ...order, id: randomUUID() };
  }
}

/**
 * Hands the command to the process that carries the run or, where there is none, commits it.
 * A cancellation is always committed here: that fences off even a carrier that no longer answers.
 */
export async function sendHere(local: LocalRun, order: Order, signal: AbortSignal): Promise<Delivery> {
  const command = signed(order);
  const carrier = order.action === 'Cancel' ? undefined : await local.owner();
  if (carrier === undefined) return commit(local, command, signal);
  await local.mailbox.post(command);
  try {
    return await commit(local, command, signal, Date.now() + TAKEN_WITHIN_MS);
  } finally {
    await local.mailbox.remove(command);
  }
}

/** Until `patience` ends, a carrier that is alive is left to do it. */
async function commit(local: LocalRun, command: Command, signal: AbortSignal, patience = 0): Promise<Delivery> {
  const { store } = local;
  const reader = new LogReader(store, signal);
  const run = emptyRun();
  const all: Commit[] = [];
  for (;;) {
    signal.throwIfAborted();
    const carrier = await local.owner();
    const commits = await reader.readOn();
    for (const each of commits) all.push(each);
    const taken = fold(commits, run).commands.get(command.id);
    if (taken) return { refusal: taken.refusal, carrier };
    if (carrier !== undefined && Date.now() < patience) {
      await sleep(systemClock, 50, signal);
      continue;
    }
    const now = systemClock.now();
    const entries = admitCommand(run, command, { now, interrupted: carrier === undefined });
    const refusal = entries.find((entry) => entry.kind === 'Commanded')?.refusal;
    // A refusal is written only together with the end of a run that is past its timeout.
    if (refusal !== undefined && entries.length === 1) return { refusal };
    // Without this, the log would show the steps of an interrupted run as running until it was ended here.
    if (carrier === undefined && run.running.size > 0 && entries.some(({ kind }) => kind === 'Finished'))
      entries.unshift({ kind: 'TookOver' });
    const log = new Log({ store, length: all.length, writer: randomUUID(), clock: systemClock, signal, onFault() {} });
    try {
      await log.append(withHalt(all, { at: now, entries }));
      await local.disown();
      return { refusal };
    } catch (error) {
      if (!(error instanceof FencedError)) throw error;
    }
  }
}

/** Nothing decides for a run that no process carries, so a suspension for its debt goes into the same commit. */
function withHalt(earlier: readonly Commit[], { at, entries }: Commit): Commit {
  return { at, entries: [...entries, ...haltForDebt({ run: fold([...earlier, { at, entries }]) })] };
}
