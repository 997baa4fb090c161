import type { Rerun } from '../../core/run/reuse.ts';
import type { Logged } from '../runs/conversation.ts';
import type { StoredRun } from '../runs/runs.ts';
import type { Both } from './comparison.ts';

/** Whether this is the run that the rerun was made from, and not another that its name now finds. */
export function isOrigin({ name, uid }: StoredRun, rerun: Rerun): boolean {
  return name === rerun.of && uid === rerun.uid;
}

/** A warning where the earlier run only has the name of the later one's origin. */
export function onOrigin({ before, after }: Both<Logged>): string | false {
  const { stored } = before.view;
  const rerun = after.view.run.started?.rerun;
  if (stored.name !== rerun?.of || isOrigin(stored, rerun)) return false;
  return `${after.view.stored.name} was made from another run named ${stored.name}, which was deleted.`;
}
