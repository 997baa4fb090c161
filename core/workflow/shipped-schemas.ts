import type { JsonSchema } from './json-schema.ts';

const text = (description: string): JsonSchema => ({ type: 'string', description });
const listOf = (items: JsonSchema): JsonSchema => ({ type: 'array', items });

/** Closed, with every field required, which is what providers' strict modes take. */
function closed(properties: Record<string, JsonSchema>): JsonSchema {
  return { type: 'object', properties, required: Object.keys(properties), additionalProperties: false };
}

const scanResult = closed({
  status: { type: 'string', enum: ['pass', 'warning', 'fail'], description: 'fail where any finding must be mended' },
  summary: text('What was scanned, and the verdict'),
  findings: listOf(
    closed({
      severity: { type: 'string', enum: ['critical', 'high', 'medium', 'low'] },
      file: { type: ['string', 'null'], description: "From the workspace's root" },
      line: { type: ['integer', 'null'], minimum: 1 },
      problem: text('What is wrong'),
      fix: text('How to mend it'),
    }),
  ),
});

const integrationCheck = closed({
  status: { type: 'string', enum: ['pass', 'fail'], description: 'pass only where every check passed' },
  summary: text('Which parts were checked together, and the verdict'),
  checks: {
    ...listOf(
      closed({
        name: text('What must hold between the parts'),
        passed: { type: 'boolean' },
        evidence: text('The command and its result, or the lines that show it'),
      }),
    ),
    minItems: 1,
  },
});

/** The schemas that `$ref` can name. */
export const shippedSchemas: ReadonlyMap<string, JsonSchema> = new Map([
  ['skillwave:scan-result', scanResult],
  ['skillwave:integration-check', integrationCheck],
]);
