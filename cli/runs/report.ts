import { count } from '../../core/input/text.ts';
import { LESSON_AT } from '../../core/learning/lesson.ts';
import { outputOf } from '../../core/run/run.ts';
import { formatUsd } from '../../core/run/spending.ts';
import type { Spent } from '../../core/run/spending.ts';
import { hasEnded } from '../../core/run/summary.ts';
import { durationOf } from '../progress/display.ts';
import { showProgress } from '../progress/progress.ts';
import { exit, printJson, printText } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { oneLine, plain, withNewline } from '../text.ts';
import { debtOf } from './debt.ts';
import { runJson, wholeOutputInStatus } from './json.ts';
import type { MachineOptions } from './machine.ts';
import { hint, isAsking, nextCommands, printNext } from './next.ts';
import type { Shown } from './shown.ts';
import type { RunView } from './view.ts';

export function describeTokens({ inputTokens, outputTokens }: Spent): string {
  return `${count(inputTokens, 'token')} in and ${outputTokens.toLocaleString('en-US')} out`;
}

/** What follows a count of tokens. */
export function describePrice({ usd }: Spent): string {
  return usd === null ? ', at an unknown cost' : `, for ${formatUsd(usd)}`;
}

export function describeUsage({ run }: RunView, { usage, partial }: Shown): string {
  const models = [...run.models].filter((model) => model !== 'echo');
  const using = models.length > 0 ? `, with ${models.join(', ')}` : '';
  if (usage?.usd === null && usage.inputTokens + usage.outputTokens === 0)
    return oneLine(`The tokens and the cost are unknown${using}.`);
  if (usage && (partial || using)) return oneLine(`${describeTokens(usage)}${using}${describePrice(usage)}.`);
  if (!run.models.has('echo')) return 'No model has answered.';
  return 'No model was used: the echo agent answers with its prompt. Choose one with --model TYPE/NAME.';
}

/** Ends a command that carried or watched a run. `render` turns the run's output into what is printed. */
export async function reportEnd(
  view: RunView,
  options: OutputOptions & MachineOptions,
  terminal: Terminal,
  render: (output: string) => string = withNewline,
): Promise<ExitStatus> {
  const shown = view.summary();
  const body = outputOf(view.run);
  if (options.output === 'json') printJson(terminal, await runJson(view));
  else if (shown.phase === 'Succeeded')
    printText(terminal, body ? render(await view.text(body)) : withNewline(wholeOutputInStatus(view) ?? ''));

  const warnings = shown.warnings.map((warning) => `warning: ${oneLine(warning)}\n`);
  terminal.stderr.write(plain([...warnings, describeLesson(view), describeEnd(view, shown, options)].join('')));
  if (shown.phase === 'Succeeded') return exit.success;
  if (shown.waits) return exit.waiting;
  return shown.reason === 'InvalidWorkflow' ? exit.badInput : exit.failed;
}

function describeLesson(view: RunView): string {
  const debt = debtOf(view);
  if (debt < LESSON_AT) return '';
  return `The run's clarification debt is ${debt}, so a lesson is drafted. Read it with: ${hint(view.stored, 'get')}\n`;
}

function describeEnd(view: RunView, shown: Shown, options: MachineOptions): string {
  const { name } = view.stored;
  const { phase, message = '', steps } = shown;
  const next = nextCommands(view, shown, options);
  if (phase === 'Succeeded') {
    const lacking = shown.partial && view.status?.outputBytes && wholeOutputInStatus(view) === null;
    const where = lacking ? 'Its output is in its log, which takes the role skillwave-outputs to read.\n' : '';
    return `${name} succeeded in ${durationOf(shown)}. ${describeUsage(view, shown)}\n${where}`;
  }
  if (shown.waits) {
    const asking = steps.filter((step) => isAsking(step, steps)).length;
    const all =
      asking > 1 ? `${count(asking, 'step')} wait for a reply. See them with: ${hint(view.stored, 'get')}\n` : '';
    return `${name} waits for a person: ${withNewline(message)}${all}${printNext(next)}`;
  }
  const ended = hasEnded(phase);
  const how =
    phase === 'Cancelled'
      ? 'was cancelled.'
      : `${ended ? 'failed' : 'stopped'}: ${message || 'another command has taken it over.'}`;
  const onward = ended && shown.startedAt !== undefined ? `Go on from where it stopped with: ${next.next}\n` : '';
  return `${name} ${how}\n${onward}`;
}

/** Shows the progress of a run that something else carries, until it ends or waits for a person. */
export async function watchToEnd(view: RunView, options: OutputOptions, terminal: Terminal): Promise<ExitStatus> {
  const progress = showProgress(view.stored.name, terminal);
  try {
    for await (const commits of view.follow()) {
      if (commits.length > 0 || !view.run.started) progress.update(() => view.summary());
      if (view.waits) break;
    }
    progress.update(() => view.summary());
  } finally {
    progress.close();
  }
  return reportEnd(view, options, terminal);
}
