import { setImmediate as tick } from 'node:timers/promises';
import { expect, it, vi } from 'vitest';
import type { TranscriptMessage } from '../../core/run/transcript.ts';
import { fakeAttempt, type FakeAttempt } from '../../tests/support/attempt.ts';
import { catchFailure, scriptedServer, weather, type Script } from '../../tests/support/model.ts';
import { StepFailure } from '../attempt/attempt.ts';
import { openModel } from '../models/open.ts';
import type { Tool } from '../tools/tool.ts';
import { createTurnBudget, type LoopConfig } from './loop-config.ts';
import { runAgentLoop } from './loop.ts';
import { Thread } from './thread.ts';

const prompt = { system: 'Be brief.', user: 'What is the weather?', loaded: [] };
const asks = (...cities: string[]) => ({ calls: cities.map((city) => ({ name: 'weather', input: { city } })) });
const listMessages = (...attempts: FakeAttempt[]) =>
  attempts.flatMap((one) => one.checkpoints.flatMap((c) => c.messages));
const listResults = (attempt: FakeAttempt) =>
  listMessages(attempt).flatMap((m) => (m.role === 'tool' ? m.results : []));

async function loopOn(script: Script, { maxTurns = 50, ...loop }: Partial<LoopConfig> & { maxTurns?: number } = {}) {
  const { url, requests } = await scriptedServer(script);
  const model = await openModel({ id: 'writer', baseUrl: url }, {});
  const run = (attempt: FakeAttempt, messages: TranscriptMessage[] = []) => {
    attempt.assignment.checkpoints = [{ prompt, messages }];
    const turns = createTurnBudget(attempt.assignment, maxTurns);
    const usual = { agent: { id: 'writer' }, model, tools: () => [weather], turns, brief: () => prompt.user };
    return runAgentLoop(new Thread(attempt), { ...usual, ...loop });
  };
  return { run, requests };
}

it('commits each turn as one checkpoint, with its results, follow-up and usage', async () => {
  const { run, requests } = await loopOn([{ text: 'Looking.', ...asks('Rome') }, asks('Oslo'), 'Sunny.'], {
    followUp: ({ messages }) => (messages.length === 2 ? 'Try the north.' : undefined),
  });
  const attempt = fakeAttempt();
  expect(await run(attempt)).toBe('Sunny.');
  expect(attempt.checkpoints.map(({ messages }) => messages.map(({ role }) => role))).toEqual([
    ['assistant', 'tool', 'user'],
    ['assistant', 'tool'],
    ['assistant'],
  ]);
  expect(attempt.usages.map(({ inputTokens }) => inputTokens)).toEqual([10, 10, 10]);
  expect(requests[1]!.text).toBe('Be brief.\nWhat is the weather?\nLooking.\nSunny in Rome\nTry the north.');
  expect(attempt.activities.slice(0, 2)).toEqual(['model gpt-4o-mini', 'tool weather']);
});

it('calls the model again only once the turn is committed, and does not wait for the last one', async () => {
  const { run } = await loopOn([asks('Rome'), 'Sunny.']);
  const acknowledge: (() => void)[] = [];
  const attempt = fakeAttempt({ commit: () => new Promise((resolve) => acknowledge.push(resolve)) });
  const output = run(attempt);
  await vi.waitFor(() => expect(acknowledge).toHaveLength(1), 20_000);
  await tick();
  expect(attempt.activities.at(-1)).toBe('tool weather');
  acknowledge[0]!();
  expect(await output).toBe('Sunny.');
  expect(acknowledge).toHaveLength(2);
});

it("runs a turn's calls concurrently, and keeps their order", async () => {
  let release = () => {};
  const second = new Promise<void>((resolve) => (release = resolve));
  const call: Tool['call'] = async (input, signal) => {
    if (JSON.stringify(input).includes('Rome')) await second;
    else release();
    return weather.call(input, signal);
  };
  const { run } = await loopOn([asks('Rome', 'Oslo'), 'Sunny.'], { tools: () => [{ ...weather, call }] });
  const attempt = fakeAttempt();
  await run(attempt);
  expect(listResults(attempt)).toEqual([
    { callId: 'call_1_0', name: 'weather', text: 'Sunny in Rome', isError: false },
    { callId: 'call_1_1', name: 'weather', text: 'Sunny in Oslo', isError: false },
  ]);
});

it('reports an unknown tool, malformed arguments and a tool that throws to the model', async () => {
  const broken = { ...weather, name: 'broken', call: () => Promise.reject(new Error('out of order')) };
  const calls = [
    { name: 'wether', input: {} },
    { name: 'weather', input: '{"city": ' },
    { name: 'broken', input: {} },
  ];
  const { run, requests } = await loopOn([{ calls }, 'Sorry.'], { tools: () => [weather, broken] });
  const attempt = fakeAttempt();
  expect(await run(attempt)).toBe('Sorry.');
  expect(listResults(attempt).map(({ isError }) => isError)).toEqual([true, true, true]);
  expect(requests[1]!.text).toContain(
    'There is no tool "wether". Did you mean "weather"? The tools are: weather, broken.',
  );
  expect(requests[1]!.text).toContain('The arguments are not a JSON object: {"city": ');
  expect(requests[1]!.text).toContain('broken failed: out of order');
});

it("ends on a tool's StepFailure, reporting the usage but no partial turn", async () => {
  const call = () => Promise.reject(StepFailure.permanent('Broken', 'For good.'));
  const { run } = await loopOn([asks('Rome')], { tools: () => [{ ...weather, call }] });
  const attempt = fakeAttempt();
  expect((await catchFailure(run(attempt))).reason).toBe('Broken');
  expect([listMessages(attempt), attempt.usages.length]).toEqual([[], 1]);
});

it('does not pass an abort to the model as an error', async () => {
  const attempt = fakeAttempt();
  const call = () => (attempt.abort('cancelled'), Promise.reject(new Error('aborted')));
  const { run, requests } = await loopOn([asks('Rome')], { tools: () => [{ ...weather, call }] });
  await expect(run(attempt)).rejects.toBe('cancelled');
  expect([attempt.checkpoints, requests.length]).toEqual([[], 1]);
});

it('accepts an answer in the last allowed turn', async () => {
  const { run } = await loopOn([asks('Rome'), 'Sunny.'], { maxTurns: 2 });
  expect(await run(fakeAttempt())).toBe('Sunny.');
});

it('stops at maxTurns, which a manual retry renews and a lost pod does not', async () => {
  const { run, requests } = await loopOn([asks('Rome')], { maxTurns: 3 });
  const first = fakeAttempt();
  const failure = await catchFailure(run(first));
  expect(failure).toEqual({
    reason: 'MaxTurnsExceeded',
    retryable: false,
    message: expect.stringContaining('Raise maxTurns'),
  });

  expect(await catchFailure(run(fakeAttempt(), listMessages(first)))).toEqual(failure);
  expect(requests).toHaveLength(3);

  expect((await catchFailure(run(fakeAttempt({ failures: [failure] }), listMessages(first)))).message).toContain(
    'after 6 turns',
  );
  expect(requests.map(({ turn }) => turn)).toEqual([1, 2, 3, 4, 5, 6]);
});
