import { checkpointInPassing } from './agent/loop.ts';
import { mountedCatalog } from './agent/mounted-catalog.ts';
import { runAgent } from './agent/run-agent.ts';
import { StepFailure, type Attempt, type Result } from './attempt.ts';
import { UnusableReply } from './models/model.ts';
import { openModel } from './models/open.ts';

/** Does the work of one attempt. It rejects with a StepFailure, with the signal's reason, or by a crash. */
export async function perform(attempt: Attempt): Promise<Result> {
  const { spec, work } = attempt.assignment.step;
  const catalog = mountedCatalog(spec.catalog, attempt.env);
  const agent = catalog.agents.get(spec.agent);
  if (!agent) {
    throw StepFailure.lasting(
      'UnknownAgent',
      `Step "${spec.id}" names the agent "${spec.agent}", which its catalog lacks.`,
    );
  }
  const model = await openModel(agent, attempt.env);
  try {
    switch (work.kind) {
      case 'agent':
        return await runAgent(attempt, catalog, model);
      case 'plan': {
        const { planGoal } = await import('./planner/plan-goal.ts');
        return await planGoal(attempt, catalog, model);
      }
    }
  } catch (error) {
    if (error instanceof UnusableReply) checkpointInPassing(attempt, { messages: [] }, error.usage);
    throw error;
  }
}
