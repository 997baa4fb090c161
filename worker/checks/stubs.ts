// Finds placeholders that an agent left instead of real work. Text that only mentions a marker does not count.
import { parsePatchFiles } from '../../core/git/patch-text.ts';

export interface StubMarker {
  /** `the output`, or a file's path. */
  where: string;
  line: string;
}

/** Every marker contains one of these words, so one search clears most results. */
const HINT = /todo|fixme|tbd|implement|placeholder|stub|lorem ipsum|\bhere\b|insert|rest of|fill[ -]?(?:me )?in/i;

/** A marker with one of these references is tracked work: `TODO(#12)`, `TODO: PROJ-7`, a link. */
const TRACKED = /#\d+|\b[A-Z]{2,}-\d+\b|https?:\/\//;
const COMMENT = String.raw`(?:^|[\s{(;])(?:\/\/+|#+|\/\*+|<!--|--|;+|""")\s*`;
const WORD = String.raw`(?:TODO|FIXME|TBD)`;
/** Matches the word as a label or on its own, but not as part of a name such as `TODO app` or `TODO list`. */
const AS_LABEL = String.raw`${WORD}(?:\([^)]*\))?(?:[*_]*\s*[:–—]|\s+-\s|\s*(?:\*\/|-->)|[\s.*_/>-]*$)`;
const TO_DO = String.raw`(?:implement|add|fill|write|finish|complete|fix|replace|handle)\b`;

const NOTES = [
  new RegExp(String.raw`${COMMENT}(?:${AS_LABEL}|${WORD}\s+${TO_DO})`),
  new RegExp(String.raw`^(?:[-*>_\s]|\d+[.)])*(?:${AS_LABEL}|${WORD}\s+${TO_DO})`),
  new RegExp(String.raw`[.!?]\s+${WORD}:\s*${TO_DO}`),
  new RegExp(String.raw`${COMMENT}(?:todo|fixme):\s*${TO_DO}`, 'i'),
];

