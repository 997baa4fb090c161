// The commands that approve, pause, cancel and continue a run. Each sends one command to the run.
import { Option } from 'commander';
import type { LocalPermissions } from '../../client/runs/local-permissions.ts';
import type { RunReader } from '../../client/runs/reader.ts';
import type { CommandRequest, LocationOptions, StoredRun } from '../../client/runs/stored-run.ts';
import { isDebtSuspension, replyDebtKinds, type DebtKind } from '../../core/run/debt.ts';
import type { CommandAction } from '../../core/run/events.ts';
import { openRuns } from '../connect/runs.ts';
import { integerFlag, parseBudget, rejectLocalPermissions, repeatableFlag, sharedFlags } from '../input/flags.ts';
import { exitCode, printJson, toIo, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

const noteFlag = (): Option => new Option('--note <text>', 'a comment, recorded in the log with your name');
const asFlag = (usual: string): Option =>
  new Option('--as <event>', `the debt event to record instead of ${usual}; blocked adds no debt`).choices(
    replyDebtKinds,
  );
const waitFlag = (): Option =>
  integerFlag('--wait <number>', 'apply only if the step is still in this wait, as numbered by "get"');
const stopFlags = (): Option[] => [noteFlag(), ...sharedFlags.location(), ...sharedFlags.output()];
const continueFlags = (): Option[] =>
  [sharedFlags.location(), sharedFlags.localPermissions(), sharedFlags.watch(), sharedFlags.output()].flat();

export const controlCommands: readonly CommandDefinition[] = [
  {
    usage: 'approve <run> <step>',
    summary: 'approve a waiting step, or let a failed one retry',
    flags: () => [waitFlag(), noteFlag(), continueFlags()],
    action: stepAction('Approve'),
  },
  {
    usage: 'reject <run> <step>',
    summary: 'reject a step that waits for a person, which fails it',
    flags: () => [waitFlag(), noteFlag(), asFlag('redo'), continueFlags()],
    action: stepAction('Reject'),
  },
  {
    usage: 'answer <run> <step> <text>',
    summary: "answer an agent's question",
    flags: () => [waitFlag(), asFlag('clarify'), continueFlags()],
    action: (name: string, step: string, text: string, options: ControlOptions, terminal: Terminal) =>
      stepAction('Answer')(name, step, { ...options, note: text }, terminal),
  },
  {
    usage: 'suspend <run>',
    summary: 'pause a run, once its in-flight calls finish',
    flags: stopFlags,
    action: runAction('Suspend'),
  },
  {
    usage: 'resume <run>',
    summary: 'continue a suspended run, or raise its budget',
    flags: () => [
      repeatableFlag('--budget <total>', 'the new total: 5 (dollars), tokens=200000, or usd=5,tokens=200000'),
      new Option('--note <text>', 'a comment or, after a suspension for debt, new requirements for unfinished steps'),
      continueFlags(),
    ],
    action: runAction('Resume'),
  },
  {
    usage: 'cancel <run>',
    summary: 'stop a run, keeping its finished work',
    flags: stopFlags,
    action: runAction('Cancel'),
  },
  {
    usage: 'retry <run>',
    summary: 'continue a failed, cancelled or interrupted run',
    flags: () => [new Option('--note <text>', 'advice for failed steps, logged with your name'), continueFlags()],
    action: runAction('Retry'),
  },
];

interface ControlOptions extends LocationOptions, LocalPermissions, OutputOptions {
  watch?: boolean;
  note?: string;
  budget?: string[];
  as?: DebtKind;
  wait?: number;
}

/** One use of a control command: what to send to the run, and how to report it. */
interface Invocation {
  request: CommandRequest;
  options: ControlOptions;
  terminal: Terminal;
}

function runAction(action: CommandAction) {
  return (name: string, options: ControlOptions, terminal: Terminal): Promise<ExitCode> => {
    const request = { action, note: options.note, budget: options.budget && parseBudget(options.budget) };
    return sendCommand(name, { request, options, terminal });
  };
}

function stepAction(action: CommandAction) {
  return (name: string, step: string, options: ControlOptions, terminal: Terminal): Promise<ExitCode> => {
    const request = { action, step, wait: options.wait, note: options.note, event: options.as };
    return sendCommand(name, { request, options, terminal });
  };
}

const stopsRun = ({ action }: CommandRequest): boolean => action === 'Cancel' || action === 'Suspend';

/** Whether the command can raise the run's clarification debt enough to suspend it at once. */
const maySuspendForDebt = ({ action }: CommandRequest): boolean =>
  action === 'Answer' || action === 'Reject' || action === 'Retry';

async function sendCommand(name: string, invocation: Invocation): Promise<ExitCode> {
  const { request, options, terminal } = invocation;
  if (options.local && !stopsRun(request)) return continueLocalRun(name, invocation);
  rejectLocalPermissions(options);
  const { commandRefusedError } = await import('../../client/runs/stored-run.ts');
  const stored = await (await openRuns(options, toIo(terminal))).find(name);
  const { refusal } = await stored.send(request, terminal.signal);
  if (refusal !== undefined) throw commandRefusedError(stored, request, refusal);
  return reportCommand(stored, invocation);
}

/** Sends the command, then executes the run unless another process already does. */
async function continueLocalRun(name: string, invocation: Invocation): Promise<ExitCode> {
  const { request, options, terminal } = invocation;
  const { sendContinueCommand } = await import('../../client/local/commands.ts');
  const { LocalRuns } = await import('../../client/local/runs.ts');
  const { commandRefusedError } = await import('../../client/runs/stored-run.ts');
  const local = await new LocalRuns(toIo(terminal)).find(name);
  const { refusal, ownerPid } = await sendContinueCommand(local, request, options, terminal.signal);
  if (refusal !== undefined) throw commandRefusedError(local, request, refusal);
  if (ownerPid === undefined) {
    const { executeInForeground } = await import('../interactive/foreground.ts');
    return executeInForeground(local, options, terminal);
  }
  terminal.stderr.write(`Process ${ownerPid} is executing ${local.name}, with the flags that it was given.\n`);
  return reportCommand(local, invocation);
}

/** Reports an applied command for a run that this process does not execute. */
async function reportCommand(stored: StoredRun, { request, options, terminal }: Invocation): Promise<ExitCode> {
  const { buildRunJson } = await import('../../client/runs/json.ts');
  const { RunReader } = await import('../../client/runs/reader.ts');
  const { ACTION_PAST_TENSE } = await import('../../client/runs/stored-run.ts');
  const { action, step } = request;
  const done = `${step === undefined ? '' : `Step "${step}" of `}${stored.name} was ${ACTION_PAST_TENSE[action]}.`;
  const reader = new RunReader(stored, terminal.signal);
  if (options.watch) {
    const { watchRun } = await import('../output/run-result.ts');
    terminal.stderr.write(`${done}\n`);
    return watchRun(reader, options, terminal);
  }
  if (options.output === 'json' || options.local || maySuspendForDebt(request)) await reader.refresh();
  if (options.output === 'json') printJson(terminal, await buildRunJson(reader));
  terminal.stderr.write(`${done} ${await describeNextStep(reader, request)}\n`);
  return exitCode.success;
}

async function describeNextStep(reader: RunReader, request: CommandRequest): Promise<string> {
  const { formatRunCommand, suggestNextCommand, withExecutionFlags } =
    await import('../../client/runs/next-command.ts');
  if (stopsRun(request)) {
    const verb = request.action === 'Cancel' ? 'retry' : 'resume';
    return `Go on from where it stopped with: ${formatRunCommand(withExecutionFlags(reader), verb)}`;
  }
  const view = reader.view();
  if (isDebtSuspension(view.reason)) return `But ${view.message}\nNext: ${suggestNextCommand(reader, view).next}`;
  return `Watch the run with: ${formatRunCommand(reader.stored, 'get', [], ['--watch'])}`;
}
