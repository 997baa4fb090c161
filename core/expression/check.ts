import { didYouMean, nearest } from '../input/problem.ts';
import { conversionFor, resultOf } from './calls.ts';
import { ANY, isAny, shapeOfType } from './shapes.ts';
import type { Shape } from './shapes.ts';
import { MOST_FAULTS, pathTo, readSyntax } from './syntax.ts';
import { childrenOf, nodesOf } from './tree.ts';
import type { Node } from './tree.ts';
import { kindOf } from './values.ts';

/** What an expression may name. */
export interface Declared {
  inputs: ReadonlySet<string>;
  /** Each is a map of `output` and `phase`. */
  steps: ReadonlyMap<string, Shape>;
}

/** Each message ends a sentence whose subject is the expression. */
export interface Checked {
  errors: string[];
  warnings: string[];
  steps: Set<string>;
  inputs: Set<string>;
}

type Kind<C> = Extract<Node['exprKind'], { case: C }>['value'];
type Locals = ReadonlyMap<string, Shape>;

const INPUTS: Shape = { type: 'map' };
const INPUT: Shape = { type: 'string', mend: 'Inputs are text: compare with "text", or use int(…) or bool(…).' };
const BOOL: Shape = { type: 'bool' };
const TYPE_NAMES = ['int', 'uint', 'double', 'bool', 'string', 'bytes', 'list', 'map', 'null_type', 'type'];

/** Finds what is sure to go wrong, or never to hold, whatever the steps will put out. */
export function checkExpression(field: 'when' | 'forEach', source: string, declared: Declared): Checked {
  const checked: Checked = { errors: [], warnings: [], steps: new Set(), inputs: new Set() };
  const syntax = readSyntax(source, declared);
  if ('fault' in syntax) return { ...checked, errors: [syntax.fault] };
  try {
    const shape = new Checker(declared, checked, syntax.root).shapeOf(syntax.root, new Map());
    const fault = field === 'when' ? notTruth(shape) : notList(shape, syntax.root);
    if (fault && checked.errors.length === 0) checked.errors.push(fault);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    checked.errors.push('is nested too deeply. Shorten it.');
  }
  return checked;
}

/** The inputs that an expression names. None where it is not valid CEL. */
export function inputsReadBy(source: string): string[] {
  const syntax = readSyntax(source, { steps: new Set(), inputs: new Set() });
  return ('root' in syntax ? nodesOf(syntax.root) : []).flatMap((node) => {
    const { case: kind, value } = node.exprKind;
    if (kind === 'selectExpr' && isName(value.operand, 'inputs')) return value.field;
    const isIndex = kind === 'callExpr' && value.function === '_[_]' && isName(value.args[0], 'inputs');
    return (isIndex ? textOf(value.args[1]) : testedInput(node)) ?? [];
  });
}

function notTruth({ type, mend }: Shape): string | undefined {
  if (type === 'bool' || type === 'dyn') return undefined;
  return `gives ${kindOf(type)}, not true or false. ${mend ?? 'Compare it with something.'}`;
}

function notList({ type, fields, choices }: Shape, root: Node): string | undefined {
  const mayHoldJson = type === 'string' && (textOf(root)?.trim().startsWith('[') ?? choices === undefined);
  if (type === 'list' || type === 'dyn' || mayHoldJson) return undefined;
  const list = fields?.names.find((name) => fields.shapeOf(name).type === 'list');
  return `gives ${kindOf(type)}, not a list. ${list ? `Add the field that holds one, as in .${list}` : 'Give one, such as ["a", "b"]'}.`;
}

function textOf(node: Node | undefined): string | undefined {
  const constant = node?.exprKind.case === 'constExpr' ? node.exprKind.value.constantKind : undefined;
  return constant?.case === 'stringValue' ? constant.value : undefined;
}

function isName(node: Node | undefined, name: string): boolean {
  return node?.exprKind.case === 'identExpr' && node.exprKind.value.name === name;
}

