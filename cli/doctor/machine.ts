import { execFile } from 'node:child_process';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { LocalRuns } from '../runs/local.ts';
import type { Surroundings } from '../runs/runs.ts';
import { ok, warning } from './finding.ts';
import type { Verdict } from './finding.ts';

/** Throws an `InputError` where no run can be kept. */
export async function checkHome(surroundings: Surroundings): Promise<Verdict[]> {
  const trial = await new LocalRuns(surroundings).create('doctor');
  await trial.remove();
  return [ok(`Runs can be kept in ${dirname(trial.folder)}.`)];
}

export async function checkGit({ env, signal }: Surroundings): Promise<Verdict[]> {
  try {
    const { stdout } = await promisify(execFile)('git', ['--version'], { env, signal });
    return [ok(`Workspaces can use ${stdout.trim()}.`)];
  } catch {
    return [warning('git does not run, so no workflow with a workspace can.', 'Install git, and put it on the PATH.')];
  }
}
