import type { V1ResourceRequirements } from '@kubernetes/client-node';
import { hasStatus } from '../../controller/kubernetes/api.ts';
import { Collection } from '../../controller/kubernetes/collection.ts';
import { labels } from '../../controller/kubernetes/names.ts';
import { kinds } from '../../controller/kubernetes/objects.ts';
import type { Profile, Profiles } from '../../controller/launcher/profile.ts';
import { storageSchema } from '../../controller/settings.ts';
import type { Storage } from '../../controller/store/setup.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import manifest from '../../package.json' with { type: 'json' };
import type { Site } from './access.ts';
import { error, ok, skipped, unlessDenied, warning } from './finding.ts';
import type { Learnt, Verdict } from './finding.ts';
import { moreKinds } from './kinds.ts';
import type { Deployment } from './kinds.ts';
import { someOf } from './report.ts';

/** An install, as its controller's Deployment shows it. */
export interface Release {
  name: string;
  namespace: string;
  /** Empty for all. */
  watches: string[];
  workerResources?: V1ResourceRequirements;
  pullSecrets: string[];
  profiles: Profiles;
  storage?: Storage;
}

const labelSelector = `app.kubernetes.io/name=skillwave,${labels.component}=controller`;
const USUAL_NAMESPACE = 'skillwave-system';
const TAKEN_UP_WITHIN_MS = 30_000;

export async function checkController(site: Site, releaseNamespace?: string): Promise<Learnt<Release>> {
  const deployments = await findDeployments(site, releaseNamespace);
  if (!deployments) return { verdicts: [await judgeByRuns(site)] };
  const nameOf = ({ metadata }: Deployment): string => `${metadata.namespace}/${metadata.name}`;
  const serving = deployments.filter((each) => {
    const { watches } = releaseOf(each);
    return watches.length === 0 || watches.includes(site.namespace);
  });
  const chosen = serving[0] ?? deployments[0];
  if (!chosen) {
    const where = releaseNamespace === undefined ? 'The cluster' : `Namespace ${releaseNamespace}`;
    return { verdicts: [error(`${where} has no controller.`, 'Install the chart, as docs/install.md shows.')] };
  }
  const verdicts = [await judgeReadiness(site, chosen), ...judgeVersion(chosen)];
  if (serving.length === 0) {
    const mend = `Add it to watchNamespaces in the chart's values, or use -n with one of: ${someOf(releaseOf(chosen).watches)}.`;
    verdicts.push(error(`No controller serves namespace ${site.namespace}.`, mend));
  } else if (serving.length > 1) {
    const message = `Several installs serve namespace ${site.namespace}: ${serving.map(nameOf).join(', ')}.`;
    verdicts.push(error(message, 'Uninstall all but one, or give each its own watchNamespaces.'));
  }
  return { verdicts, learnt: releaseOf(chosen) };
}

/** Nothing where the user may not look wherever a controller could be. */
async function findDeployments(site: Site, releaseNamespace?: string): Promise<Deployment[] | undefined> {
  const listIn = async (namespace?: string): Promise<Deployment[] | undefined> => {
    const deployments = new Collection(site.api, moreKinds.deployments, namespace);
    return (await unlessDenied(deployments.list({ labelSelector }, site.signal)))?.items;
  };
  const found = await listIn(releaseNamespace);
  if (found || releaseNamespace !== undefined) return found;
  const guesses = await Promise.all([USUAL_NAMESPACE, site.namespace].map(listIn));
  return guesses.find((each) => each?.length);
}

function releaseOf({ metadata, spec }: Deployment): Release {
  const variables = spec?.template.spec?.containers.flatMap(({ env = [] }) => env) ?? [];
  const setting = (name: string): unknown => JSON.parse(variables.find((each) => each.name === name)?.value ?? 'null');
  return {
    name: metadata.name,
    namespace: metadata.namespace,
    watches: (setting('SKILLWAVE_WATCH_NAMESPACES') ?? []) as string[],
    workerResources: (setting('SKILLWAVE_WORKER_RESOURCES') ?? undefined) as V1ResourceRequirements | undefined,
    pullSecrets: (setting('SKILLWAVE_WORKER_PULL_SECRETS') ?? []) as string[],
    profiles: new Map(Object.entries((setting('SKILLWAVE_PROFILES') ?? {}) as Record<string, Profile>)),
    storage: storageSchema.safeParse(setting('SKILLWAVE_STORAGE')).data,
  };
}

