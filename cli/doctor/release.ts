// Checks what the Helm chart installs: the controller, its leader election and the CRDs.
import type { V1ResourceRequirements } from '@kubernetes/client-node';
import { z } from 'zod';
import manifest from '../../package.json' with { type: 'json' };
import type { PodProfile, PodProfiles } from '../../controller/jobs/profile.ts';
import { storageSettingsSchema } from '../../controller/settings.ts';
import type { StorageConfig } from '../../controller/storage/quota.ts';
import { customKinds } from '../../core/api/crds/kinds.ts';
import { customResources } from '../../core/api/crds/schemas.ts';
import { labelKeys } from '../../core/api/labels.ts';
import { API_VERSION } from '../../core/api/manifest.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { formatNames } from '../../core/text.ts';
import { hasHttpStatus, ignoreForbidden } from '../../kube/client.ts';
import { builtinKinds, type DeploymentObject } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import type { CheckTarget } from './access.ts';
import { errorResult, okResult, skippedResult, warningResult, type CheckOutput, type CheckResult } from './findings.ts';

/** A Helm release, as read from its controller's Deployment. */
export interface InstalledRelease {
  name: string;
  namespace: string;
  /** The watched namespaces. Empty means all. */
  watches: string[];
  workerResources?: V1ResourceRequirements;
  pullSecrets: string[];
  profiles: PodProfiles;
  storage?: StorageConfig;
}

const labelSelector = `app.kubernetes.io/name=skillwave,${labelKeys.component}=controller`;
const DEFAULT_RELEASE_NAMESPACE = 'skillwave-system';
const STATUS_EXPECTED_WITHIN_MS = 30_000;

/** `namespace` is the release's, if the user gave it. */
export async function checkController(target: CheckTarget, namespace?: string): Promise<CheckOutput<InstalledRelease>> {
  const deployments = await findDeployments(target, namespace);
  if (!deployments) return { results: [await checkByWorkflows(target)] };
  const getName = ({ metadata }: DeploymentObject): string => `${metadata.namespace}/${metadata.name}`;
  const serving = deployments.filter((each) => {
    const { watches } = parseRelease(each);
    return watches.length === 0 || watches.includes(target.namespace);
  });
  const chosen = serving[0] ?? deployments[0];
  if (!chosen) {
    const where = namespace === undefined ? 'The cluster' : `Namespace ${namespace}`;
    const fix = 'Install the chart, as docs/operating/install.md shows.';
    return { results: [errorResult(`${where} has no controller.`, fix)] };
  }
  const results = [await checkReadiness(target, chosen), ...checkVersion(chosen)];
  if (serving.length === 0) {
    const fix = `Add it to watchNamespaces in the chart's values, or use -n with one of: ${formatNames(parseRelease(chosen).watches)}.`;
    results.push(errorResult(`No controller serves namespace ${target.namespace}.`, fix));
  } else if (serving.length > 1) {
    const message = `Several installs serve namespace ${target.namespace}: ${serving.map(getName).join(', ')}.`;
    results.push(errorResult(message, 'Uninstall all but one, or give each its own watchNamespaces.'));
  }
  return { results, value: parseRelease(chosen) };
}

/** Returns undefined if the user may not list Deployments where the controller could be. */
async function findDeployments(target: CheckTarget, given?: string): Promise<DeploymentObject[] | undefined> {
  const listIn = async (namespace?: string): Promise<DeploymentObject[] | undefined> => {
    const deployments = new ResourceClient(target.api, builtinKinds.deployments, namespace);
    return (await ignoreForbidden(deployments.list({ labelSelector }, target.signal)))?.items;
  };
  const found = await listIn(given);
  if (found || given !== undefined) return found;
  const guesses = await Promise.all([DEFAULT_RELEASE_NAMESPACE, target.namespace].map(listIn));
  return guesses.find((each) => each?.length);
}