const PLACEHOLDERS = [
  /^[^:]{1,60}:[\s*_]*(?:TODO|TBD)[\s.*_]*$/,
  /[[<](?:TODO|TBD|PLACEHOLDER)(?::[^\]>]{0,80})?[\]>](?!\()/,
  /[[<](?:insert|add|put|your|fill in)\b[^\]>=]{0,60}\bhere[\]>](?!\()/i,
  /\blorem ipsum dolor\b/i,
  /^\W*(?:not (?:yet )?implemented(?: yet)?|to be implemented|placeholder|stub|this is (?:just |only )?a (?:stub|placeholder)\b.*)[.!]?$/i,
  /\braise NotImplementedError\b|\bthrow new NotImplemented\w*\(|\b(?:todo|unimplemented)!\(|(?:^|[=\s])TODO\(\s*(?:"|\))/,
  /\b(?:throw new \w+|panic!?|raise \w+|fatalError)\(\s*["'`](?:todo\b|stub\b|unimplemented|(?:method |function )?not (?:yet )?implemented)/i,
  new RegExp(
    String.raw`${COMMENT}(?:\.{3}|…)?\s*\(?(?:(?:your |the )?(?:code|implementation|logic) (?:goes )?here|(?:the )?rest of (?:the )?(?:code|implementation|file|function|class)\W*(?:$|here|goes|remains|unchanged|omitted)|(?:stub|placeholder)(?: implementation)?\W*$|implement (?:me|this|later)\b|not (?:yet )?implemented\W*$)`,
    'i',
  ),
];

/** Notes for later steps, task lists, and generated or vendored files. */
const SKIPPED_PATHS =
  /^\.agents\/|(?:^|\/)(?:TODO[^/]*\.(?:md|txt)|TODO|[^/]*\.(?:lock|snap|patch|diff|min\.js)|package-lock\.json)$|(?:^|\/)(?:vendor|node_modules|third_party)\//i;
/** An object or enum field that is named `TODO`. */
const FIELD = /^TODO: (?:.*[,;]|['"[{\d].*)$/;
const ABSTRACT = /abstract|subclass|override|\bProtocol\b/i;
const FENCED = /^ *```[^]*?^ *```/gm;
const CODE = /\/[/*]|[^\s#]\s+#|\b(?:raise|throw) |!\(/;
const MAX_LINE_CHARS = 2000;
const MAX_COMMENTS = 200;

/** Used to tell markers that an output introduces from markers that it quotes. */
export interface QuotableSources {
  /** The texts that the agent was shown. */
  shown: Iterable<string>;
  /** The task is a review, so any code in the output is someone else's. */
  reviews?: boolean;
}

/** Searches an output and a patch's added lines. `sources` is called only if the output has a marker. */
export function findStubs(result: { output: string; changes?: string }, sources: () => QuotableSources): StubMarker[] {
  return [...findInOutput(result.output, sources), ...findInChanges(result.changes ?? '')];
}

function findInOutput(output: string, sources: () => QuotableSources): StubMarker[] {
  if (!HINT.test(output)) return [];
  const markedIn = (texts: readonly string[]): string[] => {
    const lines = texts.flatMap((text) => text.split('\n'));
    const isOwn = (line: string, at: number): boolean => !/^\s*>/.test(line) && !isHeadingOfList(lines, at);
    return lines.filter((line, at) => HINT.test(line) && isOwn(line, at) && isMarker(withoutQuotes(line), lines, at));
  };
  const texts = extractStrings(output);
  if (markedIn(texts).length === 0) return [];
  const { shown, reviews } = sources();
  const marked = reviews
    ? markedIn(texts.map((text) => text.replaceAll(FENCED, ''))).filter((line) => !CODE.test(line))
    : markedIn(texts);
  const known = new Set<string>();
  for (const text of shown) {
    const hinted = HINT.test(text) ? text.split('\n').filter((line) => HINT.test(line)) : [];
    for (const form of hinted.flatMap((line) => listLineForms(line))) known.add(form);
  }
  // A sentence may quote a whole comment.
  const comments = [...known].filter((line) => line.length > 8 && /^(?:\/[/*]|#|--)/.test(line)).slice(0, MAX_COMMENTS);
  const isQuoted = (line: string): boolean =>
    listLineForms(line).some((form) => known.has(form)) || comments.some((comment) => line.includes(comment));
  return marked.filter((line) => !isQuoted(line)).map((line) => ({ where: 'the output', line: line.trim() }));
}

function findInChanges(patch: string): StubMarker[] {
  if (!HINT.test(patch)) return [];
  const files = parsePatchFiles(patch);
  const removed = files.flatMap(({ lines }) => lines.filter((line) => line.startsWith('-')));
  const moved = new Set(removed.map((line) => line.slice(1).trim()));
  return files.flatMap(({ path, lines }) => {
    if (SKIPPED_PATHS.test(path)) return [];
    const texts = lines.map((line) => line.slice(1));
    const isProse = /\.(?:md|mdx|rst|txt)$/i.test(path);
    return texts.flatMap((text, at) => {
      if (!lines[at]?.startsWith('+') || moved.has(text.trim()) || (isProse && isHeadingOfList(texts, at))) return [];
      return isMarker(isProse ? withoutQuotes(text) : text, texts, at) ? { where: path, line: text.trim() } : [];
    });
  });
}

function isMarker(text: string, lines: readonly string[], at: number): boolean {
  if (text.length > MAX_LINE_CHARS || !HINT.test(text)) return false;
  const line = text.trim();
  if (FIELD.test(line)) return false;
  if (NOTES.some((pattern) => pattern.test(line))) return !TRACKED.test(line);
  if (!PLACEHOLDERS.some((pattern) => pattern.test(line))) return false;
  // Abstract methods are commonly written this way.
  const nearby = lines.slice(Math.max(0, at - 4), at + 1);
  return !(line.includes('NotImplemented') && nearby.some((near) => ABSTRACT.test(near)));
}

/** A `## TODO` heading above list items is content, not a placeholder. */
function isHeadingOfList(lines: readonly string[], at: number): boolean {
  if (!/^[#*\s]*TODO[:*\s]*$/.test(lines[at] ?? '')) return false;
  return /^\s*(?:[-*]|\d+[.)]) /.test(lines.slice(at + 1, at + 3).find((line) => line.trim() !== '') ?? '');
}

/** Removes quoted text, which prose uses to mention a marker. A string argument of a call is code, and is kept. */
function withoutQuotes(line: string): string {
  return line.replaceAll(/(?<!\()(?:`[^`]+`|"[^"]+"|“[^”]+”)/g, '‹›');
}

/** Returns the line with and without a diff sign, list bullet or search-result prefix. */
function listLineForms(line: string): string[] {
  return [line.trim(), line.replace(/^\s*(?:[-+*] ?)?(?:[^\s:]*:?\d+[:|]\s*)?/, '').trim()];
}

/** Returns the string values of a JSON output, or the whole output if it is not JSON. */
function extractStrings(output: string): string[] {
  const texts: string[] = [];
  try {
    JSON.parse(output, (_, value: unknown) => {
      // A single word is as likely to be an enum value, such as a status.
      if (typeof value === 'string' && !/^[A-Z]+$|^[a-z]+$/.test(value)) texts.push(value);
      return value;
    });
    return texts;
  } catch {
    return [output];
  }
}
