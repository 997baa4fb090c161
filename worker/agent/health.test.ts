import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startMcpServer } from '../../tests/support/mcp-server.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { calling, getToolResults, stepInPod } from '../../tests/support/step.ts';
import { executeStep } from '../steps/execute.ts';

const patiently = { timeout: 30_000 };
const NUDGE = 'You are in a loop';

describe('a model that loops', () => {
  it.each([
    [1, 5],
    [2, 6],
    [3, 9],
  ])('in a cycle of %i is nudged after %i turns, then restarted with advice', async (period, turns) => {
    const { attemptOf, after, requests } = await stepInPod({
      replies: ({ turn, text }) => (text.includes('restarted') ? 'Done.' : calling(['probe', { at: turn % period }])),
    });
    const first = attemptOf();
    const failure = await catchFailure(executeStep(first));
    expect(failure).toMatchObject({ reason: 'Stalled', retryable: true });
    expect(first.troubles[0]).toMatchObject({ health: 'Stalled', reason: 'Looping' });
    expect([requests.findIndex(({ text }) => text.includes(NUDGE)), requests.length]).toEqual([turns, turns + 5]);
    expect((await executeStep(after(first, failure))).output).toBe('Done.');
    expect(requests.at(-1)!.turn).toBe(turns + 6);
  });

  it('is healthy again once it follows the nudge', async () => {
    const { attemptOf } = await stepInPod({
      replies: ({ turn, text }) => (turn > 6 ? 'Done.' : calling(['probe', { heeds: text.includes(NUDGE) }])),
    });
    const attempt = attemptOf();
    await executeStep(attempt);
    expect(attempt.troubles.map((trouble) => trouble?.health)).toEqual(['Stalled', undefined]);
  });

  it('is detected even though each truncated result has a new id', async () => {
    const { attemptOf } = await stepInPod({ tools: ['shell'], replies: [calling(['shell', { command: 'seq 9999' }])] });
    expect((await catchFailure(executeStep(attemptOf()))).reason).toBe('Stalled');
  });

  it('is not confused with one that polls for a changing result', async () => {
    const poll = calling(['shell', { command: 'echo >> polls; wc -l < polls' }]);
    const { attemptOf } = await stepInPod({ tools: ['shell'], replies: ({ turn }) => (turn > 11 ? 'Done.' : poll) });
    const attempt = attemptOf();
    expect((await executeStep(attempt)).output).toBe('Done.');
    expect(attempt.troubles).toEqual([]);
  });
});

describe('a call that hangs', () => {
  it('is stopped on a stall, and the agent gets the output so far', async () => {
    const [ready, go] = [join(scratch(), 'ready'), join(scratch(), 'go')];
    const command = `touch ${ready}; until [ -e ${go} ]; do sleep 0.01; done; echo begun; sleep 600`;
    const { attemptOf } = await stepInPod({ tools: ['shell'], replies: [calling(['shell', { command }]), 'Done.'] });
    const attempt = attemptOf();
    const result = executeStep(attempt);
    await expect.poll(() => existsSync(ready), patiently).toBe(true);
    // The command's output counts as progress, which shows that it has arrived.
    await new Promise((resolve) => {
      attempt.progress = resolve;
      writeFileSync(go, '');
    });
    attempt.nudge();
    expect((await result).output).toBe('Done.');
    expect(getToolResults(attempt)).toEqual([
      expect.stringMatching(/^begun\n\[The command was interrupted, as it showed no sign/),
    ]);
    expect(attempt.calls.filter(({ kind }) => kind === 'tool')).toMatchObject([
      { name: 'shell', error: 'Interrupted' },
    ]);
  });

  it.each([
    [true, 'It changed nothing.'],
    [false, 'It may have run'],
  ])('to an MCP server is abandoned on a stall and not resent (read-only: %s)', async (readOnly, advice) => {
    const server = await startMcpServer({
      tools: [{ name: 'wait', readOnly, answer: () => new Promise<never>(() => {}) }],
    });
    onTestFinished(() => server.close());
    const entry = { id: 'slow', description: 'Waits.', streamable_http: { url: server.url } };
    const { attemptOf } = await stepInPod({
      mcpProviders: ['slow'],
      files: { 'mcp_providers/slow.yaml': JSON.stringify(entry) },
      replies: [calling(['wait', {}]), 'Done.'],
    });
    const attempt = attemptOf();
    const result = executeStep(attempt);
    await expect.poll(() => server.calls.length, patiently).toBe(1);
    attempt.nudge();
    await result;
    expect([getToolResults(attempt), server.calls.length]).toEqual([[expect.stringContaining(advice)], 1]);
  });
});
