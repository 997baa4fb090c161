import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Skill } from '../../core/catalog/catalog.ts';
import { unmetGates } from '../../core/catalog/gates.ts';
import { firstSet } from '../../core/environment.ts';
import { StepFailure } from '../attempt.ts';
import { writeContext } from '../commands/context.ts';
import { dialRunner, spawnRunner } from '../runner/connect.ts';
import type { Setting } from '../setting.ts';
import type { Workspace } from '../workspace/workspace.ts';
import type { Sandbox } from './sandbox.ts';
import { skillVariables, writeSkills } from './skill-files.ts';
import { inputVariables, localVariables, secretVariables } from './variables.ts';

/** A step's files, and the runner that works on them. Close the runner when the step ends. */
export interface Workplace extends Sandbox {
  /** Absent where the run has none. The folder then starts empty, and nothing in it is kept. */
  workspace?: Workspace;
  /** Those on disk. */
  skills: Skill[];
}

/** The worker writes to the shared folder only here, before any command can have put a link in it. */
export async function openWorkplace(setting: Setting): Promise<Workplace> {
  const { attempt, catalog, mask, keys } = setting;
  const { assignment } = attempt;
  const folder = firstSet(attempt.env, 'SKILLWAVE_WORK_DIR');
  if (!folder) throw StepFailure.lasting('WorkDirMissing', 'SKILLWAVE_WORK_DIR is not set, so the step has no folder.');
  const roots = { workspace: join(folder, 'workspace'), skills: join(folder, 'skills') };
  const context = join(folder, 'context.json');
  const env = {
    ...inputVariables(attempt),
    ...secretVariables(setting),
    SKILLWAVE_WORKSPACE: roots.workspace,
    SKILLWAVE_SKILLS: roots.skills,
    SKILLWAVE_CONTEXT: context,
  };

  const inPod = attempt.env.SKILLWAVE_RUNNER === 'socket';
  const runner = inPod
    ? await dialRunner(join(folder, 'runner.sock'), attempt)
    : spawnRunner(localVariables(attempt.env, keys));
  try {
    const workspace =
      assignment.workspace && (await (await import('../workspace/workspace.ts')).openWorkspace(attempt, mask));
    mkdirSync(roots.workspace, { recursive: true });
    const { skills: attached, skillsOnDemand } = assignment.step.spec;
    const skills = [...new Set([...attached, ...skillsOnDemand])]
      .flatMap((id) => catalog.skills.get(id) ?? [])
      .filter((skill) => unmetGates(skill, attempt.env).length === 0);
    writeSkills(roots.skills, catalog, skills);
    writeContext(context, assignment);
    const ofSkills = skillVariables(roots.skills, catalog, skills, (message) => attempt.warn(message));
    return { runner, roots, env: { ...ofSkills, ...env }, mask, workspace, skills };
  } catch (error) {
    runner.close();
    throw error;
  }
}
