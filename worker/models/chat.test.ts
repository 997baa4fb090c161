import { describe, expect, it } from 'vitest';
import { chatChunk } from '../../tests/support/model-events.ts';
import { historyAfter, scriptedModel, weather } from '../../tests/support/model.ts';
import { getReplyText } from './model.ts';

const call = (city: string, more = {}) => ({
  function: { name: 'weather', arguments: JSON.stringify({ city }) },
  ...more,
});

/** Streams these deltas as the first turn, and returns how the next request sends that turn back. */
async function roundTrip(deltas: object[], finish = 'tool_calls') {
  const events = [...deltas.map((delta) => chatChunk(delta)), chatChunk({}, finish)];
  const { ask, requests } = await scriptedModel([{ events }, 'ok']);
  const { parts } = await ask({ tools: [weather] });
  await ask({ tools: [weather], messages: historyAfter(parts) });
  const [assistant, ...results] = requests[1]!.body.messages.slice(2);
  return { calls: parts.filter((part) => part.type === 'call'), assistant: assistant!, results };
}

describe('a server that is almost compatible', () => {
  it.each([
    ['no index and an empty id', [{ tool_calls: [call('Rome', { id: '' }), call('Oslo', { id: '' })] }]],
    [
      'no index and an empty id, one by one',
      ['Rome', 'Oslo'].map((city) => ({ tool_calls: [call(city, { id: '' })] })),
    ],
    [
      'index 0 and different ids',
      ['Rome', 'Oslo'].map((city) => ({ tool_calls: [call(city, { index: 0, id: city })] })),
    ],
    ['one id', ['Rome', 'Oslo'].map((city, index) => ({ tool_calls: [call(city, { index, id: 'call_0' })] }))],
    [
      'index 0, different ids and arguments in pieces',
      ['Rome', 'Oslo'].flatMap((city) => [
        { tool_calls: [{ index: 0, id: city, function: { name: 'weather', arguments: '' } }] },
        { tool_calls: [{ index: 0, function: { arguments: '{"city":' } }] },
        { tool_calls: [{ index: 0, function: { arguments: `"${city}"}` } }] },
      ]),
    ],
    [
      'a new id on every piece',
      ['Rome', 'Oslo'].flatMap((city, index) => [
        { tool_calls: [{ index, id: `${city}1`, function: { name: 'weather', arguments: '{"city":' } }] },
        { tool_calls: [{ index, id: `${city}2`, function: { name: '', arguments: `"${city}"}` } }] },
      ]),
    ],
    [
      'their name and id on every piece',
      ['Rome', 'Oslo'].flatMap((city, index) =>
        ['', '{"city":', `"${city}"}`, ''].map((piece) => ({
          tool_calls: [{ index, id: city, function: { name: 'weather', arguments: piece } }],
        })),
      ),
    ],
    [
      'their pieces mixed',
      [
        ...[0, 1].map((index) => ({ tool_calls: [{ index, id: `c${index}`, type: 'function' }] })),
        ...[0, 1].map((index) => ({ tool_calls: [{ index, function: { name: 'weather', arguments: '{"city":' } }] })),
        ...['"Rome"}', '"Oslo"}'].map((piece, index) => ({ tool_calls: [{ index, function: { arguments: piece } }] })),
      ],
    ],
    [
      'arguments as objects',
      [{ tool_calls: ['Rome', 'Oslo'].map((city) => ({ function: { name: 'weather', arguments: { city } } })) }],
    ],
  ])('may send two calls with %s, and each is paired with its result', async (_, deltas) => {
    const { calls, assistant, results } = await roundTrip(deltas);
    expect(calls.map(({ input }) => input)).toEqual([{ city: 'Rome' }, { city: 'Oslo' }]);
    const ids = calls.map(({ id }) => id);
    expect(new Set(ids.filter(Boolean)).size).toBe(2);
    expect(assistant.tool_calls).toMatchObject(ids.map((id) => ({ id })));
    expect(results.map((result) => result.tool_call_id)).toEqual(ids);
  });

  it('may finish a tool call with "stop"', async () => {
    expect((await roundTrip([{ tool_calls: [call('Rome')] }], 'stop')).calls).toHaveLength(1);
  });

  it('is never sent null content', async () => {
    expect((await roundTrip([{ content: null, tool_calls: [call('Rome')] }])).assistant.content).toBe('');
  });

  it('may send null token counts', async () => {
    const usage = { prompt_tokens: null, completion_tokens: 4, total_tokens: null };
    const { ask, attempt } = await scriptedModel([{ events: [{ ...chatChunk({ content: 'ok' }, 'stop'), usage }] }]);
    expect((await ask()).usage).toEqual({ model: 'm', inputTokens: 0, outputTokens: 4, unknown: true });
    expect(attempt.warnings).toEqual([expect.stringMatching(/usage .* is unknown/)]);
  });

  it('may send its usage with no choices, and events with no data', async () => {
    const events = ['', chatChunk({ content: 'ok' }, 'stop'), { usage: { prompt_tokens: 3, completion_tokens: 4 } }];
    expect((await (await scriptedModel([{ events }])).ask()).usage).toMatchObject({ inputTokens: 3, outputTokens: 4 });
  });

  it('may answer with one document in place of a stream', async () => {
    const message = { role: 'assistant', content: 'Looking.', tool_calls: [call('Rome', { id: 'a' })] };
    const body = {
      choices: [{ message, finish_reason: 'tool_calls' }],
      usage: { prompt_tokens: 3, completion_tokens: 4 },
    };
    const { ask } = await scriptedModel([{ status: 200, body }]);
    expect(await ask()).toEqual({
      parts: [
        { type: 'text', text: 'Looking.' },
        { type: 'call', id: 'a', name: 'weather', input: { city: 'Rome' } },
      ],
      usage: { model: 'm', inputTokens: 3, outputTokens: 4 },
    });
  });

  it('may give that document no JSON content type', async () => {
    const body = JSON.stringify({ choices: [{ message: { content: 'Sunny.' }, finish_reason: 'stop' }] });
    expect((await (await scriptedModel([{ status: 200, body }])).ask()).parts).toEqual([
      { type: 'text', text: 'Sunny.' },
    ]);
  });

  it('may stream under another content type', async () => {
    const body = 'data: {"choices": [{"delta": {"content": "Sunny."}, "finish_reason": "stop"}]}\n\n';
    expect((await (await scriptedModel([{ status: 200, body }])).ask()).parts).toEqual([
      { type: 'text', text: 'Sunny.' },
    ]);
  });

  it('may end a stream with [DONE] and no finish_reason, and the reply is then marked as possibly truncated', async () => {
    const { ask, requests } = await scriptedModel([
      { events: [{ choices: [{ delta: { content: 'Sunny.' } }] }, '[DONE]'] },
    ]);
    expect((await ask()).parts).toMatchObject([{ text: 'Sunny.', attached: { concern: { reason: 'ReplyMayBeCut' } } }]);
    expect(requests).toHaveLength(1);
  });

  it('may refuse to stream, and is then asked for one document', async () => {
    const { ask, requests } = await scriptedModel([
      { status: 400, body: { error: { message: 'Streaming is not supported.' } } },
      { status: 200, body: { choices: [{ message: { content: 'Sunny.' }, finish_reason: 'stop' }] } },
    ]);
    expect((await ask()).parts).toEqual([{ type: 'text', text: 'Sunny.' }]);
    expect(requests.map(({ body }) => body.stream)).toEqual([true, false]);
    expect(requests[1]?.body).not.toHaveProperty('stream_options');
  });

  it('may refuse stream_options and max_tokens, and is then asked without them', async () => {
    const { ask, requests, waits } = await scriptedModel(
      ({ body }) => {
        if (body.stream_options) return { status: 422, body: { detail: [{ loc: ['body', 'stream_options'] }] } };
        return body.max_tokens
          ? { status: 400, body: "'max_tokens' is not supported. Use 'max_completion_tokens'." }
          : 'ok';
      },
      { agent: { maxOutputTokens: 50 } },
    );
    expect(getReplyText((await ask()).parts)).toBe('ok');
    await ask();
    expect(requests.map(({ body }) => body.max_completion_tokens)).toEqual([undefined, undefined, 50, 50]);
    expect(waits).toEqual([]);
  });
});

