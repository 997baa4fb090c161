import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { repository } from '../support/paths.ts';
import { createApiClient } from '../ui/server.ts';
import { cluster } from './harness/kubectl.ts';
import { catalogMap, skillEntry, workflow } from './harness/namespace.ts';
import { echoSpec, it } from './harness/test.ts';
import { createUser } from './harness/user.ts';

it("the API lists, reads and approves a cluster's run, with each user's own permissions", async ({
  space,
  folder,
  expect,
  onTestFinished,
}) => {
  async function served(kubeconfig: string) {
    const env = { PATH: process.env.PATH, HOME: folder({}), KUBECONFIG: kubeconfig };
    const child = spawn(process.execPath, [join(repository, 'dist/skillwave.js'), 'ui', '-n', space.name], { env });
    onTestFinished(() => void child.kill());
    return createApiClient(String((await once(child.stdout, 'data'))[0]).trim());
  }
  const steps = [
    { id: 'draft', skills: ['pr_review'], description: 'Draft it.' },
    { id: 'gate', dependsOn: ['draft'], approval: 'Ship it?' },
  ];
  await space.apply(
    catalogMap('ours', { 'ours.yaml': skillEntry('pr_review', 'OUR WAY') }),
    workflow('ship', { ...echoSpec, steps }),
  );
  async function as(name: string, role: string) {
    const { kubectl } = await createUser({ space, folder }, name, [role]);
    return served(join(folder({ config: await kubectl(['config', 'view', '--raw']) }), 'config'));
  }
  const [admin, viewer, approver] = await Promise.all([
    served(cluster.kubeconfig),
    as('viewer', 'skillwave-view'),
    as('approver', 'skillwave-approver'),
  ]);

  await expect
    .poll(() => viewer('GET', '/runs'))
    .toMatchObject({ runs: [{ name: 'ship', waits: true, worst: { wave: 2, health: 'Blocked' } }] });
  const blocked = { id: 'gate', health: 'Blocked', reason: 'AwaitingApproval' };
  expect(await viewer('GET', '/runs/ship')).toMatchObject({
    partial: true,
    forbidden: expect.stringContaining('skillwave-outputs'),
    steps: expect.arrayContaining([expect.objectContaining(blocked)]),
  });
  expect(await viewer('GET', '/runs/ship/steps/draft/transcript')).toMatchObject({ status: 403 });
  expect(await viewer('POST', '/runs/ship/steps/gate/approve')).toMatchObject({ status: 403 });
  expect(await viewer('GET', '/skills')).toMatchObject({ status: 200, skills: [], problems: [{}, {}] });
  expect((await admin('GET', '/runs/ship/steps/draft/prompt')).prompt.user).toContain('OUR WAY');

  expect(await admin('GET', '/skills/pr_review')).toMatchObject({
    body: 'OUR WAY',
    overrides: ['shipped'],
    editable: false,
  });
  expect(await admin('GET', '/skills/bug_fixing')).toMatchObject({
    layer: 'shipped',
    content: expect.stringMatching(/\w/),
  });
  expect((await admin('POST', '/skills/pr_review/preview')).prompt).toContain('OUR WAY');
  expect(await admin('PUT', '/skills/new', { content: 'Text.' })).toMatchObject({ status: 403 });

  expect(await approver('POST', '/runs/ship/steps/gate/approve', { note: 'Fine.' })).toMatchObject({ status: 200 });
  await expect.poll(() => admin('GET', '/runs/ship')).toMatchObject({ phase: 'Succeeded', partial: false });
  expect((await admin('GET', '/runs/ship/output')).text).toMatch(/approver[^]*Fine\./);
  await space.kubectl(['delete', 'workflow', 'ship']);
  expect(await admin('GET', '/runs/ship')).toMatchObject({ status: 404 });
});
