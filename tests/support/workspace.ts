import { execFileSync } from 'node:child_process';
import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { Environment } from '../../core/environment.ts';
import { dropUnneededPatches } from '../../core/git/replay-plan.ts';
import type { WorkspaceSource } from '../../core/run/assignment.ts';
import { runCheckoutStep } from '../../worker/steps/checkout.ts';
import { runPatchStep } from '../../worker/steps/patch.ts';
import type { AssignedAncestor } from '../../worker/workspace/folders.ts';
import { openWorkspace } from '../../worker/workspace/workspace.ts';
import { agentStep, fakeAttempt, type FakeAttemptOptions } from './attempt.ts';
import { gitEnv, startGitServer, type GitServerOptions } from './git-server.ts';
import { scratch } from './scratch.ts';

/** A git server that ends with the test. */
export async function serveGit(options: GitServerOptions) {
  const server = await startGitServer(options);
  onTestFinished(() => server.close());
  return server;
}

/** Runs synchronously, so the script can't call a server in this process. */
export function sh(cwd: string, script: string, env: Environment = {}) {
  return execFileSync('sh', ['-ec', script], { cwd, env: { ...gitEnv, ...env }, stdio: 'pipe' }).toString();
}

/** Every file and link below a folder but the top `.git`, with one character for each byte of names and contents. */
export function filesIn(root: string, below = ''): Record<string, string> {
  const at = (path: string) => Buffer.from(join(root, path), 'latin1');
  const entries = readdirSync(at(below), 'latin1').flatMap((name): [string, string][] => {
    const path = join(below, name);
    const stats = lstatSync(at(path));
    if (path === '.git') return [];
    if (stats.isDirectory()) return Object.entries(filesIn(root, path));
    if (stats.isSymbolicLink()) return [[path, `-> ${readlinkSync(at(path), 'latin1')}`]];
    return [[path, (stats.mode & 0o100 ? '[x] ' : '') + readFileSync(at(path), 'latin1')]];
  });
  return Object.fromEntries(entries);
}

interface StepOptions {
  dependsOn?: string[];
  scope?: string[];
  /** The deltas of earlier attempts. */
  deltas?: (string | undefined)[];
}

/** Acts as the controller for a run with a workspace. Each attempt gets its own folders, as each pod does. */
export class WorkspaceRun {
  commit?: string;
  readonly warnings: string[] = [];
  readonly done: AssignedAncestor[] = [];
  /** For each attempt, the patches and snapshots that it was sent. */
  readonly sent: string[][] = [];
  readonly #source: WorkspaceSource;
  readonly #env: Environment;

  constructor(source: WorkspaceSource, env: Environment = {}) {
    this.#source = source;
    this.#env = env;
  }

  static async of(source: WorkspaceSource, env?: Environment) {
    const run = new WorkspaceRun(source, env);
    await run.checkOut();
    return run;
  }

  async checkOut() {
    const output = JSON.parse((await runCheckoutStep(this.#attempt([]))).output);
    this.commit = output.commit;
    return output;
  }

  async open(id: string, { dependsOn = [], scope, deltas = [] }: StepOptions = {}) {
    const needed = new Set(dependsOn);
    for (const { id, dependsOn } of this.done.toReversed())
      if (needed.has(id)) dependsOn.forEach((each) => needed.add(each));
    const attempt = this.#attempt(
      this.done.filter((step) => needed.has(step.id)),
      {
        step: { ...agentStep({}, { id }), dependsOn: ['_checkout', ...dependsOn], scope },
        checkpoints: deltas.map((changes) => ({ messages: [], changes })),
      },
    );
    const workspace = (await openWorkspace(attempt))!;
    const dir = join(attempt.env.SKILLWAVE_WORK_DIR!, 'workspace');
    const finish = async () => {
      // Through UTF-8, as on the wire.
      const changes = await workspace.finish().then((patch) => patch && Buffer.from(patch).toString());
      this.done.push({ id, dependsOn, changes, snapshot: await workspace.snapshot() });
      return changes;
    };
    return { dir, env: attempt.env, workspace, delta: () => workspace.delta(), finish };
  }

  /** Runs a script as a whole step. Returns its changes and its final files. */
  async step(id: string, script: string, options?: StepOptions) {
    const { dir, finish } = await this.open(id, options);
    sh(dir, script);
    return { changes: await finish(), files: filesIn(dir) };
  }

  /** Records a finished step without running it. */
  record(id: string, dependsOn: string[], changes?: string) {
    this.done.push({ id, dependsOn, changes });
  }

  /** The files that a step after these would start with. */
  async filesAfter(...dependsOn: string[]) {
    return filesIn((await this.open('next', { dependsOn })).dir);
  }

  async patch() {
    return (await runPatchStep(this.#attempt(this.done))).output;
  }

  #attempt(all: AssignedAncestor[], options?: FakeAttemptOptions) {
    const ancestors = dropUnneededPatches(all);
    this.sent.push(ancestors.flatMap(({ changes, snapshot }) => [changes ?? [], snapshot ?? []].flat()));
    const folders = { SKILLWAVE_WORK_DIR: scratch(), SKILLWAVE_PRIVATE_DIR: scratch() };
    const attempt = fakeAttempt({
      env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1', ...folders, ...this.#env },
      workspace: { ...this.#source, commit: this.commit, ancestors },
      ...options,
    });
    attempt.warn = (message) => {
      if (!this.warnings.includes(message)) this.warnings.push(message);
    };
    return attempt;
  }
}

/** A run that has checked out a served repository of these files. */
export async function runOn(files: GitServerOptions['files']) {
  const server = await serveGit({ files });
  return { server, run: await WorkspaceRun.of({ git: { url: server.url } }) };
}
