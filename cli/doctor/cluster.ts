import type { ClusterCatalogOptions } from '../../client/cluster/catalogs.ts';
import type { ClusterRuns } from '../../client/cluster/runs.ts';
import { checkPodProfile } from '../../controller/jobs/profile.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import { checkConnection, checkRights, type CheckTarget } from './access.ts';
import { checkCatalogs, checkPushed } from './catalogs.ts';
import { errorResult, skippedResult, type CheckRunner, type DoctorCheck, type CheckReturn } from './findings.ts';
import { buildPlaceholderEnv } from './models.ts';
import {
  checkNamespace,
  checkPodSecurity,
  checkQuota,
  checkSecretsExist,
  checkStorage,
  checkWorkerSecret,
} from './namespace.ts';
import { checkCrds, checkController, checkLeader, type InstalledRelease } from './release.ts';
import { checkWorkflowAndModels, type DoctorSubject, type WorkflowRequirements } from './workflow.ts';

/** Changes nothing in the cluster. */
export async function checkCluster(
  runner: CheckRunner,
  cluster: Pick<ClusterRuns, 'api' | 'namespace'>,
  subject: DoctorSubject,
  options: ClusterCatalogOptions,
): Promise<void> {
  const { api, namespace } = cluster;
  const check = <T>(
    name: DoctorCheck,
    work: (target: CheckTarget) => Promise<CheckReturn<T>>,
  ): Promise<T | undefined> => runner.check(name, (signal) => work({ api, namespace, signal }));
  if (!(await check('cluster', checkConnection))) {
    const message = `Every other check that needs ${api.server}.`;
    return runner.add('cluster', [skippedResult(message, 'Fix the above, and run this again.')]);
  }
  const [release, namespaceObject, variables] = await Promise.all([
    check('controller', (target) => checkController(target, options.releaseNamespace)),
    check('namespace', checkNamespace),
    check('secret', checkWorkerSecret),
    check('crds', checkCrds),
    check('rights', checkRights),
  ]);
  const catalogName = options.catalogName ?? subject.definition?.spec.catalog ?? 'default';
  const [found] = await Promise.all([
    check('catalog', (target) => checkCatalogs(target, catalogName, release?.namespace ?? options.releaseNamespace)),
    check('quota', (target) => checkQuota(target, release?.workerResources)),
    check('storage', (target) => checkStorage(target, release?.storage)),
    release && check('leader', (target) => checkLeader(target, release)),
  ]);
  if (namespaceObject) runner.add('pod-security', checkPodSecurity(namespaceObject, release?.profiles));
  if (found?.isComplete) runner.add('catalog', checkPushed(subject.folders, found.catalog, catalogName, namespace));

  // Use the local catalog in place of the layers that the user may not read.
  const visible =
    found?.isComplete === false ? { ...found, catalog: mergeCatalogs([subject.localCatalog, found.catalog]) } : found;
  const workers = { where: 'cluster', env: variables && buildPlaceholderEnv(variables) } as const;
  const requirements = await checkWorkflowAndModels(runner, subject, { visible, catalogName, workers });
  for (const { spec, profile } of requirements?.steps ?? []) {
    const why = release && profile && checkPodProfile(release.profiles, profile, namespace);
    if (why) runner.add('workflow', [errorResult(`Step "${spec.id}" can't start: ${why}`)]);
  }
  await check('secret', (target) => checkSecretsExist(target, listNeededSecrets(requirements, release)));
}

function listNeededSecrets(requirements?: WorkflowRequirements, release?: InstalledRelease): Map<string, string> {
  const secrets = new Map<string, string>();
  for (const name of release?.pullSecrets ?? []) secrets.set(name, "image.pullSecrets in the chart's values");
  for (const { spec, toolContainer } of requirements?.steps ?? []) {
    for (const name of toolContainer?.secrets ?? []) secrets.set(name, `step "${spec.id}"`);
  }
  const gitSecret = requirements?.workspace?.git?.secret;
  if (gitSecret !== undefined) secrets.set(gitSecret, 'the workspace');
  return secrets;
}
