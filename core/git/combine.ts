// Combines steps' patches into one without the repository, which a client that reads a run may be unable to reach. It
// makes the same merges as a worker, using only the lines that the patches show.
import { getOrCreate } from '../collections.ts';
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
import { listPatchSources, parseStoredSnapshot, planReplay } from './replay-plan.ts';
import type { AncestorStep, MergeOperation } from './replay-plan.ts';

/** The files that differ from the pinned commit. */
type Tree = ReadonlyMap<TrackedFile, FileVersion>;

export class PatchConflictError extends Error {
  constructor(path: RawPath | undefined) {
    const file = formatRawPath(path ?? '');
    super(`parallel steps changed the same lines of ${file}, or both changed it and it is not UTF-8 text`);
  }
}

/** Returns the steps' changes as one patch against the pinned commit, without new files that are `isLeftOut`. */
export async function combinePatches<Text>(
  steps: readonly AncestorStep<Text>[],
  read: (text: Text) => Promise<string>,
  isLeftOut: (path: RawPath) => boolean = () => false,
): Promise<string> {
  let plan = planReplay(steps);
  // Files are tracked through renames, and two snapshots may disagree about those. Replay every patch in that case.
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
  /** The files of the pinned commit, by their path in it. */
  readonly #pinned = new Map<RawPath, TrackedFile>();
  /** The files that steps created, by their first path. A path can be reused after a rename. */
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
    // If a file is replaced by one of another type, its deletion must come first.
    const sortKey = (file: TrackedFile, { path }: FileVersion): string =>
      path === undefined ? `${file.original.path}` : `${path}\0`;
    shown.sort((a, b) => compareText(sortKey(...a), sortKey(...b)));
    return shown.map(([file, version]) => file.format(version)).join('');
  }

  #isOmitted(file: TrackedFile, path: RawPath | undefined): boolean {
    return file.original.path === undefined && (path === undefined || this.#isLeftOut(path));
  }

  /** Both sides may have put a file at the same path, or one a file where the other has a folder. */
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
    return getOrCreate(this.#pinned, path, () => new TrackedFile(path));
  }

  #getCreated(section: PatchSection, tree: Tree): TrackedFile {
    const path = section.to ?? '';
    const created = getOrCreate(this.#created, path, () => []);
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
  /** The git blob id. Unknown after a line merge. */
  id?: string;
  /** The leading lines. They replace the first `covered` lines of the original, whose remaining lines follow. */
  lines: TrackedLine[];
  covered: number;
  /** The changes that apply after `lines`, starting with the first binary one. They are kept as stored. */
  opaque: Pick<PatchSection, 'oldId' | 'newId' | 'body'>[];
}

/** A file's state at one point in a run. */
interface FileVersion {
  /** Absent if the file does not exist. */
  path?: RawPath;
  /** Absent while the mode is unchanged from the original. */
  mode?: string;
  content: FileContent;
  /** The text of the patch section that produced this version, if a single section did. */
  text?: string;
}

const EMPTY_BINARY = `${BINARY_PATCH_MARKER}literal 0\nHcmV?d00001\n\n`;

/** Tracks one file through a run, across renames. Only the original lines that patches have shown are known. */
class TrackedFile {
  readonly original: FileVersion;
  readonly #lines: TrackedLine[] = [];
  #mode?: string;

  /** `path` is absent for a file that a step creates. */
  constructor(path?: RawPath) {
    this.original = { path, content: { lines: [], covered: 0, opaque: [] } };
  }

  /** Returns undefined if the section does not apply to that version. */
  apply(version: FileVersion, section: PatchSection & { text: string }): FileVersion | undefined {
    if (this.original.path !== undefined) this.#mode ??= section.oldMode;
    const content = section.oldId === undefined ? version.content : this.#applyToContent(version.content, section);
    const text = version === this.original ? section.text : undefined;
    return content && { path: section.to, mode: section.newMode ?? version.mode, content, text };
  }

  /** Whether a new file can be treated as a change to the deleted file that had the same path. */
  canRecreate(deleted: FileVersion, { newMode, body }: PatchSection): boolean {
    const isSameKind = this.original.path === undefined || this.#mode?.slice(0, 2) === newMode?.slice(0, 2);
    return isSameKind && (deleted.content.opaque.length === 0 || body.startsWith(BINARY_PATCH_MARKER));
  }

  /** Returns undefined for a conflict, or if both sides changed a file that the patches treat as binary. */
  merge(base: FileVersion, ours: FileVersion, theirs: FileVersion, isStrict: boolean): FileVersion | undefined {
    const pick = (isSame: (a: FileVersion, b: FileVersion) => boolean): FileVersion | undefined =>
      isSame(base, theirs) || isSame(ours, theirs) ? ours : isSame(base, ours) ? theirs : undefined;
    const byPath = pick((a, b) => a.path === b.path);
    const byMode = pick((a, b) => (a.mode ?? this.#mode) === (b.mode ?? this.#mode));
    const byContent = pick((a, b) => isSameContent(a.content, b.content));
    if (!byPath || !byMode) return undefined;
    const merged = { path: byPath.path, mode: byMode.mode };
    if (byContent) return { ...merged, content: byContent.content };
    const isBinary = [base, ours, theirs].some(({ content }) => content.opaque.length > 0);
    if (merged.path === undefined || isBinary) return undefined;
    const toLines = ({ content }: FileVersion): TrackedLine[] => this.#allLines(content);
    const lines = mergeLines(toLines(base), toLines(ours), toLines(theirs), isStrict);
    return lines && { ...merged, content: { lines, covered: this.#lines.length, opaque: [] } };
  }

  /** Formats the changes from the original for `git apply`. A binary file may need several sections. */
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
      // A literal hunk has the whole new content, so earlier changes are dropped. So is the second hunk, which only
      // reverses it.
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
