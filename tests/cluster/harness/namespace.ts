import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Condition, V1Job, V1ObjectMeta, V1Pod } from '@kubernetes/client-node';
import type { TemplateStatus } from '../../../core/api/crds/schemas.ts';
import { kubectl } from './kubectl.ts';
import { getApiGroup, readList, readObject } from './read.ts';

/** A Workflow as the API server returns it, with the documented status fields. */
export interface LiveWorkflow {
  metadata: V1ObjectMeta;
  status?: { phase?: string; output?: string; conditions?: V1Condition[]; waves?: unknown[]; usage?: object };
}

export const workflow = (name: string, spec: object) => ({
  apiVersion: 'skillwave.dev/v1alpha1',
  kind: 'Workflow',
  metadata: { name },
  spec,
});

export const template = (name: string, spec: object) => ({ ...workflow(name, spec), kind: 'WorkflowTemplate' });

/** A RunCommand as a user writes one by hand. */
export const command = ({ metadata }: LiveWorkflow, spec: object) => ({
  apiVersion: 'skillwave.dev/v1alpha1',
  kind: 'RunCommand',
  metadata: { generateName: 'by-hand-' },
  spec: { workflow: metadata.name, runUid: metadata.uid, ...spec },
});

/** A catalog ConfigMap as a user writes one by hand. */
export const catalogMap = (name: string, data: Record<string, string>, catalog = 'default') => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, labels: { 'skillwave.dev/catalog': catalog } },
  data,
});

export const skillEntry = (id: string, body: string) =>
  JSON.stringify({ id, description: `The skill ${id}.`, content: { body } });

/** A namespace that enforces the restricted Pod Security Standard, with helpers for kubectl. */
export class TestNamespace {
  readonly name: string;

  constructor(name = `test-${randomBytes(4).toString('hex')}`) {
    this.name = name;
  }

  async create() {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await this.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: this.name, labels } });
  }

  async remove() {
    await kubectl(['delete', 'namespace', this.name, '--wait=false']);
  }

  kubectl(args: string[], input?: string) {
    return kubectl(['-n', this.name, ...args], input);
  }

  apply(...objects: object[]) {
    return this.kubectl(['apply', '-f', '-'], objects.map((object) => JSON.stringify(object)).join('\n'));
  }

  setEnvironment(stringData: Record<string, string>) {
    return this.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'skillwave-env' }, stringData });
  }

  async list<T = { metadata: V1ObjectMeta }>(kinds: string, selector = '') {
    return (await Promise.all(kinds.split(',').map((plural) => readList<T>(this.name, plural, selector)))).flat();
  }

  /** Lists objects as `kind/name`. */
  async names(kinds: string, selector = '') {
    const lists = kinds.split(',').map(async (plural) => {
      const kind = [plural.slice(0, -1), getApiGroup(plural)].filter(Boolean).join('.');
      return (await this.list(plural, selector)).map(({ metadata }) => `${kind}/${metadata.name}`);
    });
    return (await Promise.all(lists)).flat();
  }

  jobs() {
    return this.list<V1Job>('jobs', 'app.kubernetes.io/component=worker');
  }

  /** The name of a step's Job, found by the StepSpec in its annotation. */
  async jobOf(step: string) {
    const idOf = (job: V1Job) => JSON.parse(job.metadata!.annotations!['skillwave.dev/step-spec']!).id;
    const job = (await this.jobs()).find((candidate) => idOf(candidate) === step);
    if (!job) throw new Error(`The step "${step}" has no Job.`);
    return job.metadata!.name!;
  }

  pods(run?: string) {
    return this.list<V1Pod>('pods', run ? `skillwave.dev/workflow=${run}` : 'app.kubernetes.io/component=worker');
  }

  get(name: string) {
    return readObject<LiveWorkflow>(this.name, 'workflows', name);
  }

  async templateStatus(name: string) {
    return (await readObject<{ status?: TemplateStatus }>(this.name, 'workflowtemplates', name)).status;
  }

  /** Lists Events as `Reason: message`. */
  async events() {
    return (await this.list<{ reason: string; message: string }>('events')).map(
      (each) => `${each.reason}: ${each.message}`,
    );
  }

  /** Returns the phase, and the whole status as text for matching reasons and messages. */
  async state(name: string) {
    const { status } = await this.get(name);
    return { phase: status?.phase, text: JSON.stringify(status ?? {}) };
  }

  /** Waits for the run to reach any terminal phase. */
  async finished(name: string, seconds = 150) {
    for (const deadline = Date.now() + seconds * 1000; ; await sleep(200)) {
      const { status } = await this.get(name);
      if (status && ['Succeeded', 'Failed', 'Cancelled'].includes(status.phase ?? '')) return status;
      if (Date.now() > deadline) throw new Error(`${name} has not ended after ${seconds} s: ${JSON.stringify(status)}`);
    }
  }

  async succeeded(name: string) {
    const status = await this.finished(name);
    if (status.phase !== 'Succeeded') throw new Error(`${name} did not succeed: ${JSON.stringify(status)}`);
    return status;
  }

  /** Applies a Workflow and waits for it to succeed. */
  async run(name: string, spec: object) {
    await this.apply(workflow(name, spec));
    return this.succeeded(name);
  }
}
