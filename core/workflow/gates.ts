import { isOwn } from './doer.ts';
import type { Findings } from './findings.ts';
import type { Inheriting } from './graph.ts';
import { fillInputs } from './placeholders.ts';
import type { Step } from './step.ts';

/** What the engine decides about a step without a worker, but for its expressions. */
export function gatesOf(
  step: Inheriting,
  inputs: Readonly<Record<string, string>>,
  findings: Findings,
): Pick<Step, 'approval' | 'maxFailedItems' | 'onFailure'> {
  const { approval, forEach, maxFailedItems, onFailure = 'Fail' } = step;
  if (forEach === undefined && isOwn(step, 'maxFailedItems')) {
    const { field, owner } = step.origin('maxFailedItems');
    findings.error(field, `${owner} has maxFailedItems without forEach. Add a forEach, or remove it.`, 'key');
  }
  return {
    ...(approval !== undefined && { approval: fillInputs(approval.trim(), inputs) }),
    ...(forEach !== undefined && maxFailedItems && { maxFailedItems }),
    ...(onFailure !== 'Fail' && { onFailure }),
  };
}
