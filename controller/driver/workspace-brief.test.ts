import { expect, it } from 'vitest';
import type { Entry } from '../../core/run/entry.ts';
import { stepOf } from '../../core/run/run.ts';
import { launched, runOf, started, step, succeeded } from '../../tests/support/run.ts';
import { workspaceBrief } from './workspace-brief.ts';

/** The texts that the last step of a chain of 60 is sent. */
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
  const run = runOf({ ...started(steps), workspace: {} }, ...(results as Entry[]));
  const brief = await workspaceBrief(run, stepOf(run, 's59'), () => Promise.resolve(''));
  return JSON.stringify(brief).match(/(patch|snapshot) \d+/g);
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
  const run = runOf({ ...started(steps), workspace: {} }, launched('a', 1), launched('b', 2));
  const briefs = ['a', 'b'].map((id) => workspaceBrief(run, stepOf(run, id), () => Promise.resolve('')));
  expect((await Promise.all(briefs)).map((brief) => brief?.skipSnapshot)).toEqual(skips);
});

it('sends every patch in a run whose workers report no snapshot', async () => {
  expect(await sentAfter(() => false)).toHaveLength(59);
});
