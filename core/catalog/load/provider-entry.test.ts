import { expect, it } from 'vitest';
import { formatProblems } from '../../../tests/support/skills.ts';
import { readDocument } from '../../parse/document.ts';
import { parseProviderEntry } from './provider-entry.ts';

const read = (fields: string) => parseProviderEntry(readDocument(`list:\n- {id: a, ${fields}}`, 'p.yaml'), ['list', 0]);

it('parses an entry, and ignores hardware, verbosity and blank fields', () => {
  const fields =
    'type: OpenAI, model: 4.10, role: R, goal: , planner_hint: H, hardware: [gpu], min_vram_gb: 8, verbose: true';
  expect(read(fields)).toStrictEqual({
    agent: { id: 'a', type: 'openai', model: '4.10', role: 'R', plannerHint: 'H' },
    problems: [],
  });
});

it("reads the fields of a Workflow's agent", () => {
  const fields = {
    baseUrl: 'http://own',
    apiKeyEnv: 'KEY',
    temperature: 0,
    maxOutputTokens: 9,
    contextWindow: 99,
    price: { input: 1, output: 2 },
    rateLimit: { requestsPerMinute: 5 },
    fallback: 'b',
  };
  expect(read(JSON.stringify(fields).slice(1, -1)).agent).toEqual({ id: 'a', ...fields });
});

it.each([
  ['type: openai, openai_base_url: one', 'one'],
  ['openai_base_url: one', 'one'],
  ['model: anthropic/m, anthropic_base_url: one, openai_base_url: two', 'one'],
  ['model: ollama/m, ollama_host: one', 'one'],
  ['type: ollama, ollama_host: workflow', undefined],
  ['type: huggingface, huggingface_base_url: one', 'one'],
  ['type: vllm, base_url: two, vllm_base_url: one', 'one'],
  ['type: jetstream, base_url: two', 'two'],
])('takes the base URL from {%s}', (fields, baseUrl) => {
  expect(read(fields).agent?.baseUrl).toBe(baseUrl);
});

it('records ignored settings as warnings for the runs that use the agent', () => {
  expect(read('type: ollama, selfcontained: true').agent?.warnings).toEqual([expect.stringContaining('OLLAMA_HOST')]);
  expect(read('type: ollama, selfcontained: false').agent?.warnings).toBeUndefined();
  expect(read('type: openai, base_url: x').agent?.warnings).toEqual([expect.stringContaining('sets base_url')]);
});

it('warns about an unknown field at its location', () => {
  expect(formatProblems(read('modle: m'))).toEqual([
    'warning: p.yaml:2:11: the field "modle" is unknown and ignored. Did you mean "model"?',
  ]);
});

it.each([
  ['provider_class: my.Class', 'provider_class names a Python class'],
  ['price: {input: 1}', 'price.output is missing'],
  ['type: opnai', 'Did you mean "openai"?'],
])('refuses {%s}', (fields, why) => {
  const result = read(fields);
  expect(result.agent).toBeUndefined();
  expect(formatProblems(result)).toEqual([expect.stringMatching(/^error: p.yaml:2:\d+: the agent "a" is not loaded/)]);
  expect(formatProblems(result)[0]).toContain(why);
});
