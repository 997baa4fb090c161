import { describe, expect, it } from 'vitest';
import { skillMdFile } from '../../../tests/support/skills.ts';
import { define, expandText, manifestText, catchInputError, smallCatalog } from '../../../tests/support/workflow.ts';
import { formatDiagnostic } from '../../parse/diagnostics.ts';
import { printManifest } from '../../parse/yaml.ts';

const json = (plan: object) => JSON.stringify(plan, undefined, 2);
const task = (id: string | number, fields = {}) => ({ id, title: `Do ${id}`, ...fields });
const importSteps = (...tasks: object[]) => define(json({ tasks })).definition.spec.steps!;
const importWarnings = (plan: object) => define(json(plan)).definition.warnings.map(formatDiagnostic);
const importGraph = (...tasks: object[]) =>
  Object.fromEntries(importSteps(...tasks).map(({ id, dependsOn = [] }) => [id, dependsOn.join(' ')]));
const onEcho = (plan: object, catalog = smallCatalog()) => expandText(json(plan), catalog, { model: 'echo' });

const SHOP = {
  id: 'Plan_Cart',
  title: 'A cart',
  tasks: [
    task('api', {
      agent: 'backend',
      description: 'Serve /carts/{id} for a {topic} and a {user}.',
      acceptance_criteria: ['An empty cart costs 0'],
      estimated_complexity: 'very-high',
      scope: ['src/api/', 'test/api/**'],
      notes: ['Prices are in cents'],
    }),
  ],
  phases: [
    {
      title: 'Launch',
      tasks: [
        {
          id: 'page',
          owner: 'Frontend',
          file: 'web/cart.ts',
          acceptance: 'It shows the sum',
          deps: ['api'],
          scope: [],
        },
        task('ship', { agent: 'human', acceptance: ['The {topic} is right'], depends: 'all prior' }),
      ],
    },
  ],
};

describe('an oh-my-agent plan', () => {
  it('becomes a step for each task, at the top or in a phase', () => {
    const { manifest, definition } = define(json(SHOP));
    expect(definition.warnings).toEqual([]);
    expect(manifest.metadata).toEqual({ name: 'plan-cart', annotations: { 'kubernetes.io/description': 'A cart' } });
    expect(manifest.spec.steps).toEqual([
      {
        id: 'api',
        description:
          'Do api\n\nServe /carts/{id} for a {topic} and a {user}.\n\nNotes:\n- Prices are in cents\n\nThis task is part of the plan: A cart',
        skills: ['oma-backend'],
        acceptance: ['An empty cart costs 0'],
        scope: ['src/api/', 'test/api'],
        complexity: 'complex',
      },
      {
        id: 'page',
        dependsOn: ['api'],
        description:
          'Files to work on:\n- web/cart.ts\n\nThis task is part of the plan: A cart\n\nThis task is part of the phase: Launch',
        skills: ['oma-frontend'],
        acceptance: ['It shows the sum'],
      },
      { id: 'ship', dependsOn: ['api', 'page'], approval: 'Do ship\n- The {topic} is right' },
    ]);
  });

  it('uses the skills that the catalog has, warns of the others, and leaves braces as text', () => {
    const { steps, warnings, inputs } = onEcho(SHOP, smallCatalog(skillMdFile('oma-backend', 'Builds servers.')));
    expect(steps.map(({ spec, work }) => [work.kind, spec.skills])).toEqual([
      ['agent', ['oma-backend']],
      ['agent', []],
      ['approval', []],
    ]);
    expect(warnings.filter((text) => text.includes('skill'))).toEqual([
      expect.stringMatching(/^w.yaml:\d+:20: .*"oma-frontend"/),
    ]);
    expect(inputs).toEqual({ topic: '{topic}', user: '{user}' });
  });

  it.each([' Human', 'human.', 'ｈｕｍａｎ'])('leaves the task of %j to a person', (owner) => {
    expect(importSteps(task('a', { owner }))).toEqual([{ id: 'a', approval: 'Do a' }]);
  });

  it('names no model', () => {
    expect(catchInputError(() => expandText(json({ tasks: [task('a')] })))).toContain(
      'spec.defaults.agent, or give --model',
    );
  });

  it('means the same as a file, as a source and once converted', () => {
    const source = manifestText({ model: 'echo', source: json(SHOP) });
    const converted = printManifest(define(json(SHOP), { model: 'echo' }).manifest);
    expect(expandText(source).steps).toEqual(onEcho(SHOP).steps);
    expect(expandText(converted).steps).toEqual(onEcho(SHOP).steps);
  });

  it("takes its agent and tools from a manifest's defaults", () => {
    const spec = { defaults: { agent: 'echo', tools: ['read'] }, source: json(SHOP) };
    const [api, , ship] = expandText(manifestText(spec)).steps;
    expect([api?.spec.agent, api?.spec.tools, ship?.spec.agent]).toEqual(['echo', ['read'], undefined]);
  });

  it.each([
    ['low', 'simple'],
    ['Medium', 'medium'],
    ['high', 'complex'],
    ['very high', 'complex'],
  ])('reads the complexity %s as %s', (written, complexity) => {
    expect(importSteps(task('a', { estimated_complexity: written }))).toMatchObject([{ complexity }]);
  });

  it('warns once about each ignored key, and about an unknown complexity', () => {
    const tasks = [task('a', { effort: 'S', dependecies: [] }), task('b', { effort: 'S', estimated_complexity: 'XL' })];
    expect(importWarnings({ workflow: 'plan', status: 'approved', tasks })).toEqual([
      expect.stringContaining('the key "workflow" of the plan is ignored'),
      expect.stringContaining('the key "effort" of a task is ignored'),
      expect.stringContaining('Did you mean "dependencies"?'),
      expect.stringContaining('the complexity "XL" is unknown'),
    ]);
  });

  it.each([
    [{ tasks: [] }, /^w.yaml:2:12: the plan has no task/],
    [{ phases: [{ title: 'Empty' }] }, /the plan has no task/],
    [{ tasks: [{ id: 'a', title: ' ', agent: 'qa' }] }, /^w.yaml:3:5: the task "a" does not say what to do/],
    [{ tasks: [task('a'), task('a')] }, /^w.yaml:8:13: two steps have the id "a"/],
    [{ tasks: [task('T10'), task('b', { deps: ['T100'] })] }, /^w.yaml:11:9: .*no step. Did you mean "T10"/],
    [{ tasks: [task('a', { deps: 'b', priority: 1 }), task('b', { deps: 'a', priority: 2 })] }, /cycle a → b → a/],
    [{ tasks: [task('a', { scope: ['src/*.ts'] })] }, /^w.yaml:7:9: .*no glob/],
    [{ tasks: [task('a', { scope: '../other' })] }, /without \.\./],
    [{ tasks: [task('a', { acceptance: [{ text: 'x' }] })] }, /tasks\[0\].acceptance\[0\] must be text/],
  ])('refuses %j', (plan, message) => {
    expect(catchInputError(() => onEcho(plan))).toMatch(message);
  });
});

