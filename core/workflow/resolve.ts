import { fallbackAgent } from './agents.ts';
import { durationMs } from './duration.ts';
import { inherit, wavesOf } from './graph.ts';
import type { Inheriting } from './graph.ts';
import { checkAgent } from './lookup.ts';
import type { Lookup, Mention } from './lookup.ts';
import { builtIn } from './manifest.ts';
import type { StepFields, WorkflowSpec } from './manifest.ts';
import { SkillChooser } from './skills.ts';
import { PLAN_STEP } from './step.ts';
import type { Step, StepSpec } from './step.ts';

/** A step that lacks only its catalog's digest, which depends on what all the steps use. */
export type Unpinned = Omit<Step, 'spec'> & { spec: Omit<StepSpec, 'catalog'> };

export function pinned({ spec: { id, ...uses }, ...step }: Unpinned, catalog: string): Step {
  return { spec: { id, catalog, ...uses }, ...step };
}

/** The steps of a spec in their listed order. They mean something only if `lookup.findings` has no error afterwards. */
export function resolveSteps(spec: WorkflowSpec, inputs: Record<string, string>, lookup: Lookup): Unpinned[] {
  const steps = inherit(spec);
  const waves = wavesOf(steps, lookup.findings);
  const chooser = new SkillChooser(lookup, inputs);
  checkDefaults(spec, chooser, lookup);
  return steps.map((step) => {
    const { id, description = '', expectedOutput, complexity } = step;
    if (!description) {
      lookup.findings.error(step.origin('description').field, `step "${id}" has no description. Add its task.`);
    }
    const agent = agentOf(step, spec, lookup);
    const { routed, ...skills } = chooser.choose(step);
    return {
      spec: { id, agent, ...skills, mcpProviders: [], tools: [] },
      work: {
        kind: 'agent',
        description,
        acceptance: [],
        ...(expectedOutput && { expectedOutput }),
        ...(complexity && { complexity }),
        maxTurns: step.maxTurns ?? builtIn.maxTurns,
        dependencyOutputs: step.dependencyOutputs ?? 'Whole',
        routed,
      },
      dependsOn: [...new Set(step.dependsOn)],
      wave: waves.get(id) ?? 1,
      ...attemptsOf(step),
    };
  });
}

/** The step that plans a goal. The defaults are checked now, so that no plan is paid for that could not run. */
export function resolvePlanStep(spec: WorkflowSpec, goal: string, lookup: Lookup): Unpinned {
  checkDefaults(spec, new SkillChooser(lookup), lookup);
  const defaultAgent = spec.defaults?.agent ?? fallbackAgent(spec);
  if (spec.planner !== undefined) checkAgent(spec.planner, { field: ['planner'], owner: 'spec.planner' }, lookup);
  if (defaultAgent === undefined) {
    const mend = 'Give --model TYPE/NAME, or name an agent in spec.planner.';
    lookup.findings.error(['goal'], `the goal has no agent to plan it. ${mend}`);
  }
  const agent = spec.planner ?? defaultAgent ?? '';
  if (lookup.catalog.agents.get(agent)?.type === 'echo') {
    lookup.findings.warn(['goal'], 'the planner is of type echo, which has no model and will write no plan.');
  }
  return {
    spec: { id: PLAN_STEP, agent, skills: [], skillsOnDemand: [], mcpProviders: [], tools: [] },
    work: { kind: 'plan', goal, defaultAgent },
    dependsOn: [],
    wave: 1,
    ...attemptsOf(spec.defaults ?? {}),
  };
}

/** A mistake in the defaults is one even while no step inherits it. */
function checkDefaults({ defaults = {} }: WorkflowSpec, chooser: SkillChooser, lookup: Lookup): void {
  const mention = (name: string): Mention => ({ field: ['defaults', name], owner: 'spec.defaults' });
  if (defaults.agent !== undefined) checkAgent(defaults.agent, mention('agent'), lookup);
  if (defaults.skills !== 'auto') chooser.named(defaults.skills, mention('skills'));
  chooser.offer(defaults.skillsOnDemand ?? [], mention('skillsOnDemand'));
}

function agentOf(step: Inheriting, spec: WorkflowSpec, lookup: Lookup): string {
  const agent = step.agent ?? fallbackAgent(spec);
  if (agent !== undefined) checkAgent(agent, step.origin('agent'), lookup);
  else {
    const mend = 'Name one in the step or in spec.defaults.agent, or give --model TYPE/NAME.';
    lookup.findings.error(step.origin('agent').field, `step "${step.id}" has no agent. ${mend}`);
  }
  return agent ?? '';
}

function attemptsOf(step: StepFields): Pick<Step, 'retries' | 'timeoutMs' | 'startTimeoutMs'> {
  return {
    retries: step.retries ?? builtIn.retries,
    timeoutMs: durationMs(step.timeout ?? builtIn.timeout),
    startTimeoutMs: durationMs(step.startTimeout ?? builtIn.startTimeout),
  };
}
