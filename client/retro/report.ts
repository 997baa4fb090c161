import { z } from 'zod';
import { parseDurationMs } from '../../core/api/field-schemas.ts';
import { distinctIds } from '../../core/feedback/scores.ts';
import { getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import { didYouMean } from '../../core/text.ts';
import { LogReader } from '../../engine/log/log.ts';
import { LogForbiddenError, type RunRepository, type StoredRun } from '../runs/stored-run.ts';
import { RetroAggregator, type RetroSummary } from './aggregate.ts';
import { buildCatalogPatch, type CatalogPatch, type PlacedProposal } from './patch.ts';

/** The number of runs to read if no flag selects any. */
const DEFAULT_RUN_COUNT = 50;

export interface RetroReport extends RetroSummary {
  /** If a catalog is given, only the proposals that it does not contain yet. */
  proposals: PlacedProposal[];
  /** The number of matching runs beyond the limit. */
  older: number;
  patch?: CatalogPatch;
  warnings: string[];
}

export interface RunFilter {
  last?: number;
  since?: string;
  template?: string;
}

interface RetroRequest extends RunFilter {
  /** If there are any, the filter is ignored. */
  names: readonly string[];
  /** The catalog folder to build a patch for. */
  catalogDir?: string;
}

type Skip = (run: string, why: string) => void;

interface SelectedRuns {
  runs: StoredRun[];
  older: number;
}

/** Summarizes runs, and proposes changes to their catalog. An unreadable run is left out with a warning. */
export async function buildRetroReport(
  repository: RunRepository,
  request: RetroRequest,
  signal: AbortSignal,
): Promise<RetroReport> {
  const { names, catalogDir } = request;
  const warnings: string[] = [];
  const skip: Skip = (run, why) => void warnings.push(`run ${run} is left out: ${why}`);
  const selecting = names.length > 0 ? findNamedRuns(repository, names) : filterRuns(repository, request, skip);
  const { runs, older } = await selecting;
  const aggregator = new RetroAggregator();
  for (const { name, store } of runs) {
    try {
      const commits = await new LogReader(store, signal).readNew();
      if (commits.length > 0) aggregator.add(name, commits);
      else skip(name, 'it has not started');
    } catch (error) {
      // The role applies to the whole namespace, so no other run is readable either.
      if (error instanceof LogForbiddenError) throw error;
      skip(name, getErrorMessage(error));
    }
    signal.throwIfAborted();
  }
  const summary = aggregator.summarize();
  if (catalogDir === undefined) return { ...summary, older, warnings };
  const patch = buildCatalogPatch(catalogDir, summary.proposals);
  return { ...summary, proposals: patch.proposals, older, patch, warnings: [...warnings, ...patch.warnings] };
}

async function findNamedRuns(repository: RunRepository, names: readonly string[]): Promise<SelectedRuns> {
  const found = new Map<string, StoredRun>();
  for (const name of names) {
    const stored = await repository.find(name);
    found.set(stored.name, stored);
  }
  return { runs: [...found.values()], older: 0 };
}

/** Returns the runs that match the filter, newest first. */
async function filterRuns(repository: RunRepository, filter: RunFilter, skip: Skip): Promise<SelectedRuns> {
  const { since, template, last = since === undefined ? DEFAULT_RUN_COUNT : Infinity } = filter;
  const from = since === undefined ? -Infinity : parseSince(since);
  const all = await repository.listOrigins(skip);
  const known = distinctIds(all.flatMap(({ madeFrom }) => madeFrom));
  if (template !== undefined && !known.includes(template)) {
    throw InputError.at('--template', `no run was made from "${template}".${didYouMean(template, known)}`);
  }
  const matching = all
    .filter(({ createdAt, madeFrom }) => createdAt >= from && (template === undefined || madeFrom.includes(template)))
    .sort((a, b) => b.createdAt - a.createdAt);
  return { runs: matching.slice(0, last).map(({ stored }) => stored), older: Math.max(0, matching.length - last) };
}

function parseSince(since: string): number {
  if (/^(\d+[mhdw])+$/.test(since)) return Date.now() - parseDurationMs(since);
  if (z.union([z.iso.date(), z.iso.datetime({ offset: true })]).safeParse(since).success) return Date.parse(since);
  const forms = 'an age such as 90m, 12h, 7d or 2w, a day such as 2026-03-01, or a time such as 2026-03-01T09:00:00Z';
  throw InputError.at('--since', `"${since}" is not a valid time. Give ${forms}.`);
}
