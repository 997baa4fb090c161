/** A repository path with one character per byte, as names need not be UTF-8. Display it with `formatRawPath`. */
export type RawPath = string;

const PATHS_SHOWN = 10;

export function toRawPath(text: string): RawPath {
  return Buffer.from(text).toString('latin1');
}

/** Splits what git prints with `-z`. */
export function splitNulFields(output: Buffer): string[] {
  return output.toString('latin1').split('\0').slice(0, -1);
}

export function joinNulFields(fields: Iterable<string>): Buffer {
  return Buffer.from([...fields].map((field) => `${field}\0`).join(''), 'latin1');
}

export function toDiskPath(root: string, path: RawPath): Buffer {
  return Buffer.from(`${toRawPath(root)}/${path}`, 'latin1');
}

export function formatRawPath(path: RawPath): string {
  return JSON.stringify(Buffer.from(path, 'latin1').toString());
}

/** Returns text such as `"a", "b" and 3 more`. */
export function formatRawPaths(paths: readonly RawPath[]): string {
  const shown = paths.slice(0, PATHS_SHOWN).map(formatRawPath).join(', ');
  return paths.length > PATHS_SHOWN ? `${shown} and ${paths.length - PATHS_SHOWN} more` : shown;
}

/** Whether the path equals the prefix or is below it. `src` matches `src/a`, but not `src2`. */
export function isUnderPrefix(path: RawPath, prefix: RawPath): boolean {
  return prefix === '' || path === prefix || path.startsWith(`${prefix}/`);
}

/** Returns the paths outside the scope. `src`, `src/` and `./src` are equivalent, and `.` allows everything. */
export function findPathsOutsideScope(paths: readonly RawPath[], scope: readonly string[]): RawPath[] {
  const isName = (segment: string): boolean => segment !== '' && segment !== '.';
  const prefixes = scope.map((prefix) => toRawPath(prefix).split('/').filter(isName).join('/'));
  return paths.filter((path) => !prefixes.some((prefix) => isUnderPrefix(path, prefix)));
}

// Steps leave notes for each other in `.agents/`. A note reaches later steps even if git ignores it, and is exempt from
// `scope` and from the run's patch. The project's own files in that folder, such as its skills, are not notes.

export const NOTES_DIR = '.agents';

export const PROJECT_SKILLS_DIR = `${NOTES_DIR}/skills`;

export function isNote(path: RawPath, project: readonly RawPath[]): boolean {
  return path.startsWith(`${NOTES_DIR}/`) && ![PROJECT_SKILLS_DIR, ...project].some((dir) => isUnderPrefix(path, dir));
}

/** Returns gitignore rules that match the notes. */
export function buildNoteIgnoreRules(project: readonly RawPath[]): RawPath[] {
  const kept = [PROJECT_SKILLS_DIR, ...project].filter((path) => path.split('/').length === 2 && !path.includes('\n'));
  return [`/${NOTES_DIR}/*`, ...kept.map((path) => `!/${path.replaceAll(/[\\*?[ ]/g, '\\$&')}`)];
}
