import type { RawPath } from '../paths.ts';
import { applyHunks, formatHunks, linesNeeded, mergeLines, type Line } from './lines.ts';
import { BINARY, formatSection, type Section } from './sections.ts';

interface Content {
  /** Of its blob. Unknown after a merge of lines. */
  id?: string;
  /** Its first lines, which stand for the original's first `covered`. The original's others follow. */
  lines: Line[];
  covered: number;
  /** From a binary change on, the changes that follow those of `lines`, as they were stored. */
  opaque: Pick<Section, 'oldId' | 'newId' | 'body'>[];
}

/** A file at one point of a run. */
export interface Version {
  /** Absent where it does not exist. */
  path?: RawPath;
  /** Absent while it is the original's. */
  mode?: string;
  content: Content;
  /** The section that made it from the original, where one did that alone. */
  text?: string;
}

const EMPTY_BINARY = `${BINARY}literal 0\nHcmV?d00001\n\n`;

/** One file through a run, whatever it is renamed to. Of its original, only what patches have shown is known. */
export class TrackedFile {
  readonly original: Version;
  readonly #lines: Line[] = [];
  #mode?: string;

  /** Without a path it is a file that a step creates. */
  constructor(path?: RawPath) {
    this.original = { path, content: { lines: [], covered: 0, opaque: [] } };
  }

  /** Undefined where the section does not fit that version. */
  apply(version: Version, section: Section & { text: string }): Version | undefined {
    if (this.original.path !== undefined) this.#mode ??= section.oldMode;
    const content = section.oldId === undefined ? version.content : this.#changed(version.content, section);
    const text = version === this.original ? section.text : undefined;
    return content && { path: section.to, mode: section.newMode ?? version.mode, content, text };
  }

  /** Whether this new file can count as a change to the deleted one that had its path. */
  mayReturnAs(deleted: Version, { newMode, body }: Section): boolean {
    const isSameKind = this.original.path === undefined || this.#mode?.slice(0, 2) === newMode?.slice(0, 2);
    return isSameKind && (deleted.content.opaque.length === 0 || body.startsWith(BINARY));
  }

  /** Undefined for a conflict, and where both sides changed a file that patches hold as binary. */
  merge(base: Version, ours: Version, theirs: Version, isStrict: boolean): Version | undefined {
    const pick = (isSame: (a: Version, b: Version) => boolean): Version | undefined =>
      isSame(base, theirs) || isSame(ours, theirs) ? ours : isSame(base, ours) ? theirs : undefined;
    const byPath = pick((a, b) => a.path === b.path);
    const byMode = pick((a, b) => (a.mode ?? this.#mode) === (b.mode ?? this.#mode));
    const byContent = pick((a, b) => isSameContent(a.content, b.content));
    if (!byPath || !byMode) return undefined;
    if (byContent) return { path: byPath.path, mode: byMode.mode, content: byContent.content };
    if (byPath.path === undefined || [base, ours, theirs].some(({ content }) => content.opaque.length > 0))
      return undefined;
    const lines = mergeLines(
      this.#whole(base.content),
      this.#whole(ours.content),
      this.#whole(theirs.content),
      isStrict,
    );
    return (
      lines && { path: byPath.path, mode: byMode.mode, content: { lines, covered: this.#lines.length, opaque: [] } }
    );
  }

  /** The changes from the original, for `git apply`. A binary file may take several sections. */
  format({ path: to, mode: newMode = this.#mode, content, text }: Version): string {
    const { path: from, content: first } = this.original;
    if (text !== undefined) return text;
    if (from === undefined && to === undefined) return '';
    const { opaque, id: newId } = content;
    const [hunks, oldId] = [formatHunks(this.#lines, this.#whole(content)), first.id];
    let changes = opaque;
    if (isSameContent(first, content)) changes = [];
    else if (opaque.length === 0)
      changes = hunks || from === undefined || to === undefined ? [{ oldId, newId, body: hunks }] : [];
    else if (to === undefined) changes = [{ oldId, newId, body: EMPTY_BINARY }];
    else if (hunks) changes = [{ oldId, newId: opaque[0]?.oldId, body: hunks }, ...opaque];
    if (changes.length === 0 && from === to && newMode === this.#mode) return '';
    const [head = { body: '' }, ...rest] = changes;
    return [
      formatSection({ from, to, oldMode: this.#mode, newMode, ...head }),
      ...rest.map((change) => formatSection({ from: to, to, oldMode: newMode, newMode, ...change })),
    ].join('');
  }

  #changed(content: Content, { oldId, newId: id, body }: Section): Content | undefined {
    const first = this.original.content;
    first.id ??= oldId;
    if (content.id !== undefined && content.id !== oldId) return undefined;
    if (body.startsWith(`${BINARY}literal`)) {
      // It holds the whole new content, so no earlier change is needed. Its second hunk would only undo this one.
      return { ...first, id, opaque: [{ oldId: first.id, newId: id, body: body.slice(0, body.indexOf('\n\n') + 2) }] };
    }
    if (body.startsWith(BINARY) || content.opaque.length > 0)
      return { ...content, id, opaque: [...content.opaque, { oldId, newId: id, body }] };
    const known = content.covered + linesNeeded(body) - content.lines.length;
    while (this.#lines.length < known) this.#lines.push({});
    const lines = applyHunks(this.#whole(content), body);
    return lines && { id, lines, covered: this.#lines.length, opaque: [] };
  }

  #whole({ lines, covered }: Content): Line[] {
    return [...lines, ...this.#lines.slice(covered)];
  }
}

export function isSameContent(a: Content, b: Content): boolean {
  return a === b || (a.id !== undefined && a.id === b.id);
}
