import { formatBytes, limits } from '../../core/limits.ts';
import type { Entry } from '../../core/run/entry.ts';
import { stepOf } from '../../core/run/run.ts';
import type { Run } from '../../core/run/run.ts';
import { CHECKOUT_STEP, PATCH_STEP } from '../../core/workflow/step.ts';
import type { Caller, Command, Refusal, Report, Verdict } from './decision.ts';
import { failAttempt } from './retry.ts';

/** An attempt goes to the first pod that asks, so a second pod of the same Job gets nothing. */
export function admitHello(run: Run, { worker, instance }: Caller): Verdict {
  const live = run.live.get(worker);
  if (!live) return { refusal: whyNotLive(run, worker) };
  if (!live.assigned) return { entries: [{ kind: 'Assigned', step: live.step, attempt: live.number, instance }] };
  return live.assigned.instance === instance ? { entries: [] } : { refusal: 'NotOwner' };
}

/** A refusal writes nothing, so no fence would stop a deposed leader from dismissing its successor's workers. */
function whyNotLive({ workersLaunched }: Run, worker: number): Refusal {
  return worker > workersLaunched ? 'UnknownWorker' : 'Superseded';
}

/** Why this caller may not report on this attempt, if it may not. */
export function refusalOf(run: Run, caller: Caller, report: Report<unknown>): Refusal | undefined {
  const live = run.live.get(caller.worker);
  if (!live) return whyNotLive(run, caller.worker);
  const owns =
    live.assigned?.instance === caller.instance && live.step === report.step && live.number === report.attempt;
  return owns ? undefined : 'NotOwner';
}

/** A report that is committed already is accepted with no entry, so that it is acknowledged again. */
export function admitReport(run: Run, caller: Caller, report: Report, now: number): Verdict {
  const refusal = refusalOf(run, caller, report);
  if (refusal) return { refusal };
  const committed = run.live.get(caller.worker)?.sequence ?? 0;
  if (report.sequence <= committed) return { entries: [] };
  return report.sequence === committed + 1 ? { entries: [entryOf(run, report, now)] } : { refusal: 'OutOfOrder' };
}

function entryOf(run: Run, { step, attempt, sequence, warnings, content }: Report, now: number): Entry {
  switch (content.kind) {
    case 'checkpoint':
      return { kind: 'Checkpointed', step, attempt, sequence, body: content.text, usage: content.usage, warnings };
    case 'result':
      return {
        kind: 'Succeeded',
        step,
        attempt,
        output: content.text,
        changes: content.changes,
        skills: content.skills,
        warnings,
      };
    case 'failure':
      return { ...failAttempt(stepOf(run, step), content.failure, now), warnings };
  }
}

/** Turns a result past the limit into a failure, before any of it is stored. */
export function withinLimits(report: Report<string>): Report<string> {
  // The checkout's skills and the run's patch have limits of their own.
  const exempt = report.step === CHECKOUT_STEP || report.step === PATCH_STEP;
  const bytes = report.content.kind === 'result' && !exempt ? Buffer.byteLength(report.content.text) : 0;
  if (bytes <= limits.outputBytes) return report;
  const message = `the output has ${bytes} bytes, and the limit for an output is ${formatBytes(limits.outputBytes)}. Ask for less, or split the step.`;
  return { ...report, content: { kind: 'failure', failure: { reason: 'OutputTooLarge', message, retryable: false } } };
}

/** A command takes effect once, however often it is delivered. */
export function admitCommand(run: Run, { id, action }: Command): Entry[] {
  if (run.commands.has(id)) return [];
  const refusal = action === 'Cancel' ? whyNotCancel(run) : whyNotRetry(run);
  const commanded: Entry = { kind: 'Commanded', id, action, refusal };
  if (action !== 'Cancel' || refusal !== undefined) return [commanded];
  const cause = { reason: 'Cancelled', message: 'the run was cancelled' };
  return [commanded, { kind: 'Finished', phase: 'Cancelled', cause }];
}

function whyNotCancel({ finished }: Run): string | undefined {
  return finished && `the run has already ended as ${finished.phase}`;
}

export function whyNotRetry({ started, finished, failed }: Run): string | undefined {
  if (!started) return 'the run never started, so there is nothing to go on from; submit the Workflow anew';
  if (finished?.phase === 'Succeeded') return 'the run has succeeded, so there is nothing to retry';
  return finished || failed.size > 0 ? undefined : 'the run is still going, and no step has failed';
}
