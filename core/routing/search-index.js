import MiniSearch from 'minisearch';
import { termsWithPairs } from './words.ts';
/** The most telling first. `theme` holds the words that a body keeps coming back to. */
export const searchFields = ['id', 'keywords', 'table', 'description', 'usage', 'theme', 'body'];
/** The fields that say what a profile is about. */
export const SUBJECT_FIELDS = ['id', 'keywords', 'table', 'description'];
const BOOST = {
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
/** BM25 over each field. It is asked one term at a time, so that the caller can weigh each and tell why. */
export function* buildSearchIndex(profiles, readWords) {
    const index = new MiniSearch({
        idField: 'key',
        fields: [...searchFields, 'avoid'],
        stringifyField: (terms) => terms.join('\n'),
        tokenize: (terms) => terms.split('\n'),
        processTerm: (term) => term,
        searchOptions: { bm25: BM25 },
    });
    const subjectWords = new Map();
    for (const profile of profiles) {
        const { id, keywords, table, description } = profile;
        index.add(toDocument(profile, readWords));
        for (const word of [id, keywords, table, description].flat().flatMap(readWords))
            subjectWords.set(word.term, word);
        yield;
    }
    const idsWith = (term, among) => index.search(term, { fields: [...among] }).map(({ id }) => String(id));
    const search = (term) => index.search(term, { fields: [...searchFields], boost: BOOST }).map(({ id, score, match }) => {
        const found = Object.values(match).flat();
        return { id: String(id), score, field: searchFields.find((field) => found.includes(field)) ?? 'body' };
    });
    return {
        hits: search,
        avoiding(term) {
            const avoiders = idsWith(term, ['avoid']);
            const about = new Set(avoiders.length > 0 ? idsWith(term, SUBJECT_FIELDS) : []);
            return avoiders.filter((id) => !about.has(id));
        },
        near: (term, edits) => index
            .search(term, { fields: [...SUBJECT_FIELDS], fuzzy: edits })
            .flatMap(({ terms }) => terms.flatMap((found) => subjectWords.get(found) ?? [])),
    };
}
function toDocument(profile, readWords) {
    const toTerms = (lines) => lines.flatMap((line) => termsWithPairs(readWords(line)));
    const body = readWords(profile.body.join('\n')).map(({ term }) => term);
    const mentions = new Map();
    for (const term of body)
        mentions.set(term, (mentions.get(term) ?? 0) + 1);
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
