import type { Profile } from './profile.ts';
import { createQueryReader } from './query.ts';
import type { Clue, Query, Reading } from './query.ts';
import { createSearchIndex } from './search-index.ts';
import type { Field, SearchIndex } from './search-index.ts';
import { softwareVocabulary } from './vocabulary.ts';
import type { Vocabulary } from './vocabulary.ts';
import { createWordReader } from './words.ts';

/** A clue, as found in one profile. */
export interface Finding {
  clue: Clue;
  reading: Reading;
  field: Field;
  score: number;
}

/** A profile that shares anything at all with the task. */
export interface Ranked {
  id: string;
  score: number;
  /** Whether it accounts for enough of the task to be chosen. */
  fits: boolean;
  /** Whether a telling word of the task stands in more than its body. */
  namesSubject: boolean;
  /** The first of its own keywords that the task holds. */
  keyword?: string;
  /** Weightiest first. */
  findings: Finding[];
  /** What the task holds and the profile says it is not for. */
  against: Clue[];
}

/** How far a word in each field shows that the profile is about that word. */
const PROOF: Record<Field, number> = { id: 1, keywords: 1, table: 1, description: 1, usage: 0.7, body: 0.45 };
/** What is left of a score for each word of the task that the profile says it is not for. */
const LEFT_WHEN_AVOIDED = 0.7;

/** Ranks profiles for a task, best first. Ties go by id, so the order of the profiles never matters. */
export function createRanker(
  profiles: readonly Profile[],
  vocabulary: Vocabulary = softwareVocabulary,
): (task: string) => Ranked[] {
  const readWords = createWordReader();
  const index = createSearchIndex(profiles, readWords);
  const readQuery = createQueryReader(index, vocabulary, readWords);
  const keywords = new Map(profiles.map((profile) => [profile.id, profile.keywords]));

  return (task) => {
    const query = readQuery(task);
    const against = findAgainst(query, index);
    const [typed, terms] = [task.toLowerCase(), ` ${query.terms.join(' ')} `];
    const isHeld = (keyword: string): boolean => {
      const own = readWords(keyword).map(({ term }) => term);
      const isWhole = own.length > 1 || !/\s/.test(keyword.trim());
      // Stop words can leave one word of a phrase, which is then no longer the author's trigger.
      return isWhole ? own.length > 0 && terms.includes(` ${own.join(' ')} `) : typed.includes(keyword.toLowerCase());
    };
    return Array.from(find(query, index), ([id, findings]) =>
      judge(query, { id, findings, keyword: keywords.get(id)?.find(isHeld), against: against.get(id) ?? [] }),
    ).sort((a, b) => b.score - a.score || (a.id < b.id ? -1 : 1));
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
    for (const reading of clue.readings) {
      // A word that the task also holds is counted once, as itself.
      if (reading.as !== undefined && query.meaning.has(reading.term)) continue;
      for (const { id, field, score: raw } of index.hits(reading.term)) {
        const score = raw ** 1 * reading.certainty * clue.weight;
        if (score > (best.get(id)?.score ?? 0)) best.set(id, { clue, reading, field, score });
      }
    }
    for (const [id, finding] of best) append(findings, id, finding);
  }
  return findings;
}

function findAgainst(query: Query, index: SearchIndex): Map<string, Clue[]> {
  const against = new Map<string, Clue[]>();
  for (const clue of query.clues) {
    const sure = clue.readings.filter(({ certainty }) => certainty >= 0.9);
    const avoiders = new Set(sure.flatMap(({ term }) => index.avoiding(term).map(({ id }) => id)));
    for (const id of avoiders) append(against, id, clue);
  }
  return against;
}

const sum = (numbers: Iterable<number>): number => [...numbers].reduce((total, number) => total + number, 0);

/**
 * Scores depend on the catalog's size, so fit is judged apart from them: by how much of the task's meaning
 * the profile accounts for. That holds for three skills as for three thousand.
 */
function judge(query: Query, found: Omit<Ranked, 'score' | 'fits' | 'namesSubject'>): Ranked {
  const weigh = (term: string): number => query.meaning.get(term) ?? 0;
  const proofs = new Map<string, number>();
  for (const { clue, reading, field } of found.findings) {
    for (const term of clue.covers) proofs.set(term, Math.max(proofs.get(term) ?? 0, PROOF[field] * reading.certainty));
  }
  const whole = sum(query.meaning.values());
  const proven = sum(Array.from(proofs, ([term, proof]) => proof * weigh(term)));
  const avoided = sum(Array.from(new Set(found.against.flatMap(({ covers }) => covers)), weigh));
  // A long task has many words beside its subject, so the share that is asked for falls as it grows.
  const needed = Math.max(0.6, 0.75 * whole ** 0.6);
  const namesSubject = found.findings.some(
    ({ clue, field }) => field !== 'body' && clue.covers.some((term) => weigh(term) > 0.2),
  );
  const refusal = LEFT_WHEN_AVOIDED ** (avoided * Math.min(1, 6 / whole));
  const triggered = found.keyword !== undefined;
  return {
    ...found,
    namesSubject,
    findings: found.findings.toSorted((a, b) => b.score - a.score),
    score: sum(found.findings.map(({ score }) => score)) * (proven / whole) ** 0.5 * refusal * (triggered ? 1.5 : 1),
    fits: triggered ? avoided < proven : namesSubject && proven - avoided / 2 >= needed,
  };
}
