import type { Snapshot } from '../../core/catalog/pin.ts';
import type { Expansion, ExpansionSource } from '../driver/derive.ts';
import { finishExpansion, partsToExpand } from '../tasks/expand.ts';
import type { TaskOptions } from '../tasks/tasks.ts';
import type { Term } from './term.ts';

/** The steps that follow from a plan or from a workspace's skills, worked out by a task. */
export async function expandByTask(
  { tasks, snapshots }: Pick<Term, 'tasks' | 'snapshots'>,
  source: ExpansionSource,
  options: TaskOptions,
  pinning: (parts: string[]) => void,
): Promise<Expansion> {
  const parts = await snapshots.fetch(options.namespace, partsToExpand(source));
  const write = (snapshot: Snapshot): Promise<void> => {
    pinning(snapshot.pin.parts);
    return snapshots.write(options.namespace, snapshot);
  };
  return finishExpansion(source, tasks.run('expand', { source, parts }, options), write);
}
