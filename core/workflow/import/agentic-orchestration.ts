// Imports agentic-orchestration's two formats: its workflow YAML and its planner's JSON.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { McpProvider } from '../../api/field-schemas.ts';
import { stepIdSchema, stepListSchema, taskSchema, type WorkflowStep } from '../../api/manifest.ts';
import type { Agent } from '../../catalog/agent.ts';
import type { McpServer } from '../../catalog/catalog.ts';
import { selectField } from '../../catalog/load/entry.ts';
import { parseProviderEntry } from '../../catalog/load/provider-entry.ts';
import { parseMcpEntry } from '../../catalog/load/tool-entry.ts';
import { formatField, type Diagnostics, type FieldPath } from '../../parse/diagnostics.ts';
import type { InputDocument } from '../../parse/document.ts';
import { isRecord } from '../../parse/json.ts';
import { findPlaceholders } from '../../parse/placeholders.ts';
import { validateDocument } from '../../parse/validate.ts';
import {
  AGENT_KEYS,
  createImportContext,
  omitNullish,
  optionalIds,
  optionalList,
  optionalText,
  pickKeySpelling,
  warnOfUnknownKeys,
  type ImportContext,
  type ImportedWorkflow,
} from './imported.ts';

/** The fields that a task has in both formats. */
const taskFields = {
  agent_provider_id: optionalText,
  provider_id: optionalText,
  description: taskSchema,
  expected_output: optionalText,
};

const taskEntrySchema = z.looseObject({
  id: stepIdSchema,
  ...taskFields,
  skills: optionalIds,
  mcp_providers: optionalList,
});

const workflowBodySchema = z.looseObject({
  name: optionalText,
  topic: optionalText,
  process: optionalText,
  agent_providers: optionalList,
  providers: optionalList,
  skills: optionalIds,
  mcp_providers: optionalList,
  tasks: stepListSchema(taskEntrySchema),
  task_sequence: stepListSchema(z.string()).nullish(),
});

const workflowFileSchema = z.looseObject({ meta: z.unknown().optional(), workflow: workflowBodySchema });

type WorkflowBody = z.infer<typeof workflowBodySchema>;

interface SequencedTask {
  task: WorkflowBody['tasks'][number];
  /** Its index in `tasks`. */
  index: number;
}

/** Imports agentic-orchestration's workflow YAML: a chain in which each task receives the previous task's output. */
export function importWorkflowYaml(document: InputDocument): ImportedWorkflow {
  const file = validateDocument(document, workflowFileSchema).value;
  const { workflow } = file;
  const context = createImportContext(document);
  const { diagnostics, sourceMap } = context;
  sourceMap.add(['inputs'], ['workflow']);
  sourceMap.add(['defaults'], ['workflow'], { mcpProviders: 'mcp_providers' });
  warnOfUnknownKeys(file, workflowFileSchema, [], diagnostics);
  warnOfUnknownKeys(workflow, workflowBodySchema, ['workflow'], diagnostics);
  const servers = new McpServerCollector(context);
  const mcpProviders = servers.defaultIds(workflow.mcp_providers, ['workflow', 'mcp_providers']);
  const inlineAgents = importAgents(workflow, context);
  const tasks = importTasks(orderTasks(workflow, diagnostics), servers, context);
  const steps = applyProcess(workflow.process, tasks, inlineAgents, diagnostics);
  const summary = isRecord(file.meta) ? (file.meta.summary ?? file.meta.description) : undefined;
  return {
    ...omitNullish({ name: workflow.name, summary: typeof summary === 'string' ? summary : undefined }),
    spec: {
      inputs: omitNullish({ topic: workflow.topic }),
      agents: inlineAgents.map(({ agent }) => agent),
      mcpProviders: servers.inline,
      defaults: { ...omitNullish({ skills: workflow.skills, mcpProviders }), dependencyOutputs: 'Previous' },
      steps,
    },
    warnings: diagnostics.finish(),
    locate: sourceMap.locate,
  };
}

