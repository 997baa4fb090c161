import type { V1Deployment, V1Namespace, V1ResourceQuota } from '@kubernetes/client-node';
import { watchRun } from '../../cli/output/run-result.ts';
import { exitCode, printJson, type ExitCode, type OutputOptions, type Terminal } from '../../cli/output/terminal.ts';
import { CatalogSnapshots } from '../../controller/catalog/snapshots.ts';
import { createKubernetesStore } from '../../controller/storage/kubernetes-store.ts';
import { customKinds, toRunRef, type WorkflowObject } from '../../core/api/crds/kinds.ts';
import { buildOwnerReferences, buildRunLabels } from '../../core/api/labels.ts';
import type { Workflow } from '../../core/api/manifest.ts';
import { toReason } from '../../core/api/reasons.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { didYouMean } from '../../core/text.ts';
import type { PinnedCatalogs, Store } from '../../engine/store.ts';
import { hasHttpStatus, KubeClient } from '../../kube/client.ts';
import type { KubeObject, ResourceKind } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import type { Io } from '../io.ts';
import { buildRunViewFromStatus, RunReader } from '../runs/reader.ts';
import {
  LogForbiddenError,
  type ClusterOptions,
  type CommandRequest,
  type CommandResult,
  type ListedRun,
  type RunRepository,
  type StoredRun,
} from '../runs/stored-run.ts';
import { sanitizeLine } from '../text.ts';
import { ContextConnection } from './connection.ts';
import { chooseContext } from './kubeconfig.ts';

const COMMAND_TIMEOUT_MS = 30_000;
const NO_CONTROLLER = 'no controller has taken it up yet. Check that Skillwave is installed and its pod is ready.';

/** The Workflows of one namespace, accessed with the user's own credentials. */
export class ClusterRuns implements RunRepository {
  readonly namespace: string;
  /** The name of the kubeconfig context. */
  readonly context: string;
  readonly #api: KubeClient;
  readonly #flags: string[];
  readonly #signal: AbortSignal;
  readonly #stderr: Io['stderr'];
  #announced = false;

  /** The namespace is the flag's, else `fallbackNamespace`, else the context's. */
  static connect(options: ClusterOptions, io: Io, fallbackNamespace?: string): ClusterRuns {
    return new ClusterRuns(options, io, fallbackNamespace);
  }

  private constructor(options: ClusterOptions, io: Io, fallbackNamespace?: string) {
    const context = chooseContext(options, io.env);
    this.#api = new KubeClient(new ContextConnection(context, io));
    this.context = context.name;
    this.namespace = options.namespace || (fallbackNamespace ?? context.namespace);
    const given = (['context', 'kubeconfig'] as const).flatMap((flag) =>
      options[flag] ? [`--${flag}`, options[flag]] : [],
    );
    this.#flags = ['-n', this.namespace, ...given];
    this.#signal = io.signal;
    this.#stderr = io.stderr;
  }

