import pLimit from 'p-limit';
import { getKindInfo, isPlanningStep, isUserStep } from '../../core/api/step-kinds.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import type { CatalogPin } from '../../core/catalog/pin.ts';
import type { Rerun, ReuseDifference, RunEvent } from '../../core/run/events.ts';
import type { Payload } from '../../core/run/payload.ts';
import { isApproved } from '../../core/run/preconditions.ts';
import { getTaskDependencies, type Run, type StepState } from '../../core/run/run.ts';
import { buildItem } from '../../core/run/transitions.ts';
import { runInSlices } from '../../core/slices.ts';
import { deriveEvents, type DerivationSources } from '../derive/derive.ts';
import type { RunLog } from '../log/log.ts';
import { PermanentStoreError } from '../store.ts';
import type { KeySubject, RunWithCatalog } from './cache-key.ts';
import { compareStepKeys, condenseDifferences, pairFanItems } from './compare.ts';
import {
  checkExternalServices,
  formatUncheckedWarning,
  isUncheckedWarning,
  type ExternalCheck,
  type ServiceLookup,
} from './external.ts';
import { PastRun, type PastRunLocation } from './past-run.ts';
import { buildOfferComparison, compareOffersInSlices, type OfferComparison } from './planner-offer.ts';

/** Where a rerun finds the things that it compares. */
export interface RerunSources extends Pick<LookupContext, 'services' | 'offloadOffers'> {
  past: (rerun: Rerun) => PastRunLocation;
  /** The rerun's own catalogs. */
  catalogs: PastRunLocation['catalogs'];
}

/** The payloads of a past result, after they were copied into the new run's store. */
type CopiedResult = Pick<StepState, 'changes' | 'snapshot'> & { output: Payload; prompt?: Payload };

interface LookupContext {
  now: RunWithCatalog;
  past: PastRun;
  services?: ServiceLookup;
  /** Runs `compareOffersInSlices` in another process, because routing is expensive. */
  offloadOffers?: (comparison: OfferComparison) => Promise<ReuseDifference[]>;
  /** The unchecked things that the run has warned about. It may have thousands of steps, so each is named once. */
  warned: Set<string>;
  copyResult: (result: StepState) => Promise<CopiedResult>;
}

export type ReuseComparison = Pick<LookupContext, 'now' | 'past' | 'services'>;

/** Each copy holds one compressed output in memory. */
const MAX_CONCURRENT_COPIES = 8;

/** The past run, or a part of it, no longer exists. */
class PastRunLostError extends Error {}

/** Looks up a rerun's steps in its past run. The past run is opened on first use, so an ordinary run pays nothing. */
export class ResultCache {
  readonly #sources: RerunSources;
  readonly #log: RunLog;
  readonly #signal: AbortSignal;
  readonly #limitCopies = pLimit(MAX_CONCURRENT_COPIES);
  readonly #warned = new Set<string>();
  #past?: Promise<PastRun>;
  #catalog?: { digest: string; opened: Promise<Catalog> };

  constructor(sources: RerunSources, log: RunLog, signal: AbortSignal) {
    this.#sources = sources;
    this.#log = log;
    this.#signal = signal;
  }

