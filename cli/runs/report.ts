import { count } from '../../core/input/text.ts';
import type { Body } from '../../core/run/entry.ts';
import { outputOf } from '../../core/run/run.ts';
import type { Spent as Tokens } from '../../core/run/spending.ts';
import type { RunSummary, StepSummary } from '../../core/run/summary.ts';
import { durationOf, oneLine } from '../progress/display.ts';
import { showProgress } from '../progress/progress.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import type { RunView } from './view.ts';

const timeOf = (ms: number | undefined): string | null => (ms === undefined ? null : new Date(ms).toISOString());

/** No model has a price yet, so the cost is known only where none was called. */
function usageOf(view: RunView, tokens: Tokens): Tokens & { usd: number | null } {
  return { ...tokens, usd: modelsOf(view).length === 0 ? 0 : null };
}

const modelsOf = ({ run }: RunView): string[] => [...run.models].filter((model) => model !== 'echo');

/** The run as `-o json` prints it. What is absent is null, so that every field is always there. */
export async function runJson(view: RunView, only?: string): Promise<object> {
  const summary = view.summary();
  const text = async (body: Body | undefined): Promise<string | null> => (body ? view.text(body) : null);
  const stepJson = async (step: StepSummary): Promise<object> => ({
    id: step.id,
    wave: step.wave,
    phase: step.phase,
    health: step.health,
    attempts: step.attempts,
    reason: step.reason ?? null,
    message: step.message ?? null,
    output: await text(view.step(step.id).output),
    agent: step.agent ?? null,
    turns: step.turns,
    usage: usageOf(view, step.usage),
    skills: step.skills ?? null,
    startedAt: timeOf(step.startedAt),
    finishedAt: timeOf(step.finishedAt),
  });
  const steps: object[] = [];
  for (const step of summary.steps) if (only === undefined || step.id === only) steps.push(await stepJson(step));
  return {
    name: view.stored.name,
    phase: summary.phase,
    reason: summary.reason ?? null,
    message: summary.message ?? null,
    output: await text(outputOf(view.run)),
    usage: usageOf(view, summary.usage),
    warnings: summary.warnings,
    startedAt: timeOf(summary.startedAt),
    finishedAt: timeOf(summary.finishedAt),
    steps,
  };
}

export function describeUsage(view: RunView, { inputTokens, outputTokens }: Tokens): string {
  const models = modelsOf(view);
  if (models.length > 0)
    return `${count(inputTokens, 'token')} in and ${outputTokens.toLocaleString('en-US')} out, with ${models.join(', ')}.`;
  if (!view.run.models.has('echo')) return 'No model has answered.';
  return 'No model was used: the echo agent answers with its prompt. Choose one with --model TYPE/NAME.';
}

/** What to type next, where there is something. */
export function nextCommand({ run, stored: { name, flags } }: RunView, { phase }: RunSummary): string | undefined {
  if (phase === 'Succeeded') return `skillwave output ${name} ${flags}`;
  if (!run.started) return undefined;
  return run.finished ? `skillwave retry ${name} ${flags}` : `skillwave logs ${name} --follow ${flags}`;
}

export function withNewline(text: string): string {
  return text === '' || text.endsWith('\n') ? text : `${text}\n`;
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
      `${view.stored.name} ${phase === 'Cancelled' ? 'was cancelled.' : `${view.run.finished ? 'failed' : 'stopped'}: ${message}`}`,
    );
  if (phase !== 'Succeeded' && view.run.started && view.run.finished)
    lines.push(`Go on from where it stopped with: ${nextCommand(view, summary)}`);
  terminal.stderr.write(`${lines.join('\n')}\n`);
  if (phase === 'Succeeded') return exit.success;
  return summary.reason === 'InvalidWorkflow' ? exit.badInput : exit.failed;
}

/** Shows the progress of a run that something else carries, and then its end. */
export async function watchToEnd(view: RunView, options: OutputOptions, terminal: Terminal): Promise<ExitStatus> {
  const progress = showProgress(view.stored.name, terminal);
  try {
    for await (const _ of view.follow()) progress.update(() => view.summary());
  } finally {
    progress.close();
  }
  return reportEnd(view, options, terminal);
}
