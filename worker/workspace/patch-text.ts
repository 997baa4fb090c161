/** One file of a git patch. */
export interface FileChange {
  /** As git shows it: a name with unusual characters keeps its escapes. */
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
      return { path: path.replace(/^"(.*)"$/, '$1'), lines: first < 0 ? [] : rest.slice(first) };
    });
}

export function filesIn(patch: string): string[] {
  return fileChangesIn(patch).map(({ path }) => path);
}
