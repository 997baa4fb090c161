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

/** An owner that is silent for this long is stopped, or its pid now belongs to another program. */
const OWNER_TIMEOUT_MS = 15_000;

/**
 * Passes the command to the process that executes the run or, if there is none, commits it directly. A cancellation is
 * always committed directly, which fences off even an unresponsive owner.
 */
export async function sendLocalCommand(
  local: LocalRun,
  request: CommandRequest,
  signal: AbortSignal,
): Promise<CommandResult> {
  const command = signCommand(request);
  const ownerPid = request.action === 'Cancel' ? undefined : await local.findOwner();
  if (ownerPid === undefined) return commitCommand(local, command, signal);
  await local.spool.add(command);
  try {
    return await commitCommand(local, command, signal, Date.now() + OWNER_TIMEOUT_MS);
  } finally {
    await local.spool.remove(command);
  }
}

/**
 * Sends a command that lets a local run continue. If the result has neither `refusal` nor `ownerPid`, the caller must
 * execute the run, so steps that the local permissions forbid are rejected first, with an `InputError`.
 */
export async function sendContinueCommand(
  local: LocalRun,
  request: CommandRequest,
  options: LocalPermissions,
  signal: AbortSignal,
): Promise<CommandResult> {
  const ownerPid = await local.findOwner();
  const { run } = await RunReader.open(local, signal);
  const now = systemClock.now();
  const why = checkCommand(run, request, { now });
  // Sending the command ends the overdue run, and the command is refused for that reason.
  if (why !== undefined && isOverdue(run, now)) return local.send(request, signal);
  // Retrying an interrupted run only requires taking it over. A command is sent only to record a note.
  const takesOver = why !== undefined && request.action === 'Retry' && run.started && !run.finished;
  if (takesOver && ownerPid !== undefined) {
    const fix = `If that is another program, delete ${local.ownerFile}`;
    return { refusal: `process ${ownerPid} is still executing it. ${fix}` };
  }
  if (why !== undefined && !takesOver) return { refusal: why };
  resolveSecretsDir(options);
  if (ownerPid === undefined) {
    const open = [...run.steps.values()].filter(({ phase }) => phase !== 'Succeeded' && phase !== 'Skipped');
    const rejected = request.action === 'Reject' ? request.step : undefined;
    const steps = open.map(({ step }) => step).filter(({ spec }) => spec.id !== rejected);
    checkShellAllowed(steps, getRunGraph(run), options);
    checkSecretsGiven(steps, options);
  }
  return takesOver && !request.note ? {} : local.send(request, signal);
}

/** Adds an id and, unless the request names a user, the OS user. */
export function signCommand(request: CommandRequest): Command {
  try {
    return { ...request, id: randomUUID(), by: request.by ?? userInfo().username };
  } catch {
    // In a container, the user may have no name.
    return { ...request, id: randomUUID() };
  }
}

/** Until `waitUntil`, a live owner is given the chance to commit the command. */
async function commitCommand(
  local: LocalRun,
  command: Command,
  signal: AbortSignal,
  waitUntil = 0,
): Promise<CommandResult> {
  const { store } = local;
  const reader = new LogReader(store, signal);
  const run = createEmptyRun();
  const history: Commit[] = [];
  for (;;) {
    signal.throwIfAborted();
    const ownerPid = await local.findOwner();
    const commits = await reader.readNew();
    for (const each of commits) history.push(each);
    const applied = replay(commits, run).commands.get(command.id);
    if (applied) return { refusal: applied.refusal, ownerPid };
    if (ownerPid !== undefined && Date.now() < waitUntil) {
      await sleep(systemClock, 50, signal);
      continue;
    }
    const now = systemClock.now();
    const events = admitCommand(run, command, { now, interrupted: ownerPid === undefined });
    const refusal = events.find((event) => event.kind === 'CommandReceived')?.refusal;
    // A refusal is committed only together with the end of a run that is past its timeout.
    if (refusal !== undefined && events.length === 1) return { refusal };
    // Without this, the log would show an interrupted run's steps as running until now.
    if (ownerPid === undefined && run.running.size > 0 && events.some(({ kind }) => kind === 'Finished'))
      events.unshift({ kind: 'LeaderChanged' });
    const writer = randomUUID();
    const log = new RunLog({ store, length: history.length, writer, clock: systemClock, signal, onRetry() {} });
    try {
      await log.append(withDebtSuspension(history, { at: now, events }));
      await local.evictOwner();
      return { refusal };
    } catch (error) {
      if (!(error instanceof FencedError)) throw error;
    }
  }
}

/** No driver evaluates a run that has no owner, so a suspension for clarification debt goes into the same commit. */
function withDebtSuspension(earlier: readonly Commit[], { at, events }: Commit): Commit {
  return { at, events: [...events, ...suspendForDebt({ run: replay([...earlier, { at, events }]) })] };
}
