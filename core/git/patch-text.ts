interface PatchFile {
  /** Control characters stay escaped, so that a name is always one line. */
  path: string;
  /** The lines of its hunks, each with its `+`, `-` or space. */
  lines: string[];
}

export function parsePatchFiles(patch: string): PatchFile[] {
  const [, ...files] = patch.split(/(?:^|\n)diff --git /);
  return files.map((file) => {
    const [header = '', ...rest] = file.split('\n');
    const renamed = rest.find((line) => line.startsWith('rename to '))?.slice('rename to '.length);
    const path = renamed ?? parseHeaderPath(header);
    const first = rest.findIndex((line) => line.startsWith('@@ '));
    return { path: unquotePath(path), lines: first < 0 ? [] : rest.slice(first) };
  });
}

/** Lists each changed file once. A file that changed its type appears twice in a patch. */
export function listPatchFiles(patch: string): string[] {
  return [...new Set(parsePatchFiles(patch).map(({ path }) => path))];
}

/** Like `listPatchFiles`, but includes both names of a rename, and does not split the hunks into lines. */
export function listPatchPaths(patch: string): string[] {
  const headers = patch.matchAll(
    /(?:^|\n)diff --git ([^\n]+)(?:\n(?:\w+ mode|similarity) [^\n]+)*(?:\nrename from ([^\n]+)\nrename to ([^\n]+))?/g,
  );
  const paths = [...headers].flatMap(([, names = '', from, to]) => (from && to ? [from, to] : parseHeaderPath(names)));
  return paths.map(unquotePath);
}

/** Without a rename, the header has the same name twice. */
function parseHeaderPath(header: string): string {
  return header.slice(Math.ceil(header.length / 2)).replace('b/', '');
}

/** Git quotes an unusual name, and writes each byte outside ASCII in octal. */
function unquotePath(path: string): string {
  if (!path.startsWith('"')) return path;
  const bytes = path
    .slice(1, -1)
    .replaceAll(/\\(?:([23][0-7]{2})|(["\\]))/g, (_, octal: string | undefined, mark: string) =>
      octal ? String.fromCharCode(Number.parseInt(octal, 8)) : mark,
    );
  return Buffer.from(bytes, 'latin1').toString();
}
