// Turns each step of a manifest into the `Step` that the log stores.
import { parseDurationMs } from '../api/field-schemas.ts';
import { applyStepDefaults, computeWaves, isSetOnStep, type DefaultedStep, type FieldReference } from '../api/graph.ts';
import { workflowDefaults, type StepFields, type WorkflowSpec } from '../api/manifest.ts';
import { getKindInfo } from '../api/step-kinds.ts';
import type { AgentWork, Step, StepWork, UnpinnedStep } from '../api/step.ts';

import { fillInputs } from '../parse/placeholders.ts';
import type { SlicedWork } from '../slices.ts';
import { checkReviewerAndDelegates, getImplicitAgent, resolveReviewerAndDelegates } from './agents.ts';
import { dropUnsupported, findAgentlessKind, type ExecutorKind } from './executor.ts';
import { ExpressionResolver } from './expressions.ts';
import { getInputValues } from './inputs.ts';
import { checkAgentExists, type ResolveContext } from './lookup.ts';
import { OutputSchemaResolver } from './output-schema.ts';
import { SkillResolver } from './skills.ts';
import { checkToolFields, CONTAINER_FIELDS, resolveStepTools } from './tools.ts';

/** All steps of a workflow share these resolvers, and so their caches. */
type Resolvers = { skills: SkillResolver; schemas: OutputSchemaResolver };

interface StepResolveContext extends ResolveContext, Resolvers {
  spec: WorkflowSpec;
  inputs: Record<string, string>;
  waves: ReadonlyMap<string, number>;
}

/** Resolves a spec's steps, in manifest order. The result is valid only if no error was reported to `context`. */
export function* resolveSteps(spec: WorkflowSpec, context: ResolveContext): SlicedWork<UnpinnedStep[]> {
  const { diagnostics } = context;
  const inputs = getInputValues(spec);
  const steps = applyStepDefaults(spec);
  const waves = computeWaves(steps, diagnostics);
  const resolvers = createResolvers(context, inputs);
  checkStepDefaults(spec, context, resolvers);

  const stepContext = { ...context, ...resolvers, spec, inputs, waves };
  const drafts: { fields: DefaultedStep; step: UnpinnedStep; isFan: boolean }[] = [];
  for (const defaulted of steps) {
    const kind = findAgentlessKind(defaulted, diagnostics);
    const agent = kind ? undefined : resolveAgent(defaulted, spec, context);
    const executor = kind ?? getAgentExecutor(agent ?? '', context);
    const fields = dropUnsupported(defaulted, executor, diagnostics);
    const step = yield* resolveStep(fields, executor, agent, stepContext);
    drafts.push({ fields, step, isFan: fields.forEach !== undefined });
    yield;
  }

  // Expressions are checked last, because they need the output type of every step.
  const expressions = new ExpressionResolver(spec, drafts, diagnostics);
  expressions.checkDefaults();
  const resolved: UnpinnedStep[] = [];
  for (const { fields, step } of drafts) {
    resolved.push({ ...step, ...expressions.resolve(fields) });
    yield;
  }
  if (spec.goal === undefined) warnOfUnusedDefaults(spec.defaults ?? {}, resolved, context);
  return resolved;
}

