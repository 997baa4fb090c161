import { isRecord } from '../parse/json.ts';

/** What is known about a value before the run. */
export interface StaticType {
  /** The CEL type name, with `number` for any number and `dyn` for unknown. */
  type: string;
  /** For a list: the type of its elements. */
  element?: StaticType;
  /** For a map: its fields. Their types are computed on demand, so a large schema is cheap. */
  fields?: { names: string[]; closed: boolean; getType(name: string): StaticType };
  /** For a string: all its possible values. */
  choices?: readonly string[];
  /** The choices that can't occur in this run, each with the reason. */
  unreachable?: ReadonlyMap<string, string>;
  /** For a string: it is a script's untrimmed output, which usually ends in a newline. */
  isRaw?: boolean;
  /** How error messages refer to the value. */
  name?: string;
  /** The suggested fix when a string is used as another type. */
  hint?: string;
}

export const ANY_TYPE: StaticType = { type: 'dyn' };

export function isAnyType({ type }: StaticType): boolean {
  return type === 'dyn' || type === 'null_type';
}

export function fromCelType(name: string): StaticType {
  return { type: ['int', 'uint', 'double'].includes(name) ? 'number' : name };
}

export function createMapType(fields: Readonly<Record<string, StaticType>>, name: string): StaticType {
  const getType = (field: string): StaticType => fields[field] ?? ANY_TYPE;
  return { type: 'map', name, fields: { names: Object.keys(fields), closed: true, getType } };
}

const JSON_TYPES = new Map([
  ['string', 'string'],
  ['boolean', 'bool'],
  ['number', 'number'],
  ['integer', 'number'],
  ['array', 'list'],
  ['object', 'map'],
]);

/** With any of these keywords, `properties` is not the complete list of fields. */
const OPEN_KEYWORD = /^(?:\$ref|allOf|anyOf|oneOf|if|patternProperties|dependencies|dependentSchemas)$/;

/** The type that a JSON Schema states directly. Anything stated through references or combinators stays unknown. */
export function fromJsonSchema(schema: unknown, name: string): StaticType {
  if (!isRecord(schema)) return ANY_TYPE;
  const [only, other] = [schema.type ?? []].flat().filter((type) => type !== 'null');
  const type = other === undefined && typeof only === 'string' ? JSON_TYPES.get(only) : undefined;
  const staticType: StaticType = { type: type ?? 'dyn', name };
  if (Array.isArray(schema.enum)) staticType.choices = schema.enum.filter((choice) => typeof choice === 'string');
  const isUniformList = type === 'list' && !('prefixItems' in schema);
  if (isUniformList) staticType.element = fromJsonSchema(schema.items, `an item of ${name}`);
  const { properties, additionalProperties = false } = schema;
  const isOpen = additionalProperties !== false || Object.keys(schema).some((key) => OPEN_KEYWORD.test(key));
  if (isRecord(properties) && !isOpen) {
    staticType.fields = {
      names: Object.keys(properties),
      closed: schema.additionalProperties === false,
      getType: (field) => fromJsonSchema(properties[field], `the field "${field}"`),
    };
  }
  return staticType;
}
