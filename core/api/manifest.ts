// The schema of a Workflow manifest. A new step field starts in `stepFieldsSchema`, is resolved in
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
    usd: z.number().positive('give more than 0').optional().describe('The most dollars. Every agent needs a price.'),
    tokens: z.int().positive('give more than 0').optional().describe('The most tokens, sent and written.'),
  })
  .refine((budget) => Object.keys(budget).length > 0, 'give usd, tokens or both');

const catalogNameSchema = z
  .string()
  .regex(/^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/, "give the catalog's name, not a folder; --catalog takes those");

const rerunSchema = z.strictObject({
  of: z
    .string()
    .regex(/^[^\s/]+$/, "give the past run's name")
    .describe('The name of the past run: a Workflow in the same namespace, or a run on the same machine.'),
  from: ids.optional().describe('The steps that run again although nothing has changed for them.'),
  candidate: catalogNameSchema
    .optional()
    .describe("The name of a cluster's catalog that is laid over spec.catalog, for this run alone."),
  confirmed: z
    .boolean()
    .optional()
    .describe(
      'Lets scripts, and steps that follow a reused approval, run again. By default each waits for approval first.',
    ),
});

const stepFieldsSchema = z.strictObject({
  dependsOn: ids.optional().describe('The steps that must end first. This step is shown their outputs.'),
  agent: id.optional().describe('The id of the agent that does the work: one of spec.agents, or of the catalog.'),
  description: taskSchema.optional().describe('The task. Each {name} is replaced by the input of that name.'),
  expectedOutput: z.string().optional().describe('What a good answer looks like. It may hold inputs too.'),
  run: taskSchema
    .optional()
    .describe('A shell script, in place of an agent. It reads each input as $INPUT_NAME, and prints its output.'),
  approval: z
    .string()
    .regex(/\S/, 'it is blank; write the question for the approver')
    .optional()
    .describe('A question that a person must approve first. It may hold inputs, and may be the whole step.'),
  when: expressionSchema
    .optional()
    .describe('CEL over inputs and steps.ID.output and .phase. The step is skipped where it is false.'),
  forEach: expressionSchema
    .optional()
    .describe('CEL that gives a list. The work is done once for each {item}, and the outputs form a list.'),
  maxFailedItems: wholeNumber(0, limits.steps)
    .optional()
    .describe('How many items of forEach may fail before the step does. The default is 0.'),
  skills: skillsSchema.optional().meta({
    description: 'A list of the ids of skills to put in the prompt, or the word auto to let the router choose.',
    'x-kubernetes-preserve-unknown-fields': true,
  }),
  missingSkills: z
    .enum(['Fail', 'Warn'])
    .optional()
    .describe(
      "Whether one of a step's skills that the catalog lacks is an error, the default, or is left out with a warning.",
    ),
  skillsOnDemand: ids
    .optional()
    .describe('Ids or globs of skills that are shown by name and description, for the model to load with read_skill.'),
  mcpProviders: ids.optional().describe('The ids of the MCP servers whose tools the agent may call.'),
  tools: ids
    .optional()
    .describe('The built-in tools that the agent may call: read, edit, shell, ask, delegate. None by default.'),
  delegates: ids
    .optional()
    .describe("The other agents that the tool delegate may choose, beside the step's own. None may be a coding agent."),
  acceptance: z.array(taskSchema).optional().describe('What must hold when the step is done. It may hold inputs.'),
  scope: z
    .array(workspacePathSchema)
    .optional()
    .describe(
      'The files and folders of the workspace that the step may change, from its root and without globs. [] is read-only.',
    ),
  outputSchema: z
    .looseObject({})
    .optional()
    .describe('A JSON Schema that the output must fit, or {$ref: skillwave:NAME} for a shipped one.'),
  verify: z
    .string()
    .optional()
    .describe(
      'A shell script that must exit 0. Its failure goes back to the agent, and spends a retry. An empty text switches a default off.',
    ),
  reviewer: id
    .optional()
    .describe('The id of the agent that judges a suspect result before the step succeeds. Not a coding agent.'),
  complexity: z
    .enum(complexities)
    .optional()
    .describe("Which of a skill's resources are loaded. The default is estimated from the task."),
  maxTurns: wholeNumber(1, 10_000)
    .optional()
    .describe(`The most model turns that the step may take. The default is ${workflowDefaults.maxTurns}.`),
  retries: wholeNumber(0, 100)
    .optional()
    .describe(`How often a failed attempt is tried again. The default is ${workflowDefaults.retries}.`),
  onFailure: z
    .enum(failurePolicies)
    .optional()
    .describe('Once no retry is left: Fail the run, which is the default, Ask a person, or Continue.'),
  stallTimeout: durationSchema
    .optional()
    .describe(`The time without progress after which it is Stalled. The default is ${workflowDefaults.stallTimeout}.`),
  timeout: durationSchema
    .optional()
    .describe(`An attempt's working time, such as 90s or 1h30m. The default is ${workflowDefaults.timeout}.`),
  startTimeout: durationSchema
    .optional()
    .describe(`The time for a pod to start, waits for quota aside. The default is ${workflowDefaults.startTimeout}.`),
  dependencyOutputs: z
    .enum(['Whole', 'Previous'])
    .optional()
    .describe("Whole, the default, shows each dependency's output. Previous caps it as agentic-orchestration does."),
  image: imageSchema.optional().describe("The tool container's image. Any with a shell will do."),
  resources: resourcesSchema.optional().describe("The tool container's requests and limits."),
  secrets: z
    .array(stepSecretSchema)
    .optional()
    .describe('Secrets named skillwave-env-NAME, whose keys are variables in the tool container.'),
  profile: id
    .optional()
    .describe(
      "A profile from the chart's values: service account, volumes, placement and runtime class. In defaults it also places the plan, the checkout and the patch.",
    ),
});

