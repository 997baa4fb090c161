import MiniSearch from 'minisearch';
import type { SlicedWork } from '../slices.ts';
import type { SearchProfile } from './profile.ts';
import { termsWithPairs, type Word, type WordReader } from './words.ts';

/** The most significant first. `theme` holds the words that a body repeats often. */
export const searchFields = ['id', 'keywords', 'table', 'description', 'usage', 'theme', 'body'] as const;
export type SearchField = (typeof searchFields)[number];

/** The fields that state what a profile is about. */
export const SUBJECT_FIELDS: readonly SearchField[] = ['id', 'keywords', 'table', 'description'];

/** `boost` weighs a match in the ranking. `confidence` is how strongly it shows that the profile is about the word. */
export const FIELD_INFO: Record<SearchField, { boost: number; confidence: number; label: string }> = {
  id: { boost: 1, confidence: 1, label: 'its id' },
  keywords: { boost: 2, confidence: 1, label: 'its keywords' },
  table: { boost: 1.5, confidence: 1, label: "its library's routing table" },
  description: { boost: 2, confidence: 1, label: 'its description' },
  usage: { boost: 0.6, confidence: 0.7, label: 'its headings or uses' },
  theme: { boost: 0.2, confidence: 0.6, label: 'its body, often' },
  body: { boost: 1, confidence: 0.3, label: 'its body' },
};

const BOOST = Object.fromEntries(searchFields.map((field) => [field, FIELD_INFO[field].boost]));
const BM25 = { k: 1.5, b: 0.6, d: 0 };
const THEME_FROM_MENTIONS = 4;

interface SearchHit {
  id: string;
  score: number;
  /** The most significant field that has the term. */
  field: SearchField;
}

export interface SearchIndex {
  hits(term: string): readonly SearchHit[];
  /** Returns the ids of the profiles that say they are not for this term, unless it is also in their subject fields. */
  avoiding(term: string): string[];
  /** Returns the words in the subject fields that are within this edit distance of the term. */
  near(term: string, edits: number): Word[];
}

type Document = Record<SearchField | 'avoid', string[]> & { key: string };

/** Builds a BM25 index. It is queried one term at a time, so that the caller can weigh and explain each match. */
export function* buildSearchIndex(profiles: readonly SearchProfile[], readWords: WordReader): SlicedWork<SearchIndex> {
  const index = new MiniSearch<Document>({
    idField: 'key',
    fields: [...searchFields, 'avoid'],
    stringifyField: (terms: string[]) => terms.join('\n'),
    tokenize: (terms) => terms.split('\n'),
    processTerm: (term) => term,
    searchOptions: { bm25: BM25 },
  });
  const subjectWords = new Map<string, Word>();
  for (const profile of profiles) {
    const { id, keywords, table, description } = profile;
    index.add(toDocument(profile, readWords));
    for (const word of [id, keywords, table, description].flat().flatMap(readWords)) subjectWords.set(word.term, word);
    yield;
  }

  const idsWith = (term: string, among: readonly string[]): string[] =>
    index.search(term, { fields: [...among] }).map(({ id }) => String(id));
  return {
    hits: (term) =>
      index.search(term, { fields: [...searchFields], boost: BOOST }).map(({ id, score, match }) => {
        const found = Object.values(match).flat();
        return { id: String(id), score, field: searchFields.find((field) => found.includes(field)) ?? 'body' };
      }),
    avoiding(term) {
      const avoiders = idsWith(term, ['avoid']);
      const about = new Set(avoiders.length > 0 ? idsWith(term, SUBJECT_FIELDS) : []);
      return avoiders.filter((id) => !about.has(id));
    },
    near: (term, edits) =>
      index
        .search(term, { fields: [...SUBJECT_FIELDS], fuzzy: edits })
        .flatMap(({ terms }) => terms.flatMap((found) => subjectWords.get(found) ?? [])),
  };
}

function toDocument(profile: SearchProfile, readWords: WordReader): Document {
  const toTerms = (lines: readonly string[]): string[] => lines.flatMap((line) => termsWithPairs(readWords(line)));
  const body = readWords(profile.body.join('\n')).map(({ term }) => term);
  const mentions = new Map<string, number>();
  for (const term of body) mentions.set(term, (mentions.get(term) ?? 0) + 1);
  return {
    key: profile.id,
    id: toTerms([profile.id]),
    keywords: toTerms(profile.keywords),
    table: toTerms(profile.table),
    description: toTerms(profile.description),
    usage: toTerms(profile.usage),
    theme: [...mentions].filter(([, times]) => times >= THEME_FROM_MENTIONS).map(([term]) => term),
    body,
    avoid: toTerms(profile.avoid),
  };
}
