import { getOrCreate, sumBy } from '../collections.ts';
import { runToCompletion, type SlicedWork } from '../slices.ts';
import type { SearchProfile } from './profile.ts';
import { createQueryParser, type QueryPhrase, type SearchQuery, type TermVariant } from './query.ts';
import { buildSearchIndex, FIELD_INFO, type SearchField, type SearchIndex } from './search-index.ts';
import { softwareVocabulary, type Vocabulary } from './vocabulary.ts';
import { createWordReader, type WordReader } from './words.ts';

export interface PhraseMatch {
  phrase: QueryPhrase;
  variant: TermVariant;
  field: SearchField;
  score: number;
}

interface ProfileMatches {
  id: string;
  /** Highest score first. */
  matches: PhraseMatch[];
  /** The first of the profile's keywords that the task contains. */
  keyword?: string;
  /** The phrases of the task that the profile says it is not for. */
  against: QueryPhrase[];
}

export interface RankedProfile extends ProfileMatches {
  score: number;
  /** Whether the profile covers enough of the task to be chosen. */
  fits: boolean;
  /** Whether a non-generic word of the task is more than a passing mention in the profile. */
  namesSubject: boolean;
}

/** Ranks the profiles that match a task at all, best first. Ties are ordered by id. */
type Ranker = (task: string) => RankedProfile[];

/** A task states its topic early. The rest is usually pasted material. */
const TASK_CHARS = 4000;
/** An exponent below 1, so that one word in many fields does not outweigh several words. */
const DAMPING = 0.8;

export function createRanker(profiles: readonly SearchProfile[]): Ranker {
  return runToCompletion(buildRankerInSlices(profiles));
}

export function* buildRankerInSlices(profiles: readonly SearchProfile[], vocabulary?: Vocabulary): SlicedWork<Ranker> {
  const readWords = createWordReader();
  const index = yield* buildSearchIndex(profiles, readWords);
  const parseQuery = createQueryParser(index, vocabulary ?? softwareVocabulary, readWords);
  const keywords = new Map(profiles.map((profile) => [profile.id, profile.keywords]));

  return (wholeTask) => {
    const task = wholeTask.slice(0, TASK_CHARS);
    const query = parseQuery(task);
    const matches = findMatches(query, index);
    const against = findAgainst(query, index);
    const matchesTask = createKeywordMatcher(task, readWords);
    const words = [...matches.values()].flat().filter(({ phrase }) => phrase.covers.length === 1);
    const scoreProfile = createScorer(query, new Set(words.flatMap(({ phrase }) => phrase.covers)), profiles.length);
    return Array.from(matches, ([id, found]) => {
      found.sort((a, b) => b.score - a.score);
      const keyword = keywords.get(id)?.find(matchesTask);
      return scoreProfile({ id, matches: found, keyword, against: against.get(id) ?? [] });
    }).sort((a, b) => b.score - a.score || (a.id < b.id ? -1 : 1));
  };
}

/** A task matches a keyword if it has the same words in sequence, in any inflection. */
function createKeywordMatcher(task: string, readWords: WordReader): (keyword: string) => boolean {
  const toTerms = (text: string): string[] => readWords(text).map(({ term }) => term);
  const terms = ` ${toTerms(task).join(' ')} `;
  return (keyword) => {
    const own = toTerms(keyword);
    // Removing stop words reduces `publish v` to one word, which is no longer the author's trigger.
    const isWhole = own.length > 1 || (own.length === 1 && !/\s/.test(keyword.trim()));
    if (isWhole) return terms.includes(` ${own.join(' ')} `);
    return own.length > 0 && task.toLowerCase().includes(keyword.toLowerCase());
  };
}

