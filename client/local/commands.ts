import { randomUUID } from 'node:crypto';
import { userInfo } from 'node:os';
import { sleep, systemClock } from '../../core/clock.ts';
import type { Command, Commit } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import { createEmptyRun, isOverdue } from '../../core/run/run.ts';
import { admitCommand, checkCommand } from '../../engine/decide/commands.ts';
import { suspendForDebt } from '../../engine/decide/decide.ts';
import { FencedError, LogReader, RunLog } from '../../engine/log/log.ts';
import {
  checkSecretsGiven,
  checkShellAllowed,
  getRunGraph,
  resolveSecretsDir,
  type LocalPermissions,
} from '../runs/local-permissions.ts';
import { RunReader } from '../runs/reader.ts';
import type { CommandRequest, CommandResult } from '../runs/stored-run.ts';
import type { LocalRun } from './runs.ts';

/**
 * Gives an order after which a local run goes on. Where it has neither a refusal nor a carrier, the caller carries
 * the run, so what this machine may not run is refused first, with an `InputError`.
 */
export async function sendContinueCommand(
  local: LocalRun,
  request: CommandRequest,
  options: LocalPermissions,
  signal: AbortSignal,
): Promise<CommandResult> {
  const owner = await local.findOwner();
  const { run } = await RunReader.open(local, signal);
  const now = systemClock.now();
  const why = checkCommand(run, request, { now });
  // Sending it ends the run, and the order is refused with that reason.
  if (why !== undefined && isOverdue(run, now)) return local.send(request, signal);
  // Taking an interrupted run over is enough. It needs a command only to keep a note.
  const takesOver = why !== undefined && request.action === 'Retry' && run.started && !run.finished;
  if (takesOver && owner !== undefined)
    return { refusal: `process ${owner} still carries it. If that is another program, delete ${local.ownerFile}` };
  if (why !== undefined && !takesOver) return { refusal: why };
  resolveSecretsDir(options);
  if (owner === undefined) {
    const open = [...run.steps.values()].filter(({ phase }) => phase !== 'Succeeded' && phase !== 'Skipped');
    const steps = open
      .map(({ step }) => step)
      .filter(({ spec }) => request.action !== 'Reject' || spec.id !== request.step);
    checkShellAllowed(steps, getRunGraph(run), options);
    checkSecretsGiven(steps, options);
  }
  return takesOver && !request.note ? {} : local.send(request, signal);
}

/** A carrier that is silent for so long is stopped, or its id now belongs to another program. */
const OWNER_TIMEOUT_MS = 15_000;

/** The order as this machine's user gives it. */
export function signCommand(request: CommandRequest): Command {
  try {
    return { ...request, id: randomUUID(), by: userInfo().username };
  } catch {
    // In a container, a user may have no name.
    return { ...request, id: randomUUID() };
  }
}

/**
 * Hands the command to the process that carries the run or, where there is none, commits it.
 * A cancellation is always committed here: that fences off even a carrier that no longer answers.
 */
export async function sendLocalCommand(
  local: LocalRun,
  request: CommandRequest,
  signal: AbortSignal,
): Promise<CommandResult> {
  const command = signCommand(request);
  const carrier = request.action === 'Cancel' ? undefined : await local.findOwner();
  if (carrier === undefined) return commitCommand(local, command, signal);
  await local.spool.add(command);
  try {
    return await commitCommand(local, command, signal, Date.now() + OWNER_TIMEOUT_MS);
  } finally {
    await local.spool.remove(command);
  }
}

/** Until `patience` ends, a carrier that is alive is left to do it. */
async function commitCommand(
  local: LocalRun,
  command: Command,
  signal: AbortSignal,
  waitUntil = 0,
): Promise<CommandResult> {
  const { store } = local;
  const reader = new LogReader(store, signal);
  const run = createEmptyRun();
  const all: Commit[] = [];
  for (;;) {
    signal.throwIfAborted();
    const carrier = await local.findOwner();
    const commits = await reader.readNew();
    for (const each of commits) all.push(each);
    const taken = replay(commits, run).commands.get(command.id);
    if (taken) return { refusal: taken.refusal, ownerPid: carrier };
    if (carrier !== undefined && Date.now() < waitUntil) {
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
    const log = new RunLog({
      store,
      length: all.length,
      writer: randomUUID(),
      clock: systemClock,
      signal,
      onRetry() {},
    });
    try {
      await log.append(withDebtSuspension(all, { at: now, entries }));
      await local.evictOwner();
      return { refusal };
    } catch (error) {
      if (!(error instanceof FencedError)) throw error;
    }
  }
}

/** Nothing decides for a run that no process carries, so a suspension for its debt goes into the same commit. */
function withDebtSuspension(earlier: readonly Commit[], { at, entries }: Commit): Commit {
  return { at, entries: [...entries, ...suspendForDebt({ run: replay([...earlier, { at, entries }]) })] };
}
