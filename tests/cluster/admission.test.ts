import { describe } from 'vitest';
import { workflow } from './harness/namespace.ts';
import { it, echoSpec } from './harness/test.ts';

// No catalog has this name, so these Workflows start no pod.
const base = { ...echoSpec, catalog: 'absent' };
const step = { id: 'a', description: 'Work.' };

describe.concurrent('the API server', () => {
  it('refuses every edit to a spec, and lets metadata change', async ({ space, expect }) => {
    const steps = [
      { ...step, skills: ['one'] },
      { id: 'b', description: 'More.', skills: 'auto' },
    ];
    await space.apply(workflow('fixed', { ...base, inputs: { topic: 'x' }, defaults: { skills: [] }, steps }));
    const edits = [
      { op: 'replace', path: '/spec/steps/0/description', value: 'Other.' },
      { op: 'replace', path: '/spec/steps/0/skills/0', value: 'two' },
      { op: 'replace', path: '/spec/steps/1/skills', value: ['one'] },
      { op: 'remove', path: '/spec/steps/1/skills' },
      { op: 'add', path: '/spec/defaults/skills/-', value: 'one' },
      { op: 'replace', path: '/spec/inputs/topic', value: 'y' },
      { op: 'add', path: '/spec/parallelism', value: 3 },
      { op: 'move', from: '/spec/steps/1', path: '/spec/steps/0' },
    ];
    const patch = (edit: object) => space.kubectl(['patch', 'swf/fixed', '--type=json', '-p', JSON.stringify([edit])]);
    for (const edit of edits) await expect(patch(edit), edit.path).rejects.toThrow('is immutable');
    await expect(patch({ op: 'remove', path: '/spec' })).rejects.toThrow('spec: Required value');
    expect(await space.kubectl(['label', 'swf/fixed', 'team=docs'])).toContain('labeled');
  });

  it('can still update a Workflow of 5,000 steps, within the cost limit of its rule', async ({ space, expect }) => {
    const steps = Array.from({ length: 5000 }, (_, n) => ({ id: `s${n}`, description: 'Work.', skills: ['one'] }));
    await space.kubectl(['create', '-f', '-'], JSON.stringify(workflow('wide', { ...base, steps })));
    expect(await space.kubectl(['label', 'swf/wide', 'team=docs'])).toContain('labeled');
  });

  it("refuses an edit to a run's records", async ({ space, expect }) => {
    await space.run('done', { ...echoSpec, steps: [step] });
    const [first, second] = await space.list<{ spec: object }>('runrecords');
    const forged = JSON.stringify({ ...first, spec: second?.spec });
    await expect(space.kubectl(['replace', '-f', '-'], forged)).rejects.toThrow('is immutable');
  });

  it.for(['20261225', '1.10', '007'])(
    'refuses the bare number %s as an input, by name',
    async (number, { space, expect }) => {
      const manifest = JSON.stringify(workflow('w', { ...base, inputs: { day: 'NUMBER' }, steps: [step] }));
      const applying = space.kubectl(['apply', '-f', '-'], `---\n${manifest.replace('"NUMBER"', number)}`);
      await expect(applying).rejects.toThrow(/spec\.inputs\.day.*must be of type string/);
    },
  );

  it('refuses an unknown field, by name', async ({ space, expect }) => {
    const applying = space.apply(workflow('w', { ...base, steps: [{ ...step, depends_on: [] }] }));
    await expect(applying).rejects.toThrow('unknown field "spec.steps[0].depends_on"');
  });

  it('describes fields to kubectl explain', async ({ space, expect }) => {
    expect(await space.kubectl(['explain', 'workflow.spec.steps.dependsOn'])).toContain(
      'The steps that must finish first',
    );
  });
});
