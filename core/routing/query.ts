import type { SearchIndex } from './search-index.ts';
import { GENERIC_WORDS, type Vocabulary } from './vocabulary.ts';
import { toPairTerm, toSearchTerm, type Word, type WordReader } from './words.ts';

/** A term that may stand for what the user typed, with a certainty from 0 to 1. */
export interface TermVariant {
  term: string;
  /** The display form, if the term differs from that of the typed word. */
  as?: string;
  certainty: number;
}

/** One word of the task, or two adjacent words. Only the best-scoring variant counts for a skill. */
export interface QueryPhrase {
  text: string;
  /** The terms of the words that it covers. */
  covers: string[];
  weight: number;
  variants: TermVariant[];
}

export interface SearchQuery {
  phrases: QueryPhrase[];
  /** How much each distinct term contributes to the task's meaning. */
  termWeights: Map<string, number>;
  /** The terms that could appear in any task. */
  generic: ReadonlySet<string>;
}

const CERTAINTY = { same: 0.95, alike: 0.55, implies: 0.65, compound: 0.9, typo: 0.7 };
const PAIR_WEIGHT = 0.4;
const GENERIC = { weight: 0.3, meaning: 0.15 };

type QueryParser = (task: string) => SearchQuery;

export function createQueryParser(index: SearchIndex, vocabulary: Vocabulary, readWords: WordReader): QueryParser {
  const related = indexVocabulary(vocabulary, readWords);
  const generic = new Set(readWords(GENERIC_WORDS).map(({ term }) => term));
  const isKnown = (term: string): boolean => index.hits(term).length > 0;

  const toWordPhrase = ({ text, term, share }: Word): QueryPhrase => {
    const variants = [{ term, certainty: 1 }, ...(related.get(term) ?? [])];
    const isUnknown = variants.length === 1 && !generic.has(term) && /^[a-z]{5,}$/.test(text) && !isKnown(term);
    if (isUnknown) variants.push(...splitCompound(text, isKnown), ...findTypoFixes(text, index));
    return { text, covers: [term], weight: share * (generic.has(term) ? GENERIC.weight : 1), variants };
  };
  const toPairPhrases = (first: Word, second: Word): QueryPhrase[] => {
    const pair = toPairTerm(first.term, second.term);
    const joined = first.text + second.text;
    // Two pieces of one long word each have the whole word as their text.
    const text = first.text === second.text ? first.text : `${first.text} ${second.text}`;
    const covers = [first.term, second.term];
    const compound = { term: toSearchTerm(joined), as: joined, certainty: CERTAINTY.compound };
    return [
      { text, covers, weight: PAIR_WEIGHT, variants: [{ term: pair, certainty: 1 }] },
      { text, covers, weight: 1, variants: [compound, ...(related.get(pair) ?? [])] },
    ];
  };

  return (task) => {
    const words = readWords(task);
    const distinct = new Map(words.map((word) => [word.term, word]));
    const pairs = new Map<string, [Word, Word]>();
    for (const [at, second] of words.entries()) {
      const first = words[at - 1];
      if (first) pairs.set(toPairTerm(first.term, second.term), [first, second]);
    }
    const pairPhrases = [...pairs.values()].flatMap((pair) => toPairPhrases(...pair));
    const weigh = ({ term, share }: Word): number => (generic.has(term) ? GENERIC.meaning : share);
    const termWeights = new Map(Array.from(distinct, ([term, word]) => [term, weigh(word)]));
    return { phrases: [...Array.from(distinct.values(), toWordPhrase), ...pairPhrases], termWeights, generic };
  };
}

/** Maps each term or term pair of the vocabulary to its variants. */
function indexVocabulary(vocabulary: Vocabulary, readWords: WordReader): Map<string, TermVariant[]> {
  const related = new Map<string, TermVariant[]>();
  const phrases = (list: string): { term: string; as: string }[] =>
    list.split(',').flatMap((phrase) => {
      const terms = readWords(phrase).map(({ term }) => term);
      return terms.length > 0 ? { as: phrase.trim(), term: terms.join(' ') } : [];
    });
  for (const kind of ['same', 'alike', 'implies'] as const) {
    for (const line of vocabulary[kind].split('\n')) {
      const [from = '', to = from] = line.split('>');
      const variants = phrases(to).map((phrase) => ({ ...phrase, certainty: CERTAINTY[kind] }));
      for (const { term } of phrases(from)) {
        related.set(term, [...(related.get(term) ?? []), ...variants.filter((variant) => variant.term !== term)]);
      }
    }
  }
  return related;
}

const SHORTEST_PART = 3;

/** Matches `healthcheck` to skills that write `health check`. */
function splitCompound(text: string, isKnown: (term: string) => boolean): TermVariant[] {
  const variants: TermVariant[] = [];
  for (let at = SHORTEST_PART; at <= text.length - SHORTEST_PART; at++) {
    const [first, second] = [text.slice(0, at), text.slice(at)];
    const term = toPairTerm(toSearchTerm(first), toSearchTerm(second));
    if (isKnown(term)) variants.push({ term, as: `${first} ${second}`, certainty: CERTAINTY.compound });
  }
  return variants;
}

/** Returns the indexed words that this could be a typo of. The first letter is rarely mistyped, so it must match. */
function findTypoFixes(text: string, index: SearchIndex): TermVariant[] {
  const swapped = Array.from(text.slice(2), (_, at) =>
    toSearchTerm(text.slice(0, at + 1) + text.charAt(at + 2) + text.charAt(at + 1) + text.slice(at + 3)),
  );
  // A short word is one edit away from too many others, such as bread and break.
  const forms = [text, toSearchTerm(text)].filter((form) => form.length >= 6);
  const edited = forms.flatMap((form) => index.near(form, form.length < 8 ? 1 : 2));
  return [...new Set([...swapped.flatMap((term) => index.near(term, 0)), ...edited])]
    .filter(({ term }) => term[0] === text[0] && term.length > 3)
    .map(({ term, text: as }) => ({ term, as, certainty: CERTAINTY.typo }));
}
