import { catalogMap, skillEntry, workflow } from './harness/namespace.ts';
import { controllers } from './harness/release.ts';
import { it, echoSpec } from './harness/test.ts';

const step = (id: string, fields = {}) => ({ id, description: 'Work.', ...fields });

/** Invalid specs that the API server accepts, each with the expected status message. */
const malformed: Record<string, [spec: object, reason: RegExp]> = {
  cycle: [{ steps: [step('a', { dependsOn: ['b'] }), step('b', { dependsOn: ['a'] })] }, /cycle/i],
  twins: [{ steps: [step('twin'), step('twin')] }, /twin/],
  'unknown-step': [{ steps: [step('a', { dependsOn: ['ghost'] })] }, /ghost/],
  'unknown-skill': [{ steps: [step('a', { skills: ['pr-review'] })] }, /Did you mean.*pr_review/],
  'odd-skills': [{ steps: [step('a', { skills: { not: 'a list' } })] }, /skills/],
  'bad-source': [{ source: 'workflow: [unclosed' }, /source/],
  'no-work': [{}, /steps/],
  'broken-skill': [{ steps: [step('a', { skills: ['broken'] })] }, /broken\.yaml/],
};

const restarts = async () =>
  (await controllers()).map((pod) => [pod.metadata?.uid, pod.status?.containerStatuses?.[0]?.restartCount]);

it('gives each malformed Workflow and ConfigMap its reason, and finishes the good ones', async ({ space, expect }) => {
  const before = await restarts();
  await space.apply(
    catalogMap('mixed', {
      'broken.yaml': 'id: broken\ncontent: [unclosed',
      'good.yaml': skillEntry('good', 'GOOD_TEXT'),
    }),
    catalogMap('nonsense', { 'list.yaml': '- 1\n- 2', 'empty.yaml': '', 'picture.png': 'not one' }),
    ...Object.entries(malformed).map(([name, [spec]]) => workflow(name, { ...echoSpec, ...spec })),
    workflow('good', { ...echoSpec, steps: [step('a', { skills: ['good'] })] }),
  );

  expect((await space.succeeded('good')).output).toContain('GOOD_TEXT');
  for (const [name, [, reason]] of Object.entries(malformed)) {
    const { conditions } = await space.finished(name);
    const failed = { type: 'Failed', status: 'True', message: expect.stringMatching(reason) };
    expect.soft(conditions, name).toContainEqual(expect.objectContaining(failed));
  }
  const eventsOf = (name: string) => space.kubectl(['get', 'events', `--field-selector=involvedObject.name=${name}`]);
  await expect.poll(() => eventsOf('mixed')).toMatch(/InvalidCatalog.*broken\.yaml/);
  await expect.poll(() => eventsOf('nonsense')).toMatch(/InvalidCatalog[^]*list\.yaml/);
  expect(await restarts()).toEqual(before);
});
