/** One file of a git patch. */
export interface FileChange {
  /** A control character in it keeps its escape, so that a name is one line. */
  path: string;
  /** The lines of its hunks, each with its `+`, `-` or space. */
  lines: string[];
}

export function fileChangesIn(patch: string): FileChange[] {
  return patch
    .split(/(?:^|\n)diff --git /)
    .slice(1)
    .map((file) => {
      const [header = '', ...rest] = file.split('\n');
      const renamed = rest.find((line) => line.startsWith('rename to '))?.slice('rename to '.length);
      // Without a rename the header is the same name twice.
      const path = renamed ?? header.slice(Math.ceil(header.length / 2)).replace('b/', '');
      const first = rest.findIndex((line) => line.startsWith('@@ '));
      return { path: unquoted(path), lines: first < 0 ? [] : rest.slice(first) };
    });
}

/** A file that changed its kind is twice in a patch, and once here. */
export function filesIn(patch: string): string[] {
  return [...new Set(fileChangesIn(patch).map(({ path }) => path))];
}

/** Git quotes an unusual name, and writes each byte outside ASCII in octal. */
function unquoted(path: string): string {
  if (!path.startsWith('"')) return path;
  const bytes = path
    .slice(1, -1)
    .replaceAll(/\\(?:([23][0-7]{2})|(["\\]))/g, (_, octal: string | undefined, mark: string) =>
      octal ? String.fromCharCode(Number.parseInt(octal, 8)) : mark,
    );
  return Buffer.from(bytes, 'latin1').toString();
}
