import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { define, expandText, manifestText, catchInputError, smallCatalog } from '../../tests/support/workflow.ts';
import { stepSchema } from '../api/step.ts';
import { toObjectDocument } from '../parse/document.ts';
import { loadWorkflowObject } from './definition.ts';
import { expandWorkflow } from './expand.ts';

const step = (id: string, fields = {}) => ({ id, description: 'Work.', ...fields });
const after = (id: string, ...dependsOn: string[]) => step(id, { dependsOn });
const run = (spec: object, catalog = smallCatalog()) =>
  expandText(manifestText({ defaults: { agent: 'echo' }, ...spec }), catalog);
const refused = (spec: object, catalog = smallCatalog()) => catchInputError(() => run(spec, catalog));

function fromServer(steps: object[], catalog = smallCatalog()) {
  const spec = { defaults: { agent: 'echo' }, steps };
  const object = { apiVersion: 'skillwave.dev/v1alpha1', kind: 'Workflow', metadata: { name: 'a' }, spec };
  return expandWorkflow(loadWorkflowObject(toObjectDocument(object)), catalog);
}

describe('steps', () => {
  it('hold ids and placeholders, and pin only what they use', () => {
    const { steps, snapshot, pinned, inputs, parallelism } = run({
      inputs: { topic: 'tea' },
      steps: [step('a', { description: 'Review {topic}.', skills: ['pr_review', 'pr_review'] })],
    });
    expect(stepSchema.array().parse(steps)).toEqual([
      {
        spec: {
          id: 'a',
          catalog: snapshot.pin.digest,
          agent: 'echo',
          skills: ['pr_review'],
          skillsOnDemand: [],
          mcpProviders: [],
          tools: [],
        },
        work: {
          kind: 'agent',
          acceptance: [],
          description: 'Review {topic}.',
          maxTurns: 50,
          dependencyOutputs: 'Whole',
          routed: [],
        },
        dependsOn: [],
        wave: 1,
        retries: 2,
        timeoutMs: 3_600_000,
        startTimeoutMs: 600_000,
        stallTimeoutMs: 300_000,
      },
    ]);
    expect([[...pinned.skills.keys()], inputs, parallelism]).toEqual([['pr_review'], { topic: 'tea' }, 20]);
  });

  it('inherit an absent field, and replace a given one', () => {
    const { steps } = run({
      defaults: { agent: 'echo', skills: ['pr_review'], retries: 5, timeout: '1h30m' },
      steps: [
        step('a'),
        step('b', { skills: ['release_process'], retries: 0 }),
        step('c', { skills: [], timeout: '1.5s' }),
      ],
    });
    expect(steps.map(({ spec, retries, timeoutMs }) => [spec.skills, retries, timeoutMs])).toEqual([
      [['pr_review'], 5, 5_400_000],
      [['release_process'], 0, 5_400_000],
      [[], 5, 1500],
    ]);
  });

  it('need a description and an agent', () => {
    expect(refused({ defaults: {}, steps: [{ id: 'a' }] })).toMatch(
      /"a" has no agent.*--model[^]*"a" has no description/,
    );
  });
});

