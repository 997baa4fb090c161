import { describe, expect, it, vi } from 'vitest';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { chatChunk } from '../../tests/support/model-events.ts';
import type { Reply } from '../../tests/support/model-server.ts';
import {
  createTestClient,
  catchFailure,
  KEY,
  question,
  scriptedModel,
  scriptedServer,
} from '../../tests/support/model.ts';
import { freePort } from '../../tests/support/ports.ts';
import { parseRetryAfterMs, retryDelayMs } from './http.ts';
import { getReplyText } from './model.ts';
import { openModel } from './open.ts';

const error = (status: number, message: string, more = {}): Reply => ({
  status,
  body: { error: { message, ...more } },
});

describe.each(['openai', 'anthropic'] as const)('a model of type %s', (type) => {
  const agent = { type };
  const variable = `${type.toUpperCase()}_API_KEY`;

  it.each([
    ['Unauthorized', error(401, 'Nope'), `Check ${variable}`],
    ['Unauthorized', { status: 400, body: [{ error: { message: 'API key not valid.' } }] }, '(API key not valid.)'],
    ['Forbidden', error(403, 'Not in your region'), 'Not in your region'],
    ['UnknownModel', error(404, 'The model `m` does not exist'), 'model of agent "writer"'],
    ['UnknownModel', error(404, 'model: claude-x', { type: 'not_found_error' }), 'claude-x'],
    ['UnknownModel', { status: 404, body: { error: "model 'm' not found, try pulling it first" } }, 'try pulling'],
    ['UnknownModel', error(400, 'Invalid model name passed in model=m'), 'Invalid model'],
    ['QuotaExhausted', error(429, 'You exceeded your quota', { code: 'insufficient_quota' }), 'Add credit'],
    ['QuotaExhausted', error(400, 'Your credit balance is too low'), 'Add credit'],
    ['QuotaExhausted', { status: 402 }, 'answered 402'],
    ['ContextOverflow', error(400, 'Too long', { code: 'context_length_exceeded' }), 'contextWindow'],
    ['ContextOverflow', error(400, 'prompt is too long: 210000 tokens > 200000 maximum'), '210000'],
    ['ContextOverflow', error(500, 'the request exceeds the available context size'), 'contextWindow'],
    ['WrongBaseUrl', { status: 404, body: '404 page not found' }, "the agent's baseUrl"],
    [
      'RequestRejected',
      { status: 422, body: { detail: [{ msg: 'Bad role', input: 'My context window' }] } },
      'Bad role',
    ],
    ['RequestRejected', error(400, 'm does not support tools'), 'does not support tools'],
  ] satisfies [string, Reply, string][])('fails at once as %s on %j', async (reason, reply, words) => {
    const { ask, requests, url } = await scriptedModel([reply], { agent });
    const failure = await catchFailure(ask());
    expect(failure).toEqual({ reason, retryable: false, message: expect.stringContaining(words) });
    expect(failure.message).toContain(url);
    expect(requests).toHaveLength(1);
  });

  it('backs off on transient errors, and reports what it is waiting for', async () => {
    const script = [{ status: 429 }, { status: 500 }, { status: 529 }, { status: 502, body: '<html>' }, 'ok'];
    const { ask, waits, attempt } = await scriptedModel(script, { agent });
    expect(getReplyText((await ask()).parts)).toBe('ok');
    expect(waits).toEqual([500, 500, 1000, 2000]);
    expect(attempt.activities[1]).toMatch(/^waiting 0.5s for model .*: RateLimited, try 1 of 8$/);
  });

  it('fails retryably after a bounded number of requests', async () => {
    const { ask, requests, waits } = await scriptedModel([error(503, 'Loading model')], { agent });
    const failure = await catchFailure(ask());
    expect(failure).toEqual({
      reason: 'ModelUnavailable',
      retryable: true,
      message: expect.stringContaining('Loading model'),
    });
    expect([requests.length, waits.length]).toEqual([6, 5]);
  });

  it("honours Retry-After, also after the attempt's last try", async () => {
    const { ask, requests, waits } = await scriptedModel([{ status: 429, headers: { 'retry-after': '40' } }], {
      agent,
    });
    expect((await catchFailure(ask())).reason).toBe('RateLimited');
    expect(waits).toHaveLength(requests.length);
    expect(waits.every((ms) => ms >= 40_000 && ms < 50_000)).toBe(true);
  });

  it.each(['cut', 'reset'] as const)('never accepts a partial stream after a %s', async (fault) => {
    const { ask, attempt } = await scriptedModel([{ text: 'Half', fault }, 'Whole'], { agent });
    expect(getReplyText((await ask()).parts)).toBe('Whole');
    expect(attempt.warnings).toEqual([expect.stringContaining('ended its stream')]);
  });

  it('aborts a hanging stream when the step stalls, and retries', async () => {
    const { ask, attempt, requests } = await scriptedModel([{ text: 'Half', fault: 'hang' }, 'Whole'], { agent });
    const reply = ask();
    await vi.waitFor(() => expect(requests[0]?.repliedAt).toBeDefined(), 20_000);
    attempt.nudge();
    expect(getReplyText((await reply).parts)).toBe('Whole');
    expect(attempt.warnings).toEqual([expect.stringContaining('timed out')]);
    await vi.waitFor(() => expect(requests[0]?.isClosed).toBe(true), 20_000);
  });

  it.each([
    ['StreamCut', { text: 'Half', fault: 'cut' }],
    ['StreamCut', { events: [] }],
    ['InvalidReply', { events: ['<<nonsense>>'] }],
    ['InvalidReply', { events: [{ unheard: 'of' }] }],
    ['InvalidReply', { status: 200, body: '<html>Sign in</html>', headers: { 'content-type': 'text/html' } }],
    ['InvalidReply', { status: 200, body: '{"choices": [', headers: { 'content-type': 'application/json' } }],
    ['ModelUnavailable', { events: [{ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } }] }],
  ] satisfies [string, Reply][])('fails as %s where every reply is %j', async (reason, reply) => {
    const { ask, requests } = await scriptedModel([reply], { agent });
    expect(await catchFailure(ask())).toMatchObject({ reason, retryable: true });
    expect(requests.length).toBeGreaterThan(1);
  });

  it('gives up on a server that never answers', async () => {
    const { ask, attempt } = await scriptedModel(() => new Promise(() => attempt.nudge()), { agent });
    expect(await catchFailure(ask())).toMatchObject({ reason: 'ModelTimeout', retryable: true });
  });

  it('gives up quickly on a closed port, with the address and advice', async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    const { ask, waits } = await createTestClient(url, { agent });
    const { reason, message } = await catchFailure(ask());
    expect(reason).toBe('ModelUnreachable');
    expect(message).toMatch(new RegExp(`${url}/v1 .*ECONNREFUSED.*baseUrl, and that the server is running`));
    expect(waits).toEqual([500, 1000]);
  });

  it.each([
    error(401, `Incorrect API key provided: ${KEY}`),
    error(500, `${'x'.repeat(390)}${KEY}`),
    { status: 400, body: `Authorization: Bearer ${KEY}` },
    { status: 302, headers: { location: `/login/${KEY}` } },
    { events: [`${KEY} is not JSON`] },
    { events: [{ type: 'error', error: { type: 'api_error', message: KEY } }] },
    { status: 200, body: `{${KEY}`, headers: { 'content-type': 'application/json' } },
  ] satisfies Reply[])('never shows a key that the server echoes, case %#', async (reply) => {
    const { ask, attempt } = await scriptedModel([reply], { agent });
    expect(JSON.stringify([await catchFailure(ask()), attempt.warnings, attempt.activities])).not.toContain(
      KEY.slice(0, 7),
    );
  });

  it("does not forward the key to a redirect's target", async () => {
    const other = await scriptedServer(['ok']);
    const location = `${other.url}/v1/messages`;
    const { ask } = await scriptedModel([{ status: 307, headers: { location } }], { agent });
    expect(await catchFailure(ask())).toMatchObject({
      reason: 'WrongBaseUrl',
      message: expect.stringContaining(location),
    });
    expect(other.requests).toEqual([]);
  });

  it('stops in mid-stream when the attempt is aborted', async () => {
    const { ask, attempt, requests } = await scriptedModel([{ text: 'Half', fault: 'hang' }], { agent });
    const outcome = ask().catch((reason: unknown) => reason);
    await vi.waitFor(() => expect(requests[0]?.repliedAt).toBeDefined(), 20_000);
    attempt.abort('cancelled');
    expect([await outcome, requests.length]).toEqual(['cancelled', 1]);
  });
});

