import { count } from '../../core/input/text.ts';
import { outputOf } from '../../core/run/run.ts';
import type { Spent as Tokens } from '../../core/run/spending.ts';
import { waitsForPerson } from '../../core/run/summary.ts';
import type { RunSummary } from '../../core/run/summary.ts';
import { durationOf, oneLine } from '../progress/display.ts';
import { showProgress } from '../progress/progress.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { withNewline } from '../text.ts';
import { runJson } from './json.ts';
import { hint } from './next.ts';
import type { RunView } from './view.ts';

const modelsOf = ({ run }: RunView): string[] => [...run.models].filter((model) => model !== 'echo');

export function describeUsage(view: RunView, { inputTokens, outputTokens }: Tokens): string {
  const models = modelsOf(view);
  if (models.length > 0)
    return `${count(inputTokens, 'token')} in and ${outputTokens.toLocaleString('en-US')} out, with ${models.join(', ')}.`;
  if (!view.run.models.has('echo')) return 'No model has answered.';
  return 'No model was used: the echo agent answers with its prompt. Choose one with --model TYPE/NAME.';
}

/** What to type next, where there is something. */
export function nextCommand({ run, stored }: RunView, { phase }: RunSummary): string | undefined {
  if (phase === 'Succeeded') return hint(stored, 'output');
  if (!run.started) return undefined;
  return run.finished ? hint(stored, 'retry') : hint(stored, 'logs', [], ['--follow']);
}

/** Ends a command that carried or watched a run. `render` turns the run's output into what is printed. */
export async function reportEnd(
  view: RunView,
  { output: format }: OutputOptions,
  terminal: Terminal,
  render: (output: string) => string = withNewline,
): Promise<ExitStatus> {
  const summary = view.summary();
  const { phase, message = '', warnings, usage } = summary;
  const output = outputOf(view.run);
  if (format === 'json') printJson(terminal, await runJson(view));
  else if (phase === 'Succeeded' && output) terminal.stdout.write(render(await view.text(output)));

  const lines = warnings.map((warning) => `warning: ${oneLine(warning)}`);
  if (phase === 'Succeeded')
    lines.push(`${view.stored.name} succeeded in ${durationOf(summary)}. ${describeUsage(view, usage)}`);
  else
    lines.push(
      `${view.stored.name} ${phase === 'Cancelled' ? 'was cancelled.' : `${view.run.finished ? 'failed' : waitsForPerson(view.run) ? 'waits' : 'stopped'}: ${message}`}`,
    );
  if (phase !== 'Succeeded' && view.run.started && view.run.finished)
    lines.push(`Go on from where it stopped with: ${nextCommand(view, summary)}`);
  terminal.stderr.write(`${lines.join('\n')}\n`);
  if (phase === 'Succeeded') return exit.success;
  if (waitsForPerson(view.run)) return exit.waiting;
  return summary.reason === 'InvalidWorkflow' ? exit.badInput : exit.failed;
}

/** Shows the progress of a run that something else carries, and then its end. */
export async function watchToEnd(view: RunView, options: OutputOptions, terminal: Terminal): Promise<ExitStatus> {
  const progress = showProgress(view.stored.name, terminal);
  try {
    for await (const _ of view.follow()) {
      progress.update(() => view.summary());
      if (waitsForPerson(view.run)) break;
    }
  } finally {
    progress.close();
  }
  return reportEnd(view, options, terminal);
}
