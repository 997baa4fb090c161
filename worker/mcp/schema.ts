// Providers refuse a whole request over one keyword in one tool. So a model is shown the part of JSON Schema that they
// all take, with the other constraints in words. The server still checks a call against its own schema.
import { ExactNumber, stringifyExact } from '../../core/input/exact-json.ts';
import { isFields } from '../../core/input/fields.ts';
import { legalField } from './names.ts';

type Schema = Record<string, unknown>;

const TYPES: ReadonlySet<unknown> = new Set(['string', 'number', 'integer', 'boolean', 'array', 'object', 'null']);
const BOUNDS = ['minimum', 'maximum', 'minItems', 'maxItems'];
const IN_WORDS = 'default format pattern minLength maxLength exclusiveMinimum exclusiveMaximum multipleOf uniqueItems';
/** References are written out, which can multiply a schema's size. Past these it says only "anything". */
const MOST_NODES = 2000;
const MOST_DEPTH = 16;

export interface PortableSchema {
  schema: Schema;
  /** The server's own name for each field at the top. */
  fields: ReadonlyMap<string, string>;
}

interface Walk {
  root: Schema;
  budget: { nodes: number };
  /** The references being written out. */
  open: readonly string[];
  depth: number;
}

export function portableSchema(root: Schema): PortableSchema {
  const top = simplify(root, { root, budget: { nodes: MOST_NODES }, open: ['#'], depth: 0 });
  // No provider takes alternatives at the top, so it has the fields of them all, and requires what all require.
  const choices = choicesOf(top);
  const properties = [...choices, top].map(propertiesOf).reduce(eitherField, {});
  const always = listOf(choices[0]?.required).filter((name) => choices.every((c) => listOf(c.required).includes(name)));
  const required = [...new Set([...listOf(top.required), ...always])].map((name) => legalField(String(name)));
  const schema = {
    type: 'object',
    properties: Object.fromEntries(Object.entries(properties).map(([name, field]) => [legalField(name), field])),
    ...(required.length > 0 && { required }),
    ...(top.additionalProperties !== undefined && { additionalProperties: top.additionalProperties }),
  };
  return { schema, fields: new Map(Object.keys(properties).map((name) => [legalField(name), name])) };
}

/** Alternatives may be nested, as where a union has another for a member. */
function choicesOf({ anyOf }: Schema): Schema[] {
  return listOf(anyOf)
    .filter(isFields)
    .flatMap((choice) => ('anyOf' in choice && !('properties' in choice) ? choicesOf(choice) : [choice]));
}

function simplify(given: unknown, outer: Walk): Schema {
  if (outer.depth > MOST_DEPTH || outer.budget.nodes-- <= 0) return {};
  const { node, walk } = flatten(given, { ...outer, depth: outer.depth + 1 });
  const types = [node.type].flat().filter((type) => TYPES.has(type));
  const choices = [...listOf(node.anyOf), ...listOf(node.oneOf)];
  const values = 'const' in node ? [node.const] : listOf(node.enum);
  const type = types[0] ?? impliedType(node, values);
  const isChoiceOfText = values.length > 0 && values.every((value) => typeof value === 'string');

  const bounds = BOUNDS.map((key) => [key, asDouble(node[key])] as const).filter(([, bound]) => bound !== undefined);
  const longBounds = BOUNDS.filter((key) => node[key] instanceof ExactNumber && asDouble(node[key]) === undefined);
  const inWords = [...IN_WORDS.split(' '), ...longBounds];
  const notes = inWords.flatMap((key) => (key in node ? `${key}: ${stringifyExact(node[key])}` : []));
  if (values.length > 0 && !isChoiceOfText) notes.push(`one of: ${stringifyExact(values)}`);
  const said = [node.description, node.title].find((text) => typeof text === 'string');
  const description = [said, notes.length > 0 && `(${notes.join('; ')})`].filter(Boolean).join(' ');
  const described = description ? { description } : {};
  const ofType = (one: unknown): Schema => ({
    ...(one !== undefined && { type: one }),
    ...(isChoiceOfText && (one === 'string' || types.length < 2) && { enum: values }),
    ...(one !== 'null' && Object.fromEntries(bounds)),
    ...partsOf(one, node, walk),
  });
  if (types.length > 1) return { ...described, anyOf: types.map(ofType) };
  return {
    ...described,
    ...ofType(type),
    ...(choices.length > 0 && { anyOf: choices.map((choice) => simplify(choice, walk)) }),
  };
}

