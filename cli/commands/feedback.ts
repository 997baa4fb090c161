import { computeFeedbackEffect, readOtherRunScores } from '../../client/runs/feedback.ts';
import { RunReader } from '../../client/runs/reader.ts';
import { commandRefusedError, type CommandRequest, type LocationOptions } from '../../client/runs/stored-run.ts';
import { computeRunScores } from '../../core/feedback/scores.ts';
import { findLatestFeedback, isDebtKind, type FeedbackKind } from '../../core/run/debt.ts';
import { getReviewer } from '../../core/run/replay-debt.ts';
import { openRuns } from '../connect/runs.ts';
import { describeFeedback, toFeedbackJson, type RecordedFeedback } from '../output/feedback.ts';
import { exitCode, printJson, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';

export interface FeedbackOptions extends LocationOptions, OutputOptions {
  note?: string;
  repeated?: boolean;
  undo?: boolean;
}

/** Records a user's feedback on a step, and reports the thresholds that it crossed. It never executes the run. */
export async function feedback(
  name: string,
  step: string,
  event: FeedbackKind,
  options: FeedbackOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const { note, repeated, undo } = options;
  const runs = await openRuns(options, terminal);
  const view = await RunReader.open(await runs.find(name), terminal.signal);
  const { run, stored } = view;
  // Read the other runs first, so that a read error can't hide that the event was recorded.
  const judged = run.steps.get(step)?.step;
  const subject = judged && (isDebtKind(event) ? judged.spec.agent : getReviewer(judged));
  const others = subject === undefined ? [] : await readOtherRunScores(subject, stored.name, runs, terminal);
  await view.refresh();
  const before = computeRunScores(stored.name, run);
  const [askedAt, latest] = [run.tally.acknowledged.debt, findLatestFeedback(run.tally, step, event)];

  const order: CommandRequest = { action: 'Feedback', step, event, note: note?.trim() || undefined, repeated, undo };
  const { refusal } = await stored.send(order, terminal.signal);
  if (refusal !== undefined) throw commandRefusedError(stored, order, refusal);
  await view.refresh();

  const given: RecordedFeedback = { reader: view, step, event, undone: undo === true };
  if (!view.status) {
    given.record = undo ? latest : findLatestFeedback(run.tally, step, event);
    given.effect = computeFeedbackEffect({
      event,
      subject,
      before,
      after: computeRunScores(stored.name, run),
      askedAt,
      others,
    });
  }
  if (options.output === 'json') printJson(terminal, toFeedbackJson(given));
  else terminal.stdout.write(describeFeedback(given));
  return exitCode.success;
}
