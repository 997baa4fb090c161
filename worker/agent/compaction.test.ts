import { describe, expect, it } from 'vitest';
import { isHandOff, longText, readingModel, withContextWindow } from '../../tests/support/context-window.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { afterEachCheckpoint, calling, getLogText, stepInPod, type StepOptions } from '../../tests/support/step.ts';
import { StepPause } from '../attempt/attempt.ts';
import { executeStep } from '../steps/execute.ts';

async function reading(limit: Parameters<typeof withContextWindow>[0], options: StepOptions = {}, words = 40) {
  const { text, answer } = longText(words);
  const server = withContextWindow(limit, (request) =>
    readingModel(request, { name: 'read_output', input: { step: 'source' } }),
  );
  // The prompt shows the end of a long output, so pad it to keep the stop marker out of that excerpt.
  const output = `${text}THE END\n${'And so on.\n'.repeat(900)}`;
  const step = await stepInPod({ replies: server.serve, dependencies: [{ id: 'source', output }], ...options });
  return { ...step, ...server, answer };
}

const small = { writer: { contextWindow: 4000 } };

describe('a full context window', () => {
  it('triggers hand-offs before the server rejects a request', async () => {
    const { attemptOf, answer, refused, answered } = await reading({ window: 4000 }, small);
    const attempt = attemptOf();
    expect((await executeStep(attempt)).output).toBe(answer);
    expect(refused).toEqual([]);
    expect(attempt.checkpoints.filter(({ reset }) => reset).length).toBeGreaterThan(3);
    expect(attempt.usages.map(({ inputTokens }) => inputTokens)).toEqual(answered);
    expect(attempt.vitals.context).toBeCloseTo((answered.at(-1)! + 20) / 4000, 1);
  });

  it("is measured by the server's token counts if they exceed the estimate", async () => {
    const { attemptOf, answer, refused } = await reading({ window: 4000, charsPerToken: 2.2 }, small, 20);
    expect((await executeStep(attemptOf())).output).toBe(answer);
    expect(refused).toEqual([]);
  });

  it.each([
    { window: 4000 },
    { window: 4000, tells: false },
    { window: 4000, counts: false },
    { window: 8000, charsPerToken: 1, counts: false },
    { window: 8000, charsPerToken: 1, counts: false, tells: false },
  ])('is learned from an overflow if contextWindow is not set: %j', async (limit) => {
    const { attemptOf, answer, refused } = await reading(limit, { work: { maxTurns: 200 } }, 20);
    expect((await executeStep(attemptOf())).output).toBe(answer);
    expect(refused.length).toBeGreaterThan(0);
    expect(refused.length).toBeLessThan(12);
  });

  it('does not overflow again when the step resumes from a pause before the hand-off', async () => {
    const { attemptOf, after, refused, requests } = await reading(
      { window: 4000 },
      { writer: { contextWindow: 7000 } },
      20,
    );
    const paused = attemptOf();
    paused.requestPermit = async () => {
      if (refused.length > 0) throw new StepPause('Suspended', 'the run is suspended');
      return { refund() {} };
    };
    await expect(executeStep(paused)).rejects.toBeInstanceOf(StepPause);
    const made = requests.length;
    expect(made).toBeGreaterThan(1);
    await executeStep(after(paused));
    expect(isHandOff(requests[made]!)).toBe(true);
  });

  it('is summarized in chunks if one turn read several times the window', async () => {
    const { text, answer } = longText(20);
    const pages = Array.from({ length: 12 }, (_, at): [string, object] => [
      'read_output',
      { step: 'source', from: 1 + at * 3500 },
    ]);
    const server = withContextWindow({ window: 4000 }, (request) =>
      request.turn === 1 && !isHandOff(request) && !request.text.includes('## Hand-off\n')
        ? calling(...pages)
        : { text: [...new Set(request.text.match(/code-\d+x/g))].sort().join(' ') },
    );
    const { attemptOf, requests } = await stepInPod({
      ...small,
      replies: server.serve,
      dependencies: [{ id: 'source', output: text }],
    });
    expect((await executeStep(attemptOf())).output).toBe(answer);
    expect(requests.filter(isHandOff).length).toBeGreaterThan(3);
    expect(server.refused).toEqual([]);
  });

  it('repeats no finished call after a crash at any checkpoint', async () => {
    const step = await reading({ window: 4000 }, small, 10);
    const whole = step.attemptOf();
    await executeStep(whole);
    const sent = step.requests.splice(0).map(({ text }) => text);
    expect(whole.checkpoints.some(({ reset }) => reset)).toBe(true);
    for (const { start, callsMade } of afterEachCheckpoint(step, whole)) {
      expect((await executeStep(start())).output).toBe(step.answer);
      expect(step.requests.splice(0).map(({ text }) => text)).toEqual(sent.slice(callsMade));
    }
  });

  it('does not reset maxTurns', async () => {
    const { attemptOf, requests } = await reading({ window: 4000 }, { ...small, work: { maxTurns: 9 } });
    expect((await catchFailure(executeStep(attemptOf()))).reason).toBe('MaxTurnsExceeded');
    expect(requests.some(isHandOff)).toBe(true);
    expect(requests.filter((request) => !isHandOff(request))).toHaveLength(9);
  });

  it('continues with a list of the calls and a warning if the model writes no hand-off', async () => {
    let reads = 0;
    const server = withContextWindow({ window: 4000 }, (request) => {
      if (isHandOff(request)) return { text: '' };
      return reads < 5 ? calling(['read_output', { step: 'source', from: 1 + 4000 * reads++ }]) : { text: 'Read.' };
    });
    const dependencies = [{ id: 'source', output: longText(20).text }];
    const { attemptOf, requests } = await stepInPod({ ...small, replies: server.serve, dependencies });
    const attempt = attemptOf();
    expect((await executeStep(attempt)).output).toBe('Read.');
    expect(requests.at(-1)!.text).toContain('[Called read_output {"step":"source","from":1}]');
    expect(attempt.warnings.join()).toContain('wrote no hand-off');
  });

  it('fails immediately if the task alone is too long', async () => {
    const { serve } = withContextWindow({ window: 100 }, () => ({ text: 'Done.' }));
    const { attemptOf, requests } = await stepInPod({ replies: serve, work: { description: 'Work. '.repeat(500) } });
    expect(await catchFailure(executeStep(attemptOf()))).toMatchObject({ reason: 'ContextOverflow', retryable: false });
    expect(requests).toHaveLength(1);
  });
});