describe('the graph', () => {
  it('keeps the listed order and ids that look alike, and numbers waves by the longest path', () => {
    const listed = [after('constructor', 'load_1', 'load-1'), step('load_1'), after('load-1', 'load_1', 'load_1')];
    expect(run({ steps: listed }).steps.map(({ spec, wave, dependsOn }) => [spec.id, wave, dependsOn])).toEqual([
      ['constructor', 3, ['load_1', 'load-1']],
      ['load_1', 1, []],
      ['load-1', 2, ['load_1']],
    ]);
  });

  it('puts every step of any graph one wave after its latest dependency', () => {
    const catalog = smallCatalog();
    const graphs = fc.array(fc.array(fc.nat(), { maxLength: 3 }), { minLength: 1, maxLength: 30 });
    fc.assert(
      fc.property(graphs, (picks) => {
        const listed = picks.map((own, at) => after(`s${at}`, ...(at > 0 ? own.map((pick) => `s${pick % at}`) : [])));
        const { steps } = fromServer(listed.toReversed(), catalog);
        const waves = new Map(steps.map(({ spec, wave }) => [spec.id, wave]));
        return steps.every(({ wave, dependsOn }) => wave === 1 + Math.max(0, ...dependsOn.map((id) => waves.get(id)!)));
      }),
    );
  });

  it('reports each cycle, but not the steps that only depend on one', () => {
    const steps = [after('tail', 'b'), after('a', 'b'), after('b', 'c'), after('c', 'a'), after('self', 'self')];
    expect(refused({ steps }).match(/cycle .*?\./g)).toEqual(['cycle b → c → a → b.', 'cycle self → self.']);
  });

  it('accepts a chain of 5,000, and abbreviates a cycle of 5,000', () => {
    const chain = Array.from({ length: 4999 }, (_, at) => after(`s${at}`, `s${at + 1}`));
    expect(fromServer([...chain, step('s4999')]).steps[0]?.wave).toBe(5000);
    expect(catchInputError(() => fromServer([...chain, after('s4999', 's0')]))).toMatch(
      /^spec\.steps\[0\]\.dependsOn\[0\]: .* s5 → \(4,988 more\) → s4994 .* s4999 → s0\./,
    );
  });

  it('reports every error at once, each with its location', () => {
    const text = manifestText(`
defaults: {agent: echo}
steps:
- {id: read, description: Work., skills: [pr-review]}
- {id: read, description: Work.}
- {id: sum, description: Work., dependsOn: [raed], agent: eco}`);
    expect(catchInputError(() => expandText(text)).split('\n')).toEqual([
      'w.yaml:8:10: two steps have the id "read". Rename one.',
      'w.yaml:9:47: step "sum" depends on "raed", which is no step. Did you mean "read"?',
      'w.yaml:7:45: step "read" names the skill "pr-review", which catalog "default" lacks. Did you mean "pr_review"?',
      'w.yaml:9:61: step "sum" names the agent "eco", which catalog "default" lacks. Did you mean "echo"?',
    ]);
  });

  it('reports an error in the defaults once, however many steps inherit it', () => {
    const message = refused({ defaults: { agent: 'echo', skills: ['ghost'] }, steps: [step('a'), step('b')] });
    expect(message).toMatch(
      /^w.yaml:8:9: spec.defaults names the skill "ghost".* It has pr_review, release_process\.[^\n]*$/,
    );
  });

  it('counts the errors that it does not show', () => {
    const steps = Array.from({ length: 5000 }, (_, at) => after(`s${at}`, `gone${at}`));
    expect(catchInputError(() => fromServer(steps))).toMatch(/…and 4980 more problems\.$/);
  });
});

describe('inputs', () => {
  it('rejects an undeclared one once, with the ways to fix it', () => {
    const steps = [step('a', { description: 'On {topik}.' }), step('b', { expectedOutput: 'On {topik}.' })];
    expect(refused({ inputs: { topic: 'tea' }, steps })).toBe(
      'w.yaml:11:20: step "a" uses the input "topik", which is missing. Did you mean "topic"? ' +
        'Give it with --input topik=TEXT or under spec.inputs; to keep {topik} as text, put it in backticks.',
    );
  });

  it.each([
    [{ agents: [{ id: 'x', backstory: 'On {who}.' }] }, 'agent "x" uses the input "who"'],
    [{ defaults: { agent: 'echo', expectedOutput: 'In {language}.' } }, 'spec.defaults uses the input "language"'],
    [{ inputs: { unused: null } }, 'the input "unused" is missing'],
    [
      { inputs: { file: null }, steps: [step('a', { description: 'Read `{file}`.' })] },
      'step "a" uses the input "file"',
    ],
  ])('refuses %j', (spec, message) => {
    expect(refused({ steps: [step('a')], ...spec })).toContain(message);
  });

  it("accepts an empty value, and leaves other languages' braces as text", () => {
    const description = 'Serve /users/{id} from ${ROOT}, as `{name}` or {{name}}.{note}';
    expect(run({ inputs: { note: '' }, steps: [step('a', { description })] }).inputs).toEqual({ note: '' });
  });
});

describe('a small workflow that would grow huge', () => {
  const long = 'x'.repeat(100_000);

  it('is refused where its steps inherit too much', () => {
    const steps = Array.from({ length: 100 }, (_, at) => step(`s${at}`));
    const defaults = { agent: 'echo', expectedOutput: long };
    expect(refused({ defaults, steps })).toContain('comes to 9.5 MiB in all the steps that inherit it');
    expect(run({ defaults, steps: steps.map((own) => ({ ...own, expectedOutput: 'Short.' })) }).steps).toHaveLength(
      100,
    );
  });

  it('is refused where its inputs fill a text past the limit', () => {
    const steps = [step('a', { description: '{log} '.repeat(10_000) })];
    expect(refused({ inputs: { log: long }, steps })).toContain('step "a" has a text of over 8 MiB');
  });
});