describe('provider metadata on a turn is sent back unchanged', () => {
  it.each(['reasoning_content', 'reasoning'])('as %s, under that name alone', async (field) => {
    const { assistant } = await roundTrip([
      { [field]: 'Ask ' },
      { [field]: 'first.\n' },
      { tool_calls: [call('Rome')] },
    ]);
    expect(assistant).toEqual({
      role: 'assistant',
      content: '',
      [field]: 'Ask first.\n',
      tool_calls: expect.any(Array),
    });
  });

  it("as Gemini's signatures, each on its own call", async () => {
    const extra_content = { google: { thought_signature: 'c2ln+/==' } };
    const { assistant } = await roundTrip([
      { tool_calls: [call('Rome', { id: '', extra_content }), call('Oslo', { id: '' })] },
    ]);
    const sent = assistant.tool_calls as { extra_content?: object }[];
    expect(sent.map((one) => one.extra_content)).toEqual([extra_content, undefined]);
  });

  it('as extra_content that comes after its call, or with the message', async () => {
    const [ofCall, ofMessage] = [
      { google: { thought_signature: 'late', more: 1 } },
      { google: { thought_signature: 'own' } },
    ];
    const { assistant } = await roundTrip([
      { content: 'Looking.', extra_content: ofMessage },
      { tool_calls: [call('Rome', { index: 0, id: 'a' })] },
      { tool_calls: [{ index: 0, extra_content: ofCall }] },
    ]);
    expect(assistant).toMatchObject({ extra_content: ofMessage, tool_calls: [{ extra_content: ofCall }] });
  });

  it('as reasoning_details, with the pieces of a block joined', async () => {
    const block = { type: 'reasoning.text', index: 0 };
    const encrypted = { type: 'reasoning.encrypted', index: 1, data: 'opaque' };
    const details = [
      { ...block, text: 'Ask ' },
      { ...block, text: 'first.' },
      { ...block, signature: 'sig' },
      encrypted,
    ];
    const { assistant } = await roundTrip([
      ...details.map((one) => ({ reasoning_details: [one] })),
      { tool_calls: [call('Rome')] },
    ]);
    expect(assistant.reasoning_details).toEqual([{ ...block, text: 'Ask first.', signature: 'sig' }, encrypted]);
  });
});
