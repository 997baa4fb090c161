import { definedOn } from '../../cli/input/workflow.ts';
import { confirmRerun, formatForecastSummary, printForecast } from '../../cli/output/forecast.ts';
import type { ExitCode, OutputOptions, Terminal } from '../../cli/output/terminal.ts';
import { isCatalogEmpty, type Catalog } from '../../core/catalog/catalog.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { getErrorMessage, InputError, warningAt } from '../../core/parse/diagnostics.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import type { LoadedWorkflow, WorkflowDefinition } from '../../core/workflow/definition.ts';
import { expandWorkflow } from '../../core/workflow/expand.ts';
import { buildStartedEvent } from '../../engine/driver/driver.ts';
import { isUncheckedWarning } from '../../engine/reuse/external.ts';
import { PastRun } from '../../engine/reuse/past-run.ts';
import { buildRerun, isRunProgressing, outlinePastRun } from '../../engine/reuse/rerun.ts';
import { hasHttpStatus } from '../../kube/client.ts';
import { createClusterSkillSource } from '../../server/skills/cluster.ts';
import { CandidateCatalog } from '../cluster/catalogs.ts';
import { ClusterRuns, createWorkflow, reportCreated } from '../cluster/runs.ts';
import { EMPTY_CATALOG_MESSAGE, loadFolderLayer } from '../local/catalog.ts';
import { RunReader } from '../runs/reader.ts';
import { LogForbiddenError, type ClusterOptions, type StoredRun } from '../runs/stored-run.ts';
import { sanitizeLine } from '../text.ts';
import { forecastRerun, stillRunningError, type RerunForecast } from './forecast.ts';

export interface ClusterRerunOptions extends ClusterOptions, OutputOptions {
  catalog?: string[];
  releaseNamespace?: string;
  dryRun?: boolean;
  watch?: boolean;
}

const PIN_TIMEOUT_MS = 30_000;

/** Forecasts the rerun, then creates a Workflow with `spec.rerun`. */
export async function rerunOnCluster(
  own: LoadedWorkflow,
  options: ClusterRerunOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const { manifest, definition } = own;
  const { of = '', confirmed: told } = manifest.spec.rerun ?? {};
  const { labels, annotations } = manifest.metadata;
  const folders = options.catalog && loadCandidateCatalog(options.catalog);
  const runs = ClusterRuns.connect(options, terminal);
  const asking = { runs, past: await runs.find(of), folders, options, signal: terminal.signal };
  if (options.dryRun)
    return printForecast(await runs.explainErrors(forecastOnCluster(definition, asking), 'view'), options, terminal);

  const foreseen = await forecastOnCluster(definition, asking).catch((error: unknown) => blind(error, terminal));
  if (foreseen) terminal.stderr.write(formatForecastSummary(foreseen));
  // With --watch the run reports these itself.
  for (const warning of (!options.watch && foreseen?.warnings.filter(isUncheckedWarning)) || []) {
    terminal.stderr.write(`warning: ${sanitizeLine(warning)}\n`);
  }
  const confirmed = told ?? (foreseen && (await confirmRerun(foreseen, terminal)));
  const candidate = new CandidateCatalog(runs);
  const rerun = {
    ...manifest.spec.rerun,
    of,
    ...(confirmed && { confirmed }),
    ...(folders && { candidate: candidate.name }),
  };
  let stored: StoredRun;
  try {
    if (folders) await candidate.push(folders, terminal.signal);
    stored = await createWorkflow(
      runs,
      { metadata: { labels, annotations }, spec: { ...manifest.spec, rerun } },
      definition.name,
      terminal,
    );
  } catch (error) {
    await candidate.remove();
    throw error;
  }
  if (folders) await removeOncePinned(candidate, stored, runs, terminal);
  return reportCreated(stored, runs, options, terminal);
}

function loadCandidateCatalog(dirs: readonly string[]): Catalog {
  const layers = dirs.map(loadFolderLayer);
  const empty = dirs[layers.findIndex(isCatalogEmpty)];
  if (empty !== undefined) throw InputError.at(empty, EMPTY_CATALOG_MESSAGE);
  return mergeCatalogs(layers);
}

interface Asking {
  runs: ClusterRuns;
  past: StoredRun;
  folders: Catalog | undefined;
  options: ClusterRerunOptions;
  signal: AbortSignal;
}

/** Prepares the rerun as the controller will, but with the user's own permissions. */
async function forecastOnCluster(
  own: WorkflowDefinition,
  { runs, past, folders, options, signal }: Asking,
): Promise<RerunForecast> {
  const view = await RunReader.open(past, signal);
  view.requireLog();
  if (isRunProgressing(view.run)) throw stillRunningError(past);
  const found = outlinePastRun(past.name, view.run);
  const definition = definedOn(own, found);
  const opened = await PastRun.open(past, signal);

  const catalogName = definition.spec.catalog ?? 'default';
  const { layers, problems } = await createClusterSkillSource(runs, { ...options, catalogName }, signal).load();
  if (layers.length + problems.length === 0) {
    const fix = `Make it with "skillwave catalog push DIR --name ${catalogName} -n ${runs.namespace}", or name another.`;
    throw InputError.at('--catalog-name', `the cluster has no catalog "${catalogName}". ${fix}`);
  }
  const unread = problems.map(({ path }) =>
    warningAt({ path }, `can't be read by you, so this forecast takes its entries to be those of ${past.name}.`),
  );
  const today = [...(unread.length > 0 ? [opened.catalog] : []), ...layers.map((layer) => layer.catalog)];
  const warned = { ...definition, warnings: [...definition.warnings, ...unread] };
  const materialized = expandWorkflow(warned, mergeCatalogs([...today, ...(folders ? [folders] : [])]), catalogName);
  const entry = { ...buildStartedEvent(definition, materialized), rerun: buildRerun(definition, materialized, found) };
  return forecastRerun({ entry, snapshot: materialized.snapshot }, opened);
}

/** A user who may start runs is not necessarily allowed to read them. */
function blind(error: unknown, { stderr }: Terminal): undefined {
  if (!(error instanceof LogForbiddenError || hasHttpStatus(error, 403))) throw error;
  const effect = 'Without --yes, a script that has to run again waits for approval.';
  stderr.write(
    `warning: what will run can't be foreseen, as ${sanitizeLine(getErrorMessage(error)).replace(/\.?$/, '.')} ${effect}\n`,
  );
  return undefined;
}

async function removeOncePinned(
  candidate: CandidateCatalog,
  stored: StoredRun,
  runs: ClusterRuns,
  terminal: Terminal,
): Promise<void> {
  const { signal, stderr } = terminal;
  for (const deadline = Date.now() + PIN_TIMEOUT_MS; Date.now() < deadline && !signal.aborted;) {
    const gone = (await stored.findStopCause())?.final;
    const { catalog, phase } = stored.status?.() ?? {};
    if (gone || catalog || isFinalPhase(phase)) return candidate.remove();
    await sleep(systemClock, 100, signal);
  }
  const command = `kubectl delete configmap -n ${runs.namespace} skillwave-catalog-${candidate.name}`;
  stderr.write(
    `warning: ${stored.name} has not started yet, so its candidate catalog stays. Once it has: ${command}\n`,
  );
}
