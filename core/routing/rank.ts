import { atOnce } from '../slices.ts';
import type { Sliced } from '../slices.ts';
import { createJudge } from './judge.ts';
import type { Finding, Ranked } from './judge.ts';
import type { Profile } from './profile.ts';
import { createQueryReader } from './query.ts';
import type { Clue, Query } from './query.ts';
import { indexing } from './search-index.ts';
import type { SearchIndex } from './search-index.ts';
import { softwareVocabulary } from './vocabulary.ts';
import type { Vocabulary } from './vocabulary.ts';
import { createWordReader } from './words.ts';
import type { Word } from './words.ts';

/** A task says what it is about early on. What follows is usually pasted material. */
const TASK_CHARS = 4000;
/** Below 1, so that one word in many fields does not outweigh several words. */
const DAMPING = 0.8;

/** Ranks the profiles that share anything at all with a task, best first. Ties go by id. */
export type Ranker = (task: string) => Ranked[];

export function createRanker(profiles: readonly Profile[]): Ranker {
  return atOnce(buildingRanker(profiles));
}

export function* buildingRanker(
  profiles: readonly Profile[],
  vocabulary: Vocabulary = softwareVocabulary,
): Sliced<Ranker> {
  const readWords = createWordReader();
  const index = yield* indexing(profiles, readWords);
  const readQuery = createQueryReader(index, vocabulary, readWords);
  const keywords = new Map(profiles.map((profile) => [profile.id, profile.keywords]));

  return (wholeTask) => {
    const task = wholeTask.slice(0, TASK_CHARS);
    const query = readQuery(task);
    const findings = find(query, index);
    const against = findAgainst(query, index);
    const isHeld = keywordTest(task, readWords);
    const words = [...findings.values()].flat().filter(({ clue }) => clue.covers.length === 1);
    const judge = createJudge(query, new Set(words.flatMap(({ clue }) => clue.covers)), profiles.length);
    return Array.from(findings, ([id, found]) =>
      judge({
        id,
        findings: found.sort((a, b) => b.score - a.score),
        keyword: keywords.get(id)?.find(isHeld),
        against: against.get(id) ?? [],
      }),
    ).sort((a, b) => b.score - a.score || (a.id < b.id ? -1 : 1));
  };
}

/** A task holds a keyword where it has the same words in a row, in any inflection. */
function keywordTest(task: string, readWords: (text: string) => Word[]): (keyword: string) => boolean {
  const termsOf = (text: string): string[] => readWords(text).map(({ term }) => term);
  const terms = ` ${termsOf(task).join(' ')} `;
  return (keyword) => {
    const own = termsOf(keyword);
    // Of `publish v`, stop words leave one word, which is no longer the author's trigger.
    const isWhole = own.length > 1 || (own.length === 1 && !/\s/.test(keyword.trim()));
    if (isWhole) return terms.includes(` ${own.join(' ')} `);
    return own.length > 0 && task.toLowerCase().includes(keyword.toLowerCase());
  };
}

function append<T>(lists: Map<string, T[]>, key: string, item: T): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

function find(query: Query, index: SearchIndex): Map<string, Finding[]> {
  const findings = new Map<string, Finding[]>();
  for (const clue of query.clues) {
    const best = new Map<string, Finding>();
    // A synonym that the task also holds is counted once, as itself.
    const readings = clue.readings.filter(({ as, term }) => as === undefined || !query.meaning.has(term));
    for (const reading of readings) {
      for (const { id, field, score: bm25 } of index.hits(reading.term)) {
        const score = bm25 ** DAMPING * reading.certainty * clue.weight;
        if (score > (best.get(id)?.score ?? 0)) best.set(id, { clue, reading, field, score });
      }
    }
    for (const [id, finding] of best) append(findings, id, finding);
  }
  return findings;
}

/** Only what the user surely meant can count against a profile. */
function findAgainst(query: Query, index: SearchIndex): Map<string, Clue[]> {
  const against = new Map<string, Clue[]>();
  for (const clue of query.clues) {
    if (clue.covers.every((term) => query.generic.has(term))) continue;
    const sure = clue.readings.filter(({ certainty }) => certainty >= 0.9);
    for (const id of new Set(sure.flatMap(({ term }) => index.avoiding(term)))) append(against, id, clue);
  }
  return against;
}
