import { InputError } from '../core/input/problem.ts';
import type { Defined } from '../core/workflow/definition.ts';
import { goalWorkflow, readWorkflowFile, withoutSchedule } from './workflow-file.ts';
import type { WorkflowOptions } from './workflow-file.ts';

export interface ChoiceOptions extends WorkflowOptions {
  goal?: string;
  planner?: string;
}

/** What `run` and `submit` were asked to run: a file, or a goal. */
export async function chosenWorkflow(file: string | undefined, options: ChoiceOptions): Promise<Defined> {
  if (options.goal !== undefined) {
    if (file !== undefined) throw InputError.at('--goal', `can't be given together with the file ${file}. Keep one.`);
    return goalWorkflow(options.goal, options);
  }
  if (options.planner !== undefined) throw InputError.at('--planner', 'goes with --goal. In a file, set spec.planner.');
  if (file === undefined)
    throw InputError.at('skillwave', 'there is nothing to run. Give a workflow file, or --goal TEXT.');
  return withoutSchedule(await readWorkflowFile(file, options), 'has no effect here: this is one run, now');
}
