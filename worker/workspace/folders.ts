import { mkdirSync, mkdtempSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { getFirstEnv, type Environment } from '../../core/environment.ts';
import { GitMissingError } from '../../core/git/git.ts';
import { GitRepository } from '../../core/git/repository.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';

export type AssignedWorkspace = NonNullable<Assignment['workspace']>;
export type AssignedGitSource = NonNullable<AssignedWorkspace['git']>;
export type AssignedAncestor = AssignedWorkspace['ancestors'][number];

export function isLocalWorker(env: Environment): boolean {
  return getFirstEnv(env, 'SKILLWAVE_RUNNER') === undefined;
}

function ensureLauncherFolder(env: Environment, name: string): string {
  const folder = getFirstEnv(env, name);
  if (!folder) throw new Error(`The worker was started without ${name}, which a workspace needs.`);
  mkdirSync(folder, { recursive: true });
  return realpathSync(folder);
}

/** Returns the folder in which the step's tools see its files. */
export function getWorkTreePath(env: Environment): string {
  return join(ensureLauncherFolder(env, 'SKILLWAVE_WORK_DIR'), 'workspace');
}

/** Creates a folder that no tool can reach. The launcher removes it with the worker. */
export function createPrivateFolder(env: Environment, purpose: string): string {
  return mkdtempSync(join(ensureLauncherFolder(env, 'SKILLWAVE_PRIVATE_DIR'), `${purpose}-`));
}

export function createPrivateRepository({ env, signal }: Attempt, sampleObjectId?: string): GitRepository {
  return new GitRepository(createPrivateFolder(env, 'git'), { env, signal, sampleObjectId });
}

/** Runs work that needs git. A missing git is a permanent failure. */
export async function requireGit<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof GitMissingError ? StepFailure.permanent('GitMissing', error.message) : error;
  }
}
