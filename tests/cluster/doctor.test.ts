import { join } from 'node:path';
import type { DoctorFinding } from '../../cli/doctor/findings.ts';
import { skillwave } from '../support/cli.ts';
import { cluster } from './harness/kubectl.ts';
import { workflow } from './harness/namespace.ts';
import { it } from './harness/test.ts';
import { createUser } from './harness/user.ts';

const spec = {
  agents: [{ id: 'm', type: 'openai' }],
  steps: [{ id: 'a', agent: 'm', skills: ['own', 'pr_review'], description: 'Go.' }],
};
const files = {
  'test.yaml': JSON.stringify(workflow('test', spec)),
  'catalog/agent_skills/own.yaml': 'id: own\ndescription: Ours.\ncontent: {body: Ours.}',
};

const flags = ['-o', 'json', '--timeout', '60'];

function read({ status, stdout }: { status: number | null; stdout: string }) {
  const findings: DoctorFinding[] = JSON.parse(stdout).findings;
  const having = (wanted: string) => [
    ...new Set(findings.flatMap((each) => (each.status === wanted ? each.check : []))),
  ];
  return { status, ok: having('ok'), errors: having('error'), warnings: having('warning'), stdout };
}

it.concurrent(
  'passes a healthy namespace, and reports the problems once it is broken',
  async ({ space, cli, folder, expect }) => {
    const cwd = folder(files);
    const doctor = async () => read(await cli(['doctor', 'test.yaml', '--catalog', 'catalog', ...flags], { cwd }));
    await Promise.all([
      space.setEnvironment({ OPENAI_API_KEY: 'not-to-be-shown' }),
      cli(['catalog', 'push', 'catalog'], { cwd }),
    ]);
    const sound = await doctor();
    expect(sound, sound.stdout).toMatchObject({
      status: 0,
      ok: 'cluster crds controller leader rights namespace pod-security storage secret catalog workflow model'.split(
        ' ',
      ),
      warnings: [],
    });
    expect(sound.stdout).toContain('skillwave-env sets OPENAI_API_KEY.');
    expect(sound.stdout).not.toMatch(new RegExp(`not-to-be-shown|${btoa('not-to-be-shown')}`));

    await space.kubectl(['create', 'quota', 'tight', '--hard', 'limits.memory=64Mi']);
    await space.kubectl(['delete', 'configmaps', '-l', 'skillwave.dev/part=catalog']);
    const broken = await doctor();
    expect(broken, broken.stdout).toMatchObject({ status: 1, errors: ['quota', 'catalog'] });
  },
);

it.concurrent('works for a user who may only see runs', async ({ space, folder, expect }) => {
  const viewer = await createUser({ space, folder }, 'viewer', ['skillwave-view']);
  const cwd = folder(files);
  const found = read(await viewer.cli(['doctor', join(cwd, 'test.yaml'), '--catalog', join(cwd, 'catalog'), ...flags]));
  expect(found, found.stdout).toMatchObject({
    status: 0,
    ok: ['cluster', 'crds', 'rights', 'catalog', 'workflow'],
    warnings: ['rights'],
  });
});

it.concurrent("completes the names of a cluster's namespaces and runs", async ({ space, expect }) => {
  await space.apply(workflow('waits', { steps: [{ id: 'gate', approval: 'Go on?' }] }));
  const offers = async (line: string) =>
    (await skillwave(['__complete', '--', `skillwave ${line}`], { env: { KUBECONFIG: cluster.kubeconfig } })).stdout;
  await expect.poll(() => offers(`approve -n ${space.name} waits `)).toMatch(/^words\ngate\t/);
  await expect.poll(() => offers(`get -n ${space.name} `)).toMatch(/^words\nwaits\t/);
  await expect.poll(() => offers(`get -n ${space.name}`)).toBe(`words\n${space.name}\n`);
});