const workflowStepSchema = z.strictObject({
  id: stepIdSchema.describe(
    'The name by which steps and commands know this one: up to 128 letters, digits, spaces, _, - and dots, starting with a letter or digit.',
  ),
  ...stepFieldsSchema.shape,
});

/** The CRD and the editor schema are generated from this, so it must have no transforms or unions. */
export const workflowSpecSchema = z.strictObject({
  templateRef: z
    .strictObject({ name: objectNameSchema.describe('The name of a WorkflowTemplate in the same namespace.') })
    .optional()
    .describe('The template to run, in place of steps, source or goal. The other fields are laid over its own.'),
  rerun: rerunSchema
    .optional()
    .describe(
      "Reuses each step of a past run for which nothing has changed. Without steps, source, goal or templateRef, the other fields are laid over that run's spec.",
    ),
  catalog: catalogNameSchema
    .optional()
    .describe(
      'The name of the catalog to use in a cluster, or else the one named default. On a laptop, --catalog gives the folders.',
    ),
  model: modelSchema
    .optional()
    .describe("TYPE/NAME or echo. It overrides every agent's type and model, and supplies one where none is named."),
  inputs: z
    .record(z.string().regex(INPUT_NAME, INPUT_NAME_RULE), z.string().nullable())
    .optional()
    .describe('The text for each {name}. Null means that it must be given with --input.'),
  agents: z
    .array(agentSchema)
    .optional()
    .describe("This workflow's own agents. One with the id of a catalog's agent replaces it."),
  mcpProviders: z
    .array(mcpProviderSchema)
    .optional()
    .describe("This workflow's own MCP servers, laid over the catalog's."),
  workspace: workspaceSchema.optional().describe('The files that the steps share. {} is an empty workspace.'),
  defaults: stepFieldsSchema
    .optional()
    .describe('What a step has where it does not say, imported and planned steps included.'),
  parallelism: wholeNumber(1, limits.steps)
    .optional()
    .describe(`The most steps that run at once. The default is ${workflowDefaults.parallelism}.`),
  timeout: durationSchema.optional().describe('The longest that the run may take, suspended time aside, such as 4h.'),
  budget: budgetSchema.optional().describe('The most that the run may spend. Once that is spent, it is Blocked.'),
  pods: z
    .enum(['PerStep', 'Shared'])
    .optional()
    .describe(
      'PerStep, the default, gives each attempt a pod. With Shared, a few serve the steps that have no tool container and no profile.',
    ),
  ttlSecondsAfterFinished: wholeNumber(0, 2 ** 31 - 1)
    .optional()
    .describe('Deletes the run from its cluster this long after it ends. By default it is kept.'),
  planner: id
    .optional()
    .describe(
      'The id of the agent that plans the goal. The default is defaults.agent. Without that and model, it also does the planned steps that name no agent.',
    ),
  goal: taskSchema.optional().describe('What to achieve; the planner writes the steps. In place of steps or source.'),
  source: z
    .string()
    .optional()
    .describe(
      "The text of agentic-orchestration's workflow YAML or planner JSON, or of oh-my-agent's plan. In place of steps or goal.",
    ),
  steps: stepListSchema(workflowStepSchema).optional().describe('The graph of steps. In place of source or goal.'),
});

export const workflowSchema = z.strictObject({
  apiVersion: z.literal(API_VERSION).describe('The version of this format.'),
  kind: z.literal('Workflow').describe('One run of a graph of steps.'),
  metadata: metadataSchema.describe('The name, and other Kubernetes metadata.'),
  spec: workflowSpecSchema.describe(
    'What to run. It has exactly one of steps, source, goal and templateRef, unless it is a rerun.',
  ),
  status: z.unknown().optional().describe('Written by the controller, and ignored in a file.'),
});

export type StepFields = z.infer<typeof stepFieldsSchema>;
export type WorkflowStep = z.infer<typeof workflowStepSchema>;
export type WorkflowSpec = z.infer<typeof workflowSpecSchema>;
export type Workflow = z.infer<typeof workflowSchema>;

/** Whether the spec says what to run, as opposed to taking that from a past run. */
export function definesWork({ steps, source, goal, templateRef }: WorkflowSpec): boolean {
  return [steps, source, goal, templateRef].some((each) => each !== undefined);
}
