import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import type { Io } from '../../client/io.ts';
import { sendContinueCommand } from '../../client/local/commands.ts';
import { ignoreMissingFile } from '../../client/local/folder-store.ts';
import { LocalRuns, type LocalRun } from '../../client/local/runs.ts';
import { executeLocalRun } from '../../client/local/runtime.ts';
import type { LocalPermissions } from '../../client/runs/local-permissions.ts';
import type { CommandRequest } from '../../client/runs/stored-run.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import type { RunList, RunRow } from '../api/responses.ts';
import { buildRunRow, LiveRunCache, type RunSource } from './source.ts';

const NEVER_ABORTED = new AbortController().signal;

/** The runs under `SKILLWAVE_HOME`. Listing rereads only the runs that have changed. */
export function createLocalRunSource(permissions: LocalPermissions, io: Io): RunSource {
  const runs = new LocalRuns(io);
  const cache = new LiveRunCache(runs, io.signal);
  const executor = new BackgroundExecutor(permissions, io);
  const rows = new Map<string, { fingerprint: string; row?: RunRow; staleAt: number }>();

  async function loadRow(local: LocalRun): Promise<RunRow | undefined> {
    const { name } = local;
    const records = await ignoreMissingFile(stat(join(local.folder, 'records')));
    const owner = await local.findOwner();
    const fingerprint = `${records?.mtimeMs} ${owner}`;
    const cached = rows.get(name);
    // Two commits can share a folder mtime, so the cache is not trusted while the run is executing.
    if (cached?.fingerprint === fingerprint && owner === undefined && systemClock.now() < cached.staleAt)
      return cached.row;
    const { reader } = await cache.open(name);
    const view = reader.view();
    const createdAt = view.startedAt ?? view.finishedAt;
    const row = createdAt === undefined ? undefined : buildRunRow(name, view, createdAt);
    if (isFinalPhase(view.phase) || owner === undefined) cache.release(name);
    // A waiting run passes its timeout without a commit.
    const staleAt = view.waits && !reader.run.suspended ? (reader.run.deadline ?? Infinity) : Infinity;
    rows.set(name, { fingerprint, row, staleAt });
    return row;
  }

  return {
    async list() {
      const list: RunList = { runs: [], warnings: [] };
      for (const local of await runs.all()) {
        try {
          const row = await loadRow(local);
          if (row) list.runs.push(row);
        } catch (error) {
          list.warnings.push(`Run ${local.name} is left out: ${getErrorMessage(error)}`);
        }
      }
      list.runs.sort((a, b) => b.createdAt - a.createdAt);
      return list;
    },
    open: (name) => cache.open(name),
    send: async ({ name }, command) => executor.send(await runs.find(name), command),
    getExecutionError: (name) => executor.errors.get(name),
    settled: () => executor.settled(),
  };
}

/**
 * Sends commands to local runs, and executes those that no other process does, as `skillwave approve --local` would.
 * When the server stops, it cancels the runs that it executes. A retry continues them.
 */
class BackgroundExecutor {
  /** Execution errors by run name, kept until the run's next command. */
  readonly errors = new Map<string, string>();
  readonly #permissions: LocalPermissions;
  readonly #io: Io;
  readonly #executions = new Map<string, Promise<void>>();
  /** Keeps two concurrent commands from both finding the run unowned and executing it. */
  readonly #mutex = pLimit(1);

  constructor(permissions: LocalPermissions, io: Io) {
    this.#permissions = permissions;
    this.#io = io;
  }

  send(local: LocalRun, command: CommandRequest): Promise<string | undefined> {
    const { signal } = this.#io;
    if (command.action === 'Cancel' || command.action === 'Suspend' || command.action === 'Feedback')
      return local.send(command, signal).then(({ refusal }) => refusal);
    return this.#mutex(async () => {
      const { refusal, ownerPid } = await sendContinueCommand(local, command, this.#permissions, signal);
      if (refusal !== undefined) return refusal;
      this.errors.delete(local.name);
      if (ownerPid === undefined) await this.#startExecution(local);
      return undefined;
    });
  }

  settled(): Promise<unknown> {
    return Promise.all(this.#executions.values());
  }

  async #startExecution(local: LocalRun): Promise<void> {
    const { name } = local;
    // An earlier execution has the same process id, so it must finish before this one takes ownership.
    await this.#executions.get(name);
    const execution = this.#execute(local).finally(() => this.#executions.delete(name));
    this.#executions.set(name, execution);
    while (this.#executions.has(name) && !(await local.isOwnedByThisProcess()))
      await sleep(systemClock, 20, NEVER_ABORTED);
  }

  async #execute(local: LocalRun): Promise<void> {
    const { logger, signal } = this.#io;
    logger.info(`Continuing ${local.name}.`);
    try {
      await executeLocalRun(local, this.#permissions, this.#io);
      if (signal.aborted) logger.info(`Stopped ${local.name}. Continue with: skillwave retry ${local.name} --local`);
    } catch (error) {
      this.errors.set(local.name, getErrorMessage(error));
      logger.info(`${local.name}: ${getErrorMessage(error)}`);
    }
  }
}
