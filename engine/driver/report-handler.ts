import type { Clock } from '../../core/clock.ts';
import type { Payload } from '../../core/run/payload.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';
import type { BlobChunk } from '../../proto/generated/skillwave/v1/worker.ts';
import { BlobUnavailable } from '../../proto/transport.ts';
import type { AttemptId } from '../decide/context.ts';
import {
  admitReport,
  checkHello,
  checkReporter,
  enforceOutputLimit,
  type SentText,
  type WorkerRefusal,
  type WorkerReport,
} from '../decide/reports.ts';
import type { RunLog } from '../log/log.ts';
import { StorageFullError } from '../store.ts';
import type { BlobTransfers } from './blob-transfers.ts';
import type { CommitQueue, CommitQueueItem } from './commit-queue.ts';
import type { WorkerRegistry, WorkerStream } from './worker-registry.ts';

type SentReport = WorkerReport<SentText>;
type CommitResult = ReturnType<CommitQueueItem>;

/** Receives one stream's messages from the transport, in order. */
export interface ReportHandler {
  report(report: SentReport): void;
  progress(step: string, activity: string): void;
  blobRequested(name: string): void;
  chunk(chunk: BlobChunk): void;
  close(): void;
}

interface Options {
  run: Run;
  log: RunLog;
  queue: CommitQueue;
  registry: WorkerRegistry;
  clock: Clock;
  transfers: BlobTransfers;
  onStorageFull: (why: Cause) => void;
  /** Whether the run will fail once its running attempts have ended. */
  isFailing: () => boolean;
  observer: { refused?(refusal: WorkerRefusal): void; progressed?(step: string, activity: string): void };
}

/** Checks a stream's Hello, and returns the handler for the messages that follow. */
export function createReportHandler(options: Options, stream: WorkerStream, held: readonly AttemptId[]): ReportHandler {
  const { run, queue, registry, clock, observer, transfers } = options;
  registry.onStreamOpened(stream);
  queue.post((now) => {
    const refusal = checkHello(run, stream, held);
    if (refusal) return refuse(options, stream, refusal);
    registry.attach(stream, held, now);
    return { events: [] };
  });
  const helloHandled = queue.afterCommit(() => undefined);
  queue.watch(helloHandled);
  // Reports are serialized per step, so that none overtakes an earlier one whose payloads are being stored.
  const pendingByStep = new Map<string, Promise<void>>();
  const createAck = coalesceAcks(stream);
  return {
    report(report) {
      const handle = (): Promise<void> => receive(options, stream, enforceOutputLimit(report), createAck);
      const last = (pendingByStep.get(report.step) ?? helloHandled).then(handle);
      pendingByStep.set(report.step, last);
      queue.watch(last.then(() => pendingByStep.get(report.step) === last && pendingByStep.delete(report.step)));
    },
    progress(step, activity) {
      if (run.steps.get(step)?.live?.worker === stream.worker) observer.progressed?.(step, activity);
    },
    blobRequested: (name) => queue.watch(ignoreStreamClose(transfers, transfers.send(name))),
    chunk: (chunk) => transfers.receive(chunk),
    close() {
      transfers.close();
      const closed: CommitQueueItem = () => {
        registry.onStreamClosed(stream, clock.now());
        return { events: [] };
      };
      queue.watch(Promise.all([helloHandled, ...pendingByStep.values()]).then(() => queue.post(closed)));
    },
  };
}

/** Stores a report's texts, and then queues the report for the next commit. */
async function receive(options: Options, stream: WorkerStream, report: SentReport, toAck: CreateAck): Promise<void> {
  const { run, queue, registry, transfers } = options;
  const refusal = checkReporter(run, stream, report);
  if (refusal) return queue.post(() => refuse(options, stream, refusal, report));
  const content = await ignoreStreamClose(transfers, storeContent(options, report)).catch((error: unknown) => {
    if (!(error instanceof BlobUnavailable)) throw error;
    const failure = { reason: 'WorkerCrashed', message: error.message, retryable: true } as const;
    return { kind: 'failure', failure } as const;
  });
  if (!content) return;
  queue.post((now) => {
    const verdict = admitReport(run, stream, { ...report, content }, now, options.isFailing());
    if ('refusal' in verdict) return refuse(options, stream, verdict.refusal, report);
    if (verdict.request) registry.onCallRequested(stream, verdict.request);
    const isLast = ['result', 'failure', 'pause'].includes(report.content.kind);
    if (isLast) registry.onAttemptEnded(stream, report);
    // The worker continues when it gets an ack, so send none if this report made the engine end the attempt.
    const stopped = !isLast && verdict.events.some(({ kind }) => kind === 'StepSuspended' || kind === 'Failed');
    return { events: verdict.events, after: verdict.request || stopped ? undefined : toAck(report) };
  });
}

/** Stores the report's texts. If storage is full, a checkpoint keeps only its usage and a result becomes a pause. */
async function storeContent(options: Options, report: SentReport): Promise<WorkerReport['content']> {
  const { run, transfers, onStorageFull } = options;
  const { step, sequence, content } = report;
  if (content.kind !== 'checkpoint' && content.kind !== 'result') return content;
  const unstored = content.kind === 'checkpoint' ? { ...content, text: undefined } : ({ kind: 'pause' } as const);
  const live = run.steps.get(step)?.live;
  // A duplicate report is only acknowledged, so nothing needs to be stored.
  if (live?.unstored || sequence <= (live?.sequence ?? 0)) return unstored;
  const store = async (text: SentText | undefined): Promise<Payload | undefined> =>
    text === undefined ? undefined : transfers.store(text);
  try {
    if (content.kind === 'checkpoint') return { ...content, text: await store(content.text) };
    const text = await transfers.store(content.text);
    return { ...content, text, changes: await store(content.changes), snapshot: await store(content.snapshot) };
  } catch (error) {
    if (!(error instanceof StorageFullError)) throw error;
    onStorageFull(error.why);
    return unstored;
  }
}

/** A refusal that may mean this controller is deposed also makes it check the log's fence. */
function refuse(options: Options, stream: WorkerStream, refusal: WorkerRefusal, report?: AttemptId): CommitResult {
  const { log, queue, observer } = options;
  const after = (): void => {
    observer.refused?.(refusal);
    if (refusal === 'Revoked' && report) return stream.revoke(report);
    if (refusal !== 'OutOfOrder' && refusal !== 'UnknownWorker') return stream.dismiss(refusal);
    stream.disconnect();
    queue.watch(log.checkFence());
  };
  return { events: [], after };
}

/** Returns the callback that acknowledges a report once it is committed. */
type CreateAck = (report: SentReport) => () => void;

/** An ack covers all earlier reports of its attempt, so only the latest report in a write is acknowledged. */
function coalesceAcks(stream: WorkerStream): CreateAck {
  const latest = new Map<string, SentReport>();
  return (report) => {
    const key = `${report.attempt} ${report.step}`;
    if (report.sequence > (latest.get(key)?.sequence ?? 0)) latest.set(key, report);
    return () => {
      if (latest.get(key) === report && latest.delete(key)) stream.acknowledge(report);
    };
  };
}

/** A closed stream does not fail the run: the worker repeats the transfer on its next stream. */
export function ignoreStreamClose<T>({ closed }: BlobTransfers, work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (error !== closed.reason) throw error;
    return undefined;
  });
}
