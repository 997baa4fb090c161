import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { limits } from '../../core/limits.ts';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { chatChunk } from '../../tests/support/model-events.ts';
import {
  createTestClient,
  catchFailure,
  historyAfter,
  KEY,
  question,
  scriptedModel,
  scriptedServer,
  weather,
} from '../../tests/support/model.ts';
import { getReplyText } from './model.ts';
import { openModel } from './open.ts';

const jsonSchema = {
  type: 'object',
  properties: { ok: { type: 'boolean' } },
  required: ['ok'],
  additionalProperties: false,
};

describe.each(['openai', 'anthropic'] as const)('a model of type %s', (type) => {
  const agent = { type };

  it('streams a complete reply, with its usage', async () => {
    const text = ' Grüße 🌦️ from 東京\n';
    const { ask, requests, attempt } = await scriptedModel([{ text, usage: { input: 31, output: 7 } }], {
      agent: { type, temperature: 0, maxOutputTokens: 99 },
    });
    expect(await ask()).toEqual({
      parts: [{ type: 'text', text }],
      usage: { model: requests[0]!.model, inputTokens: 31, outputTokens: 7 },
    });
    expect(requests[0]).toMatchObject({
      system: 'Be brief.',
      prompt: 'What is the weather?',
      body: { stream: true, temperature: 0, max_tokens: 99 },
      headers: type === 'openai' ? { authorization: `Bearer ${KEY}` } : { 'x-api-key': KEY },
    });
    expect(requests[0]!.body).not.toHaveProperty('tools');
    expect(attempt.warnings).toEqual([]);
  });

  it("keeps a base URL's prefix and query", async () => {
    const { url, requests } = await scriptedServer(['ok']);
    await (await createTestClient(`${url}/team/?api-version=7`, { agent })).ask();
    expect(requests[0]!.path).toBe(`/team/v1/${type === 'openai' ? 'chat/completions' : 'messages'}?api-version=7`);
  });

  it('returns malformed arguments as text, and sends them back as valid JSON', async () => {
    const calls = ['{"city": "Ro', '', '[1]'].map((input) => ({ name: 'weather', input }));
    const { ask, requests } = await scriptedModel([{ calls }, 'ok'], { agent });
    const { parts } = await ask({ tools: [weather] });
    expect(parts).toMatchObject([{ input: '{"city": "Ro' }, { input: {} }, { input: '[1]' }]);
    await ask({ tools: [weather], messages: historyAfter(parts) });
    const input = { malformed_arguments: '{"city": "Ro' };
    expect(JSON.stringify(requests[1]!.body)).toContain(
      JSON.stringify(type === 'openai' ? JSON.stringify(input) : input),
    );
  });

  it.each([
    [{ text: 'Half a', finish: 'length' }, 'OutputLimit', false],
    [{ calls: [{ name: 'weather', input: '{"ci' }], finish: 'length' }, 'OutputLimit', false],
    [{ text: 'Well', finish: 'filter' }, 'ContentFiltered', false],
    [{}, 'EmptyReply', true],
    [{ text: ' \n' }, 'EmptyReply', true],
    [{ reasoning: 'Hmm.' }, 'EmptyReply', true],
  ] as const)('never treats %j as a success, and records its usage', async (reply, reason, retryable) => {
    const { ask, requests, attempt } = await scriptedModel([structuredClone(reply) as object], { agent });
    await expect(ask()).rejects.toMatchObject({ failure: { reason, retryable } });
    expect(attempt.usages).toMatchObject([{ inputTokens: 10, outputTokens: 5 }]);
    expect(requests).toHaveLength(1);
  });

  it('counts unknown usage as 0, with a warning', async () => {
    const { ask, attempt } = await scriptedModel([{ text: 'ok', usage: null }], { agent });
    expect((await ask()).usage).toMatchObject({ inputTokens: 0, outputTokens: 0 });
    expect(attempt.warnings).toEqual([expect.stringMatching(/usage .* is unknown/)]);
  });

  it('asks for a JSON Schema, and puts it in the prompt from then on where the server refuses', async () => {
    const field = type === 'openai' ? 'response_format' : 'output_config';
    const { ask, requests, attempt } = await scriptedModel(
      ({ body }) => (body[field] ? { status: 400 } : '{"ok":true}'),
      { agent },
    );
    expect(getReplyText((await ask({ jsonSchema })).parts)).toBe('{"ok":true}');
    await ask({ jsonSchema });
    expect(JSON.stringify(requests[0]!.body[field])).toContain('"required":["ok"]');
    expect(requests.map(({ system }) => system.includes(JSON.stringify(jsonSchema)))).toEqual([false, true, true]);
    expect(attempt.warnings).toEqual([expect.stringContaining('refused a JSON Schema')]);
  });

  it('reports a refusal that was not about the schema, with no warning', async () => {
    const { ask, requests, attempt } = await scriptedModel([{ status: 400, body: { detail: 'No system role.' } }], {
      agent,
    });
    expect((await catchFailure(ask({ jsonSchema }))).message).toContain('No system role.');
    expect([requests.length, attempt.warnings]).toEqual([2, []]);
  });
});

