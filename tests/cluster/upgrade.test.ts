import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { helm } from './harness/kubectl.ts';
import { template, workflow } from './harness/namespace.ts';
import { chart, controllers, install, release, upgradeTo } from './harness/release.ts';
import { gate, it, onModel } from './harness/test.ts';

it("an upgrade mid-run changes the CRDs and repeats nothing, and an uninstall keeps users' objects", async ({
  space,
  serve,
  cli,
  folder,
  expect,
  onTestFinished,
}) => {
  onTestFinished(install);
  const upgraded = gate();
  const model = await serve(({ prompt }) =>
    prompt.includes('SECOND') ? 'The end.' : upgraded.opened.then(() => 'Begun.'),
  );
  const steps = [
    { id: 'first', description: 'FIRST' },
    { id: 'second', dependsOn: ['first'], description: 'SECOND' },
  ];
  await space.apply(template('kept', { ...onModel, steps }), workflow('across', { templateRef: { name: 'kept' } }));
  await expect.poll(() => model.requests.length, { timeout: 120_000 }).toBe(1);

  const next = folder({});
  cpSync(chart, next, { recursive: true });
  const crds = join(next, 'files/crds.yaml');
  writeFileSync(crds, readFileSync(crds, 'utf8').replace('name: Health', 'name: Wellbeing'));
  const podNames = async () => (await controllers()).map(({ metadata }) => metadata?.name);
  const before = await podNames();
  await upgradeTo(next, 'podAnnotations.version=next');
  expect((await podNames()).filter((name) => before.includes(name))).toEqual([]);
  await expect.poll(() => space.kubectl(['get', 'workflows'])).toContain('WELLBEING');
  upgraded.open();
  await space.succeeded('across');
  expect(model.requests).toHaveLength(2);

  const kinds = 'workflows,workflowtemplates,runrecords';
  const objects = await space.names(kinds);
  await helm(['uninstall', release.name, '-n', release.namespace]);
  await expect.poll(controllers).toEqual([]);
  expect(await space.names(kinds)).toEqual(objects);
  expect(await cli(['output', 'across'])).toMatchObject({ status: 0, stdout: 'The end.' });
});
