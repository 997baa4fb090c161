import { isFields } from '../input/fields.ts';

/** What is known of a value before the run. `type` is CEL's name for it: `number` for any number, `dyn` for anything. */
export interface Shape {
  type: string;
  /** Of a list. */
  element?: Shape;
  /** Of a map: a field's shape is worked out when it is asked for, so a large schema costs little. */
  fields?: { names: string[]; closed: boolean; shapeOf(name: string): Shape };
  /** Of a text: all that it can be. */
  choices?: readonly string[];
  /** Choices that this run will never see, each with the reason. */
  unreachable?: ReadonlyMap<string, string>;
  /** Of a text: it ends as a script printed it, most often in a line break. */
  isRaw?: boolean;
  /** What messages call it. */
  name?: string;
  /** What to do about a text that is used as something else. */
  mend?: string;
}

export const ANY: Shape = { type: 'dyn' };

export function isAny({ type }: Shape): boolean {
  return type === 'dyn' || type === 'null_type';
}

/** The shape of one of CEL's types. */
export function shapeOfType(name: string): Shape {
  return { type: ['int', 'uint', 'double'].includes(name) ? 'number' : name };
}

export function mapOf(fields: Readonly<Record<string, Shape>>, name: string): Shape {
  return {
    type: 'map',
    name,
    fields: { names: Object.keys(fields), closed: true, shapeOf: (field) => fields[field] ?? ANY },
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
const WIDENING = ['$ref', 'allOf', 'anyOf', 'oneOf', 'if', 'patternProperties', 'dependencies', 'dependentSchemas'];

/** What a JSON Schema plainly says. Whatever it says in a roundabout way is left unknown. */
export function shapeOfSchema(schema: unknown, name: string): Shape {
  if (!isFields(schema)) return ANY;
  const [only, other] = [schema.type ?? []].flat().filter((type) => type !== 'null');
  const type = other === undefined && typeof only === 'string' ? JSON_TYPES.get(only) : undefined;
  const shape: Shape = { type: type ?? 'dyn', name };
  if (Array.isArray(schema.enum)) shape.choices = schema.enum.filter((choice) => typeof choice === 'string');
  if (type === 'list' && !('prefixItems' in schema)) shape.element = shapeOfSchema(schema.items, `an item of ${name}`);
  const { properties, additionalProperties = false } = schema;
  if (isFields(properties) && additionalProperties === false && !WIDENING.some((key) => key in schema)) {
    shape.fields = {
      names: Object.keys(properties),
      closed: schema.additionalProperties === false,
      shapeOf: (field) => shapeOfSchema(properties[field], `the field "${field}"`),
    };
  }
  return shape;
}
