import { randomUUID } from 'node:crypto';
import { whyNot } from '../../controller/engine/commands.ts';
import { InputError } from '../../core/input/problem.ts';
import { LocalRuns } from '../runs/local.ts';
import { checkAllowed } from '../runs/machine.ts';
import type { MachineOptions } from '../runs/machine.ts';
import { runJson, watchToEnd } from '../runs/report.ts';
import type { WhereOptions } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';

export interface RetryOptions extends WhereOptions, MachineOptions, OutputOptions {
  watch?: boolean;
}

const refused = (name: string, why: string): InputError => InputError.at(`run ${name}`, `can't be retried: ${why}.`);

/** Goes on from the last commit. Steps that succeeded, and turns that finished, are not paid for again. */
export async function retry(name: string, options: RetryOptions, terminal: Terminal): Promise<ExitStatus> {
  if (options.local) return retryHere(name, options, terminal);
  if (options.allowShell || options.secrets !== undefined) {
    throw InputError.at(
      options.allowShell ? '--allow-shell' : '--secrets',
      'is for runs on this machine. Remove it, or add --local.',
    );
  }
  const runs = (await import('../runs/cluster.ts')).ClusterRuns.connect(options, terminal);
  const refusal = await runs.command(name, 'Retry');
  if (refusal !== undefined) throw refused(name, refusal);
  const view = await RunView.of(await runs.find(name), terminal.signal);
  if (options.watch) return watchToEnd(view, options, terminal);
  if (options.output === 'json') printJson(terminal, await runJson(view));
  terminal.stderr.write(`${name} goes on. Watch it with: skillwave get ${name} --watch ${view.stored.flags}\n`);
  return exit.success;
}

async function retryHere(name: string, options: RetryOptions, terminal: Terminal): Promise<ExitStatus> {
  const local = await new LocalRuns(terminal).find(name);
  const owner = await local.owner();
  const { run } = await RunView.of(local, terminal.signal);
  if (owner !== undefined && !run.finished) {
    throw refused(
      local.name,
      `process ${owner} still carries it. If that is another program, delete ${local.ownerFile}`,
    );
  }
  // A run that was interrupted needs no command: taking it over is enough.
  const refusal = whyNot(run, { action: 'Retry' });
  if (refusal !== undefined && (run.finished || !run.started)) throw refused(local.name, refusal);
  checkAllowed(
    [...run.steps.values()].flatMap(({ phase, step }) => (phase === 'Succeeded' ? [] : [step])),
    options,
  );
  const command = refusal === undefined ? { id: randomUUID(), action: 'Retry' as const } : undefined;
  return (await import('../runs/carry.ts')).carryToEnd(local, { ...options, command }, terminal);
}
