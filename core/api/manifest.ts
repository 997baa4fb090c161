// The schema of a Workflow manifest. A new step field starts in `stepFields`, is resolved in
// core/workflow/resolve.ts, and is stored as a field of `stepSchema` in step.ts.
import { z } from 'zod';
import { agentSchema, agentTypes } from '../catalog/agent.ts';
import { limits } from '../limits.ts';
import { INPUT_NAME, INPUT_NAME_RULE } from '../parse/placeholders.ts';
import { formatCount } from '../text.ts';
import {
  durationSchema,
  imageSchema,
  mcpProviderSchema,
  resourcesSchema,
  stepSecretSchema,
  workspacePathSchema,
  workspaceSchema,
} from './field-schemas.ts';
import { metadataSchema, objectNameSchema } from './metadata.ts';
import { complexities, failurePolicies } from './step.ts';

export const API_VERSION = 'skillwave.dev/v1alpha1';

/** The values that apply when neither a step nor `spec.defaults` sets the field. */
export const workflowDefaults = {
  parallelism: 20,
  maxTurns: 50,
  retries: 2,
  timeout: '1h',
  startTimeout: '10m',
  stallTimeout: '5m',
} as const;

const describeDefault = (field: keyof typeof workflowDefaults): string => `Defaults to ${workflowDefaults[field]}.`;

export const stepIdSchema = z
  .string()
  .max(128, 'give at most 128 characters')
  .regex(
    /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_. -]*$/u,
    'start an id with a letter or a digit, and go on with letters, digits, spaces, _ - and .',
  );

export const taskSchema = z.string().regex(/\S/, 'it is blank; say what is to be done');

const modelTypes = agentTypes.filter((type) => type !== 'echo' && type !== 'command');

export const modelSchema = z
  .string()
  .regex(
    new RegExp(String.raw`^(echo|(echo|${modelTypes.join('|')})/\S+)$`),
    `give echo, or TYPE/NAME such as openai/gpt-4o-mini, where TYPE is one of ${modelTypes.join(', ')}`,
  );

/** A schema for a list of steps, in any format. */
export const stepListSchema = <T extends z.ZodType>(step: T): z.ZodArray<T> =>
  z
    .array(step)
    .min(1, 'it is empty; add a step')
    .max(limits.steps, `the limit is ${formatCount(limits.steps, 'step')} a run; split the workflow`);

const id = z.string().min(1, 'it is empty; give an id');
const ids = z.array(id);
const wholeNumber = (min: number, max: number): z.ZodInt => {
  const rule = `give a whole number from ${min} to ${max.toLocaleString('en-US')}`;
  return z.int().min(min, rule).max(max, rule);
};

/** A CRD can't express "a list or a string", so the API server accepts anything and it is validated here. */
const skillsSchema = z.unknown().check(({ value, issues }) => {
  if (value === 'auto') return;
  if (Array.isArray(value)) {
    const idIssues = ids.safeParse(value, { reportInput: true }).error?.issues ?? [];
    for (const issue of idIssues) issues.push(issue as z.core.$ZodRawIssue);
    return;
  }
  const example = typeof value === 'string' && value.toLowerCase() !== 'auto' ? value : 'first, second';
  const message = `give a list such as [${example}], [] for none, or the word auto`;
  issues.push({ code: 'custom', input: value, message });
}) as z.ZodType<string[] | 'auto'>;

/** The length is limited because parsing blocks the controller's event loop. */
const expressionSchema = z
  .string()
  .regex(/\S/, 'it is blank; give a CEL expression, or remove it')
  .max(65_536, 'give at most 65,536 characters, and put a long list in an input');

const budgetSchema = z
  .strictObject({
    usd: z.number().positive('give more than 0').optional().describe('The dollar limit. Every agent needs a price.'),
    tokens: z.int().positive('give more than 0').optional().describe('The token limit, for input plus output.'),
  })
  .refine((budget) => Object.keys(budget).length > 0, 'give usd, tokens or both');

const catalogNameSchema = z
  .string()
  .regex(/^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/, "give the catalog's name, not a folder; --catalog takes those");

