import { Collection } from '../../controller/kubernetes/collection.ts';
import { kinds } from '../../controller/kubernetes/objects.ts';
import { moreKinds } from '../doctor/kinds.ts';
import type { ClusterRuns } from '../runs/cluster.ts';
import { LocalRuns } from '../runs/local.ts';
import { runsAt } from '../runs/runs.ts';
import type { Surroundings, WhereOptions } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import type { Position } from './line.ts';
import type { Offer } from './values.ts';

const offered = (names: Iterable<string>): Offer[] => [...names].map((value) => ({ value }));

async function clusterAt({ options }: Position, surroundings: Surroundings): Promise<ClusterRuns> {
  return (await import('../runs/cluster.ts')).ClusterRuns.connect(options as WhereOptions, surroundings);
}

/** `--local` often comes last on a line, so where there is no cluster to ask, this machine's runs are meant. */
function hereOrThere(position: Position, surroundings: Surroundings): ReturnType<typeof runsAt> {
  const where = position.options as WhereOptions;
  return runsAt(where, surroundings).catch((error: unknown) => {
    if ((where.namespace ?? where.context ?? where.kubeconfig) !== undefined) throw error;
    return new LocalRuns(surroundings);
  });
}

export async function runs(position: Position, surroundings: Surroundings): Promise<Offer[]> {
  const source = await hereOrThere(position, surroundings);
  // Listing this machine's runs with their phases would read every log.
  if (source instanceof LocalRuns) return offered((await source.all()).map(({ name }) => name));
  return (await source.list()).map(({ name, phase }) => ({ value: name, description: phase }));
}

/** Of the run or the workflow file that the line names first. */
export async function steps(position: Position, surroundings: Surroundings): Promise<Offer[]> {
  const [subject] = position.operands;
  if (subject === undefined || subject === '-') return [];
  if (position.command.registeredArguments[0]?.name() === 'file') {
    const { definition } = await (await import('../workflow-file.ts')).readWorkflowFile(subject, {});
    return offered((definition.spec.steps ?? []).map(({ id }) => id));
  }
  const stored = await (await hereOrThere(position, surroundings)).find(subject);
  const view = await RunView.of(stored, surroundings.signal);
  return view.summary().steps.map(({ id, phase }) => ({ value: id, description: phase }));
}

export async function contexts({ options }: Position, { env }: Surroundings): Promise<Offer[]> {
  const { readKubeconfig } = await import('../kubeconfig/files.ts');
  return offered(readKubeconfig((options as WhereOptions).kubeconfig, env).contexts.keys());
}

export async function namespaces(position: Position, surroundings: Surroundings): Promise<Offer[]> {
  const { api } = (await clusterAt(position, surroundings)).objects(kinds.workflows);
  const { items } = await new Collection(api, moreKinds.namespaces).list({ metadataOnly: true }, surroundings.signal);
  return offered(items.map(({ metadata }) => metadata.name));
}

export async function templates(position: Position, surroundings: Surroundings): Promise<Offer[]> {
  if (position.options.local) return [];
  return offered(await (await clusterAt(position, surroundings)).namesOf(kinds.templates));
}
