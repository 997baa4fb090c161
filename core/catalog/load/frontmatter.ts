import { formatBytes, KiB } from '../../limits.ts';
import { InputError, warningAt, type Diagnostic } from '../../parse/diagnostics.ts';
import { readDocuments } from '../../parse/document.ts';
import { isRecord } from '../../parse/json.ts';
import { ParseLimitError } from '../../parse/yaml.ts';
import { unwrapInputError } from '../errors.ts';

export interface MarkdownParts {
  /** The text between the two `---` lines, and the line of the file where it starts. */
  frontmatter?: { text: string; line: number };
  /** Without leading blank lines and trailing white space. */
  body: string;
  bodyLine: number;
}

export interface Frontmatter {
  fields: ReadonlyMap<string, { value: unknown; line: number }>;
  /** Reports text that other tools' YAML parsers would reject or read differently. */
  warnings: Diagnostic[];
}

const OPENING = /^\s*---[ \t]*\n/;

export function opensFrontmatter(text: string): boolean {
  return OPENING.test(text);
}

export function splitMarkdown(text: string): MarkdownParts {
  const opening = OPENING.exec(text)?.[0] ?? '';
  const closing = opening ? /^(?:---|\.\.\.)[ \t]*$/m.exec(text.slice(opening.length)) : null;
  const end = closing ? opening.length + closing.index + closing[0].length : 0;
  const lineAt = (offset: number): number => text.slice(0, offset).split('\n').length;
  const body = trimBlock(text.slice(end));
  const bodyLine = lineAt(Math.max(end, text.trimEnd().length - body.length));
  if (!closing) return { body, bodyLine };
  // Copy the text: V8 keeps the whole string alive for a slice, so each description would hold its file in memory.
  const fields = Buffer.from(text.slice(opening.length, opening.length + closing.index)).toString();
  return { frontmatter: { text: fields, line: lineAt(opening.length) }, body, bodyLine };
}

/** Trims the text, but keeps the indentation of its first line. */
export function trimBlock(text: string): string {
  const start = text.length - text.trimStart().length;
  return text.slice(text.lastIndexOf('\n', start - 1) + 1).trimEnd();
}

/** One top-level key, with the lines that belong to it. */
interface Section {
  key: string;
  line: number;
  text: string;
  /** What follows the colon. */
  typed: string;
}

/** Fields that are text whatever they look like: `name: 007`, `description: [draft]`. */
const TEXT_FIELDS = new Set(['name', 'description']);

/** Unquoted text in which YAML finds a comment, or whose first word it takes for a tag or an anchor. */
const LOSES_WORDS = /^[^'"|>&*!#].*[ \t]#|^#\S|^[!&]\w+ +[^\s'"|>]/s;

/** Broken frontmatter starts the parser once for each key. */
const FRONTMATTER_BYTES = 64 * KiB;

/**
 * Reads frontmatter as its author meant it. Where the whole is not valid YAML, each key is read on its own,
 * and a value that still is not is taken as it was typed. It throws only `PastBound`.
 */
export function parseFrontmatter({ text, line }: NonNullable<MarkdownParts['frontmatter']>, path: string): Frontmatter {
  if (Buffer.byteLength(text) > FRONTMATTER_BYTES) {
    const message = `its frontmatter is over the limit of ${formatBytes(FRONTMATTER_BYTES)}. Move text into the body.`;
    throw new ParseLimitError({ path, line }, message);
  }
  const whole = parsePlainLines(text) ?? tryYaml(text, path, line);
  const sections = sectionsOf(text, line, 'error' in whole);
  const warnings = 'error' in whole ? [whole.error] : [];
  const fields = new Map('error' in whole ? [] : whole.entries.map(([key, value]) => [key, { value, line }]));
  for (const section of sections) {
    const read = 'error' in whole ? readAlone(section, path) : fields.get(section.key)?.value;
    if (read === undefined) continue;
    const { key, typed } = section;
    const cut = key === 'description' && LOSES_WORDS.test(typed);
    const misread = TEXT_FIELDS.has(key) && read !== null && typeof read !== 'string' && !typed.startsWith('- ');
    if (cut || misread) {
      const how = cut ? 'drops part of it' : 'does not read it as text';
      warnings.push(
        warningAt({ path, line: section.line }, `the ${key} has no quotes, so YAML ${how}. Put it in quotes.`),
      );
    }
    fields.set(key, { value: cut || misread ? asTyped(typed) : read, line: section.line });
  }
  return { fields, warnings };
}

function sectionsOf(text: string, firstLine: number, isBroken: boolean): Section[] {
  const sections: Section[] = [];
  for (const [index, line] of text.split('\n').entries()) {
    const start = /^([\w-]+)[ \t]*:(?:[ \t]+|$|(?<=^(?:name|description):))/.exec(line);
    const last = sections.at(-1);
    // A description that runs on without indentation often has lines such as "Examples:".
    const runsOn = isBroken && last?.key === 'description' && /^[A-Z]/.test(line);
    if (start && !runsOn) {
      sections.push({ key: start[1] ?? '', line: firstLine + index, text: line, typed: line.slice(start[0].length) });
    } else if (last && !line.startsWith('#')) {
      last.text += `\n${line}`;
      last.typed += `\n${line}`;
    }
  }
  return sections.map((section) => ({ ...section, typed: section.typed.trim() }));
}

const PLAIN_LINE = /^([a-z][a-z-]*): ([A-Za-z][^\p{Cc}\p{Cf}]*)$/u;
const NOT_PLAIN_TEXT = /: | #|[: ]$|^(?:true|false|null)$/i;

/** Most frontmatter is a few lines of plain words, and starting the YAML parser on them would be half of loading. */
export function parsePlainLines(text: string): { entries: [string, unknown][] } | undefined {
  const fields = new Map<string, string>();
  for (const line of text.split('\n').filter(Boolean)) {
    const [, key, value] = PLAIN_LINE.exec(line) ?? [];
    if (!key || !value || fields.has(key) || NOT_PLAIN_TEXT.test(key) || NOT_PLAIN_TEXT.test(value)) return undefined;
    fields.set(key, value);
  }
  return { entries: [...fields] };
}

function tryYaml(text: string, path: string, line: number): { entries: [string, unknown][] } | { error: Diagnostic } {
  try {
    const value = readDocuments(text, path, line)[0]?.value ?? {};
    if (!isRecord(value)) throw InputError.at(path, 'write each field as "key: value".');
    return { entries: Object.entries(value) };
  } catch (error) {
    if (error instanceof ParseLimitError) throw error;
    const [first] = unwrapInputError(error);
    return { error: warningAt({ path, line, ...first }, `the frontmatter is not valid YAML: ${first?.message}`) };
  }
}

function readAlone(section: Section, path: string): unknown {
  const read = tryYaml(section.text, path, section.line);
  return 'error' in read ? asTyped(section.typed) : read.entries[0]?.[1];
}

/** The value's lines as one, without a block's indicator or quotes around the whole. */
function asTyped(typed: string): string {
  const lines = typed.replace(/^[|>][+-]?[ \t]*\n/, '').split('\n');
  const text = lines
    .map((line) => line.trim())
    .filter(Boolean)
    .join(' ');
  return /^(["']).*\1$/s.test(text) ? text.slice(1, -1) : text;
}
