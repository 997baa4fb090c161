import { kinds } from '../../controller/kubernetes/objects.ts';
import { whyNotProfile } from '../../controller/launcher/profile.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import { ClusterRuns } from '../runs/cluster.ts';
import type { ClusterOptions, Surroundings } from '../runs/runs.ts';
import { checkConnection, checkRights } from './access.ts';
import type { Site } from './access.ts';
import { checkCatalogs, judgePushed } from './catalogs.ts';
import { checkCrds } from './crds.ts';
import { error, skipped } from './finding.ts';
import type { Check, Examination, Learnt, Verdict } from './finding.ts';
import { standInsFor } from './models.ts';
import { checkNamespace, judgePodSecurity } from './namespace.ts';
import { checkQuota } from './quota.ts';
import { checkController, checkLeader } from './release.ts';
import type { Release } from './release.ts';
import { checkEnvironment, checkSecretsExist } from './secrets.ts';
import { checkStorage } from './storage.ts';
import { examineWorkflow } from './subject.ts';
import type { Subject } from './subject.ts';
import type { Needs } from './workflow.ts';

export interface ClusterChoice {
  catalogName?: string;
  releaseNamespace?: string;
}

export type Place = Omit<Site, 'signal'>;

/** Throws an `InputError` where the kubeconfig gives no cluster. */
export function placeOf(options: ClusterOptions, surroundings: Surroundings): Place {
  const runs = ClusterRuns.connect(options, surroundings);
  return { api: runs.objects(kinds.workflows).api, namespace: runs.namespace };
}

/** Changes nothing in the cluster. */
export async function examineCluster(
  exam: Examination,
  place: Place,
  subject: Subject,
  choice: ClusterChoice,
): Promise<void> {
  const check = <T>(name: Check, work: (site: Site) => Promise<Verdict[] | Learnt<T>>): Promise<T | undefined> =>
    exam.check(name, (signal) => work({ ...place, signal }));
  if (!(await check('cluster', checkConnection))) {
    return exam.add('cluster', [
      skipped(`All else that needs ${place.api.server}.`, 'Mend the above, and run this again.'),
    ]);
  }
  const [release, namespace, variables] = await Promise.all([
    check('controller', (site) => checkController(site, choice.releaseNamespace)),
    check('namespace', checkNamespace),
    check('secret', checkEnvironment),
    check('crds', checkCrds),
    check('rights', checkRights),
  ]);
  const catalogName = choice.catalogName ?? subject.definition?.spec.catalog ?? 'default';
  const [found] = await Promise.all([
    check('catalog', (site) => checkCatalogs(site, catalogName, release?.namespace ?? choice.releaseNamespace)),
    check('quota', (site) => checkQuota(site, release?.workerResources)),
    check('storage', (site) => checkStorage(site, release?.storage)),
    release && check('leader', (site) => checkLeader(site, release)),
  ]);
  if (namespace) exam.add('pod-security', judgePodSecurity(namespace, release?.profiles));
  if (found?.isAll) exam.add('catalog', judgePushed(subject.folders, found.catalog, catalogName, place.namespace));

  // This machine's catalog stands in for the layers that the user may not read.
  const seen =
    found?.isAll === false ? { ...found, catalog: mergeCatalogs([subject.localCatalog, found.catalog]) } : found;
  const workers = { where: 'cluster', env: variables && standInsFor(variables) } as const;
  const needs = await examineWorkflow(exam, subject, { seen, catalogName, workers });
  if (needs && release) exam.add('workflow', judgeProfiles(needs, release, place.namespace));
  await check('secret', (site) => checkSecretsExist(site, secretsOf(needs, release)));
}

function judgeProfiles({ steps }: Needs, { profiles }: Release, namespace: string): Verdict[] {
  return steps.flatMap(({ spec, profile }) => {
    const why = profile && whyNotProfile(profiles, profile, namespace);
    return why ? error(`Step "${spec.id}" can't start: ${why}`) : [];
  });
}

function secretsOf(needs?: Needs, release?: Release): Map<string, string> {
  const secrets = new Map<string, string>();
  for (const name of release?.pullSecrets ?? []) secrets.set(name, "image.pullSecrets in the chart's values");
  for (const { spec, toolContainer } of needs?.steps ?? []) {
    for (const name of toolContainer?.secrets ?? []) secrets.set(name, `step "${spec.id}"`);
  }
  if (needs?.gitSecret !== undefined) secrets.set(needs.gitSecret, 'the workspace');
  return secrets;
}