  /** If the past result cannot be read, the step runs again with a warning. */
  async lookup(run: Run, state: StepState, sources: DerivationSources): Promise<RunEvent[]> {
    const { pin, started: { rerun } = {} } = run;
    if (!pin || !rerun) throw new Error(`step "${state.step.spec.id}" is not part of a rerun`);
    try {
      this.#past ??= this.#readPast(() => PastRun.open(this.#sources.past(rerun), this.#signal));
      const [past, catalog] = await Promise.all([this.#past, this.#openCatalog(pin)]);
      const copyResult = (result: StepState): Promise<CopiedResult> =>
        this.#limitCopies(() => this.#copyResult(result, past));
      const { services, offloadOffers } = this.#sources;
      const context = { now: { run, catalog }, past, services, offloadOffers, warned: this.#warned, copyResult };
      return await lookupResult(state, context, sources);
    } catch (error) {
      if (!(error instanceof PastRunLostError)) throw error;
      const message = `${rerun.of} can't be read: ${error.message}`;
      const warnings = [`it is not reused, as ${message}.`];
      const events = buildReuseMissed(state, [{ reason: 'PastRunLost', message }], run, undefined);
      return events.map((event) => (event.kind === 'ReuseMissed' ? { ...event, warnings } : event));
    }
  }

  /** Cached by digest, because loading a repository's skills gives the run a second snapshot. */
  #openCatalog(pin: CatalogPin): Promise<Catalog> {
    if (this.#catalog?.digest !== pin.digest) {
      const opened = this.#log.withRetries(() => this.#sources.catalogs.open(pin, pin.parts));
      this.#catalog = { digest: pin.digest, opened };
    }
    return this.#catalog.opened;
  }

  /** Copies the result into this run's store, so that it outlives the past run. */
  async #copyResult(result: StepState, past: PastRun): Promise<CopiedResult> {
    const copy = async (payload: Payload): Promise<Payload> =>
      'text' in payload ? payload : this.#log.storePacked(await this.#readPast(() => past.readPacked(payload)));
    const output = await copy(result.output ?? { text: '' });
    const changes = result.changes && (await copy(result.changes));
    const snapshot = result.snapshot && (await copy(result.snapshot));
    const prompt = await this.#readPast(() => past.readPrompt(result));
    return { output, changes, snapshot, prompt: prompt === undefined ? undefined : await this.#log.storeText(prompt) };
  }

  async #readPast<T>(read: () => Promise<T>): Promise<T> {
    try {
      return await this.#log.withRetries(read);
    } catch (cause) {
      throw cause instanceof PermanentStoreError ? new PastRunLostError(cause.message, { cause }) : cause;
    }
  }
}

/** Decides whether a step of a rerun reuses its past result. For a fan, it only decides whether any item has to run. */
export async function lookupResult(
  state: StepState,
  context: LookupContext,
  sources: DerivationSources,
): Promise<RunEvent[]> {
  const { now, past, copyResult, warned } = context;
  if (state.step.forEach) {
    const [items] = await deriveEvents(now.run, { task: 'forEach', step: state.step.spec.id }, sources);
    const values = items?.kind === 'FannedOut' ? items.items : [];
    return buildReuseMissed(state, await compareFanItems(state, values, context, sources), now.run, past.run);
  }
  const counterpart = past.findCounterpart(state);
  const { differences, unchecked } = await compareStep(state, counterpart, context, sources);
  const mayKeepPlan = counterpart && differences.length === 0 && isPlanningStep(state.step);
  if (mayKeepPlan) differences.push(...(await compareOffers(context)));
  if (!counterpart || differences.length > 0) return buildReuseMissed(state, differences, now.run, past.run);
  const { prompt, ...payloads } = await copyResult(counterpart);
  const { step, attempts, turns, usage, masked, services, skills, problem, reused } = counterpart;
  const newlyUnchecked = unchecked.filter((what) => !warned.has(what));
  for (const what of newlyUnchecked) warned.add(what);
  const origin = reused ?? { run: now.run.started?.rerun?.of ?? '', step: step.spec.id, attempts, turns, usage };
  const concern = problem && { reason: problem.reason, message: problem.message };
  const pastWarnings = past.getWarnings(counterpart).filter((warning) => !isUncheckedWarning(warning));
  const warnings = [...pastWarnings, ...newlyUnchecked.map(formatUncheckedWarning)];
  const result = { ...payloads, masked, services, skills, concern, reused: { ...origin, prompt }, warnings };
  return [{ kind: 'Succeeded', step: state.step.spec.id, attempt: 0, ...result }];
}

function compareOffers({ now, past, offloadOffers }: LookupContext): Promise<ReuseDifference[]> {
  const comparison = buildOfferComparison(now.run, past.run);
  if (offloadOffers) return offloadOffers(comparison);
  return runInSlices(compareOffersInSlices(comparison, { now: now.catalog, past: past.catalog }));
}

/** External services are checked only if nothing else forces the step to run. */
async function compareStep(
  subject: KeySubject,
  counterpart: StepState | undefined,
  { now, past, services }: ReuseComparison,
  { timeSliced }: Pick<DerivationSources, 'timeSliced'>,
): Promise<ExternalCheck> {
  const differences = await timeSliced(() => compareStepKeys(subject, counterpart, now, past));
  if (!counterpart || differences.length > 0) return { differences, unchecked: [] };
  return checkExternalServices(counterpart, now, services);
}

/** Returns the differences of all the items that a fan would have with these values. */
export async function compareFanItems(
  of: StepState,
  values: readonly string[],
  compared: ReuseComparison,
  sources: Pick<DerivationSources, 'timeSliced'>,
): Promise<ReuseDifference[]> {
  if (values.length === 0) return checkEmptyFanApproval(of, compared.past.run);
  const paired = pairFanItems(of.step.spec.id, values, compared.past.run);
  const each = values.map((value, index) => compareStep(buildItem(of, value, index), paired[index], compared, sources));
  return (await Promise.all(each)).flatMap(({ differences }) => differences);
}

/** An empty fan has no items that could differ, but its approval still guards the steps after it. */
function checkEmptyFanApproval({ step: { spec, approval } }: StepState, past: Run): ReuseDifference[] {
  const before = past.steps.get(spec.id);
  const wasGiven = before && before.step.approval === approval && (before.phase === 'Succeeded' || isApproved(before));
  if (approval === undefined || wasGiven) return [];
  return [{ reason: 'NoPastResult', message: 'it was not approved last time' }];
}

/** Builds the events for a step that must run, with any approval request. Without `past`, assumes it ran before. */
function buildReuseMissed(state: StepState, found: ReuseDifference[], run: Run, past: Run | undefined): RunEvent[] {
  const step = state.step.spec.id;
  const differences = condenseDifferences(found);
  const missed: RunEvent = { kind: 'ReuseMissed', step, differences, warnings: [] };
  const message = differences.length > 0 && !isApproved(state) && buildApprovalQuestion(state, differences, run, past);
  if (!message) return [missed];
  return [missed, { kind: 'StepSuspended', step, attempt: 0, reason: 'AwaitingApproval', message, warnings: [] }];
}

/** A step's precondition requests its own `approval`, unless its fan skipped that, expecting to reuse every item. */
function buildApprovalQuestion(state: StepState, [first]: ReuseDifference[], run: Run, past?: Run): string | undefined {
  const { approval } = (state.item?.of ?? state).step;
  if (approval !== undefined) return state.item && approval;
  const { of, confirmed } = run.started?.rerun ?? {};
  const effect = confirmed ? undefined : findSideEffect(state, run, past);
  const what =
    effect === 'script' ? `This script ran in ${of}` : `This step follows an approval that was given in ${of}`;
  return effect && `${what}, and can't be reused, as ${first?.message}. Run it?`;
}

/** Why running a step again needs approval: it is a script, or it needed approval before. */
export type SideEffect = 'script' | 'approval';

/** Returns undefined if the step is safe to run again, or never ran. An item has the side effect of its fan. */
export function findSideEffect(state: StepState, run: Run, past: Run | undefined): SideEffect | undefined {
  const listed = state.item?.of ?? state;
  const { spec, approval } = listed.step;
  const { performedBy, hasSideEffects } = getKindInfo(listed.step);
  if (performedBy === 'person' || !(isUserStep(listed.step) || hasSideEffects)) return undefined;
  if (followsPastApproval(listed, run)) return 'approval';
  const before = past?.steps.get(spec.id);
  // A script without `approval` can only be rejected before it starts in a rerun, so it ran in an earlier run.
  const wasDeclined = approval === undefined && before?.rejections?.has(spec.id);
  if (past && !before?.reused && before?.startedAt === undefined && !wasDeclined) return undefined;
  if (approval !== undefined) return 'approval';
  return hasSideEffects ? 'script' : undefined;
}

/** Whether the step depends on a standalone approval that was given only in the past run, for the work done there. */
function followsPastApproval({ step }: StepState, run: Run): boolean {
  const earlier = new Set(getTaskDependencies(run, step));
  for (const state of earlier) {
    if (getKindInfo(state.step).performedBy !== 'person')
      for (const next of getTaskDependencies(run, state.step)) earlier.add(next);
    else if (state.reused || (state.phase === 'Pending' && !state.differences)) return true;
  }
  return false;
}
