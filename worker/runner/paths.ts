import { lstatSync, readdirSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative } from 'node:path';
import { getErrorCode } from '../../core/parse/diagnostics.ts';
import { didYouMean } from '../../core/text.ts';
import type { SandboxRoots } from './protocol.ts';

const SKILLS = /^\$(?:SKILLWAVE_SKILLS|\{SKILLWAVE_SKILLS\})(?=\/|$)/;
const MAX_LINKS = 40;

export interface ResolvedPath {
  /** The absolute path with symlinks resolved. It need not exist. */
  real: string;
  /** The path as the model can write it in its next call. */
  shown: string;
}

/** Confines a path to the workspace or, for reading, the skills folder. `unlink` does not follow a final symlink. */
export function resolveSandboxPath(roots: SandboxRoots, path: string, mode: 'read' | 'write' | 'unlink'): ResolvedPath {
  if (path.includes('\0')) throw new Error('The path holds a NUL character.');
  const expanded = path.replace(SKILLS, () => roots.skills);
  const absolute = isAbsolute(expanded) ? expanded : `${roots.workspace}/${expanded}`;
  const real = mode === 'unlink' ? join(resolveLinks(dirname(absolute)), basename(absolute)) : resolveLinks(absolute);

  const inWorkspace = relativeInside(resolveLinks(roots.workspace), real);
  if (inWorkspace !== undefined) return { real, shown: inWorkspace || '.' };
  const inSkills = relativeInside(resolveLinks(roots.skills), real);
  if (inSkills === undefined) {
    throw new Error(`${path} is outside the workspace, or is a link that leads out of it. Give a path inside it.`);
  }
  if (mode !== 'read') throw new Error(`${path} is a skill's file, and those are read-only.`);
  return { real, shown: join('$SKILLWAVE_SKILLS', inSkills) };
}

function relativeInside(root: string, path: string): string | undefined {
  const rest = relative(root, path);
  return rest === '..' || rest.startsWith('../') ? undefined : rest;
}

/** Like realpath, but the path need not exist. Writing through a dangling symlink would create its target. */
function resolveLinks(path: string, links = 0): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (getErrorCode(error) !== 'ENOENT' || links > MAX_LINKS) throw error;
  }
  const folder = resolveLinks(dirname(path), links);
  const place = join(folder, basename(path));
  if (!lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink()) return place;
  const target = readlinkSync(place);
  return resolveLinks(isAbsolute(target) ? target : `${folder}/${target}`, links + 1);
}

export function notFoundError({ real, shown }: ResolvedPath): Error {
  const beside = statSync(dirname(real), { throwIfNoEntry: false }) ? readdirSync(dirname(real)) : [];
  return new Error(`There is no ${shown}.${didYouMean(basename(real), beside)}`);
}
