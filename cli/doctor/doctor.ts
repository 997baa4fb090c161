import { execFile } from 'node:child_process';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import type { Io } from '../../client/io.ts';
import { LocalRuns } from '../../client/local/runs.ts';
import { okResult, warningResult, type CheckResult } from './findings.ts';

/** Throws an `InputError` if runs can't be stored. */
export async function checkHome(surroundings: Io): Promise<CheckResult[]> {
  const trial = await new LocalRuns(surroundings).create('doctor');
  await trial.remove();
  return [okResult(`Runs can be kept in ${dirname(trial.folder)}.`)];
}

export async function checkGit({ env, signal }: Io): Promise<CheckResult[]> {
  try {
    const { stdout } = await promisify(execFile)('git', ['--version'], { env, signal });
    return [okResult(`Workspaces can use ${stdout.trim()}.`)];
  } catch {
    return [
      warningResult('git does not run, so no workflow with a workspace can.', 'Install git, and put it on the PATH.'),
    ];
  }
}
