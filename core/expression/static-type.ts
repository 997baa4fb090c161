import { isRecord } from '../parse/json.ts';

/** What is known of a value before the run. `type` is CEL's name for it: `number` for any number, `dyn` for anything. */
export interface StaticType {
  type: string;
  /** Of a list. */
  element?: StaticType;
  /** Of a map: a field's shape is worked out when it is asked for, so a large schema costs little. */
  fields?: { names: string[]; closed: boolean; getType(name: string): StaticType };
  /** Of a text: all that it can be. */
  choices?: readonly string[];
  /** Choices that this run will never see, each with the reason. */
  unreachable?: ReadonlyMap<string, string>;
  /** Of a text: it ends as a script printed it, most often in a line break. */
  isRaw?: boolean;
  /** What messages call it. */
  name?: string;
  /** What to do about a text that is used as something else. */
  hint?: string;
}

export const ANY_TYPE: StaticType = { type: 'dyn' };

export function isAnyType({ type }: StaticType): boolean {
  return type === 'dyn' || type === 'null_type';
}

/** The shape of one of CEL's types. */
export function fromCelType(name: string): StaticType {
  return { type: ['int', 'uint', 'double'].includes(name) ? 'number' : name };
}

export function createMapType(fields: Readonly<Record<string, StaticType>>, name: string): StaticType {
  return {
    type: 'map',
    name,
    fields: { names: Object.keys(fields), closed: true, getType: (field) => fields[field] ?? ANY_TYPE },
  };
}

const JSON_TYPES = new Map([
  ['string', 'string'],
  ['boolean', 'bool'],
  ['number', 'number'],
  ['integer', 'number'],
  ['array', 'list'],
  ['object', 'map'],
]);

/** With any of these, `properties` is not the whole list of fields. */
const OPEN_SCHEMA_KEYWORDS = [
  '$ref',
  'allOf',
  'anyOf',
  'oneOf',
  'if',
  'patternProperties',
  'dependencies',
  'dependentSchemas',
];

/** What a JSON Schema plainly says. Whatever it says in a roundabout way is left unknown. */
export function fromJsonSchema(schema: unknown, name: string): StaticType {
  if (!isRecord(schema)) return ANY_TYPE;
  const [only, other] = [schema.type ?? []].flat().filter((type) => type !== 'null');
  const type = other === undefined && typeof only === 'string' ? JSON_TYPES.get(only) : undefined;
  const staticType: StaticType = { type: type ?? 'dyn', name };
  if (Array.isArray(schema.enum)) staticType.choices = schema.enum.filter((choice) => typeof choice === 'string');
  if (type === 'list' && !('prefixItems' in schema))
    staticType.element = fromJsonSchema(schema.items, `an item of ${name}`);
  const { properties, additionalProperties = false } = schema;
  if (isRecord(properties) && additionalProperties === false && !OPEN_SCHEMA_KEYWORDS.some((key) => key in schema)) {
    staticType.fields = {
      names: Object.keys(properties),
      closed: schema.additionalProperties === false,
      getType: (field) => fromJsonSchema(properties[field], `the field "${field}"`),
    };
  }
  return staticType;
}
