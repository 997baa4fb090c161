import { TestNamespace, workflow } from './harness/namespace.ts';
import { upgrade } from './harness/release.ts';
import { createGate, it, modelSpec } from './harness/test.ts';

const ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

it('gives a profile to the tool container alone, and only in its namespaces', async ({
  space,
  serve,
  expect,
  onTestFinished,
}) => {
  const stranger = new TestNamespace();
  await stranger.create();
  onTestFinished(() => stranger.remove());
  const profile = [
    `namespaces[0]=${space.name}`,
    'serviceAccountName=deployer',
    'volumes[0].name=notes',
    'volumes[0].configMap.name=notes',
    'volumeMounts[0].name=notes',
    'volumeMounts[0].mountPath=/notes',
  ];
  await upgrade(profile.map((setting) => `profiles.deploy.${setting}`).join(','));

  const looked = createGate();
  const command = `cat /notes/today; cut -d. -f2 ${ACCOUNT_DIR}/token | tr _- /+ | base64 -d 2>/dev/null; true`;
  const model = await serve(({ turn }) =>
    turn === 1 ? { calls: [{ name: 'shell', input: { command } }] } : looked.opened.then(() => 'Done.'),
  );
  const steps = [{ id: 'a', profile: 'deploy', tools: ['shell'], description: 'Work.' }];
  await space.apply(
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'deployer' } },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'notes' }, data: { today: 'From the volume.' } },
    workflow('allowed', { ...modelSpec, steps }),
  );
  await stranger.apply(workflow('refused', { ...modelSpec, steps }));
  await expect.poll(() => model.requests.length).toBe(2);

  expect(model.requests[1]?.text).toContain('From the volume.');
  expect(model.requests[1]?.text).toContain(`"sub":"system:serviceaccount:${space.name}:deployer"`);
  expect(model.requests[1]?.text, 'a token that the controller would accept').not.toContain('"aud":["skillwave"]');
  const list = ['sh', '-c', `for path in /tmp /notes ${ACCOUNT_DIR}; do test ! -e $path || echo $path; done`];
  expect(await space.kubectl(['exec', `job/${await space.jobOf('a')}`, '-c', 'worker', '--', ...list])).toBe('/tmp\n');
  looked.open();
  await space.succeeded('allowed');

  await stranger.finished('refused');
  const text = expect.stringMatching(/steps\[0\]\.profile.*has no profile .{1,2}deploy/);
  expect(await stranger.state('refused')).toEqual({ phase: 'Failed', text });
  expect(await stranger.jobs()).toEqual([]);
});
