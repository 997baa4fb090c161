import type { Commit } from '../../core/run/entry.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import { noticeOf } from '../reconcile/events-of.ts';
import type { Events, Notice } from '../reconcile/events.ts';
import { shownMessage } from '../reconcile/status-text.ts';
import { blockageOf, newlyIn, newsOf } from './news.ts';
import { slackMessage } from './slack.ts';

export interface Audience {
  events: Pick<Events, 'post'>;
  webhook?: { post(message: object): void };
  statusOutput: boolean;
}

/** Thousands of failing steps tell of the first few, and crowd out neither a wait nor the run's end. */
const EVENTS_A_REASON = 10;
const EVENTS_A_RUN = 100;

/** Tells of one run's commits as they are made, in Events and through the webhook. */
export class Herald {
  readonly #audience: Audience;
  readonly #workflow: WorkflowObject;
  readonly #posted: string[] = [];
  /** The reasons of blockages that are known. Those of the status were told by an earlier controller. */
  readonly #told: Set<string | undefined>;

  constructor(audience: Audience, workflow: WorkflowObject) {
    this.#audience = audience;
    this.#workflow = workflow;
    this.#told = new Set([workflow.status?.reason]);
  }

  committed(run: Run, commit: Commit): void {
    const { webhook, statusOutput } = this.#audience;
    const shown = (cause: Cause): string => shownMessage(run, cause, statusOutput) ?? '';
    for (const entry of commit.entries) this.#post(noticeOf(entry, shown), entry.kind === 'Finished');
    for (const { step, wait } of newlyIn(run.asking, run, commit)) {
      const message = `step "${step.spec.id}" has no retry left, and waits for a person`;
      if (wait?.reason === 'AwaitingDecision') this.#post({ type: 'Warning', reason: wait.reason, message });
    }
    if (!webhook) return;

    const news = newsOf(run, commit);
    const blockage = blockageOf(run);
    if (blockage && !this.#told.has(blockage.cause.reason)) news.push(blockage);
    this.#told.add(blockage?.cause.reason);
    for (const { cause, ...rest } of news) {
      const told = { ...rest, cause: cause && { reason: cause.reason, message: shown(cause) } };
      webhook.post(slackMessage(this.#workflow.metadata, told));
    }
  }

  #post(notice: Notice | undefined, always = false): void {
    if (!notice) return;
    const alike = this.#posted.filter((reason) => reason === notice.reason).length;
    if (!always && (alike >= EVENTS_A_REASON || this.#posted.length >= EVENTS_A_RUN)) return;
    this.#posted.push(notice.reason);
    this.#audience.events.post(kinds.workflows, this.#workflow, notice);
  }
}
