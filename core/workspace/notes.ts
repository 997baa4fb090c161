// Steps leave notes for each other in `.agents/`. A note travels even if it is ignored, and is outside `scope` and the
// run's patch. The project's own files there, such as its skills, are ordinary ones.
import { isBelow, type RawPath } from './paths.ts';
import type { Repository } from './repository.ts';

export const NOTES = '.agents';

const SKILLS = `${NOTES}/skills`;

/** A file that only keeps an empty folder in git. */
const PLACEHOLDER = /\/\.(gitkeep|keep|gitignore)$/;

/** The files and folders in `.agents/` that are the project's: `skills/`, what is tracked, and each folder that holds such a file. */
export async function projectPaths(repository: Repository, commit: string): Promise<RawPath[]> {
  const tracked = await repository.fields(['ls-tree', '-r', '-z', '--name-only', commit, '--', `${NOTES}/`]);
  const paths = new Set(tracked.map((path) => (PLACEHOLDER.test(path) ? path : path.split('/', 2).join('/'))));
  return [...paths].filter((path) => !isBelow(path, SKILLS));
}

export function isNote(path: RawPath, project: readonly RawPath[]): boolean {
  return path.startsWith(`${NOTES}/`) && ![SKILLS, ...project].some((prefix) => isBelow(path, prefix));
}

/** Ignore rules that match the notes. */
export function noteRules(project: readonly RawPath[]): RawPath[] {
  const kept = [SKILLS, ...project].filter((path) => path.split('/').length === 2 && !path.includes('\n'));
  return [`/${NOTES}/*`, ...kept.map((path) => `!/${path.replaceAll(/[\\*?[ ]/g, '\\$&')}`)];
}
