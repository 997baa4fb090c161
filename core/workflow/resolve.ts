import type { Sliced } from '../slices.ts';
import { fallbackAgent, grantsOf } from './agents.ts';
import { checkColleagues, colleaguesOf } from './colleagues.ts';
import { isApprovalAlone, isScript, narrow } from './doer.ts';
import type { Doer } from './doer.ts';
import { durationMs } from './duration.ts';
import { checkEquipment, CONTAINER_FIELDS, equip } from './equipment.ts';
import { Expressions } from './expressions.ts';
import { gatesOf } from './gates.ts';
import { inherit, wavesOf } from './graph.ts';
import type { Inheriting } from './graph.ts';
import { checkAgent } from './lookup.ts';
import type { Lookup, Mention } from './lookup.ts';
import { builtIn } from './manifest.ts';
import type { StepFields, WorkflowSpec } from './manifest.ts';
import { OutputSchemas } from './output-schema.ts';
import { SkillChooser } from './skills.ts';
import { PLAN_STEP } from './step.ts';
import type { AgentWork, Step, StepSpec } from './step.ts';

/** A step that lacks only its catalog's digest, which depends on what all the steps use. */
export type Unpinned = Omit<Step, 'spec'> & { spec: Omit<StepSpec, 'catalog'> };

export function pinned({ spec: { id, ...uses }, ...step }: Unpinned, catalog: string): Step {
  return { spec: { id, catalog, ...uses }, ...step };
}

/** The steps of a spec in their listed order. They mean something only if `lookup.findings` has no error afterwards. */
export function* resolvingSteps(
  spec: WorkflowSpec,
  inputs: Record<string, string>,
  lookup: Lookup,
): Sliced<Unpinned[]> {
  const steps = inherit(spec);
  const waves = wavesOf(steps, lookup.findings);
  const chooser = new SkillChooser(lookup, inputs);
  const schemas = new OutputSchemas(lookup.findings);
  checkDefaults(spec, { chooser, schemas }, lookup);
  function* resolve(step: Inheriting, doer: Doer, agent: string | undefined): Sliced<Unpinned> {
    const { id, outputSchema, verify, profile } = step;
    const { routed, ...skills } = yield* chooser.choose(step);
    const { uses, ...equipment } = equip(step, doer, spec, lookup);
    const checks = {
      ...(outputSchema && { outputSchema: schemas.resolve(outputSchema, step.origin('outputSchema')) }),
      ...(verify?.trim() && { verify }),
    };
    return {
      spec: { id, ...(agent !== undefined && { agent }), ...skills, ...uses, ...colleaguesOf(step, lookup) },
      work:
        doer === 'person'
          ? { kind: 'approval' }
          : step.run === undefined
            ? { ...agentWork(step, lookup), routed, ...checks }
            : { kind: 'script', run: step.run, ...checks },
      dependsOn: [...new Set(step.dependsOn)],
      wave: waves.get(id) ?? 1,
      ...attemptsOf(step),
      ...gatesOf(step, inputs, lookup.findings),
      ...equipment,
      ...(profile && { profile }),
    };
  }
  const drafts: { fields: Inheriting; step: Unpinned; isFan: boolean }[] = [];
  for (const written of steps) {
    const isAlone = isApprovalAlone(written);
    const agent = isAlone || isScript(written, lookup.findings) ? undefined : agentOf(written, spec, lookup);
    const doer = isAlone ? 'person' : doerOf(agent, lookup);
    const fields = narrow(written, doer, lookup.findings);
    drafts.push({ fields, step: yield* resolve(fields, doer, agent), isFan: fields.forEach !== undefined });
    yield;
  }
  const expressions = new Expressions(spec, drafts, lookup.findings);
  expressions.checkDefaults();
  const resolved: Unpinned[] = [];
  for (const { fields, step } of drafts) {
    resolved.push({ ...step, ...expressions.of(fields) });
    yield;
  }
  if (spec.goal === undefined) warnOfIdleDefaults(spec.defaults ?? {}, resolved, lookup);
  return resolved;
}

function doerOf(agent: string | undefined, { catalog }: Lookup): Doer {
  if (agent === undefined) return 'script';
  return catalog.agents.get(agent)?.type === 'command' ? 'coding agent' : 'model';
}

function agentWork(step: Inheriting, { findings }: Lookup): Omit<AgentWork, 'routed'> {
  const { id, description = '', expectedOutput, complexity } = step;
  if (!description) findings.error(step.origin('description').field, `step "${id}" has no description. Add its task.`);
  return {
    kind: 'agent',
    description,
    acceptance: step.acceptance ?? [],
    ...(expectedOutput && { expectedOutput }),
    ...(complexity && { complexity }),
    maxTurns: step.maxTurns ?? builtIn.maxTurns,
    dependencyOutputs: step.dependencyOutputs ?? 'Whole',
  };
}

