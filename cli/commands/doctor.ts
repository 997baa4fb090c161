import { loadFolderLayer, loadLocalCatalog, type CatalogOptions } from '../../client/local/catalog.ts';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import { getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import type { LoadedWorkflow } from '../../core/workflow/definition.ts';
import { checkCatalog } from '../doctor/catalogs.ts';
import type { ClusterCheckOptions, DoctorCluster } from '../doctor/cluster.ts';
import { checkGit, checkHome } from '../doctor/doctor.ts';
import { CheckRunner, errorResult, formatFindings } from '../doctor/findings.ts';
import { checkWorkflowAndModels, type DoctorSubject } from '../doctor/workflow.ts';
import { buildGoalWorkflow, readWorkflowFile, toCheckableDefinition, type WorkflowOptions } from '../input/workflow.ts';
import { exitCode, printJson, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';

export interface DoctorOptions
  extends WorkflowOptions, LocationOptions, ClusterCheckOptions, CatalogOptions, OutputOptions {
  probe?: boolean;
  /** In seconds. */
  timeout?: number;
}

/** Checks what a run needs, in the cluster or on this machine. Errors fail the command; warnings do not. */
export async function doctor(file: string | undefined, options: DoctorOptions, terminal: Terminal): Promise<ExitCode> {
  checkFlags(file, options);
  const defined = await readSubjectWorkflow(file, options);
  const subject: DoctorSubject = {
    definition: defined && toCheckableDefinition(defined),
    hasFile: file !== undefined,
    folders: new Map(options.catalog?.map((dir) => [dir, loadFolderLayer(dir)])),
    localCatalog: loadLocalCatalog(options, terminal),
    probe: options.probe ?? false,
  };
  const runner = new CheckRunner((options.timeout ?? 10) * 1000, terminal.signal);
  for (const [dir, folder] of subject.folders) runner.add('catalog', checkCatalog(`Folder ${dir}`, folder));
  if (options.local) await checkThisMachine(runner, subject, options, terminal);
  else
    await connectAndCheckCluster(
      runner,
      subject,
      { namespace: defined?.manifest.metadata.namespace, ...options },
      terminal,
    );

  const { findings } = runner;
  const ok = findings.every(({ status }) => status !== 'error');
  if (options.output === 'json') {
    printJson(terminal, { ok, findings: findings.map(({ mend = null, ...finding }) => ({ ...finding, mend })) });
  } else {
    terminal.stdout.write(formatFindings(findings));
  }
  return ok ? exitCode.success : exitCode.failed;
}

function checkFlags(file: string | undefined, { probe, local, model, input }: DoctorOptions): void {
  if (input && file === undefined) throw InputError.at('--input', 'goes with a workflow file. Give one.');
  if (!probe) return;
  if (!local) throw InputError.at('--probe', "uses this shell's keys and network, and not a pod's. Add --local.");
  if (file === undefined && model === undefined) {
    throw InputError.at('--probe', 'has no model to ask about. Give a workflow file, or --model TYPE/NAME.');
  }
}

async function readSubjectWorkflow(
  file: string | undefined,
  options: DoctorOptions,
): Promise<LoadedWorkflow | undefined> {
  if (file !== undefined) return readWorkflowFile(file, options);
  return options.model === undefined ? undefined : buildGoalWorkflow('any goal', options);
}

async function checkThisMachine(
  runner: CheckRunner,
  subject: DoctorSubject,
  options: CatalogOptions,
  terminal: Terminal,
): Promise<void> {
  await runner.check('machine', () => checkHome(terminal));
  await runner.check('machine', (signal) => checkGit({ ...terminal, signal }));
  const below = loadLocalCatalog({ ...options, catalog: [] }, terminal);
  runner.add('catalog', checkCatalog('The base catalog', below));
  const seen = { catalog: subject.localCatalog, isComplete: true };
  await checkWorkflowAndModels(runner, subject, { visible: seen, workers: { where: 'shell', env: terminal.env } });
}

/** The Kubernetes client is loaded only on this path. */
async function connectAndCheckCluster(
  runner: CheckRunner,
  subject: DoctorSubject,
  options: DoctorOptions,
  terminal: Terminal,
): Promise<void> {
  const { checkCluster: examineCluster, connectForChecks: placeOf } = await import('../doctor/cluster.ts');
  let place: DoctorCluster;
  try {
    place = placeOf(options, terminal);
  } catch (error) {
    if (!(error instanceof InputError) || error.diagnostics[0]?.path !== 'kubeconfig') throw error;
    const [what = ''] = getErrorMessage(error).split(/\n|\. /);
    return runner.add('cluster', [
      errorResult(
        what.replace(/\.?$/, '.'),
        "Set KUBECONFIG to your cluster's file. To check this machine, add --local.",
      ),
    ]);
  }
  await examineCluster(runner, place, subject, options);
}
