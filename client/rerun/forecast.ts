import { definesWork } from '../../core/api/manifest.ts';
import { expandsGraph } from '../../core/api/step-kinds.ts';
import { CHECKOUT_STEP, PATCH_STEP, type Step } from '../../core/api/step.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { openCatalogSnapshot } from '../../core/catalog/pack/read.ts';
import type { CatalogPin, CatalogSnapshot } from '../../core/catalog/pin.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { ReuseDifference, RunEvent } from '../../core/run/events.ts';
import { applyEvent } from '../../core/run/replay.ts';
import { createEmptyRun, getStep, getTaskDependencies, type Run, type StepState } from '../../core/run/run.ts';
import { sumUsage, type UsageTotal } from '../../core/run/spending.ts';
import { hasStepEnded } from '../../core/run/transitions.ts';
import type { WorkflowDefinition } from '../../core/workflow/definition.ts';
import { toDerivationKey, type Derivation } from '../../engine/decide/context.ts';
import { resolvePreconditions } from '../../engine/decide/preconditions.ts';
import { deriveEvents, type DerivationSources } from '../../engine/derive/derive.ts';
import { expandFromCatalog } from '../../engine/derive/expand.ts';
import type { PreparedRun } from '../../engine/driver/prepare.ts';
import { packPayload } from '../../engine/log/payloads.ts';
import { findPinnedCommit, type RunWithCatalog } from '../../engine/reuse/cache-key.ts';
import { compareStepKeys, condenseDifferences } from '../../engine/reuse/compare.ts';
import { checkExternalServices, isUncheckedWarning, type ServiceLookup } from '../../engine/reuse/external.ts';
import { PastRun } from '../../engine/reuse/past-run.ts';
import { defineRerun, isRunProgressing, outlinePastRun, type PastRunOutline } from '../../engine/reuse/rerun.ts';
import {
  compareFanItems,
  findSideEffect,
  lookupResult,
  type ReuseComparison,
  type SideEffect,
} from '../../engine/reuse/result-cache.ts';
import { isWorkspaceCopy } from '../local/runs.ts';
import { findUnusedInputs } from '../overrides.ts';
import { formatRunCommand } from '../runs/next-command.ts';
import { RunReader } from '../runs/reader.ts';
import type { StoredRun } from '../runs/stored-run.ts';

export interface RerunForecast {
  of: string;
  /** Each fan is followed by its items, if they are known. */
  steps: StepForecast[];
  /** Set if the workspace stays at the past run's commit. `isCopy` means that it was a copy of a folder. */
  pinnedWorkspace?: { commit: string; isCopy: boolean; hasSkills: boolean };
  warnings: string[];
}

export interface StepForecast {
  step: Step;
  itemOf?: string;
  outlook: Prediction;
  differences: ReuseDifference[];
  /** The dependencies that have no result yet. */
  after: string[];
  effect?: SideEffect;
  /** What the past result cost, in the run that produced it. */
  lastUsage?: UsageTotal;
}

/** `Maybe` depends on the outputs of other steps. `Fail` means that a `when` or a `forEach` can't be evaluated. */
export type Prediction = 'Reuse' | 'Run' | 'Maybe' | 'Skip' | 'Fail';

/** Shows the forecast to the user before anything runs. Resolves to whether they confirmed steps with side effects. */
export type ReviewForecast = (forecast: RerunForecast) => Promise<boolean>;

/** A rerun's definition, with the past run that it is compared with. */
interface OpenedRerun {
  definition: WorkflowDefinition;
  outline: PastRunOutline;
  past: PastRun;
}

/**
 * Reads the past run, local or in a cluster, and defines the rerun on it as the controller does. `hasExecutor` says
 * whether a controller or a local process executes the past run. Throws an `InputError` if that is still making progress.
 */
export async function openRerun(
  own: WorkflowDefinition,
  stored: StoredRun,
  hasExecutor: boolean,
  signal: AbortSignal,
): Promise<OpenedRerun> {
  const reader = await RunReader.open(stored, signal);
  reader.requireLog();
  if (hasExecutor && isRunProgressing(reader.run)) {
    const fix = `Wait until it ends, or stop it with: ${formatRunCommand(stored, 'cancel')}`;
    throw InputError.at(`run ${stored.name}`, `is still running, so its steps would be paid for twice. ${fix}`);
  }
  const outline = outlinePastRun(stored.name, reader.run);
  const definition = defineRerun(own, outline);
  // If the rerun has its own steps, its inputs were checked when those were read.
  const unused = definesWork(own.spec) ? [] : findUnusedInputs(definition.spec, own.spec);
  const warnings = [...definition.warnings, ...unused];
  return { definition: { ...definition, warnings }, outline, past: await PastRun.open(stored, signal) };
}