  /** Logs the context and namespace, once. Call it before any write. */
  announce(): void {
    if (!this.#announced)
      this.#stderr.write(`Using context "${sanitizeLine(this.context)}", namespace ${this.namespace}.\n`);
    this.#announced = true;
  }

  objects<T extends KubeObject>(kind: ResourceKind<T>): ResourceClient<T> {
    return new ResourceClient(this.#api, kind, this.namespace);
  }

  /** Translates API server errors into messages that tell a Skillwave user what to do. */
  async explainErrors<T>(call: Promise<T>, role = 'skillwave-view'): Promise<T> {
    try {
      return await call;
    } catch (error) {
      if (hasHttpStatus(error, 400, 422)) throw InputError.at(this.#api.server, getErrorMessage(error));
      if (hasHttpStatus(error, 403)) {
        const fix = `Ask for the role ${role} in namespace ${this.namespace}.`;
        throw new Error(`${getErrorMessage(error).replace(/\.?$/, '.')} ${fix}`, { cause: error });
      }
      if (!hasHttpStatus(error, 404)) throw error;
      const absent = getErrorMessage(error).includes('namespaces "');
      const message = absent
        ? `has no namespace "${this.namespace}". Create it, or name another with -n.`
        : 'does not know Workflows. Install the Skillwave chart, or add --local for runs on this machine.';
      throw InputError.at(this.#api.server, message);
    }
  }

  async list(): Promise<ListedRun[]> {
    const { items } = await this.explainErrors(this.objects(customKinds.workflows).list({}, this.#signal));
    return items
      .map(({ metadata, status }) => ({
        name: metadata.name,
        phase: status?.phase ?? 'Pending',
        reason: status?.reason,
        message: status?.message,
        waits: status !== undefined && buildRunViewFromStatus(status).waits,
        progress: status?.progress ?? '',
        createdAt: Date.parse(metadata.creationTimestamp),
      }))
      .sort((a, b) => b.createdAt - a.createdAt);
  }

  /** Used for suggestions, so it returns no names if the user may not list them. */
  async listNames<T extends KubeObject>(kind: ResourceKind<T>): Promise<string[]> {
    const listing = this.objects(kind).list({ metadataOnly: true }, this.#signal);
    const { items } = await this.explainErrors(
      listing.catch((error: unknown) => (hasHttpStatus(error, 403) ? { items: [] } : Promise.reject(error))),
    );
    return items.map(({ metadata }) => metadata.name);
  }

  async find(name: string): Promise<StoredRun> {
    return this.toStoredRun(await this.#getWorkflow(name));
  }

  toStoredRun(workflow: WorkflowObject): StoredRun {
    const run = toRunRef(workflow);
    let latest = workflow.status;
    const standstill = async (): ReturnType<StoredRun['findStopCause']> => {
      const now = await this.objects(customKinds.workflows).get(run.name, this.#signal);
      if (now?.metadata.uid !== run.uid) return { reason: 'Deleted', message: 'the Workflow was deleted', final: true };
      latest = now.status;
      if (now.status?.phase === 'Pending')
        return { reason: toReason(now.status.reason ?? ''), message: now.status.message ?? '', final: false };
      if (now.status?.reason === 'ControllerCrashed')
        return { reason: now.status.reason, message: now.status.message ?? '', final: true };
      const unseen = !now.status && Date.now() - Date.parse(now.metadata.creationTimestamp) > 10_000;
      return unseen ? { reason: 'NoController', message: NO_CONTROLLER, final: false } : undefined;
    };
    const send: StoredRun['send'] = (request, signal) => this.#send(run, request, signal);
    const open: PinnedCatalogs['open'] = (pin, parts) =>
      new CatalogSnapshots(this.#api, this.#signal).open(this.namespace, pin, parts);
    const kept = { store: this.#openStore(run), catalogs: { open } };
    return {
      name: run.name,
      uid: run.uid,
      ...kept,
      flags: this.#flags,
      findStopCause: standstill,
      status: () => latest,
      send,
    };
  }

  #openStore(run: RunRef): Store {
    const store = createKubernetesStore(this.#api, run);
    const explain = (error: unknown): never => {
      if (!hasHttpStatus(error, 403)) throw error;
      const fix = `That takes the role skillwave-outputs in namespace ${this.namespace}.`;
      throw new LogForbiddenError(`you may not read the log of ${run.name}, with its transcripts and outputs. ${fix}`);
    };
    return { ...store, list: (signal) => store.list(signal).catch(explain) };
  }

  /** Creates a `RunCommand`, and waits for its status. It needs only the permissions to create and get RunCommands. */
  async #send(run: RunRef, request: CommandRequest, signal: AbortSignal): Promise<CommandResult> {
    this.announce();
    const commands = this.objects(customKinds.commands);
    const metadata = {
      generateName: `${run.uid}-`,
      labels: buildRunLabels(run),
      ownerReferences: buildOwnerReferences(run),
    };
    const spec = { workflow: run.name, runUid: run.uid, ...request, by: await this.#getUserName(signal) };
    const role = request.step === undefined ? 'skillwave-edit' : 'skillwave-approver';
    const made = await this.explainErrors(commands.create({ metadata, spec }, signal), role);
    if (!made) throw new Error('the API server found no free name for the command. Try again.');
    for (const deadline = Date.now() + COMMAND_TIMEOUT_MS; Date.now() < deadline;) {
      await sleep(systemClock, 100, signal);
      const status = (await commands.get(made.metadata.name, signal))?.status;
      if (status) return status.phase === 'Applied' ? {} : { refusal: status.message ?? 'the controller refused it' };
    }
    throw new Error(`the command is stored and will take effect, but ${NO_CONTROLLER}`);
  }

  /** The user's name according to the API server. The admission policy rejects a command under any other name. */
  async #getUserName(signal: AbortSignal): Promise<string> {
    const review = await this.#api.call<{ status: { userInfo: { username: string } } }>({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
      signal,
    });
    return review.status.userInfo.username;
  }

  async #getWorkflow(name: string): Promise<WorkflowObject> {
    const workflow = await this.explainErrors(this.objects(customKinds.workflows).get(name, this.#signal));
    if (workflow) return workflow;
    const names = await this.listNames(customKinds.workflows);
    const fix = didYouMean(name, names) || ' Name another namespace with -n, or add --local for runs on this machine.';
    throw InputError.at(`namespace ${this.namespace}`, `has no Workflow "${name}".${fix}`);
  }
}

/** If the Workflow has no name, or the name is taken, it is named `namePrefix` plus a random suffix. */
export async function createWorkflow(
  runs: ClusterRuns,
  { metadata: { name, ...metadata }, spec }: Pick<Workflow, 'metadata' | 'spec'>,
  namePrefix: string,
  { signal, stderr }: Terminal,
): Promise<StoredRun> {
  runs.announce();
  const workflows = runs.objects(customKinds.workflows);
  const create = (naming: object): ReturnType<typeof workflows.create> =>
    runs.explainErrors(workflows.create({ metadata: { ...metadata, ...naming }, spec }, signal), 'skillwave-edit');
  const workflow =
    (name === undefined ? undefined : await create({ name })) ??
    (await create({ generateName: `${namePrefix.slice(0, 50).replace(/[-.]+$/, '')}-` }));
  if (!workflow) throw new Error('the API server found no free name for the Workflow. Try again.');
  const stored = runs.toStoredRun(workflow);
  const renamed = name !== undefined && stored.name !== name ? `, as "${name}" is taken` : '';
  stderr.write(`Created Workflow ${runs.namespace}/${stored.name}${renamed}.\n`);
  return stored;
}

/** Prints the name of a new Workflow or, with `--watch`, follows it. */
export async function reportCreated(
  stored: StoredRun,
  { namespace }: ClusterRuns,
  options: OutputOptions & { watch?: boolean },
  terminal: Terminal,
): Promise<ExitCode> {
  if (options.watch) return watchRun(new RunReader(stored, terminal.signal), options, terminal);
  if (options.output === 'json') printJson(terminal, { name: stored.name, namespace, phase: 'Pending' });
  else terminal.stdout.write(`${stored.name}\n`);
  return exitCode.success;
}

export type DeploymentObject = KubeObject & Omit<V1Deployment, 'metadata'>;
export type NamespaceObject = KubeObject & Omit<V1Namespace, 'metadata'>;
export type ResourceQuotaObject = KubeObject & Omit<V1ResourceQuota, 'metadata'>;

/** Kinds that only clients read. */
export const clientKinds: {
  deployments: ResourceKind<DeploymentObject>;
  namespaces: ResourceKind<NamespaceObject>;
  quotas: ResourceKind<ResourceQuotaObject>;
} = {
  deployments: { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments' },
  namespaces: { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces' },
  quotas: { apiVersion: 'v1', kind: 'ResourceQuota', plural: 'resourcequotas' },
};
