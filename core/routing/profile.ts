import { readCatalogText, type Catalog, type Skill } from '../catalog/catalog.ts';
import { getOrCreate } from '../collections.ts';

/** The searchable text of a catalog entry. Each list holds lines or phrases, and word pairs never span two of them. */
export interface SearchProfile {
  id: string;
  /** The author's trigger phrases. A task that contains one is a fit. */
  keywords: string[];
  /** The phrases that the library's routing table maps to the entry. */
  table: string[];
  description: string[];
  /** The body's headings, and its sections on when to use the skill. */
  usage: string[];
  body: string[];
  /** What the entry says it is not for. */
  avoid: string[];
}

/** A body states its topic early. Indexing only the start keeps a huge body from slowing every query. */
const BODY_CHARS = 20_000;

const HEADING = /^(#{1,6})\s+(.*)/;
const LABEL = /^\*\*([^*]{1,80})\*\*:?\s*$|^([A-Z][^.:|]{1,60}):\s*$/;
const FENCE = /^\s*(?:```|~~~)/;
const AVOID_TITLE =
  /\b(?:when not to|(?:do not|don't|never) use (?:this|it|when|for|if)|not for\b|out of scope|non-goals)/i;
const USAGE_TITLE =
  /\b(?:when to (?:use|apply)|use (?:this skill |it )?when|use cases|triggers?|intent|goal|purpose)\b/i;
const AVOID_CLAUSE =
  /(?:\b(?:do not|don't|never) (?:use|trigger|attach|invoke)\b|\bnot (?:intended |meant |suitable )?for\b)(.*?)(?:[.;](?:\s|$)|$)/gim;
/** The rest of the line names another skill to use instead, which says nothing about the task. */
const REDIRECTION = /(?:→|->|=>|[—:;,(] ?(?:use|see|prefer)\b).*/;

export function buildSearchProfile(catalog: Catalog, skill: Skill, table: string[]): SearchProfile {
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

type Section = 'usage' | 'body' | 'avoid';

function readSections(markdown: string): Record<Section, string[]> {
  const lines: Record<Section, string[]> = { usage: [], body: [], avoid: [] };
  let open: { section: Section; depth: number } = { section: 'body', depth: 0 };
  let inCode = false;
  for (const line of markdown.split('\n')) {
    if (FENCE.test(line)) inCode = !inCode;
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

/** A bold line, or one that ends in a colon, starts a section that is nested deeper than any heading. */
const LABEL_DEPTH = 7;

function parseTitle(line: string): { text: string; depth: number } | undefined {
  const [, marks, heading] = HEADING.exec(line) ?? [];
  if (marks) return { text: heading ?? '', depth: marks.length };
  const [, bold, plain] = LABEL.exec(line) ?? [];
  const text = bold ?? plain;
  return text === undefined ? undefined : { text, depth: LABEL_DEPTH };
}

/** Looks up the phrases that a library's routing table maps to a skill. Each table is parsed once. */
export function createTableReader(catalog: Catalog): (skill: Skill) => string[] {
  const tables = new Map<string, Map<string, string[]>>();
  return (skill) => {
    if (skill.sharedFolder === undefined) return [];
    const file = catalog.libraries.get(skill.library)?.get(`${skill.sharedFolder}/core/skill-routing.md`);
    const table = file && getOrCreate(tables, file.digest, () => readTable(readCatalogText(catalog, file)));
    return table?.get(skill.id) ?? [];
  };
}

/** The file is prose for a model. A row is used if its first cell lists phrases and its second is one name. */
function readTable(markdown: string): Map<string, string[]> {
  const phrases = new Map<string, string[]>();
  for (const line of markdown.split('\n')) {
    const [first, second] = line.trim().replace(/^\|/, '').split('|');
    const name = second?.replaceAll(/[*`]/g, '').trim();
    if (!first || !name || /\s/.test(name)) continue;
    const known = getOrCreate(phrases, name, () => []);
    for (const phrase of first.split(/[,、，]/)) known.push(phrase.trim());
  }
  return phrases;
}