function importAgents(workflow: WorkflowBody, { document, sourceMap, diagnostics }: ImportContext): InlineAgent[] {
  const key = pickKeySpelling(workflow, ['agent_providers', 'providers'], ['workflow'], diagnostics);
  sourceMap.add(['agents'], ['workflow', key]);
  return (workflow[key] ?? []).flatMap((entry, index) => {
    const field = ['workflow', key, index];
    const { agent, problems } = parseProviderEntry(document, field);
    if (!agent) {
      diagnostics.add(problems.map((problem) => ({ ...problem, severity: 'error' })));
      return [];
    }
    diagnostics.add(problems);
    const { warnings = [], ...fields } = agent;
    for (const warning of warnings) diagnostics.warn(field, warning);
    return [{ agent: fields, entry, at: field }];
  });
}

/** The tasks that run, in execution order. */
function orderTasks({ tasks, task_sequence: sequence }: WorkflowBody, diagnostics: Diagnostics): SequencedTask[] {
  const byId = new Map<string, SequencedTask>();
  for (const [index, task] of tasks.entries()) {
    if (!byId.has(task.id)) byId.set(task.id, { task, index });
    else diagnostics.error(['workflow', 'tasks', index, 'id'], `two tasks have the id "${task.id}". Rename one.`);
  }
  if (!sequence) return [...byId.values()];

  const running = new Set<SequencedTask>();
  for (const [position, id] of sequence.entries()) {
    const field = ['workflow', 'task_sequence', position];
    const listed = byId.get(id);
    if (!listed) {
      const hint = diagnostics.suggest(id, byId.keys()) || ' Add the task, or remove it here.';
      diagnostics.error(field, `task_sequence names the task "${id}", which tasks lacks.${hint}`);
    } else if (running.has(listed)) {
      diagnostics.error(field, `task_sequence names the task "${id}" twice. To repeat it, copy it under another id.`);
    } else running.add(listed);
  }
  for (const { task, index } of [...byId.values()].filter((listed) => !running.has(listed))) {
    const message = `the task "${task.id}" is not in task_sequence, so it does not run.`;
    diagnostics.warn(['workflow', 'tasks', index], message);
  }
  return [...running];
}

function importTasks(sequence: SequencedTask[], servers: McpServerCollector, context: ImportContext): WorkflowStep[] {
  const { sourceMap, diagnostics } = context;
  return sequence.map(({ task, index }, position) => {
    const at = ['workflow', 'tasks', index];
    const agentKey = pickKeySpelling(task, AGENT_KEYS, at, diagnostics);
    const previous = sequence[position - 1];
    warnOfUnknownKeys(task, taskEntrySchema, at, diagnostics);
    const renamed = { agent: agentKey, expectedOutput: 'expected_output', mcpProviders: 'mcp_providers' };
    sourceMap.add(['steps', position], at, renamed);
    return {
      id: task.id,
      ...omitNullish({
        dependsOn: previous && [previous.task.id],
        agent: task[agentKey]?.trim() || undefined,
        description: task.description.trim(),
        expectedOutput: task.expected_output?.trim(),
        skills: task.skills,
        mcpProviders: servers.ids(task.mcp_providers, [...at, 'mcp_providers']),
      }),
    };
  });
}

/** An inline agent of a workflow YAML. */
interface InlineAgent {
  agent: Agent;
  /** The raw YAML entry. */
  entry: unknown;
  at: FieldPath;
}

const PROCESS = ['workflow', 'process'];

/** Python's YAML parser reads `yes` and `on` as true, and `no` and `off` as false. Ours reads them as strings. */
function mayDelegate({ entry, at }: InlineAgent, diagnostics: Diagnostics): boolean {
  const value = (isRecord(entry) ? entry.allow_delegation : undefined) ?? false;
  const word = typeof value === 'object' ? '' : `${value as string | number | boolean}`.trim();
  if (/^(true|yes|on|1)$/i.test(word)) return true;
  if (!/^(false|no|off|0)$/i.test(word)) {
    diagnostics.error([...at, 'allow_delegation'], 'allow_delegation must be true or false.');
  }
  return false;
}

