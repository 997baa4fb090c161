import { expect, it } from 'vitest';
import { sleep } from '../../core/clock.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import { ActivityTracker, parseControllerCrash } from './activity.ts';

function controller() {
  const clock = new VirtualClock();
  const state = { message: '', spare: true };
  const activity = new ActivityTracker({
    clock,
    write: (text) => (state.message = text),
    hasSpareMemory: () => state.spare,
  });
  const work = (uid: string, ms: number) =>
    void activity.track(uid, () => sleep(clock, ms, new AbortController().signal));
  const ends = (exitCode: number, reason = 'Error', afterMs = 0) =>
    parseControllerCrash({
      exitCode,
      reason,
      message: `${state.message}   `,
      finishedAt: new Date(clock.now() + afterMs),
    });
  return { clock, state, activity, work, ends };
}

it('names the runs that were active, and no idle run', async () => {
  const { clock, work, ends } = controller();
  work('idle', 10);
  work('busy', 60_000);
  expect(ends(137, 'OOMKilled')).toMatchObject({ runs: ['idle', 'busy'], alone: false });
  await clock.advance(2000);
  expect(ends(137, 'OOMKilled')).toMatchObject({ runs: ['busy'], alone: true, description: 'ran out of memory' });
  expect(ends(134)).toMatchObject({ runs: ['busy'], description: 'exited with status 134' });
});

it('blames no run for an external kill, unless the event loop was blocked', async () => {
  const { clock, work, ends } = controller();
  work('busy', 600_000);
  await clock.advance(120_000);
  expect([ends(137), ends(143), ends(0), ends(255, 'Unknown')]).toEqual([undefined, undefined, undefined, undefined]);
  expect(ends(137, 'Error', 90_000)).toMatchObject({ runs: ['busy'], description: 'stopped responding' });
});

it('does not blame a run alone if other runs had already filled the memory', () => {
  const { state, activity, work, ends } = controller();
  state.spare = false;
  work('last', 1000);
  expect(ends(137, 'OOMKilled')).toMatchObject({ runs: ['last'], alone: false });
  activity.isolate('last');
  expect(ends(137, 'OOMKilled')).toMatchObject({ runs: ['last'], alone: true });
});
