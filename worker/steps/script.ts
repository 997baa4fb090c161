import { buildSkillUse } from '../../core/catalog/fingerprint.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import { StepFailure, type StepResult } from '../attempt/attempt.ts';
import { createAnswerChecker } from '../checks/answer.ts';
import type { StepContext } from '../context/step-context.ts';
import { openStepEnvironment } from '../tools/step-environment.ts';
import { runStepCommand } from './command.ts';

/** Runs a `run` step. Its changes are not checkpointed, so every attempt starts from the same files. */
export async function runScriptStep(context: StepContext, work: { run: string; verify?: string }): Promise<StepResult> {
  if (`${work.run} ${work.verify}`.includes('SKILLWAVE_CONTEXT')) rejectMaskedInput(context.attempt.assignment);
  const checkOutput = await createAnswerChecker(context);
  const environment = await openStepEnvironment(context);
  try {
    const command = { script: work.run, name: 'script', reason: 'ScriptFailed', logsOutput: false } as const;
    const { stdout, printed } = await runStepCommand(context.attempt, environment, command);
    const verdict = await checkOutput(stdout, environment);
    if ('failure' in verdict) throw new StepFailure({ output: printed, ...verdict.failure });
    return environment.skills.length > 0 ? { ...verdict, skills: buildSkillUse(environment.skills) } : verdict;
  } finally {
    environment.runner.close();
  }
}

/** A script, like an expression, would mistake the mask for the real value. */
function rejectMaskedInput({ step, dependencies }: Assignment): void {
  const source = dependencies.find(({ masked }) => masked);
  if (!source) return;
  const message = `Step "${step.spec.id}" reads $SKILLWAVE_CONTEXT, but a secret was masked in the output of step "${source.id}", so that is not what the step wrote. Keep the secret out of that output. A step that needs the value must name its Secret in "secrets".`;
  throw StepFailure.permanent('InputMasked', message);
}
