import { posix } from 'node:path';
import type { Skill } from '../catalog/catalog.ts';
import { folderOf, foldersAbove, isWithin } from '../catalog/load/file-tree.ts';
import { findRootedPaths, rootedTargets } from '../catalog/rooted-paths.ts';
import { digestOf } from '../digest.ts';

/** A skill's folder in `$SKILLWAVE_SKILLS`: its id, unless that is no plain name for a folder. */
export function skillFolder({ id }: Pick<Skill, 'id'>): string {
  if (/^[^./\0][^/\0]*$/.test(id) && Buffer.byteLength(id) <= 255) return id;
  return `${id.replaceAll(/[^\w-]/g, '_').slice(0, 64)}-${digestOf(id).slice(0, 6)}`;
}

export function pathOnDisk(skill: Pick<Skill, 'id'>): string {
  return `$SKILLWAVE_SKILLS/${skillFolder(skill)}`;
}

/** Where a skill that needs its library's layout has that library, below `$SKILLWAVE_SKILLS`. */
export function libraryFolder(skill: Pick<Skill, 'id'>): string {
  return `.libraries/${skillFolder(skill)}`;
}

/** The text with `${CLAUDE_PLUGIN_ROOT}` and its like replaced, wherever the step has the file that they lead to. */
export function withPathsOnDisk(text: string, skill: Skill): string {
  const { folder = '', pluginRoot, gates } = skill;
  const declared = [...gates.requiredEnv, ...gates.requiredEnvAny];
  const found = findRootedPaths(text).filter(({ prefix }) => !declared.some((name) => prefix.includes(`{${name}}`)));
  if (found.length === 0) return text;
  const files = [...skill.files, ...skill.sharedFiles];
  const reachable = new Set([folder, ...foldersAbove(folder), ...files, ...files.flatMap(foldersAbove)]);
  const parts: string[] = [];
  let end = 0;
  for (const rooted of found) {
    const target = rootedTargets(rooted, skill).find((to) => reachable.has(to));
    if (target === undefined || (rooted.root === 'skills' && /(^|\/)skill\.md$/i.test(target))) continue;
    const isOwn = isWithin(target, folder);
    if (!isOwn && pluginRoot === undefined) continue;
    const onDisk = isOwn
      ? posix.join(skillFolder(skill), posix.relative(`/${folder}`, `/${target}`))
      : posix.join(libraryFolder(skill), target);
    // What follows the part that was resolved, such as a last `/` or the start of a name, stays.
    const resolved = (rooted.isPartial ? folderOf(rooted.path) : rooted.path).replace(/\/$/, '');
    const tail = rooted.text.slice(rooted.text.length - rooted.path.length + resolved.length);
    const slash = resolved === '' && rooted.text !== rooted.prefix ? '/' : '';
    const quote = rooted.text.charAt(rooted.prefix.length) === '"' ? '"' : '';
    parts.push(text.slice(end, rooted.index), `$SKILLWAVE_SKILLS/${onDisk}${quote}${slash}${tail}`);
    end = rooted.index + rooted.text.length;
  }
  return parts.join('') + text.slice(end);
}

/** The library path that a path from `withPathsOnDisk` stands for. */
export function libraryPathOf(path: string, skill: Skill): string | undefined {
  const below = /^\$\{?SKILLWAVE_SKILLS\}?\/(.*)/s.exec(path)?.[1];
  if (below === undefined) return undefined;
  const [library, own] = [libraryFolder(skill), skillFolder(skill)];
  if (isWithin(below, library)) return posix.join('.', below.slice(library.length));
  return isWithin(below, own) ? posix.join(skill.folder || '.', below.slice(own.length)) : undefined;
}
