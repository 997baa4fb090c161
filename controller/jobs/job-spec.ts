import type {
  V1Container,
  V1EnvVar,
  V1Job,
  V1PodSecurityContext,
  V1PodSpec,
  V1ResourceRequirements,
  V1Volume,
  V1VolumeMount,
} from '@kubernetes/client-node';
import {
  annotationKeys,
  buildJobName,
  buildOwnerReferences,
  buildRunLabels,
  labelKeys,
  WORKER_TOKEN_AUDIENCE,
} from '../../core/api/labels.ts';
import { getKindInfo } from '../../core/api/step-kinds.ts';
import type { Step } from '../../core/api/step.ts';
import { partConfigMapName } from '../../core/catalog/pack/config-maps.ts';
import { listRequiredParts } from '../../core/catalog/pin.ts';
import { WORKER_SETTINGS, type RunRef, type WorkerSettings } from '../../core/run/worker-settings.ts';
import { needsFolders, type LaunchRequest } from '../../engine/launcher.ts';
import type { PodProfile, PodProfiles } from './profile.ts';

const ENV_SECRET = 'skillwave-env';
const CATALOG_DIR = '/var/run/skillwave/catalog';
const IDENTITY_DIR = '/var/run/skillwave/identity';
const SECRETS_DIR = '/var/run/skillwave/secrets';
const PRIVATE_DIR = '/tmp';
const RUNNER_DIR = '/skillwave/runner';
/** Where the worker and the tool container mount the `work` volume. */
const WORK_DIR = '/skillwave/work';
const RUNNER_SOCKET = `${WORK_DIR}/runner.sock`;

/** Node is started through its own dynamic loader, so it needs nothing from a custom image, not even libc. */
const COPIED_NODE = [`${RUNNER_DIR}/loader`, '--library-path', RUNNER_DIR, `${RUNNER_DIR}/node`];
const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';
export const TOOL_CONTAINER = 'tools';

/** The UID and GID of the Skillwave image. */
export const IMAGE_USER = 1000;

const COPY_RESOURCES = { requests: { cpu: '50m', memory: '32Mi' }, limits: { cpu: '1', memory: '256Mi' } };

/** The volume that Kubernetes would mount in every container if automountServiceAccountToken were on. */
const API_ACCESS_VOLUME: V1Volume = {
  name: 'api-access',
  projected: {
    sources: [
      { serviceAccountToken: { path: 'token', expirationSeconds: 3600 } },
      { configMap: { name: 'kube-root-ca.crt' } },
      { downwardAPI: { items: [{ path: 'namespace', fieldRef: { fieldPath: 'metadata.namespace' } }] } },
    ],
  },
};

/** The install's settings for every worker pod. */
export interface WorkerPodTemplate {
  image: string;
  pullPolicy: string;
  pullSecrets: string[];
  resources: V1ResourceRequirements;
  toolResources: V1ResourceRequirements;
  podLabels?: Record<string, string>;
  podAnnotations?: Record<string, string>;
  /** `none` leaves the user to admission control. `auto`, the default, sets one only if the step has a custom image. */
  runAsUser?: number | 'auto' | 'none';
  profiles: PodProfiles;
  controller: WorkerSettings['controller'];
}

/** Builds one worker's Job. `backoffLimit` is 0, because the engine decides on retries. */
export function buildWorkerJob(run: RunRef, request: LaunchRequest, template: WorkerPodTemplate): V1Job {
  const { worker, step, attempt } = request;
  const metadata = {
    labels: {
      'app.kubernetes.io/name': 'skillwave',
      [labelKeys.component]: 'worker',
      ...buildRunLabels(run),
      [labelKeys.worker]: String(worker),
    },
    annotations: {
      [annotationKeys.workflow]: run.name,
      ...(step && { [annotationKeys.stepSpec]: JSON.stringify(step.spec), [annotationKeys.attempt]: String(attempt) }),
    },
  };
  const podMetadata = {
    labels: { ...template.podLabels, ...metadata.labels },
    annotations: { ...template.podAnnotations, ...metadata.annotations },
  };
  return {
    metadata: { name: buildJobName(run, worker), ownerReferences: buildOwnerReferences(run), ...metadata },
    spec: { backoffLimit: 0, template: { metadata: podMetadata, spec: buildWorkerPod(run, request, template) } },
  };
}

