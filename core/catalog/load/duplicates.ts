// Chooses among several definitions with the same id, and reports the others.
import { groupBy } from '../../collections.ts';
import { errorAt, warningAt, type Diagnostic } from '../../parse/diagnostics.ts';
import { compareText } from '../../text.ts';
import { qualifySkillId, withQualifiedId } from '../catalog.ts';
import { parseNotLoaded, type EntryNoun } from '../errors.ts';
import { parentFolder, type FileTree } from '../file-tree.ts';
import type { Definition, DefinitionSite } from './entry.ts';
import type { Plugin, PluginFinder } from './plugins.ts';
import type { SkillWithFiles } from './resources.ts';

/** Precedence by where a definition is located. The lowest rank wins. */
const RANK = { own: 0, elsewhere: 1, toolCopy: 2, documentation: 3, translation: 4 } as const;

/** Added for a folder below `skills/` with a language's name: a translation, or a category such as `ml`. */
const MAY_BE_TRANSLATION = 0.5;

const DOCUMENTATION = /^(?:docs?|examples?|tests?|fixtures|dist|build|vendor|archive)$/i;
const TRANSLATIONS = /^(?:i18n|l10n|locales?|translations?)$/i;
const LOCALE = /^([a-z]{2})(?:[-_](?:[A-Za-z]{2}|Han[st]|\d{3}))?$/;
const OTHERS_SHOWN = 3;

/** Keeps one agent, server or tool per id, and reports each other definition as an error. */
export function dedupeEntries<T extends { id: string }>(
  tree: FileTree,
  noun: EntryNoun,
  all: readonly Definition<T>[],
): { kept: Map<string, T>; problems: Diagnostic[] } {
  const rank = ({ path }: DefinitionSite): number => rankPath(path);
  const groups = groupById(tree, all, ({ entry }) => entry.id, rank);
  const problems = groups.flatMap(([used, ...rest]) => rest.map((other) => toError(noun, used.entry.id, used, other)));
  return { kept: new Map(groups.map(([{ entry }]) => [entry.id, entry])), problems };
}

/**
 * Keeps one skill per id, plus those of other plugins as `PLUGIN:ID`. Copies and translations are dropped with a
 * warning. They never replace a better-ranked definition that failed to load (`failures`).
 */
export function dedupeSkills(
  tree: FileTree,
  all: readonly SkillWithFiles[],
  failures: readonly Diagnostic[],
  findPlugin: PluginFinder,
): { kept: SkillWithFiles[]; problems: Diagnostic[] } {
  const rankAt = (path: string, id: string): number => rankPath(path, findPlugin(parentFolder(path)), id);
  const rank = ({ path, skill }: SkillWithFiles): number => rankAt(path, skill.id);
  const withPlugin = (owned: SkillWithFiles): SkillWithFiles => {
    const { name, hasManifest } = findPlugin(parentFolder(owned.path));
    const isCopy = !hasManifest && rank(owned) >= RANK.toolCopy;
    return name === undefined || isCopy ? owned : { ...owned, skill: { ...owned.skill, plugin: name } };
  };
  const failedRanks = new Map<string, number>();
  for (const failure of failures) {
    const entry = parseNotLoaded(failure);
    if (entry?.noun === 'skill')
      failedRanks.set(entry.id, Math.min(rankAt(failure.path, entry.id), failedRanks.get(entry.id) ?? Infinity));
  }

  const ids = new Set(all.map(({ skill }) => skill.id));
  const kept: SkillWithFiles[] = [];
  const problems: Diagnostic[] = [];
  for (const [used, ...others] of groupById(tree, all.map(withPlugin), ({ skill }) => skill.id, rank)) {
    const { id } = used.skill;
    const failedRank = failedRanks.get(id) ?? Infinity;
    if (failedRank !== Infinity && failedRank < rank(used)) continue;
    const plugins = new Set([used.skill.plugin]);
    const described = others.map((other) => {
      const { plugin } = other.skill;
      if (plugin !== undefined && !plugins.has(plugin) && !ids.has(qualifySkillId(other.skill))) {
        plugins.add(plugin);
        kept.push({ ...other, skill: withQualifiedId(other.skill) });
        return `${formatSite(other)} (name it "${qualifySkillId(other.skill)}")`;
      }
      if (rank(other) === rank(used) && (rank(used) === RANK.own || rank(used) === RANK.elsewhere))
        problems.push(toError('skill', id, used, other));
      return formatSite(other);
    });
    if (others.length === 0) {
      kept.push(used);
      continue;
    }
    const more = others.length > OTHERS_SHOWN ? ` and ${others.length - OTHERS_SHOWN} more` : '';
    const unused = described.slice(0, OTHERS_SHOWN).join(', ') + more;
    const duplicates = `the skill "${id}" has ${others.length + 1} definitions. The one in ${formatSite(used)} is used, and not ${unused}.`;
    kept.push({ ...used, skill: { ...used.skill, duplicates } });
    if (!others.some(({ location }) => problems.at(-1)?.path === location.path))
      problems.push(warningAt(used.location, duplicates));
  }
  return { kept, problems };
}

