import { pino } from 'pino';
import { expect, it, onTestFinished, vi } from 'vitest';
import type { WorkflowObject } from '../../core/api/crds/kinds.ts';
import type { Commit } from '../../core/run/events.ts';
import { encodeArchive, encodeRecord } from '../../engine/log/record.ts';
import { outline, startReceiver } from '../../tests/monitoring/otlp-receiver.ts';
import { log, expectedOutline, ref } from '../../tests/monitoring/traced-log.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import { memoryStore } from '../../tests/support/memory-store.ts';
import type { SpanReceiver } from './log-tailer.ts';
import { createOtlpReceiver } from './otlp.ts';
import type { TraceSpan } from './span.ts';
import { hasUnexportedSpans, TRACED_ANNOTATION, Tracer } from './tracer.ts';

/** Returns the receiver's error code, if any. */
const accept: (spans: readonly TraceSpan[]) => unknown = () => undefined;

/** One run in a cluster whose leader can be replaced. */
function cluster() {
  const clock = new VirtualClock();
  const store = memoryStore();
  const metadata = { ...ref, resourceVersion: '1', creationTimestamp: '', annotations: {} as Record<string, string> };
  const workflow: WorkflowObject = { metadata, spec: {} };
  const state = { exists: true, reads: 0, spans: [] as TraceSpan[], refuse: accept };
  const counts = { Sent: 0, Deferred: 0, Refused: 0 };
  const receiver: SpanReceiver = async (_, spans) => {
    const code = state.refuse(spans);
    if (code) throw Object.assign(new Error('refused'), { code });
    state.spans.push(...spans);
  };
  let current: { tracer: Tracer; leading: AbortController } | undefined;
  function startLeading() {
    current?.leading.abort();
    const leading = new AbortController();
    const tracer = new Tracer({
      receiver,
      content: false,
      clock,
      signal: leading.signal,
      logger: pino({ enabled: false }),
      metrics: { exported: (outcome, spans) => void (counts[outcome] += spans) },
      getCached: (key) => (state.exists && key === 'team/review-1' ? structuredClone(workflow) : undefined),
      fetchLatest: async () => workflow,
      saveCursor: async (_, { commits, statusDigest: mark }) =>
        void (metadata.annotations[TRACED_ANNOTATION] = `${ref.uid}/${commits}/${mark}`),
      openStore: () => (state.reads++, store),
    });
    tracer.queue.start();
    current = { tracer, leading };
    return tracer;
  }
  async function commit(commits: Commit[]) {
    for (const each of commits) {
      const sequence = store.records.length + 1;
      store.records.push(
        await encodeRecord({ sequence, writer: 'w' }, each, store.blobs, new AbortController().signal),
      );
    }
    workflow.status = {
      phase: store.records.length < log.length ? 'Running' : 'Succeeded',
      storage: { bytes: store.records.length },
    };
    current?.tracer.onWorkflowEvent(workflow);
    await clock.advance(60_000);
  }
  return { store, workflow, state, counts, startLeading, commit };
}

it.each([1, 3, 5, 7])('sends each span once where the leader changes after %i commits', async (at) => {
  const { state, startLeading, commit } = cluster();
  startLeading();
  await commit(log.slice(0, at));
  startLeading();
  for (const each of log.slice(at)) await commit([each]);
  expect(outline(state.spans)).toEqual(expectedOutline);
  expect(state.spans).toHaveLength(expectedOutline.length);
});

it.each(['ECONNREFUSED', 401, 503])(
  'loses nothing to %s, though its leader dies and the run ends meanwhile',
  async (code) => {
    const { state, counts, workflow, startLeading, commit } = cluster();
    startLeading();
    await commit(log.slice(0, 3));
    state.refuse = () => code;
    await commit(log.slice(3));
    expect([state.spans.length, counts.Deferred > 0, hasUnexportedSpans(workflow)]).toEqual([2, true, true]);
    startLeading();
    state.refuse = accept;
    await commit([]);
    expect(outline(state.spans)).toEqual(expectedOutline);
    expect([counts.Sent, hasUnexportedSpans(workflow)]).toEqual([expectedOutline.length, false]);
  },
);

it('finds the rest of a log that was archived while the receiver was unavailable', async () => {
  const { store, state, startLeading, commit } = cluster();
  const { signal } = new AbortController();
  startLeading();
  state.refuse = () => 503;
  await commit(log.slice(0, 3));
  await commit(log.slice(3));
  await store.create(0, await encodeArchive(log, store.blobs, signal), signal);
  await store.prune(log.length, new Set(), signal);
  state.refuse = accept;
  await commit([]);
  expect(outline(state.spans)).toEqual(expectedOutline);
});

it('does not reread a log that is exported, and ignores the cursor of a copied Workflow', async () => {
  const { state, workflow, startLeading, commit } = cluster();
  startLeading();
  await commit(log);
  startLeading();
  await commit([]);
  expect(state.reads).toBe(1);
  expect(hasUnexportedSpans({ ...workflow, metadata: { ...workflow.metadata, uid: 'copy' } })).toBe(true);
});

it('keeps nothing for runs that come and go while the receiver is unavailable', async () => {
  const { workflow, startLeading } = cluster();
  const tracer = startLeading();
  const gone = { ...workflow, metadata: { ...workflow.metadata, name: 'gone' } };
  tracer.queue.add('team/gone');
  tracer.onWorkflowEvent(gone);
  expect(tracer.queue.depth).toBe(0);
});

it('splits a batch that is too large, and continues past a span that is permanently rejected', async () => {
  const { state, counts, startLeading, commit } = cluster();
  state.refuse = (spans) => spans.some(({ name }) => name === 'execute_tool read') && 413;
  startLeading();
  await commit(log);
  expect(counts).toEqual({ Sent: expectedOutline.length - 1, Deferred: 0, Refused: 1 });
});

it('gives a root span to the trace of a run that is deleted before it finishes', async () => {
  const { state, startLeading, commit } = cluster();
  startLeading();
  await commit(log.slice(0, 3));
  state.exists = false;
  await commit([]);
  expect(outline(state.spans)).toEqual(expectedOutline.slice(0, 5));
  expect(state.spans.at(-1)!.attributes['skillwave.outcome']).toBe('Deleted');
});

it("exports over OTLP with the Secret's headers, and rejects with the receiver's status", async () => {
  const { state, startLeading, commit } = cluster();
  startLeading();
  await commit(log);
  const server = await startReceiver();
  vi.stubEnv('OTEL_EXPORTER_OTLP_HEADERS', 'authorization=Bearer key,x-team=a\n');
  onTestFinished(server.close);
  onTestFinished(() => void vi.unstubAllEnvs());
  const receiver = createOtlpReceiver(`${server.url}/`, { name: 'sw', namespace: 'system' });
  await receiver('ab'.repeat(16), state.spans);
  expect(server.headers).toMatchObject({ authorization: 'Bearer key', 'x-team': 'a' });
  expect(outline(server.spans)).toEqual(expectedOutline);
  expect(server.spans.slice(0, 2)).toMatchObject([
    { trace: 'ab'.repeat(16), failed: true, resource: { 'service.name': 'sw' } },
    { kind: 'client', failed: false, start: 15, end: 16.5, attributes: { 'skillwave.cost_usd': 0.25 } },
  ]);
  server.status = 400;
  await expect(receiver('ab'.repeat(16), state.spans)).rejects.toMatchObject({ code: 400 });
});
