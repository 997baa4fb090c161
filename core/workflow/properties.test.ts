import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { mutatedDocuments, propertyOptions, mutatedTexts, valueUnlessRejected } from '../../tests/support/mutations.ts';
import { define, smallCatalog } from '../../tests/support/workflow.ts';
import { readDocument, toObjectDocument } from '../parse/document.ts';
import { printManifest } from '../parse/yaml.ts';
import { loadTemplateObject, loadWorkflowObject } from './definition.ts';
import { expandWorkflow } from './expand.ts';

const spec = {
  inputs: { topic: 'waves' },
  parallelism: 3,
  timeout: '4h',
  budget: { tokens: 9000 },
  workspace: { git: { url: 'https://example.com/a.git', ref: 'main' } },
  agents: [
    { id: 'm', type: 'openai', model: 'x', price: { input: 1, output: 2 }, rateLimit: { tokensPerMinute: 9000 } },
  ],
  defaults: { agent: 'm', skills: ['pr_review'] },
  steps: [
    { id: 'list', description: 'List {topic}.', outputSchema: { type: 'array', items: { type: 'string' } } },
    { id: 'each', dependsOn: ['list'], forEach: 'steps.list.output', description: 'Do {item}.', skills: 'auto' },
    { id: 'edit', description: 'Edit.', tools: ['edit'], scope: ['src/'], verify: 'true', skillsOnDemand: ['rel*'] },
    { id: 'ship', dependsOn: ['each', 'edit'], when: 'inputs.topic != ""', approval: 'Ship?', run: 'echo', retries: 1 },
  ],
};
const head = { apiVersion: 'skillwave.dev/v1alpha1', metadata: { name: 'a', labels: { team: 'web' } } };
const workflow = { ...head, kind: 'Workflow', spec };
const schedule = { cron: '0 9 * * 1', timeZone: 'Europe/Oslo', concurrencyPolicy: 'Forbid', historyLimit: 3 };
const template = { ...head, kind: 'WorkflowTemplate', spec: { ...spec, schedule } };

const slow = { timeout: 600_000 };

/** A property test proves little if its inputs are all accepted or all rejected. */
function expectBoth<T>(inputs: fc.Arbitrary<T>, valid: T, isAccepted: (input: T) => boolean) {
  const outcomes = new Set<boolean>();
  fc.assert(
    fc.property(inputs, (input) => void outcomes.add(isAccepted(input))),
    { numRuns: Math.ceil(propertyOptions.numRuns / 5), examples: [[valid]] },
  );
  expect(outcomes).toEqual(new Set([true, false]));
}

/** An accepted manifest must still be accepted after printing, and mean the same. */
function reader() {
  const catalog = smallCatalog();
  return (text: string) => {
    const defined = valueUnlessRejected(() => define(text));
    const run = defined && valueUnlessRejected(() => expandWorkflow(defined.definition, catalog));
    if (!run) return false;
    expect(expandWorkflow(define(printManifest(defined.manifest)).definition, catalog).steps).toEqual(run.steps);
    return true;
  };
}

describe('the manifest reader gives a run or an InputError', () => {
  it('for a Workflow with random parts changed', slow, () => {
    const read = reader();
    expectBoth(mutatedDocuments(workflow), workflow, (value) => read(JSON.stringify(value)));
  });

  it('for a template with random typos', slow, () => {
    const text = stringify(template, { collectionStyle: 'flow' });
    expectBoth(fc.oneof(mutatedTexts(text), mutatedTexts(stringify(template))), text, reader());
  });

  it("for the API server's objects, a Workflow over its template", slow, () => {
    const catalog = smallCatalog();
    const valid = [{ ...workflow, spec: { templateRef: { name: 'a' }, inputs: { topic: 'tides' } } }, template];
    expectBoth(mutatedDocuments(valid), valid, (mutant) => {
      const pair = JSON.parse(JSON.stringify(mutant));
      const [own, under] = [0, 1].map((at) => toObjectDocument(Array.isArray(pair) ? pair[at] : pair));
      valueUnlessRejected(() => loadTemplateObject(under!));
      return (
        valueUnlessRejected(() => expandWorkflow(loadWorkflowObject(own!, under), catalog, 'default')) !== undefined
      );
    });
  });

  it('for any spec', slow, () => {
    const read = reader();
    const specs = fc.dictionary(fc.constantFrom('goal', 'source', ...Object.keys(spec)), fc.jsonValue({ maxDepth: 3 }));
    expectBoth<object>(specs, spec, (any) => read(JSON.stringify({ ...workflow, spec: any })));
  });
});

it('expands aliases and merge keys to what the YAML library gives', slow, () => {
  const alias = fc.constantFrom('*a ', '*b ');
  const anchor = fc.constantFrom('', '', '&a ', '&b ');
  const { node } = fc.letrec<{ node: string }>((tie) => {
    const field = fc.oneof(fc.tuple(fc.constantFrom('p', 'q', 'r'), tie('node')), fc.tuple(fc.constant('<<'), alias));
    const map = fc
      .uniqueArray(field, { selector: ([key]) => key, maxLength: 3 })
      .map((fields) => `{${fields.map((each) => each.join(': ')).join(', ')}}`);
    const list = fc.array(tie('node'), { maxLength: 3 }).map((items) => `[${items.join(', ')}]`);
    const anchored = fc.tuple(anchor, fc.oneof(map, list)).map((parts) => parts.join(''));
    return { node: fc.oneof({ maxDepth: 3 }, fc.constantFrom('1', 'x'), alias, anchored, anchored) };
  });
  expectBoth(node, '{<<: *b , p: 3}', (inner) => {
    const text = `[&a {p: 1}, &b {<<: *a, q: 2}, ${inner}, *a, *b, {<<: [{r: 1}, {r: 2}]}]`;
    const document = valueUnlessRejected(() => readDocument(text, 'w.yaml'));
    if (!document) return false;
    expect(document.value).toEqual(parse(text, { merge: true, maxAliasCount: -1 }));
    return true;
  });
});

it('parses 5,000 steps that merge the same fields, and locates a merged field at its anchor', () => {
  const steps = Array.from({ length: 4999 }, (_, n) => `- {<<: *first, id: s${n}}\n`).join('');
  const document = readDocument(`- &first {id: a, description: Work., skills: [x, y]}\n${steps}`, 'w.yaml');
  expect((document.value as object[]).at(-1)).toEqual({ id: 's4998', description: 'Work.', skills: ['x', 'y'] });
  expect([document.locate([4999, 'skills', 1]).line, document.locate([4999, 'id']).line]).toEqual([1, 5000]);
});
