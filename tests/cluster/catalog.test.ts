import { randomBytes } from 'node:crypto';
import { describe } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { skillwave } from '../support/cli.ts';
import { catalogMap, skillEntry, workflow } from './harness/namespace.ts';
import type { TestNamespace } from './harness/namespace.ts';
import { system } from './harness/release.ts';
import { createGate, it, echoSpec, modelSpec } from './harness/test.ts';

const using = (...skills: string[]) => ({ ...echoSpec, steps: [{ id: 'a', skills, description: 'Work.' }] });
const edition = (text: string) => catalogMap('mine', { 'house.yaml': skillEntry('house', text) });
const skillFile = (name: string, body: string) => `---\nname: ${name}\ndescription: The skill ${name}.\n---\n${body}\n`;
const snapshots = (space: TestNamespace) => space.names('configmaps', 'skillwave.dev/part=snapshot');

/** What `catalog pack` prints: the parts, and the index that lists them. */
async function packed(folder: string) {
  const { stdout } = await skillwave(['catalog', 'pack', folder, '--name', 'packed']);
  const parts: object[] = parseAllDocuments(stdout).map((document) => document.toJS());
  return { index: parts.pop()!, parts };
}

describe.concurrent('a catalog in the cluster', () => {
  it('gives a run one version however it is edited, and the next run the new one', async ({ space, serve, expect }) => {
    const reply = createGate();
    const model = await serve(() => reply.opened.then(() => 'done'));
    // The last step's pod is created after the edit, even with prewarming.
    const steps = ['a', 'b', 'c'].map((id, n, ids) => ({ id, dependsOn: ids.slice(0, n), description: 'Work.' }));
    await space.apply(
      edition('FIRST_EDITION'),
      workflow('old', { ...modelSpec, defaults: { skills: ['house'] }, steps }),
    );
    await expect.poll(() => model.requests.length).toBe(1);

    await space.apply(edition('SECOND_EDITION'));
    expect((await space.run('new', using('house'))).output).toContain('SECOND_EDITION');
    reply.open();
    await space.succeeded('old');
    expect(model.requests.map(({ text }) => text.match(/\w+_EDITION/g))).toEqual(Array(3).fill(['FIRST_EDITION']));
  });

  it("prefers skills from the Workflow's namespace, then the release's namespace, then the shipped catalog", async ({
    space,
    expect,
    onTestFinished,
  }) => {
    const [shared, replaced] = [`shared_${space.name}`, `replaced_${space.name}`];
    const global = { 'a.yaml': skillEntry(shared, 'GLOBAL_KEPT'), 'b.yaml': skillEntry(replaced, 'GLOBAL_REPLACED') };
    await system.apply(catalogMap(space.name, global));
    onTestFinished(async () => {
      await system.kubectl(['delete', 'configmap', space.name]);
    });
    const own = { 'b.yaml': skillEntry(replaced, 'OWN_ENTRY'), 'echo.md': skillFile('echo_skill', 'OWN_MARKDOWN') };
    await space.apply(catalogMap('own', own));

    const { output } = await space.run('layers', using(shared, replaced, 'echo_skill'));
    expect(output?.match(/(GLOBAL|OWN|SKILL)_\w+/g)).toEqual(['GLOBAL_KEPT', 'OWN_ENTRY', 'OWN_MARKDOWN']);
  });

  it('keeps a run Pending, with the reason, while the catalog or a part of it is missing', async ({
    space,
    folder,
    expect,
  }) => {
    const { index, parts } = await packed(folder({ 'house/SKILL.md': skillFile('house', 'PACKED_TEXT') }));
    await space.apply(workflow('early', { ...using('house'), catalog: 'packed' }));
    const pending = (reason: RegExp) => ({ phase: 'Pending', text: expect.stringMatching(reason) });
    await expect.poll(() => space.state('early')).toEqual(pending(/packed/));

    await space.apply(index);
    await expect.poll(() => space.state('early')).toEqual(pending(/skillwave-part-/));
    expect(await space.jobs()).toEqual([]);

    await space.apply(...parts);
    expect((await space.succeeded('early')).output).toContain('PACKED_TEXT');
  });

  it('shows no run a new version until its index is written', async ({ space, folder, expect }) => {
    const files = (text: string) => ({ 'a/SKILL.md': skillFile('a', text), 'b/SKILL.md': skillFile('b', text) });
    const [first, second] = await Promise.all([packed(folder(files('V_ONE'))), packed(folder(files('V_TWO')))]);
    const versions = async (name: string) =>
      (await space.run(name, { ...using('a', 'b'), catalog: 'packed' })).output?.match(/V_[A-Z]+/g);

    await space.apply(...first.parts, first.index, ...second.parts);
    expect(await versions('half')).toEqual(['V_ONE', 'V_ONE']);
    await space.apply(second.index);
    expect(await versions('whole')).toEqual(['V_TWO', 'V_TWO']);
  });

  it('mounts in a pod only the parts that its step needs', async ({ space, serve, cli, folder, expect }) => {
    const library = folder({
      'heavy/SKILL.md': skillFile('heavy', 'Heavy.'),
      'heavy/assets/data.bin': randomBytes(2 ** 20),
      'light/SKILL.md': skillFile('light', 'Light.'),
    });
    expect(await cli(['catalog', 'push', library])).toMatchObject({ status: 0 });
    const reply = createGate();
    const model = await serve(() => reply.opened.then(() => 'done'));
    const steps = ['heavy', 'light'].map((id) => ({ id, skills: [id], description: 'Work.' }));
    await space.apply(workflow('parts', { ...modelSpec, steps }));
    await expect.poll(() => model.requests.length).toBe(2);

    const kibMounted = async (step: string) => {
      const script = 'cat "$SKILLWAVE_CATALOG_DIR"/* | wc -c';
      return Number(await space.kubectl(['exec', `job/${await space.jobOf(step)}`, '--', 'sh', '-c', script])) / 1024;
    };
    expect(await kibMounted('heavy')).toBeGreaterThan(1024);
    expect(await kibMounted('light')).toBeLessThan(256);
    reply.open();
    await space.succeeded('parts');
  });

  it('shares a snapshot between runs, and collects it after the last', async ({ space, expect }) => {
    await space.apply(edition('SHARED'));
    await space.run('first', using('house'));
    const shared = await snapshots(space);
    expect(shared).not.toEqual([]);
    await space.run('second', using('house'));
    expect(await snapshots(space)).toEqual(shared);

    await space.apply(edition('OTHER'));
    await space.run('other', using('house'));
    expect((await snapshots(space)).length).toBeGreaterThan(shared.length);

    // Once the parts of "other" are gone, a collection has run, and it must have kept the second run's parts.
    await space.kubectl(['delete', 'workflow', 'first', 'other']);
    await expect.poll(() => snapshots(space)).toEqual(shared);
    await space.kubectl(['delete', 'workflow', 'second']);
    await expect.poll(() => snapshots(space)).toEqual([]);
  });
});
