import { ClientRequest } from 'node:http';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { limits } from '../../core/limits.ts';
import { addUsage, createEmptyUsage } from '../../core/run/spending.ts';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { chatChunk, messageBlock } from '../../tests/support/model-events.ts';
import type { Reply } from '../../tests/support/model-server.ts';
import { catchFailure, historyAfter, KEY, question, scriptedServer, weather } from '../../tests/support/model.ts';
import { ChatReply } from './chat-reply.ts';
import { findReplyConcern, getReplyText, type ModelRequest } from './model.ts';
import { loadModelApi } from './open.ts';
import { resolveEndpoint, type ModelEndpoint } from './providers.ts';
import { RemoteModel } from './remote-model.ts';

async function createModel(api: ModelEndpoint['api'], replies: Reply[], settings = {}) {
  const { url, requests } = await scriptedServer(replies);
  const model = api === 'anthropic' ? 'claude-haiku-4-5' : 'm';
  const agent = { id: 'writer', model, baseUrl: url, price: { input: 1, output: 2 }, ...settings };
  const endpoint = { ...resolveEndpoint(agent, { OPENAI_API_KEY: KEY }), api };
  const remote = new RemoteModel(agent, endpoint, await loadModelApi(api), { sleep: async () => {} });
  const attempt = fakeAttempt();
  const ask = (request: Partial<ModelRequest> = {}) =>
    remote.call({ system: '', messages: [question], ...request }, attempt);
  return { ask, attempt, requests };
}

const counts = { input_tokens: 10, output_tokens: 5 };
const chat = (delta: object, ...reasons: string[]) => ({
  events: [
    chatChunk(delta),
    ...reasons.map((reason) => chatChunk({}, reason)),
    { usage: { prompt_tokens: 10, completion_tokens: 5 } },
    '[DONE]',
  ],
});
const messages = (blocks: unknown[], ...deltas: object[]) => ({
  events: [
    { type: 'message_start', message: { id: 'm', role: 'assistant', usage: { input_tokens: 10 } } },
    ...blocks,
    ...deltas.map((delta) => ({ type: 'message_delta', delta, usage: counts })),
    { type: 'message_stop' },
  ],
});
const block = (text: string) => messageBlock(0, { type: 'text', text: '' }, [{ type: 'text_delta', text }]);
const responses = (events: object[], type = 'response.completed') => ({
  events: [
    { type: 'response.created', response: { id: 'r', created_at: 1, model: 'm' } },
    ...events,
    { type, response: { usage: counts } },
  ],
});
const output = (delta: string, kind = 'output_text') => [
  { type: 'response.output_item.added', output_index: 0, item: { type: 'message', id: 'm' } },
  { type: `response.${kind}.delta`, item_id: 'm', output_index: 0, content_index: 0, delta },
];
const textReply = {
  chat: (text: string) => chat({ content: text }, 'stop'),
  anthropic: (text: string) => messages(block(text), { stop_reason: 'end_turn' }),
  responses: (text: string) => responses(output(text)),
};
const apis = ['chat', 'anthropic', 'responses'] as const;

