import { randomUUID } from 'node:crypto';
import { admitCommand } from '../../controller/engine/commands.ts';
import { FencedError, Log } from '../../controller/store/log.ts';
import { LogReader } from '../../controller/store/reader.ts';
import { systemClock } from '../../core/clock.ts';
import { InputError } from '../../core/input/problem.ts';
import { fold } from '../../core/run/fold.ts';
import { LocalRuns } from '../runs/local.ts';
import type { LocalRun } from '../runs/local.ts';
import { runJson } from '../runs/report.ts';
import type { WhereOptions } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';

export async function cancel(
  name: string,
  options: WhereOptions & OutputOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  const { stored, refusal } = await send();
  if (refusal !== undefined) throw InputError.at(`run ${stored.name}`, `can't be cancelled: ${refusal}.`);
  if (options.output === 'json') printJson(terminal, await runJson(await RunView.of(stored, terminal.signal)));
  terminal.stderr.write(
    `${stored.name} was cancelled. Go on from where it stopped with: skillwave retry ${stored.name} ${stored.flags}\n`,
  );
  return exit.success;

  async function send(): Promise<{ stored: RunView['stored']; refusal: string | undefined }> {
    if (options.local) {
      const local = await new LocalRuns(terminal).find(name);
      return { stored: local, refusal: await cancelHere(local, terminal.signal) };
    }
    const runs = (await import('../runs/cluster.ts')).ClusterRuns.connect(options, terminal);
    return { stored: await runs.find(name), refusal: await runs.command(name, 'Cancel') };
  }
}

/** Appends the cancellation to the log, which fences off any command that still carries the run. */
async function cancelHere(local: LocalRun, signal: AbortSignal): Promise<string | undefined> {
  const { store } = local;
  for (;;) {
    const commits = await new LogReader(store, signal).readOn();
    const entries = admitCommand(fold(commits), { id: randomUUID(), action: 'Cancel' });
    const refusal = entries.find((entry) => entry.kind === 'Commanded')?.refusal;
    if (refusal !== undefined) return refusal;
    const log = new Log({
      store,
      length: commits.length,
      writer: randomUUID(),
      clock: systemClock,
      signal,
      onFault() {},
    });
    try {
      await log.append({ at: systemClock.now(), entries });
      await local.disown();
      return undefined;
    } catch (error) {
      if (!(error instanceof FencedError)) throw error;
    }
  }
}