function parseRelease({ metadata, spec }: DeploymentObject): InstalledRelease {
  const variables = spec?.template.spec?.containers.flatMap(({ env = [] }) => env) ?? [];
  const setting = (name: string): unknown => JSON.parse(variables.find((each) => each.name === name)?.value ?? 'null');
  return {
    name: metadata.name,
    namespace: metadata.namespace,
    watches: (setting('SKILLWAVE_WATCH_NAMESPACES') ?? []) as string[],
    workerResources: (setting('SKILLWAVE_WORKER_RESOURCES') ?? undefined) as V1ResourceRequirements | undefined,
    pullSecrets: (setting('SKILLWAVE_WORKER_PULL_SECRETS') ?? []) as string[],
    profiles: new Map(Object.entries((setting('SKILLWAVE_PROFILES') ?? {}) as Record<string, PodProfile>)),
    storage: storageSettingsSchema.safeParse(setting('SKILLWAVE_STORAGE')).data,
  };
}

async function checkReadiness({ api, signal }: CheckTarget, deployment: DeploymentObject): Promise<CheckResult> {
  const { metadata, spec, status } = deployment;
  const { namespace, name } = metadata;
  const [wanted, ready] = [spec?.replicas ?? 1, status?.readyReplicas ?? 0];
  const summary = `Deployment ${namespace}/${name} has ${ready} of ${wanted} replicas ready`;
  if (wanted === 0) return errorResult(`${summary}.`, "Set replicas to 1 or more in the chart's values.");
  const stuck = status?.conditions?.some(({ reason }) => reason === 'ProgressDeadlineExceeded');
  if (ready >= wanted && !stuck) return okResult(`${summary}.`);
  const podClient = new ResourceClient(api, builtinKinds.pods, namespace);
  const pods = await ignoreForbidden(podClient.list({ labelSelector }, signal));
  const reasons = (pods?.items ?? []).flatMap((pod) => [
    ...(pod.status?.containerStatuses ?? []).flatMap(({ state }) => state?.waiting?.reason ?? []),
    ...(pod.status?.conditions ?? []).flatMap(({ reason }) => (reason === 'Unschedulable' ? reason : [])),
  ]);
  const why = [...new Set([...(stuck ? ['its rollout is stuck'] : []), ...reasons])].join(', ');
  const fix = `See why with: kubectl -n ${namespace} describe deployment,pods -l ${labelKeys.component}=controller`;
  return (ready === 0 ? errorResult : warningResult)(`${summary}${why && ` (${why})`}.`, fix);
}

function checkVersion({ metadata }: DeploymentObject): CheckResult[] {
  const version = metadata.labels?.['app.kubernetes.io/version'];
  if (version === undefined || version === manifest.version) return [];
  const message = `The chart is version ${version}, and this CLI is ${manifest.version}.`;
  return [warningResult(message, 'Upgrade the older one.')];
}

/** The fallback for a user who can't see the Deployment: a running controller gives each Workflow a status at once. */
async function checkByWorkflows({ api, namespace, signal }: CheckTarget): Promise<CheckResult> {
  const { items } = await new ResourceClient(api, customKinds.workflows, namespace)
    .list({}, signal, ({ metadata, status }) => ({ metadata, spec: {}, status: status && { phase: status.phase } }))
    .catch((error: unknown) => (hasHttpStatus(error, 403, 404) ? { items: [] } : Promise.reject(error)));
  const isOverdue = (createdAt: string): boolean => Date.now() - Date.parse(createdAt) > STATUS_EXPECTED_WITHIN_MS;
  const ignored = items.filter(({ metadata, status }) => !status && isOverdue(metadata.creationTimestamp));
  const names = formatNames(ignored.map(({ metadata }) => metadata.name));
  const ask = `have the cluster's owner run: skillwave doctor -n ${namespace}`;
  if (ignored.length > 0)
    return errorResult(`No controller has reconciled these Workflows: ${names}.`, `To learn why, ${ask}`);
  const fix = `Give --release-namespace if you may read that one, or ${ask}`;
  return skippedResult('You may not look for its Deployment.', fix);
}

