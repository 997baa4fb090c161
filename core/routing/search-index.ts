import MiniSearch from 'minisearch';
import type { Profile } from './profile.ts';
import { termsWithPairs } from './words.ts';
import type { Word } from './words.ts';

/** In the order in which a reason names them. */
export const fields = ['id', 'keywords', 'table', 'description', 'usage', 'body'] as const;
export type Field = (typeof fields)[number];

const BOOST: Record<Field, number> = { id: 1, keywords: 1.5, table: 1, description: 1.2, usage: 0.6, body: 1 };
const BM25 = { k: 1.5, b: 0.6, d: 0 };

/** One term in one profile. */
export interface Hit {
  id: string;
  score: number;
  /** The most telling field that holds it. */
  field: Field;
}

export interface SearchIndex {
  hits(term: string): Hit[];
  /** The profiles that say they are not for this term, and do not also name it as their subject. */
  avoiding(term: string): Omit<Hit, 'field'>[];
  /** The terms of ids, keywords and descriptions that are at most this many edits away. */
  near(term: string, edits: number): string[];
}

const SUBJECT: Field[] = ['id', 'keywords', 'table', 'description'];

/** BM25 over each field. It is asked one term at a time, so that the caller can weigh each and tell why. */
export function createSearchIndex(profiles: readonly Profile[], readWords: (text: string) => Word[]): SearchIndex {
  const termsOf = (profile: Profile, field: Field | 'avoid'): string[] => {
    if (field === 'body') return readWords(profile.body.join('\n')).map(({ term }) => term);
    return [profile[field]].flat().flatMap((line) => termsWithPairs(readWords(line)));
  };
  const index = new MiniSearch<Profile>({
    idField: 'key',
    fields: [...fields, 'avoid'],
    extractField: (profile, field) => (field === 'key' ? profile.id : termsOf(profile, field as Field).join('\n')),
    tokenize: (terms) => terms.split('\n'),
    processTerm: (term) => term,
    searchOptions: { bm25: BM25 },
  });
  index.addAll(profiles);

  const hits = (term: string): Hit[] =>
    index.search(term, { fields: [...fields], boost: BOOST }).map(({ id, score, match }) => {
      const found = Object.values(match).flat();
      return { id: String(id), score, field: fields.find((field) => found.includes(field)) ?? 'body' };
    });
  return {
    hits,
    avoiding(term) {
      const avoiders = index.search(term, { fields: ['avoid'] });
      if (avoiders.length === 0) return [];
      const about = new Set(index.search(term, { fields: SUBJECT }).map(({ id }) => String(id)));
      return avoiders.map(({ id, score }) => ({ id: String(id), score })).filter(({ id }) => !about.has(id));
    },
    near: (term, edits) => [
      ...new Set(index.search(term, { fields: SUBJECT, fuzzy: edits }).flatMap(({ terms }) => terms)),
    ],
  };
}
