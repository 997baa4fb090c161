import { z } from 'zod';
import type { FieldPath, InputDocument } from '../../input/document.ts';
import { didYouMean } from '../../input/problem.ts';
import { parseShape } from '../../input/shape.ts';
import { count, truncate } from '../../input/text.ts';
import { limits } from '../../limits.ts';
import { Findings } from '../findings.ts';
import { given, optionalText } from './imported.ts';
import type { Imported } from './imported.ts';
import { Origins } from './origins.ts';
import { planTaskSchema, readTask } from './plan-task.ts';
import type { PlanTask } from './plan-task.ts';
import { orderTasks } from './task-order.ts';

const tasksSchema = z.array(planTaskSchema).nullish();
const label = z.unknown().optional();

const phaseSchema = z.looseObject({ id: label, title: optionalText, name: optionalText, tasks: tasksSchema });

const fileSchema = z.looseObject({
  id: optionalText,
  title: optionalText,
  project_name: optionalText,
  description: optionalText,
  status: label,
  session_id: label,
  created: label,
  createdAt: label,
  tasks: tasksSchema,
  phases: z.array(phaseSchema).nullish(),
});

type PlanFile = z.infer<typeof fileSchema>;

interface Listed {
  task: PlanTask;
  at: FieldPath;
  phase?: string;
}

/** Every task's prompt repeats the titles above it. */
const TITLE_CHARS = 300;

/** Imports an oh-my-agent plan. It names no model, so its steps have no agent. */
export function importPlanJson(document: InputDocument): Imported {
  const plan = parseShape(document, fileSchema).value;
  const findings = new Findings((field, part) => document.placeOf(field, part));
  const title = plan.title?.trim() || plan.project_name?.trim();
  const listed = tasksIn(plan, findings);
  warnOfUnread(plan, listed, findings);

  const tasks = listed.map(({ task, at, phase }, index) => {
    const context = Object.entries({ plan: title, phase }).flatMap(([part, name]) =>
      name ? `This task is part of the ${part}: ${truncate(name, TITLE_CHARS)}` : [],
    );
    return readTask(task, { id: task.id ?? `task_${index + 1}`, at, context }, findings);
  });
  const order = orderTasks(tasks, findings);
  const origins = new Origins(document);
  const steps = tasks.map(({ id, at, fields, keys }, index) => {
    const dependsOn = order[index] ?? [];
    origins.add(['steps', index], at, keys);
    return { id, ...(dependsOn.length > 0 && { dependsOn }), ...fields };
  });
  return {
    ...given({ name: plan.id?.trim() || title, summary: plan.description?.trim() || title }),
    spec: { defaults: { missingSkills: 'Warn' }, steps },
    warnings: findings.settle(),
    placeOf: origins.placeOf,
  };
}

/** In the order of the file, which `all prior` goes by. */
function tasksIn(plan: PlanFile, findings: Findings): Listed[] {
  const own = (plan.tasks ?? []).map((task, index) => ({ task, at: ['tasks', index] }));
  const phased = (plan.phases ?? []).flatMap(({ tasks, title, name }, phase) =>
    (tasks ?? []).map((task, index) => ({
      task,
      at: ['phases', phase, 'tasks', index],
      phase: title?.trim() || name?.trim(),
    })),
  );
  const listed = [...own, ...phased];
  const at = [plan.phases ? 'phases' : 'tasks'];
  if (listed.length === 0) findings.error(at, 'the plan has no task. Add one under "tasks".');
  if (listed.length > limits.steps) {
    findings.error(at, `the plan is over the limit of ${count(limits.steps, 'step')} a run. Split it.`);
  }
  findings.settle();
  return listed;
}

/** Plans hold much that is meant for people, so each key is reported once, where it first stands. */
function warnOfUnread(plan: PlanFile, listed: readonly Listed[], findings: Findings): void {
  const warn = (owner: string, schema: z.ZodObject, parts: { fields: object; at: FieldPath }[]): void => {
    const known = Object.keys(schema.shape);
    const unread = new Map<string, FieldPath>();
    for (const { fields, at } of parts) {
      for (const key of Object.keys(fields)) if (!known.includes(key) && !unread.has(key)) unread.set(key, at);
    }
    for (const [key, at] of unread) {
      const mend = didYouMean(key, known) || " Put what an agent must know in its task's description.";
      findings.warn([...at, key], `the key "${key}" of ${owner} is ignored.${mend}`, 'key');
    }
  };
  const phases = (plan.phases ?? []).map((fields, index) => ({ fields, at: ['phases', index] }));
  const tasks = listed.map(({ task, at }) => ({ fields: task, at }));
  warn('the plan', fileSchema, [{ fields: plan, at: [] }]);
  warn('a phase', phaseSchema, phases);
  warn('a task', planTaskSchema, tasks);
}
