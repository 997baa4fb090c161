import type { CelFunc } from '@bufbuild/cel';
import { didYouMean } from '../input/problem.ts';
import { functions } from './functions.ts';
import { ANY, isAny, shapeOfType } from './shapes.ts';
import type { Shape } from './shapes.ts';
import { kindOf } from './values.ts';

const MACROS = ['all', 'exists', 'exists_one', 'filter', 'map'];

/** What other languages call things. */
const FOREIGN = new Map([
  ...['len', 'length', 'count'].map((name) => [name, 'size(x)'] as const),
  ...['lower', 'toLowerCase'].map((name) => [name, 'text.lowerAscii()'] as const),
  ...['upper', 'toUpperCase'].map((name) => [name, 'text.upperAscii()'] as const),
  ...['success', 'failure', 'always'].map((name) => [name, 'steps.ID.phase'] as const),
  ...['fromJSON', 'fromJson', 'json'].map(
    (name) => [name, 'an outputSchema on the step, whose output is then JSON'] as const,
  ),
  ...['any', 'some'].map((name) => [name, 'list.exists(x, test)'] as const),
  ['includes', 'text.contains(part), or x in list'],
  ['strip', 'text.trim()'],
]);

/** The shape of a call's result, or the end of a sentence about why no such call can work. */
export function resultOf(name: string, target: Shape | undefined, args: readonly Shape[]): Shape | string {
  const overloads = functions.filter((func) => func.name === name);
  if (overloads.length === 0) return unknownFunction(name);
  const fitting = overloads.filter((func) => takes(func, target, args));
  const [type, other] = new Set(fitting.map(({ result }) => shapeOfType(result.name).type));
  if (type !== undefined) return other === undefined ? { type } : ANY;

  const given = [...(target ? [target] : []), ...args];
  const kinds = given.map(({ type: one }) => kindOf(one)).join(' and ') || 'nothing';
  if (/^[a-z]/i.test(name)) {
    const hint = name === 'contains' && target?.type === 'list' ? 'x in list' : overloads.map(signatureOf).join(' or ');
    return `calls ${name} with ${kinds}. Write ${hint}.${target?.mend ? ` ${target.mend}` : ''}`;
  }
  if (name === '@in' && args[1]?.type === 'string') return 'has "in" before a text. Write text.contains(part).';
  return `applies ${name.replaceAll(/[_@]/g, '')} to ${kinds}. ${conversionFor(given)}`;
}

export function conversionFor(shapes: readonly Shape[]): string {
  return shapes.find(({ mend }) => mend)?.mend ?? 'Convert one with int(…), double(…), bool(…) or string(…).';
}

function takes(func: CelFunc, target: Shape | undefined, args: readonly Shape[]): boolean {
  const fits = (shape: Shape | undefined, type: { name: string } | undefined): boolean =>
    shape === undefined || type === undefined
      ? shape === type
      : isAny(shape) || type.name === 'dyn' || shapeOfType(type.name).type === shape.type;
  return (
    fits(target, func.target) &&
    args.length === func.arguments.length &&
    args.every((shape, index) => fits(shape, func.arguments[index]))
  );
}

function signatureOf({ target, name, arguments: args }: CelFunc): string {
  const signature = `${target ? `${target.name}.` : ''}${name}(${args.map((type) => type.name).join(', ')})`;
  return signature.replaceAll('google.protobuf.', '');
}

function unknownFunction(name: string): string {
  if (MACROS.includes(name)) return `calls ${name} in a way that CEL lacks. Write list.${name}(x, expression).`;
  if (name === 'has') return 'calls has without a field. Write has(a.b), or "b" in a.';
  const names = [...functions.map((func) => func.name).filter((one) => /^[a-z]+$/i.test(one)), ...MACROS, 'has'];
  const own = FOREIGN.get(name);
  const mend = own ? ` Use ${own}.` : didYouMean(name, names) || " It may use CEL's standard and string functions.";
  return `calls the unknown function "${name}".${mend}`;
}
