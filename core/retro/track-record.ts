import { byText } from '../catalog/catalog.ts';
import type { Run } from '../run/run.ts';
import { outcomesOf } from './outcome.ts';
import type { Showing } from './showing.ts';

/** How many of the latest runs make a track record. */
export const RECORD_RUNS = 50;

const MOST_A_RUN = 10;
const MOST_IN_RECORD = 24;
/** A larger set is no advice to a planner, and would make a status as large as a step's lists. */
const MOST_IDS = 8;
/** The share of a fingerprint's steps that must have succeeded undisputed. */
const WELL = 0.75;

/** What a run adds to the track record: nothing until it has ended, and then its most used sets of skills. */
export function showingsOf(run: Run): Showing[] | undefined {
  if (!run.finished) return undefined;
  const sets = outcomesOf(run).filter(
    ({ skills, mcpProviders }) => skills.length > 0 && skills.length + mcpProviders.length <= MOST_IDS,
  );
  const showings = summed(sets).sort((a, b) => b.steps - a.steps);
  return showings.length > 0 ? showings.slice(0, MOST_A_RUN) : undefined;
}

/** Those that did well, over the showings of several runs, best first. Nothing where none did. */
export function trackRecordOf(showings: readonly Showing[]): Showing[] | undefined {
  const well = summed(showings)
    .filter(({ steps, succeeded, disputed }) => succeeded - disputed >= WELL * steps)
    .sort((a, b) => merit(b) - merit(a));
  return well.length > 0 ? well.slice(0, MOST_IN_RECORD) : undefined;
}

/** The share of tries that went well, with one success and one failure added, so that 9 of 10 is above 1 of 1. */
function merit({ steps, succeeded, disputed, retries }: Showing): number {
  return (succeeded - disputed + 1) / (steps + retries + 2);
}

/** In the order of their fingerprints, so that the order of the runs changes nothing. */
function summed(showings: readonly Showing[]): Showing[] {
  const sums = new Map<string, Showing>();
  for (const { fingerprint, skills, mcpProviders, steps, succeeded, disputed, retries } of showings) {
    const sum = sums.get(fingerprint);
    sums.set(fingerprint, {
      fingerprint,
      skills,
      mcpProviders,
      steps: steps + (sum?.steps ?? 0),
      succeeded: succeeded + (sum?.succeeded ?? 0),
      disputed: disputed + (sum?.disputed ?? 0),
      retries: retries + (sum?.retries ?? 0),
    });
  }
  return [...sums.values()].sort((a, b) => byText(a.fingerprint, b.fingerprint));
}
