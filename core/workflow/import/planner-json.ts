import { z } from 'zod';
import type { InputDocument } from '../../input/document.ts';
import { parseShape } from '../../input/shape.ts';
import { Findings } from '../findings.ts';
import { stepIdSchema, stepListSchema, taskSchema } from '../manifest.ts';
import type { WorkflowStep } from '../manifest.ts';
import { placeholdersIn } from '../placeholders.ts';
import { AGENT_KEYS, given, optionalIds, optionalList, optionalText } from './imported.ts';
import { spelling, warnOfOtherKeys } from './imported.ts';
import type { Imported } from './imported.ts';
import { Origins } from './origins.ts';
import { ServerLists } from './servers.ts';

const plannedSchema = z.looseObject({
  id: stepIdSchema.nullish(),
  depends_on: optionalIds,
  agent_provider_id: optionalText,
  provider_id: optionalText,
  description: taskSchema,
  expected_output: optionalText,
  skill_ids: optionalIds,
  mcp_provider_ids: optionalList,
  rationale: z.unknown().optional(),
});

const fileSchema = z.looseObject({
  plan_summary: optionalText,
  skill_ids: optionalIds,
  mcp_provider_ids: optionalList,
  steps: stepListSchema(plannedSchema),
});

/** Imports the plan that agentic-orchestration's planner writes. A step follows the one before it unless it says otherwise. */
export function importPlannerJson(document: InputDocument, hasTopic: boolean): Imported {
  const plan = parseShape(document, fileSchema).value;
  const findings = new Findings((field, part) => document.placeOf(field, part));
  const origins = new Origins(document).add(['defaults'], [], {
    skills: 'skill_ids',
    mcpProviders: 'mcp_provider_ids',
  });
  const idAt = (index: number): string => plan.steps[index]?.id ?? `step_${index + 1}`;
  warnOfOtherKeys(plan, fileSchema, [], findings);
  const servers = new ServerLists(document, origins, findings);
  const mcpProviders = servers.defaultIds(plan.mcp_provider_ids, ['mcp_provider_ids']);

  const steps = plan.steps.map((step, index): WorkflowStep => {
    const at = ['steps', index];
    const agent = spelling(step, AGENT_KEYS, at, findings);
    warnOfOtherKeys(step, plannedSchema, at, findings);
    origins.add(at, at, {
      agent,
      dependsOn: 'depends_on',
      expectedOutput: 'expected_output',
      skills: 'skill_ids',
      mcpProviders: 'mcp_provider_ids',
    });
    const description = step.description.trim();
    const lacksTopic = hasTopic && !placeholdersIn(description).includes('topic');
    return {
      id: idAt(index),
      ...given({
        dependsOn: step.depends_on ?? (index > 0 ? [idAt(index - 1)] : undefined),
        agent: step[agent]?.trim() || undefined,
        description: lacksTopic ? `{topic}\n\n${description}` : description,
        expectedOutput: step.expected_output?.trim(),
        skills: step.skill_ids,
        mcpProviders: servers.ids(step.mcp_provider_ids, [...at, 'mcp_provider_ids']),
        // Where branches meet, no one output is the previous one.
        dependencyOutputs: new Set(step.depends_on).size > 1 ? ('Whole' as const) : undefined,
      }),
    };
  });
  return {
    ...given({ summary: plan.plan_summary }),
    spec: {
      mcpProviders: servers.inline,
      defaults: { ...given({ skills: plan.skill_ids, mcpProviders }), dependencyOutputs: 'Previous' },
      steps,
    },
    warnings: findings.settle(),
    placeOf: origins.placeOf,
  };
}
