import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { appendFileSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { formatBytes, KiB } from '../../core/limits.ts';
import type { AssignedAncestor } from '../../worker/workspace/folders.ts';
import { openWorkspace } from '../../worker/workspace/workspace.ts';
import { agentStep, fakeAttempt } from '../support/attempt.ts';
import { skillwave } from '../support/cli.ts';
import { gitEnv, startGitServer } from '../support/git-server.ts';
import { startModelServer } from '../support/model-server.ts';

const FILES = 10_000;
const ROUNDS = 7;

const filePath = (file: number) => `src/package-${Math.floor(file / 100)}/module-${file}.ts`;

/** About 2 KiB, and no two lines alike. */
function fileContent(file: number) {
  const hash = (line: number) => createHash('md5').update(`${file} ${line}`).digest('hex');
  return Array.from({ length: 32 }, (_, line) => `export const value${line} = '${hash(line)}';\n`).join('');
}

const files = Object.fromEntries(Array.from({ length: FILES }, (_, file) => [filePath(file), fileContent(file)]));
const server = await startGitServer({ files });
server.git('repack', '-adq');
const commit = server.git('rev-parse', 'HEAD');
const root = mkdtempSync(join(tmpdir(), 'skillwave-bench-'));

async function prepare(folder: string, ancestors: AssignedAncestor[] = []) {
  const attempt = fakeAttempt({
    env: { ...gitEnv, SKILLWAVE_WORK_DIR: join(folder, 'work'), SKILLWAVE_PRIVATE_DIR: join(folder, 'private') },
    step: { ...agentStep(), dependsOn: ancestors.map(({ id }) => id) },
    workspace: { git: { url: server.url }, commit, ancestors },
  });
  return (await openWorkspace(attempt))!;
}

async function ancestor(file: number): Promise<AssignedAncestor> {
  const folder = mkdtempSync(join(root, 'ancestor-'));
  const workspace = await prepare(folder);
  appendFileSync(join(folder, 'work/workspace', filePath(file)), '// Changed.\n');
  return { id: `step-${file}`, dependsOn: [], changes: await workspace.finish() };
}

/** The tasks are interleaved, so that a busy machine slows them equally. */
async function medians(tasks: ((folder: string) => Promise<unknown>)[]) {
  const times = tasks.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [at, task] of tasks.entries()) {
      const folder = mkdtempSync(join(root, 'round-'));
      const start = performance.now();
      await task(folder);
      times[at]!.push(performance.now() - start);
    }
  }
  return times.map((each) => each.sort((a, b) => a - b)[Math.floor(ROUNDS / 2)]!);
}

/** The bytes that the CLI stores for a run in which an agent edits one file. */
async function bytesOfRun() {
  const input = { action: 'replace', path: filePath(5000), old: 'value7 ', new: 'seventh ' };
  const model = await startModelServer({
    reply: ({ turn }) => (turn === 1 ? { calls: [{ name: 'edit', input }] } : 'Done.'),
  });
  const env = { SKILLWAVE_HOME: join(root, 'home'), OPENAI_BASE_URL: `${model.url}/v1` };
  const steps = [{ id: 'edit', tools: ['edit'], description: 'Rename a constant.' }];
  const spec = { model: 'openai/scripted', workspace: { git: { url: server.url } }, steps };
  const manifest = { apiVersion: 'skillwave.dev/v1alpha1', kind: 'Workflow', metadata: { name: 'bench' }, spec };
  const { stderr } = await skillwave(['run', '-'], { env, input: JSON.stringify(manifest) });
  await model.close();
  const { stdout } = await skillwave(['output', 'bench', '--local', '--patch'], { env });
  if (!stdout.includes('+export const seventh')) throw new Error(`The run made no such change:\n${stderr}`);
  const kept = readdirSync(env.SKILLWAVE_HOME, { recursive: true, encoding: 'utf8' });
  const stats = kept.map((path) => statSync(join(env.SKILLWAVE_HOME, path)));
  return stats.reduce((bytes, each) => bytes + (each.isFile() ? each.size : 0), 0);
}

function check(figure: string, isMet: boolean) {
  console.log(`${figure}${isMet ? '' : ' MISSED'}`);
  if (!isMet) process.exitCode = 1;
}

try {
  const ancestors = [await ancestor(1), await ancestor(2)];
  const [clone, first, joining] = (await medians([
    (folder) => promisify(execFile)('git', ['clone', '--quiet', '--depth=1', server.url, folder], { env: gitEnv }),
    (folder) => prepare(folder),
    (folder) => prepare(folder, ancestors),
  ])) as [number, number, number];
  const against = (ms: number) => `${ms.toFixed(0)} ms, ${(ms / clone).toFixed(2)}x (target: at most 2x)`;
  console.log(`A repository of 10,000 files over HTTP on loopback, median of ${ROUNDS} rounds`);
  console.log(`git clone --depth=1: ${clone.toFixed(0)} ms`);
  check(`preparing a first step: ${against(first)}`, first <= 2 * clone);
  check(`preparing a step that merges two others: ${against(joining)}`, joining <= 2 * clone);
  const bytes = await bytesOfRun();
  check(`stored by a whole run that changes one file: ${formatBytes(bytes)} (target: under 16 KiB)`, bytes < 16 * KiB);
} finally {
  await server.close();
  rmSync(root, { recursive: true, force: true });
}
