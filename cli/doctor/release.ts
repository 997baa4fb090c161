import type { V1ResourceRequirements } from '@kubernetes/client-node';
import manifest from '../../package.json' with { type: 'json' };
import type { PodProfile, PodProfiles } from '../../controller/jobs/profile.ts';
import { storageSettingsSchema } from '../../controller/settings.ts';
import type { StorageConfig } from '../../controller/storage/quota.ts';
import { customKinds } from '../../core/api/crds/kinds.ts';
import { labelKeys } from '../../core/api/labels.ts';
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

export async function checkController(
  target: CheckTarget,
  releaseNamespace?: string,
): Promise<CheckOutput<InstalledRelease>> {
  const deployments = await findDeployments(target, releaseNamespace);
  if (!deployments) return { results: [await checkByWorkflows(target)] };
  const getName = ({ metadata }: DeploymentObject): string => `${metadata.namespace}/${metadata.name}`;
  const serving = deployments.filter((each) => {
    const { watches } = parseRelease(each);
    return watches.length === 0 || watches.includes(target.namespace);
  });
  const chosen = serving[0] ?? deployments[0];
  if (!chosen) {
    const where = releaseNamespace === undefined ? 'The cluster' : `Namespace ${releaseNamespace}`;
    return { results: [errorResult(`${where} has no controller.`, 'Install the chart, as docs/operating/install.md shows.')] };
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
async function findDeployments(
  target: CheckTarget,
  releaseNamespace?: string,
): Promise<DeploymentObject[] | undefined> {
  const listIn = async (namespace?: string): Promise<DeploymentObject[] | undefined> => {
    const deployments = new ResourceClient(target.api, builtinKinds.deployments, namespace);
    return (await ignoreForbidden(deployments.list({ labelSelector }, target.signal)))?.items;
  };
  const found = await listIn(releaseNamespace);
  if (found || releaseNamespace !== undefined) return found;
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

async function checkReadiness(
  { api, signal }: CheckTarget,
  { metadata, spec, status }: DeploymentObject,
): Promise<CheckResult> {
  const { namespace, name } = metadata;
  const [wanted, ready] = [spec?.replicas ?? 1, status?.readyReplicas ?? 0];
  const summary = `Deployment ${namespace}/${name} has ${ready} of ${wanted} replicas ready`;
  if (wanted === 0) return errorResult(`${summary}.`, "Set replicas to 1 or more in the chart's values.");
  const stuck = status?.conditions?.some(({ reason }) => reason === 'ProgressDeadlineExceeded');
  if (ready >= wanted && !stuck) return okResult(`${summary}.`);
  const pods = await ignoreForbidden(
    new ResourceClient(api, builtinKinds.pods, namespace).list({ labelSelector }, signal),
  );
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
  return [
    warningResult(`The chart is version ${version}, and this CLI is ${manifest.version}.`, 'Upgrade the older one.'),
  ];
}

/** The fallback for a user who can't see the Deployment: a running controller gives each Workflow a status at once. */
async function checkByWorkflows({ api, namespace, signal }: CheckTarget): Promise<CheckResult> {
  const { items } = await new ResourceClient(api, customKinds.workflows, namespace)
    .list({}, signal, ({ metadata, status }) => ({ metadata, spec: {}, status: status && { phase: status.phase } }))
    .catch((error: unknown) => (hasHttpStatus(error, 403, 404) ? { items: [] } : Promise.reject(error)));
  const ignored = items
    .filter(
      ({ metadata, status }) =>
        !status && Date.now() - Date.parse(metadata.creationTimestamp) > STATUS_EXPECTED_WITHIN_MS,
    )
    .map(({ metadata }) => metadata.name);
  const ask = `have the cluster's owner run: skillwave doctor -n ${namespace}`;
  if (ignored.length > 0)
    return errorResult(
      `No controller has reconciled these Workflows: ${formatNames(ignored)}.`,
      `To learn why, ${ask}`,
    );
  return skippedResult(
    'You may not look for its Deployment.',
    `Give --release-namespace if you may read that one, or ${ask}`,
  );
}

/** Clocks may differ, so a Lease that looks expired is polled for a renewal. */
export async function checkLeader(
  { api, signal }: CheckTarget,
  { namespace, name }: InstalledRelease,
): Promise<CheckResult[]> {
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
