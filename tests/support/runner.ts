import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { onTestFinished } from 'vitest';
import { Mask } from '../../worker/redact/mask.ts';
import { spawnRunner } from '../../worker/runner/client.ts';
import type { Sandbox } from '../../worker/tools/shell.ts';
import { repository } from './paths.ts';
import { scratch, writeFiles } from './scratch.ts';

/** The runner, bundled from the current source. The file is shared between test files, like this module. */
export const runnerProgram = join(repository, `node_modules/.cache/runner-${process.env.VITEST_POOL_ID}.mjs`);
buildSync({
  entryPoints: [join(repository, 'worker/runner/main.ts')],
  outfile: runnerProgram,
  bundle: true,
  format: 'esm',
  platform: 'node',
});

/** Replaces the tool container: a runner that listens in `workDir`, without the worker's environment. */
export function listeningRunner(workDir: string) {
  const child = spawn(process.execPath, [runnerProgram, join(workDir, 'runner.sock')], {
    env: { PATH: process.env.PATH, TMPDIR: scratch() },
    stdio: 'inherit',
  });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  return { child, exited };
}

/** A sandbox with a runner of its own. The files' paths start with `workspace/` or `skills/`, or lie beside those. */
export function sandboxWith(files: Record<string, string | Uint8Array> = {}, secrets: string[] = []) {
  const root = writeFiles(scratch(), files);
  const roots = { workspace: join(root, 'workspace'), skills: join(root, 'skills') };
  for (const path of Object.values(roots)) mkdirSync(path, { recursive: true });
  const runner = spawnRunner({ PATH: process.env.PATH }, runnerProgram);
  onTestFinished(() => runner.close());
  const sandbox: Sandbox = { runner, roots, env: {}, mask: new Mask(secrets) };
  return { ...sandbox, root };
}

/** A zombie process counts as dead. */
export function isAlive(pid: number) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
