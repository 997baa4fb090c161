import { isDebtKind } from '../../core/learning/events.ts';
import type { EventKind } from '../../core/learning/events.ts';
import { scoresOf } from '../../core/learning/scores.ts';
import { latestEvent } from '../../core/learning/tally.ts';
import { reviewerOf } from '../../core/run/fold-debt.ts';
import { effectOf } from '../feedback/effect.ts';
import { otherRunsOf } from '../feedback/history.ts';
import { describeGiven, givenJson } from '../feedback/print.ts';
import type { Given } from '../feedback/print.ts';
import { refused, runsAt } from '../runs/runs.ts';
import type { Order, WhereOptions } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';

export interface FeedbackOptions extends WhereOptions, OutputOptions {
  note?: string;
  repeated?: boolean;
  undo?: boolean;
}

/** Records a person's judgement of a step, and says what it crossed. It never carries a run on. */
export async function feedback(
  name: string,
  step: string,
  event: EventKind,
  options: FeedbackOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  const { note, repeated, undo } = options;
  const runs = await runsAt(options, terminal);
  const view = await RunView.of(await runs.find(name), terminal.signal);
  const { run, stored } = view;
  // The other runs are read first, so that no fault in reading them can hide that the event was recorded.
  const judged = run.steps.get(step)?.step;
  const subject = judged && (isDebtKind(event) ? judged.spec.agent : reviewerOf(judged));
  const others = subject === undefined ? [] : await otherRunsOf(subject, stored.name, runs, terminal);
  await view.readOn();
  const before = scoresOf(stored.name, run);
  const [askedAt, latest] = [run.tally.asked.debt, latestEvent(run.tally, step, event)];

  const order: Order = { action: 'Feedback', step, event, note: note?.trim() || undefined, repeated, undo };
  const { refusal } = await stored.send(order, terminal.signal);
  if (refusal !== undefined) throw refused(stored, order, refusal);
  await view.readOn();

  const given: Given = { view, step, event, undone: undo === true };
  if (!view.status) {
    given.record = undo ? latest : latestEvent(run.tally, step, event);
    given.effect = effectOf({ event, subject, before, after: scoresOf(stored.name, run), askedAt, others });
  }
  if (options.output === 'json') printJson(terminal, givenJson(given));
  else terminal.stdout.write(describeGiven(given));
  return exit.success;
}