describe('the limit on output', () => {
  const full = 'é'.repeat(limits.outputBytes / 2);

  it('accepts exactly 8 MiB, counted in bytes', async () => {
    const { ask } = await scriptedModel([full, `${full}.`]);
    expect(getReplyText((await ask()).parts) === full).toBe(true);
    const failure = await catchFailure(ask());
    expect(failure).toMatchObject({
      reason: 'OutputTooLarge',
      retryable: false,
      message: expect.stringContaining('8 MiB'),
    });
  });

  it('ends an endless stream', async () => {
    const { ask } = await scriptedModel([{ text: 'x'.repeat(limits.outputBytes + 1), fault: 'hang' }]);
    expect((await catchFailure(ask())).reason).toBe('OutputTooLarge');
  });

  it('applies to echo', async () => {
    const echo = await openModel({ id: 'e', type: 'echo' }, {});
    expect((await catchFailure(echo.call({ system: full, messages: [question] }, fakeAttempt()))).reason).toBe(
      'OutputTooLarge',
    );
  });
});

it('echo answers with its prompts, and uses no tokens', async () => {
  const echo = await openModel({ id: 'e', type: 'echo', model: 'gpt-4o' }, {});
  expect(await echo.call({ system: 'Be brief.', messages: [question] }, fakeAttempt())).toEqual({
    parts: [{ type: 'text', text: 'Be brief.\n\nWhat is the weather?' }],
    usage: { model: 'echo', inputTokens: 0, outputTokens: 0, usd: 0 },
  });
});

it.each([
  ['abort', 'ReplyInterrupted'],
  ['error', 'ReplyInterrupted'],
  ['eos', 'whole'],
])('treats the finish reason %s as %s', async (finish, expected) => {
  const { ask } = await scriptedModel([{ events: [chatChunk({ content: 'whole' }, finish)] }]);
  expect(
    await ask().then(
      ({ parts }) => getReplyText(parts),
      (error) => error.failure.reason,
    ),
  ).toBe(expected);
});

it("turns the SDK's warnings into the attempt's, and prints nothing", async () => {
  const printers = (['log', 'info', 'warn', 'error'] as const).map((name) => vi.spyOn(console, name));
  onTestFinished(() => void vi.restoreAllMocks());
  const { ask, attempt } = await scriptedModel(['ok'], { agent: { type: 'anthropic', temperature: 1.5 } });
  await ask();
  expect(attempt.warnings).toEqual([expect.stringMatching(/^Model claude-haiku-4-5: 1.5 exceeds/)]);
  expect(printers.flatMap((printer) => printer.mock.calls)).toEqual([]);
});
