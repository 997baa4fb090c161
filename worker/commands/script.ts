import { skillUse } from '../../core/catalog/fingerprint.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import { StepFailure, type Result } from '../attempt.ts';
import { openJudge } from '../checks/judge.ts';
import type { Setting } from '../setting.ts';
import { openWorkplace } from '../tools/workplace.ts';
import { capture } from './capture.ts';

/** A `run` step. No checkpoint holds its changes, so every attempt starts from the same files. */
export async function runScript(setting: Setting, { run, verify }: { run: string; verify?: string }): Promise<Result> {
  if (`${run} ${verify}`.includes('SKILLWAVE_CONTEXT')) refuseMaskedInput(setting.attempt.assignment);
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

/** A script, like an expression, would take the mask for the value. */
function refuseMaskedInput({ step, dependencies }: Assignment): void {
  const source = dependencies.find(({ masked }) => masked);
  if (!source) return;
  throw StepFailure.lasting(
    'InputMasked',
    `Step "${step.spec.id}" reads $SKILLWAVE_CONTEXT, but a secret was masked in the output of step "${source.id}", so that is not what the step wrote. Keep the secret out of that output. A step that needs the value must name its Secret in "secrets".`,
  );
}
