import { z } from 'zod';
const ids = z.array(z.string());
/** What a step uses, by id alone. This is what a Job's annotation shows. */
export const stepSpecSchema = z.object({
    id: z.string(),
    /** The digest of the run's catalog. */
    catalog: z.string(),
    /** Absent where no agent does the work. */
    agent: z.string().optional(),
    skills: ids,
    skillsOnDemand: ids,
    mcpProviders: ids,
    tools: ids,
    /** The agent that judges a result which is a Concern. */
    reviewer: z.string().optional(),
    /** The other agents that the tool `delegate` may choose. Without any, a subagent is the step's own agent. */
    delegates: ids.optional(),
});
export const complexities = ['simple', 'medium', 'complex'];
const checks = {
    outputSchema: z.record(z.string(), z.unknown()).optional(),
    verify: z.string().optional(),
};
const grantsSchema = z.object({
    /** The agents that the workflow itself names. The planner is always offered them, and no other coding agent. */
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
        /** `Previous` is agentic-orchestration's way: one capped output, under its heading. */
        dependencyOutputs: z.enum(['Whole', 'Previous']),
        /** The skills that no person named, with the reason for each. One that is gated off is left out, with a warning. */
        routed: z.array(z.object({ id: z.string(), why: z.string() })),
        ...checks,
    }),
    z.object({ kind: z.literal('script'), run: z.string(), ...checks }),
    /** An approval that stands alone. No worker has it, and its output is who approved, with their note. */
    z.object({ kind: z.literal('approval') }),
    /** Its output is a plan, which the controller commits as an expansion. */
    z.object({
        kind: z.literal('plan'),
        goal: z.string(),
        /** The agent of a planned step that names none. */
        defaultAgent: z.string().optional(),
        grants: grantsSchema.optional(),
    }),
    /** Pins the workspace's commit. With `expands` it also reads the workspace's skills, and the graph follows from those. */
    z.object({ kind: z.literal('checkout'), expands: z.boolean() }),
    /** Merges every step's changes. Its output is the run's patch. */
    z.object({ kind: z.literal('patch') }),
]);
const quantities = z.record(z.string(), z.string()).optional();
const toolContainerSchema = z.object({
    image: z.string().optional(),
    resources: z.object({ requests: quantities, limits: quantities }).optional(),
    secrets: ids,
    /** Whether a model chooses commands to run in it: by the tool `shell`, or as a coding agent. */
    modelShell: z.boolean(),
    /** Set where the step has MCP servers, and none of them runs in it. */
    onlyHttpServers: z.boolean().optional(),
});
/** CEL that was checked when the run started, with the ids of the steps that it reads. */
const expressionSchema = z.object({ source: z.string(), reads: ids });
export const failurePolicies = ['Fail', 'Ask', 'Continue'];
/** A step as the log stores it: defaults applied, ids checked, nothing left to look up but content. */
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
    /** Absent for `Fail`. With `forEach` it is that of the whole fan, and not of an item. */
    onFailure: z.enum(failurePolicies).optional(),
    /** The path prefixes that it may change; absent for all. */
    scope: z.array(z.string()).optional(),
    /** Present only where the step runs commands, file tools or stdio MCP servers. */
    toolContainer: toolContainerSchema.optional(),
    profile: z.string().optional(),
});
/** The steps that Skillwave adds. No user's step can have these ids, as those start with a letter or a digit. */
export const PLAN_STEP = '_plan';
export const CHECKOUT_STEP = '_checkout';
export const PATCH_STEP = '_patch';
/** The id of a fan's item, counted from 0 as in the fan's output. No user's id has a colon. */
export function toItemId(step, index) {
    return `${step}:${index}`;
}
export function pinStep({ spec: { id, ...uses }, ...step }, catalog) {
    return { spec: { id, catalog, ...uses }, ...step };
}
/** The ids of every agent that these steps can call: their own, reviewers, delegates, and whoever those fall back on. */
export function findCallableAgents(steps, catalog, others = []) {
    const named = steps.flatMap(({ spec }) => [spec.agent ?? [], spec.reviewer ?? [], spec.delegates ?? []].flat());
    const ids = new Set([...named, ...others]);
    for (const id of ids) {
        const fallback = catalog.agents.get(id)?.fallback;
        if (fallback !== undefined)
            ids.add(fallback);
    }
    return ids;
}
