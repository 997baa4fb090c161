// A step after resolution, as the log stores it and a worker receives it. manifest.ts has the form that users write.
import { z } from 'zod';
import type { Catalog } from '../catalog/catalog.ts';

const ids = z.array(z.string());

/** What a step uses, by id only. It is shown in the Job's annotation. */
const stepSpecSchema = z.object({
  id: z.string(),
  /** The digest of the run's catalog. */
  catalog: z.string(),
  /** Absent if no agent performs the step. */
  agent: z.string().optional(),
  skills: ids,
  skillsOnDemand: ids,
  mcpProviders: ids,
  tools: ids,
  /** The agent that reviews a result flagged as a Concern. */
  reviewer: z.string().optional(),
  /** The other agents that the `delegate` tool may choose. If there are none, a subagent uses the step's own agent. */
  delegates: ids.optional(),
});

export const complexities = ['simple', 'medium', 'complex'] as const;

const checks = {
  outputSchema: z.record(z.string(), z.unknown()).optional(),
  verify: z.string().optional(),
};

const grantsSchema = z.object({
  /** The agents that the workflow names. They are always offered to the planner; other coding agents never are. */
  agents: ids,
  shell: z.boolean(),
});

/** Texts keep their `{name}` placeholders. The worker fills them, in one pass. */
const workSchema = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('agent'),
    description: z.string(),
    expectedOutput: z.string().optional(),
    acceptance: z.array(z.string()),
    /** Estimated from the task where absent. */
    complexity: z.enum(complexities).optional(),
    maxTurns: z.int(),
    /** `Previous` matches agentic-orchestration: one truncated output, under that tool's heading. */
    dependencyOutputs: z.enum(['Whole', 'Previous']),
    /** The skills that the router or planner chose, and why. One with unmet requirements is skipped with a warning. */
    routed: z.array(z.object({ id: z.string(), why: z.string() })),
    ...checks,
  }),
  z.object({ kind: z.literal('script'), run: z.string(), ...checks }),
  /** A standalone approval. It needs no worker, and its output is the approver and their note. */
  z.object({ kind: z.literal('approval') }),
  /** Plans a goal. The controller adds the resulting steps to the graph. */
  z.object({
    kind: z.literal('plan'),
    goal: z.string(),
    /** The agent of a planned step that names none. */
    defaultAgent: z.string().optional(),
    grants: grantsSchema.optional(),
  }),
  /** Pins the workspace's commit. With `expands`, it also reads the repository's skills to resolve the other steps. */
  z.object({ kind: z.literal('checkout'), expands: z.boolean() }),
  /** Merges every step's changes. Its output is the run's patch. */
  z.object({ kind: z.literal('patch') }),
]);

const quantities = z.record(z.string(), z.string()).optional();

const toolContainerSchema = z.object({
  image: z.string().optional(),
  resources: z.object({ requests: quantities, limits: quantities }).optional(),
  secrets: ids,
  /** Whether a model chooses the commands that run in it, through the `shell` tool or as a coding agent. */
  modelShell: z.boolean(),
  /** Set if the step has MCP servers and none of them runs in this container. */
  onlyHttpServers: z.boolean().optional(),
});

/** A CEL expression that was checked when the run started, with the ids of the steps that it reads. */
const expressionSchema = z.object({ source: z.string(), reads: ids });

export const failurePolicies = ['Fail', 'Ask', 'Continue'] as const;

/** A resolved step, as the log stores it: defaults are applied and ids are checked. */
export const stepSchema = z.object({
  spec: stepSpecSchema,
  work: workSchema,
  dependsOn: ids,
  /** Its depth in the graph, from 1. */
  wave: z.int(),
  retries: z.int(),
  timeoutMs: z.number(),
  startTimeoutMs: z.number(),
  stallTimeoutMs: z.number(),
  when: expressionSchema.optional(),
  /** The question that a person must approve first, with its inputs filled in. */
  approval: z.string().optional(),
  forEach: expressionSchema.optional(),
  /** Absent for 0. */
  maxFailedItems: z.int().optional(),
  /** Absent for `Fail`. With `forEach`, it applies to the whole fan and not to each item. */
  onFailure: z.enum(failurePolicies).optional(),
  /** The path prefixes that it may change. Absent if it may change any path. */
  scope: z.array(z.string()).optional(),
  /** Present only if the step runs commands, file tools or stdio MCP servers. */
  toolContainer: toolContainerSchema.optional(),
  profile: z.string().optional(),
});

export type StepSpec = z.infer<typeof stepSpecSchema>;
export type Step = z.infer<typeof stepSchema>;
export type StepExpression = z.infer<typeof expressionSchema>;
export type StepWork = Step['work'];
export type AgentWork = Extract<StepWork, { kind: 'agent' }>;
export type PlanWork = Extract<StepWork, { kind: 'plan' }>;
export type PlanGrants = z.infer<typeof grantsSchema>;
export type Complexity = (typeof complexities)[number];

/** The ids of the system steps. They can't collide with users' ids, which start with a letter or a digit. */
export const PLAN_STEP = '_plan';
export const CHECKOUT_STEP = '_checkout';
export const PATCH_STEP = '_patch';

/** The id of a fan's item. `index` counts from 0, as in the fan's output. Users' ids never contain a colon. */
export function toItemId(step: string, index: number): string {
  return `${step}:${index}`;
}

/** A step without its catalog digest, which is known only after all steps are resolved. */
export type UnpinnedStep = Omit<Step, 'spec'> & { spec: Omit<StepSpec, 'catalog'> };

export function pinStep({ spec: { id, ...uses }, ...step }: UnpinnedStep, catalog: string): Step {
  return { spec: { id, catalog, ...uses }, ...step };
}

/** The ids of all agents that these steps can call: their own, reviewers, delegates, and the fallbacks of those. */
export function findCallableAgents(steps: readonly UnpinnedStep[], catalog: Catalog, also: string[] = []): Set<string> {
  const named = steps.flatMap(({ spec }) => [spec.agent ?? [], spec.reviewer ?? [], spec.delegates ?? []].flat());
  const ids = new Set([...named, ...also]);
  for (const id of ids) {
    const fallback = catalog.agents.get(id)?.fallback;
    if (fallback !== undefined) ids.add(fallback);
  }
  return ids;
}
