import { expect, it } from 'vitest';
import { buildRunJson } from '../../client/runs/json.ts';
import { buildRunView, RunReader } from '../../client/runs/reader.ts';
import { LogForbiddenError, type StoredRun } from '../../client/runs/stored-run.ts';
import { readLogLines } from '../../client/runs/transcript.ts';
import { buildWorkflowStatus } from '../../controller/workflow/status.ts';
import { systemClock } from '../../core/clock.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { summarizeRun } from '../../core/run/summary.ts';
import { RunLog } from '../../engine/log/log.ts';
import { memoryStore } from '../../tests/support/memory-store.ts';
import { failed, launched, replayEvents, started, step, succeeded } from '../../tests/support/run.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { formatRunDetails } from './describe-run.ts';
import { createLineDisplay } from './progress.ts';

const { signal } = new AbortController();

async function openReader(events: RunEvent[], fields: Partial<StoredRun> = {}) {
  const store = memoryStore();
  const log = new RunLog({ store, length: 0, writer: 'w', clock: systemClock, signal, onRetry() {} });
  await log.append({ at: Date.now() - 90_000, events });
  const flags = ['-n', 'team', '--context', 'my cluster'];
  const stored = { name: 'r', store, flags, findStopCause: async () => undefined, send: async () => ({}), ...fields };
  return RunReader.open(stored, signal);
}
const formatRun = (reader: RunReader, all = false) => formatRunDetails(reader, reader.view(), all);

const startedA = started([step('a')]);
const attemptA = { step: 'a', attempt: 1, warnings: [] };
const cause = { reason: 'Why', message: 'because' };
const stalled: RunEvent = {
  kind: 'AttemptUpdated',
  ...attemptA,
  activity: 'shell make',
  problem: { health: 'Stalled', ...cause },
};
const suspended = (reason: 'AwaitingApproval' | 'AwaitingAnswer', id = 'a'): RunEvent => ({
  kind: 'StepSuspended',
  ...attemptA,
  step: id,
  reason,
  message: 'May I?',
});
const fan = (size: number): RunEvent[] => [
  started([step('fan', { forEach: { source: 'x', reads: [] }, maxFailedItems: size })]),
  { kind: 'FannedOut', step: 'fan', items: Array.from({ length: size }, (_, index) => String(index)) },
];

it.each<[string, RunEvent[]]>([
  ['get r --watch', []],
  ['logs r --follow', [startedA, launched('a', 1)]],
  ['logs r a --follow', [startedA, launched('a', 1), stalled]],
  ['approve r a --wait 1', [startedA, suspended('AwaitingApproval')]],
  ['approve r a --wait 1', [started([step('a', { onFailure: 'Ask' })]), launched('a', 1), failed('a')]],
  ["answer r fan:1 'YOUR ANSWER' --wait 1", [...fan(2), suspended('AwaitingAnswer', 'fan:1')]],
  ['resume r', [startedA, { kind: 'CommandReceived', id: '1', action: 'Suspend' }]],
  ['retry r', [startedA, { kind: 'Finished', phase: 'Cancelled', cause }]],
  ['submit FILE', [{ kind: 'Finished', phase: 'Failed', cause }]],
  ['output r', [startedA, launched('a', 1), succeeded('a'), { kind: 'Finished', phase: 'Succeeded', cause }]],
])('ends with the next command, %s', async (command, events) => {
  const last = formatRun(await openReader(events))
    .trimEnd()
    .split('\n')
    .at(-1);
  expect(last).toBe(`Next: skillwave ${command} -n team --context 'my cluster'`);
});

it("shows a step's health, reason, age, activity, context use and changed files", async () => {
  const usage = { model: 'm', inputTokens: 1, outputTokens: 1, usd: 0.25 };
  const stats = { context: 0.8, changedFiles: 3 };
  const turn: RunEvent = { kind: 'Checkpointed', ...attemptA, sequence: 1, payload: { text: '' }, usage, stats };
  const reader = await openReader([startedA, launched('a', 1), turn, stalled]);
  expect(formatRun(reader)).toMatch(
    /Stalled +1 +1m\d+s +1m\d+s +1 +80% +3 +\$0\.25 +Why\n\na: because\na is now at: shell make/,
  );
  expect(await buildRunJson(reader)).toMatchObject({
    steps: [{ ...stats, activity: 'shell make', usage: { usd: 0.25 } }],
  });
});

it('collapses a fan of 500 items to its counts and ten unhealthy items, in get and in the progress lines', async () => {
  const ends = Array.from({ length: 500 }, (_, index) => [
    launched(`fan:${index}`, index + 1),
    (index % 10 === 0 ? failed : succeeded)(`fan:${index}`),
  ]);
  const reader = await openReader([...fan(500), ...ends.flat()]);
  expect(formatRun(reader)).toContain('fan: 450/500 items, 50 failed. 40 more unhealthy items not shown.');
  expect([false, true].map((all) => formatRun(reader, all).match(/^1 +fan:\d+/gm)?.length)).toEqual([10, 500]);

  const terminal = fakeTerminal();
  const lines = createLineDisplay('r', terminal);
  for (let done = 0; done <= 500; done += 10)
    lines.show(buildRunView(replayEvents(...fan(500), ...ends.slice(0, done).flat())), new Map());
  const kinds = [/fan is at/g, /fan:\d+ failed/g, /more unhealthy/g, /\n/g];
  expect(kinds.map((kind) => terminal.printed.stderr.match(kind)?.length)).toEqual([11, 10, 1, 23]);
});

it('falls back to the status when the log is forbidden, and says that it is partial', async () => {
  const run = replayEvents(...fan(60), suspended('AwaitingAnswer', 'fan:7'));
  const reader = await openReader([], {
    store: { ...memoryStore(), list: () => Promise.reject(new LogForbiddenError('no role')) },
    status: () => buildWorkflowStatus(run, summarizeRun(run), true),
  });
  expect(formatRun(reader)).toMatch(/fan:7: May I\?[^]*lists 49 of the 60 steps[^]*Next: skillwave answer r fan:7 /);
  expect(await buildRunJson(reader)).toMatchObject({ partial: true, reason: 'AwaitingAnswer', output: null });
  expect(reader.view().steps[0]).toMatchObject({ id: 'fan', since: 0 });
  expect(() => reader.requireLog()).toThrow('no role');
});

it('distinguishes threads, hand-offs, stalls, skips and items in a transcript', async () => {
  const messages = [{ role: 'user', text: 'so far' }];
  const checkpoint = (fields: object): RunEvent => {
    return {
      kind: 'Checkpointed',
      ...attemptA,
      sequence: 1,
      payload: { text: JSON.stringify({ messages, ...fields }) },
    };
  };
  const reader = await openReader([startedA]);
  const events = [checkpoint({ thread: 'delegate 2.1' }), checkpoint({ reset: { keeps: 0 } }), stalled, ...fan(2)];
  events.push({ kind: 'Skipped', step: 'a', cause });
  expect((await Promise.all(events.map((event) => readLogLines(event, reader)))).flat()).toEqual([
    { thread: 'delegate 2.1', kind: 'user', text: 'so far' },
    { kind: 'hand-off', text: 'so far' },
    { kind: 'stall', name: 'Why', text: 'because' },
    { kind: 'items', text: 'fan:0 0\nfan:1 1' },
    { kind: 'skip', name: 'Why', text: 'because' },
  ]);
});
