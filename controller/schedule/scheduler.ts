import { isDeepStrictEqual } from 'node:util';
import { InputError, messageOf } from '../../core/input/problem.ts';
import { truncate } from '../../core/input/text.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Schedule } from '../../core/workflow/schedule.ts';
import { hasStatus } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { labels, ownedBy, runLabels, scheduledName, templateLabel, timeOf } from '../kubernetes/names.ts';
import { documentOf, kinds } from '../kubernetes/objects.ts';
import type { Kind, KubeObject, TemplateObject, WorkflowObject } from '../kubernetes/objects.ts';
import { done } from '../kubernetes/queue.ts';
import type { Outcome } from '../kubernetes/queue.ts';
import type { TemplateStatus } from '../kubernetes/resources.ts';
import type { Term } from '../reconcile/term.ts';
import { planSchedule, withoutRun, withRun } from './plan.ts';
import type { Plan, ScheduledRun } from './plan.ts';
import { scheduledAt, scheduledWorkflow } from './scheduled-run.ts';

export interface SchedulerOptions extends Pick<Term, 'api' | 'clock' | 'signal' | 'events' | 'tasks'> {
  /** The controller's own user name, under which it cancels the runs that a schedule replaces. */
  user: string;
  /** As the watch has them. */
  workflowsIn: (namespace: string) => WorkflowObject[];
}

/** Timers don't follow the system clock, so a step of that clock is noticed within this. */
const LONGEST_SLEEP_MS = 30_000;
const REFUSED_RETRY_MS = 10_000;

/** Carries out what `planSchedule` calls for. Any part may be done twice, or by two controllers at once. */
export class Scheduler {
  readonly #options: SchedulerOptions;
  /** Checking a template costs more than following it, and a busy run asks for many looks. */
  readonly #checked = new WeakMap<TemplateObject, Checked>();

  constructor(options: SchedulerOptions) {
    this.#options = options;
  }

  /** A template that is gone, or going, leaves its runs as they are. */
  async reconcile(template: TemplateObject | undefined): Promise<Outcome> {
    try {
      return template && !template.metadata.deletionTimestamp ? await this.#follow(template) : done;
    } catch (error) {
      // The watch brings the newer template, and with it another look.
      if (error instanceof StaleError) return done;
      throw error;
    }
  }

  async #follow(template: TemplateObject): Promise<Outcome> {
    const { clock, signal } = this.#options;
    const { metadata, status: old = {} } = template;
    const { schedule, fault } = this.#checked.get(template) ?? (await check(template, this.#options));
    this.#checked.set(template, { schedule, fault });
    const runs = await this.#runsOf(template);
    const now = clock.now();
    // A template that was applied while no controller ran has missed times too. Nobody knows when an edit was made.
    const since = metadata.generation === 1 ? Date.parse(metadata.creationTimestamp) : now;
    const plan = planSchedule({ schedule, status: old, since, runs, now });

    const status = { ...(await this.#start(template, plan)), ...fault, observedGeneration: metadata.generation };
    await this.#write(template, JSON.parse(JSON.stringify(status)) as TemplateStatus);
    for (const { name } of plan.remove) await this.#in(template, kinds.workflows).delete(name, signal);

    if (!status.nextScheduleTime) return done;
    const wait = Math.max(0, Date.parse(status.nextScheduleTime) - clock.now());
    return {
      kind: 'later',
      ms: status.reason === 'CannotCreate' ? REFUSED_RETRY_MS : Math.min(wait, LONGEST_SLEEP_MS),
    };
  }

  /** A listed run that the watch lacks may be new and not gone, so the API server is asked. */
  async #runsOf(template: TemplateObject): Promise<ScheduledRun[]> {
    const { name, namespace } = template.metadata;
    const label = templateLabel(name);
    const listed = template.status?.active ?? [];
    const found = this.#options
      .workflowsIn(namespace)
      .filter(({ metadata }) => metadata.labels?.[labels.template] === label);
    for (const run of listed.filter(({ uid }) => !found.some(({ metadata }) => metadata.uid === uid))) {
      const workflow = await this.#in(template, kinds.workflows).get(run.name, this.#options.signal);
      if (workflow?.metadata.uid === run.uid) found.push(workflow);
    }
    return found
      .flatMap(({ metadata, status }) => {
        const at = metadata.deletionTimestamp ? undefined : scheduledAt(name, metadata);
        const { phase, reason } = status ?? {};
        return at === undefined ? [] : [{ name: metadata.name, uid: metadata.uid, at, phase, reason }];
      })
      .sort((a, b) => a.at - b.at);
  }

