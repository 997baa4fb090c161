// The gap between steps in this build against that in the last release, or in SKILLWAVE_TEST_RELEASED_COMMIT.
// Both are installed at once, each serving a namespace of its own, so that their rounds can alternate.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { helm } from '../cluster/harness/kubectl.ts';
import { extractReleasedChart, releasedImage } from '../cluster/harness/last-release.ts';
import { TestNamespace } from '../cluster/harness/namespace.ts';
import { imageFlags, install, upgrade } from '../cluster/harness/release.ts';
import { gapsIn, interleave, checkTarget, report } from './measure.ts';
import { openBench } from './runs.ts';

const ROUNDS = 10;

const cases = [
  { title: 'a Job a step, steps of 1.5 s', pods: 'PerStep', steps: 8, replyAfterMs: 1500 },
  { title: 'shared pods', pods: 'Shared', steps: 200, replyAfterMs: 0 },
] as const;

const current = await openBench();
const baseline = await openBench();
const system = new TestNamespace();
const folder = mkdtempSync(join(tmpdir(), 'skillwave-baseline-'));

try {
  await upgrade(`watchNamespaces={${current.space.name}}`);
  await system.create();
  const values = [
    '--set',
    `crds.install=false,watchNamespaces={${baseline.space.name}}`,
    ...imageFlags(releasedImage!),
  ];
  await helm(['install', 'baseline', extractReleasedChart(folder), '-n', system.name, '--wait', ...values]);

  for (const { title, pods, steps, replyAfterMs } of cases) {
    const measure = (bench: typeof current) => async () => {
      bench.pace.replyAfterMs = replyAfterMs;
      const { requests } = await bench.watch(steps, () => bench.skillwave('chain', steps, pods));
      return gapsIn(requests);
    };
    const samples = await interleave(ROUNDS, { 'This build': measure(current), Baseline: measure(baseline) });
    const medians = report(`Gap, ${title}`, 'ms', samples);
    checkTarget('Against the baseline', medians['This build']! / medians.Baseline!, 1.25);
  }
} finally {
  await helm(['uninstall', 'baseline', '-n', system.name, '--ignore-not-found']);
  await Promise.all([current.close(), baseline.close(), system.remove()]);
  await install();
  rmSync(folder, { recursive: true });
}
