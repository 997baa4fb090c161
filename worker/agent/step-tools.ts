import { getOutputChecks } from '../../core/api/step-kinds.ts';
import type { McpServer } from '../../core/catalog/catalog.ts';
import { skillDirName } from '../../core/catalog/skill-files.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import type { StepContext } from '../context/step-context.ts';
import { resolveMcpTarget } from '../mcp/targets.ts';
import type { McpTools } from '../mcp/tools.ts';
import { createEditTool, createReadTool } from '../tools/files.ts';
import { LongResults, READ_RESULT } from '../tools/long-results.ts';
import { pageChars } from '../tools/page.ts';
import { createShellTool } from '../tools/shell.ts';
import { openStepEnvironment, type StepEnvironment } from '../tools/step-environment.ts';
import { rejectMaskedInput, type Tool } from '../tools/tool.ts';

/** These tools act on the conversation, and need no runner. */
const CONVERSATION_TOOLS = ['ask', 'delegate'];

/** A step's file, shell and MCP tools. */
export interface StepTools {
  /** Returns the tools to offer in the next turn, with page sizes that suit this context window. */
  tools(contextWindow?: number): Tool[];
  results: LongResults;
  /** The ids of the step's tools and MCP servers, and those servers' own tool names. */
  names: ReadonlySet<string>;
  /** Absent if the step neither runs commands nor touches files. */
  environment?: StepEnvironment;
  close(): Promise<void>;
}

export async function openStepTools(context: StepContext, contextWindow?: number): Promise<StepTools> {
  const { attempt } = context;
  const { spec } = attempt.assignment.step;
  const servers = spec.mcpProviders.map((id) => findMcpServer(context, id));
  const runnerTools = spec.tools.filter((id) => !CONVERSATION_TOOLS.includes(id));
  const needsRunner =
    runnerTools.length > 0 ||
    getOutputChecks(attempt.assignment.step).verify !== undefined ||
    servers.some(({ transport }) => transport.kind === 'stdio');
  const environment = needsRunner ? await openStepEnvironment(context) : undefined;
  try {
    const results = new LongResults(pageChars(contextWindow), attempt.assignment.attempt);
    const createBuiltInTools = (): Tool[] =>
      environment ? runnerTools.map((id) => createBuiltInTool(id, attempt, environment, results)) : [];
    let builtIn = createBuiltInTools();
    const mcp = servers.length > 0 ? await connectMcpServers(servers, context, environment, results) : undefined;
    Object.assign(context.services, mcp?.services);
    return {
      tools(window) {
        if (pageChars(window) !== results.pageChars) {
          results.pageChars = pageChars(window);
          builtIn = createBuiltInTools();
        }
        return [...builtIn, ...(mcp?.tools ?? []), ...results.tools()];
      },
      results,
      names: new Set([...spec.tools, ...spec.mcpProviders, ...(mcp?.ownNames ?? [])]),
      environment,
      async close() {
        await mcp?.close();
        environment?.runner.close();
      },
    };
  } catch (error) {
    environment?.runner.close();
    throw error;
  }
}

function findMcpServer({ attempt, catalog }: StepContext, id: string): McpServer {
  const server = catalog.mcpServers.get(id);
  if (server) return server;
  const message = `Step "${attempt.assignment.step.spec.id}" names the MCP server "${id}", which its catalog lacks.`;
  throw StepFailure.permanent('UnknownMcpServer', message);
}

function createBuiltInTool(id: string, attempt: Attempt, environment: StepEnvironment, results: LongResults): Tool {
  const { mask, skills } = environment;
  if (id === 'read') return createReadTool(environment, results.pageChars);
  if (id === 'edit') return rejectMaskedInput(createEditTool(environment, attempt), mask);
  if (id === 'shell')
    return rejectMaskedInput(createShellTool(environment, results, skills.map(skillDirName), attempt), mask);
  const message = `There is no tool "${id}". The tools are read, edit, shell, ask and delegate.`;
  throw StepFailure.permanent('UnknownTool', message);
}

async function connectMcpServers(
  servers: readonly McpServer[],
  context: StepContext,
  sandbox: StepEnvironment | undefined,
  results: LongResults,
): Promise<McpTools> {
  const { attempt, mask } = context;
  const targets = servers.map((server) => resolveMcpTarget(server, { ...attempt.env, ...sandbox?.env }, context));
  const reserved = [...attempt.assignment.step.spec.tools, 'read_skill', 'read_output', READ_RESULT];
  const { openMcpTools } = await import('../mcp/tools.ts');
  const mcp = await openMcpTools(targets, { attempt, mask, sandbox, results, reserved });
  return { ...mcp, tools: mcp.tools.map((tool) => rejectMaskedInput(tool, mask)) };
}
