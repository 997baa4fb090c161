import { ClusterRuns } from '../../client/cluster/runs.ts';
import type { Io } from '../../client/io.ts';
import type { ClusterOptions } from '../../client/runs/stored-run.ts';
import { checkPodProfile } from '../../controller/jobs/profile.ts';
import { customKinds } from '../../core/api/crds/kinds.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import { checkConnection, checkRights, type CheckTarget } from './access.ts';
import { checkCatalogs, checkPushed } from './catalogs.ts';
import { checkCrds } from './crds.ts';
import {
  errorResult,
  skippedResult,
  type CheckOutput,
  type CheckResult,
  type CheckRunner,
  type DoctorCheck,
} from './findings.ts';
import { buildPlaceholderEnv } from './models.ts';
import {
  checkNamespace,
  checkPodSecurity,
  checkQuota,
  checkSecretsExist,
  checkStorage,
  checkWorkerSecret,
} from './namespace.ts';
import { checkController, checkLeader, type InstalledRelease } from './release.ts';
import { checkWorkflowAndModels, type DoctorSubject, type WorkflowRequirements } from './workflow.ts';

export interface ClusterCheckOptions {
  catalogName?: string;
  releaseNamespace?: string;
}

export type DoctorCluster = Omit<CheckTarget, 'signal'>;

/** Throws an `InputError` if the kubeconfig names no cluster. */
export function connectForChecks(options: ClusterOptions, surroundings: Io): DoctorCluster {
  const runs = ClusterRuns.connect(options, surroundings);
  return { api: runs.objects(customKinds.workflows).api, namespace: runs.namespace };
}

/** Changes nothing in the cluster. */
export async function checkCluster(
  runner: CheckRunner,
  place: DoctorCluster,
  subject: DoctorSubject,
  options: ClusterCheckOptions,
): Promise<void> {
  const check = <T>(
    name: DoctorCheck,
    work: (target: CheckTarget) => Promise<CheckResult[] | CheckOutput<T>>,
  ): Promise<T | undefined> => runner.check(name, (signal) => work({ ...place, signal }));
  if (!(await check('cluster', checkConnection))) {
    return runner.add('cluster', [
      skippedResult(`All else that needs ${place.api.server}.`, 'Mend the above, and run this again.'),
    ]);
  }
  const [release, namespace, variables] = await Promise.all([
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
  if (namespace) runner.add('pod-security', checkPodSecurity(namespace, release?.profiles));
  if (found?.isComplete)
    runner.add('catalog', checkPushed(subject.folders, found.catalog, catalogName, place.namespace));

  // Use the local catalog in place of the layers that the user may not read.
  const seen =
    found?.isComplete === false ? { ...found, catalog: mergeCatalogs([subject.localCatalog, found.catalog]) } : found;
  const workers = { where: 'cluster', env: variables && buildPlaceholderEnv(variables) } as const;
  const requirements = await checkWorkflowAndModels(runner, subject, { visible: seen, catalogName, workers });
  if (requirements && release) runner.add('workflow', checkStepProfiles(requirements, release, place.namespace));
  await check('secret', (target) => checkSecretsExist(target, listNeededSecrets(requirements, release)));
}

function checkStepProfiles(
  { steps }: WorkflowRequirements,
  { profiles }: InstalledRelease,
  namespace: string,
): CheckResult[] {
  return steps.flatMap(({ spec, profile }) => {
    const why = profile && checkPodProfile(profiles, profile, namespace);
    return why ? errorResult(`Step "${spec.id}" can't start: ${why}`) : [];
  });
}

function listNeededSecrets(requirements?: WorkflowRequirements, release?: InstalledRelease): Map<string, string> {
  const secrets = new Map<string, string>();
  for (const name of release?.pullSecrets ?? []) secrets.set(name, "image.pullSecrets in the chart's values");
  for (const { spec, toolContainer } of requirements?.steps ?? []) {
    for (const name of toolContainer?.secrets ?? []) secrets.set(name, `step "${spec.id}"`);
  }
  if (requirements?.gitSecret !== undefined) secrets.set(requirements.gitSecret, 'the workspace');
  return secrets;
}
