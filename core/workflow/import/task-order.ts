import type { FieldPath } from '../../input/document.ts';
import { formatBytes, limits } from '../../limits.ts';
import type { Findings } from '../findings.ts';

/** What decides when a task of an oh-my-agent plan starts. */
export interface Ordered {
  id: string;
  /** As written, so `all prior` may be among them. */
  dependencies: string[];
  tier?: number;
  at: FieldPath;
}

const ALL_PRIOR = /^all[\s_-]+prior$/i;

/**
 * Each task's dependencies: its own, and then the tasks of the tier below its own.
 * Unknown ids and cycles are left as they are, for the graph's checks. Throws an `InputError` past the size limit.
 */
export function orderTasks(tasks: readonly Ordered[], findings: Findings): string[][] {
  let bytes = 0;
  // `all prior` and tiers grow with the square of the tasks, so the limit is kept while they are spelled out.
  const counted = (ids: string[], { id, at }: Ordered): string[] => {
    bytes += ids.reduce((sum, each) => sum + each.length + 1, 0);
    if (bytes <= limits.workflowBytes) return ids;
    const limit = formatBytes(limits.workflowBytes);
    const message = `at the task "${id}", the dependencies that tiers and "all prior" stand for pass the limit of ${limit} a workflow.`;
    findings.error(at, `${message} Name each task's own dependencies, or split the plan.`);
    findings.settle();
    return [];
  };
  const spelled = tasks.map((task, index) => {
    const named = task.dependencies.filter((id) => !ALL_PRIOR.test(id));
    const prior = named.length < task.dependencies.length ? tasks.slice(0, index).map(({ id }) => id) : [];
    return { ...task, dependencies: counted([...named, ...prior], task) };
  });
  const tiers = tiersOf(spelled, findings);
  const below = new Map(tiers.flatMap((tier, index) => tier.map((id) => [id, tiers[index - 1] ?? []] as const)));
  return spelled.map((task) => [...new Set([...task.dependencies, ...counted(below.get(task.id) ?? [], task)])]);
}

/** The ids of each tier, lowest first. A task that waits for a higher tier can't finish before it, and so joins it. */
function tiersOf(tasks: readonly Ordered[], findings: Findings): string[][] {
  const dependants = new Map(tasks.map(({ id }): [string, Ordered[]] => [id, []]));
  for (const task of tasks) for (const id of task.dependencies) dependants.get(id)?.push(task);
  const tiered = tasks.flatMap(({ tier, ...task }) => (tier === undefined ? [] : [{ ...task, tier }]));

  const unordered = tasks.filter(({ tier, dependencies }) => tier === undefined && dependencies.length === 0);
  for (const { id, at } of tiered.length > 0 ? unordered : []) {
    const message = `the task "${id}" has no whole number for a priority, as others have, so it starts at once and no tier waits for it.`;
    findings.warn([...at, 'priority'], `${message} Give it one, to put it in a tier.`);
  }
  const reached = new Map<string, number>();
  for (const highest of tiered.toSorted((a, b) => b.tier - a.tier)) {
    const pending: Ordered[] = [highest];
    for (const { id, tier, at } of pending) {
      if (reached.has(id)) continue;
      reached.set(id, highest.tier);
      for (const dependant of dependants.get(id) ?? []) pending.push(dependant);
      if (tier === undefined || tier === highest.tier) continue;
      const message = `the task "${id}" has priority ${tier} but waits for "${highest.id}", which has ${highest.tier}, so it runs in tier ${highest.tier}.`;
      findings.warn([...at, 'priority'], `${message} Change the priority or the dependency.`);
    }
  }
  const numbers = [...new Set(tiered.map(({ id }) => reached.get(id) ?? 0))].sort((a, b) => a - b);
  const members = new Map(numbers.map((tier): [number, string[]] => [tier, []]));
  for (const { id } of tiered) members.get(reached.get(id) ?? 0)?.push(id);
  return [...members.values()];
}
