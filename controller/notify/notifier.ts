import { customKinds, type WorkflowObject } from '../../core/api/crds/kinds.ts';
import { formatKubeTime } from '../../core/api/labels.ts';
import type { Clock } from '../../core/clock.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { Commit } from '../../core/run/events.ts';
import { applyEvent, replay } from '../../core/run/replay.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';
import { LogReader } from '../../engine/log/log.ts';
import type { Store } from '../../engine/store.ts';
import type { ControllerContext } from '../../kube/client.ts';
import { objectKey } from '../../kube/objects.ts';
import { readStateAnnotation, ResourceClient, writeStateAnnotation } from '../../kube/resource-client.ts';
import { toKubeEvent, toPublicMessage, type EventRecorder, type KubeEvent } from './events.ts';
import { buildBlockedNotification, buildNotifications, findNewlyWaiting, formatSlackMessage } from './messages.ts';
import type { WebhookSender } from './webhook.ts';

/** On a Workflow: the number of commits delivered to the webhook, and the completion time once that is delivered. */
const NOTIFIED_ANNOTATION = 'skillwave.dev/notified';

/** Older messages are not sent, for example after the webhook was disabled for a while. */
const STALE_MS = 86_400_000;

export interface NotifierContext extends ControllerContext<Clock> {
  events: EventRecorder;
  webhook?: WebhookSender;
  statusOutput: boolean;
  /** By run UID, the number of the last commit whose messages this leader has queued for the webhook. */
  queuedNotifications: Map<string, number>;
}

/** True if the run has ended and the webhook may not have been notified of that. */
export function hasUnsentNotifications({ webhook, clock }: NotifierContext, workflow: WorkflowObject): boolean {
  const ended = workflow.status?.completionTime;
  const [commits, notified] = readStateAnnotation(workflow, NOTIFIED_ANNOTATION) ?? [];
  if (!webhook || commits === undefined || ended === undefined) return false;
  return notified !== ended && clock.now() - Date.parse(ended) < STALE_MS;
}

/** Delivers a run's notifications at least once. Its log position is saved after each, for the next leader. */
export class DurableNotifier {
  readonly #context: NotifierContext;
  readonly #workflow: WorkflowObject;
  readonly #notifier: Notifier;
  /** The messages of the commit being processed. */
  readonly #messages: object[] = [];
  readonly #collector = { post: (message: object): void => void this.#messages.push(message) };
  #commits = 0;

  constructor(context: NotifierContext, workflow: WorkflowObject) {
    this.#context = context;
    this.#workflow = workflow;
    this.#notifier = new Notifier({ ...context, webhook: context.webhook && this.#collector }, workflow);
  }

