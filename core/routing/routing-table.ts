import { readText } from '../catalog/catalog.ts';
import type { Catalog, FileRef, Skill } from '../catalog/catalog.ts';

/** The routing table of the skill's library, where it has one. */
function routingTableOf(catalog: Catalog, skill: Skill): FileRef | undefined {
  if (skill.sharedFolder === undefined) return undefined;
  return catalog.libraries.get(skill.library)?.get(`${skill.sharedFolder}/core/skill-routing.md`);
}

/** Gives the phrases that a skill's own library sends to it. Each table is read once. */
export function createTableReader(catalog: Catalog): (skill: Skill) => string[] {
  const tables = new Map<string, Map<string, string[]>>();
  return (skill) => {
    const file = routingTableOf(catalog, skill);
    if (!file) return [];
    const table = tables.get(file.digest) ?? readTable(readText(catalog, file));
    tables.set(file.digest, table);
    return table.get(skill.id) ?? [];
  };
}

/** The file is prose for a model. A row can be read where its first cell lists phrases and its second is one name. */
function readTable(markdown: string): Map<string, string[]> {
  const phrases = new Map<string, string[]>();
  for (const line of markdown.split('\n')) {
    const [first, second] = line.trim().replace(/^\|/, '').split('|');
    const name = second?.replaceAll(/[*`]/g, '').trim();
    if (!first || !name || /\s/.test(name)) continue;
    const known = phrases.get(name) ?? [];
    for (const phrase of first.split(/[,、，]/)) known.push(phrase.trim());
    phrases.set(name, known);
  }
  return phrases;
}
