import { kinds } from '../../controller/kubernetes/objects.ts';
import type { Workflow } from '../../core/workflow/manifest.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import type { ClusterRuns } from './cluster.ts';
import { watchToEnd } from './report.ts';
import type { StoredRun } from './runs.ts';
import { RunView } from './view.ts';

/** Without a name, or where that is taken, the new run is named `stem` with a random ending. */
export async function createWorkflow(
  runs: ClusterRuns,
  { metadata: { name, ...metadata }, spec }: Pick<Workflow, 'metadata' | 'spec'>,
  stem: string,
  { signal, stderr }: Terminal,
): Promise<StoredRun> {
  runs.announce();
  const workflows = runs.objects(kinds.workflows);
  const create = (naming: object): ReturnType<typeof workflows.create> =>
    runs.explained(workflows.create({ metadata: { ...metadata, ...naming }, spec }, signal), 'skillwave-edit');
  const workflow =
    (name === undefined ? undefined : await create({ name })) ??
    (await create({ generateName: `${stem.slice(0, 50).replace(/[-.]+$/, '')}-` }));
  if (!workflow) throw new Error('the API server found no free name for the Workflow. Try again.');
  const stored = runs.stored(workflow);
  const renamed = name !== undefined && stored.name !== name ? `, as "${name}" is taken` : '';
  stderr.write(`Created Workflow ${runs.namespace}/${stored.name}${renamed}.\n`);
  return stored;
}

/** Ends a command that has created a Workflow. */
export async function reportCreated(
  stored: StoredRun,
  { namespace }: ClusterRuns,
  options: OutputOptions & { watch?: boolean },
  terminal: Terminal,
): Promise<ExitStatus> {
  if (options.watch) return watchToEnd(new RunView(stored, terminal.signal), options, terminal);
  if (options.output === 'json') printJson(terminal, { name: stored.name, namespace, phase: 'Pending' });
  else terminal.stdout.write(`${stored.name}\n`);
  return exit.success;
}
