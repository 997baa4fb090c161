import { LocalRun } from '../../client/local/runs.ts';
import { systemClock } from '../../core/clock.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { RunLog } from '../../engine/log/log.ts';
import { launched, started, step, succeeded } from '../support/run.ts';

const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));

/** Creates a local run that this process owns, so that the test can write its log. */
export async function createWrittenRun(home: string, name: string) {
  const run = new LocalRun(home, name);
  await run.acquire();
  const { signal } = new AbortController();
  const log = new RunLog({ store: run.store, length: 0, writer: 'test', clock: systemClock, signal, onRetry() {} });
  const commitAt = (at: number, ...events: RunEvent[]) => log.append({ at, events });
  return { run, commitAt, commit: (...events: RunEvent[]) => commitAt(Date.now(), ...events) };
}

/**
 * Writes a run of 5,000 steps: a finished wave of 999, a fan of 3,000 items whose last 20 are running, and a chain of
 * 1,000.
 */
export async function createLargeRun(home: string) {
  const written = await createWrittenRun(home, 'large');
  const wide = times(999, (index) => `wide-${index}`);
  const fan = step('each', { dependsOn: wide, forEach: { source: 'list', reads: [] }, maxFailedItems: 5 });
  const chain = times(1000, (at) => step(`link-${at}`, { dependsOn: [at ? `link-${at - 1}` : 'each'], wave: at + 3 }));
  let workers = 0;
  const done = (id: string) => [launched(id, ++workers), succeeded(id)];
  await written.commit(started([...wide.map((id) => step(id)), fan, ...chain]));
  await written.commit(...wide.flatMap(done));
  await written.commit({ kind: 'FannedOut', step: 'each', items: times(3000, String) });
  await written.commit(...times(2980, (index) => done(`each:${index}`)).flat());
  await written.commit(...times(20, (index) => launched(`each:${2980 + index}`, ++workers)));
  return written;
}
