import type { McpServer } from '../catalog/catalog.ts';
import { builtInTools, isBuiltInTool, isContainerTool } from '../catalog/tools.ts';
import { quantityValue } from './container.ts';
import { isOwn } from './doer.ts';
import type { Doer } from './doer.ts';
import type { Findings } from './findings.ts';
import type { Inheriting } from './graph.ts';
import { findServer, itemOf } from './lookup.ts';
import type { Lookup, Mention } from './lookup.ts';
import type { StepFields, WorkflowSpec } from './manifest.ts';
import type { Step, StepSpec } from './step.ts';

/** A step's fields or the defaults, with the place of each. */
type Mentioned = StepFields & { origin(name: keyof StepFields): Mention };

type ToolContainer = NonNullable<Step['toolContainer']>;

export interface Equipment extends Pick<Step, 'scope' | 'toolContainer'> {
  uses: Pick<StepSpec, 'mcpProviders' | 'tools'>;
}

export const CONTAINER_FIELDS = ['image', 'resources', 'secrets'] as const;

/** What a step works with. It has a tool container only where something would run in one. */
export function equip(step: Inheriting, doer: Doer, spec: WorkflowSpec, lookup: Lookup): Equipment {
  const { tools, servers } = checkEquipment(step, spec, lookup);
  const hasStdioServer = servers.some(({ transport }) => transport.kind === 'stdio');
  const hasContainer =
    doer === 'script' ||
    doer === 'coding agent' ||
    Boolean(step.verify?.trim()) ||
    tools.some(isContainerTool) ||
    hasStdioServer;
  for (const name of hasContainer ? [] : [...CONTAINER_FIELDS, 'scope' as const]) {
    const value = step[name];
    if (!isOwn(step, name) || (Array.isArray(value) && value.length === 0)) continue;
    const { field, owner } = step.origin(name);
    const why = 'which has no run, verify, file or shell tools, coding agent or stdio MCP server';
    lookup.findings.warn(field, `${name} has no effect on ${owner}, ${why}. Give it one, or remove ${name}.`, 'key');
  }
  const modelShell = doer === 'coding agent' || tools.includes('shell');
  const serverKinds = servers.length > 0 && !hasStdioServer && { onlyHttpServers: true };
  return {
    uses: { mcpProviders: servers.map(({ id }) => id), tools },
    ...(step.scope && spec.workspace && { scope: step.scope }),
    ...(hasContainer && { toolContainer: { ...containerOf(step, modelShell), ...serverKinds } }),
  };
}

/** The checks that hold for the defaults as for a step. */
export function checkEquipment(
  fields: Mentioned,
  { workspace }: WorkflowSpec,
  lookup: Lookup,
): { tools: string[]; servers: McpServer[] } {
  const { findings } = lookup;
  const { tools = [], mcpProviders = [], secrets = [] } = fields;
  for (const [index, id] of tools.entries()) checkTool(id, itemOf(fields.origin('tools'), index), lookup);
  const servers = mcpProviders.flatMap(
    (id, index) => findServer(id, itemOf(fields.origin('mcpProviders'), index), lookup) ?? [],
  );
  const gitSecret = secrets.indexOf(workspace?.git?.secret ?? '');
  if (gitSecret >= 0) {
    const { field, owner } = itemOf(fields.origin('secrets'), gitSecret);
    const message = `${owner} names the workspace's Secret "${secrets[gitSecret]}", which no command may see.`;
    findings.error(field, `${message} To push, give the step a Secret of its own.`);
  }
  if (fields.scope && !workspace) {
    const { field, owner } = fields.origin('scope');
    findings.warn(
      field,
      `the scope of ${owner} has no effect without a workspace. Give spec.workspace, or --workspace DIR.`,
      'key',
    );
  }
  checkResources(fields, findings);
  return { tools: [...new Set(tools)], servers: [...new Set(servers)] };
}

function checkTool(id: string, { field, owner }: Mention, { catalog, findings }: Lookup): void {
  if (isBuiltInTool(id)) return;
  const mend = catalog.mcpServers.has(id)
    ? ' It is an MCP server: name it under mcpProviders.'
    : findings.suggest(id, builtInTools) || ` The tools are ${builtInTools.join(', ')}.`;
  findings.error(field, `${owner} names the tool "${id}", which is not built in.${mend}`);
}

/** Kubernetes would refuse the Job, and only once the steps before it had been paid for. */
function checkResources(fields: Mentioned, findings: Findings): void {
  const { requests = {}, limits = {} } = fields.resources ?? {};
  const { field, owner } = fields.origin('resources');
  for (const [name, request] of Object.entries(requests)) {
    if (!(quantityValue(request) > quantityValue(limits[name]))) continue;
    const message = `${owner} requests ${request} of ${name}, more than its limit of ${limits[name]}. Raise the limit.`;
    findings.error([...field, 'requests', name], message);
  }
}

function containerOf({ image, resources, secrets }: StepFields, modelShell: boolean): ToolContainer {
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
