import { describe, expect, it } from 'vitest';
import { chatChunk, messageBlock } from '../../tests/support/model-events.ts';
import type { Reply } from '../../tests/support/model-server.ts';
import { createTestClient, catchFailure, question, scriptedModel, weather } from '../../tests/support/model.ts';
import { freePort } from '../../tests/support/ports.ts';
import { StepPause } from '../attempt/attempt.ts';

const price = { input: 2, output: 10, cachedInput: 0.5, cacheWrite: 3 };
const budgeted = { budgeted: true };

describe.each(['openai', 'anthropic'] as const)('a request of type %s', (type) => {
  it('reserves one token per prompt byte plus its output limit, at the highest rates', async () => {
    const { ask, attempt, requests } = await scriptedModel(['ok'], {
      agent: { type, price, maxOutputTokens: 100 },
      attempt: budgeted,
    });
    await ask({ system: '東'.repeat(1000), tools: [{ ...weather, description: 'é'.repeat(1000) }] });
    const [{ tokens, usd }] = attempt.permits as [{ tokens: number; usd: number }];
    expect(tokens - 100).toBeGreaterThan(Number(requests[0]!.headers['content-length']));
    expect(tokens).toBeLessThan(6500);
    expect(usd).toBeCloseTo(((tokens - 100) * 3 + 100 * 10) / 1e6, 10);
  });

  it.each([
    [4096, {}, budgeted],
    [500, { contextWindow: 2000 }, budgeted],
    [4096, { rateLimit: { tokensPerMinute: 10_000 } }, {}],
    [9000, { maxOutputTokens: 9000 }, budgeted],
  ])('is capped at %i tokens with %j and %j', async (cap, agent, attempt) => {
    const { ask, requests } = await scriptedModel(['ok'], { agent: { type, ...agent }, attempt });
    await ask();
    expect(requests[0]!.body.max_tokens).toBe(cap);
  });

  it.each([
    [{ status: 429 }, true],
    [{ status: 503 }, true],
    [{ status: 504 }, undefined],
    [{ text: 'Half', fault: 'cut' }, undefined],
    [{ text: 'Half', fault: 'reset' }, undefined],
    [{ events: [{ type: 'error', error: { type: 'api_error', code: 500, message: 'Oops' } }] }, undefined],
  ] satisfies [Reply, boolean | undefined][])('that gets %j is unspent: %s', async (reply, unspent) => {
    const { ask, attempt } = await scriptedModel([reply, 'ok'], { agent: { type }, attempt: budgeted });
    await ask();
    expect(attempt.permits.map((permit) => permit.unspent)).toEqual([unspent, undefined]);
    expect(attempt.calls).toMatchObject([
      { kind: 'model', provider: type, error: expect.any(String) },
      { kind: 'model', provider: type, error: undefined },
    ]);
  });

  it('that reaches no server is unspent', async () => {
    const { ask, attempt } = await createTestClient(`http://127.0.0.1:${await freePort()}`, { agent: { type } });
    await catchFailure(ask());
    expect(attempt.permits.map(({ unspent }) => unspent)).toEqual([true, true, true]);
  });
});

it('sends no cap where nothing needs one', async () => {
  const { ask, requests } = await scriptedModel(['ok'], { agent: { rateLimit: { requestsPerMinute: 5 } } });
  await ask();
  expect(requests[0]!.body).not.toHaveProperty('max_tokens');
});

it('counts a rate limit by provider, host and model', async () => {
  const { ask, attempt, url } = await scriptedModel(['ok'], { agent: { rateLimit: { requestsPerMinute: 5 } } });
  await ask();
  expect(attempt.permits[0]!.limit).toEqual({ key: `openai/${new URL(url).host}/m`, requestsPerMinute: 5 });
});

it('sends nothing without a permit, and propagates a pause', async () => {
  const { ask, attempt, requests } = await scriptedModel(['ok']);
  const pause = new StepPause('Suspended', 'The run is suspended.');
  attempt.requestPermit = () => Promise.reject(pause);
  await expect(ask()).rejects.toBe(pause);
  expect(requests).toEqual([]);
});

it.each([
  ['only adds to a counted one', 2500, 'x', [2500, 3000]],
  ['differs from the counted one', 2500, 'y', [10_000, 10_600]],
  ['adds to one whose count is too low to believe', 20, 'x', [10_000, 10_600]],
] as const)('bounds a prompt that %s', async (_, input, letter, [least, most]) => {
  const { ask, attempt } = await scriptedModel([{ text: 'ok', usage: { input, output: 1 } }], {
    agent: { maxOutputTokens: 2 },
  });
  const { parts } = await ask({ system: 'x'.repeat(10_000) });
  await ask({ system: letter.repeat(10_000), messages: [question, { role: 'assistant', parts }, question] });
  expect(attempt.permits[1]!.tokens).toBeGreaterThan(least);
  expect(attempt.permits[1]!.tokens).toBeLessThan(most);
});

it('prices cached tokens, and reasoning that shows only in the total', async () => {
  const usage = {
    prompt_tokens: 100,
    completion_tokens: 5,
    total_tokens: 120,
    prompt_tokens_details: { cached_tokens: 80 },
  };
  const { ask } = await scriptedModel([{ events: [{ ...chatChunk({ content: 'ok' }, 'stop'), usage }] }], {
    agent: { price },
  });
  expect((await ask()).usage).toEqual({ model: 'm', inputTokens: 100, outputTokens: 20, usd: (40 + 40 + 200) / 1e6 });
});

it("prices Anthropic's cache reads and writes", async () => {
  const usage = { input_tokens: 10, cache_read_input_tokens: 100, cache_creation_input_tokens: 50 };
  const events = [
    { type: 'message_start', message: { id: 'msg_1', role: 'assistant', content: [], usage } },
    ...messageBlock(0, { type: 'text', text: '' }, [{ type: 'text_delta', text: 'ok' }]),
    { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 2 } },
    { type: 'message_stop' },
  ];
  const { ask } = await scriptedModel([{ events }], { agent: { type: 'anthropic', price } });
  expect((await ask()).usage).toMatchObject({ inputTokens: 160, usd: (20 + 50 + 150 + 20) / 1e6 });
});

it('warns of a server that counts more than was reserved', async () => {
  const { ask, attempt } = await scriptedModel([{ text: 'ok', usage: { input: 10, output: 5000 } }], {
    agent: { maxOutputTokens: 10 },
    attempt: budgeted,
  });
  await ask();
  expect(attempt.warnings).toEqual([expect.stringContaining('obeys max_tokens')]);
});
