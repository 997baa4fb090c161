import { Option } from 'commander';
import type { CommandRequest, LocationOptions } from '../../client/runs/stored-run.ts';
import { feedbackKinds, findLatestFeedback, isDebtKind, type FeedbackKind } from '../../core/run/debt.ts';
import { openRuns } from '../connect/runs.ts';
import { sharedFlags } from '../input/flags.ts';
import type { RecordedFeedback } from '../output/feedback.ts';
import { exitCode, printJson, toIo, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const feedbackCommand = {
  usage: 'feedback <run> <step> <event>',
  summary: "record feedback on a step's work or on its review",
  choices: { event: feedbackKinds },
  flags: () => [
    new Option('--note <text>', 'what happened; lessons and checklist lines are drafted from it'),
    new Option('--repeated', 'count the event as a repeat (1.5 times), even if it is the first'),
    new Option('--no-repeated', 'count the event once, even if it is a repeat'),
    new Option('--undo', "remove the step's latest event of this kind"),
    sharedFlags.location(),
    sharedFlags.output(),
  ],
  action: feedback,
} satisfies CommandDefinition;

interface FeedbackOptions extends LocationOptions, OutputOptions {
  note?: string;
  repeated?: boolean;
  undo?: boolean;
}

/** Records a user's feedback on a step, and reports the thresholds that it crossed. It never executes the run. */
async function feedback(
  name: string,
  step: string,
  event: FeedbackKind,
  options: FeedbackOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const { computeFeedbackEffect, readOtherRunScores } = await import('../../client/runs/feedback.ts');
  const { RunReader } = await import('../../client/runs/reader.ts');
  const { commandRefusedError } = await import('../../client/runs/stored-run.ts');
  const { computeRunScores } = await import('../../core/feedback/scores.ts');
  const { getReviewer } = await import('../../core/run/replay-debt.ts');
  const { describeFeedback, toFeedbackJson } = await import('../output/feedback.ts');
  const { note, repeated, undo } = options;
  const io = toIo(terminal);
  const runs = await openRuns(options, io);
  const reader = await RunReader.open(await runs.find(name), terminal.signal);
  const { run, stored } = reader;
  // Read the other runs first, so that a read error can't hide that the event was recorded.
  const target = run.steps.get(step)?.step;
  const subject = target && (isDebtKind(event) ? target.spec.agent : getReviewer(target));
  const others = subject === undefined ? [] : await readOtherRunScores(subject, stored.name, runs, io);
  await reader.refresh();
  const before = computeRunScores(stored.name, run);
  const [askedAt, latest] = [run.tally.acknowledged.debt, findLatestFeedback(run.tally, step, event)];

  const request: CommandRequest = { action: 'Feedback', step, event, note: note?.trim() || undefined, repeated, undo };
  const { refusal } = await stored.send(request, terminal.signal);
  if (refusal !== undefined) throw commandRefusedError(stored, request, refusal);
  await reader.refresh();

  const recorded: RecordedFeedback = { reader, step, event, undone: undo === true };
  if (!reader.status) {
    recorded.record = undo ? latest : findLatestFeedback(run.tally, step, event);
    const after = computeRunScores(stored.name, run);
    recorded.effect = computeFeedbackEffect({ event, subject, before, after, askedAt, others });
  }
  if (options.output === 'json') printJson(terminal, toFeedbackJson(recorded));
  else terminal.stdout.write(describeFeedback(recorded));
  return exitCode.success;
}
