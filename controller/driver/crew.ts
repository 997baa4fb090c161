import { stepOf } from '../../core/run/run.ts';
import type { LiveAttempt, Run, WorkerState } from '../../core/run/run.ts';
import { requesterOf } from '../engine/calls.ts';
import type { AttemptId, CallRequest, Sighting, WorkerFacts } from '../engine/decision.ts';
import type { Launcher } from '../launcher/launcher.ts';
import type { Peer } from './peer.ts';

/** What a worker has been told on its present stream. */
interface Link {
  peer: Peer;
  /** The attempts that it holds, by the step's id. */
  held: Map<string, number>;
  suspended: boolean;
}

interface Member extends WorkerFacts {
  early: boolean;
  link?: Link;
}

export interface CrewOptions {
  launcher: Launcher;
  /** Called when a fact has changed. */
  changed(): void;
  assign(peer: Peer, live: LiveAttempt): void;
}

/** One run's workers as this controller knows them: which it has had launched, what is seen of them, and their streams. */
export class Crew {
  readonly #options: CrewOptions;
  readonly #workers = new Map<number, Member>();
  readonly #requests = new Map<string, CallRequest & { peer: Peer }>();
  /** Also those that are not judged yet, or were refused. */
  readonly #streams = new Set<Peer>();

  constructor(options: CrewOptions) {
    this.#options = options;
  }

  get workers(): ReadonlyMap<number, WorkerFacts> {
    return this.#workers;
  }

  get requests(): ReadonlyMap<string, CallRequest> {
    return this.#requests;
  }

  launch(run: Run, number: number, now: number): void {
    const { started, pin } = run;
    const worker = run.workers.get(number);
    if (!started || !pin || !worker) return;
    const state = worker.step === undefined ? undefined : stepOf(run, worker.step);
    const early = worker.attempts.size === 0 && worker.instance === undefined;
    this.#workers.set(number, { silentSince: now, early });
    this.#options.launcher.launch({
      worker: number,
      step: state?.step,
      attempt: state && (state.live?.number ?? state.attempts + 1),
      findStep: (id) => run.steps.get(id)?.step,
      early,
      pin,
      workspace: started.workspace,
      image: started.image,
      instance: worker.instance,
      sighted: (sighting) => this.sighted(number, sighting),
    });
  }

  stop(worker: number): void {
    this.#workers.get(worker)?.link?.peer.dismiss('Ended');
    this.#workers.delete(worker);
    this.#options.launcher.stop(worker);
  }

  sighted(worker: number, sighting: Sighting): void {
    const member = this.#workers.get(worker);
    if (!member) return;
    member.sighting = sighting;
    this.#options.changed();
  }

  opened(peer: Peer): void {
    this.#streams.add(peer);
  }

  /** Makes this the worker's one stream. */
  attach(peer: Peer, held: readonly AttemptId[], now: number): void {
    const member = this.#workers.get(peer.worker);
    if (!member) return peer.drop();
    member.link?.peer.drop();
    member.link = { peer, held: new Map(), suspended: false };
    for (const id of held) this.#hold(member.link, id);
    if (held.length > 0) member.returnedAt ??= now;
    Object.assign(member, { instance: peer.instance, silentSince: undefined });
  }

  requested(peer: Peer, request: CallRequest): void {
    if (this.#linkOf(peer)) this.#requests.set(request.step, { ...request, peer });
  }

  /** The worker knows that its attempt is over, so it needs no revocation. */
  ended(peer: Peer, { step, attempt }: AttemptId): void {
    const held = this.#linkOf(peer)?.held;
    if (held?.get(step) === attempt) held.delete(step);
  }

  closed(peer: Peer, now: number): void {
    this.#streams.delete(peer);
    for (const [step, request] of this.#requests) if (request.peer === peer) this.#requests.delete(step);
    const member = this.#workers.get(peer.worker);
    if (member?.link?.peer === peer) Object.assign(member, { link: undefined, instance: undefined, silentSince: now });
  }

  /** Tells the workers and the launcher what the log now holds for them. All of the run must be committed. */
  tell(run: Run, suspended: boolean): void {
    for (const [step, request] of this.#requests) {
      if (requesterOf(run, request)) continue;
      this.#requests.delete(step);
      if (stepOf(run, step).live?.number === request.attempt) request.peer.acknowledge(request);
    }
    for (const worker of run.workers.values()) {
      const member = this.#workers.get(worker.number);
      if (member?.link) this.#tellWorker(run, worker, member.link, suspended);
      if (!member?.early || worker.attempts.size === 0) continue;
      member.early = false;
      this.#options.launcher.need(worker.number);
    }
  }

  /** The workers go on, and dial whoever carries the run next. */
  dropStreams(): void {
    for (const peer of this.#streams) peer.drop();
  }

  #tellWorker(run: Run, { attempts }: WorkerState, link: Link, suspended: boolean): void {
    const { peer, held } = link;
    if (link.suspended !== suspended) peer.suspend((link.suspended = !link.suspended));
    for (const live of attempts) {
      if (!live.assigned || held.get(live.step) === live.number) continue;
      this.#hold(link, { step: live.step, attempt: live.number });
      this.#options.assign(peer, live);
    }
    if (held.size === attempts.size) return;
    for (const [step, attempt] of held) {
      if (run.steps.get(step)?.live?.number === attempt) continue;
      held.delete(step);
      peer.revoke({ step, attempt });
    }
  }

  /** Of two attempts at one step, the earlier is over. */
  #hold({ peer, held }: Link, { step, attempt }: AttemptId): void {
    const other = held.get(step);
    if (other !== undefined) peer.revoke({ step, attempt: Math.min(other, attempt) });
    held.set(step, Math.max(other ?? 0, attempt));
  }

  #linkOf(peer: Peer): Link | undefined {
    const link = this.#workers.get(peer.worker)?.link;
    return link?.peer === peer ? link : undefined;
  }
}