describe('a truncated or refused reply', () => {
  const words = { content: 'My words' };
  const stop = { stop_reason: 'end_turn' };
  const native = { choices: [{ delta: words, finish_reason: 'stop', native_finish_reason: 'MAX_TOKENS' }] };
  it.each([
    ['chat', 'length, then stop', 'OutputLimit', chat(words, 'length', 'stop')],
    ['chat', 'stop, then length', 'OutputLimit', chat(words, 'stop', 'length')],
    ['chat', "a provider's own reason", 'OutputLimit', { events: [native, ...chat({}).events] }],
    ['chat', 'content_filter, then stop', 'ContentFiltered', chat(words, 'content_filter', 'stop')],
    ['chat', 'abort, then stop', 'ReplyInterrupted', chat(words, 'abort', 'stop')],
    ['chat', 'a refusal', 'ContentFiltered', chat({ refusal: 'My words' }, 'stop')],
    ['chat', 'a refusal and no reason', 'ContentFiltered', chat({ refusal: 'My words' })],
    ['chat', 'tool_calls and no call', 'ToolCallMissing', chat(words, 'tool_calls', 'stop')],
    ['chat', 'a think tag left open', 'EmptyReply', chat({ content: '<think>My words' }, 'stop')],
    [
      'anthropic',
      'max_tokens, then end_turn',
      'OutputLimit',
      messages(block('My words'), { stop_reason: 'max_tokens' }, stop),
    ],
    ['anthropic', 'pause_turn', 'ReplyInterrupted', messages(block('My words'), { stop_reason: 'pause_turn' })],
    ['anthropic', 'tool_use and no call', 'ToolCallMissing', messages(block('My words'), { stop_reason: 'tool_use' })],
    [
      'anthropic',
      'an explained refusal',
      'ContentFiltered',
      messages([], { stop_reason: 'refusal', stop_details: { type: 'refusal', explanation: 'My words' } }),
    ],
    ['responses', 'incomplete and no reason', 'ReplyInterrupted', responses(output('My words'), 'response.incomplete')],
    ['responses', 'a refusal', 'ContentFiltered', responses(output('My words', 'refusal'))],
  ] as const)(
    'in %s, with %s, fails as %s, is counted, and is kept in the transcript',
    async (api, _, reason, reply) => {
      const { ask, attempt } = await createModel(api, [reply as Reply]);
      expect((await catchFailure(ask())).reason).toBe(reason);
      expect(attempt.usages).toMatchObject([{ inputTokens: 10, outputTokens: 5, usd: 20 / 1e6 }]);
      expect(attempt.checkpoints).toMatchObject([
        { thread: `unused reply (${reason})`, messages: [{ role: 'assistant', parts: [{ text: 'My words' }] }] },
      ]);
    },
  );

  it.each(['{"city": "Ro', ''])('fails where it stops at the cap inside the arguments %j', async (input) => {
    const { ask } = await createModel('chat', [{ calls: [{ name: 'weather', input }] }], { maxOutputTokens: 5 });
    expect((await catchFailure(ask())).reason).toBe('OutputLimit');
  });

  it.each(apis)('in %s gets a concern if it stops at exactly the output limit, but not below it', async (api) => {
    const at = await createModel(api, [textReply[api]('Half')], { maxOutputTokens: 5 });
    expect(findReplyConcern((await at.ask()).parts)?.reason).toBe('ReplyMayBeCut');
    const below = await createModel(api, [textReply[api]('Whole')], { maxOutputTokens: 6 });
    expect(findReplyConcern((await below.ask()).parts)).toBeUndefined();
  });

  it("gets a concern at the output limit that Anthropic's client chose", async () => {
    const { ask } = await createModel('anthropic', [{ text: 'Half', usage: { input: 10, output: 64_000 } }]);
    expect(findReplyConcern((await ask()).parts)?.reason).toBe('ReplyMayBeCut');
  });
});

describe('the cost is unknown, and not 0', () => {
  it.each([
    [{ input: 1, output: 2 }, null],
    [{ input: 0, output: 0 }, 0],
  ])('when a model at the price %j reports no counts: %s', async (price, usd) => {
    const spent = createEmptyUsage();
    addUsage(spent, (await (await createModel('chat', [{ text: 'ok', usage: null }], { price })).ask()).usage);
    expect(spent.usd).toBe(usd);
  });

  it.each([
    ['chat', 0],
    ['anthropic', 10],
  ] as const)('where a stream of %s breaks off', async (api, inputTokens) => {
    const { ask, attempt } = await createModel(api, [{ text: 'Half', fault: 'cut' }, { status: 503 }, 'ok']);
    await ask();
    expect(attempt.usages).toEqual([{ model: expect.any(String), inputTokens, outputTokens: 0, unknown: true }]);
  });
});

it.each(apis)(
  'in %s, reasoning in the text is kept out of the answer, and goes back as it was written',
  async (api) => {
    const text = '<think>I could say SHIP</think> HOLD';
    const { ask, requests, attempt } = await createModel(api, [textReply[api](text)]);
    const { parts } = await ask();
    expect(parts).toMatchObject([
      { type: 'reasoning', text: 'I could say SHIP' },
      { type: 'text', text: 'HOLD' },
    ]);
    await ask({ messages: [question, { role: 'assistant', parts }, question] });
    expect(JSON.stringify(requests[1]!.body)).toContain(JSON.stringify(text));
    expect(JSON.stringify(requests[1]!.body)).not.toContain('reasoning_content');
    expect(attempt.warnings).toEqual([]);
  },
);