/** A volume of the worker container, with its mount and the variable that gives the worker its path. */
type Attachment = { volume: V1Volume; mount: V1VolumeMount; env?: V1EnvVar };

/** The pod holds only ids and digests: the task arrives over gRPC, and skill text comes from the mounted catalog. */
export function buildWorkerPod(run: RunRef, request: LaunchRequest, template: WorkerPodTemplate): V1PodSpec {
  const { step, worker } = request;
  const image = request.image ?? template.image;
  const profile = step?.profile === undefined ? undefined : template.profiles.get(step.profile);
  const { namespaces: _, volumes: __, volumeMounts: ___, ...placement } = profile ?? {};
  const settings: WorkerSettings = {
    run,
    worker,
    controller: template.controller,
    token: { file: `${IDENTITY_DIR}/token` },
    hasAgent: !step || step.spec.agent !== undefined,
    awaits: step?.toolContainer && RUNNER_SOCKET,
  };
  const attachments = [
    attachCatalog(request),
    attachIdentity(),
    ...attachSecrets(request),
    ...(needsFolders(request) ? attachDirectories() : []),
  ];
  const workerContainer: V1Container = buildContainer({
    name: 'worker',
    image,
    imagePullPolicy: template.pullPolicy,
    command: ['node', '/app/dist/worker.js'],
    envFrom: [{ secretRef: { name: ENV_SECRET, optional: true } }],
    env: [
      { name: WORKER_SETTINGS, value: JSON.stringify(settings) },
      { name: 'SKILLWAVE_SECRETS_DIR', value: SECRETS_DIR },
      // Always set, so that no value in the Secret can make commands run in the container that holds the model key.
      { name: 'SKILLWAVE_RUNNER', value: 'socket' },
      ...attachments.flatMap(({ env }) => env ?? []),
    ],
    resources: template.resources,
    volumeMounts: attachments.map((each) => each.mount),
  });
  const user = buildPodUser(request, template);
  const pod: V1PodSpec = {
    ...placement,
    restartPolicy: 'Never',
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: 5,
    imagePullSecrets: template.pullSecrets.map((name) => ({ name })),
    securityContext: { runAsNonRoot: true, ...user, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [workerContainer],
    volumes: attachments.map(({ volume }) => volume),
  };
  return step?.toolContainer ? withTools(pod, step.toolContainer, { ...template, image }, profile) : pod;
}

/** The containers of a pod must share one user, so that each can modify the other's files. */
function buildPodUser({ step }: LaunchRequest, { runAsUser = 'auto' }: WorkerPodTemplate): V1PodSecurityContext {
  if (typeof runAsUser === 'number') return { runAsUser };
  const hasCustomImage = step?.toolContainer?.image !== undefined;
  return runAsUser === 'auto' && hasCustomImage ? { runAsUser: IMAGE_USER, runAsGroup: IMAGE_USER } : {};
}

function attachCatalog({ step, pin }: LaunchRequest): Attachment {
  const skills =
    step && (getKindInfo(step).readsWholeCatalog ? 'bodies' : [...step.spec.skills, ...step.spec.skillsOnDemand]);
  const parts = skills ? listRequiredParts(pin, skills) : pin.parts;
  const sources = parts.map((part) => ({ configMap: { name: partConfigMapName(part, 'snapshot') } }));
  return {
    volume: { name: 'catalog', projected: { sources } },
    mount: buildMount('catalog', CATALOG_DIR, 'read'),
    env: { name: 'SKILLWAVE_CATALOG_DIR', value: CATALOG_DIR },
  };
}

function attachIdentity(): Attachment {
  const serviceAccountToken = { path: 'token', audience: WORKER_TOKEN_AUDIENCE, expirationSeconds: 3600 };
  return {
    volume: { name: 'identity', projected: { sources: [{ serviceAccountToken }] } },
    mount: buildMount('identity', IDENTITY_DIR, 'read'),
  };
}

/** The Secrets are optional so that the worker can report a missing one. The kubelet would only wait. */
function attachSecrets({ step, workspace }: LaunchRequest): Attachment[] {
  const names = new Set([ENV_SECRET, ...(step?.toolContainer?.secrets ?? []), workspace?.git?.secret ?? ENV_SECRET]);
  return [...names].map((secretName, index) => ({
    volume: { name: `secret-${index}`, secret: { secretName, optional: true } },
    mount: buildMount(`secret-${index}`, `${SECRETS_DIR}/${secretName}`, 'read'),
  }));
}

function attachDirectories(): Attachment[] {
  return Object.entries({ work: WORK_DIR, private: PRIVATE_DIR }).map(([name, path]) => ({
    volume: { name, emptyDir: {} },
    mount: buildMount(name, path, 'write'),
    env: { name: `SKILLWAVE_${name.toUpperCase()}_DIR`, value: path },
  }));
}

type Tools = NonNullable<Step['toolContainer']>;

/** Adds the container for commands. It shares one directory with the worker, and no variable, token or process. */
function withTools(pod: V1PodSpec, requested: Tools, template: WorkerPodTemplate, profile?: PodProfile): V1PodSpec {
  const { image, pullPolicy, toolResources } = template;
  const hasCustomImage = requested.image !== undefined;
  const hasServiceAccount = profile?.serviceAccountName !== undefined;
  // Node can't reap orphaned processes, so tini is PID 1 in either image.
  const tools = buildContainer({
    name: TOOL_CONTAINER,
    ...(hasCustomImage
      ? {
          image: requested.image,
          // The Kubernetes default would pull `latest` at every step, and fail if there is no registry.
          imagePullPolicy: pullPolicy === 'Always' ? pullPolicy : 'IfNotPresent',
          command: [`${RUNNER_DIR}/init`, '--', ...COPIED_NODE, `${RUNNER_DIR}/runner.mjs`, RUNNER_SOCKET],
        }
      : { image, imagePullPolicy: pullPolicy, command: ['tini', '--', 'node', '/app/dist/runner.js', RUNNER_SOCKET] }),
    // The worker passes it the step's Secrets with each command.
    env: [{ name: 'HOME', value: '/tmp' }],
    resources: mergeResources(toolResources, requested.resources),
    volumeMounts: [
      buildMount('work', WORK_DIR, 'write'),
      buildMount('tools-tmp', '/tmp', 'write'),
      ...(hasCustomImage ? [buildMount('runner', RUNNER_DIR, 'read')] : []),
      ...(hasServiceAccount ? [buildMount(API_ACCESS_VOLUME.name, SERVICE_ACCOUNT_DIR, 'read')] : []),
      ...(profile?.volumeMounts ?? []),
    ],
  });
  const copy = buildContainer({
    name: 'copy-runner',
    image,
    imagePullPolicy: pullPolicy,
    command: ['/app/copy-runner', RUNNER_DIR],
    resources: COPY_RESOURCES,
    volumeMounts: [buildMount('runner', RUNNER_DIR, 'write')],
  });
  return {
    ...pod,
    initContainers: hasCustomImage ? [copy] : [],
    containers: [...pod.containers, tools],
    volumes: [
      ...(pod.volumes ?? []),
      { name: 'tools-tmp', emptyDir: {} },
      ...(hasCustomImage ? [{ name: 'runner', emptyDir: {} }] : []),
      ...(hasServiceAccount ? [API_ACCESS_VOLUME] : []),
      ...(profile?.volumes ?? []),
    ],
  };
}

/** A resource that the step names gets no defaults, so that a default limit never falls below the step's request. */
function mergeResources(defaults: V1ResourceRequirements, own: V1ResourceRequirements = {}): V1ResourceRequirements {
  const named = new Set(Object.keys({ ...own.requests, ...own.limits }));
  const rest = (amounts: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(amounts).filter(([name]) => !named.has(name)));
  const requests = { ...rest(defaults.requests), ...own.requests };
  return { requests, limits: { ...rest(defaults.limits), ...own.requests, ...own.limits } };
}

/** Builds a container that meets the restricted Pod Security Standard. */
export function buildContainer(fields: V1Container): V1Container {
  return {
    ...fields,
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  };
}

function buildMount(name: string, mountPath: string, access: 'read' | 'write'): V1VolumeMount {
  return { name, mountPath, readOnly: access === 'read' };
}