function createResolvers(context: ResolveContext, inputs: Record<string, string> = {}): Resolvers {
  return { skills: new SkillResolver(context, inputs), schemas: new OutputSchemaResolver(context.diagnostics) };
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

export function getAgentExecutor(agent: string, { catalog }: ResolveContext): ExecutorKind {
  return catalog.agents.get(agent)?.type === 'command' ? 'coding agent' : 'model';
}

function* resolveStep(
  step: DefaultedStep,
  executor: ExecutorKind,
  agent: string | undefined,
  context: StepResolveContext,
): SlicedWork<UnpinnedStep> {
  const { id, outputSchema, verify, profile } = step;
  const { routed, ...skills } = yield* context.skills.resolve(step);
  const { uses, ...container } = resolveStepTools(step, executor, context);
  const checks = {
    ...(outputSchema && { outputSchema: context.schemas.resolve(outputSchema, step.origin('outputSchema')) }),
    ...(verify?.trim() && { verify }),
  };
  const buildWork = (): StepWork => {
    switch (executor) {
      case 'model':
      case 'coding agent':
        return { ...buildAgentWork(step, context), routed, ...checks };
      case 'script':
        return { kind: 'script', run: step.run ?? '', ...checks };
      case 'approval':
        return { kind: 'approval' };
    }
  };
  const otherAgents = resolveReviewerAndDelegates(step, context);
  return {
    spec: { id, ...(agent !== undefined && { agent }), ...skills, ...uses, ...otherAgents },
    work: buildWork(),
    dependsOn: [...new Set(step.dependsOn)],
    wave: context.waves.get(id) ?? 1,
    ...resolveAttemptLimits(step),
    ...resolveControlFields(step, context),
    ...container,
    ...(profile && { profile }),
  };
}

function buildAgentWork(step: DefaultedStep, { diagnostics }: ResolveContext): Omit<AgentWork, 'routed'> {
  const { id, description = '', expectedOutput, complexity } = step;
  const { field } = step.origin('description');
  if (!description) diagnostics.error(field, `step "${id}" has no description. Add its task.`);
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

export type AttemptLimits = Pick<Step, 'retries' | 'timeoutMs' | 'startTimeoutMs' | 'stallTimeoutMs'>;

export function resolveAttemptLimits(step: StepFields): AttemptLimits {
  return {
    retries: step.retries ?? workflowDefaults.retries,
    timeoutMs: parseDurationMs(step.timeout ?? workflowDefaults.timeout),
    startTimeoutMs: parseDurationMs(step.startTimeout ?? workflowDefaults.startTimeout),
    stallTimeoutMs: parseDurationMs(step.stallTimeout ?? workflowDefaults.stallTimeout),
  };
}

/** The fields, other than expressions, that the engine evaluates itself without a worker. */
type ControlFields = Pick<Step, 'approval' | 'maxFailedItems' | 'onFailure'>;

function resolveControlFields(step: DefaultedStep, { inputs, diagnostics }: StepResolveContext): ControlFields {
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

/** Errors in the defaults are reported even if no step inherits them. */
export function checkStepDefaults(spec: WorkflowSpec, context: ResolveContext, shared?: Resolvers): void {
  const { skills, schemas } = shared ?? createResolvers(context);
  const { defaults = {} } = spec;
  const reference = (name: string): FieldReference => ({ field: ['defaults', name], owner: 'spec.defaults' });
  if (defaults.agent !== undefined) checkAgentExists(defaults.agent, reference('agent'), context);
  if (defaults.skills !== 'auto') skills.resolveNamed(defaults.skills, reference('skills'), defaults.missingSkills);
  skills.offer(defaults.skillsOnDemand ?? [], reference('skillsOnDemand'));
  const located = { ...defaults, origin: reference };
  checkReviewerAndDelegates(located, context);
  checkToolFields(located, { ...context, spec });
  if (defaults.outputSchema) schemas.resolve(defaults.outputSchema, reference('outputSchema'));
}

/** A default need not apply to every step, but one that applies to none is probably a mistake. */
function warnOfUnusedDefaults(defaults: StepFields, steps: UnpinnedStep[], context: ResolveContext): void {
  const warn = (names: readonly (keyof StepFields)[], why: string): void => {
    for (const name of names.filter((one) => defaults[one] !== undefined && JSON.stringify(defaults[one]) !== '[]')) {
      context.diagnostics.warn(['defaults', name], `spec.defaults.${name} has no effect, as ${why}. Remove it.`, 'key');
    }
  };
  const agents = steps.flatMap(({ spec }) => spec.agent ?? []);
  const hasModel = agents.some((agent) => getAgentExecutor(agent, context) === 'model');
  if (!steps.some((step) => getKindInfo(step).runsScript)) warn(['run'], 'every step is done by an agent');
  if (!hasModel) warn(['tools', 'mcpProviders'], 'no step is done by a model');
  if (agents.length === 0) warn(['reviewer'], 'no step is done by an agent');
  if (!steps.some(({ spec }) => spec.tools.includes('delegate'))) warn(['delegates'], 'no step has the tool delegate');
  if (!steps.some(({ forEach }) => forEach)) warn(['maxFailedItems'], 'no step has forEach');
  if (!steps.some(({ toolContainer }) => toolContainer)) warn(CONTAINER_FIELDS, 'no step has a tool container');
}