  /** Sends the messages that an earlier leader did not. Call this before opening the run. */
  async catchUp(store: Store, signal: AbortSignal): Promise<void> {
    const { webhook, clock, queuedNotifications } = this.#context;
    if (!webhook) return;
    const commits = await new LogReader(store, signal).readNew();
    const [saved] = readStateAnnotation(this.#workflow, NOTIFIED_ANNOTATION) ?? [];
    const { uid } = this.#workflow.metadata;
    const notified = queuedNotifications.get(uid) ?? (saved === undefined ? commits.length : Number(saved));
    // The replay posts no Events: only the webhook is delivered at least once.
    const options = { ...this.#context, events: { post(): void {} }, webhook: this.#collector };
    const notifier = new Notifier(options, { ...this.#workflow, status: undefined });
    const run = replay([]);
    this.#commits = 0;
    for (const commit of commits) {
      for (const event of commit.events) applyEvent(run, event, commit.at);
      notifier.committed(run, commit);
      if (++this.#commits <= notified || clock.now() - commit.at > STALE_MS) this.#messages.length = 0;
      else this.#send(run, commit);
    }
    const isAnnotationStale = saved === undefined || hasUnsentNotifications(this.#context, this.#workflow);
    if (isAnnotationStale && !queuedNotifications.has(uid)) {
      queuedNotifications.set(uid, this.#commits);
      await this.#save(this.#commits, run);
    }
  }

  committed(run: Run, commit: Commit): void {
    this.#commits++;
    this.#notifier.committed(run, commit);
    this.#send(run, commit);
  }

  #send(run: Run, { events }: Commit): void {
    const { webhook, signal, queuedNotifications } = this.#context;
    if (!webhook || (this.#messages.length === 0 && !events.some(({ kind }) => kind === 'Finished'))) return;
    const commits = this.#commits;
    const { finished } = run;
    queuedNotifications.set(this.#workflow.metadata.uid, commits);
    webhook.post(this.#messages.splice(0), signal, () => this.#save(commits, { finished }));
  }

  /** The write ignores the leader's signal, so that a message delivered during a handover is not sent again. */
  async #save(commits: number, { finished }: Pick<Run, 'finished'>): Promise<void> {
    const { api, logger } = this.#context;
    const ended = finished ? formatKubeTime(finished.at) : '';
    const workflows = new ResourceClient(api, customKinds.workflows);
    const timeout = AbortSignal.timeout(5000);
    try {
      await writeStateAnnotation(workflows, this.#workflow, [NOTIFIED_ANNOTATION, commits, ended], timeout);
    } catch (error) {
      const key = objectKey(this.#workflow.metadata);
      logger.warn({ key, error: getErrorMessage(error) }, "can't record a delivered webhook message");
    }
  }
}

interface NotifierOptions {
  events: Pick<EventRecorder, 'post'>;
  webhook?: { post(message: object): void };
  statusOutput: boolean;
}

/** With thousands of failing steps, only the first few get an Event, so a wait and the run's end still get theirs. */
const MAX_EVENTS_PER_REASON = 10;
const MAX_EVENTS_PER_RUN = 100;

/** Turns one run's commits into Kubernetes Events and webhook messages. */
export class Notifier {
  readonly #options: NotifierOptions;
  readonly #workflow: WorkflowObject;
  readonly #posted: string[] = [];
  /** Blocking reasons that were already notified. The one in the status was notified by an earlier controller. */
  readonly #notifiedReasons: Set<string | undefined>;

  constructor(options: NotifierOptions, workflow: WorkflowObject) {
    this.#options = options;
    this.#workflow = workflow;
    this.#notifiedReasons = new Set([workflow.status?.reason]);
  }

  committed(run: Run, commit: Commit): void {
    const { webhook, statusOutput } = this.#options;
    const redact = (cause: Cause): string => toPublicMessage(run, cause, statusOutput) ?? '';
    for (const event of commit.events) this.#post(toKubeEvent(event, redact), event.kind === 'Finished');
    for (const { step, wait } of findNewlyWaiting(run.awaitingInput, run, commit)) {
      const message = `step "${step.spec.id}" has no retry left, and waits for a person`;
      if (wait?.reason === 'AwaitingDecision') this.#post({ type: 'Warning', reason: wait.reason, message });
    }
    if (!webhook) return;

    const notifications = buildNotifications(run, commit);
    const blockage = buildBlockedNotification(run);
    if (blockage && !this.#notifiedReasons.has(blockage.cause.reason)) notifications.push(blockage);
    this.#notifiedReasons.add(blockage?.cause.reason);
    for (const { cause, ...rest } of notifications) {
      const redacted = { ...rest, cause: cause && { reason: cause.reason, message: redact(cause) } };
      webhook.post(formatSlackMessage(this.#workflow.metadata, redacted));
    }
  }

  #post(event: KubeEvent | undefined, always = false): void {
    if (!event) return;
    const sameReason = this.#posted.filter((reason) => reason === event.reason).length;
    if (!always && (sameReason >= MAX_EVENTS_PER_REASON || this.#posted.length >= MAX_EVENTS_PER_RUN)) return;
    this.#posted.push(event.reason);
    this.#options.events.post(customKinds.workflows, this.#workflow, event);
  }
}
