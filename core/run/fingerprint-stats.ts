import { z } from 'zod';

/** Totals for the steps with one fingerprint (a set of skills and MCP servers). It holds only ids and counts. */
export const fingerprintStatsSchema = z.object({
  fingerprint: z.string().describe('Names the set of skills and MCP servers.'),
  skills: z.array(z.string()).describe("The skills' ids."),
  mcpProviders: z.array(z.string()).describe("The MCP servers' ids."),
  steps: z.int().describe('How many steps were worked to their end with it.'),
  succeeded: z.int().describe('How many of them succeeded.'),
  disputed: z.int().describe('How many of those are a Concern, or were faulted by a person.'),
  retries: z.int().describe('How many retries they spent.'),
});

export type FingerprintStats = z.infer<typeof fingerprintStatsSchema>;
