import type { FieldPath } from '../../input/document.ts';
import { isFields } from '../../input/fields.ts';
import type { Findings } from '../findings.ts';
import type { WorkflowStep } from '../manifest.ts';

/** An inline agent of a workflow YAML. */
export interface Member {
  id: string;
  /** As written. */
  entry: unknown;
  at: FieldPath;
}

const PROCESS = ['workflow', 'process'];

/** Python's YAML reads `yes` and `on` as true, and `no` and `off` as false. Here they arrive as text. */
function mayDelegate({ entry, at }: Member, findings: Findings): boolean {
  const value = (isFields(entry) ? entry.allow_delegation : undefined) ?? false;
  const word = typeof value === 'object' ? '' : `${value as string | number | boolean}`.trim();
  if (/^(true|yes|on|1)$/i.test(word)) return true;
  if (!/^(false|no|off|0)$/i.test(word)) {
    findings.error([...at, 'allow_delegation'], 'allow_delegation must be true or false.');
  }
  return false;
}

/** The steps under a `process`. A hierarchical one in which nobody could delegate is refused, and never run flat. */
export function underProcess(
  written: string | null | undefined,
  steps: WorkflowStep[],
  members: readonly Member[],
  findings: Findings,
): WorkflowStep[] {
  const process = written?.trim().toLowerCase() ?? 'sequential';
  const managers = members.filter((member) => mayDelegate(member, findings));
  if (process === 'hierarchical') return withDelegation(steps, members, managers, findings);
  if (process !== 'sequential') {
    findings.error(PROCESS, `the process "${process}" is unknown. Use "sequential" or "hierarchical".`);
  }
  for (const { id, at } of managers) {
    const message = `allow_delegation is ignored: agent "${id}" does its tasks itself. To let it delegate, set "process: hierarchical".`;
    findings.warn([...at, 'allow_delegation'], message, 'key');
  }
  return steps;
}

function withDelegation(
  steps: readonly WorkflowStep[],
  members: readonly Member[],
  managers: readonly Member[],
  findings: Findings,
): WorkflowStep[] {
  const ids = [...new Set(members.map(({ id }) => id))];
  const managing = new Set<string | undefined>(managers.map(({ id }) => id));
  if (!steps.some(({ agent }) => managing.has(agent))) {
    const mend = 'List that agent under agent_providers with "allow_delegation: true", or use "sequential".';
    findings.error(PROCESS, `a hierarchical process needs a task whose agent may delegate. ${mend}`);
  } else if (ids.length < 2) {
    const mend = 'Add the others under agent_providers, or use "sequential".';
    findings.error(PROCESS, `a hierarchical process needs agents to delegate to, and "${ids[0]}" is alone. ${mend}`);
  }
  return steps.map((step) =>
    managing.has(step.agent)
      ? { ...step, tools: ['delegate'], delegates: ids.filter((id) => id !== step.agent) }
      : step,
  );
}
