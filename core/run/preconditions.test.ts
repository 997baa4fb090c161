import { expect, it } from 'vitest';
import { replayEvents, started, step } from '../../tests/support/run.ts';
import { stepKinds } from '../api/step-kinds.ts';
import type { StepWork } from '../api/step.ts';
import { findPrecondition } from './preconditions.ts';
import { getStep } from './run.ts';

it.each(Object.keys(stepKinds))('asks for the approval of a step of kind %s before it can start', (kind) => {
  const run = replayEvents(started([{ ...step('a'), work: { kind } as StepWork, approval: 'Go ahead?' }]));
  expect(findPrecondition(run, getStep(run, 'a'))).toBe('approval');
  expect([...run.ready.own, ...run.ready.shared]).toEqual([]);
});
