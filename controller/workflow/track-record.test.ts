import { expect, it } from 'vitest';
import type { WorkflowObject } from '../../core/api/crds/kinds.ts';
import { started } from '../../tests/support/run.ts';
import { addTrackRecord } from './start.ts';

const goal = { ...started([]), spec: { goal: 'Ship it.' } };

/** Each has its own skill set, and one that all share. */
const workflows = Array.from({ length: 5000 }, (_, index) => {
  const counts = { mcpProviders: [], steps: 1, succeeded: 1, disputed: 0, retries: 0 };
  const fingerprints = ['shared', String(index)].map((id) => ({ fingerprint: id, skills: [id], ...counts }));
  return { status: { phase: 'Succeeded', completionTime: new Date(index * 1000).toISOString(), fingerprints } };
}) as unknown as WorkflowObject[];

it('takes a bounded record from the 50 runs that ended last', () => {
  const { trackRecord = [] } = addTrackRecord(goal, [...workflows, {} as WorkflowObject]);
  const [best, ...others] = trackRecord;
  expect(best).toMatchObject({ fingerprint: 'shared', steps: 50 });
  expect(others).toHaveLength(23);
  expect(Math.min(...others.map(({ fingerprint }) => Number(fingerprint)))).toBe(4950);
});

it('adds no track record to a run without a goal', () => {
  expect(addTrackRecord(started([]), workflows).trackRecord).toBeUndefined();
});
