import { z } from 'zod';
import type { FieldPath } from '../../input/document.ts';
import { truncate } from '../../input/text.ts';
import type { Findings } from '../findings.ts';
import { stepIdSchema } from '../manifest.ts';
import type { StepFields } from '../manifest.ts';
import { workspacePathSchema } from '../paths.ts';
import type { Complexity } from '../step.ts';
import { given, optionalText, spelling } from './imported.ts';
import type { Ordered } from './task-order.ts';

/** A list, or its one item alone, which may be a task's number. */
const optionalTexts = z
  .preprocess((value) => (Number.isSafeInteger(value) ? [String(value)] : [value ?? []].flat()), z.array(z.string()))
  .optional();

export const planTaskSchema = z.looseObject({
  id: stepIdSchema.nullish(),
  agent: optionalText,
  owner: optionalText,
  title: optionalText,
  description: optionalText,
  file: optionalTexts,
  notes: optionalTexts,
  priority: z.unknown().optional(),
  dependencies: optionalTexts,
  deps: optionalTexts,
  depends: optionalTexts,
  depends_on: optionalTexts,
  acceptance_criteria: optionalTexts,
  acceptance: optionalTexts,
  estimated_complexity: optionalText,
  scope: optionalTexts,
});

export type PlanTask = z.infer<typeof planTaskSchema>;

/** A task of an oh-my-agent plan as a step, but for its place in the graph. */
export interface ReadTask extends Ordered {
  fields: StepFields;
  /** The task's key for each of the step's fields that it spells otherwise. */
  keys: Record<string, string>;
}

const DEPENDENCY_KEYS = ['dependencies', 'deps', 'depends', 'depends_on'] as const;
const ACCEPTANCE_KEYS = ['acceptance_criteria', 'acceptance'] as const;

const COMPLEXITIES = new Map<string, Complexity>([
  ['low', 'simple'],
  ['medium', 'medium'],
  ['high', 'complex'],
  ['very-high', 'complex'],
]);

const filled = (texts: readonly (string | null | undefined)[] = []): string[] =>
  texts.flatMap((text) => text?.trim() || []);

/** `context` says what the task is a part of. An agent sees nothing else of the plan. */
export function readTask(
  task: PlanTask,
  { id, at, context }: { id: string; at: FieldPath; context: string[] },
  findings: Findings,
): ReadTask {
  const agentKey = spelling(task, ['agent', 'owner'], at, findings);
  // A model must not do a person's task for the sake of a capital or a full stop.
  const agent = task[agentKey]?.normalize('NFKC').trim().toLowerCase().replace(/\.$/, '');
  const acceptance = ACCEPTANCE_KEYS.flatMap((key) => filled(task[key]));
  const text = textOf(task, acceptance);
  if (!text) findings.error(at, `the task "${id}" does not say what to do. Give it a title or a description.`);
  const fields: StepFields =
    agent === 'human'
      ? { approval: [text, ...acceptance.map((line) => `- ${line}`)].join('\n') }
      : given({
          description: [text, ...context].join('\n\n'),
          skills: agent ? [agent.startsWith('oma-') ? agent : `oma-${agent}`] : undefined,
          acceptance: acceptance.length > 0 ? acceptance : undefined,
          scope: scopeOf(task, at, findings),
          complexity: complexityOf(task, at, findings),
        });
  return {
    id,
    at,
    fields,
    // No id has a comma.
    dependencies: DEPENDENCY_KEYS.flatMap((key) => filled(task[key]?.flatMap((ids) => ids.split(',')))),
    tier: tierOf(task),
    keys: {
      skills: agentKey,
      dependsOn: DEPENDENCY_KEYS.find((key) => task[key]?.length) ?? 'dependencies',
      acceptance: ACCEPTANCE_KEYS.find((key) => task[key]?.length) ?? 'acceptance',
    },
  };
}

function textOf({ title, description, file, notes }: PlanTask, acceptance: readonly string[]): string {
  const listed = (heading: string, items: string[]): string =>
    items.length > 0 ? [heading, ...items.map((item) => `- ${item}`)].join('\n') : '';
  const said = filled([title, description, listed('Files to work on:', filled(file))]);
  if (said.length === 0 && acceptance.length === 0) return '';
  const task = said.length > 0 ? said : ['Meet the acceptance criteria.'];
  return filled([...task, listed('Notes:', filled(notes))]).join('\n\n');
}

function tierOf({ priority }: PlanTask): number | undefined {
  const tier = typeof priority === 'string' && /^\s*\d+\s*$/.test(priority) ? Number(priority) : priority;
  return typeof tier === 'number' && Number.isInteger(tier) ? tier : undefined;
}

/** The plan's template starts each task with an empty scope, which sets no limit. In a Workflow it would be read-only. */
function scopeOf({ scope = [] }: PlanTask, at: FieldPath, findings: Findings): string[] | undefined {
  const paths = scope.map((path) => path.trim().replace(/\/\*\*(\/\*)?$|\/\*$/, ''));
  for (const [index, path] of paths.entries()) {
    const [fault] = workspacePathSchema.safeParse(path).error?.issues ?? [];
    if (fault)
      findings.error([...at, 'scope', index], `the scope "${truncate(path, 130)}" is not valid: ${fault.message}.`);
  }
  return paths.length > 0 ? paths : undefined;
}

function complexityOf(task: PlanTask, at: FieldPath, findings: Findings): Complexity | undefined {
  const written = task.estimated_complexity?.trim();
  if (!written) return undefined;
  const complexity = COMPLEXITIES.get(written.toLowerCase().replace(/[\s_]/, '-'));
  if (!complexity) {
    const message = `the complexity "${truncate(written, 130)}" is unknown, so it is estimated from the task.`;
    findings.warn([...at, 'estimated_complexity'], `${message} Give one of ${[...COMPLEXITIES.keys()].join(', ')}.`);
  }
  return complexity;
}
