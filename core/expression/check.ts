// Type-checks CEL before a run starts, with messages that suggest a fix.
import type { CelFunc } from '@bufbuild/cel';
import { didYouMean, findNearestName } from '../text.ts';
import { celFunctions } from './functions.ts';
import { ANY_TYPE, fromCelType, isAnyType, type StaticType } from './static-type.ts';
import {
  formatReference,
  listChildNodes,
  listExpressionNodes,
  MAX_EXPRESSION_ERRORS,
  parseExpression,
  type ExpressionNode,
} from './syntax.ts';
import { describeCelType } from './values.ts';

/** The inputs and steps that an expression may refer to. */
export interface CelScope {
  inputs: ReadonlySet<string>;
  /** Each step's type is a map with `output` and `phase`. */
  steps: ReadonlyMap<string, StaticType>;
}

/** Each message completes a sentence whose subject is the expression. */
export interface ExpressionCheck {
  errors: string[];
  warnings: string[];
  steps: Set<string>;
  inputs: Set<string>;
}

type NodeValue<C> = Extract<ExpressionNode['exprKind'], { case: C }>['value'];
type Locals = ReadonlyMap<string, StaticType>;

const INPUTS: StaticType = { type: 'map' };
const INPUT: StaticType = { type: 'string', hint: 'Inputs are text: compare with "text", or use int(…) or bool(…).' };
const BOOL: StaticType = { type: 'bool' };
const TYPE_NAMES = ['int', 'uint', 'double', 'bool', 'string', 'bytes', 'list', 'map', 'null_type', 'type'];

/** Type-checks an expression. Reports only what will fail, or can never be true, whatever the steps output. */
export function checkExpression(field: 'when' | 'forEach', source: string, declared: CelScope): ExpressionCheck {
  const checked: ExpressionCheck = { errors: [], warnings: [], steps: new Set(), inputs: new Set() };
  const syntax = parseExpression(source, declared);
  if ('error' in syntax) return { ...checked, errors: [syntax.error] };
  try {
    const inferred = new TypeChecker(declared, checked, syntax.root).inferType(syntax.root, new Map());
    const error = field === 'when' ? checkIsBool(inferred) : checkIsList(inferred, syntax.root);
    if (error && checked.errors.length === 0) checked.errors.push(error);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    checked.errors.push('is nested too deeply. Shorten it.');
  }
  return checked;
}

/** The inputs that an expression refers to. Empty if it is not valid CEL. */
export function findInputsRead(source: string): string[] {
  const syntax = parseExpression(source, { steps: new Set(), inputs: new Set() });
  return ('root' in syntax ? listExpressionNodes(syntax.root) : []).flatMap((node) => {
    const { case: kind, value } = node.exprKind;
    if (kind === 'selectExpr' && isName(value.operand, 'inputs')) return value.field;
    const isIndex = kind === 'callExpr' && value.function === '_[_]' && isName(value.args[0], 'inputs');
    return (isIndex ? getStringConstant(value.args[1]) : findTestedInput(node)) ?? [];
  });
}

function checkIsBool({ type, hint }: StaticType): string | undefined {
  if (type === 'bool' || type === 'dyn') return undefined;
  return `gives ${describeCelType(type)}, not true or false. ${hint ?? 'Compare it with something.'}`;
}

function checkIsList({ type, fields, choices }: StaticType, root: ExpressionNode): string | undefined {
  const mayHoldJson = type === 'string' && (getStringConstant(root)?.trim().startsWith('[') ?? choices === undefined);
  if (type === 'list' || type === 'dyn' || mayHoldJson) return undefined;
  const list = fields?.names.find((name) => fields.getType(name).type === 'list');
  return `gives ${describeCelType(type)}, not a list. ${list ? `Add the field that holds one, as in .${list}` : 'Give one, such as ["a", "b"]'}.`;
}

function getStringConstant(node: ExpressionNode | undefined): string | undefined {
  const constant = node?.exprKind.case === 'constExpr' ? node.exprKind.value.constantKind : undefined;
  return constant?.case === 'stringValue' ? constant.value : undefined;
}

function isName(node: ExpressionNode | undefined, name: string): boolean {
  return node?.exprKind.case === 'identExpr' && node.exprKind.value.name === name;
}