/** Clocks may differ, so a Lease that looks expired is polled for a renewal. */
export async function checkLeader({ api, signal }: CheckTarget, release: InstalledRelease): Promise<CheckResult[]> {
  const { namespace, name } = release;
  const leases = new ResourceClient(api, builtinKinds.leases, namespace);
  const first = await leases.get(name, signal);
  let lease = first;
  for (let polls = 0; polls < 8; polls++) {
    const { holderIdentity, renewTime = '', leaseDurationSeconds = 0 } = lease?.spec ?? {};
    const isFresh = Math.abs(Date.now() - Date.parse(renewTime)) < leaseDurationSeconds * 1000;
    if (holderIdentity && (isFresh || renewTime !== first?.spec.renewTime)) {
      return [okResult(`Pod ${holderIdentity.split('@')[0]} leads.`)];
    }
    await sleep(systemClock, 500, signal);
    lease = await leases.get(name, signal);
  }
  const fix = `Read why with: kubectl -n ${namespace} logs deployment/${name}`;
  return [errorResult(`No replica renews the Lease ${namespace}/${name}, so no run makes progress.`, fix)];
}

interface Schema {
  type?: unknown;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  enum?: unknown[];
  const?: unknown;
  'x-kubernetes-group-version-kind'?: { kind: string }[];
}

const UPGRADE = `Install or upgrade the chart to ${manifest.version}. With crds.install=false, apply its files/crds.yaml.`;

/** Compares the CRDs with the CLI's own schemas. It reads the OpenAPI document, which needs no permission. */
export async function checkCrds({ api, signal }: CheckTarget): Promise<CheckResult[]> {
  const path = `/openapi/v3/apis/${API_VERSION}`;
  const served = await api.call<{ components: { schemas: Record<string, Schema> } }>({ path, signal }).then(
    ({ components }) => Object.values(components.schemas),
    (error: unknown) => (hasHttpStatus(error, 404) ? [] : Promise.reject(error)),
  );
  const pairs = customResources.map(({ kind, schema }) => ({
    kind,
    ours: z.toJSONSchema(schema, { io: 'input' }) as Schema,
    theirs: served.find((each) => each['x-kubernetes-group-version-kind']?.some((of) => of.kind === kind)),
  }));
  const absent = pairs.filter(({ theirs }) => !theirs).map(({ kind }) => kind);
  if (absent.length > 0) return [errorResult(`The cluster has no CRD for ${absent.join(', ')}.`, UPGRADE)];
  const lacking = pairs.flatMap(({ kind, ours, theirs = {} }) => findExtraFields(ours, theirs, kind));
  if (lacking.length > 0)
    return [errorResult(`The CRDs lack what this CLI may write or read: ${formatNames(lacking)}.`, UPGRADE)];
  const standard = /^\w+\.(apiVersion|kind|metadata)$/;
  const unknown = pairs
    .flatMap(({ kind, ours, theirs = {} }) => findExtraFields(theirs, ours, kind))
    .filter((field) => !standard.test(field));
  if (unknown.length === 0) return [okResult(`All ${pairs.length} have the fields of this CLI, ${manifest.version}.`)];
  const message = `The CRDs have fields that this CLI does not know: ${formatNames(unknown)}.`;
  return [warningResult(message, 'Upgrade the CLI.')];
}

/** Lists the fields and enum values that `a` has and `b` lacks. A CRD omits the type of a union. */
function findExtraFields(a: Schema, b: Schema, path: string): string[] {
  if (a.type === undefined || b.type === undefined) return [];
  const getChoices = (schema: Schema): unknown[] | undefined => ('const' in schema ? [schema.const] : schema.enum);
  const choices = (getChoices(a) ?? []).filter((choice) => getChoices(b)?.includes(choice) === false);
  const fields = Object.entries(a.properties ?? {}).flatMap(([name, field]) => {
    const other = b.properties?.[name];
    return other ? findExtraFields(field, other, `${path}.${name}`) : `${path}.${name}`;
  });
  const members = (['items', 'additionalProperties'] as const).flatMap((keyword) => {
    const [own, other] = [a[keyword], b[keyword]];
    return typeof own === 'object' && typeof other === 'object' ? findExtraFields(own, other, `${path}[]`) : [];
  });
  return [...choices.map((choice) => `${path}=${String(choice)}`), ...fields, ...members];
}