const rerunSchema = z.strictObject({
  of: z
    .string()
    .regex(/^[^\s/]+$/, "give the past run's name")
    .describe('The name of the past run: a Workflow in the same namespace, or a local run on the same machine.'),
  from: ids.optional().describe('Steps to run again even if nothing has changed for them.'),
  candidate: catalogNameSchema.optional().describe('A cluster catalog to merge over spec.catalog, for this run only.'),
  confirmed: z
    .boolean()
    .optional()
    .describe('Runs scripts, and steps after a reused approval, again without first asking for approval.'),
});

const stepFields = z.strictObject({
  dependsOn: ids.describe('The steps that must finish first. This step receives their outputs.'),
  agent: id.describe('The id of the agent that performs the step, from spec.agents or the catalog.'),
  description: taskSchema.describe('The task. Each {name} is replaced by the input of that name.'),
  expectedOutput: z.string().describe('What a good answer looks like. May contain inputs.'),
  run: taskSchema.describe('A shell script to run instead of an agent. Inputs are $INPUT_NAME; stdout is the output.'),
  approval: z
    .string()
    .regex(/\S/, 'it is blank; write the question for the approver')
    .describe('A question that a person must approve before the step runs. May contain inputs, or be the whole step.'),
  when: expressionSchema.describe('A CEL test of inputs, steps.ID.output and steps.ID.phase. False skips the step.'),
  forEach: expressionSchema.describe('A CEL list. The step runs once for each {item}, and outputs a list of results.'),
  maxFailedItems: wholeNumber(0, limits.steps).describe(
    'How many forEach items may fail before the step fails. Defaults to 0.',
  ),
  skills: skillsSchema.meta({
    description: 'The ids of the skills to put in the prompt, or the word auto to select them by the task.',
    'x-kubernetes-preserve-unknown-fields': true,
  }),
  missingSkills: z
    .enum(['Fail', 'Warn'])
    .describe('Whether a skill that the catalog lacks is an error (the default), or is skipped with a warning.'),
  skillsOnDemand: ids.describe('Ids or globs of skills that are only listed, for the model to load with read_skill.'),
  mcpProviders: ids.describe('The ids of the MCP servers whose tools the agent may call.'),
  tools: ids.describe('The built-in tools that the agent may call: read, edit, shell, ask, delegate. None by default.'),
  delegates: ids.describe("Agents that the delegate tool may use besides the step's own. Coding agents can't be used."),
  acceptance: z.array(taskSchema).describe('The acceptance criteria for the result. May contain inputs.'),
  scope: z
    .array(workspacePathSchema)
    .describe(
      'The files and folders that the step may change, relative to the workspace root. No globs. [] is read-only.',
    ),
  outputSchema: z.looseObject({}).describe("The output's JSON Schema, or {$ref: skillwave:NAME} for a built-in one."),
  verify: z
    .string()
    .describe(
      'A shell script that must exit 0. A failure is sent back to the agent and uses a retry. "" disables an inherited one.',
    ),
  reviewer: id.describe('The agent that reviews a suspect result before the step succeeds. Not a coding agent.'),
  complexity: z.enum(complexities).describe('Selects which skill resources load. By default, estimated from the task.'),
  maxTurns: wholeNumber(1, 10_000).describe(`The maximum number of model turns. ${describeDefault('maxTurns')}`),
  retries: wholeNumber(0, 100).describe(`How many times a failed attempt is retried. ${describeDefault('retries')}`),
  onFailure: z
    .enum(failurePolicies)
    .describe('What happens when no retry is left: Fail the run (the default), Ask a person, or Continue.'),
  stallTimeout: durationSchema.describe(
    `How long the step may make no progress before it is Stalled. ${describeDefault('stallTimeout')}`,
  ),
  timeout: durationSchema.describe(`An attempt's time limit, such as 90s or 1h30m. ${describeDefault('timeout')}`),
  startTimeout: durationSchema.describe(
    `The time limit for a pod to start, excluding waits for quota. ${describeDefault('startTimeout')}`,
  ),
  dependencyOutputs: z
    .enum(['Whole', 'Previous'])
    .describe(
      "Whole (the default) passes each dependency's full output. Previous truncates like agentic-orchestration.",
    ),
  image: imageSchema.describe("The tool container's image. It needs only a shell."),
  resources: resourcesSchema.describe("The tool container's resource requests and limits."),
  secrets: z
    .array(stepSecretSchema)
    .describe("Secrets named skillwave-env-NAME. Their keys become the tool container's environment variables."),
  profile: id.describe(
    'A pod profile from the Helm values: service account, volumes, placement and runtime class. In defaults, it also applies to the plan, checkout and patch steps.',
  ),
});
const stepFieldsSchema = stepFields.partial();

