import { findUnmetGates } from '../catalog/catalog.ts';
import { runToCompletion } from '../slices.ts';
import { buildSearchProfile, createTableReader } from './profile.ts';
import { buildRankerInSlices } from './rank.ts';
import { searchFields, SUBJECT_FIELDS } from './search-index.ts';
const MAX_CHOSEN = 3;
/** Shares of the best score. */
const MIN_LISTED_RATIO = 0.2;
const MIN_CHOSEN_RATIO = 0.5;
/** Whether the router and the planner may offer it. Its variables are judged later, by a worker. */
export function isRoutable(skill) {
    return skill.modelInvocable && skill.gates.missingFiles.length === 0;
}
export function createSkillRouter(catalog, among, vocabulary) {
    return runToCompletion(buildRouterInSlices(catalog, among, vocabulary));
}
/** Reads the bodies of `among`, and their libraries' routing tables. */
export function* buildRouterInSlices(catalog, among = [...catalog.skills.values()], vocabulary) {
    const skills = among.filter(isRoutable);
    const readTablePhrases = createTableReader(catalog);
    const profiles = [];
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
        related: (task) => new Set(rank(task)
            .filter((found) => found.namesSubject)
            .map(({ id }) => id)),
    };
}
/** Once one skill fits, the task is in the catalog's field, and the skills that score near it are listed too. */
function selectFitting(ranked) {
    const best = ranked.find(({ fits }) => fits);
    if (!best)
        return [];
    return ranked.filter(({ score, namesSubject, keyword, fits }) => (fits && keyword !== undefined) || (namesSubject && score >= best.score * MIN_LISTED_RATIO));
}
function selectComplementary(listed) {
    const [best, ...others] = listed;
    if (!best)
        return [];
    const chosen = [best];
    const covered = new Set(listSubjectTerms(best));
    for (const other of others) {
        const subjects = listSubjectTerms(other);
        const isWanted = other.keyword !== undefined || other.score >= best.score * MIN_CHOSEN_RATIO;
        if (!other.fits || !isWanted || subjects.slice(0, 1).every((term) => covered.has(term)))
            continue;
        chosen.push(other);
        for (const term of subjects)
            covered.add(term);
    }
    return chosen.slice(0, MAX_CHOSEN);
}
/** The task's terms that the skill is about, weightiest first. */
function listSubjectTerms({ matches: findings }) {
    return findings.filter(({ field }) => SUBJECT_FIELDS.includes(field)).flatMap(({ phrase: clue }) => clue.covers);
}
function toMatch(ranked) {
    return { id: ranked.id, score: Number(ranked.score.toPrecision(4)), why: explainMatch(ranked) };
}
const FIELD_LABELS = {
    id: 'its id',
    keywords: 'its keywords',
    table: "its library's routing table",
    description: 'its description',
    usage: 'its headings or uses',
    theme: 'its body, often',
    body: 'its body',
};
const WORDS_SHOWN = 6;
/** `"k8s" (as kubernetes) in its description; "ingress" in its body` */
function explainMatch({ keyword, matches: findings, against }) {
    const seen = new Set();
    const distinct = findings.filter(({ phrase: clue }) => {
        const isNew = clue.covers.some((term) => !seen.has(term));
        for (const term of clue.covers)
            seen.add(term);
        return isNew;
    });
    const shown = distinct.slice(0, WORDS_SHOWN);
    const reasons = searchFields.flatMap((field) => {
        const words = new Set(shown.filter((match) => match.field === field).map(quote));
        return words.size > 0 ? [`${[...words].join(', ')} in ${FIELD_LABELS[field]}`] : [];
    });
    if (keyword !== undefined)
        reasons.unshift(`the task holds its keyword "${keyword}"`);
    const avoided = [...new Set(against.map(({ text }) => `"${text}"`))].slice(0, WORDS_SHOWN);
    if (avoided.length > 0)
        reasons.push(`lowered, as it says it is not for ${avoided.join(', ')}`);
    return reasons.join('; ');
}
function quote({ phrase: clue, variant: reading }) {
    return reading.as === undefined ? `"${clue.text}"` : `"${clue.text}" (as ${reading.as})`;
}
/** The router's ranking, with what a run would do with each skill. `env` is the workers', where that is known. */
export function predictRouting(catalog, task, env) {
    const router = createSkillRouter(catalog);
    const picked = new Set(router.choose(task).map(({ id }) => id));
    return router.route(task).map((match) => {
        const skill = catalog.skills.get(match.id);
        if (!skill || !picked.has(match.id))
            return { ...match, chosen: false };
        const missing = findUnmetGates(skill, env ?? {});
        if (missing.length === 0)
            return { ...match, chosen: true };
        if (!env)
            return { ...match, chosen: true, needs: missing };
        return { ...match, chosen: false, leftOut: `it is gated off, as it lacks ${missing.join(' and ')}` };
    });
}
