import { isFields } from '../input/fields.ts';
import { didYouMean, messageOf } from '../input/problem.ts';
import type { Findings } from './findings.ts';
import { compileSchema } from './json-schema.ts';
import type { JsonSchema } from './json-schema.ts';
import type { Mention } from './lookup.ts';
import { shippedSchemas } from './shipped-schemas.ts';

/** Resolves and checks steps' schemas. Compiling is slow, so it is done once for all the steps that share one. */
export class OutputSchemas {
  readonly #findings: Findings;
  readonly #known = new Map<string, JsonSchema>();

  constructor(findings: Findings) {
    this.#findings = findings;
  }

  /** The schema with every shipped one that it names written out, so that a worker and a model need nothing else. */
  resolve(written: JsonSchema, { field, owner }: Mention): JsonSchema {
    const key = JSON.stringify(written);
    const known = this.#known.get(key);
    if (known) return known;
    let schema = written;
    try {
      schema = withShipped(written);
      compileSchema(schema, (doubt) =>
        this.#findings.warn(field, `the outputSchema of ${owner} has a part with no effect: ${doubt}.`),
      );
    } catch (error) {
      const cause = messageOf(error)
        .replace(/^schema is invalid: /, '')
        .replaceAll(/\bdata\//g, '')
        .replace(/[.]$/, '');
      this.#findings.error(
        field,
        `the outputSchema of ${owner} is not valid: ${cause}${cause.endsWith('?') ? '' : '.'}`,
      );
    }
    this.#known.set(key, schema);
    return schema;
  }
}

function withShipped(schema: JsonSchema): JsonSchema {
  const inner = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(inner);
    return isFields(value) ? withShipped(value) : value;
  };
  const resolved = Object.fromEntries(Object.entries(schema).map(([key, value]) => [key, inner(value)]));
  const { $ref, ...beside } = resolved;
  if (typeof $ref !== 'string' || !$ref.startsWith('skillwave:')) return resolved;
  const shipped = shippedSchemas.get($ref);
  if (shipped) return Object.keys(beside).length === 0 ? shipped : { allOf: [shipped, beside] };
  const names = [...shippedSchemas.keys()];
  throw new Error(`"${$ref}" is not shipped.${didYouMean($ref, names) || ` There are ${names.join(' and ')}.`}`);
}
