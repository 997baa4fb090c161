// The steps that Skillwave adds to a run: the plan for a goal, and a workspace's checkout and patch.
import type { z } from 'zod';
import { gitRefSchema, gitUrlSchema, workspaceSchema } from '../api/field-schemas.ts';
import type { WorkflowSpec } from '../api/manifest.ts';
import { CHECKOUT_STEP, PATCH_STEP, PLAN_STEP, type Step, type UnpinnedStep } from '../api/step.ts';
import { validateGitRef, validateGitUrl } from '../git/url.ts';
import type { Diagnostics } from '../parse/diagnostics.ts';
import { fillInputs, findPlaceholders, isLiteralInput } from '../parse/placeholders.ts';
import type { WorkspaceSource } from '../run/assignment.ts';
import { getImplicitAgent, getPlanGrants } from './agents.ts';
import { ExpressionResolver } from './expressions.ts';
import { checkAgentExists, type ResolveContext } from './lookup.ts';
import { checkStepDefaults, getExecutor, resolveAttemptLimits } from './resolve.ts';

/** Builds the step that plans a goal. The defaults are checked now, so that no plan is paid for that could not run. */
export function resolvePlanStep(spec: WorkflowSpec, goal: string, context: ResolveContext): UnpinnedStep {
  const { catalog, diagnostics } = context;
  checkStepDefaults(spec, context);
  new ExpressionResolver(spec, [], diagnostics).checkDefaults();
  if (spec.defaults?.run !== undefined) {
    diagnostics.warn(
      ['defaults', 'run'],
      'spec.defaults.run has no effect, as a plan has no scripts. Remove it.',
      'key',
    );
  }
  const defaultAgent = spec.defaults?.agent ?? getImplicitAgent(spec);
  if (spec.planner !== undefined)
    checkAgentExists(spec.planner, { field: ['planner'], owner: 'spec.planner' }, context);
  if (defaultAgent === undefined) {
    const hint = 'Give --model TYPE/NAME, or name an agent in spec.planner.';
    diagnostics.error(['goal'], `the goal has no agent to plan it. ${hint}`);
  }
  const agent = spec.planner ?? defaultAgent ?? '';
  if (catalog.agents.get(agent)?.type === 'echo') {
    diagnostics.warn(['goal'], 'the planner is of type echo, which has no model and will write no plan.');
  }
  if (getExecutor(agent, context) === 'coding agent') {
    const message = `the planner "${agent}" is a coding agent, and planning needs a model. Name one in spec.planner.`;
    diagnostics.error([spec.planner === undefined ? 'goal' : 'planner'], message);
  }
  return {
    spec: buildSystemSpec(PLAN_STEP, agent),
    work: { kind: 'plan', goal, defaultAgent, grants: getPlanGrants(spec) },
    dependsOn: [],
    wave: 1,
    ...getSystemStepDefaults(spec),
  };
}

/** Fills the inputs into the workspace's URL and ref, and validates the results like literal values. */
export function resolveWorkspace(
  { git, skills }: z.infer<typeof workspaceSchema>,
  inputs: Readonly<Record<string, string>>,
  diagnostics: Diagnostics,
): WorkspaceSource {
  if (!git) {
    const hint = 'Give spec.workspace.git, or run it with --workspace DIR.';
    if (skills !== undefined)
      diagnostics.error(['workspace', 'skills'], `an empty workspace has no skills to read. ${hint}`);
    return {};
  }
  const fill = (name: 'url' | 'ref', text: string, schema: z.ZodType): string => {
    const filled = fillInputs(text, inputs).trim();
    if (findPlaceholders(text).some((input) => isLiteralInput(input, inputs[input]))) return filled;
    const [issue] = schema.safeParse(filled).error?.issues ?? [];
    const unusable = (name === 'url' ? validateGitUrl : validateGitRef)(filled);
    if (issue) {
      diagnostics.error(
        ['workspace', 'git', name],
        `spec.workspace.git.${name} is not valid with its inputs: ${issue.message}.`,
      );
    } else if (unusable) {
      diagnostics.error(['workspace', 'git', name], `spec.workspace.git.${name} ${unusable}`);
    }
    return filled;
  };
  const url = fill('url', git.url, gitUrlSchema);
  return {
    git: { ...git, url, ...(git.ref !== undefined && { ref: fill('ref', git.ref, gitRefSchema) }) },
    ...(skills !== undefined && { skills }),
  };
}

/** The checkout is in wave 0, so that adding a workspace does not change other steps' waves. */
export function buildCheckoutStep(spec: WorkflowSpec): UnpinnedStep {
  const expands = spec.workspace?.skills !== undefined;
  return {
    spec: buildSystemSpec(CHECKOUT_STEP),
    work: { kind: 'checkout', expands },
    dependsOn: [],
    wave: 0,
    ...getSystemStepDefaults(spec),
  };
}

/** Makes the root steps depend on the checkout, if there is one. */
export function placeAfterCheckout(steps: readonly UnpinnedStep[], spec: WorkflowSpec): UnpinnedStep[] {
  return steps.map((step) =>
    spec.workspace?.git && step.dependsOn.length === 0 ? { ...step, dependsOn: [CHECKOUT_STEP] } : step,
  );
}

/** Appends the step that builds the run's patch, if there is a workspace. */
export function appendPatchStep(steps: readonly UnpinnedStep[], spec: WorkflowSpec): UnpinnedStep[] {
  if (!spec.workspace) return [...steps];
  const followed = new Set(steps.flatMap(({ dependsOn }) => dependsOn));
  const patch: UnpinnedStep = {
    spec: buildSystemSpec(PATCH_STEP),
    work: { kind: 'patch' },
    dependsOn: steps.map((step) => step.spec.id).filter((id) => !followed.has(id)),
    wave: Math.max(...steps.map(({ wave }) => wave)) + 1,
    ...getSystemStepDefaults(spec),
  };
  return [...steps, patch];
}

function buildSystemSpec(id: string, agent?: string): UnpinnedStep['spec'] {
  return { id, ...(agent !== undefined && { agent }), skills: [], skillsOnDemand: [], mcpProviders: [], tools: [] };
}

/** The fields that system steps inherit from `spec.defaults`. */
function getSystemStepDefaults({
  defaults = {},
}: WorkflowSpec): ReturnType<typeof resolveAttemptLimits> & Pick<Step, 'profile'> {
  return { ...resolveAttemptLimits(defaults), ...(defaults.profile && { profile: defaults.profile }) };
}