export const mayRun = ({ outlook }: StepForecast): boolean => outlook === 'Run' || outlook === 'Maybe';

/** Predicts what a rerun would do with each step. */
export async function forecastRerun(
  prepared: PreparedRun,
  past: PastRun,
  services?: ServiceLookup,
): Promise<RerunForecast> {
  const now = await simulateRerun(prepared, past, services);
  const { run } = now;
  const of = prepared.started.rerun?.of ?? '';
  const skippable = findSkippableSteps(run);
  const steps: StepForecast[] = [];
  for (const state of [...run.steps.values()].filter(({ item }) => !item)) {
    const stepForecast = forecastStep(state, run, past);
    if (stepForecast.outlook === 'Maybe') {
      stepForecast.differences = await findKnownDifferences(state, { now, past, services });
      if (stepForecast.differences.length > 0 && !skippable.has(state)) stepForecast.outlook = 'Run';
    }
    steps.push(stepForecast, ...(state.fan?.items.map((item) => forecastStep(item, run, past)) ?? []));
  }
  const isShown = ({ step: { spec }, outlook }: StepForecast): boolean =>
    spec.id !== PATCH_STEP && (spec.id !== CHECKOUT_STEP || outlook !== 'Reuse');
  const commit = findPinnedCommit(run);
  const isCopy = isWorkspaceCopy(of, past.run.started?.workspace?.git?.url);
  const hasSkills = prepared.started.workspace?.skills !== undefined;
  return {
    of,
    steps: [...steps, ...forecastUnexpandedSteps(run, past.run)].filter(isShown),
    pinnedWorkspace: commit === undefined ? undefined : { commit, isCopy, hasSkills },
    warnings: [...prepared.started.warnings, ...[...run.warnings].filter(isUncheckedWarning)],
  };
}

function forecastStep(state: StepState, run: Run, past: PastRun): StepForecast {
  const { step, item, cause } = state;
  return {
    step,
    itemOf: item?.of.step.spec.id,
    outlook: predict(state),
    differences: cause ? [cause] : (state.differences ?? []),
    after: item ? [] : step.dependsOn.filter((id) => !hasStepEnded(getStep(run, id))),
    effect: hasStepEnded(state) ? undefined : findSideEffect(state, run, past.run),
    lastUsage: getPastUsage(past.findCounterpart(state)),
  };
}

function predict({ phase, differences }: StepState): Prediction {
  if (phase === 'Succeeded') return 'Reuse';
  if (phase === 'Skipped') return 'Skip';
  if (phase === 'Failed') return 'Fail';
  return differences ? 'Run' : 'Maybe';
}

function getPastUsage(state: StepState | undefined): UsageTotal | undefined {
  if (!state?.fan) return state && (state.reused ?? state).usage;
  return sumUsage(state.fan.items.map(getPastUsage));
}

/** Finds the differences that hold whatever unfinished dependencies output. A fan is assumed to keep its items. */
async function findKnownDifferences(state: StepState, compared: ReuseComparison): Promise<ReuseDifference[]> {
  const { now, past, services } = compared;
  const counterpart = past.findCounterpart(state);
  if (counterpart?.phase === 'Skipped') return [];
  const values = state.step.forEach && counterpart?.fan?.items.map(({ item }) => item?.value ?? '');
  const found = values
    ? await compareFanItems(state, values, compared, { timeSliced: async (work) => work() })
    : [
        ...compareStepKeys(state, counterpart, now, past),
        ...(counterpart ? (await checkExternalServices(counterpart, now, services)).differences : []),
      ];
  const dependsOnOpenStep = ({ reason, name = '' }: ReuseDifference): boolean => {
    const source =
      ['DependencyChanged', 'FilesChanged', 'WorkspaceChanged'].includes(reason) && now.run.steps.get(name);
    return Boolean(source && !hasStepEnded(source));
  };
  return condenseDifferences(found.filter((each) => !dependsOnOpenStep(each)));
}

