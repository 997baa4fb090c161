import type { RunSummary, StepSummary } from '../../core/run/summary.ts';
import { durationOf, oneLine } from '../progress/display.ts';
import { runJson } from '../runs/json.ts';
import { describeUsage, nextCommand, watchToEnd } from '../runs/report.ts';
import { runsAt } from '../runs/runs.ts';
import type { WhereOptions } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import { formatTable } from '../table.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';

export interface GetOptions extends WhereOptions, OutputOptions {
  watch?: boolean;
}

export async function get(
  name: string,
  id: string | undefined,
  options: GetOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  const view = await RunView.of(await (await runsAt(options, terminal)).find(name), terminal.signal);
  if (id !== undefined) view.step(id);
  if (options.watch) return watchToEnd(view, options, terminal);
  const summary = view.summary();
  const step = summary.steps.find((each) => each.id === id);
  if (options.output === 'json') printJson(terminal, await runJson(view, id));
  else terminal.stdout.write(step ? describeStep(view, step) : describeRun(view, summary));
  return exit.success;
}

function fields(pairs: [string, string | number | undefined][]): string {
  return pairs
    .flatMap(([name, value]) =>
      value ? [`${`${name}:`.padEnd(10)}${String(value).replaceAll('\n', `\n${' '.repeat(10)}`)}\n`] : [],
    )
    .join('');
}

function describeRun(view: RunView, summary: RunSummary): string {
  const { phase, reason, message, steps, waves, usage, warnings } = summary;
  const head = fields([
    ['Run', view.stored.name],
    ['Phase', phase],
    ['Reason', phase === 'Succeeded' || !reason ? undefined : `${reason}: ${message}`],
    ['Time', durationOf(summary)],
    ['Usage', view.run.started && describeUsage(view, usage)],
  ]);
  const rows = waves
    .flatMap((wave) => wave.steps)
    .map((step) => [step.wave, step.id, step.phase, step.health, step.attempts, durationOf(step), step.reason ?? '']);
  const table =
    steps.length > 0 && formatTable(['WAVE', 'STEP', 'PHASE', 'HEALTH', 'ATTEMPTS', 'TIME', 'REASON'], rows);
  const next = nextCommand(view, summary);
  const warned = warnings.map((warning) => `warning: ${oneLine(warning)}\n`).join('');
  return [head, table, warned, next && `Next: ${next}\n`].filter(Boolean).join('\n');
}

function describeStep(view: RunView, step: StepSummary): string {
  const { name, flags } = view.stored;
  const { skills } = step;
  const planned = view.step(step.id).step;
  return fields([
    ['Step', `${step.id}, wave ${step.wave} of ${name}`],
    ['Phase', `${step.phase} (${step.health})`],
    ['Reason', step.reason && `${step.reason}: ${step.message}`],
    ['After', planned.dependsOn.join(', ')],
    ['Agent', step.agent],
    [
      'Skills',
      skills?.ids.length
        ? `${skills.ids.join(', ')} (fingerprint ${skills.fingerprint})`
        : planned.spec.skills.join(', '),
    ],
    ['Attempts', step.attempts],
    ['Turns', step.turns],
    ['Time', durationOf(step)],
    ['Tokens', step.turns && `${step.usage.inputTokens} in, ${step.usage.outputTokens} out`],
    ['Next', `skillwave ${step.phase === 'Succeeded' ? 'output' : 'logs'} ${name} ${step.id} ${flags.join(' ')}`],
  ]);
}
