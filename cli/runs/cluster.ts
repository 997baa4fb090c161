import type { PinnedCatalogs } from '../../controller/driver/open.ts';
import { Api, hasStatus } from '../../controller/kubernetes/api.ts';
import { Collection } from '../../controller/kubernetes/collection.ts';
import { ownedBy, runLabels } from '../../controller/kubernetes/names.ts';
import { kinds, refOf } from '../../controller/kubernetes/objects.ts';
import type { Kind, KubeObject, WorkflowObject } from '../../controller/kubernetes/objects.ts';
import { Snapshots } from '../../controller/reconcile/snapshots.ts';
import { kubernetesStore } from '../../controller/store/kubernetes.ts';
import type { Store } from '../../controller/store/store.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { didYouMean, InputError, messageOf } from '../../core/input/problem.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { ContextConnection } from '../kubeconfig/connection.ts';
import { chooseContext } from '../kubeconfig/context.ts';
import { oneLine } from '../text.ts';
import { LogForbidden } from './runs.ts';
import type { ClusterOptions, Delivery, ListedRun, Order, Runs, StoredRun, Surroundings } from './runs.ts';
import { shownOfStatus } from './shown.ts';

const ANSWER_WITHIN_MS = 30_000;
const NO_CONTROLLER = 'no controller has taken it up yet. Check that Skillwave is installed and its pod is ready.';

/** The Workflows of one namespace, read and written with the user's own kubeconfig. */
export class ClusterRuns implements Runs {
  readonly namespace: string;
  /** The name of the kubeconfig's context. */
  readonly context: string;
  readonly #api: Api;
  readonly #flags: string[];
  readonly #signal: AbortSignal;
  readonly #stderr: Surroundings['stderr'];
  #announced = false;

  /** `fallbackNamespace` comes after the flag and before the context's. */
  static connect(options: ClusterOptions, io: Surroundings, fallbackNamespace?: string): ClusterRuns {
    return new ClusterRuns(options, io, fallbackNamespace);
  }

  private constructor(options: ClusterOptions, io: Surroundings, fallbackNamespace?: string) {
    const context = chooseContext(options, io.env);
    this.#api = new Api(new ContextConnection(context, io));
    this.context = context.name;
    this.namespace = options.namespace || (fallbackNamespace ?? context.namespace);
    const given = (['context', 'kubeconfig'] as const).flatMap((flag) =>
      options[flag] ? [`--${flag}`, options[flag]] : [],
    );
    this.#flags = ['-n', this.namespace, ...given];
    this.#signal = io.signal;
    this.#stderr = io.stderr;
  }

