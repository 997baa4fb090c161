import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import {
  mutatedDocuments,
  propertyOptions,
  mutatedTexts,
  valueUnlessRejected,
} from '../../../tests/support/mutations.ts';
import { define, manifestText, smallCatalog } from '../../../tests/support/workflow.ts';
import type { Catalog } from '../../catalog/catalog.ts';
import { printManifest } from '../../parse/yaml.ts';
import { expandWorkflow } from '../expand.ts';

const server = { id: 'files', required_env: ['ROOT'], stdio: { command: 'serve', args: ['.'], env: { A: 'b' } } };

const FORMATS = {
  'workflow YAML': {
    meta: { summary: 'A panel' },
    workflow: {
      name: 'Panel',
      topic: 'tides',
      process: 'hierarchical',
      agent_providers: [
        { id: 'chair', type: 'openai', model: 'openai/m', role: 'Chair on {topic}', allow_delegation: true },
        { id: 'expert', type: 'ollama', ollama_host: 'models:11434', goal: 'Know', backstory: 'Old.' },
      ],
      skills: ['pr_review'],
      mcp_providers: [server, { id: 'web', streamable_http: { url: 'https://example.com/mcp', headers: { A: 'b' } } }],
      tasks: [
        { id: 'a', agent_provider_id: 'chair', description: 'Ask of {topic}.', expected_output: 'Text.', skills: [] },
        { id: 'b', provider_id: 'expert', description: 'Answer.', mcp_providers: ['files'] },
      ],
      task_sequence: ['b', 'a'],
    },
  },
  'planner JSON': {
    plan_summary: 'Two steps',
    skill_ids: ['pr_review'],
    mcp_provider_ids: [server],
    steps: [
      { id: 'a', agent_provider_id: 'echo', description: 'Read {topic}.', expected_output: 'Notes.', rationale: 'So.' },
      { provider_id: 'echo', depends_on: ['a'], description: 'Write.', skill_ids: [], mcp_provider_ids: ['files'] },
    ],
  },
  'oh-my-agent plan': {
    id: 'cart',
    title: 'A cart',
    description: 'For the shop',
    tasks: [
      { id: 'a', agent: 'db', title: 'Tables', priority: 1, scope: ['db/'], estimated_complexity: 'low', notes: ['N'] },
      { id: 'b', owner: 'qa', file: 'x.ts', priority: 2, dependencies: ['a'], acceptance_criteria: ['It works'] },
    ],
    phases: [
      { title: 'End', tasks: [{ id: 'c', agent: 'human', description: 'Go?', deps: 'all prior', acceptance: 'A' }] },
    ],
  },
};

const overrides = { model: 'echo', inputs: { topic: 'waves' } };

/** Returns whether the text is accepted. If it is, its manifest must be accepted too and mean the same. */
function check(text: string, catalog: Catalog) {
  const defined = valueUnlessRejected(() => define(text, overrides));
  const run = defined && valueUnlessRejected(() => expandWorkflow(defined.definition, catalog));
  if (!run) return false;
  expect(expandWorkflow(define(printManifest(defined.manifest)).definition, catalog).steps).toEqual(run.steps);
  return true;
}

/** A property test proves little if its inputs are all accepted or all rejected. */
const BOTH = new Set([true, false]);

function collectOutcomes(texts: fc.Arbitrary<string>) {
  const catalog = smallCatalog();
  const outcomes = new Set<boolean>();
  fc.assert(
    fc.property(texts, (text) => void outcomes.add(check(text, catalog))),
    propertyOptions,
  );
  return outcomes;
}

const slow = { timeout: 600_000 };

describe.each(Object.entries(FORMATS))('%s gives a workflow or an InputError', (_, valid) => {
  it('with random parts changed', slow, () => {
    expect(collectOutcomes(mutatedDocuments(valid).map((value) => JSON.stringify(value)))).toEqual(BOTH);
  });

  it('with random typos', slow, () => {
    expect(collectOutcomes(fc.oneof(mutatedTexts(stringify(valid)), mutatedTexts(JSON.stringify(valid))))).toEqual(
      BOTH,
    );
  });

  it('as a source', slow, () => {
    const sources = mutatedDocuments(valid).map((value) => manifestText({ source: stringify(value) }));
    expect(collectOutcomes(sources)).toEqual(BOTH);
  });

  it('with special YAML values in random places', slow, () => {
    const text = JSON.stringify(valid);
    const scalars = [...text.matchAll(/"[^"]*"(?!:)/g)];
    const odd = [
      '&x [*x]',
      '&x {a: *x}',
      '!!binary aGk=',
      '!!set {a}',
      '!!omap [a: 1]',
      '!!timestamp 2020-01-01',
      '.inf',
    ];
    const more = [
      '.nan',
      '0x10',
      '1.10',
      '~',
      '{[a]: b}',
      '{<<: 1}',
      '{toString: 1}',
      `${'['.repeat(200)}${']'.repeat(200)}`,
    ];
    const texts = fc
      .tuple(fc.constantFrom(...scalars), fc.constantFrom(...odd, ...more))
      .map(([{ index, 0: old }, value]) => `${text.slice(0, index)} ${value} ${text.slice(index + old.length)}`);
    expect(collectOutcomes(texts)).toEqual(BOTH);
  });
});

it('refuses arbitrary text and data with an InputError, or reads it', slow, () => {
  const catalog = smallCatalog();
  const keyed = fc.dictionary(fc.constantFrom('workflow', 'steps', 'tasks', 'phases', 'meta'), fc.jsonValue());
  const texts = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.string(),
    fc.json(),
    keyed.map((value) => stringify(value)),
  );
  fc.assert(
    fc.property(texts, (text) => void check(text, catalog)),
    propertyOptions,
  );
});
