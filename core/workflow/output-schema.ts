import type { FieldReference } from '../api/graph.ts';
import { getErrorMessage, type Diagnostics } from '../parse/diagnostics.ts';
import { compileJsonSchema, type JsonSchema } from '../parse/json-schema.ts';
import { closedObjectSchema, isRecord } from '../parse/json.ts';
import { didYouMean } from '../text.ts';

/** Resolves and validates steps' output schemas. Compiling is slow, so each distinct schema is compiled once. */
export class OutputSchemaResolver {
  readonly #diagnostics: Diagnostics;
  readonly #cache = new Map<string, JsonSchema>();

  constructor(diagnostics: Diagnostics) {
    this.#diagnostics = diagnostics;
  }

  /** Returns the schema with every `skillwave:` reference inlined, so that it is self-contained. */
  resolve(written: JsonSchema, { field, owner }: FieldReference): JsonSchema {
    const key = JSON.stringify(written);
    const known = this.#cache.get(key);
    if (known) return known;
    let schema = written;
    try {
      schema = inlineShippedSchemas(written);
      compileJsonSchema(schema, (warning) =>
        this.#diagnostics.warn(field, `the outputSchema of ${owner} has a part with no effect: ${warning}.`),
      );
    } catch (error) {
      const text = getErrorMessage(error).replace(/^schema is invalid: /, '');
      const cause = text.replaceAll(/\bdata\//g, '').replace(/[.]$/, '');
      const end = cause.endsWith('?') ? '' : '.';
      this.#diagnostics.error(field, `the outputSchema of ${owner} is not valid: ${cause}${end}`);
    }
    this.#cache.set(key, schema);
    return schema;
  }
}

function inlineShippedSchemas(schema: JsonSchema): JsonSchema {
  const inner = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(inner);
    return isRecord(value) ? inlineShippedSchemas(value) : value;
  };
  const resolved = Object.fromEntries(Object.entries(schema).map(([key, value]) => [key, inner(value)]));
  const { $ref, ...beside } = resolved;
  if (typeof $ref !== 'string' || !$ref.startsWith('skillwave:')) return resolved;
  const shipped = shippedSchemas.get($ref);
  if (shipped) return Object.keys(beside).length === 0 ? shipped : { allOf: [shipped, beside] };
  const names = [...shippedSchemas.keys()];
  throw new Error(`"${$ref}" is not shipped.${didYouMean($ref, names) || ` There are ${names.join(' and ')}.`}`);
}

const stringSchema = (description: string): JsonSchema => ({ type: 'string', description });

const finding = closedObjectSchema({
  severity: { type: 'string', enum: ['critical', 'high', 'medium', 'low'] },
  file: { type: ['string', 'null'], description: "From the workspace's root" },
  line: { type: ['integer', 'null'], minimum: 1 },
  problem: stringSchema('What is wrong'),
  fix: stringSchema('How to mend it'),
});
const scanResult = closedObjectSchema({
  status: { type: 'string', enum: ['pass', 'warning', 'fail'], description: 'fail where any finding must be mended' },
  summary: stringSchema('What was scanned, and the verdict'),
  findings: { type: 'array', items: finding },
});

const check = closedObjectSchema({
  name: stringSchema('What must hold between the parts'),
  passed: { type: 'boolean' },
  evidence: stringSchema('The command and its result, or the lines that show it'),
});
const integrationCheck = closedObjectSchema({
  status: { type: 'string', enum: ['pass', 'fail'], description: 'pass only where every check passed' },
  summary: stringSchema('Which parts were checked together, and the verdict'),
  checks: { type: 'array', items: check, minItems: 1 },
});

/** The schemas that `$ref` can name. */
const shippedSchemas: ReadonlyMap<string, JsonSchema> = new Map([
  ['skillwave:scan-result', scanResult],
  ['skillwave:integration-check', integrationCheck],
]);
