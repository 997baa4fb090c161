// Combines steps' patches into one without the repository, which a reader of a run may have no way to reach.
// It makes the merges that a worker makes, on those lines of each file that the patches show.
import { compareText } from '../text.ts';
import {
  applyHunks,
  BINARY_PATCH_MARKER,
  countRequiredLines,
  formatHunks,
  formatPatchSection,
  mergeLines,
  parsePatch,
  type PatchSection,
  type TrackedLine,
} from './patch.ts';
import { formatRawPath, type RawPath } from './paths.ts';
import {
  listPatchSources,
  parseStoredSnapshot,
  planReplay,
  type AncestorStep,
  type MergeOperation,
} from './replay-plan.ts';

/** The files that differ from the pinned commit. */
type Tree = ReadonlyMap<TrackedFile, FileVersion>;

export class PatchConflictError extends Error {
  constructor(path: RawPath | undefined) {
    super(
      `steps that ran side by side changed the same lines of ${formatRawPath(path ?? '')}, or both changed it and it is not UTF-8 text`,
    );
  }
}

/** All these steps' changes as one patch to the pinned commit, without the new files that are `isLeftOut`. */
export async function combinePatches<Text>(
  steps: readonly AncestorStep<Text>[],
  read: (text: Text) => Promise<string>,
  isLeftOut: (path: RawPath) => boolean = () => false,
): Promise<string> {
  let plan = planReplay(steps);
  // A file is followed through its renames, which two snapshots may not agree on.
  const hasOneRoot = plan.filter((operation) => operation.kind === 'apply' && operation.to === 0).length === 1;
  if (!hasOneRoot && listPatchSources(plan).some(({ field }) => field === 'snapshot'))
    plan = planReplay(steps.map((step) => ({ ...step, snapshot: undefined })));

  const files = new FileTracker(isLeftOut);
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
      tree = files.apply(tree, field === 'snapshot' ? parseStoredSnapshot(text).patch : text);
    }
    trees.push(tree);
  }
  return files.format(at(trees.length - 1));
}

class FileTracker {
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
    for (const section of parsePatch(patch)) {
      const { from, to } = section;
      const file = from === undefined ? this.#getCreated(section, tree) : (byPath.get(from) ?? this.#getPinned(from));
      const version = file.apply(tree.get(file) ?? file.original, section);
      if (!version) throw new PatchConflictError(from ?? to);
      tree.set(file, version);
    }
    return tree;
  }

  merge({ base, ours, theirs, sides }: MergeOperation, at: (state: number) => Tree): Tree {
    const tree = new Map(at(ours));
    for (const [file, their] of at(theirs)) {
      const [was = file.original, our = file.original] = [at(base).get(file), tree.get(file)];
      if (their === was) continue;
      const merged = our === was ? their : file.merge(was, our, their, sides !== undefined);
      if (merged) tree.set(file, merged);
      else if (!this.#isOmitted(file, our.path ?? their.path)) throw new PatchConflictError(our.path ?? their.path);
    }
    return this.#resolvePathCollisions(tree);
  }

  format(tree: Tree): string {
    const shown = [...tree].filter(([file, { path }]) => !this.#isOmitted(file, path));
    // Where a file gives way to one of another kind, its deletion comes first.
    const sortKey = (file: TrackedFile, { path }: FileVersion): string =>
      path === undefined ? `${file.original.path}` : `${path}\0`;
    shown.sort((a, b) => compareText(sortKey(...a), sortKey(...b)));
    return shown.map(([file, version]) => file.format(version)).join('');
  }

  #isOmitted(file: TrackedFile, path: RawPath | undefined): boolean {
    return file.original.path === undefined && (path === undefined || this.#isLeftOut(path));
  }

  /** Each side may have put a file at one path, or a file where the other has a folder. */
  #resolvePathCollisions(tree: Map<TrackedFile, FileVersion>): Tree {
    const byPath = new Map<RawPath, FileVersion>();
    for (const [file, version] of tree) {
      const { path, content } = version;
      if (path === undefined || this.#isOmitted(file, path)) continue;
      const other = byPath.get(path);
      if (!other) byPath.set(path, version);
      else if (file.original.path === undefined && isSameContent(other.content, content)) tree.delete(file);
      else throw new PatchConflictError(path);
    }
    for (const path of byPath.keys()) {
      for (let end = path.indexOf('/'); end >= 0; end = path.indexOf('/', end + 1))
        if (byPath.has(path.slice(0, end))) throw new PatchConflictError(path.slice(0, end));
    }
    return tree;
  }

  #getPinned(path: RawPath): TrackedFile {
    const file = this.#pinned.get(path) ?? new TrackedFile(path);
    this.#pinned.set(path, file);
    return file;
  }

  #getCreated(section: PatchSection, tree: Tree): TrackedFile {
    const path = section.to ?? '';
    const created = this.#created.get(path) ?? [];
    this.#created.set(path, created);
    const earlier = [this.#pinned.get(path) ?? [], created].flat().find((file) => {
      const version = tree.get(file) ?? file.original;
      return version.path === undefined && (version === file.original || file.canRecreate(version, section));
    });
    if (earlier) return earlier;
    const file = new TrackedFile();
    created.push(file);
    return file;
  }
}

interface FileContent {
  /** Of its blob. Unknown after a merge of lines. */
  id?: string;
  /** Its first lines, which stand for the original's first `covered`. The original's others follow. */
  lines: TrackedLine[];
  covered: number;
  /** From a binary change on, the changes that follow those of `lines`, as they were stored. */
  opaque: Pick<PatchSection, 'oldId' | 'newId' | 'body'>[];
}