/** Groups definitions by id, best first. A symbolic link is not a second definition: its target is kept instead. */
function groupById<T extends DefinitionSite>(
  tree: FileTree,
  all: readonly T[],
  getId: (item: T) => string,
  rank: (item: T) => number,
): [T, ...T[]][] {
  const byPath = (a: T, b: T): number => compareText(a.path, b.path);
  return Array.from(groupBy(all.toSorted(byPath), getId).values(), (group) => {
    if (group.length === 1) return group;
    const ranked = [...groupBy(group, ({ path }) => tree.files.get(path)?.real).values()].flatMap((sameFile) => {
      const target = sameFile.findLast(({ path }) => tree.files.get(path)?.linked === false) ?? sameFile[0];
      // A file gets the best rank of any path to it, since `skills/a` may be a link to `.agents/skills/a`.
      const best = sameFile.reduce((min, item) => Math.min(min, rank(item)), Infinity);
      return sameFile.filter(({ path }) => path === target.path).map((item) => ({ item, best }));
    });
    return ranked.sort((a, b) => a.best - b.best || byPath(a.item, b.item)).map(({ item }) => item) as [T, ...T[]];
  });
}

/** Ignores the names of the skill's own folder and of its plugin, which may be anything, such as `docs`. */
function rankPath(path: string, plugin?: Plugin, id?: string): number {
  const folders = path.split('/').slice(0, -1);
  const pluginAt = plugin?.hasManifest ? plugin.root.split('/').filter(Boolean).length - 1 : -1;
  const isPlugin = (at: number): boolean => at === pluginAt || folders[at - 1] === 'plugins';
  const names = folders.slice(0, -1).filter((_, at) => !isPlugin(at) && folders[at - 1] !== 'skills');
  const localeAt = folders.findIndex((name, at) => name !== id && isForeignLocale(name) && !isPlugin(at));
  const isBelowSkills = localeAt >= 0 && folders.slice(0, localeAt).some((name) => /^(?:agent_)?skills$/.test(name));
  if ((localeAt >= 0 && !isBelowSkills) || names.some((name) => TRANSLATIONS.test(name))) return RANK.translation;
  const added = isBelowSkills ? MAY_BE_TRANSLATION : 0;
  if (names.some((name) => DOCUMENTATION.test(name))) return RANK.documentation + added;
  if (folders.some((name) => name.startsWith('.'))) return RANK.toolCopy + added;
  return (/^(?:agent_)?skills\//.test(path) ? RANK.own : RANK.elsewhere) + added;
}

let languages: Intl.DisplayNames | undefined;

function isForeignLocale(name: string): boolean {
  const language = LOCALE.exec(name)?.[1];
  if (language === undefined || language === 'en') return false;
  languages ??= new Intl.DisplayNames('en', { type: 'language', fallback: 'none' });
  return languages.of(language) !== undefined;
}

const formatSite = ({ location }: DefinitionSite): string => [location.path, location.line].filter(Boolean).join(':');

function toError(noun: EntryNoun, id: string, used: DefinitionSite, other: DefinitionSite): Diagnostic {
  const message = `the ${noun} "${id}" is defined twice; the one in ${formatSite(used)} is used. Rename or remove one.`;
  return errorAt(other.location, message);
}
