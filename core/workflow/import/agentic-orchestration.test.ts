import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { define, expandText, manifestText, catchInputError } from '../../../tests/support/workflow.ts';
import { formatDiagnostic } from '../../parse/diagnostics.ts';
import { fillInputs } from '../../parse/placeholders.ts';
import { printManifest } from '../../parse/yaml.ts';

const task = (id: string, fields = {}) => ({ id, agent_provider_id: 'echo', description: `Do ${id}.`, ...fields });
const file = (workflow: object) => stringify({ workflow: { tasks: [task('a')], ...workflow } });

const BRIEF = `meta: {summary: Writes a brief}
workflow:
  name: Café Brief_2
  topic: 1.10
  providers:
    - {id: writer, type: echo, role: "Expert on {topic}", verbose: true, allow_delegation: false}
  skills: [pr_review]
  mcp_providers: []
  tasks:
    - {id: write, provider_id: writer, description: Write., skills: []}
    - id: read
      agent_provider_id: echo
      description: >
        Read {topic}
        for {name}.
      expected_output: Notes.
      skills:
  task_sequence: [read, write]
`;

describe('a workflow YAML', () => {
  it('becomes a chain in the order of task_sequence', () => {
    const { manifest, definition } = define(BRIEF);
    expect(definition.warnings).toEqual([]);
    expect(manifest.metadata).toEqual({
      name: 'cafe-brief-2',
      annotations: { 'kubernetes.io/description': 'Writes a brief' },
    });
    expect(manifest.spec).toEqual({
      inputs: { topic: '1.10', name: '{name}' },
      agents: [{ id: 'writer', type: 'echo', role: 'Expert on {topic}' }],
      defaults: { skills: ['pr_review'], dependencyOutputs: 'Previous' },
      steps: [
        { id: 'read', agent: 'echo', description: 'Read {topic} for {name}.', expectedOutput: 'Notes.' },
        { id: 'write', dependsOn: ['read'], agent: 'writer', description: 'Write.', skills: [] },
      ],
    });
  });

  it('runs the same as a file, converted and as a source, with other braces left as text', () => {
    const direct = expandText(BRIEF);
    for (const text of [printManifest(define(BRIEF).manifest), manifestText({ source: BRIEF })]) {
      const { steps, inputs, warnings } = expandText(text);
      expect([steps, warnings]).toEqual([direct.steps, []]);
      expect(fillInputs('Read {topic} for {name}.', inputs)).toBe('Read 1.10 for {name}.');
    }
  });

  it('follows the order of tasks where there is no sequence', () => {
    const { steps } = expandText(file({ tasks: [task('b'), task('a')] }));
    expect(steps.map(({ spec, dependsOn }) => [spec.id, dependsOn])).toEqual([
      ['b', []],
      ['a', ['b']],
    ]);
  });

  it('gets a distinct name even without Latin letters', () => {
    expect(define(file({ name: '調査' })).manifest.metadata.name).toMatch(/^workflow-[0-9a-f]{6}$/);
  });

  it.each([
    [{ rag_sources: ['docs'] }, '"rag_sources" is ignored'],
    [{ tasks: [task('a', { rag_query: 'x' })] }, '"rag_query" is ignored'],
    [{ tasks: [task('a', { expected_ouput: 'x' })] }, '"expected_ouput" is ignored. Did you mean "expected_output"?'],
    [{ tasks: [task('a', { provider_id: 'other' })] }, '"provider_id" is ignored'],
    [{ tasks: [task('a'), task('b', { mcp_providers: ['x'] })], task_sequence: ['a'] }, '"b" is not in task_sequence'],
    [{ agent_providers: [{ id: 'x', type: 'ollama', selfcontained: true }] }, 'OLLAMA_HOST must name one'],
    [{ agent_providers: [{ id: 'x', allow_delegation: true }] }, 'allow_delegation is ignored'],
  ])('warns of what it ignores in %j', (workflow, message) => {
    expect(define(file(workflow)).definition.warnings.map(formatDiagnostic)).toEqual([
      expect.stringContaining(message),
    ]);
  });

  it.each([
    [{ process: 'parallel' }, 'the process "parallel" is unknown'],
    [{ mcp_providers: [{ id: 'files', stdio: {} }] }, 'stdio.command is missing'],
    [{ tasks: [task('a', { mcp_providers: ['fetch'] })] }, 'names the MCP server "fetch"'],
    [{ tasks: [task('a'), task('a')] }, 'two tasks have the id "a"'],
    [{ tasks: [task('draft')], task_sequence: ['drafts'] }, 'Did you mean "draft"?'],
    [{ task_sequence: ['a', 'a'] }, 'names the task "a" twice'],
    [{ task_sequence: [] }, 'task_sequence is not valid: it is empty'],
    [{ tasks: [{ id: 'a' }] }, 'workflow.tasks[0].description is missing'],
    [{ agent_providers: [{ id: 'x', provider_class: 'my.Class' }] }, 'provider_class'],
    [{ tasks: [task('a', { description: 'On `{topic}`.' })] }, 'uses the input "topic", which is missing'],
  ])('refuses %j', (workflow, message) => {
    expect(catchInputError(() => expandText(file(workflow)))).toContain(message);
  });

  it.each([
    ['provider_id: writer', 'provider_id: writter', 'w.yaml:10:32: step "write"'],
    ['[pr_review]', '[pr-review]', 'w.yaml:7:12: spec.defaults'],
    ['skills: []', 'skills: [pr_review, x]', 'w.yaml:10:81: step "write"'],
  ])('points at what was typed when %s is misspelt', (right, wrong, start) => {
    expect(catchInputError(() => expandText(BRIEF.replace(right, wrong)))).toContain(start);
  });
});

describe('spec.source', () => {
  it('is overridden by the outer inputs, agents, defaults and model', () => {
    const { steps, inputs, pinned } = expandText(
      manifestText({
        source: BRIEF,
        inputs: { topic: 'tea' },
        agents: [{ id: 'writer', role: 'Poet' }],
        defaults: { skills: ['release_process'], retries: 0 },
        model: 'ollama/small',
      }),
    );
    expect(inputs.topic).toBe('tea');
    expect(pinned.agents.get('writer')).toEqual({ id: 'writer', role: 'Poet', type: 'ollama', model: 'small' });
    expect(steps).toMatchObject([
      { spec: { skills: ['release_process'] }, retries: 0, work: { dependencyOutputs: 'Previous' } },
      { spec: { skills: [] }, retries: 0 },
    ]);
  });

  it("reports its errors by its own line numbers, and outer errors by the file's", () => {
    const source = BRIEF.replace('provider_id: writer', 'provider_id: writter');
    const message = catchInputError(() => expandText(manifestText({ defaults: { skills: ['ghost'] }, source })));
    expect(message.match(/^.*?:\d+:\d+/gm)).toEqual(['w.yaml:7:9', 'w.yaml (spec.source):10:32']);
  });

  it.each([
    ['workflow:\n  tasks: [unclosed', /^w.yaml \(spec.source\):2:\d+: /],
    ['', /spec.source\): is empty/],
    ['brief.yaml', /this is not a workflow/],
    [manifestText({ goal: 'Win.' }), /this is a manifest/],
  ])('is refused where it is %j', (source, message) => {
    expect(catchInputError(() => define(manifestText({ source })))).toMatch(message);
  });
});