/** The input that `has(inputs.x)` or `"x" in inputs` tests for. Such an input may be absent. */
function findTestedInput({ exprKind: { case: kind, value } }: ExpressionNode): string | undefined {
  if (kind === 'selectExpr') return value.testOnly && isName(value.operand, 'inputs') ? value.field : undefined;
  const isTest = kind === 'callExpr' && value.function === '@in' && isName(value.args[1], 'inputs');
  return isTest ? getStringConstant(value.args[0]) : undefined;
}

class TypeChecker {
  readonly #declared: CelScope;
  readonly #checked: ExpressionCheck;
  readonly #optional: ReadonlySet<string | undefined>;

  constructor(declared: CelScope, checked: ExpressionCheck, root: ExpressionNode) {
    this.#declared = declared;
    this.#checked = checked;
    this.#optional = new Set(listExpressionNodes(root).map(findTestedInput));
  }

  inferType(node: ExpressionNode | undefined, locals: Locals): StaticType {
    if (!node || this.#checked.errors.length >= MAX_EXPRESSION_ERRORS) return ANY_TYPE;
    const { case: kind, value } = node.exprKind;
    switch (kind) {
      case 'constExpr':
        return fromCelType(value.constantKind.case?.replace(/(64)?Value$/, '').replace('null', 'null_type') ?? 'dyn');
      case 'identExpr':
        return locals.get(value.name) ?? this.#variable(value.name);
      case 'selectExpr': {
        const field = this.#field(value.operand, value.field, locals);
        return value.testOnly ? BOOL : field;
      }
      case 'callExpr':
        return this.#call(value, locals);
      case 'comprehensionExpr':
        return this.#loop(value, locals);
      case 'listExpr':
      case 'structExpr':
      case undefined:
        for (const child of listChildNodes(node)) this.inferType(child, locals);
        return { type: kind === 'listExpr' ? 'list' : 'map' };
    }
  }

  #reject(message: string): StaticType {
    this.#checked.errors.push(message);
    return ANY_TYPE;
  }

