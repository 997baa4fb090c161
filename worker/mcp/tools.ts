import { count, truncate } from '../../core/input/text.ts';
import { mcpService } from '../../core/rerun/services.ts';
import type { Attempt } from '../attempt.ts';
import type { LongResults } from '../tools/long-results.ts';
import type { Tool } from '../tools/tool.ts';
import { Connection, usualDeadlines, type Deadlines, type Offer, type Surroundings } from './connection.ts';
import type { ServerTool } from './messages.ts';
import { legalNames } from './names.ts';
import { portableSchema } from './schema.ts';
import type { Target } from './targets.ts';

const DESCRIPTION_CHARS = 8000;
/** OpenAI's limit for one request. */
const MANY_TOOLS = 128;
const UNUSABLE_NAMED = 5;

export interface McpOptions extends Pick<Surroundings, 'mask' | 'sandbox'> {
  attempt: Surroundings['attempt'] & Pick<Attempt, 'warn'>;
  results: LongResults;
  /** The names of the step's other tools. */
  reserved: readonly string[];
  deadlines?: Partial<Deadlines>;
}

export interface McpTools {
  tools: Tool[];
  /** As the servers know them. */
  ownNames: string[];
  /** For `Result.services`. */
  services: Record<string, string>;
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
    const offers = await Promise.all(
      servers.map(async (server) => ({ ...server, ...(await server.connection.offer()) })),
    );
    const offered = offers.flatMap((offer) => offeredBy(offer, options));
    if (offered.length > MANY_TOOLS) {
      options.attempt.warn(`The MCP servers offer ${count(offered.length, 'tool')}; OpenAI takes ${MANY_TOOLS}.`);
    }
    const names = legalNames(offered, options.reserved);
    const tools = offered.map((one, at) => toolOf(one, names[at] ?? one.name, options));
    const services = Object.fromEntries(offers.map(({ id, digest }) => [mcpService(id), digest]));
    return { tools, ownNames: offered.map(({ name }) => name), services, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function offeredBy(offer: Offer & { id: string; connection: Connection }, { attempt, mask }: McpOptions): Offered[] {
  const { id: server, connection, tools: listed, unusable } = offer;
  for (const why of unusable.slice(0, UNUSABLE_NAMED)) {
    attempt.warn(`A tool of the MCP server "${server}" is left out, as ${truncate(mask.text(why), 200)}.`);
  }
  if (unusable.length > UNUSABLE_NAMED) {
    attempt.warn(`In all, ${count(unusable.length, 'tool')} of the MCP server "${server}" are left out.`);
  }
  const distinct = new Map(listed.map((tool) => [tool.name, tool]));
  if (listed.length === 0) attempt.warn(`The MCP server "${server}" offers no tools.`);
  if (distinct.size < listed.length) attempt.warn(`The MCP server "${server}" lists a tool twice. The last counts.`);
  return [...distinct].map(([name, tool]) => ({ server, name, tool, connection }));
}

function toolOf({ server, tool, connection }: Offered, name: string, { attempt, mask, results }: McpOptions): Tool {
  const { schema, fields } = portableSchema(tool.inputSchema);
  const said = mask.text(tool.description);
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
    effects: tool.isReadOnly ? undefined : 'outside',
    exactNumbers: true,
    async call(input, signal) {
      const given = Object.entries(input ?? {}).map(([field, value]) => [fields.get(field) ?? field, value]);
      const result = await connection.call(tool, Object.fromEntries(given), signal);
      const draft = results.draft();
      draft.add(mask.text(result.text));
      return { text: draft.finish(), isError: result.isError };
    },
  };
}
