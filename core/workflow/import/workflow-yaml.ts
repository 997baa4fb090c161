import { z } from 'zod';
import { isFields } from '../../input/fields.ts';
import type { Agent } from '../../catalog/agent.ts';
import { readProviderEntry } from '../../catalog/provider-entry.ts';
import type { InputDocument } from '../../input/document.ts';
import { parseShape } from '../../input/shape.ts';
import { Findings } from '../findings.ts';
import { stepIdSchema, stepListSchema, taskSchema } from '../manifest.ts';
import type { WorkflowStep } from '../manifest.ts';
import { underProcess } from './delegation.ts';
import type { Member } from './delegation.ts';
import { AGENT_KEYS, given, optionalIds, optionalList, optionalText } from './imported.ts';
import { spelling, warnOfOtherKeys } from './imported.ts';
import type { Imported } from './imported.ts';
import { Origins } from './origins.ts';
import { ServerLists } from './servers.ts';

const taskEntrySchema = z.looseObject({
  id: stepIdSchema,
  agent_provider_id: optionalText,
  provider_id: optionalText,
  description: taskSchema,
  expected_output: optionalText,
  skills: optionalIds,
  mcp_providers: optionalList,
});

const bodySchema = z.looseObject({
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

const fileSchema = z.looseObject({ meta: z.unknown().optional(), workflow: bodySchema });

type Body = z.infer<typeof bodySchema>;

interface Listed {
  task: Body['tasks'][number];
  /** Its position in `tasks`. */
  index: number;
}

/** Imports agentic-orchestration's workflow YAML: a chain in which each task is shown the output before it. */
export function importWorkflowYaml(document: InputDocument): Imported {
  const file = parseShape(document, fileSchema).value;
  const { workflow } = file;
  const findings = new Findings((field, part) => document.placeOf(field, part));
  const origins = new Origins(document)
    .add(['inputs'], ['workflow'])
    .add(['defaults'], ['workflow'], { mcpProviders: 'mcp_providers' });
  warnOfOtherKeys(file, fileSchema, [], findings);
  warnOfOtherKeys(workflow, bodySchema, ['workflow'], findings);
  const servers = new ServerLists(document, origins, findings);
  const mcpProviders = servers.defaultIds(workflow.mcp_providers, ['workflow', 'mcp_providers']);
  const members = importAgents(document, workflow, origins, findings);
  const tasks = importTasks(sequenceOf(workflow, findings), servers, origins, findings);
  const steps = underProcess(workflow.process, tasks, members, findings);
  const summary = isFields(file.meta) ? (file.meta.summary ?? file.meta.description) : undefined;
  return {
    ...given({ name: workflow.name, summary: typeof summary === 'string' ? summary : undefined }),
    spec: {
      inputs: given({ topic: workflow.topic }),
      agents: members.map(({ agent }) => agent),
      mcpProviders: servers.inline,
      defaults: { ...given({ skills: workflow.skills, mcpProviders }), dependencyOutputs: 'Previous' },
      steps,
    },
    warnings: findings.settle(),
    placeOf: origins.placeOf,
  };
}

function importAgents(
  document: InputDocument,
  workflow: Body,
  origins: Origins,
  findings: Findings,
): (Member & { agent: Agent })[] {
  const key = spelling(workflow, ['agent_providers', 'providers'], ['workflow'], findings);
  origins.add(['agents'], ['workflow', key]);
  return (workflow[key] ?? []).flatMap((entry, index) => {
    const field = ['workflow', key, index];
    const { agent, problems } = readProviderEntry(document, field);
    if (!agent) {
      findings.add(problems.map((problem) => ({ ...problem, severity: 'error' })));
      return [];
    }
    findings.add(problems);
    const { warnings = [], ...fields } = agent;
    for (const warning of warnings) findings.warn(field, warning);
    return [{ id: agent.id, agent: fields, entry, at: field }];
  });
}

/** The tasks that run, in their order. */
function sequenceOf({ tasks, task_sequence: sequence }: Body, findings: Findings): Listed[] {
  const byId = new Map<string, Listed>();
  for (const [index, task] of tasks.entries()) {
    if (!byId.has(task.id)) byId.set(task.id, { task, index });
    else findings.error(['workflow', 'tasks', index, 'id'], `two tasks have the id "${task.id}". Rename one.`);
  }
  if (!sequence) return [...byId.values()];

  const running = new Set<Listed>();
  for (const [position, id] of sequence.entries()) {
    const field = ['workflow', 'task_sequence', position];
    const listed = byId.get(id);
    if (!listed) {
      const mend = findings.suggest(id, byId.keys()) || ' Add the task, or remove it here.';
      findings.error(field, `task_sequence names the task "${id}", which tasks lacks.${mend}`);
    } else if (running.has(listed)) {
      findings.error(field, `task_sequence names the task "${id}" twice. To repeat it, copy it under another id.`);
    } else running.add(listed);
  }
  for (const { task, index } of [...byId.values()].filter((listed) => !running.has(listed))) {
    findings.warn(['workflow', 'tasks', index], `the task "${task.id}" is not in task_sequence, so it does not run.`);
  }
  return [...running];
}

function importTasks(sequence: Listed[], servers: ServerLists, origins: Origins, findings: Findings): WorkflowStep[] {
  return sequence.map(({ task, index }, position) => {
    const at = ['workflow', 'tasks', index];
    const agentKey = spelling(task, AGENT_KEYS, at, findings);
    const previous = sequence[position - 1];
    warnOfOtherKeys(task, taskEntrySchema, at, findings);
    origins.add(['steps', position], at, {
      agent: agentKey,
      expectedOutput: 'expected_output',
      mcpProviders: 'mcp_providers',
    });
    return {
      id: task.id,
      ...given({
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
