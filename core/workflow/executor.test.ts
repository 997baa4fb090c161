import { describe, expect, it } from 'vitest';
import { expandText, manifestText, catchInputError, smallCatalog } from '../../tests/support/workflow.ts';
import { stepSchema } from '../api/step.ts';

const catalog = () =>
  smallCatalog({
    'agent_providers/coder.yaml': 'id: coder\ntype: command\ncommand: codex exec -',
    'mcp_providers/files.yaml': 'id: files\nstdio: {command: npx}',
    'mcp_providers/search.yaml': 'id: search\nstreamable_http: {url: "https://search.test/mcp"}',
    'agent_tools/read.yaml': 'id: read',
    'agent_tools/shell.yaml': 'id: shell',
  });
const run = (steps: object[], more: object = {}) => expandText(manifestText({ steps, ...more }), catalog());
const task = (fields: object = {}) => ({ id: 'a', agent: 'echo', description: 'Work.', ...fields });
const script = (fields: object = {}) => ({ id: 's', run: 'ls', ...fields });

describe('defaults', () => {
  it('for agents are silently ignored by a script', () => {
    const defaults = { agent: 'echo', description: 'Work.', tools: ['shell'], skills: ['pr_review'], image: 'busybox' };
    const { steps, warnings } = run([script(), { id: 'a' }], { defaults });
    expect(warnings).toEqual([]);
    expect(stepSchema.parse(steps[0])).toEqual(steps[0]);
    expect(steps[0]?.work).toEqual({ kind: 'script', run: 'ls' });
    expect(steps[0]?.spec).toMatchObject({ skills: [], tools: [] });
    expect(steps[0]?.spec).not.toHaveProperty('agent');
    expect(steps.map(({ toolContainer }) => toolContainer)).toEqual([
      { image: 'busybox', secrets: [], modelShell: false },
      { image: 'busybox', secrets: [], modelShell: true },
    ]);
  });

  it('for scripts are ignored by an agent', () => {
    const { steps, warnings } = run([{ id: 's' }, task()], { defaults: { run: 'ls', secrets: ['skillwave-env-x'] } });
    expect(steps.map(({ work, toolContainer }) => [work.kind, toolContainer?.secrets])).toEqual([
      ['script', ['skillwave-env-x']],
      ['agent', undefined],
    ]);
    expect(warnings).toEqual([]);
  });

  it('give a coding agent no tools, and an empty verify switches the default off', () => {
    const defaults = { tools: ['read'], verify: 'npm test' };
    const { steps, warnings } = run([task({ agent: 'coder' }), task({ id: 'b', verify: '' })], { defaults });
    expect(steps[0]).toMatchObject({ spec: { tools: [] }, work: { verify: 'npm test' } });
    expect(steps[1]?.work).not.toHaveProperty('verify');
    expect(warnings).toEqual([]);
  });
});

it.each([
  [{}, undefined],
  [{ mcpProviders: ['search'] }, undefined],
  [{ mcpProviders: ['files'] }, false],
  [{ tools: ['read'] }, false],
  [{ verify: 'true' }, false],
  [{ tools: ['shell'] }, true],
  [{ agent: 'coder' }, true],
])('gives %j a tool container whose modelShell is %s', (fields, modelShell) => {
  expect(run([task(fields)]).steps[0]?.toolContainer?.modelShell).toBe(modelShell);
});

it('pins only the servers and tools that are used, with inline servers on top', () => {
  const mcpProviders = [{ id: 'files', streamableHttp: { url: '${FILES}/mcp' } }];
  const { pinned } = run([task({ mcpProviders: ['files'], tools: ['read', 'edit'] })], { mcpProviders });
  expect([...pinned.mcpServers.values()]).toMatchObject([{ id: 'files', transport: { url: '${FILES}/mcp' } }]);
  expect([...pinned.tools.keys()]).toEqual(['read']);
});

it('writes quantities as text', () => {
  const resources = { requests: { cpu: 0.5, memory: '1G' }, limits: { cpu: '500m', memory: '1Gi' } };
  expect(run([script({ resources })]).steps[0]?.toolContainer?.resources).toEqual({
    requests: { cpu: '0.5', memory: '1G' },
    limits: { cpu: '500m', memory: '1Gi' },
  });
});