describe('its order', () => {
  it.each(['dependencies', 'deps', 'depends', 'depends_on'])('follows %s', (key) => {
    expect(importGraph(task(1), task(2, { [key]: [1] }), task(3, { [key]: '1, 2' }), task(4, { [key]: null }))).toEqual(
      {
        1: '',
        2: '1',
        3: '1 2',
        4: '',
      },
    );
  });

  it('distinguishes task 1.10 from task 1.1', () => {
    const text = '{"tasks": [{"id": 1.1, "title": "A"}, {"id": 1.10, "title": "B"}, {"title": "C", "deps": [1.10]}]}';
    expect(define(text).definition.spec.steps?.[2]).toMatchObject({ id: 'task_3', dependsOn: ['1.10'] });
  });

  it('reads "all prior" as every earlier task', () => {
    expect(importGraph(task('a'), task('b'), task('c', { deps: ['All prior', 'a'] }), task('d'))).toMatchObject({
      c: 'a b',
      d: '',
    });
  });

  it('finishes lower tiers first, and ignores priorities that are not numbers', () => {
    const priorities = { late: 10, a: 1, b: '1', mid: 2, first: 0, label: 'P0', other: 'P1', half: 1.5 };
    expect(importGraph(...Object.entries(priorities).map(([id, priority]) => task(id, { priority })))).toEqual({
      first: '',
      a: 'first',
      b: 'first',
      mid: 'a b',
      late: 'mid',
      label: '',
      other: '',
      half: '',
    });
  });

  it('warns about a task without a tier or dependencies if others have tiers', () => {
    const tasks = [task('a', { priority: 'n/a' }), task('b', { priority: 2 })];
    expect(importWarnings({ tasks })).toEqual([expect.stringContaining('"a" has no whole number for a priority')]);
    expect(importWarnings({ tasks: tasks.slice(0, 1) })).toEqual([]);
  });

  it('moves a task that waits for a higher tier into that tier, with a warning', () => {
    const tasks = [
      task('a', { priority: 1 }),
      task('eager', { priority: 1, deps: ['between'] }),
      task('between', { deps: ['b'] }),
      task('b', { priority: 2 }),
    ];
    expect(importGraph(...tasks)).toEqual({ a: '', b: 'a', between: 'b', eager: 'between a' });
    expect(importWarnings({ tasks })).toEqual([expect.stringContaining('"eager" has priority 1 but waits for "b"')]);
  });

  it.each([
    ['"all prior"', () => ({ deps: 'all prior' })],
    ['tiers', (index: number) => ({ priority: index % 2 })],
  ])('refuses a plan whose %s would be millions of dependencies', (_, fields) => {
    const tasks = Array.from({ length: 4000 }, (_task, index) => task(`t${index}`, fields(index)));
    expect(catchInputError(() => importSteps(...tasks))).toContain('exceed the limit of 1 MiB');
  });
});
