import type { SearchIndex } from './search-index.ts';
import { GENERIC_WORDS } from './vocabulary.ts';
import type { Vocabulary } from './vocabulary.ts';
import { pairTerm, termOf } from './words.ts';
import type { Word } from './words.ts';

/** A term that may stand for what the user typed, and how surely. */
export interface Reading {
  term: string;
  /** Words for people, where the term is not the typed word's own. */
  as?: string;
  certainty: number;
}

/** A word of the task, or two neighbours, with each way to read it. Only its best reading counts for a skill. */
export interface Clue {
  text: string;
  /** The terms of the words that it covers. */
  covers: string[];
  /** Its weight in ranking. */
  weight: number;
  readings: Reading[];
}

export interface Query {
  clues: Clue[];
  /** For each distinct term, how much of the task's meaning it carries. */
  meaning: Map<string, number>;
  /** The terms that fit any task. */
  generic: ReadonlySet<string>;
}

const CERTAINTY = { same: 0.95, alike: 0.55, implies: 0.65, compound: 0.9, typo: 0.7 };
const PAIR_WEIGHT = 0.4;
const GENERIC = { weight: 0.3, meaning: 0.15 };

export function createQueryReader(
  index: SearchIndex,
  vocabulary: Vocabulary,
  readWords: (text: string) => Word[],
): (task: string) => Query {
  const related = relate(vocabulary, readWords);
  const generic = new Set(readWords(GENERIC_WORDS).map(({ term }) => term));
  const isKnown = (term: string): boolean => index.hits(term).length > 0;

  const wordClue = ({ text, term, share }: Word): Clue => {
    const readings = [{ term, certainty: 1 }, ...(related.get(term) ?? [])];
    const isStrange = readings.length === 1 && !generic.has(term) && /^[a-z]{5,}$/.test(text) && !isKnown(term);
    if (isStrange) readings.push(...partsOf(text, isKnown), ...respellings(text, index));
    return { text, covers: [term], weight: share * (generic.has(term) ? GENERIC.weight : 1), readings };
  };
  const pairClues = (first: Word, second: Word): Clue[] => {
    const pair = pairTerm(first.term, second.term);
    const joined = first.text + second.text;
    const clue = {
      // Two pieces of one long word have its whole text each.
      text: first.text === second.text ? first.text : `${first.text} ${second.text}`,
      covers: [first.term, second.term],
    };
    const asOne = [{ term: termOf(joined), as: joined, certainty: CERTAINTY.compound }, ...(related.get(pair) ?? [])];
    return [
      { ...clue, weight: PAIR_WEIGHT, readings: [{ term: pair, certainty: 1 }] },
      { ...clue, weight: 1, readings: asOne },
    ];
  };

  return (task) => {
    const words = readWords(task);
    const distinct = new Map(words.map((word) => [word.term, word]));
    const pairs = new Map<string, [Word, Word]>();
    for (const [at, second] of words.entries()) {
      const first = words[at - 1];
      if (first) pairs.set(pairTerm(first.term, second.term), [first, second]);
    }
    return {
      clues: [...Array.from(distinct.values(), wordClue), ...[...pairs.values()].flatMap((pair) => pairClues(...pair))],
      meaning: new Map(
        Array.from(distinct, ([term, { share }]) => [term, generic.has(term) ? GENERIC.meaning : share]),
      ),
      generic,
    };
  };
}

/** For each term or pair of the vocabulary, the others that it may mean. */
function relate(vocabulary: Vocabulary, readWords: (text: string) => Word[]): Map<string, Reading[]> {
  const related = new Map<string, Reading[]>();
  const phrases = (list: string): { term: string; as: string }[] =>
    list
      .split(',')
      .map((phrase) => ({
        as: phrase.trim(),
        term: readWords(phrase)
          .map((word) => word.term)
          .join(' '),
      }))
      .filter(({ term }) => term !== '');
  for (const kind of ['same', 'alike', 'implies'] as const) {
    for (const line of vocabulary[kind].split('\n')) {
      const [from = '', to = from] = line.split('>');
      const readings = phrases(to).map((phrase) => ({ ...phrase, certainty: CERTAINTY[kind] }));
      for (const { term } of phrases(from)) {
        related.set(term, [...(related.get(term) ?? []), ...readings.filter((reading) => reading.term !== term)]);
      }
    }
  }
  return related;
}

const SHORTEST_PART = 3;

/** `healthcheck`, where skills write `health check`. */
function partsOf(text: string, isKnown: (term: string) => boolean): Reading[] {
  const readings: Reading[] = [];
  for (let at = SHORTEST_PART; at <= text.length - SHORTEST_PART; at++) {
    const [first, second] = [text.slice(0, at), text.slice(at)];
    const term = pairTerm(termOf(first), termOf(second));
    if (isKnown(term)) readings.push({ term, as: `${first} ${second}`, certainty: CERTAINTY.compound });
  }
  return readings;
}

/** The skills' own words that a slip of the fingers would turn into this one. People seldom miss the first letter. */
function respellings(text: string, index: SearchIndex): Reading[] {
  const swapped = Array.from(text.slice(2), (_, at) =>
    termOf(text.slice(0, at + 1) + text.charAt(at + 2) + text.charAt(at + 1) + text.slice(at + 3)),
  );
  // A short word is one edit from too many others: bread, break.
  const edited = [text, termOf(text)].flatMap((form) =>
    form.length < 6 ? [] : index.near(form, form.length < 8 ? 1 : 2),
  );
  return [...new Set([...swapped.flatMap((term) => index.near(term, 0)), ...edited])]
    .filter(({ term }) => term[0] === text[0] && term.length > 3)
    .map(({ term, text: as }) => ({ term, as, certainty: CERTAINTY.typo }));
}
