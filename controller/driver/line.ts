import type { Body } from '../../core/run/entry.ts';
import type { Cause } from '../../core/run/report.ts';
import { BlobUnavailable } from '../../proto/blobs.ts';
import { admitReport, refusalOf, refusalOfHello, withinLimits } from '../engine/admit.ts';
import type { AttemptId, Refusal, Report, SentText } from '../engine/decision.ts';
import type { Log } from '../store/log.ts';
import { NoRoomError } from '../store/store.ts';
import type { Transfers } from './transfers.ts';
import type { Crew } from './crew.ts';
import type { Arrival, Inbox } from './inbox.ts';
import type { Line, Peer } from './peer.ts';
import type { Run } from '../../core/run/run.ts';
import type { Clock } from '../../core/clock.ts';

export interface Exchange {
  run: Run;
  log: Log;
  inbox: Inbox;
  crew: Crew;
  clock: Clock;
  transfers: Transfers;
  noRoom: (why: Cause) => void;
  /** Whether the run will fail once its attempts have ended. */
  isFailing: () => boolean;
  observer: { refused?(refusal: Refusal): void; progressed?(step: string, activity: string): void };
}

/** Puts one stream's Hello and reports to the engine. */
export function openLine(exchange: Exchange, peer: Peer, held: readonly AttemptId[]): Line {
  const { run, inbox, crew, clock, observer, transfers } = exchange;
  crew.opened(peer);
  inbox.post((now) => {
    const refusal = refusalOfHello(run, peer, held);
    if (refusal) return refuse(exchange, peer, refusal);
    crew.attach(peer, held, now);
    return { entries: [] };
  });
  const greeted = inbox.afterCommit(() => undefined);
  inbox.watch(greeted);
  // A body is stored before its report is judged, and a later report of that step must not pass it meanwhile.
  const queues = new Map<string, Promise<void>>();
  const acknowledging = latestOfEachAttempt(peer);
  return {
    report(report) {
      const take = (): Promise<void> => receive(exchange, peer, withinLimits(report), acknowledging);
      const last = (queues.get(report.step) ?? greeted).then(take);
      queues.set(report.step, last);
      inbox.watch(last.then(() => queues.get(report.step) === last && queues.delete(report.step)));
    },
    progress(step, activity) {
      if (run.steps.get(step)?.live?.worker === peer.worker) observer.progressed?.(step, activity);
    },
    blobRequested: (name) => inbox.watch(untilClosed(transfers, transfers.send(name))),
    chunk: (chunk) => transfers.receive(chunk),
    close() {
      transfers.close();
      const closed: Arrival = () => {
        crew.closed(peer, clock.now());
        return { entries: [] };
      };
      inbox.watch(Promise.all([greeted, ...queues.values()]).then(() => inbox.post(closed)));
    },
  };
}

/** The worker starts again on its next stream, so what a stream's end cuts short is no fault of the run. */
export function untilClosed<T>({ closed }: Transfers, work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (error !== closed.reason) throw error;
    return undefined;
  });
}

/** Gives what acknowledges a report once it is committed. */
type Acknowledging = (report: Report<SentText>) => () => void;

/** An acknowledgement covers its attempt's earlier reports, so those that share a write need only one. */
function latestOfEachAttempt(peer: Peer): Acknowledging {
  const latest = new Map<string, Report<SentText>>();
  return (report) => {
    const key = `${report.attempt} ${report.step}`;
    if (report.sequence > (latest.get(key)?.sequence ?? 0)) latest.set(key, report);
    return () => {
      if (latest.get(key) === report && latest.delete(key)) peer.acknowledge(report);
    };
  };
}

async function receive(
  exchange: Exchange,
  peer: Peer,
  report: Report<SentText>,
  acknowledging: Acknowledging,
): Promise<void> {
  const { run, inbox, crew, transfers } = exchange;
  const early = refusalOf(run, peer, report);
  if (early) return inbox.post(() => refuse(exchange, peer, early, report));
  const content = await untilClosed(transfers, storeContent(exchange, report)).catch((error: unknown) => {
    if (!(error instanceof BlobUnavailable)) throw error;
    const failure = { reason: 'WorkerCrashed', message: error.message, retryable: true };
    return { kind: 'failure', failure } as const;
  });
  if (!content) return;
  inbox.post((now) => {
    const verdict = admitReport(run, peer, { ...report, content }, now, exchange.isFailing());
    if ('refusal' in verdict) return refuse(exchange, peer, verdict.refusal, report);
    if (verdict.request) crew.requested(peer, verdict.request);
    const isLast = ['result', 'failure', 'pause'].includes(report.content.kind);
    if (isLast) crew.ended(peer, report);
    // A worker acts on an acknowledgement, so it gets none for a report that ended its attempt against its will.
    const stopped = !isLast && verdict.entries.some(({ kind }) => kind === 'Parked' || kind === 'Failed');
    return { entries: verdict.entries, after: verdict.request || stopped ? undefined : acknowledging(report) };
  });
}

function refuse(
  { log, inbox, observer }: Exchange,
  peer: Peer,
  refusal: Refusal,
  report?: AttemptId,
): ReturnType<Arrival> {
  const after = (): void => {
    observer.refused?.(refusal);
    if (refusal === 'Revoked' && report) return peer.revoke(report);
    if (refusal !== 'OutOfOrder' && refusal !== 'UnknownWorker') return peer.dismiss(refusal);
    peer.drop();
    inbox.watch(log.checkFence());
  };
  return { entries: [], after };
}

/** What has no room is left out: a checkpoint keeps its usage, and a result becomes a pause. */
async function storeContent(
  { run, transfers, noRoom }: Exchange,
  { step, sequence, content }: Report<SentText>,
): Promise<Report['content']> {
  if (content.kind !== 'checkpoint' && content.kind !== 'result') return content;
  const unstored = content.kind === 'checkpoint' ? { ...content, text: undefined } : ({ kind: 'pause' } as const);
  const live = run.steps.get(step)?.live;
  // One that is sent again is only acknowledged.
  if (live?.unstored || sequence <= (live?.sequence ?? 0)) return unstored;
  const store = async (text: SentText | undefined): Promise<Body | undefined> =>
    text === undefined ? undefined : transfers.store(text);
  try {
    if (content.kind === 'checkpoint') return { ...content, text: await store(content.text) };
    const text = await transfers.store(content.text);
    return { ...content, text, changes: await store(content.changes), snapshot: await store(content.snapshot) };
  } catch (error) {
    if (!(error instanceof NoRoomError)) throw error;
    noRoom(error.why);
    return unstored;
  }
}
