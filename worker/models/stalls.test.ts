import { describe, expect, it, vi } from 'vitest';
import { chatChunk } from '../../tests/support/model-events.ts';
import { scriptedModel } from '../../tests/support/model.ts';
import { getReplyText } from './model.ts';

describe.each(['openai', 'anthropic'] as const)('a model of type %s', (type) => {
  it('reports progress for content, but not for requests, keep-alives or delays', async () => {
    const empty = type === 'openai' ? JSON.stringify(chatChunk({ role: 'assistant', content: '' })) : '{"type":"ping"}';
    const keepAlives = {
      status: 200,
      headers: { 'content-type': 'text/event-stream' },
      body: `: alive\n\ndata: ${empty}\n\n`,
    };
    const reported: number[] = [];
    const { ask, attempt, requests } = await scriptedModel([{ status: 503 }, keepAlives, 'ok'], { agent: { type } });
    attempt.setActivity = () => {};
    attempt.progress = () => void reported.push(requests.length);
    await ask();
    expect(new Set(reported)).toEqual(new Set([3]));
  });

  it('excludes only a Retry-After delay from the stall timeout', async () => {
    const script = [{ status: 503 }, { status: 429, headers: { 'retry-after': '2' } }, 'ok'];
    const { ask, attempt, waits } = await scriptedModel(script, { agent: { type } });
    const paused = vi.spyOn(attempt, 'withoutStallTimeout');
    await ask();
    expect([waits.length, paused.mock.calls.length]).toEqual([2, 1]);
  });

  it('reuses its connection between calls', async () => {
    const { ask, requests } = await scriptedModel(['ok'], { agent: { type } });
    for (let calls = 0; calls < 3; calls++) await ask().then(() => new Promise(setImmediate));
    expect(new Set(requests.map(({ port }) => port)).size).toBe(1);
  });

  it('retries at once if a reused connection turns out to be closed', async () => {
    const { ask, attempt, waits } = await scriptedModel(['one', { drop: true }, 'two'], { agent: { type } });
    await ask().then(() => new Promise(setImmediate));
    expect(getReplyText((await ask()).parts)).toBe('two');
    expect([waits, attempt.warnings]).toEqual([[], []]);
  });
});
