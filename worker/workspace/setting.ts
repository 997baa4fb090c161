import { mkdirSync, mkdtempSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { firstSet, type Environment } from '../../core/environment.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import { GitMissing } from '../../core/workspace/git.ts';
import { Repository } from '../../core/workspace/repository.ts';
import { StepFailure, type Attempt } from '../attempt.ts';

export type WorkspaceBrief = NonNullable<Assignment['workspace']>;
export type GitSource = NonNullable<WorkspaceBrief['git']>;
export type Ancestor = WorkspaceBrief['ancestors'][number];

export function isLocal(env: Environment): boolean {
  return firstSet(env, 'SKILLWAVE_RUNNER') === undefined;
}

function launcherFolder(env: Environment, name: string): string {
  const folder = firstSet(env, name);
  if (!folder) throw new Error(`The worker was started without ${name}, which a workspace needs.`);
  mkdirSync(folder, { recursive: true });
  return realpathSync(folder);
}

/** Where the step's tools find its files. */
export function workTreeOf(env: Environment): string {
  return join(launcherFolder(env, 'SKILLWAVE_WORK_DIR'), 'workspace');
}

/** A new folder that no tool can reach. The launcher removes it with the worker. */
export function privateFolder(env: Environment, purpose: string): string {
  return mkdtempSync(join(launcherFolder(env, 'SKILLWAVE_PRIVATE_DIR'), `${purpose}-`));
}

export function privateRepository({ env, signal }: Attempt, like?: string): Repository {
  return new Repository(privateFolder(env, 'git'), { env, signal, like });
}

/** Runs work that needs git. Without the program, no other attempt would fare better. */
export async function needingGit<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof GitMissing ? StepFailure.lasting('GitMissing', error.message) : error;
  }
}
