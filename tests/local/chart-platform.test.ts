import type { V1PodSpec } from '@kubernetes/client-node';
import { describe, expect, it } from 'vitest';
import { buildWorkerJob } from '../../controller/jobs/job-spec.ts';
import { readControllerSettings } from '../../controller/settings.ts';
import { hasHelm, render } from '../monitoring/prometheus.ts';
import { started, step } from '../support/run.ts';

const controllerPod = (values: object): V1PodSpec =>
  render(values).find(({ kind }) => kind === 'Deployment').spec.template.spec;

const getVariables = ({ containers }: V1PodSpec) =>
  Object.fromEntries(containers[0]!.env!.map(({ name, value = 'given' }) => [name, value]));

/** The pod of a step with an image of its own, under these values of `worker`. */
function workerPod(worker: object) {
  const { SKILLWAVE_WORKER_PODS } = readControllerSettings(getVariables(controllerPod({ worker })));
  const own = step('a', { toolContainer: { image: 'busybox', secrets: [], modelShell: false } });
  const order = { worker: 1, step: own, attempt: 1, pin: started([]).pin, onStatus() {} };
  return buildWorkerJob({ namespace: 'team', name: 'run', uid: 'uid' }, order, {
    image: 'skillwave:1',
    pullPolicy: 'IfNotPresent',
    pullSecrets: [],
    resources: {},
    toolResources: {},
    profiles: new Map(),
    controller: { address: 'controller:7443', serverName: 'controller', ca: 'CA' },
    ...SKILLWAVE_WORKER_PODS,
  }).spec!.template;
}

describe.skipIf(!hasHelm)('with helm, the chart', () => {
  it('sends the controller through a proxy, except to the API server and the hosts that are listed', () => {
    const url = 'http://proxy.example.com:3128';
    expect(getVariables(controllerPod({ proxy: { url, noProxy: ['s3.example.com'] } }))).toMatchObject({
      NODE_USE_ENV_PROXY: '1',
      HTTP_PROXY: url,
      HTTPS_PROXY: url,
      NO_PROXY: expect.stringMatching(/^\$\(KUBERNETES_SERVICE_HOST\),.*,s3\.example\.com$/),
    });
  });

  it("excludes the instance metadata service from the proxy, so that S3 never uses the proxy host's role", () => {
    const { NO_PROXY } = getVariables(controllerPod({ proxy: { secret: 'proxy' } }));
    expect(NO_PROXY?.split(',')).toContain('169.254.169.254');
  });

  it('passes the proxy from a Secret in a variable that Node.js does not parse before the controller starts', () => {
    const variables = getVariables(controllerPod({ proxy: { secret: 'proxy' } }));
    expect(Object.keys(variables).filter((name) => name.endsWith('_PROXY'))).toEqual([
      'NODE_USE_ENV_PROXY',
      'NO_PROXY',
    ]);
    expect(variables).toHaveProperty('SKILLWAVE_PROXY_URL');
    const settings = readControllerSettings({ ...variables, SKILLWAVE_PROXY_URL: 'http://ann:a%23b@proxy:3128\n' });
    expect(settings.SKILLWAVE_PROXY_URL).toBe('http://ann:a%23b@proxy:3128/');
  });

  it('has the controller reject a malformed proxy URL from a Secret, without printing its password', () => {
    const variables = getVariables(controllerPod({ proxy: { secret: 'proxy' } }));
    for (const url of [
      'ann:hunter2@proxy:3128',
      'http://ann:hunter2@proxy:70000',
      'http://ann:hunter2#@proxy:3128',
      'http://ann:hunter2%@proxy:3128',
      'http://ann:12/hunter2@proxy:3128',
      'socks5://ann:hunter2@proxy:1080',
    ]) {
      const read = () => readControllerSettings({ ...variables, SKILLWAVE_PROXY_URL: url });
      expect(read).toThrow('the Secret named by proxy.secret must hold a URL');
      expect(read).not.toThrow('hunter2');
    }
  });

  it('passes S3 keys only if a Secret is named', () => {
    const readKeyId = (s3: object) =>
      readControllerSettings(getVariables(controllerPod({ storage: { s3 } }))).SKILLWAVE_S3_ACCESS_KEY_ID;
    expect([readKeyId({ bucket: 'runs', secret: 's3' }), readKeyId({ bucket: 'runs' })]).toEqual(['given', undefined]);
  });

  it("annotates the controller's ServiceAccount, and replaces the pods when the annotations change", () => {
    const [first, second] = ['one', 'two'].map((role) => {
      const objects = render({ serviceAccount: { annotations: { 'eks.amazonaws.com/role-arn': role } } });
      const { template } = objects.find(({ kind }) => kind === 'Deployment').spec;
      const account = objects.find(
        ({ kind, metadata }) => kind === 'ServiceAccount' && metadata.name === template.spec.serviceAccountName,
      );
      expect(account.metadata.annotations).toEqual({ 'eks.amazonaws.com/role-arn': role });
      return template;
    });
    expect(first).not.toEqual(second);
  });

  it('mounts a private CA where the controller looks for it', () => {
    const pod = controllerPod({ caBundle: { configMap: 'ours', key: 'all.pem' } });
    const [{ name, configMap } = { name: '' }] = pod.volumes!;
    const mount = pod.containers[0]!.volumeMounts!.find((each) => each.name === name)!;
    expect(configMap).toMatchObject({ name: 'ours', items: [{ key: 'all.pem' }] });
    expect(getVariables(pod).NODE_EXTRA_CA_CERTS).toBe(`${mount.mountPath}/${configMap!.items![0]!.path}`);
  });

  it("gives workers' pods labels and annotations, and keeps Skillwave's own", () => {
    const podLabels = { team: 'agents', 'skillwave.dev/run': 'mine' };
    expect(workerPod({ podLabels, podAnnotations: { mesh: 'off' } }).metadata).toMatchObject({
      labels: { team: 'agents', 'skillwave.dev/run': 'uid' },
      annotations: { mesh: 'off' },
    });
  });

  it('needs no fixed UID in any pod', () => {
    expect(JSON.stringify([controllerPod({}).securityContext, workerPod({ runAsUser: 'none' })])).not.toMatch(
      /runAs(User|Group)/,
    );
    expect(workerPod({ runAsUser: 4321 }).spec?.securityContext?.runAsUser).toBe(4321);
  });
});