/** Applies `process`. A hierarchical one in which no agent can delegate is an error, and never runs as sequential. */
function applyProcess(
  written: string | null | undefined,
  steps: WorkflowStep[],
  inlineAgents: readonly InlineAgent[],
  diagnostics: Diagnostics,
): WorkflowStep[] {
  const process = written?.trim().toLowerCase() ?? 'sequential';
  const managers = inlineAgents.filter((agent) => mayDelegate(agent, diagnostics));
  if (process === 'hierarchical') return withDelegation(steps, inlineAgents, managers, diagnostics);
  if (process !== 'sequential') {
    diagnostics.error(PROCESS, `the process "${process}" is unknown. Use "sequential" or "hierarchical".`);
  }
  for (const { agent, at } of managers) {
    const message = `allow_delegation is ignored: agent "${agent.id}" does its tasks itself. To let it delegate, set "process: hierarchical".`;
    diagnostics.warn([...at, 'allow_delegation'], message, 'key');
  }
  return steps;
}

function withDelegation(
  steps: readonly WorkflowStep[],
  inlineAgents: readonly InlineAgent[],
  managers: readonly InlineAgent[],
  diagnostics: Diagnostics,
): WorkflowStep[] {
  const ids = [...new Set(inlineAgents.map(({ agent }) => agent.id))];
  const managing = new Set<string | undefined>(managers.map(({ agent }) => agent.id));
  if (!steps.some(({ agent }) => managing.has(agent))) {
    const hint = 'List that agent under agent_providers with "allow_delegation: true", or use "sequential".';
    diagnostics.error(PROCESS, `a hierarchical process needs a task whose agent may delegate. ${hint}`);
  } else if (ids.length < 2) {
    const hint = 'Add the others under agent_providers, or use "sequential".';
    diagnostics.error(PROCESS, `a hierarchical process needs agents to delegate to, and "${ids[0]}" is alone. ${hint}`);
  }
  return steps.map((step) => {
    if (!managing.has(step.agent)) return step;
    return { ...step, tools: ['delegate'], delegates: ids.filter((id) => id !== step.agent) };
  });
}

const plannerStepSchema = z.looseObject({
  id: stepIdSchema.nullish(),
  depends_on: optionalIds,
  ...taskFields,
  skill_ids: optionalIds,
  mcp_provider_ids: optionalList,
  rationale: z.unknown().optional(),
});

const plannerFileSchema = z.looseObject({
  plan_summary: optionalText,
  skill_ids: optionalIds,
  mcp_provider_ids: optionalList,
  steps: stepListSchema(plannerStepSchema),
});

/** Imports agentic-orchestration's planner JSON. By default each step depends on the previous one. */
export function importPlannerJson(document: InputDocument, hasTopic: boolean): ImportedWorkflow {
  const plan = validateDocument(document, plannerFileSchema).value;
  const context = createImportContext(document);
  const { diagnostics, sourceMap } = context;
  const renamed = { skills: 'skill_ids', mcpProviders: 'mcp_provider_ids' };
  sourceMap.add(['defaults'], [], renamed);
  const idAt = (index: number): string => plan.steps[index]?.id ?? `step_${index + 1}`;
  warnOfUnknownKeys(plan, plannerFileSchema, [], diagnostics);
  const servers = new McpServerCollector(context);
  const mcpProviders = servers.defaultIds(plan.mcp_provider_ids, ['mcp_provider_ids']);

  const steps = plan.steps.map((step, index): WorkflowStep => {
    const at = ['steps', index];
    const agent = pickKeySpelling(step, AGENT_KEYS, at, diagnostics);
    warnOfUnknownKeys(step, plannerStepSchema, at, diagnostics);
    sourceMap.add(at, at, { agent, dependsOn: 'depends_on', expectedOutput: 'expected_output', ...renamed });
    const description = step.description.trim();
    const lacksTopic = hasTopic && !findPlaceholders(description).includes('topic');
    return {
      id: idAt(index),
      ...omitNullish({
        dependsOn: step.depends_on ?? (index > 0 ? [idAt(index - 1)] : undefined),
        agent: step[agent]?.trim() || undefined,
        description: lacksTopic ? `{topic}\n\n${description}` : description,
        expectedOutput: step.expected_output?.trim(),
        skills: step.skill_ids,
        mcpProviders: servers.ids(step.mcp_provider_ids, [...at, 'mcp_provider_ids']),
        // A step with several dependencies has no single previous output.
        dependencyOutputs: new Set(step.depends_on).size > 1 ? ('Whole' as const) : undefined,
      }),
    };
  });
  return {
    ...omitNullish({ summary: plan.plan_summary }),
    spec: {
      mcpProviders: servers.inline,
      defaults: { ...omitNullish({ skills: plan.skill_ids, mcpProviders }), dependencyOutputs: 'Previous' },
      steps,
    },
    warnings: diagnostics.finish(),
    locate: sourceMap.locate,
  };
}

