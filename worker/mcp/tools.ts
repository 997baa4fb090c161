import type { Tool as ServerTool } from '@modelcontextprotocol/client';
import { count, truncate } from '../../core/input/text.ts';
import type { Attempt } from '../attempt.ts';
import type { LongResults } from '../tools/long-results.ts';
import type { Tool } from '../tools/tool.ts';
import { Connection, usualDeadlines, type Deadlines, type Surroundings } from './connection.ts';
import { textOfResult } from './content.ts';
import { legalNames } from './names.ts';
import { portableSchema } from './schema.ts';
import type { Target } from './targets.ts';

const DESCRIPTION_CHARS = 8000;
/** OpenAI's limit for one request. */
const MANY_TOOLS = 128;

export interface McpOptions extends Pick<Surroundings, 'mask' | 'sandbox'> {
  attempt: Pick<Attempt, 'signal' | 'progress' | 'warn'>;
  results: LongResults;
  /** The names of the step's other tools. */
  reserved: readonly string[];
  deadlines?: Partial<Deadlines>;
}

export interface McpTools {
  tools: Tool[];
  /** As the servers know them. */
  ownNames: string[];
  close: () => Promise<void>;
}

interface Offered {
  server: string;
  name: string;
  tool: ServerTool;
  connection: Connection;
}

/** Connects to all the servers at once. The tools are those that they have now, for the whole attempt. */
export async function openMcpTools(targets: readonly Target[], options: McpOptions): Promise<McpTools> {
  const around = { ...options, deadlines: { ...usualDeadlines, ...options.deadlines } };
  const servers = targets.map((target) => ({ id: target.id, connection: new Connection(target, around) }));
  const close = async (): Promise<void> => {
    await Promise.all(servers.map(({ connection }) => connection.close()));
  };
  try {
    const offered = (await Promise.all(servers.map(({ id, connection }) => offeredBy(id, connection, options)))).flat();
    if (offered.length > MANY_TOOLS) {
      options.attempt.warn(`The MCP servers offer ${count(offered.length, 'tool')}; OpenAI takes ${MANY_TOOLS}.`);
    }
    const names = legalNames(offered, options.reserved);
    const tools = offered.map((one, at) => toolOf(one, names[at] ?? one.name, options));
    return { tools, ownNames: offered.map(({ name }) => name), close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function offeredBy(server: string, connection: Connection, { attempt }: McpOptions): Promise<Offered[]> {
  const listed = await connection.tools();
  const distinct = new Map(listed.map((tool) => [tool.name, tool]));
  if (listed.length === 0) attempt.warn(`The MCP server "${server}" offers no tools.`);
  if (distinct.size < listed.length) attempt.warn(`The MCP server "${server}" lists a tool twice. The last counts.`);
  return [...distinct].map(([name, tool]) => ({ server, name, tool, connection }));
}

function toolOf({ server, tool, connection }: Offered, name: string, { attempt, mask, results }: McpOptions): Tool {
  const { schema, fields } = portableSchema(tool.inputSchema);
  const said = mask.text(tool.description ?? tool.title ?? '');
  const description = truncate(said, DESCRIPTION_CHARS);
  if (description !== said) {
    attempt.warn(
      `The description of ${name}, of the MCP server "${server}", is cut to ${DESCRIPTION_CHARS} characters.`,
    );
  }
  const origin = name === tool.name && description ? '' : `(${truncate(tool.name, 200)} of the server ${server})`;
  return {
    name,
    description: [description, origin].filter(Boolean).join(' '),
    inputSchema: schema,
    effects: tool.annotations?.readOnlyHint === true ? undefined : 'outside',
    async call(input, signal) {
      const given = Object.entries(input ?? {}).map(([field, value]) => [fields.get(field) ?? field, value]);
      const result = await connection.call(tool, Object.fromEntries(given), signal);
      if (typeof result === 'string') return { text: result, isError: true };
      const draft = results.draft();
      draft.add(mask.text(textOfResult(result)));
      return { text: draft.finish(), isError: result.isError === true };
    },
  };
}
