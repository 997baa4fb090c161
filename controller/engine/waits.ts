import type { Command } from '../../core/run/entry.ts';
import type { StepState, WaitDecision } from '../../core/run/run.ts';

const DECIDED: Partial<Record<Command['action'], string>> = {
  Approve: 'approved',
  Reject: 'rejected',
  Answer: 'answered',
  Retry: 'retried',
};

const describe = ({ action, by }: WaitDecision): string => `${DECIDED[action]}${by ? ` by ${by}` : ''}`;

/**
 * Why an Approve, Reject or Answer is not for the step's current wait, if it is not. One that names no wait is taken
 * for the current one, unless it was made before that began, or repeats the step's latest decision.
 * No message quotes the question: a RunCommand's status is open to people who may not read a model's text.
 */
export function whyStale(
  state: StepState,
  { action, wait, note }: Omit<Command, 'id'>,
  createdBy = Infinity,
): string | undefined {
  const { decisions, waitCount, since } = state;
  const step = `step "${state.step.spec.id}"`;
  const current = state.wait?.number;
  const advice =
    current === undefined
      ? ''
      : `. The step is now at wait ${current}. See what it asks with "skillwave get", then reply with --wait ${current} ("wait: ${current}" in a RunCommand)`;
  if (wait !== undefined) {
    if (wait === current) return undefined;
    if (wait < 1 || wait > waitCount) return `${step} has had no wait ${wait}${advice}`;
    const decision = decisions.find((each) => each.wait === wait);
    return `wait ${wait} of ${step} ${decision ? `was already ${describe(decision)}` : 'is over'}${advice}`;
  }
  if (current === undefined || current === 1) return undefined;
  if (createdBy < since) return `the command was made before the current wait of ${step} began${advice}`;
  // A rejection ends the step, so it can only meet another wait after a person has retried the run.
  if (action === 'Reject') return undefined;
  const latest = decisions.at(-1);
  if (latest?.action !== action || (latest.note?.trim() ?? '') !== (note?.trim() ?? '')) return undefined;
  return `this names no wait, and repeats how wait ${latest.wait} of ${step} was ${describe(latest)}${advice}`;
}
