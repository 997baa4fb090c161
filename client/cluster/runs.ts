import { customKinds, toRunRef, type WorkflowObject } from '../../core/api/crds/kinds.ts';
import { buildOwnerReferences, buildRunLabels } from '../../core/api/labels.ts';
import { toReason } from '../../core/api/reasons.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { didYouMean } from '../../core/text.ts';
import type { Store } from '../../engine/store.ts';
import { hasHttpStatus, ignoreForbidden, KubeClient } from '../../kube/client.ts';
import type { KubeObject, ResourceKind } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import type { Io, Logger } from '../io.ts';
import { buildRunViewFromStatus } from '../runs/reader.ts';
import {
  LogForbiddenError,
  type ClusterOptions,
  type CommandRequest,
  type CommandResult,
  type ListedRun,
  type RunOrigin,
  type RunRepository,
  type StoredRun,
} from '../runs/stored-run.ts';
import { endSentence, sanitizeLine } from '../text.ts';
import { ContextConnection } from './connection.ts';
import { chooseContext } from './kubeconfig.ts';

const COMMAND_TIMEOUT_MS = 30_000;
/** A running controller gives a new Workflow its first status well within this time. */
const FIRST_STATUS_WITHIN_MS = 10_000;
const NO_CONTROLLER = 'no controller has reconciled it yet. Check that Skillwave is installed and its pod is ready.';

/** Access to what the controller stores for a run. The controller owns those formats, so the host passes this in. */
export interface ClusterStorage {
  openStore(api: KubeClient, run: RunRef): Store;
  openCatalogs(api: KubeClient, namespace: string, signal: AbortSignal): StoredRun['catalogs'];
}

/** The Workflows of one namespace, accessed with the user's own credentials. */
export class ClusterRuns implements RunRepository {
  readonly namespace: string;
  /** The name of the kubeconfig context. */
  readonly context: string;
  readonly api: KubeClient;
  readonly #storage: ClusterStorage;
  readonly #flags: string[];
  readonly #signal: AbortSignal;
  readonly #logger: Logger;
  #announced = false;

  /** The namespace is the flag's, else `fallbackNamespace`, else the context's. */
  constructor(options: ClusterOptions, storage: ClusterStorage, io: Io, fallbackNamespace?: string) {
    const context = chooseContext(options, io.env);
    this.api = new KubeClient(new ContextConnection(context, io));
    this.context = context.name;
    this.namespace = options.namespace || (fallbackNamespace ?? context.namespace);
    const given = (['context', 'kubeconfig'] as const).filter((name) => options[name]);
    this.#flags = ['-n', this.namespace, ...given.flatMap((name) => [`--${name}`, options[name] ?? ''])];
    this.#signal = io.signal;
    this.#logger = io.logger;
    this.#storage = storage;
  }