it('inlines a shipped schema, also inside another', () => {
  const scan = { $ref: 'skillwave:scan-result' };
  const list = { type: 'array', items: { $ref: 'skillwave:integration-check' } };
  const { steps, warnings } = run([task({ outputSchema: scan }), script({ outputSchema: list })]);
  expect(steps.map(({ work }) => work)).toMatchObject([
    { outputSchema: { required: ['status', 'summary', 'findings'] } },
    { outputSchema: { items: { required: ['status', 'summary', 'checks'] } } },
  ]);
  expect(warnings).toEqual([]);
});

it('fills no input in a script', () => {
  const { steps, warnings } = run([script({ run: "awk '{print}' {file} $INPUT_FILE" })], { inputs: { file: 'x' } });
  expect(steps[0]?.work).toMatchObject({ run: "awk '{print}' {file} $INPUT_FILE" });
  expect(warnings).toEqual([expect.stringContaining('{file} in a script, where inputs are not filled')]);
});

it.each([
  [script({ description: 'List.' }), {}, 'description has no effect on step "s", which is done by a script'],
  [task({ agent: 'coder', tools: ['read'] }), {}, 'tools has no effect on step "a", which is done by a coding agent'],
  [task({ image: 'busybox' }), {}, 'image has no effect on step "a"'],
  [task(), { defaults: { image: 'busybox' } }, 'spec.defaults.image has no effect'],
  [script({ scope: ['src'] }), {}, 'has no effect without a workspace'],
  [script({ run: 'echo $INPUT_TOPC' }), { inputs: { topic: 'x' } }, 'Did you mean "INPUT_TOPIC"?'],
  [script({ outputSchema: { requried: ['a'] } }), {}, 'unknown keyword: "requried"'],
  [task({ agent: 'coder' }), { model: 'echo' }, 'is a coding agent, and the model echo replaces it'],
])('warns of %j with %j', (step, more, warning) => {
  expect(run([step], more).warnings).toEqual([expect.stringContaining(warning)]);
});

it.each([
  [script({ agent: 'echo' }), {}, 'has both run and agent'],
  [{ id: 'a' }, { defaults: { run: 'ls', description: 'Work.' } }, 'inherits both run and description'],
  [task({ agent: 'coder', tools: ['ask'] }), {}, `coding agent, which can't have the tool "ask"`],
  [task({ tools: ['files'] }), {}, 'name it under mcpProviders'],
  [task({ mcpProviders: ['file'] }), {}, 'Did you mean "files"?'],
  [task({ acceptance: ['{x} holds'] }), {}, 'uses the input "x", which is missing'],
  [script({ secrets: ['skillwave-env'] }), {}, "skillwave-env itself holds the models' keys"],
  [script({ secrets: ['database'] }), {}, 'name a Secret skillwave-env-NAME'],
  [script({ scope: ['../x'] }), {}, 'without ..'],
  [script({ scope: ['src/**'] }), {}, 'and no glob'],
  [script({ resources: { limits: { memory: '1GB' } } }), {}, 'give a Kubernetes quantity'],
  [script({ resources: { requests: { memory: '1Gi' }, limits: { memory: '1G' } } }), {}, 'more than its limit'],
  [script({ outputSchema: { type: 'text' } }), {}, 'the outputSchema of step "s" is not valid: type must be'],
  [script({ outputSchema: { $ref: 'skillwave:scan-results' } }), {}, 'Did you mean "skillwave:scan-result"?'],
  [script({ outputSchema: { $ref: 'https://schemas.test/a.json' } }), {}, "can't resolve reference"],
  [script(), { inputs: { 'a-b': '1', a_b: '2' } }, 'are both $INPUT_A_B'],
  [task(), { model: 'command/codex' }, 'spec.model is not valid'],
  [task(), { agents: [{ id: 'x', type: 'command' }] }, 'agent "x" has no command'],
  [task(), { agents: [{ id: 'x', command: 'codex' }] }, 'only the type command runs'],
  [task(), { agents: [{ id: 'x', type: 'command', command: 'codex', model: 'm' }] }, 'which model does not reach'],
  [task(), { mcpProviders: [{ id: 'x' }] }, 'exactly one of stdio and streamableHttp'],
])('refuses %j with %j', (step, more, message) => {
  expect(catchInputError(() => run([step], more))).toContain(message);
});
