import { messageOf } from '../../core/input/problem.ts';
import type { Commit } from '../../core/run/entry.ts';
import { apply, fold } from '../../core/run/fold.ts';
import type { Run } from '../../core/run/run.ts';
import { readAnnotation, writeAnnotation } from '../kubernetes/annotation.ts';
import { timeOf } from '../kubernetes/names.ts';
import { keyOf } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import { Herald } from '../notify/herald.ts';
import { LogReader } from '../store/reader.ts';
import type { Store } from '../store/store.ts';
import type { Term } from './term.ts';

/** On a Workflow: how many of its commits the webhook has been told of, and the run's end if that was among them. */
const NOTIFIED = 'skillwave.dev/notified';

/** An older message is not sent late, as after the webhook was switched off for a while. */
const STALE_MS = 86_400_000;

/** Whether the run has ended, and the webhook may not have been told so. */
export function owesMessages({ webhook, clock }: Term, workflow: WorkflowObject): boolean {
  const ended = workflow.status?.completionTime;
  const [commits, told] = readAnnotation(workflow, NOTIFIED) ?? [];
  if (!webhook || commits === undefined || ended === undefined) return false;
  return told !== ended && clock.now() - Date.parse(ended) < STALE_MS;
}

/**
 * Tells of one run's commits. The log is the webhook's queue: the place in it is saved after each delivery, and the
 * next leader sends what lies past that. So a message may come twice, and is not lost with a controller.
 */
export class RunNotifications {
  readonly #term: Term;
  readonly #workflow: WorkflowObject;
  readonly #herald: Herald;
  /** Of the commit that is being looked at. */
  readonly #messages: object[] = [];
  readonly #collector = { post: (message: object): void => void this.#messages.push(message) };
  #commits = 0;

  constructor(term: Term, workflow: WorkflowObject) {
    this.#term = term;
    this.#workflow = workflow;
    this.#herald = new Herald({ ...term, webhook: term.webhook && this.#collector }, workflow);
  }

  /** Sends what an earlier leader did not. Called before the run is opened. */
  async catchUp(store: Store, signal: AbortSignal): Promise<void> {
    const { webhook, clock, queuedMessages } = this.#term;
    if (!webhook) return;
    const commits = await new LogReader(store, signal).readOn();
    const [saved] = readAnnotation(this.#workflow, NOTIFIED) ?? [];
    const queued = queuedMessages.get(this.#workflow.metadata.uid);
    const told = queued ?? (saved === undefined ? commits.length : Number(saved));
    const audience = { ...this.#term, events: { post(): void {} }, webhook: this.#collector };
    const herald = new Herald(audience, { ...this.#workflow, status: undefined });
    const run = fold([]);
    this.#commits = 0;
    for (const commit of commits) {
      for (const entry of commit.entries) apply(run, entry, commit.at);
      herald.committed(run, commit);
      if (++this.#commits <= told || clock.now() - commit.at > STALE_MS) this.#messages.length = 0;
      else this.#send(run, commit);
    }
    if (
      !queuedMessages.has(this.#workflow.metadata.uid) &&
      (saved === undefined || owesMessages(this.#term, this.#workflow))
    ) {
      queuedMessages.set(this.#workflow.metadata.uid, this.#commits);
      await this.#save(this.#commits, run);
    }
  }

  committed(run: Run, commit: Commit): void {
    this.#commits++;
    this.#herald.committed(run, commit);
    this.#send(run, commit);
  }

  #send(run: Run, { entries }: Commit): void {
    const { webhook, signal, queuedMessages } = this.#term;
    if (!webhook || (this.#messages.length === 0 && !entries.some(({ kind }) => kind === 'Finished'))) return;
    const [commits, { finished }] = [this.#commits, run];
    queuedMessages.set(this.#workflow.metadata.uid, commits);
    webhook.post(this.#messages.splice(0), signal, () => this.#save(commits, { finished }));
  }

  /** It outlasts the term, so that a message which is delivered during a hand-over is not sent again. */
  async #save(commits: number, { finished }: Pick<Run, 'finished'>): Promise<void> {
    const { api, logger } = this.#term;
    const ended = finished ? timeOf(finished.at) : '';
    await writeAnnotation(api, this.#workflow, [NOTIFIED, commits, ended], AbortSignal.timeout(5000)).catch(
      (error: unknown) =>
        logger.warn({ key: keyOf(this.#workflow.metadata), error: messageOf(error) }, "can't note a delivered message"),
    );
  }
}
