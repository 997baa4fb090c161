import { z } from 'zod';
import type { Catalog, McpServer } from '../catalog/catalog.ts';
import { mcpLayer, mergeCatalogs } from '../catalog/layers.ts';
import { httpSchema, stdioSchema, toTransport } from '../catalog/mcp-transport.ts';
import type { Findings } from './findings.ts';

export const INLINE_SOURCE = 'spec.mcpProviders';

const texts = z.array(z.string().min(1, 'it is empty'));

/** An MCP server as a Workflow writes it. */
export const mcpProviderSchema = z.strictObject({
  id: z.string().min(1).max(128).describe('The name by which steps choose this server.'),
  description: z.string().optional().describe('What it is, for the planner.'),
  capabilities: z.string().optional().describe('What it can do, for the planner.'),
  goodFor: z.string().optional().describe('The tasks that it suits, for the planner.'),
  plannerHint: z.string().optional().describe('Tells the planner when to choose it.'),
  keywords: texts.optional().describe('Words of the goals that it is for.'),
  requiredEnv: texts.optional().describe('Variables that must all be set, or it is gated off.'),
  requiredEnvAny: texts.optional().describe('Variables of which one must be set, or it is gated off.'),
  stdio: stdioSchema.optional().describe('A program to start. In place of streamableHttp.'),
  streamableHttp: httpSchema.optional().describe('A server to call. In place of stdio.'),
});

export type McpProvider = z.infer<typeof mcpProviderSchema>;

/** The catalog with the workflow's own servers on top. */
export function withServers(catalog: Catalog, providers: readonly McpProvider[], findings: Findings): Catalog {
  const servers = new Map<string, McpServer>();
  for (const [index, provider] of providers.entries()) {
    const { stdio, streamableHttp, requiredEnv = [], requiredEnvAny = [], ...entry } = provider;
    const [field, { id }] = [['mcpProviders', index, 'id'], entry];
    const transport = toTransport(stdio, streamableHttp);
    if (servers.has(id)) findings.error(field, `two MCP servers have the id "${id}". Rename one.`);
    if (!transport) findings.error(field, `the MCP server "${id}" must have exactly one of stdio and streamableHttp.`);
    servers.set(id, {
      description: '',
      keywords: [],
      ...entry,
      source: INLINE_SOURCE,
      gates: { requiredEnv, requiredEnvAny, missingFiles: [] },
      // The run is refused without one. This keeps the steps that name the server from being reported too.
      transport: transport ?? { kind: 'http', url: '', headers: {} },
    });
  }
  return servers.size > 0 ? mergeCatalogs([catalog, mcpLayer([...servers.values()])]) : catalog;
}