describe("a call's arguments", () => {
  const json = '{"id": 9007199254740993, "price": 1.10, "far": 1e400, "note": "$& é \\""}';
  const raw = (event: object) => JSON.stringify(event).replace('"ARGUMENTS"', () => json);
  const item = { type: 'function_call', id: 'f', call_id: 'c', name: 'weather', arguments: json, status: 'completed' };
  const start = {
    type: 'content_block_start',
    index: 0,
    content_block: { type: 'tool_use', id: 'c', name: 'weather', input: 'ARGUMENTS' },
  };
  it.each([
    ['chat', 'text', { calls: [{ name: 'weather', input: json }] }],
    [
      'chat',
      'an object',
      {
        events: [
          raw(chatChunk({ tool_calls: [{ function: { name: 'weather', arguments: 'ARGUMENTS' } }] }, 'tool_calls')),
        ],
      },
    ],
    ['anthropic', 'text', { calls: [{ name: 'weather', input: json }] }],
    [
      'anthropic',
      'an object',
      messages([raw(start), { type: 'content_block_stop', index: 0 }], { stop_reason: 'tool_use' }),
    ],
    [
      'responses',
      'text',
      responses(['added', 'done'].map((end) => ({ type: `response.output_item.${end}`, output_index: 0, item }))),
    ],
  ] as const)('that come in %s as %s keep their numbers, also when they are sent back', async (api, _, reply) => {
    const { ask } = await createModel(api, [reply as Reply, textReply[api]('ok')]);
    const { parts } = await ask({ tools: [weather] });
    expect(parts).toMatchObject([{ type: 'call', json }]);
    const sent = vi.spyOn(ClientRequest.prototype, 'end');
    onTestFinished(() => sent.mockRestore());
    expect(getReplyText((await ask({ tools: [weather], messages: historyAfter(parts) })).parts)).toBe('ok');
    expect(sent.mock.calls[0]![0]).toContain(
      api === 'anthropic' ? `"input":${json.replaceAll(/([:,]) /g, '$1')}` : `"arguments":${JSON.stringify(json)}`,
    );
  });

  it('are malformed with a duplicate key', async () => {
    const input = '{"city": "Rome", "city": "Oslo"}';
    const { ask } = await createModel('chat', [{ calls: [{ name: 'weather', input }] }]);
    expect((await ask()).parts).toMatchObject([{ input }]);
  });
});

describe('a long stream', () => {
  const piece = 'x'.repeat(20);
  const fields: Record<string, (at: number, text: string) => object> = {
    'reasoning_details of one block': (_, text) => ({
      reasoning_details: [{ type: 'reasoning.text', format: 'unknown', index: 0, text }],
    }),
    'encrypted reasoning_details': (index, data) => ({
      reasoning_details: [{ type: 'reasoning.encrypted', index, data }],
    }),
    'text and reasoning in turn': (_, text) => ({ content: text, reasoning: text }),
    extra_content: (_, text) => ({ extra_content: { text } }),
    'arguments with the name repeated': (at, text) => ({
      tool_calls: [{ index: 0, function: { name: 'f', arguments: at ? `${text}}` : '{"a":"' } }],
    }),
  };
  function feed(delta: (at: number) => object, chunks: number) {
    const reply = new ChatReply({ signal: new AbortController().signal, onContent() {} });
    for (let at = 0; at < chunks; at++) reply.add({ choices: [{ delta: delta(at) }] });
    return reply.end(true);
  }
  const manyCalls = (index: number) => ({ tool_calls: [{ index, id: `c${index}`, function: { name: 'f' } }] });

  // In quadratic time these take minutes.
  it.each(Object.entries(fields))('of 200,000 chunks of %s is read in linear time', (_, delta) => {
    const before = process.cpuUsage();
    feed((at) => delta(at, piece), 200_000);
    expect(process.cpuUsage(before).user / 1e6).toBeLessThan(5);
  });

  it('of 100,000 calls is read in linear time', () => {
    const before = process.cpuUsage();
    expect(feed(manyCalls, 100_000).parts).toHaveLength(100_000);
    expect(process.cpuUsage(before).user / 1e6).toBeLessThan(5);
  });

  it.each(Object.entries(fields))('of %s ends at the same limit as text', (_, delta) => {
    expect(() => feed((at) => delta(at, 'x'.repeat(1024)), limits.outputBytes / 1024 + 2)).toThrow('8 MiB');
  });

  it.each([manyCalls, () => ({ reasoning_details: [{}] })])('of empty pieces ends too', (delta) => {
    expect(() => feed(delta, 1e6)).toThrow('8 MiB');
  });

  it('of signatures in Messages ends at the same limit, and is counted', async () => {
    const deltas = Array.from({ length: 9 }, () => ({ type: 'signature_delta', signature: 'x'.repeat(2 ** 20) }));
    const thinking = messageBlock(0, { type: 'thinking', thinking: '' }, [
      { type: 'thinking_delta', thinking: 'So.' },
      ...deltas,
    ]);
    const { ask, attempt } = await createModel('anthropic', [messages(thinking, { stop_reason: 'end_turn' })]);
    expect((await catchFailure(ask())).reason).toBe('OutputTooLarge');
    expect(attempt.usages).toMatchObject([{ unknown: true }]);
  });
});
