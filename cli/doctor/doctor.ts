import { execFile } from 'node:child_process';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import type { ClusterCatalogOptions } from '../../client/cluster/catalogs.ts';
import type { ClusterRuns } from '../../client/cluster/runs.ts';
import type { Io } from '../../client/io.ts';
import { loadFolderLayer, loadLocalCatalog, type CatalogOptions } from '../../client/local/catalog.ts';
import { LocalRuns } from '../../client/local/runs.ts';
import type { WorkflowOptions } from '../../client/overrides.ts';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import { endSentence } from '../../client/text.ts';
import { getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import { connectCluster } from '../connect/runs.ts';
import { buildGoalWorkflow, readWorkflowFile, toCheckableDefinition } from '../input/workflow.ts';
import { checkCatalog } from './catalogs.ts';
import { CheckRunner, errorResult, okResult, warningResult, type CheckResult, type DoctorFinding } from './findings.ts';
import { checkWorkflowAndModels, type DoctorSubject } from './workflow.ts';

export interface DoctorOptions extends WorkflowOptions, LocationOptions, ClusterCatalogOptions, CatalogOptions {
  probe?: boolean;
  /** In seconds, for each check. */
  timeout?: number;
}

/** Checks the cluster or, with `options.local`, this machine, and then the workflow and its models. */
export async function runDoctor(file: string | undefined, options: DoctorOptions, io: Io): Promise<DoctorFinding[]> {
  // With only `--model`, a placeholder workflow gives that model an agent to check.
  let workflow = file === undefined ? undefined : await readWorkflowFile(file, options);
  if (options.model !== undefined) workflow ??= buildGoalWorkflow('any goal', options);
  const subject: DoctorSubject = {
    definition: workflow && toCheckableDefinition(workflow),
    hasFile: file !== undefined,
    folders: new Map(options.catalog?.map((dir) => [dir, loadFolderLayer(dir)])),
    localCatalog: loadLocalCatalog(options, io),
    probe: options.probe ?? false,
  };
  const runner = new CheckRunner((options.timeout ?? 10) * 1000, io.signal);
  for (const [dir, folder] of subject.folders) runner.add('catalog', checkCatalog(`Folder ${dir}`, folder));
  const namespace = workflow?.manifest.metadata.namespace;
  if (options.local) await checkLocal(runner, subject, options, io);
  else await checkRemote(runner, subject, { namespace, ...options }, io);
  return runner.findings;
}

async function checkRemote(runner: CheckRunner, subject: DoctorSubject, options: DoctorOptions, io: Io): Promise<void> {
  let cluster: ClusterRuns;
  try {
    cluster = await connectCluster(options, io);
  } catch (error) {
    if (!(error instanceof InputError) || error.diagnostics[0]?.path !== 'kubeconfig') throw error;
    const [firstSentence = ''] = getErrorMessage(error).split(/\n|\. /);
    const fix = "Set KUBECONFIG to your cluster's file. To check this machine, add --local.";
    return runner.add('cluster', [errorResult(endSentence(firstSentence), fix)]);
  }
  // These checks load the Kubernetes client, which `--local` does not need.
  const { checkCluster } = await import('./cluster.ts');
  await checkCluster(runner, cluster, subject, options);
}

async function checkLocal(runner: CheckRunner, subject: DoctorSubject, options: DoctorOptions, io: Io): Promise<void> {
  await runner.check('machine', () => checkHome(io));
  await runner.check('machine', (signal) => checkGit({ ...io, signal }));
  runner.add('catalog', checkCatalog('The base catalog', loadLocalCatalog({ ...options, catalog: [] }, io)));
  const visible = { catalog: subject.localCatalog, isComplete: true };
  await checkWorkflowAndModels(runner, subject, { visible, workers: { where: 'shell', env: io.env } });
}

/** Throws an `InputError` if runs can't be stored. */
async function checkHome(io: Io): Promise<CheckResult[]> {
  const trial = await new LocalRuns(io).create('doctor');
  await trial.remove();
  return [okResult(`Runs can be kept in ${dirname(trial.folder)}.`)];
}

async function checkGit({ env, signal }: Io): Promise<CheckResult[]> {
  try {
    const { stdout } = await promisify(execFile)('git', ['--version'], { env, signal });
    return [okResult(`Workspaces can use ${stdout.trim()}.`)];
  } catch {
    const fix = 'Install git, and put it on the PATH.';
    return [warningResult('git does not run, so no workflow with a workspace can.', fix)];
  }
}