async function judgeReadiness({ api, signal }: Site, { metadata, spec, status }: Deployment): Promise<Verdict> {
  const { namespace, name } = metadata;
  const [wanted, ready] = [spec?.replicas ?? 1, status?.readyReplicas ?? 0];
  const standing = `Deployment ${namespace}/${name} has ${ready} of ${wanted} replicas ready`;
  if (wanted === 0) return error(`${standing}.`, "Set replicas to 1 or more in the chart's values.");
  const stuck = status?.conditions?.some(({ reason }) => reason === 'ProgressDeadlineExceeded');
  if (ready >= wanted && !stuck) return ok(`${standing}.`);
  const pods = await unlessDenied(new Collection(api, kinds.pods, namespace).list({ labelSelector }, signal));
  const reasons = (pods?.items ?? []).flatMap((pod) => [
    ...(pod.status?.containerStatuses ?? []).flatMap(({ state }) => state?.waiting?.reason ?? []),
    ...(pod.status?.conditions ?? []).flatMap(({ reason }) => (reason === 'Unschedulable' ? reason : [])),
  ]);
  const why = [...new Set([...(stuck ? ['its rollout is stuck'] : []), ...reasons])].join(', ');
  const mend = `See why with: kubectl -n ${namespace} describe deployment,pods -l ${labels.component}=controller`;
  return (ready === 0 ? error : warning)(`${standing}${why && ` (${why})`}.`, mend);
}

function judgeVersion({ metadata }: Deployment): Verdict[] {
  const version = metadata.labels?.['app.kubernetes.io/version'];
  if (version === undefined || version === manifest.version) return [];
  return [
    warning(`The chart is of version ${version}, and this command of ${manifest.version}.`, 'Upgrade the older.'),
  ];
}

/** For a user who can't see the controller: it gives each Workflow a status at once. */
async function judgeByRuns({ api, namespace, signal }: Site): Promise<Verdict> {
  const { items } = await new Collection(api, kinds.workflows, namespace)
    .list({}, signal, ({ metadata, status }) => ({ metadata, spec: {}, status: status && { phase: status.phase } }))
    .catch((fault: unknown) => (hasStatus(fault, 403, 404) ? { items: [] } : Promise.reject(fault)));
  const ignored = items
    .filter(
      ({ metadata, status }) => !status && Date.now() - Date.parse(metadata.creationTimestamp) > TAKEN_UP_WITHIN_MS,
    )
    .map(({ metadata }) => metadata.name);
  const ask = `have the cluster's owner run: skillwave doctor -n ${namespace}`;
  if (ignored.length > 0)
    return error(`No controller has taken up these Workflows: ${someOf(ignored)}.`, `To learn why, ${ask}`);
  return skipped(
    'You may not look for its Deployment.',
    `Give --release-namespace if you may read that one, or ${ask}`,
  );
}

/** A Lease that looks old by this machine's clock is watched for a renewal, since clocks may differ. */
export async function checkLeader({ api, signal }: Site, { namespace, name }: Release): Promise<Verdict[]> {
  const leases = new Collection(api, kinds.leases, namespace);
  const first = await leases.get(name, signal);
  let lease = first;
  for (let looks = 0; looks < 8; looks++) {
    const { holderIdentity, renewTime = '', leaseDurationSeconds = 0 } = lease?.spec ?? {};
    const isFresh = Math.abs(Date.now() - Date.parse(renewTime)) < leaseDurationSeconds * 1000;
    if (holderIdentity && (isFresh || renewTime !== first?.spec.renewTime)) {
      return [ok(`Pod ${holderIdentity.split('@')[0]} leads.`)];
    }
    await sleep(systemClock, 500, signal);
    lease = await leases.get(name, signal);
  }
  const mend = `Read why with: kubectl -n ${namespace} logs deployment/${name}`;
  return [error(`No replica renews the Lease ${namespace}/${name}, so no run moves.`, mend)];
}
