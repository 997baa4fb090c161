import { startedEntry } from '../../controller/driver/open.ts';
import { hasStatus } from '../../controller/kubernetes/api.ts';
import { PastRun } from '../../controller/rerun/past.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { isEmpty } from '../../core/catalog/contents.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { InputError, messageOf, warningAt } from '../../core/input/problem.ts';
import { isAtWork, outlinePast, rerunOf } from '../../core/rerun/definition.ts';
import { isUncheckedWarning } from '../../core/rerun/outside.ts';
import { hasEnded } from '../../core/run/summary.ts';
import type { Defined, Definition } from '../../core/workflow/definition.ts';
import { materialize } from '../../core/workflow/materialize.ts';
import { folderLayer, NOTHING_FOUND } from '../catalog-options.ts';
import { ClusterRuns } from '../runs/cluster.ts';
import { createWorkflow, reportCreated } from '../runs/create.ts';
import { LogForbidden } from '../runs/runs.ts';
import type { ClusterOptions, StoredRun } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { oneLine } from '../text.ts';
import { clusterSkills } from '../ui/skills/cluster.ts';
import { Candidate } from './candidate.ts';
import { definedOn } from './choice.ts';
import { confirm } from './confirm.ts';
import { forecast } from './forecast.ts';
import type { Forecast } from './forecast.ts';
import { printForecast, sumUp } from './print.ts';
import { stillAtWork } from './refusals.ts';

export interface ThereOptions extends ClusterOptions, OutputOptions {
  catalog?: string[];
  releaseNamespace?: string;
  dryRun?: boolean;
  watch?: boolean;
}

const PINNED_WITHIN_MS = 30_000;

/** Creates a Workflow that has `spec.rerun`, once it is known what that will do. */
export async function rerunOnCluster(own: Defined, options: ThereOptions, terminal: Terminal): Promise<ExitStatus> {
  const { manifest, definition } = own;
  const { of = '', confirmed: told } = manifest.spec.rerun ?? {};
  const { labels, annotations } = manifest.metadata;
  const folders = options.catalog && candidateIn(options.catalog);
  const runs = ClusterRuns.connect(options, terminal);
  const asking = { runs, past: await runs.find(of), folders, options, signal: terminal.signal };
  if (options.dryRun)
    return printForecast(await runs.explained(foresee(definition, asking), 'view'), options, terminal);

  const foreseen = await foresee(definition, asking).catch((error: unknown) => blind(error, terminal));
  if (foreseen) terminal.stderr.write(sumUp(foreseen));
  // With --watch the run says these itself.
  for (const warning of (!options.watch && foreseen?.warnings.filter(isUncheckedWarning)) || []) {
    terminal.stderr.write(`warning: ${oneLine(warning)}\n`);
  }
  const confirmed = told ?? (foreseen && (await confirm(foreseen, terminal)));
  const candidate = new Candidate(runs);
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

function candidateIn(dirs: readonly string[]): Catalog {
  const layers = dirs.map(folderLayer);
  const empty = dirs[layers.findIndex(isEmpty)];
  if (empty !== undefined) throw InputError.at(empty, NOTHING_FOUND);
  return mergeCatalogs(layers);
}

interface Asking {
  runs: ClusterRuns;
  past: StoredRun;
  folders: Catalog | undefined;
  options: ThereOptions;
  signal: AbortSignal;
}

/** Does with the user's own rights what the controller is going to. */
async function foresee(own: Definition, { runs, past, folders, options, signal }: Asking): Promise<Forecast> {
  const view = await RunView.of(past, signal);
  view.needLog();
  if (isAtWork(view.run)) throw stillAtWork(past);
  const found = outlinePast(past.name, view.run);
  const definition = definedOn(own, found);
  const opened = await PastRun.open(past, signal);

  const catalogName = definition.spec.catalog ?? 'default';
  const { layers, problems } = await clusterSkills(runs, { ...options, catalogName }, signal).load();
  if (layers.length + problems.length === 0) {
    const mend = `Make it with "skillwave catalog push DIR --name ${catalogName} -n ${runs.namespace}", or name another.`;
    throw InputError.at('--catalog-name', `the cluster has no catalog "${catalogName}". ${mend}`);
  }
  const unread = problems.map(({ path }) =>
    warningAt({ path }, `can't be read by you, so this forecast takes its entries to be those of ${past.name}.`),
  );
  const today = [...(unread.length > 0 ? [opened.catalog] : []), ...layers.map((layer) => layer.catalog)];
  const warned = { ...definition, warnings: [...definition.warnings, ...unread] };
  const materialized = materialize(warned, mergeCatalogs([...today, ...(folders ? [folders] : [])]), catalogName);
  const entry = { ...startedEntry(definition, materialized), rerun: rerunOf(definition, materialized, found) };
  return forecast({ entry, snapshot: materialized.snapshot }, opened);
}

/** Someone who may start runs need not be allowed to read them. */
function blind(error: unknown, { stderr }: Terminal): undefined {
  if (!(error instanceof LogForbidden || hasStatus(error, 403))) throw error;
  const effect = 'Without --yes, a script that has to run again waits for approval.';
  stderr.write(
    `warning: what will run can't be foreseen, as ${oneLine(messageOf(error)).replace(/\.?$/, '.')} ${effect}\n`,
  );
  return undefined;
}

async function removeOncePinned(
  candidate: Candidate,
  stored: StoredRun,
  runs: ClusterRuns,
  terminal: Terminal,
): Promise<void> {
  const { signal, stderr } = terminal;
  for (const deadline = Date.now() + PINNED_WITHIN_MS; Date.now() < deadline && !signal.aborted;) {
    const gone = (await stored.standstill())?.final;
    const { catalog, phase } = stored.status?.() ?? {};
    if (gone || catalog || hasEnded(phase)) return candidate.remove();
    await sleep(systemClock, 100, signal);
  }
  const command = `kubectl delete configmap -n ${runs.namespace} skillwave-catalog-${candidate.name}`;
  stderr.write(
    `warning: ${stored.name} has not started yet, so its candidate catalog stays. Once it has: ${command}\n`,
  );
}
