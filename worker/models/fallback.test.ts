import { expect, it } from 'vitest';
import type { Agent } from '../../core/catalog/agent.ts';
import { agentStep, type FakeAttemptOptions } from '../../tests/support/attempt.ts';
import type { Reply } from '../../tests/support/model-server.ts';
import {
  catchFailure,
  historyAfter,
  scriptedModel,
  scriptedServer,
  weather,
  type Script,
} from '../../tests/support/model.ts';
import { getReplyText } from './model.ts';
import { openModel } from './open.ts';

async function chain(
  first: Script,
  second: Script,
  more: { spare?: Partial<Agent>; attempt?: FakeAttemptOptions } = {},
) {
  const spare = await scriptedServer(second);
  const fallbacks: Agent[] = [{ id: 'spare', type: 'openai', model: 'other', baseUrl: spare.url, ...more.spare }];
  const agent = { fallback: 'spare', price: { input: 1, output: 1 } };
  return { spare: spare.requests, ...(await scriptedModel(first, { agent, fallbacks, attempt: more.attempt })) };
}

it.each([
  [{ status: 503 }, 6],
  [{ status: 429 }, 8],
  [{ status: 429, headers: { 'retry-after': '200' } }, 1],
  [{ status: 503, headers: { 'retry-after': '3600' } }, 1],
  [{ text: 'Half', fault: 'cut' }, 4],
] satisfies [Reply, number][])('takes over after %j, %i times, and stays', async (reply, tries) => {
  const { ask, attempt, requests, spare } = await chain([reply], ['spare']);
  expect([getReplyText((await ask()).parts), getReplyText((await ask()).parts)]).toEqual(['spare', 'spare']);
  expect([requests.length, spare.length]).toEqual([tries, 2]);
  expect(attempt.warnings.at(-1)).toMatch(/^Agent "spare" took over as the fallback. Model m at /);
});

it.each([401, 400, 404])('does not take over after a %i', async (status) => {
  const { ask, spare } = await chain([{ status }], ['spare']);
  expect((await catchFailure(ask())).retryable).toBe(false);
  expect(spare).toEqual([]);
});

it('takes over from a model that hangs, before the step stalls', async () => {
  const attempt = { step: { ...agentStep(), stallTimeoutMs: 400 } };
  const { ask } = await chain(() => new Promise(() => {}), ['spare'], { attempt });
  expect(getReplyText((await ask()).parts)).toBe('spare');
});

it('waits less than half of the stall timeout for a model that is down', async () => {
  const { ask, waits } = await chain([{ status: 503 }], ['spare'], {
    attempt: { step: { ...agentStep(), stallTimeoutMs: 30_000 } },
  });
  await ask();
  expect(waits.reduce((sum, ms) => sum + ms, 0)).toBeLessThan(15_000);
});

it('has its own price and rate limit', async () => {
  const spare = { price: { input: 100, output: 200 }, rateLimit: { requestsPerMinute: 3 } };
  const { ask, attempt } = await chain([{ status: 503 }], ['spare'], { spare });
  expect((await ask()).usage).toMatchObject({ model: 'other', usd: (10 * 100 + 5 * 200) / 1e6 });
  expect(attempt.permits.map(({ limit }) => limit?.requestsPerMinute).slice(-2)).toEqual([undefined, 3]);
});

it('fails as the last model did where all are down', async () => {
  const { ask } = await chain([{ status: 503 }], [{ status: 429 }]);
  expect(await catchFailure(ask())).toMatchObject({ reason: 'RateLimited', retryable: true });
});

it("sends each provider its own reasoning and never another's, also in a later attempt", async () => {
  const turn = (reasoning: string) => ({ reasoning, calls: [{ name: 'weather', input: {}, id: `fn.${reasoning}:0` }] });
  const { ask, spare } = await chain([turn('alpha'), { status: 503 }], [turn('beta'), 'ok']);
  const messages = historyAfter((await ask({ tools: [weather] })).parts);
  messages.push(...historyAfter((await ask({ tools: [weather], messages })).parts).slice(1));
  await ask({ tools: [weather], messages });
  const sent = (request?: { body: { messages: Record<string, unknown>[] } }) =>
    request!.body.messages.slice(2).map((message) => message.reasoning_content ?? message.tool_call_id);
  expect(sent(spare[1])).toEqual([undefined, 'fn_alpha_0', 'beta', 'fn.beta:0']);

  const later = await chain(['ok'], []);
  await later.ask({ tools: [weather], messages });
  expect(sent(later.requests[0])).toEqual(['alpha', 'fn.alpha:0', undefined, 'fn_beta_0']);
});

it('fails before any request where a fallback has no key', async () => {
  const opened = openModel(
    { id: 'a', type: 'ollama', fallback: 'b' },
    {},
    { fallbacks: [{ id: 'b', type: 'anthropic' }] },
  );
  expect(await catchFailure(opened)).toMatchObject({ reason: 'MissingKey', message: expect.stringContaining('"b"') });
});
