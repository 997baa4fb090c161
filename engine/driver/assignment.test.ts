import { expect, it } from 'vitest';
import type { Step } from '../../core/api/step.ts';
import { limits } from '../../core/limits.ts';
import type { RunEvent } from '../../core/run/events.ts';
import type { Payload } from '../../core/run/payload.ts';
import { getStep } from '../../core/run/run.ts';
import { launched, replayEvents, started, step, succeeded } from '../../tests/support/run.ts';
import { buildAssignment, buildWorkspaceAssignment } from './assignment.ts';

function assignLastStep(steps: Step[], result: (id: string) => object) {
  const ids = steps.map(({ spec }) => spec.id);
  const results = ids.slice(0, -1).map((id) => ({ ...succeeded(id), ...result(id) }) as RunEvent);
  const run = replayEvents({ ...started(steps), workspace: {} }, ...results, launched(ids.at(-1)!, 1));
  const read: Payload[] = [];
  const assignment = buildAssignment('run', run, getStep(run, ids.at(-1)!).live!, (payload) => {
    read.push(payload);
    return Promise.resolve('text' in payload ? payload.text : '');
  });
  return { assignment, read };
}

it.each([
  [undefined, ['b']],
  [{ secrets: [], modelShell: false }, ['a', 'b']],
])("sends indirect ancestors' changes only to a step that uses files (%j)", async (toolContainer, ids) => {
  const chain = [step('a'), step('b', { dependsOn: ['a'] }), step('c', { dependsOn: ['b'], toolContainer })];
  const { workspace } = await assignLastStep(chain, (id) => ({ changes: { text: id } })).assignment;
  expect(workspace?.ancestors.map(({ changes }) => changes)).toEqual(ids.map((text) => ({ text })));
});

it('refuses dependency outputs whose total size is over the limit, without reading them', async () => {
  const ids = Array.from({ length: 17 }, (_, at) => `s${at}`);
  const steps = [...ids.map((id) => step(id)), step('join', { dependsOn: ids })];
  const { assignment, read } = assignLastStep(steps, (blob) => ({
    output: { blob, bytes: limits.outputBytes, start: '' },
  }));
  await expect(assignment).rejects.toThrow(/17 dependencies come to 136 MiB.*128 MiB/);
  expect(read).toEqual([]);
});

/** Returns the patches and snapshots sent to the last step of a chain of 60. */
async function sentAfter(hasSnapshot: (at: number) => boolean) {
  const toolContainer = { secrets: [], modelShell: false };
  const steps = Array.from({ length: 60 }, (_, at) =>
    step(`s${at}`, { dependsOn: at > 0 ? [`s${at - 1}`] : [], wave: at + 1, toolContainer }),
  );
  const results = steps.slice(0, -1).map(({ spec }, at) => ({
    ...succeeded(spec.id),
    changes: { text: `patch ${at}` },
    snapshot: hasSnapshot(at) ? { text: `snapshot ${at}` } : undefined,
  }));
  const run = replayEvents({ ...started(steps), workspace: {} }, ...(results as RunEvent[]));
  const workspace = await buildWorkspaceAssignment(run, getStep(run, 's59'), () => Promise.resolve(''));
  return JSON.stringify(workspace).match(/(patch|snapshot) \d+/g);
}

it('sends a step the latest snapshot and the patches since', async () => {
  expect(await sentAfter((at) => at % 3 === 0)).toEqual(['patch 57', 'snapshot 57', 'patch 58']);
});

it.each([
  ['one of two that every later step follows', ['a', 'b'], [false, true]],
  ['both where a later step follows one alone', ['b'], [false, false]],
])('asks for a snapshot from %s', async (_, dependsOn, skips) => {
  const toolContainer = { secrets: [], modelShell: false };
  const steps = [step('a', { toolContainer }), step('b', { toolContainer }), step('c', { dependsOn })];
  const run = replayEvents({ ...started(steps), workspace: {} }, launched('a', 1), launched('b', 2));
  const workspaces = ['a', 'b'].map((id) => buildWorkspaceAssignment(run, getStep(run, id), () => Promise.resolve('')));
  expect((await Promise.all(workspaces)).map((workspace) => workspace?.skipSnapshot)).toEqual(skips);
});

it('sends every patch in a run whose workers report no snapshot', async () => {
  expect(await sentAfter(() => false)).toHaveLength(59);
});
