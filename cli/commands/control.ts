import { sendContinueCommand } from '../../client/local/commands.ts';
import { LocalRuns } from '../../client/local/runs.ts';
import { buildRunJson } from '../../client/runs/json.ts';
import { rejectLocalPermissions, type LocalPermissions } from '../../client/runs/local-permissions.ts';
import { formatRunCommand, suggestNextCommand, withExecutionFlags } from '../../client/runs/next-command.ts';
import { RunReader } from '../../client/runs/reader.ts';
import {
  ACTION_PAST_TENSE,
  commandRefusedError,
  type CommandRequest,
  type LocationOptions,
  type StoredRun,
} from '../../client/runs/stored-run.ts';
import { isDebtSuspension, type DebtKind } from '../../core/run/debt.ts';
import type { CommandAction } from '../../core/run/events.ts';
import { openRuns } from '../connect/runs.ts';
import { parseBudget } from '../input/flags.ts';
import { watchRun } from '../output/run-result.ts';
import { exitCode, printJson, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';

export interface ControlOptions extends LocationOptions, LocalPermissions, OutputOptions {
  watch?: boolean;
  note?: string;
  budget?: string[];
  as?: DebtKind;
  wait?: number;
}

type OnRun = (name: string, options: ControlOptions, terminal: Terminal) => Promise<ExitCode>;
type OnStep = (name: string, step: string, options: ControlOptions, terminal: Terminal) => Promise<ExitCode>;

const onRun =
  (action: CommandAction): OnRun =>
  (name, options, terminal) =>
    sendCommand(
      name,
      { action, note: options.note, budget: options.budget && parseBudget(options.budget) },
      options,
      terminal,
    );

const onStep =
  (action: CommandAction): OnStep =>
  (name, step, options, terminal) =>
    sendCommand(name, { action, step, wait: options.wait, note: options.note, event: options.as }, options, terminal);

export const cancel: OnRun = onRun('Cancel');
/** Continues from the last commit. Succeeded steps and finished turns are not paid for again. */
export const retry: OnRun = onRun('Retry');
export const suspend: OnRun = onRun('Suspend');
export const resume: OnRun = onRun('Resume');
export const approve: OnStep = onStep('Approve');
export const reject: OnStep = onStep('Reject');

export function answer(
  name: string,
  step: string,
  text: string,
  options: ControlOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  return sendCommand(
    name,
    { action: 'Answer', step, wait: options.wait, note: text, event: options.as },
    options,
    terminal,
  );
}

const stopsRun = ({ action }: CommandRequest): boolean => action === 'Cancel' || action === 'Suspend';

/** Whether the command can raise the run's clarification debt enough to suspend it at once. */
const maySuspendForDebt = ({ action }: CommandRequest): boolean =>
  action === 'Answer' || action === 'Reject' || action === 'Retry';

async function sendCommand(
  name: string,
  request: CommandRequest,
  options: ControlOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  if (options.local && !stopsRun(request)) return continueLocalRun(name, request, options, terminal);
  rejectLocalPermissions(options);
  const stored = await (await openRuns(options, terminal)).find(name);
  const { refusal } = await stored.send(request, terminal.signal);
  if (refusal !== undefined) throw commandRefusedError(stored, request, refusal);
  return reportCommand(stored, request, options, terminal);
}

/** Sends the command, then executes the run unless another process already does. */
async function continueLocalRun(
  name: string,
  request: CommandRequest,
  options: ControlOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const local = await new LocalRuns(terminal).find(name);
  const { refusal, ownerPid: carrier } = await sendContinueCommand(local, request, options, terminal.signal);
  if (refusal !== undefined) throw commandRefusedError(local, request, refusal);
  if (carrier === undefined)
    return (await import('../../client/local/runtime.ts')).executeInForeground(local, options, terminal);
  terminal.stderr.write(`Process ${carrier} carries ${local.name}, with the flags that it was given.\n`);
  return reportCommand(local, request, options, terminal);
}

/** Reports an applied command for a run that this process does not execute. */
async function reportCommand(
  stored: StoredRun,
  request: CommandRequest,
  options: ControlOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const { action, step } = request;
  const done = `${step === undefined ? '' : `Step "${step}" of `}${stored.name} was ${ACTION_PAST_TENSE[action]}.`;
  const view = new RunReader(stored, terminal.signal);
  if (options.watch) {
    terminal.stderr.write(`${done}\n`);
    return watchRun(view, options, terminal);
  }
  if (options.output === 'json' || options.local || maySuspendForDebt(request)) await view.refresh();
  if (options.output === 'json') printJson(terminal, await buildRunJson(view));
  terminal.stderr.write(`${done} ${describeNextStep(view, request)}\n`);
  return exitCode.success;
}

function describeNextStep(view: RunReader, request: CommandRequest): string {
  if (stopsRun(request)) {
    return `Go on from where it stopped with: ${formatRunCommand(withExecutionFlags(view), request.action === 'Cancel' ? 'retry' : 'resume')}`;
  }
  const shown = view.view();
  if (isDebtSuspension(shown.reason)) return `But ${shown.message}\nNext: ${suggestNextCommand(view, shown).next}`;
  return `Watch the run with: ${formatRunCommand(view.stored, 'get', [], ['--watch'])}`;
}
