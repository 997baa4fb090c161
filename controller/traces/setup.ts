import { Collection } from '../kubernetes/collection.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import type { Replica } from '../reconcile/term.ts';
import { kubernetesStore } from '../store/kubernetes.ts';
import { writeBookmark } from './bookmark.ts';
import type { Receiver } from './sender.ts';
import { Tracer } from './tracer.ts';

export interface Tracing {
  receiver: Receiver;
  content: boolean;
}

/** Loads OpenTelemetry only where there are settings. */
export async function setUpTracing(
  settings: { endpoint: string; content: boolean } | undefined,
  install: { name: string; namespace: string },
): Promise<Tracing | undefined> {
  if (!settings) return undefined;
  const { otlpReceiver } = await import('./otlp.ts');
  return { receiver: otlpReceiver(settings.endpoint, install), content: settings.content };
}

/** The tracer of one term, on the cluster's Workflows and logs. */
export function tracerFor(
  { api, storage, metrics, logger, clock }: Replica,
  tracing: Tracing,
  watched: (key: string) => WorkflowObject | undefined,
  signal: AbortSignal,
): Tracer {
  const workflows = new Collection(api, kinds.workflows);
  return new Tracer({
    ...tracing,
    metrics,
    logger,
    clock,
    signal,
    watched,
    latest: ({ namespace, name }) => workflows.in(namespace).get(name, signal),
    keep: (workflow, bookmark) => writeBookmark(workflows, workflow, bookmark, signal),
    storeOf: (run) => kubernetesStore(api, run, { depot: storage.depot ?? 'off' }),
  });
}