function findMatches(query: SearchQuery, index: SearchIndex): Map<string, PhraseMatch[]> {
  const matches = new Map<string, PhraseMatch[]>();
  for (const phrase of query.phrases) {
    const best = new Map<string, PhraseMatch>();
    // Skip a synonym that the task also contains, so that it is counted only once.
    const variants = phrase.variants.filter(({ as, term }) => as === undefined || !query.termWeights.has(term));
    for (const variant of variants) {
      for (const { id, field, score: bm25 } of index.hits(variant.term)) {
        const score = bm25 ** DAMPING * variant.certainty * phrase.weight;
        if (score > (best.get(id)?.score ?? 0)) best.set(id, { phrase, variant, field, score });
      }
    }
    for (const [id, match] of best) getOrCreate(matches, id, () => []).push(match);
  }
  return matches;
}

/** Only near-certain variants can count against a profile. */
function findAgainst(query: SearchQuery, index: SearchIndex): Map<string, QueryPhrase[]> {
  const against = new Map<string, QueryPhrase[]>();
  for (const phrase of query.phrases) {
    if (phrase.covers.every((term) => query.generic.has(term))) continue;
    const sure = phrase.variants.filter(({ certainty }) => certainty >= 0.9);
    const ids = new Set(sure.flatMap(({ term }) => index.avoiding(term)));
    for (const id of ids) getOrCreate(against, id, () => []).push(phrase);
  }
  return against;
}

/** A word that only other profiles have still shows that the task is within the catalog's domain. */
const CONFIDENCE_ELSEWHERE = 0.25;
/** Any long text gathers many weak matches, so together they count as one word at most. */
const WEAK_CONFIDENCE = 0.5;
/** A synonym ranks well below the word itself, but is almost as good a sign that the task is on topic. */
const CERTAINTY_EXPONENT = 0.35;
/** The score is multiplied by this for each word of a short task that the profile says it is not for. */
const AVOID_PENALTY = 0.6;
const SHORT_TASK_WORDS = 6;
const KEYWORD_BOOST = 1.5;

/**
 * BM25 scores grow with the catalog, so no fixed threshold can tell that nothing fits. Fit is instead measured by how
 * many of the task's words a profile covers. `known` has the task's terms that occur in any of `count` profiles.
 */
function createScorer(query: SearchQuery, known: Set<string>, count: number): (found: ProfileMatches) => RankedProfile {
  const weigh = (term: string): number => query.termWeights.get(term) ?? 0;
  const totalWeight = sumBy(query.termWeights.keys(), weigh);
  // With more profiles, a chance match is more likely. This is 0 for three profiles, and 1 for 180 or more.
  const crowding = Math.min(1, Math.max(0, Math.log(count / 3) / Math.log(60)));
  // A long task has many words besides its subject, so the required fraction falls as the task grows.
  const needed = Math.min(0.8 * totalWeight, (0.48 + 0.47 * Math.sqrt(crowding)) * Math.sqrt(totalWeight));

  return (found) => {
    const confidences = new Map(Array.from(known, (term) => [term, CONFIDENCE_ELSEWHERE]));
    for (const { phrase, variant, field } of found.matches) {
      const confidence = FIELD_INFO[field].confidence * variant.certainty ** CERTAINTY_EXPONENT;
      for (const term of phrase.covers) confidences.set(term, Math.max(confidences.get(term) ?? 0, confidence));
    }
    const covered = sumBy(confidences, ([term, confidence]) => confidence * weigh(term));
    const weak = sumBy(confidences, ([term, value]) => (value <= WEAK_CONFIDENCE ? value * weigh(term) : 0));
    const firm = covered - weak + Math.min(weak, crowding);
    const avoided = sumBy(new Set(found.against.flatMap(({ covers }) => covers)), weigh);
    const namesSubject = found.matches.some(
      ({ phrase, field }) => field !== 'body' && phrase.covers.some((term) => !query.generic.has(term)),
    );
    const isTriggered = found.keyword !== undefined;
    const penalty = AVOID_PENALTY ** (avoided * Math.min(1, SHORT_TASK_WORDS / totalWeight));
    const relevance = sumBy(found.matches, ({ score }) => score) * (covered / totalWeight);
    const fits = isTriggered ? avoided <= covered : namesSubject && firm - avoided / 2 >= needed;
    return { ...found, namesSubject, score: relevance * penalty * (isTriggered ? KEYWORD_BOOST : 1), fits };
  };
}
