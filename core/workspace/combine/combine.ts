// Combines steps' patches into one without the repository, which a reader of a run may have no way to reach.
// It makes the merges that a worker makes, on those lines of each file that the patches show.
import { byText } from '../../catalog/catalog.ts';
import { showPath, type RawPath } from '../paths.ts';
import { planReplay, sourcesIn, type Ancestor, type Merge } from '../replay-plan.ts';
import { parseSnapshot } from '../stored-snapshot.ts';
import { isSameContent, TrackedFile, type Version } from './file.ts';
import { parseSections, type Section } from './sections.ts';

/** The files that differ from the pinned commit. */
type Tree = ReadonlyMap<TrackedFile, Version>;

export class CannotCombine extends Error {
  constructor(path: RawPath | undefined) {
    super(
      `steps that ran side by side changed the same lines of ${showPath(path ?? '')}, or both changed it and it is not UTF-8 text`,
    );
  }
}

/** All these steps' changes as one patch to the pinned commit, without the new files that are `isLeftOut`. */
export async function combinePatches<Text>(
  steps: readonly Ancestor<Text>[],
  read: (text: Text) => Promise<string>,
  isLeftOut: (path: RawPath) => boolean = () => false,
): Promise<string> {
  let plan = planReplay(steps);
  // A file is followed through its renames, which two snapshots may not agree on.
  const hasOneRoot = plan.filter((operation) => operation.kind === 'apply' && operation.to === 0).length === 1;
  if (!hasOneRoot && sourcesIn(plan).some(({ field }) => field === 'snapshot'))
    plan = planReplay(steps.map((step) => ({ ...step, snapshot: undefined })));

  const files = new Files(isLeftOut);
  const trees: Tree[] = [new Map()];
  const at = (state: number): Tree => trees[state] ?? new Map();
  for (const operation of plan) {
    if (operation.kind === 'merge') {
      trees.push(files.merge(operation, at));
      continue;
    }
    let tree = at(operation.to);
    for (const { ancestor, field } of operation.sources) {
      const stored = ancestor[field];
      const text = stored === undefined ? '' : await read(stored);
      tree = files.apply(tree, field === 'snapshot' ? parseSnapshot(text).patch : text);
    }
    trees.push(tree);
  }
  return files.format(at(trees.length - 1));
}

class Files {
  readonly #isLeftOut: (path: RawPath) => boolean;
  /** Those of the pinned commit, by their path there. */
  readonly #pinned = new Map<RawPath, TrackedFile>();
  /** Those that steps created, by their first path. A path is used again after a rename. */
  readonly #created = new Map<RawPath, TrackedFile[]>();

  constructor(isLeftOut: (path: RawPath) => boolean) {
    this.#isLeftOut = isLeftOut;
  }

  apply(before: Tree, patch: string): Tree {
    const tree = new Map(before);
    const byPath = new Map([...before].map(([file, { path }]) => [path, file]));
    for (const section of parseSections(patch)) {
      const { from, to } = section;
      const file = from === undefined ? this.#toCreate(section, tree) : (byPath.get(from) ?? this.#pinnedAt(from));
      const version = file.apply(tree.get(file) ?? file.original, section);
      if (!version) throw new CannotCombine(from ?? to);
      tree.set(file, version);
    }
    return tree;
  }

  merge({ base, ours, theirs, sides }: Merge, at: (state: number) => Tree): Tree {
    const tree = new Map(at(ours));
    for (const [file, their] of at(theirs)) {
      const [was = file.original, our = file.original] = [at(base).get(file), tree.get(file)];
      if (their === was) continue;
      const merged = our === was ? their : file.merge(was, our, their, sides !== undefined);
      if (merged) tree.set(file, merged);
      else if (!this.#isOmitted(file, our.path ?? their.path)) throw new CannotCombine(our.path ?? their.path);
    }
    return this.#withOneFileAPath(tree);
  }

  format(tree: Tree): string {
    const shown = [...tree].filter(([file, { path }]) => !this.#isOmitted(file, path));
    // Where a file gives way to one of another kind, its deletion comes first.
    const keyOf = (file: TrackedFile, { path }: Version): string =>
      path === undefined ? `${file.original.path}` : `${path}\0`;
    shown.sort((a, b) => byText(keyOf(...a), keyOf(...b)));
    return shown.map(([file, version]) => file.format(version)).join('');
  }

  #isOmitted(file: TrackedFile, path: RawPath | undefined): boolean {
    return file.original.path === undefined && (path === undefined || this.#isLeftOut(path));
  }

  /** Each side may have put a file at one path, or a file where the other has a folder. */
  #withOneFileAPath(tree: Map<TrackedFile, Version>): Tree {
    const byPath = new Map<RawPath, Version>();
    for (const [file, version] of tree) {
      const { path, content } = version;
      if (path === undefined || this.#isOmitted(file, path)) continue;
      const other = byPath.get(path);
      if (!other) byPath.set(path, version);
      else if (file.original.path === undefined && isSameContent(other.content, content)) tree.delete(file);
      else throw new CannotCombine(path);
    }
    for (const path of byPath.keys()) {
      for (let end = path.indexOf('/'); end >= 0; end = path.indexOf('/', end + 1))
        if (byPath.has(path.slice(0, end))) throw new CannotCombine(path.slice(0, end));
    }
    return tree;
  }

  #pinnedAt(path: RawPath): TrackedFile {
    const file = this.#pinned.get(path) ?? new TrackedFile(path);
    this.#pinned.set(path, file);
    return file;
  }

  #toCreate(section: Section, tree: Tree): TrackedFile {
    const path = section.to ?? '';
    const created = this.#created.get(path) ?? [];
    this.#created.set(path, created);
    const earlier = [this.#pinned.get(path) ?? [], created].flat().find((file) => {
      const version = tree.get(file) ?? file.original;
      return version.path === undefined && (version === file.original || file.mayReturnAs(version, section));
    });
    if (earlier) return earlier;
    const file = new TrackedFile();
    created.push(file);
    return file;
  }
}
