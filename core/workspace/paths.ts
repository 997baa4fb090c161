/**
 * A path in a repository with one character for each byte, since a file's name need not be UTF-8.
 * It is for git and the file system. People are shown `showPath`.
 */
export type RawPath = string;

const PATHS_SHOWN = 10;

export function rawPath(text: string): RawPath {
  return Buffer.from(text).toString('latin1');
}

/** The fields of what git prints with `-z`. */
export function splitFields(output: Buffer): string[] {
  return output.toString('latin1').split('\0').slice(0, -1);
}

export function joinFields(fields: Iterable<string>): Buffer {
  return Buffer.from([...fields].map((field) => `${field}\0`).join(''), 'latin1');
}

export function onDisk(root: string, path: RawPath): Buffer {
  return Buffer.from(`${rawPath(root)}/${path}`, 'latin1');
}

export function showPath(path: RawPath): string {
  return JSON.stringify(Buffer.from(path, 'latin1').toString());
}

/** `"a", "b" and 3 more`. */
export function showPaths(paths: readonly RawPath[]): string {
  const shown = paths.slice(0, PATHS_SHOWN).map(showPath).join(', ');
  return paths.length > PATHS_SHOWN ? `${shown} and ${paths.length - PATHS_SHOWN} more` : shown;
}

/** Whether the path is the prefix or lies below it. `src` holds `src/a`, and not `src2`. */
export function isBelow(path: RawPath, prefix: RawPath): boolean {
  return prefix === '' || path === prefix || path.startsWith(`${prefix}/`);
}

/** The paths that a step with this scope may not change. `src`, `src/` and `./src` are one prefix, and `.` is all. */
export function outsideScope(paths: readonly RawPath[], scope: readonly string[]): RawPath[] {
  const prefixes = scope.map((prefix) =>
    rawPath(prefix)
      .split('/')
      .filter((name) => name !== '' && name !== '.')
      .join('/'),
  );
  return paths.filter((path) => !prefixes.some((prefix) => isBelow(path, prefix)));
}
