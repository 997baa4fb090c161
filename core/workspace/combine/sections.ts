import type { RawPath } from '../paths.ts';

/** The part of a git patch that is about one file. */
export interface Section {
  /** Absent for a new file. */
  from?: RawPath;
  /** Absent for a deleted file. */
  to?: RawPath;
  oldMode?: string;
  newMode?: string;
  /** Of the blobs. Absent where the content stays. */
  oldId?: string;
  newId?: string;
  /** Its hunks, of lines or binary. */
  body: string;
}

export const BINARY = 'GIT binary patch\n';

/** Git's escapes for the bytes 7 to 13. */
const ESCAPES = 'abtnvfr';

/** Each section with its text. */
export function parseSections(patch: string): (Section & { text: string })[] {
  return patch
    .split(/(?<=\n)(?=diff --git )/)
    .filter(Boolean)
    .map((text) => ({ ...parseSection(text), text }));
}

function parseSection(text: string): Section {
  const end = text.search(/(?<=\n)(@@ |GIT binary patch\n)/);
  const header = end < 0 ? text : text.slice(0, end);
  const field = (name: string): string | undefined => new RegExp(`(?:^|\n)${name} ([^\n]+)`).exec(header)?.[1];
  const names = field('diff --git') ?? '';
  // Without a rename the header is the same name twice.
  const path = unquote(names.slice(Math.ceil(names.length / 2))).slice('b/'.length);
  const [from = path, to = path] = [field('rename from'), field('rename to')].map((name) => name && unquote(name));
  const [created, deleted] = [field('new file mode'), field('deleted file mode')];
  const [oldId, newId, mode] = field('index')?.split(/\.\.| /) ?? [];
  return {
    from: created ? undefined : from,
    to: deleted ? undefined : to,
    oldMode: field('old mode') ?? deleted ?? mode,
    newMode: field('new mode') ?? created ?? mode,
    oldId,
    newId,
    body: text.slice(header.length),
  };
}

export function formatSection({ from, to, oldMode, newMode, oldId, newId, body }: Section): string {
  const [a, b] = [quote(`a/${from ?? to}`), quote(`b/${to ?? from}`)];
  const header = [`diff --git ${a} ${b}`];
  if (from === undefined) header.push(`new file mode ${newMode}`);
  else if (to === undefined) header.push(`deleted file mode ${oldMode}`);
  else {
    if (oldMode !== newMode) header.push(`old mode ${oldMode}`, `new mode ${newMode}`);
    if (from !== to) header.push(`rename from ${quote(from)}`, `rename to ${quote(to)}`);
  }
  const keepsMode = from !== undefined && to !== undefined && oldMode === newMode;
  if (oldId && newId) header.push(`index ${oldId}..${newId}${keepsMode ? ` ${oldMode}` : ''}`);
  if (body.startsWith('@@')) {
    const named = (path: RawPath | undefined, name: string): string =>
      path === undefined ? '/dev/null' : name + (name.includes(' ') ? '\t' : '');
    header.push(`--- ${named(from, a)}`, `+++ ${named(to, b)}`);
  }
  return `${header.join('\n')}\n${body}`;
}

/** The same changes, to files below that folder. */
export function withPrefix(patch: string, prefix: RawPath): string {
  const below = (path: RawPath | undefined): RawPath | undefined => path && `${prefix}/${path}`;
  return parseSections(patch)
    .map((section) => formatSection({ ...section, from: below(section.from), to: below(section.to) }))
    .join('');
}

function unquote(name: string): RawPath {
  if (!name.startsWith('"')) return name;
  return name.slice(1, -1).replaceAll(/\\([0-7]{3}|.)/g, (_, escape: string) => {
    if (escape.length === 3) return String.fromCharCode(Number.parseInt(escape, 8));
    return ESCAPES.includes(escape) ? String.fromCharCode(7 + ESCAPES.indexOf(escape)) : escape;
  });
}

function quote(path: RawPath): string {
  const escaped = path.replaceAll(/[^ -~]|["\\]/g, (byte) => {
    const code = byte.charCodeAt(0);
    return `\\${'"\\'.includes(byte) ? byte : (ESCAPES[code - 7] ?? code.toString(8).padStart(3, '0'))}`;
  });
  return escaped === path ? path : `"${escaped}"`;
}
