import { isOwn } from './doer.ts';
import type { Findings } from './findings.ts';
import type { Inheriting } from './graph.ts';
import { fillInputs, isOfItem, ITEM, placeholdersIn } from './placeholders.ts';
import type { Step } from './step.ts';

/** What the engine decides about a step without a worker, but for its expressions. */
export function gatesOf(
  step: Inheriting,
  inputs: Readonly<Record<string, string>>,
  findings: Findings,
): Pick<Step, 'approval' | 'maxFailedItems' | 'onFailure'> {
  const { approval, forEach, maxFailedItems, onFailure = 'Fail' } = step;
  if (forEach !== undefined) warnOfUnusedItem(step, findings);
  else if (isOwn(step, 'maxFailedItems')) {
    const { field, owner } = step.origin('maxFailedItems');
    findings.error(field, `${owner} has maxFailedItems without forEach. Add a forEach, or remove it.`, 'key');
  }
  return {
    ...(approval !== undefined && { approval: fillInputs(approval.trim(), inputs) }),
    ...(forEach !== undefined && maxFailedItems && { maxFailedItems }),
    ...(onFailure !== 'Fail' && { onFailure }),
  };
}

function warnOfUnusedItem(step: Inheriting, findings: Findings): void {
  const { id, run, description, expectedOutput = '', acceptance = [] } = step;
  if (run !== undefined || description === undefined) return;
  if ([description, expectedOutput, ...acceptance].flatMap(placeholdersIn).some(isOfItem)) return;
  const message = `step "${id}" has forEach, but its task never says {${ITEM}}. Put that where the item belongs.`;
  findings.warn(step.origin('description').field, message);
}
