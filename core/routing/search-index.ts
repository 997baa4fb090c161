import MiniSearch from 'minisearch';
import type { Sliced } from '../slices.ts';
import type { Profile } from './profile.ts';
import { termsWithPairs } from './words.ts';
import type { Word } from './words.ts';

/** The most telling first. `theme` holds the words that a body keeps coming back to. */
export const fields = ['id', 'keywords', 'table', 'description', 'usage', 'theme', 'body'] as const;
export type Field = (typeof fields)[number];

/** The fields that say what a profile is about. */
export const SUBJECT_FIELDS: readonly Field[] = ['id', 'keywords', 'table', 'description'];

const BOOST: Record<Field, number> = {
  id: 1,
  keywords: 2,
  table: 1.5,
  description: 2,
  usage: 0.6,
  theme: 0.2,
  body: 1,
};
const BM25 = { k: 1.5, b: 0.6, d: 0 };
const THEME_FROM_MENTIONS = 4;

/** One term in one profile. */
export interface Hit {
  id: string;
  score: number;
  /** The most telling field that holds it. */
  field: Field;
}

export interface SearchIndex {
  hits(term: string): readonly Hit[];
  /** The ids of the profiles that say they are not for this term, and do not also name it as their subject. */
  avoiding(term: string): string[];
  /** The words of the subject fields whose terms are at most this many edits from this one. */
  near(term: string, edits: number): Word[];
}

type Document = Record<Field | 'avoid', string[]> & { key: string };

/** BM25 over each field. It is asked one term at a time, so that the caller can weigh each and tell why. */
export function* indexing(profiles: readonly Profile[], readWords: (text: string) => Word[]): Sliced<SearchIndex> {
  const index = new MiniSearch<Document>({
    idField: 'key',
    fields: [...fields, 'avoid'],
    stringifyField: (terms: string[]) => terms.join('\n'),
    tokenize: (terms) => terms.split('\n'),
    processTerm: (term) => term,
    searchOptions: { bm25: BM25 },
  });
  const subjectWords = new Map<string, Word>();
  for (const profile of profiles) {
    const { id, keywords, table, description } = profile;
    index.add(documentOf(profile, readWords));
    for (const word of [id, keywords, table, description].flat().flatMap(readWords)) subjectWords.set(word.term, word);
    yield;
  }

  const idsWith = (term: string, among: readonly string[]): string[] =>
    index.search(term, { fields: [...among] }).map(({ id }) => String(id));
  const search = (term: string): Hit[] =>
    index.search(term, { fields: [...fields], boost: BOOST }).map(({ id, score, match }) => {
      const found = Object.values(match).flat();
      return { id: String(id), score, field: fields.find((field) => found.includes(field)) ?? 'body' };
    });

  return {
    hits: search,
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

function documentOf(profile: Profile, readWords: (text: string) => Word[]): Document {
  const termsOf = (lines: readonly string[]): string[] => lines.flatMap((line) => termsWithPairs(readWords(line)));
  const body = readWords(profile.body.join('\n')).map(({ term }) => term);
  const mentions = new Map<string, number>();
  for (const term of body) mentions.set(term, (mentions.get(term) ?? 0) + 1);
  return {
    key: profile.id,
    id: termsOf([profile.id]),
    keywords: termsOf(profile.keywords),
    table: termsOf(profile.table),
    description: termsOf(profile.description),
    usage: termsOf(profile.usage),
    theme: [...mentions].filter(([, times]) => times >= THEME_FROM_MENTIONS).map(([term]) => term),
    body,
    avoid: termsOf(profile.avoid),
  };
}