/** The input that `has(inputs.x)` or `"x" in inputs` asks about, which may therefore be absent. */
function testedInput({ exprKind: { case: kind, value } }: Node): string | undefined {
  if (kind === 'selectExpr') return value.testOnly && isName(value.operand, 'inputs') ? value.field : undefined;
  const isTest = kind === 'callExpr' && value.function === '@in' && isName(value.args[1], 'inputs');
  return isTest ? textOf(value.args[0]) : undefined;
}

class Checker {
  readonly #declared: Declared;
  readonly #checked: Checked;
  readonly #optional: ReadonlySet<string | undefined>;

  constructor(declared: Declared, checked: Checked, root: Node) {
    this.#declared = declared;
    this.#checked = checked;
    this.#optional = new Set(nodesOf(root).map(testedInput));
  }

  shapeOf(node: Node | undefined, locals: Locals): Shape {
    if (!node || this.#checked.errors.length >= MOST_FAULTS) return ANY;
    const { case: kind, value } = node.exprKind;
    switch (kind) {
      case 'constExpr':
        return shapeOfType(value.constantKind.case?.replace(/(64)?Value$/, '').replace('null', 'null_type') ?? 'dyn');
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
        for (const child of childrenOf(node)) this.shapeOf(child, locals);
        return { type: kind === 'listExpr' ? 'list' : 'map' };
    }
  }

  #refuse(message: string): Shape {
    this.#checked.errors.push(message);
    return ANY;
  }

