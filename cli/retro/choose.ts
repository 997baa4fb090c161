import { z } from 'zod';
import { decodeRecord } from '../../controller/store/record.ts';
import { didYouMean, InputError, messageOf } from '../../core/input/problem.ts';
import { distinct } from '../../core/learning/scores.ts';
import { durationMs } from '../../core/workflow/duration.ts';
import { runsAt } from '../runs/runs.ts';
import type { StoredRun, Surroundings, WhereOptions } from '../runs/runs.ts';

/** How many runs are read where nothing says which. */
const USUAL = 50;

export interface ChoiceOptions extends WhereOptions {
  last?: number;
  since?: string;
  template?: string;
}

export interface Choice {
  runs: StoredRun[];
  /** How many more would have fitted, but for their number. */
  older: number;
}

/** What is known of a run without its whole log. */
interface Candidate {
  stored: StoredRun;
  at: number;
  /** Its template's name and, on this machine, its workflow's. */
  madeFrom: string[];
}

/** The named runs, or else those that the options leave, newest first. `skip` is told of one that can't be judged. */
export async function chooseRuns(
  names: readonly string[],
  options: ChoiceOptions,
  world: Surroundings,
  skip: (run: string, why: string) => void,
): Promise<Choice> {
  if (names.length > 0) return { runs: await named(names, options, world), older: 0 };
  const { since, template, last = since === undefined ? USUAL : Infinity } = options;
  const from = since === undefined ? -Infinity : timeOf(since);
  const all = options.local ? await onThisMachine(world, skip) : await inNamespace(options, world);
  const known = distinct(all.flatMap(({ madeFrom }) => madeFrom));
  if (template !== undefined && !known.includes(template)) {
    throw InputError.at('--template', `no run was made from "${template}".${didYouMean(template, known)}`);
  }
  const fitting = all
    .filter(({ at, madeFrom }) => at >= from && (template === undefined || madeFrom.includes(template)))
    .sort((a, b) => b.at - a.at);
  return { runs: fitting.slice(0, last).map(({ stored }) => stored), older: Math.max(0, fitting.length - last) };
}

async function named(names: readonly string[], options: ChoiceOptions, world: Surroundings): Promise<StoredRun[]> {
  const flag = (['last', 'since', 'template'] as const).find((name) => options[name] !== undefined);
  if (flag) throw InputError.at(`--${flag}`, 'chooses runs, and so do their names. Give one or the other.');
  const runs = await runsAt(options, world);
  const found = new Map<string, StoredRun>();
  for (const name of names) {
    const stored = await runs.find(name);
    found.set(stored.name, stored);
  }
  return [...found.values()];
}

function timeOf(since: string): number {
  if (/^(\d+[mhdw])+$/.test(since)) return Date.now() - durationMs(since);
  if (z.union([z.iso.date(), z.iso.datetime({ offset: true })]).safeParse(since).success) return Date.parse(since);
  const forms = 'an age such as 90m, 12h, 7d or 2w, a day such as 2026-03-01, or a time such as 2026-03-01T09:00:00Z';
  throw InputError.at('--since', `"${since}" is no time. Give ${forms}.`);
}

/** Reads the first record of each. */
async function onThisMachine(world: Surroundings, skip: (run: string, why: string) => void): Promise<Candidate[]> {
  const { LocalRuns } = await import('../runs/local.ts');
  const candidates: Candidate[] = [];
  for (const stored of await new LocalRuns(world).all()) {
    world.signal.throwIfAborted();
    try {
      const record = await stored.store.read(1, world.signal);
      if (record === undefined) throw new Error('its log has no first record');
      const { at, entries } = await decodeRecord(record, 1, stored.store.blobs, world.signal);
      const template = entries.find((entry) => entry.kind === 'Started')?.policy?.template;
      candidates.push({ stored, at, madeFrom: distinct([template, stored.name.replace(/-[0-9a-f]{6}$/, '')]) });
    } catch (error) {
      skip(stored.name, messageOf(error));
    }
  }
  return candidates;
}

/** Of each Workflow it keeps only what finds its log. */
async function inNamespace(options: WhereOptions, world: Surroundings): Promise<Candidate[]> {
  const [{ ClusterRuns }, { kinds }] = await Promise.all([
    import('../runs/cluster.ts'),
    import('../../controller/kubernetes/objects.ts'),
  ]);
  const runs = ClusterRuns.connect(options, world);
  const listing = runs.objects(kinds.workflows).list({}, world.signal, ({ metadata, status }) => ({
    metadata: { ...metadata, annotations: undefined, managedFields: undefined },
    spec: undefined,
    status: status && { phase: status.phase, template: status.template },
  }));
  return (await runs.explained(listing)).items.map((workflow) => ({
    stored: runs.stored(workflow),
    at: Date.parse(workflow.metadata.creationTimestamp),
    madeFrom: distinct([workflow.status?.template]),
  }));
}
