import { existsSync, realpathSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { byText } from '../../catalog/catalog.ts';
import { folderOf, nameOf } from '../../catalog/load/file-tree.ts';
import type { FileTree, TreeFile } from '../../catalog/load/file-tree.ts';
import { InputError } from '../../input/problem.ts';
import { decodeText } from '../../input/text.ts';
import { asSaved, filePatch } from './unified.ts';

interface Edit {
  path: string;
  /** As on disk. Absent for a new file. */
  before?: string;
  text: string;
}

/** Changes to a folder's files, kept in memory. A file that is reached through a symbolic link is changed where it lies. */
export class Edits {
  /** The folder that the patch's paths start from: the top of the repository, or else the folder itself. */
  readonly base: string;
  readonly #root: string;
  readonly #tree: FileTree;
  /** By where each file really is. */
  readonly #edits = new Map<string, Edit>();

  constructor(dir: string, tree: FileTree) {
    this.#root = realpathSync(dir);
    this.#tree = tree;
    this.base = repositoryOf(this.#root) ?? this.#root;
  }

  has(path: string): boolean {
    return this.#tree.files.has(path) || [...this.#edits.values()].some((edit) => edit.path === path);
  }

  /** In bytes, with its changes so far. */
  size(path: string): number {
    const edit = this.#edits.get(this.#real(path));
    return edit ? Buffer.byteLength(edit.text) : (this.#tree.files.get(path)?.stat().bytes ?? 0);
  }

  /** With its changes so far, and empty for a file to be made. Throws an `InputError` for one that can't be patched. */
  read(path: string): string {
    const edit = this.#edits.get(this.#real(path));
    const file = this.#tree.files.get(path);
    if (edit || file) return edit?.text ?? decodeText(file?.read() ?? new Uint8Array(), path);
    if (existsSync(this.#real(path))) throw InputError.at(path, 'is there, but is not a file of the catalog.');
    return '';
  }

  write(path: string, text: string): void {
    const bytes = this.#tree.files.get(path)?.read();
    this.#edits.set(this.#real(path), { path, before: bytes && Buffer.from(bytes).toString(), text });
  }

  patch(): string {
    return [...this.#edits]
      .sort(([a], [b]) => byText(a, b))
      .map(([real, { before, text }]) =>
        filePatch(relative(this.base, real).replaceAll(sep, '/'), before, asSaved(before ?? '', text)),
      )
      .join('');
  }

  /** The folder as it would be once the patch is applied. */
  tree(): FileTree {
    const paths = [...new Set([...this.#tree.files.keys(), ...Array.from(this.#edits.values(), ({ path }) => path)])];
    const files = paths.sort(byText).flatMap((path): [string, TreeFile][] => {
      const [real, file] = [this.#real(path), this.#tree.files.get(path)];
      const edit = this.#edits.get(real);
      if (!edit) return file ? [[path, file]] : [];
      const bytes = Buffer.from(edit.text);
      const stat = { bytes: bytes.length, executable: false };
      return [[path, { real, linked: file?.linked ?? false, stat: () => stat, read: () => bytes }]];
    });
    return { ...this.#tree, files: new Map(files) };
  }

  #real(path: string): string {
    return this.#tree.files.get(path)?.real ?? join(realpathSync(join(this.#root, folderOf(path))), nameOf(path));
  }
}

function repositoryOf(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder;
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
}