  #variable(name: string): StaticType {
    const { inputs, steps } = this.#declared;
    if (name === 'inputs') return INPUTS;
    if (TYPE_NAMES.includes(name)) return ANY_TYPE;
    if (name === 'steps') return this.#reject('must name each step that it reads, as in steps.ID.output.');
    if (name === 'item') {
      return this.#reject('reads item, but is judged once for the whole step. Use forEach: LIST.filter(x, TEST).');
    }
    if (/^(true|false|null)$/i.test(name)) return this.#reject(`has ${name}, which CEL writes ${name.toLowerCase()}.`);
    const unknown = `has the unknown variable "${name}".`;
    if (inputs.has(name)) return this.#reject(`${unknown} Write ${formatReference('inputs', name)}.`);
    if (steps.has(name)) return this.#reject(`${unknown} Write ${formatReference('steps', name)}.`);
    const hint = ` The variables are inputs and steps; a text needs quotes, as in "${name}".`;
    return this.#reject(unknown + (didYouMean(name, ['inputs', 'steps']) || hint));
  }

  #field(operand: ExpressionNode | undefined, name: string, locals: Locals): StaticType {
    if (isName(operand, 'steps') && !locals.has('steps')) return this.#step(name);
    const owner = this.inferType(operand, locals);
    if (owner === INPUTS) return this.#input(name);
    const { type, fields, name: subject = 'a value' } = owner;
    if (type !== 'map' && !isAnyType(owner)) {
      const ofList = type === 'list' ? `Use list[0].${name}, or list.map(x, x.${name}).` : 'Remove it.';
      const hint = ['length', 'size'].includes(name) ? 'Use size(…).' : (owner.hint ?? ofList);
      return this.#reject(`reads the field "${name}" of ${subject}, which is ${describeCelType(type)}. ${hint}`);
    }
    if (!fields) return ANY_TYPE;
    if (fields.names.includes(name)) return fields.getType(name);
    const near = didYouMean(name, fields.names);
    const message = `reads the field "${name}", which ${subject} does not declare.`;
    const hint = near || ` Its fields are ${fields.names.join(', ')}.`;
    (fields.closed || near ? this.#checked.errors : this.#checked.warnings).push(message + hint);
    return ANY_TYPE;
  }

  #step(id: string): StaticType {
    const { steps } = this.#declared;
    const inferred = steps.get(id);
    if (inferred) {
      this.#checked.steps.add(id);
      return inferred;
    }
    const hint = suggestPath('steps', id, steps.keys()) || ' Give the id of one that it depends on.';
    return this.#reject(`reads "${id}", which is not a step.${hint}`);
  }

  #input(name: string): StaticType {
    const { inputs } = this.#declared;
    this.#checked.inputs.add(name);
    if (inputs.has(name) || this.#optional.has(name)) return { ...INPUT, name: `the input "${name}"` };
    const hint = suggestPath('inputs', name, inputs) || ` Give it with --input ${name}=TEXT, or under spec.inputs.`;
    return this.#reject(`reads the input "${name}", which is missing.${hint}`);
  }

  #call({ function: name, target, args }: NodeValue<'callExpr'>, locals: Locals): StaticType {
    const key = name === '_[_]' ? getStringConstant(args[1]) : undefined;
    if (key !== undefined) return this.#field(args[0], key, locals);
    const types = args.map((arg) => this.inferType(arg, locals));
    const [first = ANY_TYPE, second = ANY_TYPE, third = ANY_TYPE] = types;
    if (name === '_[_]') {
      if (first.type === 'list' || first.type === 'map' || isAnyType(first)) return first.element ?? ANY_TYPE;
      const hint = first.hint ?? 'Only lists and maps have items.';
      return this.#reject(`takes an item of ${describeCelType(first.type)}. ${hint}`);
    }
    if (['_&&_', '_||_', '@not_strictly_false', '_?_:_'].includes(name)) {
      for (const error of (name === '_?_:_' ? [first] : types).map(checkIsBool)) {
        if (error) this.#reject(`has a condition that ${error}`);
      }
      if (name !== '_?_:_') return BOOL;
      return second.type === third.type ? { type: second.type } : ANY_TYPE;
    }
    if (name === '_==_' || name === '_!=_') this.#compare(first, second, args);
    if (name === '@in' && args[1]?.exprKind.case === 'listExpr') {
      for (const choice of listChildNodes(args[1])) this.#choice(first, choice);
    }
    const isQuote = isName(target, 'strings') && name === 'quote';
    const receiver = target && !isQuote ? this.inferType(target, locals) : undefined;
    const result = checkCall(isQuote ? 'strings.quote' : name, receiver, types);
    return typeof result === 'string' ? this.#reject(result) : result;
  }

  /** CEL silently treats values of different types as unequal, so the step would always be skipped. */
  #compare(left: StaticType, right: StaticType, [leftNode, rightNode]: ExpressionNode[]): void {
    this.#choice(left, rightNode);
    this.#choice(right, leftNode);
    if (isAnyType(left) || isAnyType(right) || left.type === right.type) return;
    const kinds = `${describeCelType(left.type)} with ${describeCelType(right.type)}`;
    this.#reject(`compares ${kinds}, which are never equal. ${suggestConversion([left, right])}`);
  }

  #choice({ choices, unreachable, isRaw, name }: StaticType, node: ExpressionNode | undefined): void {
    const text = getStringConstant(node);
    if (isRaw && text && !text.endsWith('\n')) {
      this.#checked.warnings.push(`compares ${name}, which keeps its last line break, with "${text}". Add .trim().`);
    }
    if (text === undefined || !choices) return;
    const why = unreachable?.get(text);
    if (why) this.#checked.warnings.push(`compares ${name} with "${text}", which it never sees: ${why}`);
    if (choices.includes(text)) return;
    const hint = didYouMean(text, choices) || ` It is one of ${choices.join(', ')}.`;
    this.#reject(`compares ${name} with "${text}", which that can't be.${hint}`);
  }

  #loop(loop: NodeValue<'comprehensionExpr'>, locals: Locals): StaticType {
    const range = this.inferType(loop.iterRange, locals);
    if (range.type !== 'list' && range.type !== 'map' && !isAnyType(range)) {
      this.#reject(`goes through ${describeCelType(range.type)}, which is not a list. ${range.hint ?? 'Give a list.'}`);
    }
    const inner = new Map(locals).set(loop.accuVar, this.inferType(loop.accuInit, locals));
    inner.set(loop.iterVar, range.element ?? ANY_TYPE);
    this.inferType(loop.loopStep, inner);
    return this.inferType(loop.result, inner);
  }
}

