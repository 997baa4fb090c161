import type { V1PodSpec, V1ResourceRequirements, V1Volume } from '@kubernetes/client-node';
import type { Step } from '../../core/workflow/step.ts';
import { container, mount, SOCKET, WORK_DIR } from './pod-parts.ts';
import type { Profile } from './profile.ts';

export interface ToolContainerOptions {
  wanted: NonNullable<Step['toolContainer']>;
  profile: Profile | undefined;
  /** The worker's, which also holds the runner. */
  image: string;
  pullPolicy: string;
  /** For a step that sets none. */
  resources: V1ResourceRequirements;
}

export const TOOL_CONTAINER = 'tools';

const RUNNER_DIR = '/skillwave/runner';

const COPY_RESOURCES = { requests: { cpu: '50m', memory: '32Mi' }, limits: { cpu: '1', memory: '256Mi' } };

/**
 * Adds the container in which commands run. It shares one folder with the worker and nothing else:
 * no variable, token or process. The worker hands it the step's Secrets with each command.
 */
export function withToolContainer(
  pod: V1PodSpec,
  { wanted, profile, image, pullPolicy, resources }: ToolContainerOptions,
): V1PodSpec {
  const foreign = wanted.image !== undefined;
  const ownAccount = profile?.serviceAccountName !== undefined;
  const tools = container({
    name: TOOL_CONTAINER,
    // Node, started by its own loader, needs nothing of the image: not even a libc.
    // It can't reap the orphans of commands, so process 1 is tini.
    ...(foreign
      ? {
          image: wanted.image,
          // Kubernetes' default would ask a registry for `latest` at every step, and fail where there is none.
          imagePullPolicy: pullPolicy === 'Always' ? pullPolicy : 'IfNotPresent',
          command: [
            `${RUNNER_DIR}/init`,
            '--',
            `${RUNNER_DIR}/loader`,
            '--library-path',
            RUNNER_DIR,
            `${RUNNER_DIR}/node`,
            `${RUNNER_DIR}/runner.mjs`,
            SOCKET,
          ],
        }
      : { image, imagePullPolicy: pullPolicy, command: ['tini', '--', 'node', '/app/dist/runner.js', SOCKET] }),
    env: [{ name: 'HOME', value: '/tmp' }],
    resources: overlaid(resources, wanted.resources),
    volumeMounts: [
      mount('work', WORK_DIR, 'write'),
      mount('tools-tmp', '/tmp', 'write'),
      ...(foreign ? [mount('runner', RUNNER_DIR, 'read')] : []),
      ...(ownAccount ? [mount(apiAccess.name, '/var/run/secrets/kubernetes.io/serviceaccount', 'read')] : []),
      ...(profile?.volumeMounts ?? []),
    ],
  });
  const copy = container({
    name: 'copy-runner',
    image,
    imagePullPolicy: pullPolicy,
    command: ['/app/copy-runner', RUNNER_DIR],
    resources: COPY_RESOURCES,
    volumeMounts: [mount('runner', RUNNER_DIR, 'write')],
  });
  return {
    ...pod,
    initContainers: foreign ? [copy] : [],
    containers: [...pod.containers, tools],
    volumes: [
      ...(pod.volumes ?? []),
      { name: 'tools-tmp', emptyDir: {} },
      ...(foreign ? [{ name: 'runner', emptyDir: {} }] : []),
      ...(ownAccount ? [apiAccess] : []),
      ...(profile?.volumes ?? []),
    ],
  };
}

/** A resource that the step names is the step's alone, so that a default limit never falls below its request. */
function overlaid(defaults: V1ResourceRequirements, own: V1ResourceRequirements = {}): V1ResourceRequirements {
  const named = new Set(Object.keys({ ...own.requests, ...own.limits }));
  const rest = (amounts: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(amounts).filter(([name]) => !named.has(name)));
  return {
    requests: { ...rest(defaults.requests), ...own.requests },
    limits: { ...rest(defaults.limits), ...own.requests, ...own.limits },
  };
}

/** What Kubernetes would mount in every container, were automount on. */
const apiAccess: V1Volume = {
  name: 'api-access',
  projected: {
    sources: [
      { serviceAccountToken: { path: 'token', expirationSeconds: 3600 } },
      { configMap: { name: 'kube-root-ca.crt' } },
      { downwardAPI: { items: [{ path: 'namespace', fieldRef: { fieldPath: 'metadata.namespace' } }] } },
    ],
  },
};
