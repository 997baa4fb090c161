// Shared pods against two engines that keep their log in a database: the gap in a chain, and a fan of 1,000 steps.
import { gapsIn, interleave, checkTarget, report } from './measure.ts';
import { startDbos, startTemporal } from './peers.ts';
import type { Call, Peer } from './peers.ts';
import { openBench, elapsedMs } from './runs.ts';
import type { Shape } from './runs.ts';

const ROUNDS = 3;

const bench = await openBench();
const temporal = await startTemporal();
const dbos = await startDbos();
let call: Call;

/** Skillwave goes first, so that the peers can replay its request. Temporal is compared in its faster mode. */
async function compare(title: string, shape: Shape, steps: number, figuresOf: (work: Work) => number[]) {
  const on = (peer: Peer, way: string) => async () =>
    figuresOf(await bench.watch(steps, async () => ({ endedAt: await peer.run(way, steps, call) })));
  const samples = await interleave(ROUNDS, {
    async Skillwave() {
      const work = await bench.watch(steps, () => bench.skillwave(shape, steps, 'Shared'));
      call = { url: bench.model.url + work.requests[1]!.path, body: JSON.stringify(work.requests[1]!.body) };
      return figuresOf(work);
    },
    DBOS: on(dbos, shape),
    Temporal: on(temporal, shape),
    'Temporal, eager': on(temporal, `eager ${shape}`),
  });
  const { Skillwave, DBOS, ...ways } = report(title, 'ms', samples);
  return { toDbos: Skillwave! / DBOS!, toTemporal: Skillwave! / Math.min(...Object.values(ways)) };
}

type Work = Awaited<ReturnType<typeof bench.watch<{ endedAt: number }>>>;

try {
  const chain = await compare('Gap, shared pods', 'chain', 200, ({ requests }) => gapsIn(requests));
  checkTarget('Against Temporal', chain.toTemporal, 1 / 2);
  checkTarget('Against DBOS', chain.toDbos, 2.5);
  const fan = await compare('1,000 parallel steps, from the first request to the last commit', 'fan', 1000, (work) => [
    elapsedMs(work),
  ]);
  checkTarget('Against Temporal', fan.toTemporal, 1 / 3);
  checkTarget('Against DBOS, as queued workflows', fan.toDbos, 1);
} finally {
  await Promise.all([temporal.stop(), dbos.stop(), bench.close()]);
}
