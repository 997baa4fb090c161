// Ten times the steps in a workspace may cost at most 12 times the CPU. A local run has the cluster's engine and workers.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { skillwave } from '../support/cli.ts';
import { repository } from '../support/paths.ts';
import { readCpuMs, checkTarget, median } from './measure.ts';

const ROUNDS = Number(process.env.ROUNDS ?? 3);

const REWRITE = (file: string) => `head -c 375000 /dev/urandom | base64 > ${file}`;

/** Each step depends on the whole previous wave, and writes 0.5 MB of new text to its lane's file. */
function waves(count: number, lanes: string[]) {
  return Array.from({ length: count }, (_, wave) =>
    lanes.map((lane) => ({
      id: `${lane}${wave}`,
      dependsOn: wave === 0 ? [] : lanes.map((each) => `${each}${wave - 1}`),
      run: REWRITE(lane),
    })),
  ).flat();
}

/** The CPU time of descendant processes that have exited: the CLI, its workers, their runners and git. */
function childrenCpuMs() {
  const [user, system] = readFileSync('/proc/self/stat', 'utf8').split(') ')[1]!.split(' ').slice(13);
  return (Number(user) + Number(system)) * 10;
}

async function measure(count: number, lanes: string[]) {
  const home = mkdtempSync(join(tmpdir(), 'skillwave-bench-'));
  const env = { PATH: process.env.PATH!, HOME: home, SKILLWAVE_HOME: join(home, 'kept') };
  const spec = { workspace: {}, steps: waves(count, lanes) };
  const before = childrenCpuMs();
  const child = spawn(process.execPath, [join(repository, 'dist/skillwave.js'), 'run', '-'], {
    cwd: home,
    env,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  child.stdin.end(
    JSON.stringify({ apiVersion: 'skillwave.dev/v1alpha1', kind: 'Workflow', metadata: { name: 'bench' }, spec }),
  );
  const controller = { ms: 0, mib: 0 };
  const sampling = setInterval(() => {
    const peak = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))?.[1];
    if (peak) Object.assign(controller, { ms: readCpuMs(child.pid!), mib: Number(peak) / 1024 });
  }, 50);
  const [status] = await once(child, 'exit');
  clearInterval(sampling);
  const ms = childrenCpuMs() - before;
  const { stdout } = await skillwave(['output', 'bench', '--local', '--patch'], { env });
  rmSync(home, { recursive: true, force: true });
  if (status !== 0 || stdout.length < lanes.length * 500_000)
    throw new Error(`The run of ${count} waves did not succeed.`);
  return { ms, controllerMs: controller.ms, mib: controller.mib };
}

for (const [title, count, lanes] of [
  ['A chain', 6, ['a']],
  ['Waves of two steps', 3, ['a', 'b']],
] as const) {
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++)
    rounds.push([await measure(count, [...lanes]), await measure(10 * count, [...lanes])]);
  console.log(`\n${title}, each step rewriting 0.5 MB, median of ${ROUNDS} rounds`);
  const totals = [];
  for (const [at, steps] of [6, 60].entries()) {
    const runs = rounds.map((pair) => pair[at]!);
    const [ms, controllerMs, mib] = (['ms', 'controllerMs', 'mib'] as const).map((key) =>
      median(runs.map((run) => run[key])),
    );
    console.log(
      `  ${steps} steps: ${ms} ms of CPU, ${controllerMs} ms of it the controller's, whose peak is ${mib!.toFixed(0)} MiB`,
    );
    totals.push(ms!);
  }
  checkTarget('CPU for ten times the steps', totals[1]! / totals[0]!, 12);
}