  /** Creates the run that is due, if one is, and gives the status that follows. */
  async #start(template: TemplateObject, { start: at, status, cancel }: Plan): Promise<TemplateStatus> {
    if (at === undefined) return status;
    const { signal } = this.#options;
    const { name, resourceVersion } = template.metadata;
    // The watch may still show a time as due that was dealt with.
    const latest = await this.#in(template, kinds.templates).get(name, signal);
    if (latest?.metadata.resourceVersion !== resourceVersion) throw new StaleError();
    const workflows = this.#in(template, kinds.workflows);
    let run: WorkflowObject | undefined;
    try {
      run = await workflows.create(scheduledWorkflow(name, at), signal);
    } catch (error) {
      if (!hasStatus(error, 400, 403, 422)) throw error;
      const message = truncate(`the run for ${timeOf(at)} can't be created yet: ${messageOf(error)}`, 2000);
      return { ...template.status, reason: 'CannotCreate', message };
    }
    run ??= await workflows.get(scheduledName(name, at), signal);
    if (!run) throw new Error('the scheduled run was deleted as it was created');
    if (scheduledAt(name, run.metadata) !== at) {
      const message = `no run was started for ${timeOf(at)}: another Workflow has the name "${run.metadata.name}"`;
      return withoutRun(status, { reason: 'NameTaken', message });
    }
    for (const replaced of cancel) await this.#cancel(template, replaced, run.metadata.name);
    return withRun(status, run.metadata);
  }

  async #cancel(template: TemplateObject, { name, uid }: ScheduledRun, successor: string): Promise<void> {
    const { user, signal } = this.#options;
    const run = { namespace: template.metadata.namespace, name, uid };
    const metadata = { name: `${uid}-${successor}`, labels: runLabels(run), ownerReferences: ownedBy(run) };
    const note = `the schedule replaced it with "${successor}"`;
    const spec = { workflow: name, runUid: uid, action: 'Cancel', note, by: user };
    await this.#in(template, kinds.commands).create({ metadata, spec }, signal);
  }

  /** Only over the very version that the plan was made from, so that of two controllers one closes each time. */
  async #write(template: TemplateObject, status: TemplateStatus): Promise<void> {
    const { api, signal, events } = this.#options;
    const { metadata, status: old = {} } = template;
    if (isDeepStrictEqual(old, status)) return;
    const body = [
      { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
      { op: 'add', path: '/status', value: status },
    ];
    const path = `${this.#in(template, kinds.templates).path}/${metadata.name}/status`;
    const headers = { 'content-type': 'application/json-patch+json' };
    await api.call({ method: 'PATCH', path, body, headers, signal }).catch((error: unknown) => {
      throw hasStatus(error, 404, 409) ? new StaleError() : error;
    });
    const { reason, message, lastRun } = status;
    if (reason && message && message !== old.message) {
      events.post(kinds.templates, template, { type: 'Warning', reason, message });
    }
    if (lastRun !== old.lastRun) {
      events.post(kinds.templates, template, { type: 'Normal', reason: 'Scheduled', message: `started "${lastRun}"` });
    }
  }

  #in<T extends KubeObject>({ metadata }: TemplateObject, kind: Kind<T>): Collection<T> {
    return new Collection(this.#options.api, kind, metadata.namespace);
  }
}

/** The template has changed since the watch brought it. */
class StaleError extends Error {
  override readonly name = 'StaleError';
}

interface Checked {
  schedule?: Schedule;
  fault?: Cause;
}

async function check(template: TemplateObject, { api, tasks, signal }: SchedulerOptions): Promise<Checked> {
  const { namespace, name, resourceVersion } = template.metadata;
  const whole = template.lacksBulk ? await new Collection(api, kinds.templates, namespace).get(name, signal) : template;
  if (whole?.metadata.resourceVersion !== resourceVersion) throw new StaleError();
  const options = { namespace, signal };
  try {
    return { schedule: await tasks.run('checkTemplate', documentOf(kinds.templates, whole).value, options) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { fault: { reason: 'InvalidTemplate', message: truncate(error.message, 4000).toWellFormed() } };
  }
}
