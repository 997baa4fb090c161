// Runs the real controller and worker sessions against a simulated Kubernetes cluster, on a virtual clock.
import { createCluster, createRun, type Cluster } from './cluster.ts';
import { installController } from './controllers.ts';
import { scheduleFaults } from './faults.ts';
import { checkFinalState } from './final-invariants.ts';
import { startJobController } from './pods.ts';
import { startUser } from './user.ts';

const MAX_TIMERS = 500_000;

/** Longer than any timeout in a scenario, and shorter than the interval of the controller's periodic sweep. */
const IDLE_MS = 1_800_000;

/**
 * Runs one seed until the cluster is idle or an invariant is violated. `prepare` can change the cluster before anything
 * runs.
 */
export async function simulate(seed: number, prepare?: (cluster: Cluster) => void): Promise<Cluster> {
  const cluster = createCluster(seed);
  const { clock, report } = cluster;
  // A rate limit is shared between runs, so a seed that has one gets two runs.
  for (const name of cluster.rateLimit ? ['first', 'second'] : ['first']) startUser(createRun(cluster, name));
  prepare?.(cluster);
  startJobController(cluster);
  installController(cluster);
  scheduleFaults(cluster);

  for (let timers = 0; !report.violation && (await clock.step(clock.now() + IDLE_MS)); timers++) {
    report.check(timers < MAX_TIMERS, 'the cluster becomes idle');
  }
  for (const run of report.violation ? [] : cluster.runs) await checkFinalState(run);
  return cluster;
}
