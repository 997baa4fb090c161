import { z } from 'zod';
import { openRuns } from '../../cli/connect/runs.ts';
import { parseDurationMs } from '../../core/api/field-schemas.ts';
import { distinctIds } from '../../core/feedback/scores.ts';
import { getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import { didYouMean } from '../../core/text.ts';
import { decodeRecord } from '../../engine/log/record.ts';
import type { Io } from '../io.ts';
import type { LocationOptions, StoredRun } from '../runs/stored-run.ts';
import type { RetroSummary } from './aggregate.ts';
import type { CatalogPatch, PlacedProposal } from './patch.ts';

/** The result of `skillwave retro`. */
export interface RetroReport extends RetroSummary {
  /** If a catalog is given, only the proposals that it does not contain yet. */
  proposals: PlacedProposal[];
  /** The number of matching runs beyond the limit. */
  older: number;
  patch?: CatalogPatch;
  warnings: string[];
}

/** The number of runs to read if no flag selects any. */
const DEFAULT_RUN_COUNT = 50;

export interface RunFilter extends LocationOptions {
  last?: number;
  since?: string;
  template?: string;
}

export interface SelectedRuns {
  runs: StoredRun[];
  /** The number of matching runs beyond the limit. */
  older: number;
}

/** What is known about a run without reading its whole log. */
interface RunMetadata {
  stored: StoredRun;
  at: number;
  /** The name of its template and, for a local run, of its workflow. */
  madeFrom: string[];
}

/**
 * Returns the named runs, or else those that match the filter, newest first. `skip` is called for an unreadable run.
 */
export async function selectRuns(
  names: readonly string[],
  options: RunFilter,
  io: Io,
  skip: (run: string, why: string) => void,
): Promise<SelectedRuns> {
  if (names.length > 0) return { runs: await findNamedRuns(names, options, io), older: 0 };
  const { since, template, last = since === undefined ? DEFAULT_RUN_COUNT : Infinity } = options;
  const from = since === undefined ? -Infinity : parseSince(since);
  const all = options.local ? await listLocalRuns(io, skip) : await listClusterRuns(options, io);
  const known = distinctIds(all.flatMap(({ madeFrom }) => madeFrom));
  if (template !== undefined && !known.includes(template)) {
    throw InputError.at('--template', `no run was made from "${template}".${didYouMean(template, known)}`);
  }
  const matching = all
    .filter(({ at, madeFrom }) => at >= from && (template === undefined || madeFrom.includes(template)))
    .sort((a, b) => b.at - a.at);
  return { runs: matching.slice(0, last).map(({ stored }) => stored), older: Math.max(0, matching.length - last) };
}

async function findNamedRuns(names: readonly string[], options: RunFilter, io: Io): Promise<StoredRun[]> {
  const flag = (['last', 'since', 'template'] as const).find((name) => options[name] !== undefined);
  if (flag) throw InputError.at(`--${flag}`, 'chooses runs, and so do their names. Give one or the other.');
  const runs = await openRuns(options, io);
  const found = new Map<string, StoredRun>();
  for (const name of names) {
    const stored = await runs.find(name);
    found.set(stored.name, stored);
  }
  return [...found.values()];
}

function parseSince(since: string): number {
  if (/^(\d+[mhdw])+$/.test(since)) return Date.now() - parseDurationMs(since);
  if (z.union([z.iso.date(), z.iso.datetime({ offset: true })]).safeParse(since).success) return Date.parse(since);
  const forms = 'an age such as 90m, 12h, 7d or 2w, a day such as 2026-03-01, or a time such as 2026-03-01T09:00:00Z';
  throw InputError.at('--since', `"${since}" is no time. Give ${forms}.`);
}

/** Reads only the first record of each run. */
async function listLocalRuns(io: Io, skip: (run: string, why: string) => void): Promise<RunMetadata[]> {
  const { LocalRuns } = await import('../local/runs.ts');
  const candidates: RunMetadata[] = [];
  for (const stored of await new LocalRuns(io).all()) {
    io.signal.throwIfAborted();
    try {
      const record = await stored.store.read(1, io.signal);
      if (record === undefined) throw new Error('its log has no first record');
      const { at, events: entries } = await decodeRecord(record, 1, stored.store.blobs, io.signal);
      const template = entries.find((entry) => entry.kind === 'Started')?.policy?.template;
      candidates.push({ stored, at, madeFrom: distinctIds([template, stored.name.replace(/-[0-9a-f]{6}$/, '')]) });
    } catch (error) {
      skip(stored.name, getErrorMessage(error));
    }
  }
  return candidates;
}

/** Keeps only the fields of each Workflow that are needed to find its log. */
async function listClusterRuns(options: LocationOptions, io: Io): Promise<RunMetadata[]> {
  const [{ ClusterRuns }, { customKinds: kinds }] = await Promise.all([
    import('../cluster/runs.ts'),
    import('../../core/api/crds/kinds.ts'),
  ]);
  const runs = ClusterRuns.connect(options, io);
  const listing = runs.objects(kinds.workflows).list({}, io.signal, ({ metadata, status }) => ({
    metadata: { ...metadata, annotations: undefined, managedFields: undefined },
    spec: undefined,
    status: status && { phase: status.phase, template: status.template },
  }));
  return (await runs.explainErrors(listing)).items.map((workflow) => ({
    stored: runs.toStoredRun(workflow),
    at: Date.parse(workflow.metadata.creationTimestamp),
    madeFrom: distinctIds([workflow.status?.template]),
  }));
}
