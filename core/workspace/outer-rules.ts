import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import picomatch from 'picomatch';

const SUBJECT = 'Copy the folder given to --workspace';
/** No rule starts with the sign of a comment. */
const PREFIX_LINE = '# prefix: ';

/** What a folder's copy needs to know of the folder's surroundings. */
export interface Surroundings {
  /** The ignore rules from outside the folder. */
  rules: string[];
  /** The folder's path in its repository, where it is a subfolder of one. */
  prefix?: string;
}

/**
 * The message of a folder's copy. Ignore rules from outside the folder are in no file of the copy,
 * so they ride here, and what a step builds is ignored as it would be in the folder itself.
 */
export function snapshotMessage({ rules, prefix }: Surroundings): string {
  return [SUBJECT, '', ...(prefix ? [PREFIX_LINE + JSON.stringify(prefix)] : []), ...rules].join('\n');
}

/** What such a message holds. Undefined for any other commit's. */
export function surroundingsIn(message: string): Surroundings | undefined {
  const [subject, ...lines] = message.split('\n');
  if (subject !== SUBJECT) return undefined;
  const prefix = lines.find((line) => line.startsWith(PREFIX_LINE))?.slice(PREFIX_LINE.length);
  return { rules: lines.filter((line) => /^[^#]/.test(line)), prefix: prefix && (JSON.parse(prefix) as string) };
}

/** The rules that reach the folder `names` below `top`, from `files` and from the folders above it. The last wins. */
export function outerRules(top: string, names: readonly string[], files: readonly string[]): string[] {
  const rulesOf = (file: string, depth: number): string[] => {
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return [];
    const lines = new TextDecoder().decode(readFileSync(file)).split(/\r?\n/);
    return lines.filter((line) => /^[^#]/.test(line)).flatMap((line) => lowered(line, names.slice(depth)));
  };
  return [
    ...files.flatMap((file) => rulesOf(file, 0)),
    ...names.flatMap((_, depth) => rulesOf(join(top, ...names.slice(0, depth), '.gitignore'), depth)),
  ];
}

/** A rule as it reads from a folder further down: nothing where it can't reach there. */
function lowered(rule: string, names: readonly string[]): string[] {
  const sign = rule.startsWith('!') ? '!' : '';
  const pattern = rule.slice(sign.length);
  if (names.length === 0 || !/\/./.test(pattern)) return [rule];
  return remainders(pattern.replace(/^\//, '').split('/'), names).map((rest) => `${sign}/${rest}`);
}

function remainders(parts: readonly string[], names: readonly string[]): string[] {
  const [part, ...rest] = parts;
  const [name, ...below] = names;
  if (!part) return [];
  if (name === undefined) return [parts.join('/')];
  if (part === '**') return [...remainders(parts, below), ...remainders(rest, names)];
  const matches = picomatch.isMatch(name, part, { dot: true, nobrace: true, noextglob: true, nonegate: true });
  return matches ? remainders(rest, below) : [];
}