/** Undefined for what is no number, and for a number that a double would round. */
function asDouble(value: unknown): number | undefined {
  const plain = value instanceof ExactNumber ? value.toDouble() : value;
  return typeof plain === 'number' ? plain : undefined;
}

function partsOf(type: unknown, node: Schema, walk: Walk): Schema {
  if (type === 'array') {
    const items = [...listOf(node.prefixItems), ...[node.items].flat()].filter(isFields);
    return { items: simplify(items.length > 1 ? { anyOf: items } : items[0], walk) };
  }
  if (type !== 'object') return {};
  const fields = Object.entries(propertiesOf(node));
  const required = fields
    .filter(([name, field]) => listOf(node.required).includes(name) || (isFields(field) && field.required === true))
    .map(([name]) => name);
  const others = node.additionalProperties;
  return {
    properties: Object.fromEntries(fields.map(([name, field]) => [name, simplify(field, walk)])),
    ...(required.length > 0 && { required }),
    ...((others === true || isFields(others)) && { additionalProperties: simplify(others, walk) }),
  };
}

/** The schema with its reference and its `allOf` merged in. One that refers to itself keeps only its type. */
function flatten(given: unknown, outer: Walk): { node: Schema; walk: Walk } {
  if (!isFields(given) || outer.budget.nodes-- <= 0) return { node: {}, walk: outer };
  const { $ref, allOf, ...own } = given;
  const parts = [...listOf(allOf)];
  let walk = outer;
  if (typeof $ref === 'string') {
    const target = lookUp(outer.root, $ref);
    parts.unshift(outer.open.includes($ref) ? { type: target?.type } : target);
    walk = { ...outer, open: [...outer.open, $ref] };
  }
  const flat = parts.map((part) => flatten(part, walk));
  const open = [...new Set([walk, ...flat.map((part) => part.walk)].flatMap((one) => one.open))];
  return { node: [...flat.map(({ node }) => node), own].reduce(both), walk: { ...walk, open } };
}

function both(a: Schema, b: Schema): Schema {
  const properties = { ...propertiesOf(a), ...propertiesOf(b) };
  const required = [...listOf(a.required), ...listOf(b.required)];
  return { ...a, ...b, ...(Object.keys(properties).length > 0 && { properties }), required };
}

function eitherField(a: Schema, b: Schema): Schema {
  const merged = Object.entries(b).map(([name, field]) => {
    const differs = Object.hasOwn(a, name) && JSON.stringify(a[name]) !== JSON.stringify(field);
    return [name, differs ? { anyOf: [a[name], field] } : field];
  });
  return { ...a, ...Object.fromEntries(merged) };
}

function lookUp(root: Schema, reference: string): Schema | undefined {
  if (!reference.startsWith('#')) return undefined;
  let node: unknown = root;
  for (const token of reference.split('/').slice(1)) {
    const key = token.replaceAll('~1', '/').replaceAll('~0', '~');
    node = typeof node === 'object' && node !== null && Object.hasOwn(node, key) ? Reflect.get(node, key) : undefined;
  }
  return isFields(node) ? node : undefined;
}

function impliedType(node: Schema, values: readonly unknown[]): string | undefined {
  if ('properties' in node) return 'object';
  if ('items' in node || 'prefixItems' in node) return 'array';
  const types = values.map((value) => (value instanceof ExactNumber ? 'number' : typeof value));
  return ['string', 'number', 'boolean'].find((type) => types.length > 0 && types.every((each) => each === type));
}

function propertiesOf({ properties }: Schema): Schema {
  return isFields(properties) ? properties : {};
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
