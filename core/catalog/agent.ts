import { z } from 'zod';

export const agentTypes = [
  'openai',
  'anthropic',
  'ollama',
  'huggingface',
  'vllm',
  'jetstream',
  'crewai',
  'echo',
] as const;

/** An agent as a Workflow writes it. Provider entries of a catalog are read into this too. */
export const agentSchema = z.strictObject({
  id: z.string().min(1).max(128).describe('The name by which steps choose this agent.'),
  type: z.enum(agentTypes).optional().describe('What answers: a model API, or no model (echo). The default is crewai.'),
  model: z.string().min(1).optional().describe("The model's name at its provider. The default is gpt-4o-mini."),
  baseUrl: z.string().min(1).optional().describe("The provider's address, with or without /v1."),
  apiKeyEnv: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, "give the variable's name, such as MY_API_KEY, and not the key")
    .optional()
    .describe("The variable that holds the key, in place of the type's usual one."),
  role: z.string().optional().describe('Who the agent is. Part of the system prompt.'),
  goal: z.string().optional().describe('What the agent aims for. Part of the system prompt.'),
  backstory: z.string().optional().describe('How the agent works. Part of the system prompt.'),
  plannerHint: z.string().optional().describe('Tells the planner when to choose this agent.'),
  temperature: z.number().min(0).max(2).optional().describe("The sampling temperature. The default is the provider's."),
  maxOutputTokens: z.int().positive().optional().describe('The most tokens that one reply may have.'),
  contextWindow: z.int().positive().optional().describe("The model's context window in tokens. It caps skill text."),
});

export type Agent = z.infer<typeof agentSchema>;
export type AgentType = (typeof agentTypes)[number];
