import { admitReport, refusalOf, refusalOfHello, withinLimits } from '../engine/admit.ts';
import type { AttemptId, Refusal, Report } from '../engine/decision.ts';
import type { Log } from '../store/log.ts';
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
  observer: { refused?(refusal: Refusal): void; progressed?(step: string, activity: string): void };
}

/** Puts one stream's Hello and reports to the engine. */
export function openLine(exchange: Exchange, peer: Peer, held: readonly AttemptId[]): Line {
  const { run, inbox, crew, clock, observer } = exchange;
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
    close() {
      const closed: Arrival = () => {
        crew.closed(peer, clock.now());
        return { entries: [] };
      };
      inbox.watch(Promise.all([greeted, ...queues.values()]).then(() => inbox.post(closed)));
    },
  };
}

/** Gives what acknowledges a report once it is committed. */
type Acknowledging = (report: Report<string>) => () => void;

/** An acknowledgement covers its attempt's earlier reports, so those that share a write need only one. */
function latestOfEachAttempt(peer: Peer): Acknowledging {
  const latest = new Map<string, Report<string>>();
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
  report: Report<string>,
  acknowledging: Acknowledging,
): Promise<void> {
  const { run, log, inbox, crew } = exchange;
  const early = refusalOf(run, peer, report);
  if (early) return inbox.post(() => refuse(exchange, peer, early, report));
  const content = await storeContent(report.content, log);
  inbox.post((now) => {
    const verdict = admitReport(run, peer, { ...report, content }, now);
    if ('refusal' in verdict) return refuse(exchange, peer, verdict.refusal, report);
    if (verdict.request) crew.requested(peer, verdict.request);
    if (['result', 'failure', 'pause'].includes(content.kind)) crew.ended(peer, report);
    return { entries: verdict.entries, after: verdict.request ? undefined : acknowledging(report) };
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

async function storeContent(content: Report<string>['content'], log: Log): Promise<Report['content']> {
  if (content.kind !== 'checkpoint' && content.kind !== 'result') return content;
  const text = await log.storeBody(content.text);
  if (content.kind === 'checkpoint') return { ...content, text };
  const changes = content.changes === undefined ? undefined : await log.storeBody(content.changes);
  const snapshot = content.snapshot === undefined ? undefined : await log.storeBody(content.snapshot);
  return { ...content, text, changes, snapshot };
}
