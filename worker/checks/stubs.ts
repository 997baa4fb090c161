// Finds what an agent left in place of work. A marker must stand where work should be: a mention of one is none.
import { parsePatchFiles } from '../../core/git/patch-text.ts';

export interface StubMarker {
  /** `the output`, or a file's path. */
  where: string;
  line: string;
}

/** Every marker has one of these, so most results are done with after one search. */
const HINT = /todo|fixme|tbd|implement|placeholder|stub|lorem ipsum|\bhere\b|insert|rest of|fill[ -]?(?:me )?in/i;

/** A marker that follows it is tracked work: `TODO(#12)`, `TODO: PROJ-7`, a link. */
const TRACKED = /#\d+|\b[A-Z]{2,}-\d+\b|https?:\/\//;
const COMMENT = String.raw`(?:^|[\s{(;])(?:\/\/+|#+|\/\*+|<!--|--|;+|""")\s*`;
const WORD = String.raw`(?:TODO|FIXME|TBD)`;
/** As a label, or alone. `TODO app` and `TODO list` name a thing. */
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

/** Notes for later steps, lists of tasks, and what tools write. */
const SKIPPED_PATHS =
  /^\.agents\/|(?:^|\/)(?:TODO[^/]*\.(?:md|txt)|TODO|[^/]*\.(?:lock|snap|patch|diff|min\.js)|package-lock\.json)$|(?:^|\/)(?:vendor|node_modules|third_party)\//i;
/** A field of an object or an enum that happens to be called so. */
const FIELD = /^TODO: (?:.*[,;]|['"[{\d].*)$/;
const ABSTRACT = /abstract|subclass|override|\bProtocol\b/i;
const FENCED = /^ *```[^]*?^ *```/gm;
const CODE = /\/[/*]|[^\s#]\s+#|\b(?:raise|throw) |!\(/;
const MAX_LINE_CHARS = 2000;
const MAX_COMMENTS = 200;

/** What tells an output's own markers from those that it reports. */
export interface QuotableSources {
  /** The texts that the agent may quote from. */
  shown: Iterable<string>;
  /** Its task is to judge work, so all code in its output is another's. */
  reviews?: boolean;
}

/** The sources are asked for only where the output has a marker. */
export function findStubs(
  { output, changes = '' }: { output: string; changes?: string },
  sources: () => QuotableSources,
): StubMarker[] {
  return [...findInOutput(output, sources), ...findInChanges(changes)];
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
  // A sentence may have a whole comment in it.
  const comments = [...known].filter((line) => line.length > 8 && /^(?:\/[/*]|#|--)/.test(line)).slice(0, MAX_COMMENTS);
  return marked
    .filter(
      (line) =>
        !listLineForms(line).some((form) => known.has(form)) && !comments.some((comment) => line.includes(comment)),
    )
    .map((line) => ({ where: 'the output', line: line.trim() }));
}

function findInChanges(patch: string): StubMarker[] {
  if (!HINT.test(patch)) return [];
  const files = parsePatchFiles(patch);
  const moved = new Set(
    files.flatMap(({ lines }) => lines.flatMap((line) => (line.startsWith('-') ? line.slice(1).trim() : []))),
  );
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
  // That is how an abstract method is written.
  return !(
    line.includes('NotImplemented') && lines.slice(Math.max(0, at - 4), at + 1).some((near) => ABSTRACT.test(near))
  );
}

/** `## TODO` above its entries is a list that the text makes, and no hole in it. */
function isHeadingOfList(lines: readonly string[], at: number): boolean {
  if (!/^[#*\s]*TODO[:*\s]*$/.test(lines[at] ?? '')) return false;
  return /^\s*(?:[-*]|\d+[.)]) /.test(lines.slice(at + 1, at + 3).find((line) => line.trim() !== '') ?? '');
}

/** Prose quotes what it talks about. A string that is a call's argument is code, and stays. */
function withoutQuotes(line: string): string {
  return line.replaceAll(/(?<!\()(?:`[^`]+`|"[^"]+"|“[^”]+”)/g, '‹›');
}

/** A line as it is, and without what a diff, a list or a search puts before it. */
function listLineForms(line: string): string[] {
  return [line.trim(), line.replace(/^\s*(?:[-+*] ?)?(?:[^\s:]*:?\d+[:|]\s*)?/, '').trim()];
}

/** The strings of an output that is JSON, or else the output. */
function extractStrings(output: string): string[] {
  const texts: string[] = [];
  try {
    JSON.parse(output, (_, value: unknown) => {
      // One word in capitals is as likely a status from a list of choices.
      if (typeof value === 'string' && !/^[A-Z]+$|^[a-z]+$/.test(value)) texts.push(value);
      return value;
    });
    return texts;
  } catch {
    return [output];
  }
}