/** Reads a document's MCP server lists, and collects the inline definitions in them. */
class McpServerCollector {
  readonly inline: McpProvider[] = [];
  readonly #context: ImportContext;

  constructor(context: ImportContext) {
    this.#context = context;
  }

  /** Returns the server ids in a step's list. */
  ids(items: readonly unknown[] | null | undefined, field: FieldPath): string[] | undefined {
    return items?.flatMap((item, index) => this.#readId(item, [...field, index]) ?? []);
  }

  /** Like `ids`, but for the defaults, where an empty list counts as absent. */
  defaultIds(items: readonly unknown[] | null | undefined, field: FieldPath): string[] | undefined {
    return items?.length ? this.ids(items, field) : undefined;
  }

  #readId(item: unknown, field: FieldPath): string | undefined {
    if (isRecord(item) && Object.keys(item).join() !== 'id') return this.#define(field);
    const { document, diagnostics } = this.#context;
    const at = isRecord(item) ? [...field, 'id'] : field;
    const { value } = selectField(document, at);
    const id = typeof value === 'number' ? document.plainScalarText(at) : value;
    if (typeof id === 'string' && id.trim() && !id.includes('://')) return id.trim();
    const hint = 'Give the id of an entry, or an entry with an id and one of stdio and streamable_http.';
    diagnostics.error(field, `${formatField(field)} names no MCP server. ${hint}`);
    return undefined;
  }

  #define(field: FieldPath): string | undefined {
    const { document, sourceMap, diagnostics } = this.#context;
    const exists = (file: string): boolean => {
      const message = `required_files is not checked in an inline entry, so ${file} is assumed to exist. Move the entry to a catalog.`;
      diagnostics.warn([...field, 'required_files'], message, 'key');
      return true;
    };
    const { entry, problems } = parseMcpEntry(selectField(document, field), { source: formatField(field), exists });
    diagnostics.add(problems);
    if (!entry) return undefined;
    const provider = toProvider(entry);
    const earlier = this.inline.find(({ id }) => id === entry.id);
    if (!earlier) sourceMap.add(['mcpProviders', this.inline.push(provider) - 1], field);
    else if (!isDeepStrictEqual(earlier, provider)) {
      diagnostics.error([...field, 'id'], `two different MCP servers have the id "${entry.id}". Rename one.`);
    }
    return entry.id;
  }
}

function toProvider(server: McpServer): McpProvider {
  const { id, description, capabilities, goodFor, plannerHint, keywords, gates, transport } = server;
  const nonEmpty = <T extends object>(items: T): T | undefined => (Object.keys(items).length > 0 ? items : undefined);
  const provider = {
    id,
    ...omitNullish({ description: description || undefined, capabilities, goodFor, plannerHint }),
    ...omitNullish({ keywords: nonEmpty(keywords) }),
    ...omitNullish({ requiredEnv: nonEmpty(gates.requiredEnv), requiredEnvAny: nonEmpty(gates.requiredEnvAny) }),
  };
  if (transport.kind === 'stdio') {
    const { command, args, env } = transport;
    return { ...provider, stdio: { command, ...omitNullish({ args: nonEmpty(args), env: nonEmpty(env) }) } };
  }
  const { url, headers } = transport;
  return { ...provider, streamableHttp: { url, ...omitNullish({ headers: nonEmpty(headers) }) } };
}
