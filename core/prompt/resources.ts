import { posix } from 'node:path';
import type { Catalog, Skill } from '../catalog/catalog.ts';
import { count } from '../input/text.ts';
import { type Found, lookUp, resolveLink, resourcesOf, type SkillFile, textForModel, textOf } from './files.ts';
import type { Report } from './input.ts';
import { listFiles } from './listing.ts';
import type { Reading } from './reading.ts';
import type { Room } from './room.ts';
import { type Rule, rules, type Situation, TASK_TYPE } from './rules.ts';
import { linksForTask } from './task-types.ts';
import { countPoints } from './tokens.ts';

/** A layer-2 file that a situation calls for. */
export interface Resource {
  skill: Skill;
  file: SkillFile;
  why: string;
  /** It is named, to be read before finishing, and not loaded. */
  later: boolean;
}

/** The same for every skill that shares the file. */
export function keyOf({ skill, file }: Pick<Resource, 'skill' | 'file'>): string {
  return `${skill.library}\n${file.path}`;
}

/** What the rules call for, in their order, each file once. */
export function resourcesFor(
  catalog: Catalog,
  skills: readonly Skill[],
  situation: Situation,
  table: readonly Rule[] = rules,
): Resource[] {
  const owners = skills.map((skill) => ({
    skill,
    files: resourcesOf(catalog, skill).filter(({ name }) => !name.split('/').includes('variants')),
  }));
  const chosen = new Map<string, Resource>();
  for (const rule of table) {
    const reason = rule.when(situation);
    if (reason === false) continue;
    const later = rule.laterIf?.(situation) ?? false;
    for (const { skill, files } of owners) {
      for (const { file, detail } of filesByRule(rule, { catalog, skill, files }, situation)) {
        const resource = { skill, file, later, why: reason + detail };
        const earlier = chosen.get(keyOf(resource));
        if (!earlier || (earlier.later && !later)) chosen.set(keyOf(resource), resource);
      }
    }
  }
  return [...chosen.values()];
}

function filesByRule(
  rule: Rule,
  { catalog, skill, files }: { catalog: Catalog; skill: Skill; files: readonly SkillFile[] },
  situation: Situation,
): { file: SkillFile; detail: string }[] {
  const at = (path: string): SkillFile[] => placesOf(skill, path).flatMap((place) => filesIn(lookUp(files, place)));
  const paths = typeof rule.files === 'function' ? rule.files(situation) : rule.files;
  if (paths !== TASK_TYPE) return paths.flatMap(at).map((file) => ({ file, detail: '' }));

  const [map] = at('_shared/core/context-loading.md');
  return linksForTask((map && textOf(catalog, map)) ?? '', skill.id, situation.task).flatMap(({ link, type }) => {
    const found = resolveLink(skill, files, link);
    return found.length === 1 ? filesIn(found[0]).map((file) => ({ file, detail: ` of the type "${type}"` })) : [];
  });
}

function placesOf({ folder = '', sharedFolder }: Skill, path: string): string[] {
  if (!path.startsWith('_shared/')) return [posix.join(folder, 'resources', path), posix.join(folder, path)];
  return sharedFolder === undefined ? [] : [posix.join(sharedFolder, path.slice('_shared/'.length))];
}

function filesIn(found: Found | undefined): SkillFile[] {
  if (!found) return [];
  return found.kind === 'file' ? [found.file] : found.files;
}

const NAMED_CHARS = 400;

/** Adds to the room each file that fits whole. Returns the lines that name the others for `read_skill`. */
export function loadResources(catalog: Catalog, resources: readonly Resource[], room: Room, report: Report): string[] {
  const crowdedOut: (Resource & { limit: string })[] = [];
  for (const resource of resources) {
    const { skill, file, why, later } = resource;
    const entry = { skill: skill.id, path: file.name };
    const text = textForModel(catalog, skill, file)?.trim();
    if (text === undefined) {
      report.warnings.push(`${file.name} of skill "${skill.id}" is left out: it is not UTF-8 text.`);
      report.loaded.push({ ...entry, why: `${why}; it is not UTF-8 text`, chars: 0, state: 'left out' });
      continue;
    }
    const chars = countPoints(text);
    const block = `## ${skill.id}: ${file.name}\n\n${text}`;
    const limit = room.limitPassedBy(block);
    if (later) {
      report.loaded.push({ ...entry, why: `${why}; to be read before finishing`, chars, state: 'named' });
    } else if (limit === undefined) {
      room.add(block);
      report.loaded.push({ ...entry, why, chars, state: 'whole' });
    } else {
      crowdedOut.push({ ...resource, limit });
      report.loaded.push({ ...entry, why: `${why}; no room within ${limit}`, chars, state: 'named' });
    }
  }

  return [...new Set(resources.map(({ skill }) => skill))].flatMap((skill) => {
    const now = crowdedOut.filter((resource) => resource.skill === skill);
    const later = resources.filter((resource) => resource.skill === skill && resource.later);
    if (now[0]) {
      const files = `${count(now.length, 'file')} of skill "${skill.id}"`;
      report.warnings.push(
        `${now[0].limit} leaves no room for ${files}, named ${report.reading.purpose}: ${namesOf(now)}.`,
      );
    }
    return [
      ...(now.length > 0 ? [`- Read now, from ${report.reading.home(skill)}: ${namesOf(now)}`] : []),
      ...(later.length > 0 ? [`- Read before you finish, from ${report.reading.home(skill)}: ${namesOf(later)}`] : []),
    ];
  });
}

/** Whole paths, which a model can copy, unless a large `examples/` makes them too many. */
function namesOf(resources: readonly Resource[]): string {
  const names = resources.map(({ file }) => file.name);
  const whole = names.join(', ');
  return whole.length <= NAMED_CHARS ? whole : listFiles(names, NAMED_CHARS).join('; ');
}

/** The block that tells a model what else it can read. Empty where there is nothing. */
export function pointerBlock({ means }: Reading, lines: readonly string[]): string {
  return lines.length > 0 ? `## More to load ${means}\n\n${lines.join('\n')}` : '';
}
