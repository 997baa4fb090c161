import {
  celEnv,
  celFunc,
  celList,
  celMethod,
  CelScalar,
  isCelError,
  isCelList,
  listType,
  type CelEnv,
  type CelFunc,
  type CelList,
  type CelValue,
} from '@bufbuild/cel';
import { strings } from '@bufbuild/cel/ext';
import { listExpressionNodes, type ExpressionNode } from './syntax.ts';

const { DOUBLE, DYN, INT } = CelScalar;
const LIST = listType(DYN);

/** Receives the bytes that a function allocates, and throws once the total exceeds its limit. */
export type ByteMeter = (bytes: number) => void;

const BYTES_PER_ELEMENT = 16;

export const WOULD_ROUND = 'would be rounded as a double';

type CelType = typeof DOUBLE | typeof INT;
type Operator<T> = (left: T, right: T) => T;

/** Operators whose result can be a larger integer than their operands also have a bigint form. */
const ARITHMETIC: Record<string, [Operator<number>, Operator<bigint>?]> = {
  '+': [(left, right) => left + right, (left, right) => left + right],
  '-': [(left, right) => left - right, (left, right) => left - right],
  '*': [(left, right) => left * right, (left, right) => left * right],
  '/': [(left, right) => left / right],
  '%': [(left, right) => left % right],
};

/** JSON numbers are doubles, to which standard CEL can't add an int. These can, but throw rather than round. */
const mixedArithmetic = Object.entries(ARITHMETIC).flatMap(([sign, [onDoubles, onIntegers]]) => {
  const apply = (left: number | bigint, right: number | bigint): number => {
    const result = onDoubles(Number(left), Number(right));
    const isExact =
      onIntegers && Math.abs(result) > Number.MAX_SAFE_INTEGER && isInteger(left) && isInteger(right)
        ? BigInt(result) === onIntegers(BigInt(left), BigInt(right))
        : [left, right].every((side) => typeof side === 'number' || BigInt(Number(side)) === side);
    if (!isExact) throw new Error(`${left} ${sign} ${right} ${WOULD_ROUND}`);
    return result;
  };
  const overload = (left: CelType, right: CelType): CelFunc => celFunc(`_${sign}_`, [left, right], DOUBLE, apply);
  return [overload(DOUBLE, INT), overload(INT, DOUBLE), overload(DOUBLE, DOUBLE)];
});

function isInteger(value: number | bigint): boolean {
  return typeof value === 'bigint' || Number.isSafeInteger(value);
}

/** `format` is excluded because the size of its result can't be predicted. */
const baseEnvironment = celEnv({ funcs: [...strings.filter(({ name }) => name !== 'format'), ...mixedArithmetic] });

/** Every function and operator that an expression may use, one entry per overload. */
export const celFunctions: readonly CelFunc[] = [...baseEnvironment.funcs];

const APPEND = '@append';

/** Creates an environment in which every function that builds a string or a list reports its size to the meter. */
export function createMeteredEnvironment(charge: ByteMeter): CelEnv {
  const builders = celFunctions.filter(({ result }) => ['string', 'bytes', 'list'].includes(result.name));
  const metered = builders.map((func) => withMetering(func, charge));
  return celEnv({ funcs: [...celFunctions, ...metered, createAppendFunction(charge)] });
}

/** Makes `map` and `filter` append in place. The library nests concatenations, so a long list overflows the stack. */
export function appendInPlace(root: ExpressionNode): void {
  for (const { exprKind: kind } of listExpressionNodes(root)) {
    if (kind.case !== 'comprehensionExpr' || kind.value.accuInit?.exprKind.case !== 'listExpr') continue;
    const step = kind.value.loopStep?.exprKind;
    if (step?.case !== 'callExpr') continue;
    const add = step.value.function === '_?_:_' ? step.value.args[1]?.exprKind : step;
    if (add?.case === 'callExpr') add.value.function = APPEND;
  }
}

function createAppendFunction(charge: ByteMeter): CelFunc {
  const backing = new WeakMap<CelList, CelValue[]>();
  return celFunc(APPEND, [LIST, LIST], LIST, (accumulated, more) => {
    charge(more.size * BYTES_PER_ELEMENT);
    const elements = backing.get(accumulated) ?? [...accumulated];
    elements.push(...more);
    const grown = celList(elements);
    backing.set(grown, elements);
    return grown;
  });
}

function withMetering(func: CelFunc, charge: ByteMeter): CelFunc {
  function call(this: CelValue | undefined, ...args: CelValue[]): CelValue {
    const predicted = predictBytes(func.name, this, args);
    charge(predicted ?? 0);
    const result = func.call(0, this, args) ?? null;
    if (isCelError(result)) throw result;
    if (predicted === undefined) charge(estimateBytes(result));
    return result;
  }
  if (func.target) return celMethod(func.name, func.target, func.arguments, DYN, call);
  return celFunc(func.name, func.arguments, DYN, call);
}

/** Predicts the size for functions whose result can be many times larger than their arguments. */
function predictBytes(name: string, target: CelValue | undefined, [first, second]: CelValue[]): number | undefined {
  if (name === 'join' && isCelList(target)) {
    return [...target].reduce<number>((sum, part) => sum + estimateBytes(part) + estimateBytes(first), 0);
  }
  if (typeof target !== 'string' || typeof first !== 'string') return undefined;
  if (name === 'replace') return target.length + countOccurrences(target, first) * estimateBytes(second);
  return name === 'split' ? target.length + countOccurrences(target, first) * BYTES_PER_ELEMENT : undefined;
}

function countOccurrences(text: string, part: string): number {
  if (part === '') return text.length + 1;
  let found = 0;
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length)) found += 1;
  return found;
}

function estimateBytes(value: CelValue | undefined): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return value.length;
  return isCelList(value) ? value.size * BYTES_PER_ELEMENT : 0;
}
