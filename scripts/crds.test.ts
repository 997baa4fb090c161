import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { customResources } from '../core/api/crds/schemas.ts';
import { toStructuralSchema } from './crds.ts';

const convert = (schema: z.ZodType) => toStructuralSchema(z.toJSONSchema(schema, { io: 'input' }));

interface Field {
  description?: string;
  items?: Field;
  properties?: Record<string, Field>;
}

function undescribed(schema: Field, path: string): string[] {
  const node = schema.items ?? schema;
  return Object.entries(node.properties ?? {}).flatMap(([name, field]) => [
    ...(field.description ? [] : [`${path}.${name}`]),
    ...undescribed(field, `${path}.${name}`),
  ]);
}

describe('a CRD', () => {
  it('has the forms that Kubernetes takes for null, constants, open bounds and untyped fields', () => {
    const schema = z.strictObject({
      inputs: z.record(z.string().regex(/^a/), z.string().nullable()),
      kind: z.literal('one').optional(),
      turns: z.int().positive().optional(),
      skills: z.unknown().describe('Either.').optional(),
    });
    expect(convert(schema)).toEqual({
      type: 'object',
      required: ['inputs'],
      properties: {
        inputs: { type: 'object', additionalProperties: { type: 'string', nullable: true } },
        kind: { type: 'string', enum: ['one'] },
        turns: { type: 'integer', minimum: 0, exclusiveMinimum: true },
        skills: { description: 'Either.', 'x-kubernetes-preserve-unknown-fields': true },
      },
    });
  });

  it('is not generated from a rule that it would lose', () => {
    expect(() => convert(z.tuple([z.string()]))).toThrow('"prefixItems"');
  });

  it.for(customResources)('describes every field of a $kind', ({ kind, schema }) => {
    expect(undescribed(convert(schema), kind)).toEqual([]);
  });
});
