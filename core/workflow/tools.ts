import { INLINE_MCP_SOURCE, parseQuantity } from '../api/field-schemas.ts';
import { toItemReference, type DefaultedStep, type FieldReference, type LocatedFields } from '../api/graph.ts';
import type { StepFields, WorkflowSpec } from '../api/manifest.ts';
import type { Step, StepSpec } from '../api/step.ts';
import type { Catalog, McpServer } from '../catalog/catalog.ts';
import { createMcpLayer, mergeCatalogs } from '../catalog/layers.ts';
import { builtInTools, isBuiltInTool, isContainerTool, toMcpTransport } from '../catalog/tools.ts';
import type { Diagnostics } from '../parse/diagnostics.ts';
import { executors, isFilledOnStep, type ExecutorKind } from './executor.ts';
import { resolveMcpServer, type ResolveContext } from './lookup.ts';

type ToolsContext = ResolveContext & { spec: WorkflowSpec };
type StepTools = { tools: string[]; servers: McpServer[] };

type ToolContainer = NonNullable<Step['toolContainer']>;

interface ResolvedTools extends Pick<Step, 'scope' | 'toolContainer'> {
  uses: Pick<StepSpec, 'mcpProviders' | 'tools'>;
}

export const CONTAINER_FIELDS = ['image', 'resources', 'secrets'] as const;

/** Resolves a step's tools and MCP servers. The step gets a tool container only if something would run in it. */
export function resolveStepTools(step: DefaultedStep, executor: ExecutorKind, context: ToolsContext): ResolvedTools {
  const { spec, diagnostics } = context;
  const { tools, servers } = checkToolFields(step, context);
  const hasStdioServer = servers.some(({ transport }) => transport.kind === 'stdio');
  const usesContainer = Boolean(step.verify?.trim()) || tools.some(isContainerTool) || hasStdioServer;
  const hasContainer = executors[executor].needsContainer || usesContainer;
  for (const name of hasContainer ? [] : [...CONTAINER_FIELDS, 'scope' as const]) {
    if (!isFilledOnStep(step, name)) continue;
    const { field, owner } = step.origin(name);
    const why = 'which has no run, verify, file or shell tools, coding agent or stdio MCP server';
    diagnostics.warn(field, `${name} has no effect on ${owner}, ${why}. Give it one, or remove ${name}.`, 'key');
  }
  const modelShell = executor === 'coding agent' || tools.includes('shell');
  const serverKinds = servers.length > 0 && !hasStdioServer && { onlyHttpServers: true };
  return {
    uses: { mcpProviders: servers.map(({ id }) => id), tools },
    ...(step.scope && spec.workspace && { scope: step.scope }),
    ...(hasContainer && { toolContainer: { ...buildToolContainer(step, modelShell), ...serverKinds } }),
  };
}

export function checkToolFields(fields: LocatedFields, context: ToolsContext): StepTools {
  const { diagnostics } = context;
  const { workspace } = context.spec;
  const { tools = [], mcpProviders = [], secrets = [] } = fields;
  for (const [index, id] of tools.entries()) checkTool(id, toItemReference(fields.origin('tools'), index), context);
  const servers = mcpProviders.flatMap(
    (id, index) => resolveMcpServer(id, toItemReference(fields.origin('mcpProviders'), index), context) ?? [],
  );
  const gitSecret = secrets.indexOf(workspace?.git?.secret ?? '');
  if (gitSecret >= 0) {
    const { field, owner } = toItemReference(fields.origin('secrets'), gitSecret);
    const message = `${owner} names the workspace's Secret "${secrets[gitSecret]}", which no command may see.`;
    diagnostics.error(field, `${message} To push, give the step a Secret of its own.`);
  }
  if (fields.scope && !workspace) {
    const { field, owner } = fields.origin('scope');
    const hint = 'Give spec.workspace, or --workspace DIR.';
    diagnostics.warn(field, `the scope of ${owner} has no effect without a workspace. ${hint}`, 'key');
  }
  checkResources(fields, diagnostics);
  return { tools: [...new Set(tools)], servers: [...new Set(servers)] };
}

function checkTool(id: string, { field, owner }: FieldReference, { catalog, diagnostics }: ResolveContext): void {
  if (isBuiltInTool(id)) return;
  const hint = catalog.mcpServers.has(id)
    ? ' It is an MCP server: name it under mcpProviders.'
    : diagnostics.suggest(id, builtInTools) || ` The tools are ${builtInTools.join(', ')}.`;
  diagnostics.error(field, `${owner} names the tool "${id}", which is not built in.${hint}`);
}

/** Kubernetes would reject the Job, but only after the earlier steps had run and been paid for. */
function checkResources(fields: LocatedFields, diagnostics: Diagnostics): void {
  const { requests = {}, limits = {} } = fields.resources ?? {};
  const { field, owner } = fields.origin('resources');
  for (const [name, request] of Object.entries(requests)) {
    if (!(parseQuantity(request) > parseQuantity(limits[name]))) continue;
    const message = `${owner} requests ${request} of ${name}, more than its limit of ${limits[name]}. Raise the limit.`;
    diagnostics.error([...field, 'requests', name], message);
  }
}

function buildToolContainer({ image, resources, secrets }: StepFields, modelShell: boolean): ToolContainer {
  const asText = (quantities: Record<string, string | number>): Record<string, string> =>
    Object.fromEntries(Object.entries(quantities).map(([name, quantity]) => [name, String(quantity)]));
  const { requests, limits } = resources ?? {};
  return {
    ...(image && { image }),
    ...(resources && {
      resources: { ...(requests && { requests: asText(requests) }), ...(limits && { limits: asText(limits) }) },
    }),
    secrets: [...new Set(secrets)],
    modelShell,
  };
}

/** Returns the catalog with the workflow's inline MCP servers added. */
export function withWorkflowMcpServers(catalog: Catalog, spec: WorkflowSpec, diagnostics: Diagnostics): Catalog {
  const servers = new Map<string, McpServer>();
  for (const [index, provider] of (spec.mcpProviders ?? []).entries()) {
    const { stdio, streamableHttp, requiredEnv = [], requiredEnvAny = [], ...entry } = provider;
    const [field, { id }] = [['mcpProviders', index, 'id'], entry];
    const transport = toMcpTransport(stdio, streamableHttp);
    if (servers.has(id)) diagnostics.error(field, `two MCP servers have the id "${id}". Rename one.`);
    if (!transport)
      diagnostics.error(field, `the MCP server "${id}" must have exactly one of stdio and streamableHttp.`);
    servers.set(id, {
      description: '',
      keywords: [],
      ...entry,
      source: INLINE_MCP_SOURCE,
      gates: { requiredEnv, requiredEnvAny, missingFiles: [] },
      // A missing transport was reported above. This dummy avoids a second error for each step that names the server.
      transport: transport ?? { kind: 'http', url: '', headers: {} },
    });
  }
  return servers.size > 0 ? mergeCatalogs([catalog, createMcpLayer([...servers.values()])]) : catalog;
}
