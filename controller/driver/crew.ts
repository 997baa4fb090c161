import { stepOf } from '../../core/run/run.ts';
import type { Run } from '../../core/run/run.ts';
import type { Sighting, WorkerFacts } from '../engine/decision.ts';
import type { Launcher } from '../launcher/launcher.ts';
import type { Peer } from './peer.ts';

/** One run's workers as this controller knows them: which it has had launched, what is seen of them, and their streams. */
export class Crew {
  readonly #launcher: Launcher;
  readonly #changed: () => void;
  readonly #workers = new Map<number, WorkerFacts & { peer?: Peer }>();
  /** Also those that are not judged yet, or were refused. */
  readonly #streams = new Set<Peer>();

  constructor(launcher: Launcher, changed: () => void) {
    this.#launcher = launcher;
    this.#changed = changed;
  }

  get facts(): ReadonlyMap<number, WorkerFacts> {
    return this.#workers;
  }

  launch(run: Run, worker: number, now: number): void {
    const { started, pin } = run;
    const live = run.live.get(worker);
    if (!started || !pin || !live) return;
    this.#workers.set(worker, { silentSince: now });
    this.#launcher.launch({
      worker,
      step: stepOf(run, live.step).step,
      attempt: live.number,
      pin,
      workspace: started.workspace,
      image: started.image,
      instance: live.assigned?.instance,
      sighted: (sighting) => this.sighted(worker, sighting),
    });
  }

  stop(worker: number): void {
    this.#workers.get(worker)?.peer?.dismiss('Ended');
    this.#workers.delete(worker);
    this.#launcher.stop(worker);
  }

  sighted(worker: number, sighting: Sighting): void {
    const facts = this.#workers.get(worker);
    if (!facts) return;
    facts.sighting = sighting;
    this.#changed();
  }

  opened(peer: Peer): void {
    this.#streams.add(peer);
  }

  /** Makes this the worker's one stream. `returnedAt` is given where its work was under way already. */
  attach(peer: Peer, returnedAt: number | undefined): void {
    const facts = this.#workers.get(peer.worker);
    if (!facts) return peer.drop();
    facts.peer?.drop();
    Object.assign(facts, { peer, silentSince: undefined, returnedAt: facts.returnedAt ?? returnedAt });
  }

  closed(peer: Peer, now: number): void {
    this.#streams.delete(peer);
    const facts = this.#workers.get(peer.worker);
    if (facts?.peer === peer) Object.assign(facts, { peer: undefined, silentSince: now });
  }

  /** The workers go on, and dial whoever carries the run next. */
  dropStreams(): void {
    for (const peer of this.#streams) peer.drop();
  }
}