function suggestPath(root: 'steps' | 'inputs', name: string, names: Iterable<string>): string {
  const near = findNearestName(name, names);
  return near === undefined ? '' : ` Did you mean ${formatReference(root, near)}?`;
}

const MACROS = ['all', 'exists', 'exists_one', 'filter', 'map'];

/** Each CEL form, with the names that other languages have for it. */
const CEL_EQUIVALENTS: Record<string, string[]> = {
  'size(x)': ['len', 'length', 'count'],
  'text.lowerAscii()': ['lower', 'toLowerCase'],
  'text.upperAscii()': ['upper', 'toUpperCase'],
  'steps.ID.phase': ['success', 'failure', 'always'],
  'an outputSchema on the step, whose output is then JSON': ['fromJSON', 'fromJson', 'json'],
  'list.exists(x, test)': ['any', 'some'],
  'text.contains(part), or x in list': ['includes'],
  'text.trim()': ['strip'],
};

/** Returns the call's result type, or an error message if no overload can match. */
function checkCall(name: string, target: StaticType | undefined, args: readonly StaticType[]): StaticType | string {
  const overloads = celFunctions.filter((func) => func.name === name);
  if (overloads.length === 0) return describeUnknownFunction(name);
  const matching = overloads.filter((func) => acceptsArguments(func, target, args));
  const [type, other] = new Set(matching.map(({ result }) => fromCelType(result.name).type));
  if (type !== undefined) return other === undefined ? { type } : ANY_TYPE;

  const given = [...(target ? [target] : []), ...args];
  const kinds = given.map(({ type: one }) => describeCelType(one)).join(' and ') || 'nothing';
  if (/^[a-z]/i.test(name)) {
    const isListContains = name === 'contains' && target?.type === 'list';
    const hint = isListContains ? 'x in list' : overloads.map(formatSignature).join(' or ');
    return `calls ${name} with ${kinds}. Write ${hint}.${target?.hint ? ` ${target.hint}` : ''}`;
  }
  if (name === '@in' && args[1]?.type === 'string') return 'has "in" before a text. Write text.contains(part).';
  return `applies ${name.replaceAll(/[_@]/g, '')} to ${kinds}. ${suggestConversion(given)}`;
}

function suggestConversion(types: readonly StaticType[]): string {
  return types.find(({ hint }) => hint)?.hint ?? 'Convert one with int(…), double(…), bool(…) or string(…).';
}

function acceptsArguments(func: CelFunc, target: StaticType | undefined, args: readonly StaticType[]): boolean {
  const fits = (actual?: StaticType, type?: { name: string }): boolean => {
    if (!actual || !type) return actual === type;
    return isAnyType(actual) || type.name === 'dyn' || fromCelType(type.name).type === actual.type;
  };
  if (!fits(target, func.target) || args.length !== func.arguments.length) return false;
  return args.every((actual, index) => fits(actual, func.arguments[index]));
}

function formatSignature({ target, name, arguments: args }: CelFunc): string {
  const signature = `${target ? `${target.name}.` : ''}${name}(${args.map((type) => type.name).join(', ')})`;
  return signature.replaceAll('google.protobuf.', '');
}

function describeUnknownFunction(name: string): string {
  if (MACROS.includes(name)) return `calls ${name} in a way that CEL lacks. Write list.${name}(x, expression).`;
  if (name === 'has') return 'calls has without a field. Write has(a.b), or "b" in a.';
  const names = [...celFunctions.map((func) => func.name).filter((one) => /^[a-z]+$/i.test(one)), ...MACROS, 'has'];
  const cel = Object.keys(CEL_EQUIVALENTS).find((form) => CEL_EQUIVALENTS[form]?.includes(name));
  const hint = cel ? ` Use ${cel}.` : didYouMean(name, names) || " It may use CEL's standard and string functions.";
  return `calls the unknown function "${name}".${hint}`;
}