it('reads an error that comes in the middle of a stream', async () => {
  const events = [chatChunk({ content: 'Half' }), { error: { code: 400, message: 'Context size has been exceeded.' } }];
  expect((await catchFailure((await scriptedModel([{ events }])).ask())).reason).toBe('ContextOverflow');
});

it('says that no key was sent where a server wants one', async () => {
  const { ask, requests } = await scriptedModel([{ status: 401 }], { env: {} });
  expect((await catchFailure(ask())).message).toContain('No key was sent. Set OPENAI_API_KEY');
  expect(requests[0]!.headers).not.toHaveProperty('authorization');
});

it('fails at once where the server speaks no TLS', async () => {
  const { url } = await scriptedServer(['ok']);
  const failure = await catchFailure((await createTestClient(url.replace('http', 'https'))).ask());
  expect(failure).toEqual({
    reason: 'ModelUnreachable',
    retryable: false,
    message: expect.stringContaining('http or https'),
  });
});

it('fails instead of waiting for a Retry-After of an hour', async () => {
  const { ask, waits } = await scriptedModel([{ status: 429, headers: { 'retry-after': '3600' } }]);
  expect(await catchFailure(ask())).toMatchObject({ retryable: false, message: expect.stringContaining('60 minutes') });
  expect(waits).toEqual([]);
});

