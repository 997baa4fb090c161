import { isDeepStrictEqual } from 'node:util';
import { replay } from '../../core/run/replay.ts';
import { createEmptyRun } from '../../core/run/run.ts';
import { summarizeRun } from '../../core/run/summary.ts';
import { LogReader } from '../../engine/log/log.ts';
import type { Store } from '../../engine/store.ts';
import { startApprover } from './approver.ts';
import { Leadership } from './controllers.ts';
import { scheduleFaults } from './faults.ts';
import { createNamespace, createWorld, type World } from './world.ts';

const MAX_EVENTS = 500_000;

/** Runs one seed until nothing more can happen, or a promise is broken. `sabotage` stands in for the store. */
export async function simulate(seed: number, wrapStore: (world: World) => Store = ({ store }) => store) {
  const namespace = createNamespace(seed);
  // A rate limit is shared, so a seed that has one runs two.
  const runs = (namespace.rateLimit ? ['first', 'second'] : ['first']).map((name) => {
    const world = createWorld(namespace, name);
    const leadership = new Leadership(world, wrapStore(world));
    leadership.elect();
    scheduleFaults(world, leadership);
    startApprover(world, leadership);
    return { world, leadership };
  });
  const { referee } = runs[0]!.world;
  const findViolated = () => runs.find(({ world }) => world.referee.violation)?.world.referee;
  for (let events = 0; !findViolated() && (await namespace.clock.step()); events++) {
    referee.check(events < MAX_EVENTS, 'it terminates');
  }
  for (const { world, leadership } of findViolated() ? [] : runs) await audit(world, leadership);
  return findViolated() ?? referee;
}

const plain = (value: unknown): unknown => JSON.parse(JSON.stringify(value));

async function audit({ referee, store, scenario, pods }: World, { commands }: Leadership) {
  const { check, log: ledger, observed } = referee;
  const run = createEmptyRun();
  for (const [index, commit] of (await new LogReader(store, new AbortController().signal).readNew()).entries()) {
    replay([commit], run);
    const shown = observed.get(index + 1);
    check(
      !shown || isDeepStrictEqual(plain(shown), plain(summarizeRun(run))),
      'the fold of the log is what was observed',
    );
  }
  check(ledger.phase && run.finished?.phase === ledger.phase, 'the run ends');
  check(run.running.size === 0 && run.workers.size === 0 && run.ledger.open.size === 0, 'every slot comes back');
  for (const { id } of commands) check(ledger.commands.has(id), 'every command is answered');
  for (const pod of pods) check(pod.sighting.state !== 'running', 'no worker is left running');
  let turns = 0;
  for (const [id, account] of ledger.steps) {
    const output = account.output && { text: account.output };
    check(isDeepStrictEqual(run.steps.get(id)?.output, output), 'an accepted result never changes');
    const worked = output && !account.items && account.step.work.kind !== 'approval';
    const expected = worked && scenario.turns.get((account.fanStep ?? account).step.spec.id);
    check(!expected || account.turns === expected, 'each turn of a finished step is committed once');
    turns += account.turns;
  }
  check(run.usage.outputTokens === turns, 'usage counts each committed turn once');
  const listed = [...ledger.steps.values()].filter(({ fanStep: of }) => !of);
  if (ledger.phase === 'Succeeded') check(listed.length === scenario.turns.size, 'Succeeded means the plan ran');
}
