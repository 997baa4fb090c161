import fc from 'fast-check';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { assignmentSchema, mapAssignmentTexts, type Assignment } from '../core/run/assignment.ts';
import { fakeAttempt } from '../tests/support/attempt.ts';
import { fromAssignmentMessage, toAssignmentMessage, type AssignedText } from './assignment.ts';
import type * as wire from './generated/skillwave/v1/assignment.ts';
import { WORK_METHOD } from './transport.ts';

/** Any UTF-16 text, with extra weight on what encoders get wrong: unpaired surrogates, a byte-order mark and NUL. */
const text = fc.string({
  maxLength: 4,
  unit: fc.oneof(
    fc.constantFrom('\ud800', '\udbff', '\udc00', '\udfff', '\ud7ff', '\ufeff', '\ufffd', '\0', '😀'),
    fc.nat(0xffff).map((unit) => String.fromCharCode(unit)),
  ),
});

/** Generates values from the schema itself, so that a new field is covered without a change to this test. */
function arbitrary(schema: z.core.$ZodType): fc.Arbitrary<unknown> {
  if (schema instanceof z.ZodOptional) return fc.option(arbitrary(schema.unwrap()), { nil: undefined });
  if (schema instanceof z.ZodString) return text;
  if (schema instanceof z.ZodBoolean) return fc.boolean();
  if (schema instanceof z.ZodNumber) {
    // The log is JSON, which has no -0.
    const number = schema.format === 'safeint' ? fc.maxSafeInteger() : fc.double({ noNaN: true });
    return number.map((value) => value + 0);
  }
  if (schema instanceof z.ZodLiteral) return fc.constant(schema.value);
  if (schema instanceof z.ZodEnum) return fc.constantFrom(...schema.options);
  if (schema instanceof z.ZodUnion) return fc.oneof(...schema.options.map(arbitrary));
  if (schema instanceof z.ZodArray) return fc.array(arbitrary(schema.element), { maxLength: 2 });
  if (schema instanceof z.ZodRecord) return fc.dictionary(text, arbitrary(schema.valueType), { maxKeys: 2 });
  if (schema instanceof z.ZodUnknown) return fc.json({ maxDepth: 2 }).map((json): unknown => JSON.parse(json));
  if (schema instanceof z.ZodObject) {
    return fc.record(Object.fromEntries(Object.entries(schema.shape).map(([key, field]) => [key, arbitrary(field)])));
  }
  throw new Error(`Add a generator for the schema type "${schema._zod.def.type}".`);
}

const assignments = fc
  .tuple(
    arbitrary(assignmentSchema.omit({ checkpoints: true })) as fc.Arbitrary<Assignment>,
    fc.array(text, { maxLength: 2 }),
  )
  .map(([assignment, checkpoints]) =>
    mapAssignmentTexts({ ...assignment, checkpoints }, (value): AssignedText =>
      value.length % 2 === 0 ? { text: value } : { blob: value, bytes: value.length },
    ),
  );

function transmit(value: wire.Assignment) {
  const bytes = WORK_METHOD.responseSerialize({ message: { $case: 'assignment', value } });
  return fromAssignmentMessage(WORK_METHOD.responseDeserialize(bytes).message?.value as wire.Assignment);
}

const simple = mapAssignmentTexts({ ...fakeAttempt().assignment, checkpoints: [] }, (value) => ({ text: value }));

it('delivers every field of an assignment exactly (if this fails, add the new field to assignment.proto)', () => {
  fc.assert(
    fc.property(assignments, (assignment) => {
      expect(transmit(toAssignmentMessage(assignment))).toEqual(assignment);
    }),
    { numRuns: 500 },
  );
});

it("keeps the numbers and the order of keys in a step's output schema", () => {
  const outputSchema = { properties: { z: { maximum: 2 ** 63 }, a: { const: 1e308, multipleOf: 5e-324 } } };
  const step = { ...simple.step, work: { kind: 'script', run: 'true', outputSchema } as const };
  const { work } = transmit(toAssignmentMessage({ ...simple, step })).step;
  expect(JSON.stringify(work)).toBe(JSON.stringify(step.work));
});

it.each([
  ['step.work', { work: undefined }],
  ['step.onFailure', { onFailure: 99 as wire.FailurePolicy }],
])('rejects a value of %s that only a later release knows', (field, change) => {
  const message = toAssignmentMessage(simple);
  expect(() => transmit({ ...message, step: { ...message.step!, ...change } })).toThrow(`can't read (${field})`);
});
