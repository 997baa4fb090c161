import type { McpServer } from '../../core/catalog/catalog.ts';
import { skillFolder } from '../../core/prompt/disk.ts';
import { StepFailure } from '../attempt.ts';
import { refusingMasks } from '../mask/calls.ts';
import { targetOf } from '../mcp/targets.ts';
import type { McpTools } from '../mcp/tools.ts';
import type { Setting } from '../setting.ts';
import { editTool } from './edit.ts';
import { LongResults, READ_RESULT } from './long-results.ts';
import { pageChars } from './page.ts';
import { readTool } from './read.ts';
import { shellTool } from './shell.ts';
import type { Tool } from './tool.ts';
import { openWorkplace, type Workplace } from './workplace.ts';

/** The tools that are part of the conversation, and need no runner. */
const IN_WORKER = ['ask', 'delegate'];

/** What an agent works with, besides its skills. */
export interface Equipment {
  /** The tools to offer in the next turn, with results that suit this window. */
  tools(contextWindow?: number): Tool[];
  results: LongResults;
  /** The ids of its tools and MCP servers, and the servers' own names for theirs. */
  names: ReadonlySet<string>;
  /** Absent where nothing runs commands or touches files. */
  workplace?: Workplace;
  close(): Promise<void>;
}

export async function equip(setting: Setting, contextWindow?: number): Promise<Equipment> {
  const { attempt } = setting;
  const { spec, work } = attempt.assignment.step;
  const servers = spec.mcpProviders.map((id) => serverOf(setting, id));
  const onFiles = spec.tools.filter((id) => !IN_WORKER.includes(id));
  const needsRunner =
    onFiles.length > 0 ||
    ('verify' in work && work.verify !== undefined) ||
    servers.some(({ transport }) => transport.kind === 'stdio');
  const workplace = needsRunner ? await openWorkplace(setting) : undefined;
  try {
    const results = new LongResults(pageChars(contextWindow), attempt.assignment.attempt);
    const builtInFor = (chars: number): Tool[] =>
      workplace ? onFiles.map((id) => builtInTool(id, { ...setting, workplace, results, chars })) : [];
    let builtIn = builtInFor(results.pageChars);
    const mcp = servers.length > 0 ? await connect(servers, setting, workplace, results) : undefined;
    Object.assign(setting.services, mcp?.services);
    return {
      tools(window) {
        if (pageChars(window) !== results.pageChars) {
          results.pageChars = pageChars(window);
          builtIn = builtInFor(results.pageChars);
        }
        return [...builtIn, ...(mcp?.tools ?? []), ...results.tools()];
      },
      results,
      names: new Set([...spec.tools, ...spec.mcpProviders, ...(mcp?.ownNames ?? [])]),
      workplace,
      async close() {
        await mcp?.close();
        workplace?.runner.close();
      },
    };
  } catch (error) {
    workplace?.runner.close();
    throw error;
  }
}

function serverOf({ attempt, catalog }: Setting, id: string): McpServer {
  const server = catalog.mcpServers.get(id);
  if (server) return server;
  const step = attempt.assignment.step.spec.id;
  throw StepFailure.lasting(
    'UnknownMcpServer',
    `Step "${step}" names the MCP server "${id}", which its catalog lacks.`,
  );
}

function builtInTool(id: string, at: Setting & { workplace: Workplace; results: LongResults; chars: number }): Tool {
  const { attempt, workplace } = at;
  switch (id) {
    case 'read':
      return readTool(workplace, at.chars);
    case 'edit':
      return refusingMasks(editTool(workplace, attempt), workplace.mask);
    case 'shell':
      return refusingMasks(
        shellTool(workplace, at.results, workplace.skills.map(skillFolder), attempt),
        workplace.mask,
      );
    default:
      throw StepFailure.lasting(
        'UnknownTool',
        `There is no tool "${id}". The tools are read, edit, shell, ask and delegate.`,
      );
  }
}

async function connect(
  servers: readonly McpServer[],
  setting: Setting,
  sandbox: Workplace | undefined,
  results: LongResults,
): Promise<McpTools> {
  const { attempt, mask } = setting;
  const targets = servers.map((server) => targetOf(server, { ...attempt.env, ...sandbox?.env }, setting));
  const reserved = [...attempt.assignment.step.spec.tools, 'read_skill', 'read_output', READ_RESULT];
  const { openMcpTools } = await import('../mcp/tools.ts');
  const mcp = await openMcpTools(targets, { attempt, mask, sandbox, results, reserved });
  return { ...mcp, tools: mcp.tools.map((tool) => refusingMasks(tool, mask)) };
}