/** A file at one point of a run. */
interface FileVersion {
  /** Absent where it does not exist. */
  path?: RawPath;
  /** Absent while it is the original's. */
  mode?: string;
  content: FileContent;
  /** The section that made it from the original, where one did that alone. */
  text?: string;
}

const EMPTY_BINARY = `${BINARY_PATCH_MARKER}literal 0\nHcmV?d00001\n\n`;

/** One file through a run, whatever it is renamed to. Of its original, only what patches have shown is known. */
class TrackedFile {
  readonly original: FileVersion;
  readonly #lines: TrackedLine[] = [];
  #mode?: string;

  /** Without a path it is a file that a step creates. */
  constructor(path?: RawPath) {
    this.original = { path, content: { lines: [], covered: 0, opaque: [] } };
  }

  /** Undefined where the section does not fit that version. */
  apply(version: FileVersion, section: PatchSection & { text: string }): FileVersion | undefined {
    if (this.original.path !== undefined) this.#mode ??= section.oldMode;
    const content = section.oldId === undefined ? version.content : this.#applyToContent(version.content, section);
    const text = version === this.original ? section.text : undefined;
    return content && { path: section.to, mode: section.newMode ?? version.mode, content, text };
  }

  /** Whether this new file can count as a change to the deleted one that had its path. */
  canRecreate(deleted: FileVersion, { newMode, body }: PatchSection): boolean {
    const isSameKind = this.original.path === undefined || this.#mode?.slice(0, 2) === newMode?.slice(0, 2);
    return isSameKind && (deleted.content.opaque.length === 0 || body.startsWith(BINARY_PATCH_MARKER));
  }

  /** Undefined for a conflict, and where both sides changed a file that patches hold as binary. */
  merge(base: FileVersion, ours: FileVersion, theirs: FileVersion, isStrict: boolean): FileVersion | undefined {
    const pick = (isSame: (a: FileVersion, b: FileVersion) => boolean): FileVersion | undefined =>
      isSame(base, theirs) || isSame(ours, theirs) ? ours : isSame(base, ours) ? theirs : undefined;
    const byPath = pick((a, b) => a.path === b.path);
    const byMode = pick((a, b) => (a.mode ?? this.#mode) === (b.mode ?? this.#mode));
    const byContent = pick((a, b) => isSameContent(a.content, b.content));
    if (!byPath || !byMode) return undefined;
    if (byContent) return { path: byPath.path, mode: byMode.mode, content: byContent.content };
    if (byPath.path === undefined || [base, ours, theirs].some(({ content }) => content.opaque.length > 0))
      return undefined;
    const lines = mergeLines(
      this.#allLines(base.content),
      this.#allLines(ours.content),
      this.#allLines(theirs.content),
      isStrict,
    );
    return (
      lines && { path: byPath.path, mode: byMode.mode, content: { lines, covered: this.#lines.length, opaque: [] } }
    );
  }

  /** The changes from the original, for `git apply`. A binary file may take several sections. */
  format({ path: to, mode: newMode = this.#mode, content, text }: FileVersion): string {
    const { path: from, content: first } = this.original;
    if (text !== undefined) return text;
    if (from === undefined && to === undefined) return '';
    const { opaque, id: newId } = content;
    const [hunks, oldId] = [formatHunks(this.#lines, this.#allLines(content)), first.id];
    let changes = opaque;
    if (isSameContent(first, content)) changes = [];
    else if (opaque.length === 0)
      changes = hunks || from === undefined || to === undefined ? [{ oldId, newId, body: hunks }] : [];
    else if (to === undefined) changes = [{ oldId, newId, body: EMPTY_BINARY }];
    else if (hunks) changes = [{ oldId, newId: opaque[0]?.oldId, body: hunks }, ...opaque];
    if (changes.length === 0 && from === to && newMode === this.#mode) return '';
    const [head = { body: '' }, ...rest] = changes;
    return [
      formatPatchSection({ from, to, oldMode: this.#mode, newMode, ...head }),
      ...rest.map((change) => formatPatchSection({ from: to, to, oldMode: newMode, newMode, ...change })),
    ].join('');
  }

  #applyToContent(content: FileContent, { oldId, newId: id, body }: PatchSection): FileContent | undefined {
    const first = this.original.content;
    first.id ??= oldId;
    if (content.id !== undefined && content.id !== oldId) return undefined;
    if (body.startsWith(`${BINARY_PATCH_MARKER}literal`)) {
      // It holds the whole new content, so no earlier change is needed. Its second hunk would only undo this one.
      return { ...first, id, opaque: [{ oldId: first.id, newId: id, body: body.slice(0, body.indexOf('\n\n') + 2) }] };
    }
    if (body.startsWith(BINARY_PATCH_MARKER) || content.opaque.length > 0)
      return { ...content, id, opaque: [...content.opaque, { oldId, newId: id, body }] };
    const known = content.covered + countRequiredLines(body) - content.lines.length;
    while (this.#lines.length < known) this.#lines.push({});
    const lines = applyHunks(this.#allLines(content), body);
    return lines && { id, lines, covered: this.#lines.length, opaque: [] };
  }

  #allLines({ lines, covered }: FileContent): TrackedLine[] {
    return [...lines, ...this.#lines.slice(covered)];
  }
}

function isSameContent(a: FileContent, b: FileContent): boolean {
  return a === b || (a.id !== undefined && a.id === b.id);
}
