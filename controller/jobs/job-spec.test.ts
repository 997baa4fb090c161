import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import { describe, expect, it } from 'vitest';
import type { Step } from '../../core/api/step.ts';
import type { LaunchRequest } from '../../engine/launcher.ts';
import { started, step } from '../../tests/support/run.ts';
import { buildWorkerPod, type WorkerPodTemplate } from './job-spec.ts';

const template: WorkerPodTemplate = {
  image: 'skillwave:1',
  pullPolicy: 'IfNotPresent',
  pullSecrets: [],
  resources: { limits: { memory: '512Mi' } },
  toolResources: { requests: { cpu: '50m', memory: '128Mi' }, limits: { cpu: '2', memory: '2Gi' } },
  profiles: new Map([
    ['placed', { namespaces: ['*'], nodeSelector: { pool: 'agents' }, runtimeClassName: 'gvisor' }],
    [
      'deploy',
      {
        namespaces: ['*'],
        serviceAccountName: 'deployer',
        volumes: [{ name: 'cache', emptyDir: {} }],
        volumeMounts: [{ name: 'cache', mountPath: '/cache' }],
      },
    ],
  ]),
  controller: { address: 'controller:7443', serverName: 'controller', ca: 'CA' },
};

function buildPod(fields: Partial<Step>, rest: Partial<LaunchRequest> = {}) {
  const order = { worker: 1, step: step('a', fields), attempt: 1, pin: started([]).pin, sighted() {}, ...rest };
  return buildWorkerPod({ namespace: 'team', name: 'run', uid: 'uid' }, order, template);
}

const withTools = (wanted: Partial<Step['toolContainer']> = {}) => ({
  toolContainer: { secrets: [], modelShell: false, ...wanted },
});
const paths = (container?: V1Container) => container?.volumeMounts?.map(({ mountPath }) => mountPath);
const mounted = (container?: V1Container) => container?.volumeMounts?.map(({ name }) => name) ?? [];
const listSecrets = (pod: V1PodSpec) => pod.volumes?.flatMap(({ secret }) => secret?.secretName ?? []);

it('gives a step that runs no command one container, with no writable volume', () => {
  const pod = buildPod({});
  expect(pod.containers.map(({ name }) => name)).toEqual(['worker']);
  expect(pod.initContainers).toBeUndefined();
  expect(pod.containers[0]?.volumeMounts?.filter(({ readOnly }) => !readOnly)).toEqual([]);
});

describe('the tool container', () => {
  it('shares the work directory with the worker, and no Secret, token, variable or process', () => {
    const workspace = { git: { url: 'https://example.com/project', secret: 'skillwave-env-git' } };
    const pod = buildPod(withTools({ secrets: ['skillwave-env-own'] }), { workspace });
    const [worker, tools] = pod.containers;
    expect(listSecrets(pod)).toEqual(['skillwave-env', 'skillwave-env-own', 'skillwave-env-git']);
    expect(mounted(tools).filter((name) => mounted(worker).includes(name))).toEqual(['work']);
    expect(paths(tools)).toEqual(['/skillwave/work', '/tmp']);
    expect(tools?.env?.map(({ name }) => name)).toEqual(['HOME']);
    expect(tools?.envFrom).toBeUndefined();
    expect(pod.automountServiceAccountToken).toBe(false);
    expect(pod.shareProcessNamespace).toBeUndefined();
  });

  it("has the step's image, while the worker and the runner's copy have the run's", () => {
    const pod = buildPod(withTools({ image: 'busybox:1' }), { image: 'skillwave:0' });
    expect(pod.containers.map(({ image }) => image)).toEqual(['skillwave:0', 'busybox:1']);
    expect(pod.initContainers?.map(({ image }) => image)).toEqual(['skillwave:0']);
    expect(pod.containers[1]?.imagePullPolicy).toBe('IfNotPresent');
    expect(pod.containers[1]?.command).toContain('/skillwave/runner/loader');
  });

  it("needs no copy of the runner in Skillwave's own image", () => {
    const pod = buildPod(withTools());
    expect(pod.containers[1]?.image).toBe('skillwave:1');
    expect(pod.initContainers).toEqual([]);
  });

  it.each([
    [{ requests: { memory: '8Gi' } }, { cpu: '50m', memory: '8Gi' }, { cpu: '2', memory: '8Gi' }],
    [{ limits: { memory: '64Mi' } }, { cpu: '50m' }, { cpu: '2', memory: '64Mi' }],
    [
      { requests: { cpu: '1' }, limits: { cpu: '4' } },
      { cpu: '1', memory: '128Mi' },
      { cpu: '4', memory: '2Gi' },
    ],
  ])('never has a default that contradicts the resources %j', (resources, requests, limits) => {
    const [worker, tools] = buildPod(withTools({ resources })).containers;
    expect(tools?.resources).toEqual({ requests, limits });
    expect(worker?.resources).toEqual(template.resources);
  });
});

describe('a profile', () => {
  it('gives its volumes and its token to the tool container alone', () => {
    const pod = buildPod({ ...withTools(), profile: 'deploy' });
    expect(pod).toMatchObject({ serviceAccountName: 'deployer', automountServiceAccountToken: false });
    expect(paths(pod.containers[1])?.slice(2)).toEqual(['/var/run/secrets/kubernetes.io/serviceaccount', '/cache']);
    expect(pod.containers[0]).toEqual(buildPod(withTools()).containers[0]);
    expect(pod.volumes?.map(({ name }) => name)).toEqual(expect.arrayContaining(mounted(pod.containers[1])));
  });

  it('mounts no token unless it names a service account', () => {
    expect(paths(buildPod({ ...withTools(), profile: 'placed' }).containers[1])).toEqual(['/skillwave/work', '/tmp']);
  });

  it('places a pod that has no tool container too', () => {
    const placement = { nodeSelector: { pool: 'agents' }, runtimeClassName: 'gvisor' };
    expect(buildPod({ profile: 'placed' })).toEqual({ ...buildPod({}), ...placement });
  });
});
