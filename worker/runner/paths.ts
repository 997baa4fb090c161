import { lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative } from 'node:path';
import { codeOf } from '../../core/input/problem.ts';
import type { Roots } from './protocol.ts';

const SKILLS = /^\$(?:SKILLWAVE_SKILLS|\{SKILLWAVE_SKILLS\})(?=\/|$)/;
const MOST_LINKS = 40;

export interface Located {
  /** With every link followed. Nothing need be there. */
  real: string;
  /** As the model can write it in its next call. */
  shown: string;
}

/**
 * Where a model's path leads, which must be in the workspace or, for reading, among the skills.
 * `unlink` does not follow the last name, so that deleting a link deletes the link.
 */
export function locate(roots: Roots, path: string, purpose: 'read' | 'write' | 'unlink'): Located {
  if (path.includes('\0')) throw new Error('The path holds a NUL character.');
  const expanded = path.replace(SKILLS, () => roots.skills);
  const absolute = isAbsolute(expanded) ? expanded : `${roots.workspace}/${expanded}`;
  const real = purpose === 'unlink' ? join(follow(dirname(absolute)), basename(absolute)) : follow(absolute);

  const inWorkspace = below(follow(roots.workspace), real);
  if (inWorkspace !== undefined) return { real, shown: inWorkspace || '.' };
  const inSkills = below(follow(roots.skills), real);
  if (inSkills === undefined) {
    throw new Error(`${path} is outside the workspace, or is a link that leads out of it. Give a path inside it.`);
  }
  if (purpose !== 'read') throw new Error(`${path} is a skill's file, and those are read-only.`);
  return { real, shown: join('$SKILLWAVE_SKILLS', inSkills) };
}

function below(root: string, path: string): string | undefined {
  const rest = relative(root, path);
  return rest === '..' || rest.startsWith('../') ? undefined : rest;
}

/** The real path, also of what does not exist yet. Writing through a dangling link would create its target. */
function follow(path: string, links = 0): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' || links > MOST_LINKS) throw error;
  }
  const folder = follow(dirname(path), links);
  const place = join(folder, basename(path));
  if (!lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink()) return place;
  const target = readlinkSync(place);
  return follow(isAbsolute(target) ? target : `${folder}/${target}`, links + 1);
}
