// The steps that Skillwave adds to a run: the plan for a goal, and a workspace's checkout and patch.
import type { WorkflowSpec } from '../api/manifest.ts';
import { CHECKOUT_STEP, PATCH_STEP, PLAN_STEP, type StepWork, type UnpinnedStep } from '../api/step.ts';
import { getImplicitAgent, getPlanGrants } from './agents.ts';
import { ExpressionResolver } from './expressions.ts';
import { checkAgentExists, type ResolveContext } from './lookup.ts';
import { checkStepDefaults, getAgentExecutor, resolveAttemptLimits, type AttemptLimits } from './resolve.ts';

/** Builds the step that plans a goal. The defaults are checked now, so that no plan is paid for that could not run. */
export function resolvePlanStep(spec: WorkflowSpec, goal: string, context: ResolveContext): UnpinnedStep {
  const { catalog, diagnostics } = context;
  checkStepDefaults(spec, context);
  new ExpressionResolver(spec, [], diagnostics).checkDefaults();
  if (spec.defaults?.run !== undefined) {
    const message = 'spec.defaults.run has no effect, as a plan has no scripts. Remove it.';
    diagnostics.warn(['defaults', 'run'], message, 'key');
  }
  const defaultAgent = spec.defaults?.agent ?? getImplicitAgent(spec);
  if (spec.planner) checkAgentExists(spec.planner, { field: ['planner'], owner: 'spec.planner' }, context);
  if (defaultAgent === undefined) {
    const hint = 'Give --model TYPE/NAME, or name an agent in spec.planner.';
    diagnostics.error(['goal'], `the goal has no agent to plan it. ${hint}`);
  }
  const agent = spec.planner ?? defaultAgent ?? '';
  if (catalog.agents.get(agent)?.type === 'echo') {
    diagnostics.warn(['goal'], 'the planner is of type echo, which has no model and will write no plan.');
  }
  if (getAgentExecutor(agent, context) === 'coding agent') {
    const message = `the planner "${agent}" is a coding agent, and planning needs a model. Name one in spec.planner.`;
    diagnostics.error([spec.planner === undefined ? 'goal' : 'planner'], message);
  }
  const work: StepWork = { kind: 'plan', goal, defaultAgent, grants: getPlanGrants(spec) };
  return buildSystemStep({ spec: buildSystemSpec(PLAN_STEP, agent), work, dependsOn: [], wave: 1 }, spec);
}

/** The checkout is in wave 0, so that adding a workspace does not change other steps' waves. */
export function buildCheckoutStep(spec: WorkflowSpec): UnpinnedStep {
  const work: StepWork = { kind: 'checkout', expands: spec.workspace?.skills !== undefined };
  return buildSystemStep({ spec: buildSystemSpec(CHECKOUT_STEP), work, dependsOn: [], wave: 0 }, spec);
}

/** Makes the root steps depend on the checkout, if there is one. */
export function placeAfterCheckout(steps: readonly UnpinnedStep[], spec: WorkflowSpec): UnpinnedStep[] {
  if (!spec.workspace?.git) return [...steps];
  return steps.map((step) => (step.dependsOn.length === 0 ? { ...step, dependsOn: [CHECKOUT_STEP] } : step));
}

/** Appends the step that builds the run's patch, if there is a workspace. */
export function appendPatchStep(steps: readonly UnpinnedStep[], spec: WorkflowSpec): UnpinnedStep[] {
  if (!spec.workspace) return [...steps];
  const followed = new Set(steps.flatMap((step) => step.dependsOn));
  const dependsOn = steps.map((step) => step.spec.id).filter((id) => !followed.has(id));
  const wave = Math.max(...steps.map((step) => step.wave)) + 1;
  const patch = buildSystemStep({ spec: buildSystemSpec(PATCH_STEP), work: { kind: 'patch' }, dependsOn, wave }, spec);
  return [...steps, patch];
}

function buildSystemSpec(id: string, agent?: string): UnpinnedStep['spec'] {
  return { id, ...(agent !== undefined && { agent }), skills: [], skillsOnDemand: [], mcpProviders: [], tools: [] };
}

/** A system step inherits only its attempt limits and its profile from `spec.defaults`. */
function buildSystemStep(step: Omit<UnpinnedStep, keyof AttemptLimits>, { defaults = {} }: WorkflowSpec): UnpinnedStep {
  return { ...step, ...resolveAttemptLimits(defaults), ...(defaults.profile && { profile: defaults.profile }) };
}
