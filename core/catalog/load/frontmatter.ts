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

interface Frontmatter {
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

/** Invalid frontmatter runs the YAML parser once per field, so its size is limited. */
const MAX_BYTES = 64 * KiB;

/** These fields are text even if YAML reads another type, as in `name: 007` or `description: [draft]`. */
const TEXT_FIELDS = new Set(['name', 'description']);

/** Matches unquoted text in which YAML finds a comment, or whose first word it reads as a tag or an anchor. */
const LOSES_WORDS = /^[^'"|>&*!#].*[ \t]#|^#\S|^[!&]\w+ +[^\s'"|>]/s;

/**
 * Parses frontmatter as YAML. A field that YAML rejects or misreads keeps its raw text, with a warning.
 *
 * Published skills need this fallback, because their descriptions are often unquoted prose: YAML rejects
 * `Use for: mail`, and silently cuts `Closes issue #12` at the `#`. Throws only a `ParseLimitError`.
 */
export function parseFrontmatter({ text, line }: NonNullable<MarkdownParts['frontmatter']>, path: string): Frontmatter {
  if (Buffer.byteLength(text) > MAX_BYTES) {
    const message = `its frontmatter is over the limit of ${formatBytes(MAX_BYTES)}. Move text into the body.`;
    throw new ParseLimitError({ path, line }, message);
  }
  const whole = parseYamlMap(text, path, line);
  const warnings = whole.error ? [whole.error] : [];
  const fields = new Map(Array.from(whole.values, ([key, value]) => [key, { value, line }]));
  for (const { key, source, line: keyLine } of splitFields(text, line, whole.error !== undefined)) {
    const raw = source.slice(source.indexOf(':') + 1).trim();
    const { values, error } = whole.error ? parseYamlMap(source, path, keyLine) : whole;
    if (!error && !values.has(key)) continue;
    const value = error ? joinLines(raw) : values.get(key);
    const problem = findMisreading(key, raw, value);
    const message = `the ${key} has no quotes, so YAML ${problem}. Put it in quotes.`;
    if (problem) warnings.push(warningAt({ path, line: keyLine }, message));
    fields.set(key, { value: problem ? joinLines(raw) : value, line: keyLine });
  }
  return { fields, warnings };
}

/** A top-level field's text, including its key and its continuation lines. */
type FieldSource = { key: string; source: string; line: number };

function splitFields(text: string, firstLine: number, isInvalid: boolean): FieldSource[] {
  const fields: FieldSource[] = [];
  for (const [index, source] of text.split('\n').entries()) {
    // A line such as `https://example.com` starts no field, but `name:mail` does.
    const key = /^([\w-]+)[ \t]*:(?:[ \t]|$|(?<=^(?:name|description):))/.exec(source)?.[1];
    const last = fields.at(-1);
    // An unindented description often continues with lines such as "Examples:".
    const continues = isInvalid && last?.key === 'description' && /^[A-Z]/.test(source);
    if (key !== undefined && !continues) fields.push({ key, source, line: firstLine + index });
    else if (last && !source.startsWith('#')) last.source += `\n${source}`;
  }
  return fields;
}

function findMisreading(key: string, raw: string, value: unknown): string | undefined {
  if (key === 'description' && LOSES_WORDS.test(raw)) return 'drops part of it';
  const isText = value === null || typeof value === 'string' || raw.startsWith('- ');
  return TEXT_FIELDS.has(key) && !isText ? 'does not read it as text' : undefined;
}

/** Joins a raw value's lines, without a block indicator or quotes around the whole. */
function joinLines(raw: string): string {
  const lines = raw.replace(/^[|>][+-]?[ \t]*\n/, '').split('\n');
  const text = lines.flatMap((line) => line.trim() || []).join(' ');
  return /^(["']).*\1$/s.test(text) ? text.slice(1, -1) : text;
}

function parseYamlMap(text: string, path: string, line: number): { values: Map<string, unknown>; error?: Diagnostic } {
  const plain = parsePlainLines(text);
  if (plain) return { values: plain };
  try {
    const value = readDocuments(text, path, line)[0]?.value ?? {};
    if (!isRecord(value)) throw InputError.at(path, 'write each field as "key: value".');
    return { values: new Map(Object.entries(value)) };
  } catch (error) {
    if (error instanceof ParseLimitError) throw error;
    const [first] = unwrapInputError(error);
    const message = `the frontmatter is not valid YAML: ${first?.message}`;
    return { values: new Map(), error: warningAt({ path, line, ...first }, message) };
  }
}

const PLAIN_LINE = /^([a-z][a-z-]*): ([A-Za-z][^\p{Cc}\p{Cf}]*)$/u;
const NOT_PLAIN_TEXT = /: | #|[: ]$|^(?:true|false|null)$/i;

/** A fast path for lines of `key: plain words`, without which a large library takes about 40% longer to load. */
export function parsePlainLines(text: string): Map<string, string> | undefined {
  const fields = new Map<string, string>();
  for (const line of text.split('\n').filter(Boolean)) {
    const [, key, value] = PLAIN_LINE.exec(line) ?? [];
    if (!key || !value || fields.has(key) || NOT_PLAIN_TEXT.test(key) || NOT_PLAIN_TEXT.test(value)) return undefined;
    fields.set(key, value);
  }
  return fields;
}
