import { z } from 'zod';
import type { McpTransport } from './catalog.ts';

/** The tools that work on files. They run in the tool container. */
const containerTools = ['read', 'edit', 'shell'] as const;

/** `ask` and `delegate` run in the worker itself. */
export const builtInTools = [...containerTools, 'ask', 'delegate'] as const;

export function isBuiltInTool(id: string): boolean {
  return builtInTools.some((tool) => tool === id);
}

export function isContainerTool(id: string): boolean {
  return containerTools.some((tool) => tool === id);
}

const textMap = z.record(z.string(), z.string());
const programSchema = z.string().regex(/\S/, 'it is blank; name a program');
const urlSchema = z.string().regex(/^(https?:\/\/\S|\$\{)/, 'start it with http://, https:// or a ${VAR}');

export const mcpStdioSchema = z.strictObject({
  command: programSchema.describe('The program. It runs in the tool container.'),
  args: z.array(z.string()).optional().describe('Its arguments. Each ${VAR} is filled when the step runs.'),
  env: textMap.optional().describe('Its variables. Each ${VAR} in a value is filled when the step runs.'),
});

export const mcpHttpSchema = z.strictObject({
  url: urlSchema.describe("The server's address. Each ${VAR} is filled when the step runs."),
  headers: textMap.optional().describe('Sent with every request. Each ${VAR} in a value is filled when the step runs.'),
});

/** Returns undefined unless exactly one of the two is given. */
export function toMcpTransport(
  stdio: z.infer<typeof mcpStdioSchema> | undefined,
  http: z.infer<typeof mcpHttpSchema> | undefined,
): McpTransport | undefined {
  if (stdio && !http) return { kind: 'stdio', command: stdio.command, args: stdio.args ?? [], env: stdio.env ?? {} };
  if (http && !stdio) return { kind: 'http', url: http.url, headers: http.headers ?? {} };
  return undefined;
}
