import { skillUse } from '../../core/catalog/fingerprint.ts';
import { StepFailure, type Result } from '../attempt.ts';
import { openJudge } from '../checks/judge.ts';
import type { Setting } from '../setting.ts';
import { openWorkplace } from '../tools/workplace.ts';
import { capture } from './capture.ts';

/** A `run` step. No checkpoint holds its changes, so every attempt starts from the same files. */
export async function runScript(setting: Setting, { run }: { run: string }): Promise<Result> {
  const judge = await openJudge(setting);
  const workplace = await openWorkplace(setting);
  try {
    const command = { script: run, name: 'script', reason: 'ScriptFailed', logsOutput: false };
    const { stdout, printed } = await capture(setting.attempt, workplace, command);
    const verdict = await judge(stdout, workplace);
    if ('failure' in verdict) throw new StepFailure({ output: printed, ...verdict.failure });
    return workplace.skills.length > 0 ? { ...verdict, skills: skillUse(workplace.skills) } : verdict;
  } finally {
    workplace.runner.close();
  }
}