describe('agents', () => {
  const agents = [
    { id: 'local', type: 'openai', model: 'a', baseUrl: 'http://one.test', apiKeyEnv: 'ONE', role: 'Writer' },
    { id: 'crew', model: 'anthropic/b', baseUrl: 'http://two.test', apiKeyEnv: 'TWO', role: 'Critic' },
  ];
  const steps = [step('a', { agent: 'local' }), step('b', { agent: 'crew' }), step('c', { agent: 'echo' }), step('d')];

  it("overrides the catalog's agents with the workflow's", () => {
    const { pinned } = run({ agents: [{ id: 'echo', type: 'echo', role: 'Mine' }], steps: [step('a')] });
    expect(pinned.agents.get('echo')?.role).toBe('Mine');
  });

  it('refuses two with one id', () => {
    expect(refused({ agents: [{ id: 'x' }, { id: 'x' }], steps: [step('a')] })).toContain('two agents have the id "x"');
  });

  it("applies spec.model to every agent, adds an implicit one, and never sends a provider another's URL or key", () => {
    const { pinned, steps: made } = run({ defaults: {}, model: 'openai/org/big', agents, steps });
    const chosen = { type: 'openai', model: 'org/big' };
    expect(made.map(({ spec }) => pinned.agents.get(spec.agent))).toEqual([
      { ...agents[0], ...chosen },
      { id: 'crew', role: 'Critic', ...chosen },
      { id: 'echo', ...chosen },
      { id: '_model', ...chosen },
    ]);
  });

  it("keeps a crewai agent's address for the provider that its model named", () => {
    const { pinned } = run({ model: 'anthropic/c', agents, steps });
    expect(pinned.agents.get('crew')).toEqual({ ...agents[1], type: 'anthropic', model: 'c' });
  });

  it('leaves no model behind under echo', () => {
    expect(run({ model: 'echo', agents, steps }).pinned.agents.get('local')).toEqual({
      price: { input: 0, output: 0 },
      id: 'local',
      type: 'echo',
      role: 'Writer',
    });
  });

  it('shows the warnings of those that are used, and of no other', () => {
    const entry = (id: string) => `id: ${id}\ntype: ollama\nselfcontained: true`;
    const catalog = smallCatalog({ 'agent_providers/a.yaml': entry('used'), 'agent_providers/b.yaml': entry('idle') });
    const { warnings } = run({ steps: [step('a', { agent: 'used' }), step('b', { agent: 'used' })] }, catalog);
    expect(warnings).toEqual([expect.stringMatching(/"used".*selfcontained/)]);
  });
});

it('warns that spec.catalog has no effect outside a cluster', () => {
  const { definition } = define(manifestText({ catalog: 'team', model: 'echo', steps: [step('a')] }));
  expect(expandWorkflow(definition, smallCatalog()).warnings).toEqual([
    expect.stringContaining('"team" is only read in a cluster'),
  ]);
  expect(expandWorkflow(definition, smallCatalog(), 'team').warnings).toEqual([]);
});

describe('catalog errors', () => {
  it('explain a skill whose file did not load', () => {
    const catalog = smallCatalog({ 'agent_skills/audit.yaml': 'id: audit\ncontent: [unclosed' });
    expect(refused({ steps: [step('a', { skills: ['audit'] })] }, catalog)).toMatch(/did not load: \S*audit\.yaml:2/);
  });

  it("explain a plugin's missing skill, using only the fields that a pack stores", () => {
    const catalog = smallCatalog({
      'plugins/dir/.claude-plugin/plugin.json': '{',
      'plugins/dir/skills/audit/SKILL.md': '---\nname: audit\ndescription: Audits code.\n---\nAudit.',
    });
    expect(catalog.problems).toEqual([{ path: expect.any(String), severity: 'warning', message: expect.any(String) }]);
    const steps = [step('a', { skills: ['tools:audit'] })];
    expect(refused({ steps }, catalog)).toMatch(/The cause may be \S*plugin\.json/);
  });

  it('are warnings of a run that does not need those files, up to ten', () => {
    const broken = Array.from({ length: 13 }, (_, at) => [`agent_skills/bad${at}.yaml`, 'content: [unclosed']);
    const { warnings } = run({ steps: [step('a')] }, smallCatalog(Object.fromEntries(broken)));
    expect([warnings.length, warnings.at(-1)]).toEqual([11, expect.stringContaining('3 more problems')]);
  });
});
