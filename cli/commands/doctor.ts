import { InputError, messageOf } from '../../core/input/problem.ts';
import type { Defined } from '../../core/workflow/definition.ts';
import { folderLayer, localCatalog } from '../catalog-options.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import { judgeCatalog } from '../doctor/catalogs.ts';
import type { ClusterChoice, Place } from '../doctor/cluster.ts';
import { error, Examination } from '../doctor/finding.ts';
import { checkGit, checkHome } from '../doctor/machine.ts';
import { formatReport } from '../doctor/report.ts';
import { examineWorkflow } from '../doctor/subject.ts';
import type { Subject } from '../doctor/subject.ts';
import type { WhereOptions } from '../runs/runs.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { asChecked, goalWorkflow, readWorkflowFile } from '../workflow-file.ts';
import type { WorkflowOptions } from '../workflow-file.ts';

export interface DoctorOptions extends WorkflowOptions, WhereOptions, ClusterChoice, CatalogOptions, OutputOptions {
  probe?: boolean;
  /** In seconds. */
  timeout?: number;
}

/** Checks what a run would need, on the cluster or on this machine. It fails on an error, and not on a warning. */
export async function doctor(
  file: string | undefined,
  options: DoctorOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  checkFlags(file, options);
  const defined = await definedBy(file, options);
  const subject: Subject = {
    definition: defined && asChecked(defined),
    hasFile: file !== undefined,
    folders: new Map(options.catalog?.map((dir) => [dir, folderLayer(dir)])),
    localCatalog: localCatalog(options, terminal),
    probe: options.probe ?? false,
  };
  const exam = new Examination((options.timeout ?? 10) * 1000, terminal.signal);
  for (const [dir, folder] of subject.folders) exam.add('catalog', judgeCatalog(`Folder ${dir}`, folder));
  if (options.local) await onMachine(exam, subject, options, terminal);
  else await onCluster(exam, subject, { namespace: defined?.manifest.metadata.namespace, ...options }, terminal);

  const { findings } = exam;
  const ok = findings.every(({ status }) => status !== 'error');
  if (options.output === 'json') {
    printJson(terminal, { ok, findings: findings.map(({ mend = null, ...finding }) => ({ ...finding, mend })) });
  } else {
    terminal.stdout.write(formatReport(findings));
  }
  return ok ? exit.success : exit.failed;
}

function checkFlags(file: string | undefined, { probe, local, model, input }: DoctorOptions): void {
  if (input && file === undefined) throw InputError.at('--input', 'goes with a workflow file. Give one.');
  if (!probe) return;
  if (!local) throw InputError.at('--probe', "uses this shell's keys and network, and not a pod's. Add --local.");
  if (file === undefined && model === undefined) {
    throw InputError.at('--probe', 'has no model to ask about. Give a workflow file, or --model TYPE/NAME.');
  }
}

async function definedBy(file: string | undefined, options: DoctorOptions): Promise<Defined | undefined> {
  if (file !== undefined) return readWorkflowFile(file, options);
  return options.model === undefined ? undefined : goalWorkflow('any goal', options);
}

async function onMachine(
  exam: Examination,
  subject: Subject,
  options: CatalogOptions,
  terminal: Terminal,
): Promise<void> {
  await exam.check('machine', () => checkHome(terminal));
  await exam.check('machine', (signal) => checkGit({ ...terminal, signal }));
  const below = localCatalog({ ...options, catalog: [] }, terminal);
  exam.add('catalog', judgeCatalog('The base catalog', below));
  const seen = { catalog: subject.localCatalog, isAll: true };
  await examineWorkflow(exam, subject, { seen, workers: { where: 'shell', env: terminal.env } });
}

/** The Kubernetes client is loaded only here. */
async function onCluster(
  exam: Examination,
  subject: Subject,
  options: DoctorOptions,
  terminal: Terminal,
): Promise<void> {
  const { examineCluster, placeOf } = await import('../doctor/cluster.ts');
  let place: Place;
  try {
    place = placeOf(options, terminal);
  } catch (fault) {
    if (!(fault instanceof InputError) || fault.problems[0]?.path !== 'kubeconfig') throw fault;
    const [what = ''] = messageOf(fault).split(/\n|\. /);
    return exam.add('cluster', [
      error(what.replace(/\.?$/, '.'), "Set KUBECONFIG to your cluster's file. To check this machine, add --local."),
    ]);
  }
  await examineCluster(exam, place, subject, options);
}
