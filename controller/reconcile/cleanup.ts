import pLimit from 'p-limit';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { Collection } from '../kubernetes/collection.ts';
import { keyOf, kinds } from '../kubernetes/objects.ts';
import { workerOf } from '../launcher/jobs.ts';
import { deleteLog } from '../store/kubernetes.ts';
import type { Term } from './term.ts';

/** Deletes the run's Jobs, with their pods, but for those of the workers that are still wanted. */
export async function removeJobs(
  term: Term,
  run: RunRef,
  wanted: (worker: number) => boolean = () => false,
): Promise<void> {
  const jobs = new Collection(term.api, kinds.jobs, run.namespace);
  const spent = term.mirrors.jobs
    .in(run.uid)
    .filter(
      (job) => job.metadata.namespace === run.namespace && !job.metadata.deletionTimestamp && !wanted(workerOf(job)),
    );
  await pLimit(8).map(spent, ({ metadata }) => jobs.delete(metadata.name, term.signal));
}

/** Deletes all that a deleted Workflow had. What this misses, the garbage collector finds by its owner. */
export async function purge(term: Term, run: RunRef): Promise<void> {
  const commands = new Collection(term.api, kinds.commands, run.namespace);
  await removeJobs(term, run);
  await deleteLog(term.api, run, term.signal);
  for (const { metadata, spec } of term.mirrors.commands.in(keyOf(run))) {
    if (spec.runUid === run.uid) await commands.delete(metadata.name, term.signal);
  }
  term.enqueueCollection(run.namespace);
}
