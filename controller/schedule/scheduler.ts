import { isDeepStrictEqual } from 'node:util';
import {
  customKinds,
  toInputDocument,
  type WorkflowObject,
  type WorkflowTemplateObject,
} from '../../core/api/crds/kinds.ts';
import type { TemplateStatus } from '../../core/api/crds/schemas.ts';
import { buildOwnedMetadata, formatKubeTime, labelKeys, toTemplateLabel } from '../../core/api/labels.ts';
import type { Schedule } from '../../core/api/template.ts';
import { getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import type { Cause } from '../../core/run/report.ts';
import { truncate } from '../../core/text.ts';
import { hasHttpStatus, type ControllerContext } from '../../kube/client.ts';
import type { KubeObject, ResourceKind } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { RECONCILE_DONE, requeueAfter, type ReconcileResult } from '../../kube/work-queue.ts';
import type { EventRecorder, KubeEvent } from '../notify/events.ts';
import type { TaskRunner } from '../tasks/tasks.ts';
import {
  buildScheduledWorkflow,
  getScheduledTime,
  planSchedule,
  withMissedRun,
  withStartedRun,
  type ScheduledRun,
  type SchedulePlan,
} from './plan.ts';

interface ScheduleReconcilerOptions extends Omit<ControllerContext, 'logger'> {
  events: EventRecorder;
  tasks: TaskRunner;
  /** The controller's user name, recorded on the Cancel commands for runs that a schedule replaces. */
  user: string;
  /** Lists from the informer. */
  listWorkflows: (namespace: string) => WorkflowObject[];
}

type ValidatedTemplate = { schedule?: Schedule; invalid?: Cause };

/** Timers don't follow the system clock, so this bounds how long a clock change goes unnoticed. */
const MAX_SLEEP_MS = 30_000;
const REFUSED_RETRY_MS = 10_000;

/** Executes the result of `planSchedule`. Every action is safe to repeat, even by two controllers at once. */
export class ScheduleReconciler {
  readonly #options: ScheduleReconcilerOptions;
  /** Cached, because validating a template is expensive and a busy run triggers many reconciles. */
  readonly #validated = new WeakMap<WorkflowTemplateObject, ValidatedTemplate>();

  constructor(options: ScheduleReconcilerOptions) {
    this.#options = options;
  }

  /** The runs of a deleted or terminating template are left alone. */
  async reconcile(template: WorkflowTemplateObject | undefined): Promise<ReconcileResult> {
    if (!template || template.metadata.deletionTimestamp) return RECONCILE_DONE;
    try {
      return await this.#reconcileSchedule(template);
    } catch (error) {
      // The informer will deliver the newer template, which triggers another reconcile.
      if (error instanceof StaleTemplateError) return RECONCILE_DONE;
      throw error;
    }
  }

  async #reconcileSchedule(template: WorkflowTemplateObject): Promise<ReconcileResult> {
    const { clock, signal } = this.#options;
    const { metadata, status: old = {} } = template;
    const { schedule, invalid } = this.#validated.get(template) ?? (await this.#validate(template));
    this.#validated.set(template, { schedule, invalid });
    const runs = await this.#listRuns(template);
    const now = clock.now();
    // A template that was created while no controller ran has missed times too. The time of an edit is unknown.
    const since = metadata.generation === 1 ? Date.parse(metadata.creationTimestamp) : now;
    const plan = planSchedule({ schedule, status: old, since, runs, now });

    const status = { ...(await this.#start(template, plan)), ...invalid, observedGeneration: metadata.generation };
    await this.#writeStatus(template, JSON.parse(JSON.stringify(status)) as TemplateStatus);
    for (const { name } of plan.remove) await this.#client(template, customKinds.workflows).delete(name, signal);

    if (!status.nextScheduleTime) return RECONCILE_DONE;
    const wait = Math.max(0, Date.parse(status.nextScheduleTime) - clock.now());
    return requeueAfter(status.reason === 'CannotCreate' ? REFUSED_RETRY_MS : Math.min(wait, MAX_SLEEP_MS));
  }

  async #validate(template: WorkflowTemplateObject): Promise<ValidatedTemplate> {
    const { tasks, signal } = this.#options;
    const { namespace, name, resourceVersion } = template.metadata;
    const templates = this.#client(template, customKinds.templates);
    const full = template.isSpecTrimmed ? await templates.get(name, signal) : template;
    if (full?.metadata.resourceVersion !== resourceVersion) throw new StaleTemplateError();
    try {
      const { value } = toInputDocument(customKinds.templates, full);
      return { schedule: await tasks.run('checkTemplate', value, { namespace, signal }) };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { invalid: { reason: 'InvalidTemplate', message: truncate(error.message, 4000).toWellFormed() } };
    }
  }

  /** A listed run that the informer lacks may be new rather than deleted, so it is fetched from the API server. */
  async #listRuns(template: WorkflowTemplateObject): Promise<ScheduledRun[]> {
    const { name, namespace } = template.metadata;
    const label = toTemplateLabel(name);
    const listed = template.status?.active ?? [];
    const all = this.#options.listWorkflows(namespace);
    const found = all.filter(({ metadata }) => metadata.labels?.[labelKeys.template] === label);
    for (const run of listed.filter(({ uid }) => !found.some(({ metadata }) => metadata.uid === uid))) {
      const workflow = await this.#client(template, customKinds.workflows).get(run.name, this.#options.signal);
      if (workflow?.metadata.uid === run.uid) found.push(workflow);
    }
    return found
      .flatMap(({ metadata, status }) => {
        const at = metadata.deletionTimestamp ? undefined : getScheduledTime(name, metadata);
        const { phase, reason } = status ?? {};
        return at === undefined ? [] : [{ name: metadata.name, uid: metadata.uid, at, phase, reason }];
      })
      .sort((a, b) => a.at - b.at);
  }

  /** Creates the run that is due, if any, and returns the resulting status. */
  async #start(template: WorkflowTemplateObject, { start: at, status, cancel }: SchedulePlan): Promise<TemplateStatus> {
    if (at === undefined) return status;
    const { signal } = this.#options;
    const { name, resourceVersion } = template.metadata;
    // The informer may still show a time as due that was already handled.
    const latest = await this.#client(template, customKinds.templates).get(name, signal);
    if (latest?.metadata.resourceVersion !== resourceVersion) throw new StaleTemplateError();
    const workflows = this.#client(template, customKinds.workflows);
    const manifest = buildScheduledWorkflow(name, at);
    let run: WorkflowObject | undefined;
    try {
      run = await workflows.create(manifest, signal);
    } catch (error) {
      if (!hasHttpStatus(error, 400, 403, 422)) throw error;
      const message = `the run for ${formatKubeTime(at)} can't be created yet: ${getErrorMessage(error)}`;
      return { ...template.status, reason: 'CannotCreate', message: truncate(message, 2000) };
    }
    run ??= await workflows.get(manifest.metadata.name, signal);
    if (!run) throw new Error('the scheduled run was deleted as it was created');
    if (getScheduledTime(name, run.metadata) !== at) {
      const message = `no run was started for ${formatKubeTime(at)}: another Workflow has the name "${run.metadata.name}"`;
      return withMissedRun(status, { reason: 'NameTaken', message });
    }
    for (const replaced of cancel) await this.#cancel(template, replaced, run.metadata.name);
    return withStartedRun(status, run.metadata);
  }

  async #cancel(template: WorkflowTemplateObject, { name, uid }: ScheduledRun, successor: string): Promise<void> {
    const { user, signal } = this.#options;
    const run = { namespace: template.metadata.namespace, name, uid };
    const metadata = { name: `${uid}-${successor}`, ...buildOwnedMetadata(run) };
    const note = `the schedule replaced it with "${successor}"`;
    const spec = { workflow: name, runUid: uid, action: 'Cancel', note, by: user };
    await this.#client(template, customKinds.commands).create({ metadata, spec }, signal);
  }

  /** Conditional on the resourceVersion that the plan was based on, so only one controller handles each time. */
  async #writeStatus(template: WorkflowTemplateObject, status: TemplateStatus): Promise<void> {
    const { signal, events } = this.#options;
    const { status: old = {} } = template;
    if (isDeepStrictEqual(old, status)) return;
    const templates = this.#client(template, customKinds.templates);
    if (!(await templates.setStatusIfUnchanged(template, status, signal))) throw new StaleTemplateError();
    const { reason, message, lastRun } = status;
    const post = (event: KubeEvent): void => events.post(customKinds.templates, template, event);
    if (reason && message && message !== old.message) post({ type: 'Warning', reason, message });
    if (lastRun !== old.lastRun) post({ type: 'Normal', reason: 'Scheduled', message: `started "${lastRun}"` });
  }

  #client<T extends KubeObject>({ metadata }: WorkflowTemplateObject, kind: ResourceKind<T>): ResourceClient<T> {
    return new ResourceClient(this.#options.api, kind, metadata.namespace);
  }
}

/** The template has changed since the informer delivered it. */
class StaleTemplateError extends Error {
  override readonly name = 'StaleTemplateError';
}
