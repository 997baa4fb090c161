// Picks skills for a task by keyword search. `profile.ts` extracts each skill's text, `search-index.ts` indexes it,
// `query.ts` expands the task's words, and `rank.ts` scores the matches.
import { findUnmetGates, type Catalog, type Skill } from '../catalog/catalog.ts';
import type { Environment } from '../environment.ts';
import { runToCompletion, type SlicedWork } from '../slices.ts';
import { buildSearchProfile, createTableReader, type SearchProfile } from './profile.ts';
import { buildRankerInSlices, type PhraseMatch, type RankedProfile } from './rank.ts';
import { FIELD_INFO, searchFields, SUBJECT_FIELDS } from './search-index.ts';
import type { Vocabulary } from './vocabulary.ts';

export interface SkillMatch {
  id: string;
  /** Comparable only with other scores for the same task and catalog. */
  score: number;
  /** Explains which words of the task matched, and in which fields. */
  why: string;
}

/** Finds skills for a task without calling a model. The same catalog and task always give the same result. */
export interface SkillRouter {
  /** Returns the skills that fit, best first. Empty if none does. */
  route(task: string): SkillMatch[];
  /** Returns the few skills worth injecting: the best, and any close runner-up that covers another part of the task. */
  choose(task: string): SkillMatch[];
  /** Returns the `max` likeliest skills' ids, even if they don't fit. For lists that a model picks from. */
  shortlist(task: string, max: number): string[];
  /** Returns the ids of the skills whose subject the task touches at all. For checking a model's choice. */
  related(task: string): Set<string>;
}

const MAX_CHOSEN = 3;
/** These two are fractions of the best score. */
const MIN_LISTED_RATIO = 0.2;
const MIN_CHOSEN_RATIO = 0.5;

export function createSkillRouter(catalog: Catalog, among?: readonly Skill[], vocabulary?: Vocabulary): SkillRouter {
  return runToCompletion(buildRouterInSlices(catalog, among, vocabulary));
}

/** Indexes the bodies of `among` and their libraries' routing tables. */
export function* buildRouterInSlices(
  catalog: Catalog,
  among: readonly Skill[] = [...catalog.skills.values()],
  vocabulary?: Vocabulary,
): SlicedWork<SkillRouter> {
  const skills = among.filter(isRoutable);
  const readTablePhrases = createTableReader(catalog);
  const profiles: SearchProfile[] = [];
  for (const skill of skills) {
    profiles.push(buildSearchProfile(catalog, skill, readTablePhrases(skill)));
    yield;
  }
  const rank = yield* buildRankerInSlices(profiles, vocabulary);

  return {
    route: (task) => selectFitting(rank(task)).map(toMatch),
    choose: (task) => selectComplementary(selectFitting(rank(task))).map(toMatch),
    shortlist(task, max) {
      const ranked = rank(task);
      const likeliest = [...selectFitting(ranked), ...ranked, ...skills];
      return [...new Set(likeliest.map(({ id }) => id))].slice(0, max);
    },
    related: (task) => new Set(rank(task).flatMap(({ id, namesSubject }) => (namesSubject ? id : []))),
  };
}

/** Whether the router and the planner may offer the skill. A worker checks its required variables later. */
export function isRoutable(skill: Skill): boolean {
  return skill.modelInvocable && skill.gates.missingFiles.length === 0;
}

export interface RoutedSkill extends SkillMatch {
  /** Whether `skills: auto` would inject it. */
  chosen: boolean;
  /** Why the step would run without the skill, although the router picks it. */
  leftOut?: string;
  /** The gates that must be met for the skill to be injected. Set only if the workers' variables are unknown. */
  needs?: string[];
}

/** Returns the ranking, with what a run would do with each skill. `env` is the workers' environment, if known. */
export function predictRouting(catalog: Catalog, task: string, env: Environment | undefined): RoutedSkill[] {
  const router = createSkillRouter(catalog);
  const picked = new Set(router.choose(task).map(({ id }) => id));
  return router.route(task).map((match): RoutedSkill => {
    const skill = catalog.skills.get(match.id);
    if (!skill || !picked.has(match.id)) return { ...match, chosen: false };
    const missing = findUnmetGates(skill, env ?? {});
    if (missing.length === 0) return { ...match, chosen: true };
    if (!env) return { ...match, chosen: true, needs: missing };
    return { ...match, chosen: false, leftOut: `it is gated off, as it lacks ${missing.join(' and ')}` };
  });
}

/** If one skill fits, the task is within the catalog's domain, so skills with a similar score are listed too. */
function selectFitting(ranked: readonly RankedProfile[]): RankedProfile[] {
  const best = ranked.find(({ fits }) => fits);
  if (!best) return [];
  const minScore = best.score * MIN_LISTED_RATIO;
  const isTriggered = ({ fits, keyword }: RankedProfile): boolean => fits && keyword !== undefined;
  return ranked.filter((each) => isTriggered(each) || (each.namesSubject && each.score >= minScore));
}

function selectComplementary(listed: readonly RankedProfile[]): RankedProfile[] {
  const [best, ...others] = listed;
  if (!best) return [];
  const chosen = [best];
  const covered = new Set(listSubjectTerms(best));
  for (const other of others) {
    const subjects = listSubjectTerms(other);
    const isWanted = other.keyword !== undefined || other.score >= best.score * MIN_CHOSEN_RATIO;
    if (!other.fits || !isWanted || subjects.slice(0, 1).every((term) => covered.has(term))) continue;
    chosen.push(other);
    for (const term of subjects) covered.add(term);
  }
  return chosen.slice(0, MAX_CHOSEN);
}

/** Returns the task's terms that match the skill's subject fields, highest score first. */
function listSubjectTerms({ matches }: RankedProfile): string[] {
  return matches.filter(({ field }) => SUBJECT_FIELDS.includes(field)).flatMap(({ phrase }) => phrase.covers);
}

function toMatch(ranked: RankedProfile): SkillMatch {
  return { id: ranked.id, score: Number(ranked.score.toPrecision(4)), why: explainMatch(ranked) };
}

const WORDS_SHOWN = 6;

/** Returns text such as `"k8s" (as kubernetes) in its description; "ingress" in its body`. */
function explainMatch({ keyword, matches, against }: RankedProfile): string {
  const seen = new Set<string>();
  const distinct = matches.filter(({ phrase }) => {
    const isNew = phrase.covers.some((term) => !seen.has(term));
    for (const term of phrase.covers) seen.add(term);
    return isNew;
  });
  const shown = distinct.slice(0, WORDS_SHOWN);
  const reasons = searchFields.flatMap((field) => {
    const words = new Set(shown.filter((match) => match.field === field).map(quote));
    return words.size > 0 ? [`${[...words].join(', ')} in ${FIELD_INFO[field].label}`] : [];
  });
  if (keyword !== undefined) reasons.unshift(`the task holds its keyword "${keyword}"`);
  const avoided = [...new Set(against.map(({ text }) => `"${text}"`))].slice(0, WORDS_SHOWN);
  if (avoided.length > 0) reasons.push(`lowered, as it says it is not for ${avoided.join(', ')}`);
  return reasons.join('; ');
}

function quote({ phrase, variant }: PhraseMatch): string {
  return variant.as === undefined ? `"${phrase.text}"` : `"${phrase.text}" (as ${variant.as})`;
}
