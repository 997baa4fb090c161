import type { V1Job, V1ResourceRequirements, V1Volume } from '@kubernetes/client-node';
import { partConfigMapName } from '../../core/catalog/config-maps.ts';
import { partsFor } from '../../core/catalog/pin.ts';
import { WORKER_SETTINGS } from '../../core/run/worker-settings.ts';
import type { RunRef, WorkerSettings } from '../../core/run/worker-settings.ts';
import { annotations, AUDIENCE, jobName, labels, ownedBy, runLabels } from '../kubernetes/names.ts';
import type { Order } from './launcher.ts';

/** What an install gives every worker. */
export interface WorkerTemplate {
  image: string;
  pullPolicy: string;
  pullSecrets: string[];
  resources: V1ResourceRequirements;
  controller: WorkerSettings['controller'];
}

export const WORKER_CONTAINER = 'worker';

const CATALOG_DIR = '/var/run/skillwave/catalog';
const IDENTITY_DIR = '/var/run/skillwave/identity';

/** One attempt's Job. It holds ids and digests: the task comes over gRPC, and skill text from the mounted parts. */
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
      [annotations.stepSpec]: JSON.stringify(step.spec),
      [annotations.attempt]: String(attempt),
    },
  };
  const settings: WorkerSettings = {
    run,
    worker,
    controller: template.controller,
    token: { file: `${IDENTITY_DIR}/token` },
  };
  return {
    metadata: { name: jobName(run, worker), ownerReferences: ownedBy(run), ...metadata },
    spec: {
      backoffLimit: 0,
      template: {
        metadata,
        spec: {
          restartPolicy: 'Never',
          automountServiceAccountToken: false,
          enableServiceLinks: false,
          terminationGracePeriodSeconds: 5,
          imagePullSecrets: template.pullSecrets.map((name) => ({ name })),
          securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
          containers: [
            {
              name: WORKER_CONTAINER,
              image: order.image ?? template.image,
              imagePullPolicy: template.pullPolicy,
              command: ['node', '/app/dist/worker.js'],
              envFrom: [{ secretRef: { name: 'skillwave-env', optional: true } }],
              env: [
                { name: WORKER_SETTINGS, value: JSON.stringify(settings) },
                { name: 'SKILLWAVE_CATALOG_DIR', value: CATALOG_DIR },
              ],
              resources: template.resources,
              terminationMessagePolicy: 'FallbackToLogsOnError',
              securityContext: {
                allowPrivilegeEscalation: false,
                readOnlyRootFilesystem: true,
                capabilities: { drop: ['ALL'] },
              },
              volumeMounts: [
                { name: 'catalog', mountPath: CATALOG_DIR, readOnly: true },
                { name: 'identity', mountPath: IDENTITY_DIR, readOnly: true },
              ],
            },
          ],
          volumes: volumesFor(order),
        },
      },
    },
  };
}

function volumesFor({ step: { spec, work }, pin }: Order): V1Volume[] {
  const parts = partsFor(pin, work.kind === 'plan' ? 'bodies' : [...spec.skills, ...spec.skillsOnDemand]);
  const token = { path: 'token', audience: AUDIENCE, expirationSeconds: 3600 };
  return [
    {
      name: 'catalog',
      projected: { sources: parts.map((part) => ({ configMap: { name: partConfigMapName(part, 'snapshot') } })) },
    },
    { name: 'identity', projected: { sources: [{ serviceAccountToken: token }] } },
  ];
}
