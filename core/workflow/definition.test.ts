import { describe, expect, it } from 'vitest';
import { define, manifestText, catchInputError } from '../../tests/support/workflow.ts';
import { formatDiagnostic } from '../parse/diagnostics.ts';
import { toObjectDocument } from '../parse/document.ts';
import { loadWorkflowObject } from './definition.ts';

const step = { id: 'a', description: 'Work.' };
const head = { apiVersion: 'skillwave.dev/v1alpha1', kind: 'Workflow' };
const defined = (spec: string | object) => define(manifestText(spec)).definition;
const refused = (spec: string | object) => catchInputError(() => defined(spec));
const withMetadata = (metadata: object) => define(JSON.stringify({ ...head, metadata, spec: { steps: [step] } }));

describe('strings keep their source text', () => {
  it("applies a merge key, and lets the step's own fields win", () => {
    const { spec } = defined('steps:\n- &first {id: a, description: Work., retries: 1}\n- {<<: *first, id: b}');
    expect(spec.steps).toEqual([
      { ...step, retries: 1 },
      { ...step, id: 'b', retries: 1 },
    ]);
  });

  it('keeps the source text of numbers and booleans, and warns that kubectl would not', () => {
    const { spec, warnings } = defined(`
inputs: {a: 20261225, b: 0.5, c: 1.10, d: 007, e: yes, f: 1_000, g: True, h: "no", n: x, "y": x}
steps: [{id: 1, description: Work., skills: [404]}]`);
    expect(spec.inputs).toMatchObject({
      a: '20261225',
      b: '0.5',
      c: '1.10',
      d: '007',
      e: 'yes',
      f: '1_000',
      g: 'True',
    });
    expect(spec.steps).toEqual([{ id: '1', description: 'Work.', skills: ['404'] }]);
    const quoted = warnings.map(({ message }) => /"(.*)"/.exec(message)?.[1]);
    expect(quoted.join(' ')).toBe('20261225 0.5 1.10 007 True 1 404 yes 1_000 n');
    expect(formatDiagnostic(warnings[2]!)).toBe(
      'w.yaml:5:36: spec.inputs.c is taken as text here, but kubectl needs quotes for that: "1.10".',
    );
  });

  it('warns of a bare question mark inside brackets, which kubectl refuses', () => {
    const { warnings } = defined(`
steps:
- {id: a, description: Ship it?, approval: "Sure?"}
- id: b
  description: Why not?
  acceptance: [Is it a? or b]`);
    expect(warnings.map(({ message }) => message)).toEqual([
      'spec.steps[0].description is taken as text here, but kubectl needs quotes for that: "Ship it?".',
      'spec.steps[1].acceptance[0] is taken as text here, but kubectl needs quotes for that: "Is it a? or b".',
    ]);
  });

  it('refuses a repeated key, with both of its lines', () => {
    expect(refused('steps:\n- id: a\n  description: One.\n  description: Two.')).toBe(
      'w.yaml:8:5: the key "description" is given twice, first on line 7. Keep one.',
    );
  });

  it('says to quote a description that is a placeholder alone', () => {
    expect(refused('steps:\n- id: a\n  description: {topic}')).toMatch(/^w.yaml:7:18: .*Put the value in quotes/);
  });

  it('warns of a comment that cuts a description', () => {
    const { warnings } = defined('steps:\n- id: a\n  description: Close ticket #12 today');
    expect(warnings.map(formatDiagnostic)).toEqual([expect.stringMatching(/^w.yaml:7:31: .*#12 today/)]);
  });
});

describe('fields', () => {
  it('suggests the right name for a misspelt field', () => {
    expect(refused({ steps: [{ ...step, depends_on: [] }] })).toBe(
      'w.yaml:8:7: spec.steps[0] has the unknown field "depends_on". Did you mean "dependsOn"?',
    );
  });

  it.each([
    [{ timeout: 30 }, 'timeout is not valid: give a number and a unit'],
    [{ timeout: '1 month' }, 'timeout is not valid: give a number and a unit'],
    [{ timeout: '-5m' }, 'timeout is not valid: give a number and a unit'],
    [{ timeout: '0s' }, 'timeout is not valid: give a time from 1ms to 24d'],
    [{ startTimeout: '30d' }, 'startTimeout is not valid: give a time from 1ms to 24d'],
    [{ retries: -1 }, 'retries is not valid: give a whole number from 0 to 100'],
    [{ skills: 'pr_review' }, 'skills is not valid: give a list such as [pr_review], [] for none, or the word auto'],
    [{ skills: null }, 'skills is not valid: give a list'],
    [{ skills: [{ id: 'x' }] }, 'skills[0] must be text'],
    [{ id: '_plan' }, 'id is not valid: start an id with a letter or a digit'],
    [{ description: ' \n' }, 'description is not valid: it is blank'],
  ])('refuses a step with %j', (fields, message) => {
    expect(refused({ steps: [{ ...step, ...fields }] })).toContain(`spec.steps[0].${message}`);
  });

  it.each([
    [{ inputs: { a: 'x' } }, 'spec has nothing to run'],
    [{ steps: [] }, 'it is empty; add a step'],
    [{ steps: [step], goal: 'Win.' }, 'spec has both steps and goal'],
    [{ steps: [step], planner: 'x' }, 'spec.planner has no goal to plan'],
    [{ steps: [step], model: 'gpt-4o' }, 'give echo, or TYPE/NAME'],
    [{ steps: [step], inputs: { 'a b': 'x' } }, 'is not a valid name'],
    ['inputs: {__proto__: x}\ngoal: Win.', '__proto__ is not a valid name'],
  ])('refuses the spec %j', (spec, message) => {
    expect(refused(spec)).toContain(message);
  });

  it.each([
    ['List', 'Give one of its items by itself'],
    ['Deployment', 'the kind is "Deployment", not Workflow'],
  ])('refuses the kind %s with one message', (kind, message) => {
    const text = JSON.stringify({ ...head, kind, spec: { replicas: 1 } });
    expect(catchInputError(() => define(text)).split('\n')).toEqual([expect.stringContaining(message)]);
  });
});

describe('limits', () => {
  it('rejects 5,001 steps and names the limit', () => {
    const steps = Array.from({ length: 5001 }, (_, index) => ({ ...step, id: `s${index}` }));
    const document = toObjectDocument({ ...head, metadata: { name: 'a' }, spec: { steps } });
    expect(catchInputError(() => loadWorkflowObject(document))).toContain('the limit is 5,000 steps a run');
  });

  it('counts what aliases expand to', () => {
    const copies = Array.from({ length: 20 }, (_, index) => `- {id: s${index}, description: *long}\n`).join('');
    const spec = `steps:\n- {id: a, description: &long ${'x'.repeat(100_000)}}\n${copies}`;
    expect(refused(spec)).toContain('over the limit of 1 MiB a workflow');
  });

  it('refuses an alias that holds itself', () => {
    expect(refused('steps: &all [*all]')).toContain('w.yaml:5:16: the alias *all is inside the value that it names');
  });
});

describe('metadata', () => {
  it("reads back what kubectl prints, and drops the old object's metadata", () => {
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{}', note: 'kept' };
    const own = { name: 'a.b', namespace: 'team', labels: { 'example.com/team': 'web' } };
    const metadata = {
      ...own,
      annotations,
      uid: 'u',
      resourceVersion: '7',
      creationTimestamp: null,
      managedFields: [],
    };
    const { manifest } = define(
      JSON.stringify({ ...head, metadata, spec: { steps: [step] }, status: { phase: 'Failed' } }),
    );
    expect(manifest).toEqual({ ...head, metadata: { ...own, annotations: { note: 'kept' } }, spec: { steps: [step] } });
  });

  it('names a run after its generateName', () => {
    const { definition, manifest } = withMetadata({ generateName: 'nightly-' });
    expect([definition.name, manifest.metadata]).toEqual(['nightly', { generateName: 'nightly-' }]);
  });

  it.each([
    [{ name: 'My_Review' }, 'such as "my-review"'],
    [{ name: 'a'.repeat(254) }, 'at most 253 characters'],
    [{ name: 'a', namespace: 'a.b' }, 'metadata.namespace is not valid'],
    [{ name: 'a', labels: { team: 'two words' } }, 'metadata.labels.team is not valid'],
    [{ name: 'a', lables: {} }, 'Did you mean "labels"?'],
    [{}, 'give it a name'],
  ])('refuses %j, as Kubernetes would', (metadata, message) => {
    expect(catchInputError(() => withMetadata(metadata))).toContain(message);
  });

  it('accepts unknown metadata from the API server', () => {
    const document = toObjectDocument({ ...head, metadata: { name: 'a', newer: 1 }, spec: { steps: [step] } });
    expect(loadWorkflowObject(document).name).toBe('a');
  });
});
