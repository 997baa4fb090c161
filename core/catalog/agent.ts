import { z } from 'zod';

const apiTypes = ['openai', 'anthropic', 'ollama', 'huggingface', 'vllm', 'jetstream'] as const;
export const agentTypes = [...apiTypes, 'crewai', 'echo', 'command'] as const;

const perMinute = z.int().min(1, 'give a whole number from 1').optional();

const rateLimitSchema = z
  .strictObject({
    requestsPerMinute: perMinute.describe('The maximum number of model calls per minute.'),
    tokensPerMinute: perMinute.describe('The maximum number of input plus output tokens per minute.'),
  })
  .refine((limit) => Object.keys(limit).length > 0, 'give requestsPerMinute, tokensPerMinute or both');

const dollars = z.number().min(0, 'give dollars a million tokens, from 0');

const rates = {
  input: dollars.describe('Dollars per million input tokens.'),
  output: dollars.describe('Dollars per million output tokens, including reasoning.'),
  cachedInput: dollars.optional().describe("For tokens read from the provider's cache. Defaults to input."),
  cacheWrite: dollars.optional().describe("For tokens written to the provider's cache. Defaults to input."),
};

export const priceSchema = z.strictObject({
  ...rates,
  tiers: z
    .array(z.strictObject({ above: z.int().positive().describe('The threshold, in input tokens.'), ...rates }))
    .optional()
    .describe("Rates that apply to a whole call if its prompt exceeds the tier's threshold."),
});

export type Price = z.infer<typeof priceSchema>;

const tokenLimit = z.int().positive().optional();
const envName = z.string().regex(/^[A-Za-z_]\w*$/, "give the variable's name, such as MY_API_KEY, and not the key");

/** An agent as a Workflow declares it. A catalog's provider entries are converted to the same shape. */
export const agentSchema = z.strictObject({
  id: z.string().min(1).max(128).describe('The name that steps use for this agent.'),
  type: z
    .enum(agentTypes)
    .optional()
    .describe('The model provider, command for a coding agent, or echo for no model. Defaults to crewai.'),
  command: z
    .string()
    .regex(/\S/, "it is blank; give the coding agent's command line")
    .optional()
    .describe("For the type command: a coding agent's command line. It gets the prompt on standard input."),
  model: z.string().min(1).optional().describe("The model's name at its provider. Defaults to gpt-4o-mini."),
  baseUrl: z.string().min(1).optional().describe("The provider's URL, with or without /v1."),
  apiKeyEnv: envName
    .optional()
    .describe("The environment variable with the API key, instead of the provider's usual one."),
  role: z.string().optional().describe('Who the agent is. Part of the system prompt.'),
  goal: z.string().optional().describe('What the agent aims for. Part of the system prompt.'),
  backstory: z.string().optional().describe('How the agent works. Part of the system prompt.'),
  plannerHint: z.string().optional().describe('Tells the planner when to choose this agent.'),
  temperature: z.number().min(0).max(2).optional().describe("The sampling temperature. Defaults to the provider's."),
  maxOutputTokens: tokenLimit.describe('The maximum number of tokens in one reply.'),
  contextWindow: tokenLimit.describe(
    "The model's context window in tokens, which limits skill text and triggers hand-offs. Defaults to a known model's.",
  ),
  price: priceSchema.optional().describe("Dollars per million tokens. Defaults to a known model's list price."),
  rateLimit: rateLimitSchema.optional().describe("A limit on the model's calls, across the namespace's runs."),
  fallback: z.string().min(1).optional().describe('The id of the agent that takes over when the provider stays down.'),
});

export type Agent = z.infer<typeof agentSchema>;
export type AgentType = (typeof agentTypes)[number];

export type ModelProvider = Exclude<AgentType, 'crewai'>;

/** Returns the provider that serves the agent. For the type `crewai`, the model's prefix selects it. */
export function resolveProvider({ type = 'crewai', model = '' }: Pick<Agent, 'type' | 'model'>): ModelProvider {
  if (type !== 'crewai') return type;
  return (['anthropic', 'ollama'] as const).find((other) => model.startsWith(`${other}/`)) ?? 'openai';
}

const DEFAULT_MODEL = 'gpt-4o-mini';

/** Returns the model's name without the provider prefix. */
export function resolveModelName(agent: Pick<Agent, 'type' | 'model'>): string {
  const { model = DEFAULT_MODEL } = agent;
  const prefix = `${resolveProvider(agent)}/`;
  return model.startsWith(prefix) ? model.slice(prefix.length) : model;
}

const MODEL_FIELDS = ['model', 'baseUrl', 'apiKeyEnv', 'temperature', 'maxOutputTokens'] as const;
const CALL_FIELDS = ['price', 'rateLimit', 'fallback'] as const;

/** Returns an error message for each field that the agent's type does not allow. */
export function findFieldConflicts(agent: Agent): { field: keyof Agent; message: string }[] {
  const name = `agent "${agent.id}"`;
  if (agent.type !== 'command') {
    const message = `${name} has a command, which only the type command runs. Add "type: command", or remove it.`;
    return agent.command === undefined ? [] : [{ field: 'command', message }];
  }
  if (agent.command === undefined) {
    return [{ field: 'type', message: `${name} has no command. Add its command line, such as "codex exec -".` }];
  }
  const reject = (fields: readonly (keyof Agent)[], fix: string): { field: keyof Agent; message: string }[] =>
    fields
      .filter((field) => agent[field] !== undefined)
      .map((field) => ({ field, message: `${name} is a coding agent, which ${field} does not reach. ${fix}` }));
  return [
    ...reject(MODEL_FIELDS, "Put that in its command, and its key in one of the step's secrets."),
    ...reject(CALL_FIELDS, 'Skillwave does not see its model calls. Remove it.'),
  ];
}
