import { z } from 'zod';
import { inlineCode, escapeMarkdown, markdownTable } from './markdown.ts';

type Schema = z.core.JSONSchema.JSONSchema;

export interface Field {
  /** From the schema's root, such as `price.tiers[].above`. `NAME` stands for any key of a map. */
  path: string;
  schema: Schema;
  isRequired: boolean;
  hasFields: boolean;
}

const isSchema = (value: unknown): value is Schema => typeof value === 'object' && !Array.isArray(value);

/** Every field of a schema, each before its own fields. */
export function listFields(schema: z.ZodType): Field[] {
  return listNestedFields(z.toJSONSchema(schema, { io: 'input' }), '');
}

function listNestedFields({ items, properties, additionalProperties, required }: Schema, parent: string): Field[] {
  if (isSchema(items)) return listNestedFields(items, `${parent}[]`);
  if (!properties)
    return isSchema(additionalProperties) ? listNestedFields(additionalProperties, `${parent}.NAME`) : [];
  // An object that allows unknown keys has a format defined elsewhere, such as a pod's volume.
  if (isSchema(additionalProperties)) return [];
  return Object.entries(properties).flatMap(([name, property]) => {
    const path = parent ? `${parent}.${name}` : name;
    const schema = isSchema(property) ? property : {};
    const own = listNestedFields(schema, path);
    return [{ path, schema, isRequired: required?.includes(name) ?? false, hasFields: own.length > 0 }, ...own];
  });
}

export function formatFieldType(schema: Schema): string {
  const choices = schema.const === undefined ? schema.enum : [schema.const];
  if (choices) return choices.map((choice) => inlineCode(String(choice))).join(', ');
  if (schema.anyOf) return schema.anyOf.map(formatFieldType).join(' or ');
  return [schema.type ?? 'any']
    .flat()
    .map((type) => formatTypeName(type, schema))
    .join(' or ');
}

function formatTypeName(type: string, schema: Schema): string {
  const { items, additionalProperties: values, properties } = schema;
  if (type === 'array' && isSchema(items)) return `list of ${formatFieldType(items)}`;
  if (type === 'object' && !properties && isSchema(values) && Object.keys(values).length > 0) {
    return `map of ${formatFieldType(values)}`;
  }
  if (type === 'integer' || type === 'number') return `${type}${formatRange(schema)}`;
  return schema.format === 'date-time' ? 'time' : type;
}

function formatRange({ minimum, maximum, exclusiveMinimum }: Schema): string {
  // zod bounds every whole number by JavaScript's safe range, which tells a reader nothing.
  const bound = (word: string, value: unknown): string =>
    typeof value === 'number' && Math.abs(value) < Number.MAX_SAFE_INTEGER
      ? ` ${word} ${value.toLocaleString('en-US')}`
      : '';
  return `${bound('above', exclusiveMinimum)}${bound('from', minimum)}${bound('to', maximum)}`;
}

export const isBelow = (parent: string, path: string): boolean =>
  path.startsWith(`${parent}.`) || path.startsWith(`${parent}[].`);

interface Selection {
  /** Only the fields below this path, named from there. */
  below?: string;
  /** For a path whose own fields are listed elsewhere, a link to there. */
  elsewhere?: Record<string, string>;
  /** Set for fields that the controller writes, so that none is marked as required. */
  isReadOnly?: boolean;
}

export function fieldTable(fields: Field[], { below, elsewhere = {}, isReadOnly }: Selection = {}): string {
  const rows = fields
    .filter(({ path }) => below === undefined || isBelow(below, path))
    .filter(({ path }) => !Object.keys(elsewhere).some((parent) => isBelow(parent, path)))
    .map(({ path, schema, isRequired }) => {
      const name = below === undefined ? path : path.slice(path.indexOf('.', below.length) + 1);
      const meaning = `${isRequired && !isReadOnly ? 'Required. ' : ''}${escapeMarkdown(schema.description ?? '')}`;
      return [inlineCode(name), elsewhere[path] ?? formatFieldType(schema), meaning];
    });
  if (rows.length === 0) throw new Error(`The reference has a table for "${below}", which has no fields.`);
  return markdownTable(['Field', 'Type', 'Meaning'], rows);
}
