import { expect, it } from 'vitest';
import { limits } from '../../core/limits.ts';
import type { Body, Entry } from '../../core/run/entry.ts';
import { stepOf } from '../../core/run/run.ts';
import type { Step } from '../../core/workflow/step.ts';
import { launched, runOf, started, step, succeeded } from '../../tests/support/run.ts';
import { brief } from './brief.ts';

function briefOfLast(steps: Step[], result: (id: string) => object) {
  const ids = steps.map(({ spec }) => spec.id);
  const results = ids.slice(0, -1).map((id) => ({ ...succeeded(id), ...result(id) }) as Entry);
  const run = runOf({ ...started(steps), workspace: {} }, ...results, launched(ids.at(-1)!, 1));
  const read: Body[] = [];
  const assignment = brief('run', run, stepOf(run, ids.at(-1)!).live!, (body) => {
    read.push(body);
    return Promise.resolve('text' in body ? body.text : '');
  });
  return { assignment, read };
}

it.each([
  [undefined, ['b']],
  [{ secrets: [], modelShell: false }, ['a', 'b']],
])("sends earlier ancestors' changes only to a step that has files (%j)", async (toolContainer, ids) => {
  const chain = [step('a'), step('b', { dependsOn: ['a'] }), step('c', { dependsOn: ['b'], toolContainer })];
  const { workspace } = (await briefOfLast(chain, (id) => ({ changes: { text: id } })).assignment).assignment;
  expect(workspace?.ancestors.map(({ changes }) => changes)).toEqual(ids);
});

it("refuses dependencies' outputs that together are too large to hold, and reads none", async () => {
  const ids = Array.from({ length: 17 }, (_, at) => `s${at}`);
  const steps = [...ids.map((id) => step(id)), step('join', { dependsOn: ids })];
  const { assignment, read } = briefOfLast(steps, (blob) => ({
    output: { blob, bytes: limits.outputBytes, start: '' },
  }));
  await expect(assignment).rejects.toThrow(/17 dependencies come to 136 MiB.*128 MiB/);
  expect(read).toEqual([]);
});
