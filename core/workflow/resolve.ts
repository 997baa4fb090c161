import { parseDurationMs } from '../api/field-schemas.ts';
import { applyStepDefaults, computeWaves, isSetOnStep, type DefaultedStep, type FieldReference } from '../api/graph.ts';
import { workflowDefaults, type StepFields, type WorkflowSpec } from '../api/manifest.ts';
import { getKindInfo } from '../api/step-kinds.ts';
import type { AgentWork, Step, UnpinnedStep } from '../api/step.ts';
import type { Diagnostics } from '../parse/diagnostics.ts';
import { fillInputs } from '../parse/placeholders.ts';
import type { SlicedWork } from '../slices.ts';
import { checkReviewerAndDelegates, getImplicitAgent, resolveReviewerAndDelegates } from './agents.ts';
import { dropUnsupportedFields, isScriptStep, isStandaloneApproval, type StepExecutor } from './executor.ts';
import { ExpressionResolver } from './expressions.ts';
import { checkAgentExists, type ResolveContext } from './lookup.ts';
import { OutputSchemaResolver } from './output-schema.ts';
import { SkillResolver } from './skills.ts';
import { checkToolFields, CONTAINER_FIELDS, resolveStepTools } from './tools.ts';

/**
 * Resolves a spec's steps, in manifest order. The result is valid only if `context.diagnostics` has no errors
 * afterwards.
 */
export function* resolveSteps(
  spec: WorkflowSpec,
  inputs: Record<string, string>,
  context: ResolveContext,
): SlicedWork<UnpinnedStep[]> {
  const steps = applyStepDefaults(spec);
  const waves = computeWaves(steps, context.diagnostics);
  const skillResolver = new SkillResolver(context, inputs);
  const schemas = new OutputSchemaResolver(context.diagnostics);
  checkStepDefaults(spec, { skillResolver, schemas }, context);
  function* resolve(step: DefaultedStep, executor: StepExecutor, agent: string | undefined): SlicedWork<UnpinnedStep> {
    const { id, outputSchema, verify, profile } = step;
    const { routed, ...skills } = yield* skillResolver.resolve(step);
    const { uses, ...container } = resolveStepTools(step, executor, spec, context);
    const checks = {
      ...(outputSchema && { outputSchema: schemas.resolve(outputSchema, step.origin('outputSchema')) }),
      ...(verify?.trim() && { verify }),
    };
    return {
      spec: {
        id,
        ...(agent !== undefined && { agent }),
        ...skills,
        ...uses,
        ...resolveReviewerAndDelegates(step, context),
      },
      work:
        executor === 'person'
          ? { kind: 'approval' }
          : step.run === undefined
            ? { ...buildAgentWork(step, context), routed, ...checks }
            : { kind: 'script', run: step.run, ...checks },
      dependsOn: [...new Set(step.dependsOn)],
      wave: waves.get(id) ?? 1,
      ...resolveAttemptLimits(step),
      ...resolveControlFields(step, inputs, context.diagnostics),
      ...container,
      ...(profile && { profile }),
    };
  }
  const drafts: { fields: DefaultedStep; step: UnpinnedStep; isFan: boolean }[] = [];
  for (const written of steps) {
    const isApproval = isStandaloneApproval(written);
    const agent =
      isApproval || isScriptStep(written, context.diagnostics) ? undefined : resolveAgent(written, spec, context);
    const executor = isApproval ? 'person' : getExecutor(agent, context);
    const fields = dropUnsupportedFields(written, executor, context.diagnostics);
    drafts.push({ fields, step: yield* resolve(fields, executor, agent), isFan: fields.forEach !== undefined });
    yield;
  }
  const expressions = new ExpressionResolver(spec, drafts, context.diagnostics);
  expressions.checkDefaults();
  const resolved: UnpinnedStep[] = [];
  for (const { fields, step } of drafts) {
    resolved.push({ ...step, ...expressions.resolve(fields) });
    yield;
  }
  if (spec.goal === undefined) warnOfUnusedDefaults(spec.defaults ?? {}, resolved, context);
  return resolved;
}

export function getExecutor(agent: string | undefined, { catalog }: ResolveContext): StepExecutor {
  if (agent === undefined) return 'script';
  return catalog.agents.get(agent)?.type === 'command' ? 'coding agent' : 'model';
}

function buildAgentWork(step: DefaultedStep, { diagnostics }: ResolveContext): Omit<AgentWork, 'routed'> {
  const { id, description = '', expectedOutput, complexity } = step;
  if (!description)
    diagnostics.error(step.origin('description').field, `step "${id}" has no description. Add its task.`);
  return {
    kind: 'agent',
    description,
    acceptance: step.acceptance ?? [],
    ...(expectedOutput && { expectedOutput }),
    ...(complexity && { complexity }),
    maxTurns: step.maxTurns ?? workflowDefaults.maxTurns,
    dependencyOutputs: step.dependencyOutputs ?? 'Whole',
  };
}

