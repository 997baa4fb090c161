import { mcpServiceKey } from '../../core/run/services.ts';
import { formatCount, truncate } from '../../core/text.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { LongResults } from '../tools/long-results.ts';
import type { Tool } from '../tools/tool.ts';
import type { McpServerTool } from './codec.ts';
import { defaultMcpTimeouts, McpConnection } from './connection.ts';
import type { McpConnectionOptions, McpTimeouts, McpToolList } from './connection.ts';
import { toPortableSchema, toPortableToolNames } from './schema.ts';
import type { McpTarget } from './targets.ts';

const DESCRIPTION_CHARS = 8000;
/** OpenAI's limit for one request. */
const MANY_TOOLS = 128;
const UNUSABLE_NAMED = 5;

export interface McpOptions extends Pick<McpConnectionOptions, 'mask' | 'sandbox'> {
  attempt: McpConnectionOptions['attempt'] & Pick<Attempt, 'warn'>;
  results: LongResults;
  /** The names of the step's other tools. */
  reserved: readonly string[];
  timeouts?: Partial<McpTimeouts>;
}

export interface McpTools {
  tools: Tool[];
  /** The tools' names on their servers. */
  ownNames: string[];
  /** For `StepResult.services`. */
  services: Record<string, string>;
  close: () => Promise<void>;
}

type ListedTool = { server: string; name: string; tool: McpServerTool; connection: McpConnection };

/** Connects to all the servers in parallel. Their tools are listed once, for the whole attempt. */
export async function openMcpTools(targets: readonly McpTarget[], options: McpOptions): Promise<McpTools> {
  const timeouts = { ...defaultMcpTimeouts, ...options.timeouts };
  const connections = targets.map((target) => new McpConnection(target, { ...options, timeouts }));
  const close = async (): Promise<void> => {
    await Promise.all(connections.map((connection) => connection.close()));
  };
  try {
    const lists = await Promise.all(connections.map(async (server) => ({ server, ...(await server.toolList()) })));
    const offered = lists.flatMap((list) => listUsableTools(list.server, list, options));
    if (offered.length > MANY_TOOLS) {
      options.attempt.warn(`The MCP servers offer ${formatCount(offered.length, 'tool')}; OpenAI takes ${MANY_TOOLS}.`);
    }
    const names = toPortableToolNames(offered, options.reserved);
    const tools = offered.map((one, at) => toTool(one, names[at] ?? one.name, options));
    const services = Object.fromEntries(lists.map(({ server, digest }) => [mcpServiceKey(server.id), digest]));
    return { tools, ownNames: offered.map(({ name }) => name), services, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function listUsableTools(connection: McpConnection, list: McpToolList, { attempt, mask }: McpOptions): ListedTool[] {
  const server = connection.id;
  const { tools: listed, unusable } = list;
  for (const why of unusable.slice(0, UNUSABLE_NAMED)) {
    attempt.warn(`A tool of the MCP server "${server}" is left out, as ${truncate(mask.text(why), 200)}.`);
  }
  if (unusable.length > UNUSABLE_NAMED) {
    attempt.warn(`In all, ${formatCount(unusable.length, 'tool')} of the MCP server "${server}" are left out.`);
  }
  const distinct = new Map(listed.map((tool) => [tool.name, tool]));
  if (listed.length === 0) attempt.warn(`The MCP server "${server}" offers no tools.`);
  if (distinct.size < listed.length)
    attempt.warn(`The MCP server "${server}" lists a tool twice. The last entry is used.`);
  return [...distinct].map(([name, tool]) => ({ server, name, tool, connection }));
}

function toTool({ server, tool, connection }: ListedTool, name: string, { attempt, mask, results }: McpOptions): Tool {
  const { schema, fields } = toPortableSchema(tool.inputSchema);
  const masked = mask.text(tool.description);
  const description = truncate(masked, DESCRIPTION_CHARS);
  const warning = `The description of ${name}, of the MCP server "${server}", is cut to ${DESCRIPTION_CHARS} characters.`;
  if (description !== masked) attempt.warn(warning);
  const origin = name === tool.name && description ? '' : `(${truncate(tool.name, 200)} of the server ${server})`;
  return {
    name,
    description: [description, origin].filter(Boolean).join(' '),
    inputSchema: schema,
    effects: tool.isReadOnly ? undefined : 'outside',
    exactNumbers: true,
    async call(input, signal) {
      const given = Object.entries(input ?? {}).map(([field, value]) => [fields.get(field) ?? field, value]);
      const result = await connection.call(tool, Object.fromEntries(given), signal);
      const builder = results.createBuilder();
      builder.add(mask.text(result.text));
      return { text: builder.finish(), isError: result.isError };
    },
  };
}