describe('the progress check', () => {
  async function working(met: string, turns: number, options: StepOptions = {}) {
    let turn = 0;
    const step = await stepInPod({
      work: { complexity: 'simple', acceptance: ['It builds.', 'It is fast.', 'It is small.', 'It is kind.'] },
      replies: (request) => {
        if (isHandOff(request)) return `Criteria met: ${met}\n## Done\nSUMMARY`;
        return ++turn > turns ? 'Done.' : calling(['probe', { turn }]);
      },
      ...options,
    });
    const attempt = step.attemptOf();
    await executeStep(attempt);
    return { ...step, attempt, order: step.requests.map((request) => (isHandOff(request) ? 'check' : request.turn)) };
  }

  it('resets the context once at 80% of the expected turns if under half of the criteria are met', async () => {
    const { order, requests } = await working('2, 2, 9', 9);
    expect(order).toEqual([1, 2, 3, 4, 'check', 1, 2, 3, 4, 5, 6]);
    expect(requests[4]!.text).toContain('4. It is kind.');
    expect(requests[5]!.text).toMatch(/It is kind\..*1 of 4 acceptance criteria met.*SUMMARY/s);
  });

  it('does not reset the context if half are met', async () => {
    expect((await working('1, 3', 6)).order).toEqual([1, 2, 3, 4, 'check', 5, 6, 7]);
  });

  it('does not reset the context if the model writes no hand-off', async () => {
    const replies: StepOptions['replies'] = (request) =>
      isHandOff(request) ? '' : request.turn > 5 ? 'Done.' : calling(['probe', { turn: request.turn }]);
    expect((await working('', 0, { replies })).order).toEqual([1, 2, 3, 4, 'check', 5, 6]);
  });

  it('warns once at twice the expected turns', async () => {
    const { attempt, order } = await working('', 12, { work: { complexity: 'simple' } });
    expect(order).not.toContain('check');
    expect(attempt.warnings).toEqual([expect.stringContaining('has taken 10 turns, twice the 5 expected')]);
    expect(getLogText(attempt)).toBe(attempt.warnings[0]);
  });
});
