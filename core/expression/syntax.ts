import { parse } from '@bufbuild/cel';
import { messageOf } from '../input/problem.ts';
import { truncate } from '../input/text.ts';
import type { Node } from './tree.ts';

/** It takes a string that is never closed too, or the search would start again at each quote in it. */
const STRING = /"(?:[^"\\\n]|\\.)*("?)|'(?:[^'\\\n]|\\.)*('?)/g;
const WRAPPED = /^\s*(?:\$?\{\{(.*)\}\}|\$\{(.*)\}|\$\((.*)\))\s*$/s;

/** The parser's time grows with the square of a gap's length. */
const LONG_GAP = /\s{201}/;

/** Habits from other languages, as they look outside a string. */
const HABITS: [RegExp, string][] = [
  [/\$[{(]|\{\{/, 'Write the expression bare, without ${{ }} or {{ }}.'],
  [/["']/, 'Close the quote.'],
  [/[“”‘’]/, 'Use straight quotes.'],
  [/[=!]==/, 'Compare with == or !=.'],
  [/(?<![=!<>])=(?![=>~])/, 'Compare with ==.'],
  [/\b(and|or|not)\b/i, 'Write && for and, || for or, and ! for not.'],
  [/=>/, 'Write a function as in list.filter(x, x > 1).'],
  [/\?\.|\?\?/, 'Test for a field with has(a.b).'],
  [/=~/, 'Match with text.matches("pattern").'],
];

/** The expression's tree, or the end of a sentence about why it has none. `ids` are those that it may mean to read. */
export function readSyntax(source: string, ids: Ids): { root: Node } | { fault: string } {
  const inner = WRAPPED.exec(source)?.slice(1).find(Boolean);
  if (inner) return { fault: `is plain CEL, and takes no wrapper. Write: ${truncate(inner.trim(), 200)}` };
  const code = source.replaceAll(STRING, (text, double, single) => (double || single ? '_'.repeat(text.length) : text));
  if (LONG_GAP.test(code.replaceAll(/\/\/.*/g, ''))) {
    return { fault: 'is over the limit of 200 spaces or comment lines in a row. Remove some.' };
  }
  const dotted = dottedId(code, ids);
  if (dotted) return { fault: dotted };
  try {
    return { root: parse(source).expr };
  } catch (error) {
    if (error instanceof RangeError) return { fault: 'is nested too deeply to be read. Split it over several steps.' };
    const habit = HABITS.find(([pattern]) => pattern.test(code))?.[1];
    return { fault: `is not valid CEL${whereIn(source, error)}. ${habit ?? 'Check its brackets and operators.'}` };
  }
}

type Ids = Record<'steps' | 'inputs', { has(id: string): boolean; keys(): Iterable<string> }>;

/** Looking for a near name is a pass over all ids, so one expression gets only so many. */
export const MOST_FAULTS = 10;

const IDENTIFIER = /^(?!(?:in|true|false|null)$)[A-Za-z_]\w*$/;

/** How an expression reads a step or an input: `steps.a`, or `steps["a-b"]`. */
export function pathTo(root: keyof Ids, id: string): string {
  return IDENTIFIER.test(id) ? `${root}.${id}` : `${root}[${JSON.stringify(id)}]`;
}

/** CEL reads `steps.a-b` as a subtraction, and can't read `steps.1st` at all. */
function dottedId(code: string, ids: Ids): string | undefined {
  const seen = new Set<string>();
  for (const { 0: path, 1: start, 2: word = '', index } of code.matchAll(/(?<![\w.])(steps|inputs)\.([\w-]*)/g)) {
    const root = start === 'steps' ? 'steps' : 'inputs';
    if ((IDENTIFIER.test(word) && ids[root].has(word)) || seen.size === seen.add(path).size) continue;
    if (seen.size > MOST_FAULTS) break;
    const from = index + root.length + 1;
    const typed = [...ids[root].keys()].filter(
      (id) => code.startsWith(id, from) && !/[\w-]/.test(code[from + id.length] ?? ''),
    );
    const [id] = typed.toSorted((a, b) => b.length - a.length);
    if (id !== undefined && !IDENTIFIER.test(id)) {
      return `has ${root}.${id}, which CEL can't read as one name. Write ${pathTo(root, id)}.`;
    }
  }
  return undefined;
}

function whereIn(source: string, error: unknown): string {
  const { location } = error as { location?: { start: { offset: number } } };
  if (!location) return `: ${messageOf(error)}`;
  const { offset } = location.start;
  return ` from character ${offset + 1}, at \`${truncate(source.slice(offset).trim(), 30)}\``;
}
