import { z } from 'zod';
import type { McpTransport } from './catalog.ts';

const textMap = z.record(z.string(), z.string());

export const stdioSchema = z.strictObject({
  command: z
    .string()
    .regex(/\S/, 'it is blank; name a program')
    .describe('The program. It runs in the tool container.'),
  args: z.array(z.string()).optional().describe('Its arguments. Each ${VAR} is filled when the step runs.'),
  env: textMap.optional().describe('Its variables. Each ${VAR} in a value is filled when the step runs.'),
});

export const httpSchema = z.strictObject({
  url: z
    .string()
    .regex(/^(https?:\/\/\S|\$\{)/, 'start it with http://, https:// or a ${VAR}')
    .describe("The server's address. Each ${VAR} is filled when the step runs."),
  headers: textMap.optional().describe('Sent with every request. Each ${VAR} in a value is filled when the step runs.'),
});

/** Nothing unless exactly one of the two is given. */
export function toTransport(
  stdio: z.infer<typeof stdioSchema> | undefined,
  http: z.infer<typeof httpSchema> | undefined,
): McpTransport | undefined {
  if (stdio && !http) return { kind: 'stdio', command: stdio.command, args: stdio.args ?? [], env: stdio.env ?? {} };
  if (http && !stdio) return { kind: 'http', url: http.url, headers: http.headers ?? {} };
  return undefined;
}
