import { trackStore } from '../crashes/activity.ts';
import { writeAnnotation } from '../kubernetes/annotation.ts';
import { Collection } from '../kubernetes/collection.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import type { Replica } from '../reconcile/term.ts';
import { kubernetesStore } from '../store/kubernetes.ts';
import { TRACED } from './bookmark.ts';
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
  { api, storage, metrics, logger, clock, activity }: Replica,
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
    keep: (workflow, { commits, mark }) => writeAnnotation(api, workflow, [TRACED, commits, mark], signal),
    storeOf: (run) => trackStore(activity, run.uid, kubernetesStore(api, run, { depot: storage.depot ?? 'off' })),
  });
}