  #variable(name: string): Shape {
    const { inputs, steps } = this.#declared;
    if (name === 'inputs') return INPUTS;
    if (TYPE_NAMES.includes(name)) return ANY;
    if (name === 'steps') return this.#refuse('must name each step that it reads, as in steps.ID.output.');
    if (name === 'item') {
      return this.#refuse('reads item, but is judged once for the whole step. Use forEach: LIST.filter(x, TEST).');
    }
    if (/^(true|false|null)$/i.test(name)) return this.#refuse(`has ${name}, which CEL writes ${name.toLowerCase()}.`);
    const path = inputs.has(name) ? pathTo('inputs', name) : steps.has(name) ? pathTo('steps', name) : undefined;
    const mend =
      (path && ` Write ${path}.`) ??
      (didYouMean(name, ['inputs', 'steps']) ||
        ` The variables are inputs and steps; a text needs quotes, as in "${name}".`);
    return this.#refuse(`has the unknown variable "${name}".${mend}`);
  }

  #field(operand: Node | undefined, name: string, locals: Locals): Shape {
    if (isName(operand, 'steps') && !locals.has('steps')) return this.#step(name);
    const owner = this.shapeOf(operand, locals);
    if (owner === INPUTS) return this.#input(name);
    const { type, fields, name: subject = 'a value' } = owner;
    if (type !== 'map' && !isAny(owner)) {
      const ofList = type === 'list' ? `Use list[0].${name}, or list.map(x, x.${name}).` : 'Remove it.';
      const mend = ['length', 'size'].includes(name) ? 'Use size(…).' : (owner.mend ?? ofList);
      return this.#refuse(`reads the field "${name}" of ${subject}, which is ${kindOf(type)}. ${mend}`);
    }
    if (!fields) return ANY;
    if (fields.names.includes(name)) return fields.shapeOf(name);
    const near = didYouMean(name, fields.names);
    const message = `reads the field "${name}", which ${subject} does not declare.`;
    const mend = near || ` Its fields are ${fields.names.join(', ')}.`;
    (fields.closed || near ? this.#checked.errors : this.#checked.warnings).push(message + mend);
    return ANY;
  }

  #step(id: string): Shape {
    const { steps } = this.#declared;
    const shape = steps.get(id);
    if (shape) this.#checked.steps.add(id);
    return (
      shape ??
      this.#refuse(
        `reads "${id}", which is no step.${meant('steps', id, steps.keys()) || ' Give the id of one that it depends on.'}`,
      )
    );
  }

  #input(name: string): Shape {
    const { inputs } = this.#declared;
    this.#checked.inputs.add(name);
    if (inputs.has(name) || this.#optional.has(name)) return { ...INPUT, name: `the input "${name}"` };
    const mend = meant('inputs', name, inputs) || ` Give it with --input ${name}=TEXT, or under spec.inputs.`;
    return this.#refuse(`reads the input "${name}", which is missing.${mend}`);
  }

  #call({ function: name, target, args }: Kind<'callExpr'>, locals: Locals): Shape {
    const key = name === '_[_]' ? textOf(args[1]) : undefined;
    if (key !== undefined) return this.#field(args[0], key, locals);
    const shapes = args.map((arg) => this.shapeOf(arg, locals));
    const [first = ANY, second = ANY, third = ANY] = shapes;
    if (name === '_[_]') {
      if (first.type === 'list' || first.type === 'map' || isAny(first)) return first.element ?? ANY;
      return this.#refuse(`takes an item of ${kindOf(first.type)}. ${first.mend ?? 'Only lists and maps have items.'}`);
    }
    if (['_&&_', '_||_', '@not_strictly_false', '_?_:_'].includes(name)) {
      for (const fault of (name === '_?_:_' ? [first] : shapes).map(notTruth)) {
        if (fault) this.#refuse(`has a condition that ${fault}`);
      }
      if (name !== '_?_:_') return BOOL;
      return second.type === third.type ? { type: second.type } : ANY;
    }
    if (name === '_==_' || name === '_!=_') this.#compare(first, second, args);
    if (name === '@in' && args[1]?.exprKind.case === 'listExpr') {
      for (const choice of childrenOf(args[1])) this.#choice(first, choice);
    }
    const result =
      isName(target, 'strings') && name === 'quote'
        ? resultOf('strings.quote', undefined, shapes)
        : resultOf(name, target && this.shapeOf(target, locals), shapes);
    return typeof result === 'string' ? this.#refuse(result) : result;
  }

  /** CEL finds values of two types unequal without a word, and the step would then be skipped for ever. */
  #compare(left: Shape, right: Shape, [leftNode, rightNode]: Node[]): void {
    this.#choice(left, rightNode);
    this.#choice(right, leftNode);
    if (isAny(left) || isAny(right) || left.type === right.type) return;
    const kinds = `${kindOf(left.type)} with ${kindOf(right.type)}`;
    this.#refuse(`compares ${kinds}, which are never equal. ${conversionFor([left, right])}`);
  }

  #choice({ choices, unreachable, isRaw, name }: Shape, node: Node | undefined): void {
    const text = textOf(node);
    if (isRaw && text && !text.endsWith('\n')) {
      this.#checked.warnings.push(`compares ${name}, which keeps its last line break, with "${text}". Add .trim().`);
    }
    if (text === undefined || !choices) return;
    const why = unreachable?.get(text);
    if (why) this.#checked.warnings.push(`compares ${name} with "${text}", which it never sees: ${why}`);
    if (choices.includes(text)) return;
    const mend = didYouMean(text, choices) || ` It is one of ${choices.join(', ')}.`;
    this.#refuse(`compares ${name} with "${text}", which that can't be.${mend}`);
  }

  #loop(loop: Kind<'comprehensionExpr'>, locals: Locals): Shape {
    const range = this.shapeOf(loop.iterRange, locals);
    if (range.type !== 'list' && range.type !== 'map' && !isAny(range)) {
      this.#refuse(`goes through ${kindOf(range.type)}, which is no list. ${range.mend ?? 'Give a list.'}`);
    }
    const inner = new Map(locals)
      .set(loop.accuVar, this.shapeOf(loop.accuInit, locals))
      .set(loop.iterVar, range.element ?? ANY);
    this.shapeOf(loop.loopStep, inner);
    return this.shapeOf(loop.result, inner);
  }
}

function meant(root: 'steps' | 'inputs', name: string, names: Iterable<string>): string {
  const near = nearest(name, names);
  return near === undefined ? '' : ` Did you mean ${pathTo(root, near)}?`;
}