/** Finds the steps whose `when` can't be evaluated yet, and those that would be skipped with them. */
function findSkippableSteps(run: Run): Set<StepState> {
  const found = new Set<StepState>();
  for (const state of [...run.steps.values()].sort((a, b) => a.step.wave - b.step.wave)) {
    const before = getTaskDependencies(run, state.step);
    const follows = before.length > 0 && before.every((each) => found.has(each) || each.phase === 'Skipped');
    if (state.unmetDependencies > 0 && (state.step.when || follows)) found.add(state);
  }
  return found;
}

/** Until the plan is made or the repository's skills are read, the past run's steps are the best estimate. */
function forecastUnexpandedSteps(run: Run, past: Run): StepForecast[] {
  const source = [...run.steps.values()].find((state) => expandsGraph(state.step) && !hasStepEnded(state));
  if (!source) return [];
  return [...past.steps.values()]
    .filter(({ step, item }) => !item && !run.steps.has(step.spec.id))
    .map((state) => ({
      step: state.step,
      outlook: 'Maybe',
      differences: [],
      after: [source.step.spec.id],
      effect: findSideEffect(state, past, past),
      lastUsage: getPastUsage(state),
    }));
}

/** Evaluates the engine's own preconditions in memory, as far as possible without a worker or a person. */
async function simulateRerun(prepared: PreparedRun, past: PastRun, services?: ServiceLookup): Promise<RunWithCatalog> {
  const { started, snapshot } = prepared;
  const run = createEmptyRun();
  applyEvent(run, started, 0);
  const { sources, getCatalog } = createMemorySources(snapshot, past, services);
  const derived = new Map<string, RunEvent[]>();
  for (let isProgressing = true; isProgressing;) {
    const wanted: Derivation[] = [];
    const derive = (each: Derivation): RunEvent[] => derived.get(toDerivationKey(each)) ?? (wanted.push(each), []);
    const events = resolvePreconditions({ run, derive });
    for (const each of wanted) derived.set(toDerivationKey(each), await deriveEvents(run, each, sources));
    for (const each of [...events, ...events.flatMap((one) => approveFan(one, run))]) applyEvent(run, each, 0);
    if (run.finished) throw InputError.at('the rerun', `would fail: ${run.finished.cause.message}`);
    isProgressing = events.length + wanted.length > 0;
  }
  return { run, catalog: getCatalog(run.pin ?? started.pin) };
}

/** Approves a fan so that it expands, since its items don't depend on the approval. */
function approveFan(event: RunEvent, run: Run): RunEvent[] {
  if (event.kind !== 'StepSuspended' || !run.steps.get(event.step)?.step.forEach) return [];
  return [{ kind: 'CommandReceived', id: event.step, action: 'Approve', step: event.step }];
}

type CopyResult = Parameters<typeof lookupResult>[1]['copyResult'];

/** A forecast stores nothing, so a reused result keeps pointing at the past run's payloads. */
const copyResult: CopyResult = async ({ output = { text: '' }, changes }) => ({ output, changes });

function createMemorySources(
  first: CatalogSnapshot,
  past: PastRun,
  services: ServiceLookup | undefined,
): { sources: DerivationSources; getCatalog: (pin: CatalogPin) => Catalog } {
  const catalogs = new Map<string, Catalog>();
  const addCatalog = ({ pin, parts }: CatalogSnapshot): void => {
    const catalog = openCatalogSnapshot(pin.digest, (name) => parts.get(name));
    catalogs.set(pin.digest, catalog);
  };
  addCatalog(first);
  const getCatalog = ({ digest }: CatalogPin): Catalog => catalogs.get(digest) as Catalog;
  const warned = new Set<string>();
  const blobs = new Map<string, string>();
  const sources: DerivationSources = {
    read: async (payload) => ('blob' in payload ? blobs.get(payload.blob) : undefined) ?? past.readPayload(payload),
    async store(text) {
      const { payload } = await packPayload(text);
      if ('blob' in payload) blobs.set(payload.blob, text);
      return payload;
    },
    expand: (source) =>
      expandFromCatalog(source, { open: async (pin) => getCatalog(pin), write: async (each) => addCatalog(each) }),
    lookup(run, state) {
      const now = { run, catalog: getCatalog(run.pin ?? first.pin) };
      return lookupResult(state, { now, past, services, warned, copyResult }, sources);
    },
    timeSliced: async (work) => work(),
  };
  return { sources, getCatalog };
}
