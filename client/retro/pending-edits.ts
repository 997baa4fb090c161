import { existsSync, realpathSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { createTwoFilesPatch, diffLines, OMIT_HEADERS } from 'diff';
import { baseName, parentFolder, type FileTree, type TreeFile } from '../../core/catalog/file-tree.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { decodeText } from '../../core/parse/document.ts';
import { compareText } from '../../core/text.ts';

interface Edit {
  path: string;
  /** The content on disk. Absent for a new file. */
  before?: string;
  text: string;
}

/** In-memory edits to a folder's files. Editing a symbolic link edits its target. */
export class PendingEdits {
  /** The folder that the patch's paths are relative to: the repository's root, or else the folder itself. */
  readonly base: string;
  readonly #root: string;
  readonly #tree: FileTree;
  /** Keyed by real path. */
  readonly #edits = new Map<string, Edit>();

  constructor(dir: string, tree: FileTree) {
    this.#root = realpathSync(dir);
    this.#tree = tree;
    this.base = findRepositoryRoot(this.#root) ?? this.#root;
  }

  has(path: string): boolean {
    return this.#tree.files.has(path) || [...this.#edits.values()].some((edit) => edit.path === path);
  }

  /** Returns the file's size in bytes, including pending edits. */
  size(path: string): number {
    const edit = this.#edits.get(this.#realPath(path));
    return edit ? Buffer.byteLength(edit.text) : (this.#tree.files.get(path)?.stat().bytes ?? 0);
  }

  /** Includes pending edits. Empty for a new file. Throws an `InputError` if the file can't be patched. */
  read(path: string): string {
    const edit = this.#edits.get(this.#realPath(path));
    const file = this.#tree.files.get(path);
    if (edit || file) return edit?.text ?? decodeText(file?.read() ?? new Uint8Array(), path);
    if (existsSync(this.#realPath(path))) throw InputError.at(path, 'is there, but is not a file of the catalog.');
    return '';
  }

  write(path: string, text: string): void {
    const bytes = this.#tree.files.get(path)?.read();
    this.#edits.set(this.#realPath(path), { path, before: bytes && Buffer.from(bytes).toString(), text });
  }

  patch(): string {
    return [...this.#edits]
      .sort(([a], [b]) => compareText(a, b))
      .map(([real, { before, text }]) =>
        formatFilePatch(relative(this.base, real).replaceAll(sep, '/'), before, restoreLineEndings(before ?? '', text)),
      )
      .join('');
  }

  /** Returns the folder as it would be after applying the patch. */
  tree(): FileTree {
    const paths = [...new Set([...this.#tree.files.keys(), ...Array.from(this.#edits.values(), ({ path }) => path)])];
    const files = paths.sort(compareText).flatMap((path): [string, TreeFile][] => {
      const [real, file] = [this.#realPath(path), this.#tree.files.get(path)];
      const edit = this.#edits.get(real);
      if (!edit) return file ? [[path, file]] : [];
      const bytes = Buffer.from(edit.text);
      const stat = { bytes: bytes.length, executable: false };
      return [[path, { real, linked: file?.linked ?? false, stat: () => stat, read: () => bytes }]];
    });
    return { ...this.#tree, files: new Map(files) };
  }

  #realPath(path: string): string {
    return this.#tree.files.get(path)?.real ?? join(realpathSync(join(this.#root, parentFolder(path))), baseName(path));
  }
}

function findRepositoryRoot(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder;
  return dirname(folder) === folder ? undefined : findRepositoryRoot(dirname(folder));
}

const BOM = '\uFEFF';

/** Restores the byte-order mark and line endings that `decodeText` removed. New lines end as the first one does. */
function restoreLineEndings(original: string, edited: string): string {
  const mark = original.startsWith(BOM) ? BOM : '';
  const lines = original.slice(mark.length).split(/(?<=\n|\r(?!\n))/);
  const ending = /\r\n?|\n/.exec(original)?.[0] ?? '\n';
  const changes = diffLines(lines.join('').replaceAll(/\r\n?/g, '\n'), edited);
  const saved = changes.map(({ added, removed, count, value }) => {
    if (added) return value.replaceAll('\n', ending);
    const old = lines.splice(0, count).join('');
    return removed ? '' : old;
  });
  return mark + saved.join('');
}

/** Formats one file's diff as `git diff` does. Without `before`, the file is new. */
function formatFilePatch(path: string, before: string | undefined, after: string): string {
  const [a, b] = [quotePath(`a/${path}`), quotePath(`b/${path}`)];
  // `patch` needs a tab to find the end of a name that has spaces.
  const end = path.includes(' ') ? '\t' : '';
  const from = before === undefined ? 'new file mode 100644\n--- /dev/null' : `--- ${a}${end}`;
  const hunks = createTwoFilesPatch(a, b, before ?? '', after, '', '', { context: 3, headerOptions: OMIT_HEADERS });
  return `diff --git ${a} ${b}\n${from}\n+++ ${b}${end}\n${hunks}`;
}

/** Quotes a path that has a quote, a backslash or a control character, as git does. */
function quotePath(name: string): string {
  const octal = (byte: number): string => `\\${byte.toString(8).padStart(3, '0')}`;
  const escaped = name.replaceAll(/["\\\p{Cc}]/gu, (character) => Array.from(Buffer.from(character), octal).join(''));
  return escaped === name ? name : `"${escaped}"`;
}