  /** Says where writes go. Every command calls it before its first one. */
  announce(): void {
    if (!this.#announced)
      this.#stderr.write(`Using context "${oneLine(this.context)}", namespace ${this.namespace}.\n`);
    this.#announced = true;
  }

  objects<T extends KubeObject>(kind: Kind<T>): Collection<T> {
    return new Collection(this.#api, kind, this.namespace);
  }

  /** Says what a refusal of the API server means for someone who uses Skillwave. */
  async explained<T>(call: Promise<T>, role = 'skillwave-view'): Promise<T> {
    try {
      return await call;
    } catch (error) {
      if (hasStatus(error, 400, 422)) throw InputError.at(this.#api.server, messageOf(error));
      if (hasStatus(error, 403)) {
        const mend = `Ask for the role ${role} in namespace ${this.namespace}.`;
        throw new Error(`${messageOf(error).replace(/\.?$/, '.')} ${mend}`, { cause: error });
      }
      if (!hasStatus(error, 404)) throw error;
      const absent = messageOf(error).includes('namespaces "');
      const message = absent
        ? `has no namespace "${this.namespace}". Create it, or name another with -n.`
        : 'does not know Workflows. Install the Skillwave chart, or add --local for runs on this machine.';
      throw InputError.at(this.#api.server, message);
    }
  }

  async list(): Promise<ListedRun[]> {
    const { items } = await this.explained(this.objects(kinds.workflows).list({}, this.#signal));
    return items
      .map(({ metadata, status }) => ({
        name: metadata.name,
        phase: status?.phase ?? 'Pending',
        reason: status?.reason,
        message: status?.message,
        waits: status !== undefined && shownOfStatus(status).waits,
        progress: status?.progress ?? '',
        createdAt: Date.parse(metadata.creationTimestamp),
      }))
      .sort((a, b) => b.createdAt - a.createdAt);
  }

  /** For suggestions, so none for someone who may not list them. */
  async namesOf<T extends KubeObject>(kind: Kind<T>): Promise<string[]> {
    const listing = this.objects(kind).list({ metadataOnly: true }, this.#signal);
    const { items } = await this.explained(
      listing.catch((error: unknown) => (hasStatus(error, 403) ? { items: [] } : Promise.reject(error))),
    );
    return items.map(({ metadata }) => metadata.name);
  }

  async find(name: string): Promise<StoredRun> {
    return this.stored(await this.#workflow(name));
  }

  stored(workflow: WorkflowObject): StoredRun {
    const run = refOf(workflow);
    let latest = workflow.status;
    const standstill = async (): ReturnType<StoredRun['standstill']> => {
      const now = await this.objects(kinds.workflows).get(run.name, this.#signal);
      if (now?.metadata.uid !== run.uid) return { reason: 'Deleted', message: 'the Workflow was deleted', final: true };
      latest = now.status;
      if (now.status?.phase === 'Pending')
        return { reason: now.status.reason ?? '', message: now.status.message ?? '', final: false };
      if (now.status?.reason === 'ControllerCrashed')
        return { reason: now.status.reason, message: now.status.message ?? '', final: true };
      const unseen = !now.status && Date.now() - Date.parse(now.metadata.creationTimestamp) > 10_000;
      return unseen ? { reason: 'NoController', message: NO_CONTROLLER, final: false } : undefined;
    };
    const send: StoredRun['send'] = (order, signal) => this.#send(run, order, signal);
    const open: PinnedCatalogs['open'] = (pin, parts) =>
      new Snapshots(this.#api, this.#signal).open(this.namespace, pin, parts);
    const kept = { store: this.#store(run), catalogs: { open } };
    return { name: run.name, uid: run.uid, ...kept, flags: this.#flags, standstill, status: () => latest, send };
  }

  #store(run: RunRef): Store {
    const store = kubernetesStore(this.#api, run);
    const explain = (error: unknown): never => {
      if (!hasStatus(error, 403)) throw error;
      const mend = `That takes the role skillwave-outputs in namespace ${this.namespace}.`;
      throw new LogForbidden(`you may not read the log of ${run.name}, with its transcripts and outputs. ${mend}`);
    };
    return { ...store, list: (signal) => store.list(signal).catch(explain) };
  }

  /** Makes a `RunCommand`, and waits for the controller's answer. It needs the rights to create and get those alone. */
  async #send(run: RunRef, order: Order, signal: AbortSignal): Promise<Delivery> {
    this.announce();
    const commands = this.objects(kinds.commands);
    const metadata = { generateName: `${run.uid}-`, labels: runLabels(run), ownerReferences: ownedBy(run) };
    const spec = { workflow: run.name, runUid: run.uid, ...order, by: await this.#userName(signal) };
    const role = order.step === undefined ? 'skillwave-edit' : 'skillwave-approver';
    const made = await this.explained(commands.create({ metadata, spec }, signal), role);
    if (!made) throw new Error('the API server found no free name for the command. Try again.');
    for (const deadline = Date.now() + ANSWER_WITHIN_MS; Date.now() < deadline;) {
      await sleep(systemClock, 100, signal);
      const status = (await commands.get(made.metadata.name, signal))?.status;
      if (status) return status.phase === 'Applied' ? {} : { refusal: status.message ?? 'the controller refused it' };
    }
    throw new Error(`the command is stored and will take effect, but ${NO_CONTROLLER}`);
  }

  /** Who the API server takes the caller for. It admits a command under no other name. */
  async #userName(signal: AbortSignal): Promise<string> {
    const review = await this.#api.call<{ status: { userInfo: { username: string } } }>({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
      signal,
    });
    return review.status.userInfo.username;
  }

  async #workflow(name: string): Promise<WorkflowObject> {
    const workflow = await this.explained(this.objects(kinds.workflows).get(name, this.#signal));
    if (workflow) return workflow;
    const names = await this.namesOf(kinds.workflows);
    const mend = didYouMean(name, names) || ' Name another namespace with -n, or add --local for runs on this machine.';
    throw InputError.at(`namespace ${this.namespace}`, `has no Workflow "${name}".${mend}`);
  }
}
