// Converts MCP tool names and schemas to forms that every provider accepts. A provider rejects a whole request over one
// keyword in one tool, so the model gets a common subset of JSON Schema, with the other constraints in the description.
// The server still validates each call against its own schema.
import { sha256Hex } from '../../core/digest.ts';
import { ExactNumber, stringifyExactJson } from '../../core/parse/exact-json.ts';
import { isRecord } from '../../core/parse/json.ts';

type Schema = Record<string, unknown>;

const TYPES: ReadonlySet<unknown> = new Set(['string', 'number', 'integer', 'boolean', 'array', 'object', 'null']);
const BOUNDS = ['minimum', 'maximum', 'minItems', 'maxItems'];
const DESCRIBED_KEYWORDS =
  'default format pattern minLength maxLength exclusiveMinimum exclusiveMaximum multipleOf uniqueItems';
/** References are inlined, which can multiply a schema's size. Past these limits a subschema becomes `{}`. */
const MAX_NODES = 2000;
const MAX_DEPTH = 16;

interface Walk {
  root: Schema;
  budget: { nodes: number };
  /** The references currently being inlined. */
  open: readonly string[];
  depth: number;
}

/** `fields` has the server's own name for each top-level property. */
export function toPortableSchema(root: Schema): { schema: Schema; fields: ReadonlyMap<string, string> } {
  const top = simplify(root, { root, budget: { nodes: MAX_NODES }, open: ['#'], depth: 0 });
  // No provider accepts a top-level union. Merge its alternatives, and require only what all of them require.
  const choices = listChoices(top);
  const properties = [...choices, top].map(getProperties).reduce(mergeFields, {});
  const lists = choices.map((choice) => asArray(choice.required));
  const always = lists[0]?.filter((name) => lists.every((list) => list.includes(name))) ?? [];
  const required = [...new Set([...asArray(top.required), ...always])].map((name) => toFieldName(String(name)));
  const schema = {
    type: 'object',
    properties: Object.fromEntries(Object.entries(properties).map(([name, field]) => [toFieldName(name), field])),
    ...(required.length > 0 && { required }),
    ...(top.additionalProperties !== undefined && { additionalProperties: top.additionalProperties }),
  };
  return { schema, fields: new Map(Object.keys(properties).map((name) => [toFieldName(name), name])) };
}

/** Flattens nested unions. */
function listChoices({ anyOf }: Schema): Schema[] {
  return asArray(anyOf)
    .filter(isRecord)
    .flatMap((choice) => ('anyOf' in choice && !('properties' in choice) ? listChoices(choice) : [choice]));
}

function simplify(given: unknown, outer: Walk): Schema {
  if (outer.depth > MAX_DEPTH || outer.budget.nodes-- <= 0) return {};
  const { node, walk } = flatten(given, { ...outer, depth: outer.depth + 1 });
  const types = [node.type].flat().filter((type) => TYPES.has(type));
  const choices = [...asArray(node.anyOf), ...asArray(node.oneOf)];
  const values = 'const' in node ? [node.const] : asArray(node.enum);
  const type = types[0] ?? impliedType(node, values);
  const isChoiceOfText = values.length > 0 && values.every((value) => typeof value === 'string');

  const bounds = BOUNDS.map((key) => [key, asDouble(node[key])] as const).filter(([, bound]) => bound !== undefined);
  const longBounds = BOUNDS.filter((key) => node[key] instanceof ExactNumber && asDouble(node[key]) === undefined);
  const inWords = [...DESCRIBED_KEYWORDS.split(' '), ...longBounds];
  const notes = inWords.flatMap((key) => (key in node ? `${key}: ${stringifyExactJson(node[key])}` : []));
  if (values.length > 0 && !isChoiceOfText) notes.push(`one of: ${stringifyExactJson(values)}`);
  const summary = [node.description, node.title].find((text) => typeof text === 'string');
  const description = [summary, notes.length > 0 && `(${notes.join('; ')})`].filter(Boolean).join(' ');
  const described = description ? { description } : {};
  const ofType = (one: unknown): Schema => ({
    ...(one !== undefined && { type: one }),
    ...(isChoiceOfText && (one === 'string' || types.length < 2) && { enum: values }),
    ...(one !== 'null' && Object.fromEntries(bounds)),
    ...simplifyChildren(one, node, walk),
  });
  if (types.length > 1) return { ...described, anyOf: types.map(ofType) };
  const single = { ...described, ...ofType(type) };
  return choices.length > 0 ? { ...single, anyOf: choices.map((choice) => simplify(choice, walk)) } : single;
}

/** Returns undefined for a non-number, and for a number that a double would round. */
function asDouble(value: unknown): number | undefined {
  const plain = value instanceof ExactNumber ? value.toDouble() : value;
  return typeof plain === 'number' ? plain : undefined;
}

