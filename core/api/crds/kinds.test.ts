import { expect, it } from 'vitest';
import { LAST_APPLIED } from '../metadata.ts';
import { restoreAppliedSpec } from './kinds.ts';

const written = { properties: { error: { const: null }, kind: { enum: [null, { a: null }] } } };
const stored = { properties: { error: {}, kind: { enum: [null, {}] } } };
const specWith = (outputSchema: object) => ({
  defaults: { outputSchema },
  steps: [{ id: 'plain' }, { id: 'checked', outputSchema }],
});
const annotations = { [LAST_APPLIED]: JSON.stringify({ spec: specWith(written) }) };

it('restores the nulls that kubectl dropped from output schemas', () => {
  expect(restoreAppliedSpec(specWith(stored), annotations)).toEqual(specWith(written));
});

it('keeps a schema that was edited after it was applied', () => {
  const edited = specWith({ ...stored, required: ['error'] });
  expect(restoreAppliedSpec(edited, annotations)).toEqual(edited);
});

it.for(['{"spec":null', '{"spec":null}'])('keeps the spec where the annotation is %s', (manifest) => {
  expect(restoreAppliedSpec(specWith(stored), { [LAST_APPLIED]: manifest })).toEqual(specWith(stored));
});