/** A default need not apply to every step, but one that applies to none is probably a mistake. */
function warnOfUnusedDefaults(
  defaults: StepFields,
  steps: readonly UnpinnedStep[],
  { catalog, diagnostics }: ResolveContext,
): void {
  const warn = (names: readonly (keyof StepFields)[], why: string): void => {
    for (const name of names.filter((one) => defaults[one] !== undefined && JSON.stringify(defaults[one]) !== '[]')) {
      diagnostics.warn(['defaults', name], `spec.defaults.${name} has no effect, as ${why}. Remove it.`, 'key');
    }
  };
  const executors = new Set(
    steps
      .filter((step) => getKindInfo(step).performedBy === 'worker')
      .map(({ spec }) => getExecutor(spec.agent, { catalog, diagnostics })),
  );
  if (!executors.has('script')) warn(['run'], 'every step is done by an agent');
  if (!executors.has('model')) warn(['tools', 'mcpProviders'], 'no step is done by a model');
  if (!steps.some(({ spec }) => spec.agent !== undefined)) warn(['reviewer'], 'no step is done by an agent');
  if (!steps.some(({ spec }) => spec.tools.includes('delegate'))) warn(['delegates'], 'no step has the tool delegate');
  if (!steps.some(({ forEach }) => forEach)) warn(['maxFailedItems'], 'no step has forEach');
  if (!steps.some(({ toolContainer }) => toolContainer)) warn(CONTAINER_FIELDS, 'no step has a tool container');
}

/** Errors in the defaults are reported even if no step inherits them. */
export function checkStepDefaults(
  spec: WorkflowSpec,
  { skillResolver, schemas }: { skillResolver: SkillResolver; schemas: OutputSchemaResolver },
  context: ResolveContext,
): void {
  const { defaults = {} } = spec;
  const reference = (name: string): FieldReference => ({ field: ['defaults', name], owner: 'spec.defaults' });
  if (defaults.agent !== undefined) checkAgentExists(defaults.agent, reference('agent'), context);
  if (defaults.skills !== 'auto')
    skillResolver.resolveNamed(defaults.skills, reference('skills'), defaults.missingSkills);
  skillResolver.offer(defaults.skillsOnDemand ?? [], reference('skillsOnDemand'));
  checkReviewerAndDelegates(defaults, reference, context);
  checkToolFields({ ...defaults, origin: reference }, spec, context);
  if (defaults.outputSchema) schemas.resolve(defaults.outputSchema, reference('outputSchema'));
}

function resolveAgent(step: DefaultedStep, spec: WorkflowSpec, context: ResolveContext): string {
  const agent = step.agent ?? getImplicitAgent(spec);
  if (agent !== undefined) checkAgentExists(agent, step.origin('agent'), context);
  else {
    const hint = 'Name one in the step or in spec.defaults.agent, or give --model TYPE/NAME.';
    context.diagnostics.error(step.origin('agent').field, `step "${step.id}" has no agent. ${hint}`);
  }
  return agent ?? '';
}

export function resolveAttemptLimits(
  step: StepFields,
): Pick<Step, 'retries' | 'timeoutMs' | 'startTimeoutMs' | 'stallTimeoutMs'> {
  return {
    retries: step.retries ?? workflowDefaults.retries,
    timeoutMs: parseDurationMs(step.timeout ?? workflowDefaults.timeout),
    startTimeoutMs: parseDurationMs(step.startTimeout ?? workflowDefaults.startTimeout),
    stallTimeoutMs: parseDurationMs(step.stallTimeout ?? workflowDefaults.stallTimeout),
  };
}

/** The fields, other than expressions, that the engine evaluates itself without a worker. */
function resolveControlFields(
  step: DefaultedStep,
  inputs: Readonly<Record<string, string>>,
  diagnostics: Diagnostics,
): Pick<Step, 'approval' | 'maxFailedItems' | 'onFailure'> {
  const { approval, forEach, maxFailedItems, onFailure = 'Fail' } = step;
  if (forEach === undefined && isSetOnStep(step, 'maxFailedItems')) {
    const { field, owner } = step.origin('maxFailedItems');
    diagnostics.error(field, `${owner} has maxFailedItems without forEach. Add a forEach, or remove it.`, 'key');
  }
  return {
    ...(approval !== undefined && { approval: fillInputs(approval.trim(), inputs) }),
    ...(forEach !== undefined && maxFailedItems && { maxFailedItems }),
    ...(onFailure !== 'Fail' && { onFailure }),
  };
}