  /** Logs the context and namespace, once. Call it before any write. */
  announce(): void {
    if (!this.#announced)
      this.#logger.info(`Using context "${sanitizeLine(this.context)}", namespace ${this.namespace}.`);
    this.#announced = true;
  }

  objects<T extends KubeObject>(kind: ResourceKind<T>): ResourceClient<T> {
    return new ResourceClient(this.api, kind, this.namespace);
  }

  /** Translates API server errors into messages that tell a Skillwave user what to do. */
  async explainErrors<T>(call: Promise<T>, role = 'skillwave-view'): Promise<T> {
    try {
      return await call;
    } catch (error) {
      if (hasHttpStatus(error, 400, 422)) throw InputError.at(this.api.server, getErrorMessage(error));
      if (hasHttpStatus(error, 403)) {
        const fix = `Ask for the role ${role} in namespace ${this.namespace}.`;
        throw new Error(`${endSentence(getErrorMessage(error))} ${fix}`, { cause: error });
      }
      if (!hasHttpStatus(error, 404)) throw error;
      const isNamespaceMissing = getErrorMessage(error).includes('namespaces "');
      const message = isNamespaceMissing
        ? `has no namespace "${this.namespace}". Create it, or name another with -n.`
        : 'does not know Workflows. Install the Skillwave chart, or add --local for runs on this machine.';
      throw InputError.at(this.api.server, message);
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

  /** Keeps only the fields of each Workflow that are needed to find its log. */
  async listOrigins(): Promise<RunOrigin[]> {
    const listing = this.objects(customKinds.workflows).list({}, this.#signal, ({ metadata, status }) => ({
      metadata: { ...metadata, annotations: undefined, managedFields: undefined },
      spec: undefined,
      status: status && { phase: status.phase, template: status.template },
    }));
    return (await this.explainErrors(listing)).items.map((workflow) => ({
      stored: this.toStoredRun(workflow),
      createdAt: Date.parse(workflow.metadata.creationTimestamp),
      madeFrom: workflow.status?.template === undefined ? [] : [workflow.status.template],
    }));
  }

  /** Used for suggestions, so it returns no names if the user may not list them. */
  async listNames<T extends KubeObject>(kind: ResourceKind<T>): Promise<string[]> {
    const listing = ignoreForbidden(this.objects(kind).list({ metadataOnly: true }, this.#signal));
    const { items = [] } = (await this.explainErrors(listing)) ?? {};
    return items.map(({ metadata }) => metadata.name);
  }

  async find(name: string): Promise<StoredRun> {
    const workflow = await this.explainErrors(this.objects(customKinds.workflows).get(name, this.#signal));
    if (workflow) return this.toStoredRun(workflow);
    const names = await this.listNames(customKinds.workflows);
    const fix = didYouMean(name, names) || ' Name another namespace with -n, or add --local for runs on this machine.';
    throw InputError.at(`namespace ${this.namespace}`, `has no Workflow "${name}".${fix}`);
  }

  toStoredRun(workflow: WorkflowObject): StoredRun {
    const run = toRunRef(workflow);
    let latest = workflow.status;
    return {
      name: run.name,
      uid: run.uid,
      store: this.#openStore(run),
      catalogs: this.#storage.openCatalogs(this.api, this.namespace, this.#signal),
      flags: this.#flags,
      findStopCause: async () => {
        const current = await this.objects(customKinds.workflows).get(run.name, this.#signal);
        if (current?.metadata.uid !== run.uid)
          return { reason: 'Deleted', message: 'the Workflow was deleted', final: true };
        latest = current.status;
        return findStopCause(current);
      },
      status: () => latest,
      send: (request, signal) => this.#send(run, request, signal),
    };
  }

  #openStore(run: RunRef): Store {
    const store = this.#storage.openStore(this.api, run);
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
    const owner = { labels: buildRunLabels(run), ownerReferences: buildOwnerReferences(run) };
    const metadata = { generateName: `${run.uid}-`, ...owner };
    const by = request.by ?? (await getUserName(this.api, signal));
    const spec = { workflow: run.name, runUid: run.uid, ...request, by };
    const role = request.step === undefined ? 'skillwave-edit' : 'skillwave-approver';
    const created = await this.explainErrors(commands.create({ metadata, spec }, signal), role);
    if (!created) throw new Error('the API server found no free name for the command. Try again.');
    for (const deadline = Date.now() + COMMAND_TIMEOUT_MS; Date.now() < deadline;) {
      await sleep(systemClock, 100, signal);
      const status = (await commands.get(created.metadata.name, signal))?.status;
      if (status) return status.phase === 'Applied' ? {} : { refusal: status.message ?? 'the controller refused it' };
    }
    throw new Error(`the command is stored and will take effect, but ${NO_CONTROLLER}`);
  }
}

function findStopCause({ metadata, status }: WorkflowObject): Awaited<ReturnType<StoredRun['findStopCause']>> {
  if (!status) {
    const isOverdue = Date.now() - Date.parse(metadata.creationTimestamp) > FIRST_STATUS_WITHIN_MS;
    return isOverdue ? { reason: 'NoController', message: NO_CONTROLLER, final: false } : undefined;
  }
  const { phase, reason = '', message = '' } = status;
  if (phase === 'Pending') return { reason: toReason(reason), message, final: false };
  return reason === 'ControllerCrashed' ? { reason, message, final: true } : undefined;
}

export async function getUserName(api: KubeClient, signal: AbortSignal): Promise<string> {
  const review = await api.call<{ status: { userInfo: { username: string } } }>({
    method: 'POST',
    path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
    body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
    signal,
  });
  return review.status.userInfo.username;
}
