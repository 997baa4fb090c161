import type { DebtKind } from '../../core/learning/events.ts';
import { isHalt } from '../../core/learning/halt.ts';
import type { CommandAction } from '../../core/run/entry.ts';
import { parseBudget } from '../budget.ts';
import { runJson } from '../runs/json.ts';
import { LocalRuns } from '../runs/local.ts';
import { orderToGoOn } from '../runs/local-order.ts';
import { refuseOnCluster } from '../runs/machine.ts';
import type { MachineOptions } from '../runs/machine.ts';
import { carried, hint, nextCommands } from '../runs/next.ts';
import { watchToEnd } from '../runs/report.ts';
import { DONE, refused, runsAt } from '../runs/runs.ts';
import type { Order, StoredRun, WhereOptions } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';

export interface ActOptions extends WhereOptions, MachineOptions, OutputOptions {
  watch?: boolean;
  note?: string;
  budget?: string[];
  as?: DebtKind;
  wait?: number;
}

type OnRun = (name: string, options: ActOptions, terminal: Terminal) => Promise<ExitStatus>;
type OnStep = (name: string, step: string, options: ActOptions, terminal: Terminal) => Promise<ExitStatus>;

const onRun =
  (action: CommandAction): OnRun =>
  (name, options, terminal) =>
    act(name, { action, note: options.note, budget: options.budget && parseBudget(options.budget) }, options, terminal);

const onStep =
  (action: CommandAction): OnStep =>
  (name, step, options, terminal) =>
    act(name, { action, step, wait: options.wait, note: options.note, event: options.as }, options, terminal);

export const cancel: OnRun = onRun('Cancel');
/** Goes on from the last commit. Steps that succeeded, and turns that finished, are not paid for again. */
export const retry: OnRun = onRun('Retry');
export const suspend: OnRun = onRun('Suspend');
export const resume: OnRun = onRun('Resume');
export const approve: OnStep = onStep('Approve');
export const reject: OnStep = onStep('Reject');

export function answer(
  name: string,
  step: string,
  text: string,
  options: ActOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  return act(name, { action: 'Answer', step, wait: options.wait, note: text, event: options.as }, options, terminal);
}

const stops = ({ action }: Order): boolean => action === 'Cancel' || action === 'Suspend';

/** Whether the run's debt may suspend it at once. */
const mayHalt = ({ action }: Order): boolean => action === 'Answer' || action === 'Reject' || action === 'Retry';

async function act(name: string, order: Order, options: ActOptions, terminal: Terminal): Promise<ExitStatus> {
  if (options.local && !stops(order)) return goOnHere(name, order, options, terminal);
  refuseOnCluster(options);
  const stored = await (await runsAt(options, terminal)).find(name);
  const { refusal } = await stored.send(order, terminal.signal);
  if (refusal !== undefined) throw refused(stored, order, refusal);
  return tell(stored, order, options, terminal);
}

/** Gives the order, and carries the run on unless another process does. */
async function goOnHere(name: string, order: Order, options: ActOptions, terminal: Terminal): Promise<ExitStatus> {
  const local = await new LocalRuns(terminal).find(name);
  const { refusal, carrier } = await orderToGoOn(local, order, options, terminal.signal);
  if (refusal !== undefined) throw refused(local, order, refusal);
  if (carrier === undefined) return (await import('../runs/carry.ts')).carryToEnd(local, options, terminal);
  terminal.stderr.write(`Process ${carrier} carries ${local.name}, with the flags that it was given.\n`);
  return tell(local, order, options, terminal);
}

/** Ends a command that has taken effect on a run which something else carries, or nothing. */
async function tell(stored: StoredRun, order: Order, options: ActOptions, terminal: Terminal): Promise<ExitStatus> {
  const { action, step } = order;
  const done = `${step === undefined ? '' : `Step "${step}" of `}${stored.name} was ${DONE[action]}.`;
  const view = new RunView(stored, terminal.signal);
  if (options.watch) {
    terminal.stderr.write(`${done}\n`);
    return watchToEnd(view, options, terminal);
  }
  if (options.output === 'json' || options.local || mayHalt(order)) await view.readOn();
  if (options.output === 'json') printJson(terminal, await runJson(view));
  terminal.stderr.write(`${done} ${whatFollows(view, order)}\n`);
  return exit.success;
}

function whatFollows(view: RunView, order: Order): string {
  if (stops(order)) {
    return `Go on from where it stopped with: ${hint(carried(view), order.action === 'Cancel' ? 'retry' : 'resume')}`;
  }
  const shown = view.summary();
  if (isHalt(shown.reason)) return `But ${shown.message}\nNext: ${nextCommands(view, shown).next}`;
  return `Watch the run with: ${hint(view.stored, 'get', [], ['--watch'])}`;
}
