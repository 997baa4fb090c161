import { ClientRequest } from 'node:http';
import { LLMock } from '@copilotkit/aimock';
import { expect, it, onTestFinished, vi } from 'vitest';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { catchFailure, historyAfter, KEY, question, scriptedServer, weather } from '../../tests/support/model.ts';
import { getReplyText, type ModelRequest } from './model.ts';
import { resolveEndpoint } from './providers.ts';
import { RemoteModel } from './remote-model.ts';
import { createResponsesApi } from './responses.ts';

/** Only OpenAI's default URL uses this API, so the test overrides the endpoint's API. */
function createClient(baseUrl: string) {
  const agent = { id: 'writer', model: 'gpt-5-mini', baseUrl };
  const endpoint = { ...resolveEndpoint(agent, { OPENAI_API_KEY: KEY }), api: 'responses' as const };
  const model = new RemoteModel(agent, endpoint, createResponsesApi, { sleep: async () => {} });
  const attempt = fakeAttempt();
  const ask = (request: Partial<ModelRequest> = {}) =>
    model.call({ system: 'Be brief.', messages: [question], ...request }, attempt);
  return { ask, attempt };
}

it('has OpenAI store nothing, and sends its encrypted reasoning back', async () => {
  const mock = new LLMock({ port: 0, host: '127.0.0.1' });
  mock.on({ hasToolResult: true }, { content: 'Sunny.' });
  mock.on({}, { reasoning: 'Ask first.', toolCalls: [{ name: 'weather', arguments: '{"city":"Rome"}' }] });
  const { ask } = createClient(await mock.start());
  const sent = vi.spyOn(ClientRequest.prototype, 'end');
  onTestFinished(() => (sent.mockRestore(), mock.stop()));

  const { parts } = await ask({ tools: [weather] });
  const encrypted = parts[0]!.attached!.openai!.reasoningEncryptedContent as string;
  expect(atob(encrypted)).toMatch(/^aimock-encrypted-reasoning/);
  expect(getReplyText((await ask({ tools: [weather], messages: historyAfter(parts) })).parts)).toBe('Sunny.');
  expect(JSON.parse(sent.mock.calls[1]![0] as unknown as string)).toMatchObject({
    store: false,
    tools: [{ name: 'weather', strict: false }],
    input: [
      { content: 'Be brief.' },
      { role: 'user' },
      { type: 'reasoning', encrypted_content: encrypted, summary: [{ text: 'Ask first.' }] },
      { type: 'function_call', arguments: '{"city":"Rome"}' },
      { type: 'function_call_output', output: 'Sunny' },
    ],
  });
});

const created = { type: 'response.created', response: { id: 'resp_1', created_at: 1, model: 'gpt-5-mini' } };
const half = [
  created,
  { type: 'response.output_item.added', output_index: 0, item: { type: 'message', id: 'msg_1' } },
  { type: 'response.output_text.delta', item_id: 'msg_1', output_index: 0, delta: 'Half' },
];
const error = (code: string) => ({ type: 'error', sequence_number: 1, error: { type: code, code, message: 'Sorry.' } });
const usage = { input_tokens: 3, output_tokens: 4 };

it.each([
  ['StreamCut', half],
  [
    'OutputLimit',
    [
      ...half,
      { type: 'response.incomplete', response: { incomplete_details: { reason: 'max_output_tokens' }, usage } },
    ],
  ],
  [
    'ModelUnavailable',
    [...half, { type: 'response.failed', sequence_number: 3, response: { error: error('server_error').error } }],
  ],
  ['QuotaExhausted', [created, error('insufficient_quota')]],
  ['ContextOverflow', [created, error('context_length_exceeded')]],
  ['RateLimited', [created, error('rate_limit_exceeded')]],
])('fails as %s on a stream with that ending', async (reason, events) => {
  const { ask } = createClient((await scriptedServer([{ events }])).url);
  expect(await catchFailure(ask())).toMatchObject({ reason });
});
