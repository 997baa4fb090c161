import type { Catalog, Skill } from '../catalog/catalog.ts';
import { atOnce } from '../slices.ts';
import type { Sliced } from '../slices.ts';
import type { Ranked } from './judge.ts';
import { profileOf } from './profile.ts';
import type { Profile } from './profile.ts';
import { buildingRanker } from './rank.ts';
import { createTableReader } from './routing-table.ts';
import { SUBJECT_FIELDS } from './search-index.ts';
import type { Vocabulary } from './vocabulary.ts';
import { explain } from './why.ts';

export interface Match {
  id: string;
  /** Comparable only with other scores for the same task and catalog. */
  score: number;
  /** The task's words that were found, and where. */
  why: string;
}

/** Finds skills for a task, with no model call. The same catalog and task always give the same answer. */
export interface Router {
  /** Best first; empty where nothing fits. */
  route(task: string): Match[];
  /** The few that are worth injecting: the best, and any close one that covers another part of the task. */
  choose(task: string): Match[];
  /** The ids of the `max` likeliest skills, or of all where there are no more. For lists that a model picks from. */
  shortlist(task: string, max: number): string[];
  /** The ids of the skills whose subject the task touches at all. For checking a choice that a model made. */
  related(task: string): Set<string>;
}

const MOST_CHOSEN = 3;
/** Shares of the best score. */
const LISTED_FROM = 0.2;
const CHOSEN_FROM = 0.5;

/** Whether the router and the planner may offer it. Its variables are judged later, by a worker. */
export function isRoutable(skill: Skill): boolean {
  return skill.modelInvocable && skill.gates.missingFiles.length === 0;
}

export function createRouter(catalog: Catalog, among?: readonly Skill[], vocabulary?: Vocabulary): Router {
  return atOnce(buildingRouter(catalog, among, vocabulary));
}

/** Reads the bodies of `among`, and their libraries' routing tables. */
export function* buildingRouter(
  catalog: Catalog,
  among: readonly Skill[] = [...catalog.skills.values()],
  vocabulary?: Vocabulary,
): Sliced<Router> {
  const skills = among.filter(isRoutable);
  const tableFor = createTableReader(catalog);
  const profiles: Profile[] = [];
  for (const skill of skills) {
    profiles.push(profileOf(catalog, skill, tableFor(skill)));
    yield;
  }
  const rank = yield* buildingRanker(profiles, vocabulary);

  return {
    route: (task) => fitting(rank(task)).map(toMatch),
    choose: (task) => complementary(fitting(rank(task))).map(toMatch),
    shortlist(task, max) {
      const ranked = rank(task);
      const likeliest = [...fitting(ranked), ...ranked, ...skills];
      return [...new Set(likeliest.map(({ id }) => id))].slice(0, max);
    },
    related: (task) =>
      new Set(
        rank(task)
          .filter((found) => found.namesSubject)
          .map(({ id }) => id),
      ),
  };
}

/** Once one skill fits, the task is in the catalog's field, and the skills that score near it are listed too. */
function fitting(ranked: readonly Ranked[]): Ranked[] {
  const best = ranked.find(({ fits }) => fits);
  if (!best) return [];
  return ranked.filter(
    ({ score, namesSubject, keyword, fits }) =>
      (fits && keyword !== undefined) || (namesSubject && score >= best.score * LISTED_FROM),
  );
}

function complementary(listed: readonly Ranked[]): Ranked[] {
  const [best, ...others] = listed;
  if (!best) return [];
  const chosen = [best];
  const covered = new Set(subjectsOf(best));
  for (const other of others) {
    const subjects = subjectsOf(other);
    const isWanted = other.keyword !== undefined || other.score >= best.score * CHOSEN_FROM;
    if (!other.fits || !isWanted || subjects.slice(0, 1).every((term) => covered.has(term))) continue;
    chosen.push(other);
    for (const term of subjects) covered.add(term);
  }
  return chosen.slice(0, MOST_CHOSEN);
}

/** The task's terms that the skill is about, weightiest first. */
function subjectsOf({ findings }: Ranked): string[] {
  return findings.filter(({ field }) => SUBJECT_FIELDS.includes(field)).flatMap(({ clue }) => clue.covers);
}

function toMatch(ranked: Ranked): Match {
  return { id: ranked.id, score: Number(ranked.score.toPrecision(4)), why: explain(ranked) };
}
