import { expect, it } from 'vitest';
import { messageBlock, messageEvents } from '../../tests/support/model-events.ts';
import { historyAfter, scriptedModel, weather } from '../../tests/support/model.ts';
import { getReplyText } from './model.ts';

const agent = { type: 'anthropic' } as const;
const calls = [{ name: 'weather', input: { city: 'Rome' } }];

it('sends thinking back with its signatures, and redacted thinking too, in their order', async () => {
  const thought = (index: number, thinking: string, signature: string) =>
    messageBlock(index, { type: 'thinking', thinking: '' }, [
      { type: 'thinking_delta', thinking },
      { type: 'signature_delta', signature },
    ]);
  const { content, ending } = messageEvents({ calls }, 1);
  const events = [
    content[0],
    ...thought(0, 'Ask first.\n', 'c2ln+/=='),
    ...messageBlock(1, { type: 'redacted_thinking', data: 'opaque' }),
    ...thought(2, '', 'of a hidden thought'),
    ...messageBlock(3, { type: 'text', text: '' }, [{ type: 'text_delta', text: '\n\n' }]),
    ...messageBlock(4, { type: 'tool_use', id: 'toolu_1', name: 'weather', input: {} }),
    ...ending,
  ];
  const { ask, requests, attempt } = await scriptedModel([{ events }, 'ok'], { agent });
  await ask({ tools: [weather], messages: historyAfter((await ask({ tools: [weather] })).parts) });
  expect(requests[1]!.body.messages[1]!.content).toEqual([
    { type: 'thinking', thinking: 'Ask first.\n', signature: 'c2ln+/==' },
    { type: 'redacted_thinking', data: 'opaque' },
    { type: 'thinking', thinking: '', signature: 'of a hidden thought' },
    { type: 'tool_use', id: 'toolu_1', name: 'weather', input: {} },
  ]);
  expect(attempt.warnings).toEqual([]);
});

it('asks for caching after the system prompt and the latest message, and nowhere else', async () => {
  const { ask, requests } = await scriptedModel([{ calls }, 'ok'], { agent });
  await ask({ tools: [weather], messages: historyAfter((await ask({ tools: [weather] })).parts) });
  const marked = [{ cache_control: { type: 'ephemeral' } }];
  for (const { body } of requests) {
    expect([body.system, body.messages.at(-1)!.content]).toMatchObject([marked, marked]);
    expect(JSON.stringify(body).match(/cache_control/g)).toHaveLength(2);
  }
});

it('counts cached tokens as input', async () => {
  const { content, ending } = messageEvents({ text: 'ok' }, 1);
  const usage = { input_tokens: 3, cache_read_input_tokens: 200, cache_creation_input_tokens: 40 };
  const events = [{ type: 'message_start', message: { usage } }, ...content.slice(1), ...ending];
  expect((await (await scriptedModel([{ events }], { agent })).ask()).usage.inputTokens).toBe(243);
});

it('gets JSON through a forced tool from a model that has no structured output', async () => {
  const script = [{ calls: [{ name: 'json', input: { ok: true } }] }];
  const { ask } = await scriptedModel(script, { agent: { ...agent, model: 'claude-3-haiku-20240307' } });
  expect(getReplyText((await ask({ jsonSchema: { type: 'object' } })).parts)).toBe('{"ok":true}');
});
