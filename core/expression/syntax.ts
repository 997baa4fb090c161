// Parses CEL, and walks its syntax tree.
import { parse } from '@bufbuild/cel';
import { getErrorMessage } from '../parse/diagnostics.ts';
import { truncate } from '../text.ts';

/** A node of a parsed expression. Macros such as `filter` are already expanded to comprehensions. */
export type ExpressionNode = ReturnType<typeof parse>['expr'];

type KnownIds = Record<'steps' | 'inputs', { has(id: string): boolean; keys(): Iterable<string> }>;

/** Each "did you mean" suggestion scans all ids, so the errors per expression are capped. */
export const MAX_EXPRESSION_ERRORS = 10;

const IDENTIFIER = /^(?!(?:in|true|false|null)$)[A-Za-z_]\w*$/;

/** Also matches an unterminated string. Otherwise the search would restart at each quote inside it. */
const STRING_LITERAL = /"(?:[^"\\\n]|\\.)*("?)|'(?:[^'\\\n]|\\.)*('?)/g;
const WRAPPED = /^\s*(?:\$?\{\{(.*)\}\}|\$\{(.*)\}|\$\((.*)\))\s*$/s;

/** The parser's time is quadratic in the length of a run of whitespace. */
const LONG_GAP = /\s{201}/;

/** Syntax from other languages, matched outside string literals, with the fix for each. */
const COMMON_MISTAKES: [RegExp, string][] = [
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

/** An error completes a sentence whose subject is the expression. `ids` are the names that it may refer to. */
export function parseExpression(source: string, ids: KnownIds): { root: ExpressionNode } | { error: string } {
  const inner = WRAPPED.exec(source)?.slice(1).find(Boolean);
  if (inner) return { error: `is plain CEL, and takes no wrapper. Write: ${truncate(inner.trim(), 200)}` };
  const blank = (text: string): string => '_'.repeat(text.length);
  const code = source.replaceAll(STRING_LITERAL, (text, double, single) => (double || single ? blank(text) : text));
  if (LONG_GAP.test(code.replaceAll(/\/\/.*/g, ''))) {
    return { error: 'is over the limit of 200 spaces or comment lines in a row. Remove some.' };
  }
  const dotted = findUnquotedId(code, ids);
  if (dotted) return { error: dotted };
  try {
    return { root: parse(source).expr };
  } catch (error) {
    if (error instanceof RangeError) return { error: 'is nested too deeply to be read. Split it over several steps.' };
    const hint = COMMON_MISTAKES.find(([pattern]) => pattern.test(code))?.[1] ?? 'Check its brackets and operators.';
    return { error: `is not valid CEL${formatErrorPosition(source, error)}. ${hint}` };
  }
}

/** How an expression refers to a step or an input: `steps.a`, or `steps["a-b"]`. */
export function formatReference(root: keyof KnownIds, id: string): string {
  return IDENTIFIER.test(id) ? `${root}.${id}` : `${root}[${JSON.stringify(id)}]`;
}

/** Finds an id that needs bracket syntax: CEL parses `steps.a-b` as a subtraction, and can't parse `steps.1st`. */
function findUnquotedId(code: string, ids: KnownIds): string | undefined {
  const seen = new Set<string>();
  for (const { 0: path, 1: start, 2: word = '', index } of code.matchAll(/(?<![\w.])(steps|inputs)\.([\w-]*)/g)) {
    const root = start === 'steps' ? 'steps' : 'inputs';
    if ((IDENTIFIER.test(word) && ids[root].has(word)) || seen.size === seen.add(path).size) continue;
    if (seen.size > MAX_EXPRESSION_ERRORS) break;
    const from = index + root.length + 1;
    const isTyped = (id: string): boolean => code.startsWith(id, from) && !/[\w-]/.test(code[from + id.length] ?? '');
    const [id] = [...ids[root].keys()].filter(isTyped).toSorted((a, b) => b.length - a.length);
    if (id !== undefined && !IDENTIFIER.test(id)) {
      return `has ${root}.${id}, which CEL can't read as one name. Write ${formatReference(root, id)}.`;
    }
  }
  return undefined;
}

function formatErrorPosition(source: string, error: unknown): string {
  const { location } = error as { location?: { start: { offset: number } } };
  if (!location) return `: ${getErrorMessage(error)}`;
  const { offset } = location.start;
  return ` from character ${offset + 1}, at \`${truncate(source.slice(offset).trim(), 30)}\``;
}

export function listChildNodes({ exprKind: kind }: ExpressionNode): ExpressionNode[] {
  const present = (...nodes: (ExpressionNode | undefined)[]): ExpressionNode[] => nodes.filter((node) => !!node);
  switch (kind.case) {
    case 'selectExpr':
      return present(kind.value.operand);
    case 'callExpr':
      return [...present(kind.value.target), ...kind.value.args];
    case 'listExpr':
      return kind.value.elements;
    case 'structExpr':
      return kind.value.entries.flatMap(({ keyKind, value }) =>
        present(keyKind.case === 'mapKey' ? keyKind.value : undefined, value),
      );
    case 'comprehensionExpr': {
      const { iterRange, accuInit, loopCondition, loopStep, result } = kind.value;
      return present(iterRange, accuInit, loopCondition, loopStep, result);
    }
    case 'constExpr':
    case 'identExpr':
    case undefined:
      return [];
  }
}

/** The node and all its descendants, breadth first. */
export function listExpressionNodes(root: ExpressionNode): ExpressionNode[] {
  const nodes = [root];
  for (const node of nodes) for (const child of listChildNodes(node)) nodes.push(child);
  return nodes;
}

/** Filters `steps` to those whose output the expression reads. The expression must be valid. */
export function findOutputsRead(source: string, steps: readonly string[]): string[] {
  const root = steps.length > 0 ? parse(source).expr : undefined;
  return steps.filter((id) => root && readsOutput(root, id));
}

/** Whether the expression reads anything of that step besides its phase. */
export function readsOutput(root: ExpressionNode, id: string): boolean {
  const isStep = (node: ExpressionNode | undefined): boolean => {
    const owner = getFieldOperand(node, id)?.exprKind;
    return owner?.case === 'identExpr' && owner.value.name === 'steps';
  };
  const nodes = listExpressionNodes(root);
  return nodes.filter(isStep).length > nodes.filter((node) => isStep(getFieldOperand(node, 'phase'))).length;
}

/** The `x` of a node that is `x.name` or `x["name"]`. */
function getFieldOperand(node: ExpressionNode | undefined, name: string): ExpressionNode | undefined {
  const kind = node?.exprKind;
  if (kind?.case === 'selectExpr') return kind.value.field === name ? kind.value.operand : undefined;
  if (kind?.case !== 'callExpr' || kind.value.function !== '_[_]') return undefined;
  const [owner, key] = kind.value.args;
  return key?.exprKind.case === 'constExpr' && key.exprKind.value.constantKind.value === name ? owner : undefined;
}
