import { expect, it } from 'vitest';
import { sha256Hex } from '../../core/digest.ts';
import { KiB } from '../../core/limits.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import { summarizeRun } from '../../core/run/summary.ts';
import { checkpointSchema, parseExpiredCheckpoint } from '../../core/run/transcript.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import { memoryStore } from '../../tests/support/memory-store.ts';
import { noise } from '../../tests/support/noise.ts';
import { launched, started, step } from '../../tests/support/run.ts';
import type { Store } from '../store.ts';
import { archiveLog, pruneLog } from './expire.ts';
import { FencedError, LogReader, PRUNE_AFTER_MS, RunLog } from './log.ts';

const { signal } = new AbortController();
const clock = new VirtualClock();
const openLog = (store: Store, length: number) =>
  new RunLog({ store, length, writer: `at ${length}`, clock, signal, onRetry() {} });
const readAll = (store: Store) => new LogReader(store, signal).readNew();
const [output, changes] = [noise('output', 20 * KiB), noise('changes', 20 * KiB)];
const prompt = { system: 'SECRET SYSTEM', user: 'SECRET TASK', loaded: [] };
const refused = (note: string): RunEvent => ({
  kind: 'CommandReceived',
  id: note,
  action: 'Retry',
  note,
  refusal: 'no',
});

/** A run of six records, with an inline checkpoint and one in a blob. */
async function finishedRun(phase: 'Succeeded' | 'Failed' = 'Succeeded', spec = {}) {
  const store = memoryStore();
  const log = openLog(store, 0);
  const attempt = { step: 'a', attempt: 1, warnings: [] };
  const usage = { model: 'm', inputTokens: 7, outputTokens: 3, usd: 0.5 };
  const checkpoint = async (sequence: number, content: object): Promise<RunEvent> => ({
    kind: 'Checkpointed',
    ...attempt,
    sequence,
    usage,
    payload: await log.storeText(JSON.stringify(content)),
  });
  const events: RunEvent[] = [
    { ...started([step('a')]), spec },
    launched('a', 1),
    await checkpoint(1, { prompt, messages: [] }),
    await checkpoint(2, { messages: [{ role: 'log', text: `SECRET ${noise('turn', 50 * KiB)}` }] }),
    { kind: 'Succeeded', ...attempt, output: await log.storeText(output), changes: await log.storeText(changes) },
    { kind: 'Finished', phase, cause: { reason: phase, message: '' } },
  ];
  for (const [at, event] of events.entries()) await log.append({ at, events: [event] });
  return store;
}

async function readState(store: Store) {
  const reader = new LogReader(store, signal);
  const commits = await reader.readNew();
  const run = replay(commits);
  const state = run.steps.get('a')!;
  const texts = await Promise.all([state.output!, state.changes!].map((payload) => reader.readPayload(payload)));
  return { length: commits.length, summary: summarizeRun(run), spec: run.started?.spec, texts };
}

it.each([
  ['small', {}, 2],
  ['large', { goal: noise('goal', 200 * KiB) }, 3],
])(
  'keeps the state, outputs and patches of a %s log intact at every stage, and drops the transcript',
  async (_, spec, blobs) => {
    const store = await finishedRun('Succeeded', spec);
    const before = await readState(store);
    expect(before).toMatchObject({ texts: [output, changes], summary: { usage: { inputTokens: 14, usd: 1 } } });

    const halfPruned = () => store.prune(3, new Set(store.held.keys()), signal);
    const [archive, prune] = [() => archiveLog(store, signal), () => pruneLog(store, signal)];
    for (const stage of [archive, archive, halfPruned, archive, prune, prune]) {
      await stage();
      expect(await readState(store)).toEqual(before);
    }
    expect([(await store.list(signal)).length, store.held.size]).toEqual([1, blobs]);
    expect(JSON.stringify(await readAll(store))).not.toContain('SECRET');
  },
);

it("leaves a prompt's digests in a checkpoint that still parses, even if another checkpoint is missing", async () => {
  const store = await finishedRun();
  store.held.delete([...store.held.keys()][0]!);
  await archiveLog(store, signal);
  const texts = (await readAll(store)).flatMap(({ events: [event] }) =>
    event?.kind === 'Checkpointed' && 'text' in event.payload ? [event.payload.text] : [],
  );
  const prompted = { loaded: [], systemDigest: sha256Hex(prompt.system), userDigest: sha256Hex(prompt.user) };
  expect(texts.map(parseExpiredCheckpoint)).toEqual([
    { messages: [], expired: true, prompted },
    { messages: [], expired: true },
  ]);
  expect(checkpointSchema.parse(JSON.parse(texts[0]!))).toEqual({ messages: [] });
});

it('does not archive a run that can be retried', async () => {
  const store = await finishedRun('Failed');
  expect([await archiveLog(store, signal), (await store.list(signal)).length]).toEqual([false, 6]);
  await expect(pruneLog(store, signal)).rejects.toThrow('no archive');
});

it('keeps what is committed after the archive, with its blob', async () => {
  const store = await finishedRun();
  await archiveLog(store, signal);
  const late = { at: 9, events: [refused(noise('note', 100 * KiB))] };
  await openLog(store, 6).append(late);
  await pruneLog(store, signal);
  await openLog(store, 7).append({ at: 10, events: [refused('later')] });
  expect((await readAll(store)).slice(6)).toEqual([late, { at: 10, events: [refused('later')] }]);
});

it.each([0, 3, 5])(
  'fences a writer that stopped after record %i, though its next record is deleted',
  async (length) => {
    const store = await finishedRun();
    await archiveLog(store, signal);
    await pruneLog(store, signal);
    const before = await readAll(store);
    await expect(openLog(store, length).checkFence()).rejects.toThrow(FencedError);
    await expect(openLog(store, length).append({ at: 9, events: [{ kind: 'LeaderChanged' }] })).rejects.toThrow(
      FencedError,
    );
    expect(await readAll(store)).toEqual(before);
  },
);

it('fences a writer that has written before, and looks for an archive only after a pause', async () => {
  const store = memoryStore();
  let looks = 0;
  const stale = openLog({ ...store, read: (sequence) => (looks++, store.read(sequence, signal)) }, 0);
  await stale.append({ at: 0, events: [started([])] });
  await stale.append({ at: 0, events: [{ kind: 'LeaderChanged' }] });
  expect(looks).toBe(1);

  await openLog(store, 2).append({
    at: 1,
    events: [{ kind: 'Finished', phase: 'Succeeded', cause: { reason: '', message: '' } }],
  });
  await archiveLog(store, signal);
  await clock.advance(PRUNE_AFTER_MS);
  await pruneLog(store, signal);
  await expect(stale.append({ at: 2, events: [{ kind: 'LeaderChanged' }] })).rejects.toThrow(FencedError);
});
