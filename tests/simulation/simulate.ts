import { isDeepStrictEqual } from 'node:util';
import { LogReader } from '../../controller/store/reader.ts';
import type { Store } from '../../controller/store/store.ts';
import { fold } from '../../core/run/fold.ts';
import { emptyRun } from '../../core/run/run.ts';
import { summarize } from '../../core/run/summary.ts';
import { Leadership } from './controllers.ts';
import { scheduleMishaps } from './mishaps.ts';
import { attend } from './person.ts';
import { namespaceOf, worldOf } from './world.ts';
import type { World } from './world.ts';

const MOST_EVENTS = 500_000;

/** Runs one seed until nothing more can happen, or a promise is broken. `sabotage` stands in for the store. */
export async function simulate(seed: number, sabotage: (world: World) => Store = ({ store }) => store) {
  const namespace = namespaceOf(seed);
  // A rate limit is shared, so a seed that has one runs two.
  const runs = (namespace.rateLimit ? ['first', 'second'] : ['first']).map((name) => {
    const world = worldOf(namespace, name);
    const leadership = new Leadership(world, sabotage(world));
    leadership.elect();
    scheduleMishaps(world, leadership);
    attend(world, leadership);
    return { world, leadership };
  });
  const { referee } = runs[0]!.world;
  const wronged = () => runs.find(({ world }) => world.referee.broken)?.world.referee;
  for (let events = 0; !wronged() && (await namespace.clock.step()); events++) {
    referee.check(events < MOST_EVENTS, 'it terminates');
  }
  for (const { world, leadership } of wronged() ? [] : runs) await audit(world, leadership);
  return wronged() ?? referee;
}

const plain = (value: unknown): unknown => JSON.parse(JSON.stringify(value));

async function audit({ referee, store, scenario, pods }: World, { commands }: Leadership) {
  const { check, ledger, observed } = referee;
  const run = emptyRun();
  for (const [index, commit] of (await new LogReader(store, new AbortController().signal).readOn()).entries()) {
    fold([commit], run);
    const shown = observed.get(index + 1);
    check(!shown || isDeepStrictEqual(plain(shown), plain(summarize(run))), 'the fold of the log is what was observed');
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
    const expected = worked && scenario.turns.get((account.of ?? account).step.spec.id);
    check(!expected || account.turns === expected, 'each turn of a finished step is committed once');
    turns += account.turns;
  }
  check(run.usage.outputTokens === turns, 'usage counts each committed turn once');
  const listed = [...ledger.steps.values()].filter(({ of }) => !of);
  if (ledger.phase === 'Succeeded') check(listed.length === scenario.turns.size, 'Succeeded means the plan ran');
}
