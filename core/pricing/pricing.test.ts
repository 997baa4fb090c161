import { calcPrice, waitForUpdate } from '@pydantic/genai-prices';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { priceSchema, type Agent } from '../catalog/agent.ts';
import { computeCost, computeMaxCost } from './cost.ts';
import { withListPrice } from './list-prices.ts';

const tiered = {
  input: 3,
  output: 15,
  cachedInput: 0.3,
  cacheWrite: 3.75,
  tiers: [{ above: 1000, input: 6, output: 20 }],
};

describe('a call', () => {
  it('costs each kind of token at its own rate', () => {
    expect(computeCost(tiered, { input: 1000, output: 10, cachedInput: 500, cacheWrite: 100 })).toBeCloseTo(
      0.001875,
      12,
    );
  });

  it('costs a higher tier for all its tokens', () => {
    expect(computeCost(tiered, { input: 1001, output: 10 })).toBeCloseTo(0.006206, 12);
  });

  it('never costs more than the computed maximum', () => {
    const part = fc.nat(700);
    fc.assert(
      fc.property(part, part, part, part, part, (fresh, cachedInput, cacheWrite, output, spare) => {
        const input = fresh + cachedInput + cacheWrite;
        const cost = computeCost(tiered, { input, output, cachedInput, cacheWrite });
        expect(cost).toBeLessThanOrEqual(computeMaxCost(tiered, input + spare, output) + 1e-15);
      }),
    );
  });
});

describe('a list price', () => {
  const listed = (agent: Omit<Agent, 'id'>, now?: Date) => withListPrice<Agent>({ id: 'a', ...agent }, now);

  it("gives the library's own cost for every model of OpenAI and Anthropic that it prices", async () => {
    const providers = (await waitForUpdate()) ?? [];
    const models = (['openai', 'anthropic'] as const).flatMap((type) =>
      (providers.find(({ id }) => id === type)?.models ?? []).flatMap(({ id }) => {
        const { price } = listed({ type, model: id });
        return price ? [{ type, id, price: priceSchema.parse(price) }] : [];
      }),
    );
    expect(models.length).toBeGreaterThan(50);
    for (const { type, id, price } of models) {
      for (const input of [5000, 200_000, 200_001, 900_000]) {
        const usage = { input_tokens: input, output_tokens: 700, cache_read_tokens: 2000, cache_write_tokens: 1000 };
        const cost = computeCost(price, { input, output: 700, cachedInput: 2000, cacheWrite: 1000 });
        expect(cost, id).toBeCloseTo(calcPrice(usage, id, { providerId: type })?.total_price ?? -1, 9);
      }
    }
  });

  it.each<Omit<Agent, 'id'>>([{}, { model: 'openai/gpt-4o-mini' }, { type: 'openai', baseUrl: 'http://gateway.test' }])(
    'is found, with the context window, for %j',
    (agent) => expect(listed(agent)).toMatchObject({ price: { input: 0.15, output: 0.6 }, contextWindow: 128_000 }),
  );

  it("is overridden by the agent's own price", () => {
    const own = { price: { input: 0, output: 0 }, contextWindow: 8000 };
    expect(listed(own)).toEqual({ id: 'a', ...own });
  });

  it.each<Omit<Agent, 'id'>>([
    { type: 'openai', model: 'scripted' },
    { type: 'ollama', model: 'gpt-4o-mini' },
    { type: 'huggingface', model: 'team/model:nobody' },
    { type: 'command', command: 'cat' },
  ])('is absent for %j', (agent) => expect(listed(agent)).toEqual({ id: 'a', ...agent }));

  it('is that of the provider at the base URL, at its most expensive hour', () => {
    const agent = { type: 'openai', model: 'deepseek-chat', baseUrl: 'https://api.deepseek.com/v1' } as const;
    const prices = ['12:00', '20:00'].map((time) => listed(agent, new Date(`2025-06-01T${time}Z`)).price?.output);
    expect(prices).toEqual([1.1, 1.1]);
  });
});
