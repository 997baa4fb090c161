import type { V1Job } from '@kubernetes/client-node';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { annotations, jobName, labels, ownedBy, runLabels } from '../kubernetes/names.ts';
import type { Order } from './launcher.ts';
import { podFor } from './pod.ts';
import type { WorkerTemplate } from './pod.ts';

/** One attempt's Job. Kubernetes never tries it again: the engine decides that. */
export function jobFor(run: RunRef, order: Order, template: WorkerTemplate): V1Job {
  const { worker, step, attempt } = order;
  const metadata = {
    labels: {
      'app.kubernetes.io/name': 'skillwave',
      [labels.component]: 'worker',
      ...runLabels(run),
      [labels.worker]: String(worker),
    },
    annotations: {
      [annotations.workflow]: run.name,
      ...(step && { [annotations.stepSpec]: JSON.stringify(step.spec), [annotations.attempt]: String(attempt) }),
    },
  };
  const ofPod = {
    labels: { ...template.podLabels, ...metadata.labels },
    annotations: { ...template.podAnnotations, ...metadata.annotations },
  };
  return {
    metadata: { name: jobName(run, worker), ownerReferences: ownedBy(run), ...metadata },
    spec: { backoffLimit: 0, template: { metadata: ofPod, spec: podFor(run, order, template) } },
  };
}