it('stops waiting when the attempt is aborted', async () => {
  const { url } = await scriptedServer([{ status: 429, headers: { 'retry-after': '200' } }]);
  const attempt = fakeAttempt();
  const model = await openModel({ id: 'writer', baseUrl: url }, {});
  const outcome = model.call({ system: '', messages: [question] }, attempt).catch((reason: unknown) => reason);
  await vi.waitFor(() => expect(attempt.activities.at(-1)).toMatch(/^waiting/), 20_000);
  attempt.abort('cancelled');
  expect(await outcome).toBe('cancelled');
});

it.each([
  [{ 'retry-after': '1.5' }, 1500],
  [{ 'retry-after': '9', 'retry-after-ms': '250' }, 250],
  [{ 'retry-after': 'Thu, 01 Jan 1970 00:00:30 GMT' }, 20_000],
  [{ 'retry-after': 'Thu, 01 Jan 1970 00:00:30 GMT', date: 'Thu, 01 Jan 1970 00:00:25 GMT' }, 5000],
  [{ 'retry-after': 'Thu, 01 Jan 1970 00:00:01 GMT' }, 0],
  [{ 'retry-after': '-1' }, undefined],
  [{ 'retry-after': 'soon' }, undefined],
])('reads %j as a wait of %s ms', (headers, ms) => {
  expect(parseRetryAfterMs(headers, 10_000)).toBe(ms);
});

it('jitters and caps its delays, and never waits less than Retry-After', () => {
  expect([retryDelayMs(2, undefined, 0), retryDelayMs(2, undefined, 1), retryDelayMs(99, undefined, 0.5)]).toEqual([
    750, 1250, 32_000,
  ]);
  expect(retryDelayMs(1, 5000, 0)).toBeGreaterThanOrEqual(5000);
  expect(retryDelayMs(1, 5000, 1)).toBeGreaterThan(retryDelayMs(1, 5000, 0));
});
