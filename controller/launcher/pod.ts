import type {
  V1Container,
  V1EnvVar,
  V1PodSecurityContext,
  V1PodSpec,
  V1ResourceRequirements,
  V1Volume,
  V1VolumeMount,
} from '@kubernetes/client-node';
import { partConfigMapName } from '../../core/catalog/config-maps.ts';
import { partsFor } from '../../core/catalog/pin.ts';
import { WORKER_SETTINGS } from '../../core/run/worker-settings.ts';
import type { RunRef, WorkerSettings } from '../../core/run/worker-settings.ts';
import { AUDIENCE } from '../kubernetes/names.ts';
import { needsFolders } from './launcher.ts';
import type { Order } from './launcher.ts';
import { container, IMAGE_USER, mount, SOCKET, WORK_DIR } from './pod-parts.ts';
import type { Profiles } from './profile.ts';
import { withToolContainer } from './tool-container.ts';

/** What an install gives every worker. */
export interface WorkerTemplate {
  image: string;
  pullPolicy: string;
  pullSecrets: string[];
  resources: V1ResourceRequirements;
  toolResources: V1ResourceRequirements;
  podLabels?: Record<string, string>;
  podAnnotations?: Record<string, string>;
  /** `none` leaves the user to admission. `auto`, the default, names one only beside an image of the step's own. */
  runAsUser?: number | 'auto' | 'none';
  profiles: Profiles;
  controller: WorkerSettings['controller'];
}

const ENV_SECRET = 'skillwave-env';
const CATALOG_DIR = '/var/run/skillwave/catalog';
const IDENTITY_DIR = '/var/run/skillwave/identity';
const SECRETS_DIR = '/var/run/skillwave/secrets';
const PRIVATE_DIR = '/tmp';

/** A volume of the worker's container, and the variable that tells the worker of it. */
interface Attachment {
  volume: V1Volume;
  mount: V1VolumeMount;
  env?: V1EnvVar;
}

/** One attempt's pod. It holds ids and digests: the task comes over gRPC, and skill text from the mounted parts. */
export function podFor(run: RunRef, order: Order, template: WorkerTemplate): V1PodSpec {
  const { step, worker } = order;
  const image = order.image ?? template.image;
  const profile = step?.profile === undefined ? undefined : template.profiles.get(step.profile);
  const { namespaces: _, volumes: __, volumeMounts: ___, ...placement } = profile ?? {};
  const settings: WorkerSettings = {
    run,
    worker,
    controller: template.controller,
    token: { file: `${IDENTITY_DIR}/token` },
    hasAgent: !step || step.spec.agent !== undefined,
    awaits: step?.toolContainer && SOCKET,
  };
  const attachments = [catalog(order), identity(), ...secrets(order), ...(needsFolders(order) ? folders() : [])];
  const workerContainer: V1Container = container({
    name: 'worker',
    image,
    imagePullPolicy: template.pullPolicy,
    command: ['node', '/app/dist/worker.js'],
    envFrom: [{ secretRef: { name: ENV_SECRET, optional: true } }],
    env: [
      { name: WORKER_SETTINGS, value: JSON.stringify(settings) },
      { name: 'SKILLWAVE_SECRETS_DIR', value: SECRETS_DIR },
      // Always set, so that no value in the Secret can have commands run beside the model's key.
      { name: 'SKILLWAVE_RUNNER', value: 'socket' },
      ...attachments.flatMap(({ env }) => env ?? []),
    ],
    resources: template.resources,
    volumeMounts: attachments.map((each) => each.mount),
  });
  const pod: V1PodSpec = {
    ...placement,
    restartPolicy: 'Never',
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: 5,
    imagePullSecrets: template.pullSecrets.map((name) => ({ name })),
    securityContext: { runAsNonRoot: true, ...podUser(order, template), seccompProfile: { type: 'RuntimeDefault' } },
    containers: [workerContainer],
    volumes: attachments.map(({ volume }) => volume),
  };
  const wanted = step?.toolContainer;
  return wanted
    ? withToolContainer(pod, {
        wanted,
        profile,
        image,
        pullPolicy: template.pullPolicy,
        resources: template.toolResources,
      })
    : pod;
}

/** The containers of a pod must share one user, so that each can change the files of another. */
function podUser({ step }: Order, { runAsUser = 'auto' }: WorkerTemplate): V1PodSecurityContext {
  if (typeof runAsUser === 'number') return { runAsUser };
  const foreign = step?.toolContainer?.image !== undefined;
  return runAsUser === 'auto' && foreign ? { runAsUser: IMAGE_USER, runAsGroup: IMAGE_USER } : {};
}

function catalog({ step, pin }: Order): Attachment {
  const skills = step && (step.work.kind === 'plan' ? 'bodies' : [...step.spec.skills, ...step.spec.skillsOnDemand]);
  const parts = skills ? partsFor(pin, skills) : pin.parts;
  const sources = parts.map((part) => ({ configMap: { name: partConfigMapName(part, 'snapshot') } }));
  return {
    volume: { name: 'catalog', projected: { sources } },
    mount: mount('catalog', CATALOG_DIR, 'read'),
    env: { name: 'SKILLWAVE_CATALOG_DIR', value: CATALOG_DIR },
  };
}

function identity(): Attachment {
  const serviceAccountToken = { path: 'token', audience: AUDIENCE, expirationSeconds: 3600 };
  return {
    volume: { name: 'identity', projected: { sources: [{ serviceAccountToken }] } },
    mount: mount('identity', IDENTITY_DIR, 'read'),
  };
}

/** Each is optional, so that the worker can say which one is missing, where the kubelet would only wait. */
function secrets({ step, workspace }: Order): Attachment[] {
  const names = new Set([ENV_SECRET, ...(step?.toolContainer?.secrets ?? []), workspace?.git?.secret ?? ENV_SECRET]);
  return [...names].map((secretName, index) => ({
    volume: { name: `secret-${index}`, secret: { secretName, optional: true } },
    mount: mount(`secret-${index}`, `${SECRETS_DIR}/${secretName}`, 'read'),
  }));
}

function folders(): Attachment[] {
  return Object.entries({ work: WORK_DIR, private: PRIVATE_DIR }).map(([name, path]) => ({
    volume: { name, emptyDir: {} },
    mount: mount(name, path, 'write'),
    env: { name: `SKILLWAVE_${name.toUpperCase()}_DIR`, value: path },
  }));
}