function simplifyChildren(type: unknown, node: Schema, walk: Walk): Schema {
  if (type === 'array') {
    const items = [...asArray(node.prefixItems), ...[node.items].flat()].filter(isRecord);
    return { items: simplify(items.length > 1 ? { anyOf: items } : items[0], walk) };
  }
  if (type !== 'object') return {};
  const fields = Object.entries(getProperties(node));
  const required = fields
    .filter(([name, field]) => asArray(node.required).includes(name) || (isRecord(field) && field.required === true))
    .map(([name]) => name);
  const others = node.additionalProperties;
  return {
    properties: Object.fromEntries(fields.map(([name, field]) => [name, simplify(field, walk)])),
    ...(required.length > 0 && { required }),
    ...((others === true || isRecord(others)) && { additionalProperties: simplify(others, walk) }),
  };
}

/** Inlines the schema's `$ref` and `allOf`. A recursive reference keeps only its type. */
function flatten(given: unknown, outer: Walk): { node: Schema; walk: Walk } {
  if (!isRecord(given) || outer.budget.nodes-- <= 0) return { node: {}, walk: outer };
  const { $ref, allOf, ...own } = given;
  const parts = [...asArray(allOf)];
  let walk = outer;
  if (typeof $ref === 'string') {
    const target = resolveRef(outer.root, $ref);
    parts.unshift(outer.open.includes($ref) ? { type: target?.type } : target);
    walk = { ...outer, open: [...outer.open, $ref] };
  }
  const flat = parts.map((part) => flatten(part, walk));
  const open = [...new Set([walk, ...flat.map((part) => part.walk)].flatMap((one) => one.open))];
  return { node: [...flat.map(({ node }) => node), own].reduce(intersect), walk: { ...walk, open } };
}

function intersect(a: Schema, b: Schema): Schema {
  const properties = { ...getProperties(a), ...getProperties(b) };
  const required = [...asArray(a.required), ...asArray(b.required)];
  return { ...a, ...b, ...(Object.keys(properties).length > 0 && { properties }), required };
}

function mergeFields(a: Schema, b: Schema): Schema {
  const merged = Object.entries(b).map(([name, field]) => {
    const differs = Object.hasOwn(a, name) && JSON.stringify(a[name]) !== JSON.stringify(field);
    return [name, differs ? { anyOf: [a[name], field] } : field];
  });
  return { ...a, ...Object.fromEntries(merged) };
}

function resolveRef(root: Schema, reference: string): Schema | undefined {
  if (!reference.startsWith('#')) return undefined;
  let node: unknown = root;
  for (const token of reference.split('/').slice(1)) {
    const key = token.replaceAll('~1', '/').replaceAll('~0', '~');
    node = typeof node === 'object' && node !== null && Object.hasOwn(node, key) ? Reflect.get(node, key) : undefined;
  }
  return isRecord(node) ? node : undefined;
}

function impliedType(node: Schema, values: readonly unknown[]): string | undefined {
  if ('properties' in node) return 'object';
  if ('items' in node || 'prefixItems' in node) return 'array';
  const types = values.map((value) => (value instanceof ExactNumber ? 'number' : typeof value));
  return ['string', 'number', 'boolean'].find((type) => types.length > 0 && types.every((each) => each === type));
}

const getProperties = ({ properties }: Schema): Schema => (isRecord(properties) ? properties : {});
const asArray = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

const MAX_NAME_CHARS = 64;

/** The tool names that every provider accepts. Gemini requires a letter or `_` first. */
const PORTABLE_NAME = /^[A-Za-z_][\w-]{0,63}$/;

/**
 * Gives each tool a valid name that is unique and not reserved. A tool keeps its own name if possible. A name that two
 * servers share gets the server's id as a prefix, and one that still clashes or is too long gets a digest as a suffix.
 * The names do not depend on the list's order, so a resumed conversation refers to the same tools.
 */
export function toPortableToolNames(tools: { server: string; name: string }[], reserved: readonly string[]): string[] {
  const own = [...reserved, ...tools.map(({ name }) => name)];
  const isOnly = (name: string, among: readonly string[]): boolean => among.indexOf(name) === among.lastIndexOf(name);
  const wanted = tools.map(({ server, name }) =>
    (isOnly(name, own) ? name : `${server}_${name}`).replaceAll(/[^\w-]/g, '_').replace(/^(?![A-Za-z_])/, '_'),
  );
  const all = [...reserved, ...wanted];
  return tools.map(({ server, name }, at) => {
    const candidate = wanted[at] ?? name;
    if (PORTABLE_NAME.test(candidate) && (candidate === name || isOnly(candidate, all))) return candidate;
    return withDigest(candidate, JSON.stringify([server, name]));
  });
}

/** Returns a name that Anthropic accepts for a top-level property. */
function toFieldName(name: string): string {
  return /^[\w.-]{1,64}$/.test(name) ? name : withDigest(name.replaceAll(/[^\w.-]/g, '_'), name);
}

function withDigest(start: string, identity: string): string {
  return `${start.slice(0, MAX_NAME_CHARS - 9)}_${sha256Hex(identity).slice(0, 8)}`;
}
