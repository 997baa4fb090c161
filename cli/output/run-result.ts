import { chooseReply } from '../../client/runs/advice.ts';
import { getRunDebt } from '../../client/runs/feedback.ts';
import { buildRunJson, getOutputFromStatus } from '../../client/runs/json.ts';
import type { LocalPermissions } from '../../client/runs/local-permissions.ts';
import { formatRunCommand, suggestNextCommand, type NextCommand } from '../../client/runs/next-command.ts';
import type { RunReader } from '../../client/runs/reader.ts';
import { isUsageUnknown, type RunView, type UsageView } from '../../client/runs/view.ts';
import { sanitizeLine, sanitizeText, withNewline } from '../../client/text.ts';
import { LESSON_AT } from '../../core/feedback/lesson.ts';
import { getRunOutput } from '../../core/run/run.ts';
import { formatUsd } from '../../core/run/spending.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import { formatCount } from '../../core/text.ts';
import { formatElapsed, showProgress } from './progress.ts';
import { exitCode, printJson, printText, type ExitCode, type OutputOptions, type Terminal } from './terminal.ts';

/** Shows the progress of a run that another process executes, until it ends or waits for a user. */
export async function watchRun(reader: RunReader, options: OutputOptions, terminal: Terminal): Promise<ExitCode> {
  const progress = showProgress(reader.stored.name, terminal);
  try {
    for await (const commits of reader.follow()) {
      if (commits.length > 0 || !reader.run.started) progress.update(() => reader.view());
      if (reader.waits) break;
    }
    progress.update(() => reader.view());
  } finally {
    progress.close();
  }
  return printRunResult(reader, options, terminal);
}

/** Prints the result of a run that a command executed or watched. `render` formats the run's output. */
export async function printRunResult(
  reader: RunReader,
  options: OutputOptions & LocalPermissions,
  terminal: Terminal,
  render: (output: string) => string = withNewline,
): Promise<ExitCode> {
  const view = reader.view();

  if (options.output === 'json') printJson(terminal, await buildRunJson(reader));
  else if (view.phase === 'Succeeded') {
    const output = await reader.readOptionalText(getRunOutput(reader.run));
    printText(terminal, output === null ? withNewline(getOutputFromStatus(reader) ?? '') : render(output));
  }

  const warnings = view.warnings.map((warning) => `warning: ${sanitizeLine(warning)}\n`);
  const notes = [...warnings, describeLesson(reader), describeResult(reader, view, options)];
  terminal.stderr.write(sanitizeText(notes.join('')));
  if (view.phase === 'Succeeded') return exitCode.success;
  if (view.waits) return exitCode.waiting;
  return view.reason === 'InvalidWorkflow' ? exitCode.badInput : exitCode.failed;
}

function describeLesson(reader: RunReader): string {
  const debt = getRunDebt(reader);
  if (debt < LESSON_AT) return '';
  return `The run's clarification debt is ${debt}, so a lesson is drafted. Read it with: ${formatRunCommand(reader.stored, 'get')}\n`;
}

function describeResult(reader: RunReader, view: RunView, options: LocalPermissions): string {
  const { stored } = reader;
  const { name } = stored;
  const { phase, message = '', steps } = view;
  const next = suggestNextCommand(reader, view, options);
  if (phase === 'Succeeded') {
    const isOutputMissing = view.partial && reader.status?.outputBytes && getOutputFromStatus(reader) === null;
    const where = isOutputMissing ? 'Its output is in its log. To read it, ask for the role skillwave-outputs.\n' : '';
    return `${name} succeeded in ${formatElapsed(view)}. ${describeRunUsage(reader, view)}\n${where}`;
  }
  if (view.waits) {
    const asking = steps.filter((step) => chooseReply(step, view)).length;
    const hint = `${formatCount(asking, 'step')} wait for a reply. See them with: ${formatRunCommand(stored, 'get')}\n`;
    return `${name} waits for a person: ${withNewline(message)}${asking > 1 ? hint : ''}${formatNextCommand(next)}`;
  }
  const ended = isFinalPhase(phase);
  const why = `${ended ? 'failed' : 'stopped'}: ${message || 'another command has taken it over.'}`;
  const retryHint = ended && view.startedAt !== undefined ? `Go on from where it stopped with: ${next.next}\n` : '';
  return `${name} ${phase === 'Cancelled' ? 'was cancelled.' : why}\n${retryHint}`;
}

export function formatNextCommand({ next, other }: NextCommand): string {
  return `${other ? `${other.purpose}: ${other.command}\n` : ''}Next: ${next}\n`;
}

export function describeRunUsage({ run }: RunReader, { usage, partial }: RunView): string {
  const models = [...run.models].filter((model) => model !== 'echo');
  const using = models.length > 0 ? `, with ${models.join(', ')}` : '';
  if (isUsageUnknown(usage)) return sanitizeLine(`The tokens and the cost are unknown${using}.`);
  if (usage && (partial || using)) return sanitizeLine(`${describeTokens(usage)}${using}${describePrice(usage)}.`);
  if (!run.models.has('echo')) return 'No model has answered.';
  return 'No model was used: the echo agent answers with its prompt. Choose one with --model TYPE/NAME.';
}

export function describeTokens({ inputTokens = 0, outputTokens = 0 }: UsageView): string {
  return `${formatCount(inputTokens, 'token')} in and ${outputTokens.toLocaleString('en-US')} out`;
}

/** The phrase that follows a token count. */
export function describePrice({ usd }: UsageView): string {
  return usd === null ? ', at an unknown cost' : `, for ${formatUsd(usd)}`;
}