const workflowStepSchema = z.strictObject({
  id: stepIdSchema.describe(
    "The step's unique name: up to 128 letters, digits, spaces, _, - and dots, starting with a letter or digit.",
  ),
  ...stepFieldsSchema.shape,
});

const specFields = z.strictObject({
  templateRef: z
    .strictObject({ name: objectNameSchema.describe('The name of a WorkflowTemplate in the same namespace.') })
    .describe("The template to run, instead of steps, source or goal. The other fields override the template's."),
  rerun: rerunSchema.describe(
    "Reuses the results of a past run's unchanged steps. Without steps, source, goal or templateRef, the other fields override that run's spec.",
  ),
  catalog: catalogNameSchema.describe('The cluster catalog to use. Defaults to "default". Local runs use --catalog.'),
  model: modelSchema.describe(
    "TYPE/NAME or echo. Overrides every agent's type and model, and runs steps that name no agent.",
  ),
  inputs: z
    .record(z.string().regex(INPUT_NAME, INPUT_NAME_RULE), z.string().nullable())
    .describe('The value of each {name} placeholder. Null means that it must be given with --input.'),
  agents: z.array(agentSchema).describe('Inline agents. Each replaces a catalog agent with the same id.'),
  mcpProviders: z.array(mcpProviderSchema).describe('Inline MCP servers. Each replaces a catalog server with its id.'),
  workspace: workspaceSchema.describe('The files that the steps share. {} is an empty workspace.'),
  defaults: stepFieldsSchema.describe('Default fields for all steps, including imported and planned ones.'),
  parallelism: wholeNumber(1, limits.steps).describe(
    `The maximum number of steps that run at once. ${describeDefault('parallelism')}`,
  ),
  timeout: durationSchema.describe('The time limit for the run, such as 4h. Time spent suspended does not count.'),
  budget: budgetSchema.describe('The spending limit. A run that reaches it becomes Blocked.'),
  pods: z
    .enum(['PerStep', 'Shared'])
    .describe(
      'PerStep (the default) gives each attempt its own pod. With Shared, steps with no tool container and no profile share a few pods.',
    ),
  ttlSecondsAfterFinished: wholeNumber(0, 2 ** 31 - 1).describe(
    'Deletes the Workflow this many seconds after it finishes. By default it is kept.',
  ),
  planner: id.describe(
    'The agent that plans the goal. Defaults to defaults.agent. If neither defaults.agent nor model is set, it also performs the planned steps that name no agent.',
  ),
  goal: taskSchema.describe('What to achieve. The planner writes the steps. Use instead of steps or source.'),
  source: z
    .string()
    .describe(
      "A document to import: agentic-orchestration's workflow YAML or planner JSON, or an oh-my-agent plan. Use instead of steps or goal.",
    ),
  steps: stepListSchema(workflowStepSchema).describe('The graph of steps. Use instead of source or goal.'),
});
/** The CRD and the editor schema are generated from this, so it must have no transforms or unions. */
export const workflowSpecSchema = specFields.partial();

export const workflowSchema = z.strictObject({
  apiVersion: z.literal(API_VERSION).describe('The version of this format.'),
  kind: z.literal('Workflow').describe('One run of a graph of steps.'),
  metadata: metadataSchema.describe('The name, and other Kubernetes metadata.'),
  spec: workflowSpecSchema.describe('What to run. Set one of steps, source, goal and templateRef. A rerun needs none.'),
  status: z.unknown().optional().describe('Written by the controller, and ignored in a file.'),
});

export type StepFields = z.infer<typeof stepFieldsSchema>;
export type WorkflowStep = z.infer<typeof workflowStepSchema>;
export type WorkflowSpec = z.infer<typeof workflowSpecSchema>;
export type Workflow = z.infer<typeof workflowSchema>;

export function buildWorkflow(metadata: Workflow['metadata'], spec: WorkflowSpec): Workflow {
  return { apiVersion: API_VERSION, kind: 'Workflow', metadata, spec };
}

/** Whether the spec says what to run, as opposed to taking that from a past run. */
export function definesWork({ steps, source, goal, templateRef }: WorkflowSpec): boolean {
  return [steps, source, goal, templateRef].some((each) => each !== undefined);
}