/** A default may pass some steps by. One that passes them all is a mistake. */
function warnOfIdleDefaults(defaults: StepFields, steps: readonly Unpinned[], { catalog, findings }: Lookup): void {
  const warn = (names: readonly (keyof StepFields)[], why: string): void => {
    for (const name of names.filter((one) => defaults[one] !== undefined && JSON.stringify(defaults[one]) !== '[]')) {
      findings.warn(['defaults', name], `spec.defaults.${name} has no effect, as ${why}. Remove it.`, 'key');
    }
  };
  const doers = new Set(
    steps.filter(({ work }) => work.kind !== 'approval').map(({ spec }) => doerOf(spec.agent, { catalog, findings })),
  );
  if (!doers.has('script')) warn(['run'], 'every step is done by an agent');
  if (!doers.has('model')) warn(['tools', 'mcpProviders'], 'no step is done by a model');
  if (!steps.some(({ spec }) => spec.agent !== undefined)) warn(['reviewer'], 'no step is done by an agent');
  if (!steps.some(({ spec }) => spec.tools.includes('delegate'))) warn(['delegates'], 'no step has the tool delegate');
  if (!steps.some(({ forEach }) => forEach)) warn(['maxFailedItems'], 'no step has forEach');
  if (!steps.some(({ toolContainer }) => toolContainer)) warn(CONTAINER_FIELDS, 'no step has a tool container');
}

/** The step that plans a goal. The defaults are checked now, so that no plan is paid for that could not run. */
export function resolvePlanStep(spec: WorkflowSpec, goal: string, lookup: Lookup): Unpinned {
  checkDefaults(spec, { chooser: new SkillChooser(lookup), schemas: new OutputSchemas(lookup.findings) }, lookup);
  new Expressions(spec, [], lookup.findings).checkDefaults();
  if (spec.defaults?.run !== undefined) {
    lookup.findings.warn(
      ['defaults', 'run'],
      'spec.defaults.run has no effect, as a plan has no scripts. Remove it.',
      'key',
    );
  }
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
  if (doerOf(agent, lookup) === 'coding agent') {
    const message = `the planner "${agent}" is a coding agent, and planning needs a model. Name one in spec.planner.`;
    lookup.findings.error([spec.planner === undefined ? 'goal' : 'planner'], message);
  }
  return {
    spec: { id: PLAN_STEP, agent, skills: [], skillsOnDemand: [], mcpProviders: [], tools: [] },
    work: { kind: 'plan', goal, defaultAgent, grants: grantsOf(spec) },
    dependsOn: [],
    wave: 1,
    ...asAdded(spec),
  };
}

/** A mistake in the defaults is one even while no step inherits it. */
function checkDefaults(
  spec: WorkflowSpec,
  { chooser, schemas }: { chooser: SkillChooser; schemas: OutputSchemas },
  lookup: Lookup,
): void {
  const { defaults = {} } = spec;
  const mention = (name: string): Mention => ({ field: ['defaults', name], owner: 'spec.defaults' });
  if (defaults.agent !== undefined) checkAgent(defaults.agent, mention('agent'), lookup);
  if (defaults.skills !== 'auto') chooser.named(defaults.skills, mention('skills'), defaults.missingSkills);
  chooser.offer(defaults.skillsOnDemand ?? [], mention('skillsOnDemand'));
  checkColleagues(defaults, mention, lookup);
  checkEquipment({ ...defaults, origin: mention }, spec, lookup);
  if (defaults.outputSchema) schemas.resolve(defaults.outputSchema, mention('outputSchema'));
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

/** What the steps that Skillwave adds take from the defaults. */
export function asAdded({ defaults = {} }: WorkflowSpec): ReturnType<typeof attemptsOf> & Pick<Step, 'profile'> {
  return { ...attemptsOf(defaults), ...(defaults.profile && { profile: defaults.profile }) };
}

function attemptsOf(step: StepFields): Pick<Step, 'retries' | 'timeoutMs' | 'startTimeoutMs' | 'stallTimeoutMs'> {
  return {
    retries: step.retries ?? builtIn.retries,
    timeoutMs: durationMs(step.timeout ?? builtIn.timeout),
    startTimeoutMs: durationMs(step.startTimeout ?? builtIn.startTimeout),
    stallTimeoutMs: durationMs(step.stallTimeout ?? builtIn.stallTimeout),
  };
}
