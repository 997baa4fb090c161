// Completes names that must be looked up. Each lookup loads only what it needs.
import type { Io } from '../../client/io.ts';
import { LocalRuns } from '../../client/local/runs.ts';
import { RunReader } from '../../client/runs/reader.ts';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import { connectCluster, openRuns } from '../connect/runs.ts';
import type { Completion, CompletionPosition } from './complete.ts';

const toCompletions = (names: Iterable<string>): Completion[] => [...names].map((value) => ({ value }));

/** Falls back to local runs when no cluster is configured, because `--local` is often typed last. */
function openRunsOrLocal(position: CompletionPosition, io: Io): ReturnType<typeof openRuns> {
  const where = position.options as LocationOptions;
  return openRuns(where, io).catch((error: unknown) => {
    if ((where.namespace ?? where.context ?? where.kubeconfig) !== undefined) throw error;
    return new LocalRuns(io);
  });
}

export async function completeRuns(position: CompletionPosition, io: Io): Promise<Completion[]> {
  const source = await openRunsOrLocal(position, io);
  // Listing local runs with their phases would read every log.
  if (source instanceof LocalRuns) return toCompletions((await source.all()).map(({ name }) => name));
  return (await source.list()).map(({ name, phase }) => ({ value: name, description: phase }));
}

/** Completes the steps of the run or workflow file that is the first operand. */
export async function completeSteps(position: CompletionPosition, io: Io): Promise<Completion[]> {
  const [subject] = position.operands;
  if (subject === undefined || subject === '-') return [];
  if (position.command.registeredArguments[0]?.name() === 'file') {
    const { definition } = await (await import('../input/workflow.ts')).readWorkflowFile(subject, {});
    return toCompletions((definition.spec.steps ?? []).map(({ id }) => id));
  }
  const stored = await (await openRunsOrLocal(position, io)).find(subject);
  const reader = await RunReader.open(stored, io.signal);
  return reader.view().steps.map(({ id, phase }) => ({ value: id, description: phase }));
}

export async function completeContexts({ options }: CompletionPosition, { env }: Io): Promise<Completion[]> {
  const { readKubeconfig } = await import('../../client/cluster/kubeconfig.ts');
  return toCompletions(readKubeconfig((options as LocationOptions).kubeconfig, env).contexts.keys());
}

export async function completeNamespaces(position: CompletionPosition, io: Io): Promise<Completion[]> {
  const { builtinKinds } = await import('../../kube/objects.ts');
  const { ResourceClient } = await import('../../kube/resource-client.ts');
  const { api } = await connectCluster(position.options as LocationOptions, io);
  const { items } = await new ResourceClient(api, builtinKinds.namespaces).list({ metadataOnly: true }, io.signal);
  return toCompletions(items.map(({ metadata }) => metadata.name));
}

export async function completeTemplates(position: CompletionPosition, io: Io): Promise<Completion[]> {
  if (position.options.local) return [];
  const { customKinds } = await import('../../core/api/crds/kinds.ts');
  const cluster = await connectCluster(position.options as LocationOptions, io);
  return toCompletions(await cluster.listNames(customKinds.templates));
}
