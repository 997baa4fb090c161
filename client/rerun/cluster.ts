import { isCatalogEmpty, type Catalog } from '../../core/catalog/catalog.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { getErrorMessage, InputError, warningAt } from '../../core/parse/diagnostics.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import type { LoadedWorkflow } from '../../core/workflow/definition.ts';
import { prepareRun } from '../../engine/driver/prepare.ts';
import { hasHttpStatus } from '../../kube/client.ts';
import { CandidateCatalog, readClusterCatalog } from '../cluster/catalogs.ts';
import type { ClusterRuns } from '../cluster/runs.ts';
import { createWorkflow } from '../cluster/submit.ts';
import type { Io } from '../io.ts';
import { EMPTY_CATALOG_MESSAGE, loadFolderLayer } from '../local/catalog.ts';
import { LogForbiddenError, type StoredRun } from '../runs/stored-run.ts';
import { endSentence, sanitizeLine } from '../text.ts';
import { forecastRerun, openRerun, type RerunForecast, type ReviewForecast } from './forecast.ts';

const PIN_TIMEOUT_MS = 30_000;

export interface ClusterRerun {
  cluster: ClusterRuns;
  /** A Workflow with `spec.rerun`. */
  workflow: LoadedWorkflow;
  /** The run that `spec.rerun` names. */
  origin: StoredRun;
  /** A layer over the cluster's catalog, for this rerun only. */
  candidate?: Catalog;
  releaseNamespace?: string;
}

export function loadCandidateCatalog(dirs: readonly string[]): Catalog {
  const layers = dirs.map(loadFolderLayer);
  const empty = dirs[layers.findIndex(isCatalogEmpty)];
  if (empty !== undefined) throw InputError.at(empty, EMPTY_CATALOG_MESSAGE);
  return mergeCatalogs(layers);
}

/** Prepares the rerun as the controller will, but with the user's own permissions, and predicts what it will do. */
export async function forecastClusterRerun(rerun: ClusterRerun, signal: AbortSignal): Promise<RerunForecast> {
  const { cluster, workflow, origin, candidate, releaseNamespace } = rerun;
  const { definition, outline, past } = await openRerun(workflow.definition, origin, true, signal);
  const catalogName = definition.spec.catalog ?? 'default';
  const { layers, problems } = await readClusterCatalog(cluster, { catalogName, releaseNamespace }, signal);
  if (layers.length + problems.length === 0) {
    const fix = `Make it with "skillwave catalog push DIR --name ${catalogName} -n ${cluster.namespace}", or name another.`;
    throw InputError.at('--catalog-name', `the cluster has no catalog "${catalogName}". ${fix}`);
  }
  const unreadable = problems.map(({ path }) =>
    warningAt({ path }, `can't be read by you, so this forecast takes its entries to be those of ${origin.name}.`),
  );
  const catalog = mergeCatalogs([
    ...(unreadable.length > 0 ? [past.catalog] : []),
    ...layers.map((layer) => layer.catalog),
    ...(candidate ? [candidate] : []),
  ]);
  const warnings = [...definition.warnings, ...unreadable];
  return forecastRerun(prepareRun({ ...definition, warnings }, catalog, { catalogName, past: outline }), past);
}

/** Creates the Workflow once `review` has resolved. A user who may not read the past run gets no forecast to review. */
export async function createClusterRerun(rerun: ClusterRerun, review: ReviewForecast, io: Io): Promise<StoredRun> {
  const { cluster, workflow, origin, candidate } = rerun;
  const forecast = await forecastClusterRerun(rerun, io.signal).catch((error: unknown) => warnIfForbidden(error, io));
  const confirmed = forecast && (await review(forecast));

  const pushed = new CandidateCatalog(cluster);
  const { metadata, spec } = workflow.manifest;
  const added = { of: origin.name, ...(confirmed && { confirmed }), ...(candidate && { candidate: pushed.name }) };
  const manifest = {
    metadata: { labels: metadata.labels, annotations: metadata.annotations },
    spec: { ...spec, rerun: { ...spec.rerun, ...added } },
  };
  let stored: StoredRun;
  try {
    if (candidate) await pushed.push(candidate, io.signal);
    stored = await createWorkflow(cluster, manifest, workflow.definition.name, io);
  } catch (error) {
    await pushed.remove();
    throw error;
  }
  if (candidate) await removeOncePinned(pushed, stored, cluster.namespace, io);
  return stored;
}

function warnIfForbidden(error: unknown, { logger }: Io): undefined {
  if (!(error instanceof LogForbiddenError || hasHttpStatus(error, 403))) throw error;
  const effect = 'Without --yes, a script that has to run again waits for approval.';
  logger.warn(`what will run can't be predicted, as ${endSentence(sanitizeLine(getErrorMessage(error)))} ${effect}`);
  return undefined;
}

async function removeOncePinned(pushed: CandidateCatalog, stored: StoredRun, namespace: string, io: Io): Promise<void> {
  const { signal, logger } = io;
  for (const deadline = Date.now() + PIN_TIMEOUT_MS; Date.now() < deadline && !signal.aborted;) {
    const hasStopped = (await stored.findStopCause())?.final;
    const { catalog, phase } = stored.status?.() ?? {};
    if (hasStopped || catalog || isFinalPhase(phase)) return pushed.remove();
    await sleep(systemClock, 100, signal);
  }
  const command = `kubectl delete configmap -n ${namespace} skillwave-catalog-${pushed.name}`;
  logger.warn(`${stored.name} has not started yet, so its candidate catalog stays. Once it has: ${command}`);
}
