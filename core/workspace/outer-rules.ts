import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import picomatch from 'picomatch';

const SUBJECT = 'Copy the folder given to --workspace';

/**
 * The message of a folder's copy. Ignore rules from outside the folder are in no file of the copy,
 * so they ride here, and what a step builds is ignored as it would be in the folder itself.
 */
export function snapshotMessage(rules: readonly string[]): string {
  return [SUBJECT, '', ...rules].join('\n');
}

/** The rules in such a message. Undefined for any other commit's. */
export function rulesIn(message: string): string[] | undefined {
  const [subject, ...rules] = message.split('\n');
  return subject === SUBJECT ? rules.filter(Boolean) : undefined;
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
