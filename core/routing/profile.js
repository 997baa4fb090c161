import { readCatalogText } from '../catalog/catalog.ts';
/** A body says what it is about early on. Reading no further keeps a huge one from slowing every route. */
const BODY_CHARS = 20000;
const HEADING = /^(#{1,6})\s+(.*)/;
const LABEL = /^\*\*([^*]{1,80})\*\*:?\s*$|^([A-Z][^.:|]{1,60}):\s*$/;
const FENCE = /^\s*(?:```|~~~)/;
const AVOID_TITLE = /\b(?:when not to|(?:do not|don't|never) use (?:this|it|when|for|if)|not for\b|out of scope|non-goals)/i;
const USAGE_TITLE = /\b(?:when to (?:use|apply)|use (?:this skill |it )?when|use cases|triggers?|intent|goal|purpose)\b/i;
const AVOID_CLAUSE = /(?:\b(?:do not|don't|never) (?:use|trigger|attach|invoke)\b|\bnot (?:intended |meant |suitable )?for\b)(.*?)(?:[.;](?:\s|$)|$)/gim;
/** What follows names the skill to use in its place, which says nothing about the task. */
const REDIRECTION = /(?:→|->|=>|[—:;,(] ?(?:use|see|prefer)\b).*/;
export function buildSearchProfile(catalog, skill, table) {
    const sections = readSections(readCatalogText(catalog, skill.body).slice(0, BODY_CHARS));
    const about = [skill.description, skill.summary, skill.capabilities, skill.goodFor, skill.plannerHint].join('\n');
    const exclusions = Array.from(about.matchAll(AVOID_CLAUSE), ([, clause = '']) => clause);
    return {
        id: skill.id,
        keywords: skill.keywords,
        table,
        description: about.replaceAll(AVOID_CLAUSE, '\n').split(/\n|[.,;] /),
        usage: sections.usage,
        body: sections.body,
        avoid: [...exclusions, ...sections.avoid].map((line) => line.replace(REDIRECTION, '')),
    };
}
function readSections(markdown) {
    const lines = { usage: [], body: [], avoid: [] };
    let open = { section: 'body', depth: 0 };
    let inCode = false;
    for (const line of markdown.split('\n')) {
        if (FENCE.test(line))
            inCode = !inCode;
        const title = inCode ? undefined : parseTitle(line);
        if (!title) {
            lines[open.section].push(line);
            continue;
        }
        const section = AVOID_TITLE.test(title.text) ? 'avoid' : USAGE_TITLE.test(title.text) ? 'usage' : 'body';
        if (section !== 'body' || open.section === 'body' || title.depth <= open.depth)
            open = { section, depth: title.depth };
        if (section === 'body')
            lines[open.section === 'body' && title.depth < LABEL_DEPTH ? 'usage' : open.section].push(title.text);
    }
    return lines;
}
/** A line in bold, or one that ends in a colon, starts a section below every heading. */
const LABEL_DEPTH = 7;
function parseTitle(line) {
    const [, marks, heading] = HEADING.exec(line) ?? [];
    if (marks)
        return { text: heading ?? '', depth: marks.length };
    const [, bold, plain] = LABEL.exec(line) ?? [];
    const text = bold ?? plain;
    return text === undefined ? undefined : { text, depth: LABEL_DEPTH };
}
/** The routing table of the skill's library, where it has one. */
function findRoutingTable(catalog, skill) {
    if (skill.sharedFolder === undefined)
        return undefined;
    return catalog.libraries.get(skill.library)?.get(`${skill.sharedFolder}/core/skill-routing.md`);
}
/** Gives the phrases that a skill's own library sends to it. Each table is read once. */
export function createTableReader(catalog) {
    const tables = new Map();
    return (skill) => {
        const file = findRoutingTable(catalog, skill);
        if (!file)
            return [];
        const table = tables.get(file.digest) ?? readTable(readCatalogText(catalog, file));
        tables.set(file.digest, table);
        return table.get(skill.id) ?? [];
    };
}
/** The file is prose for a model. A row can be read where its first cell lists phrases and its second is one name. */
function readTable(markdown) {
    const phrases = new Map();
    for (const line of markdown.split('\n')) {
        const [first, second] = line.trim().replace(/^\|/, '').split('|');
        const name = second?.replaceAll(/[*`]/g, '').trim();
        if (!first || !name || /\s/.test(name))
            continue;
        const known = phrases.get(name) ?? [];
        for (const phrase of first.split(/[,、，]/))
            known.push(phrase.trim());
        phrases.set(name, known);
    }
    return phrases;
}
