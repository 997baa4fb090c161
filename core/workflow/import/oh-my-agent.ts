import { z } from 'zod';
import { workspacePathSchema } from '../../api/field-schemas.ts';
import { stepIdSchema, type StepFields } from '../../api/manifest.ts';
import type { Complexity } from '../../api/step.ts';
import { formatBytes, limits } from '../../limits.ts';
import type { Diagnostics, FieldPath } from '../../parse/diagnostics.ts';
import type { InputDocument } from '../../parse/document.ts';
import { validateDocument } from '../../parse/validate.ts';
import { didYouMean, formatCount, truncate } from '../../text.ts';
import { createImportContext, omitNullish, optionalText, pickKeySpelling, type ImportedWorkflow } from './imported.ts';

/** Accepts a list or a single item, which may be a task number. */
const optionalTexts = z
  .preprocess((value) => (Number.isSafeInteger(value) ? [String(value)] : [value ?? []].flat()), z.array(z.string()))
  .optional();

const planTaskSchema = z.looseObject({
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

type PlanTask = z.infer<typeof planTaskSchema>;
type NamedTask = PlanTask & { id: string };

const tasksSchema = z.array(planTaskSchema).nullish();
const label = z.unknown().optional();

const phaseSchema = z.looseObject({ id: label, title: optionalText, name: optionalText, tasks: tasksSchema });

const planFileSchema = z.looseObject({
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

type PlanFile = z.infer<typeof planFileSchema>;

type ListedTask = { task: PlanTask; at: FieldPath; phase?: string };

/** Titles are truncated because every task's prompt repeats them. */
const MAX_TITLE_CHARS = 300;

/** Imports an oh-my-agent plan. It names no model, so its steps have no agent. */
export function importPlanJson(document: InputDocument): ImportedWorkflow {
  const plan = validateDocument(document, planFileSchema).value;
  const { diagnostics, sourceMap } = createImportContext(document);
  const title = plan.title?.trim() || plan.project_name?.trim();
  const listed = listTasks(plan, diagnostics);
  warnOfIgnoredKeys(plan, listed, diagnostics);

  const tasks = listed.map(({ task, at, phase }, index) => {
    const context = Object.entries({ plan: title, phase }).flatMap(([part, name]) =>
      name ? `This task is part of the ${part}: ${truncate(name, MAX_TITLE_CHARS)}` : [],
    );
    return importTask({ ...task, id: task.id ?? `task_${index + 1}` }, at, context, diagnostics);
  });
  const order = orderTasks(tasks, diagnostics);

  const steps = tasks.map(({ id, at, fields, keys }, index) => {
    const dependsOn = order[index] ?? [];
    sourceMap.add(['steps', index], at, keys);
    return { id, ...(dependsOn.length > 0 && { dependsOn }), ...fields };
  });
  return {
    ...omitNullish({ name: plan.id?.trim() || title, summary: plan.description?.trim() || title }),
    spec: { defaults: { missingSkills: 'Warn' }, steps },
    warnings: diagnostics.finish(),
    locate: sourceMap.locate,
  };
}

/** Lists the tasks in file order, which `all prior` depends on. */
function listTasks(plan: PlanFile, diagnostics: Diagnostics): ListedTask[] {
  const own = (plan.tasks ?? []).map((task, index) => ({ task, at: ['tasks', index] }));
  const phased = (plan.phases ?? []).flatMap(({ tasks, title, name }, number) => {
    const phase = title?.trim() || name?.trim();
    return (tasks ?? []).map((task, index) => ({ task, at: ['phases', number, 'tasks', index], phase }));
  });
  const listed = [...own, ...phased];
  const at = [plan.phases ? 'phases' : 'tasks'];
  if (listed.length === 0) diagnostics.error(at, 'the plan has no task. Add one under "tasks".');
  if (listed.length > limits.steps) {
    diagnostics.error(at, `the plan is over the limit of ${formatCount(limits.steps, 'step')} a run. Split it.`);
  }
  diagnostics.finish();
  return listed;
}

/** Plans contain many keys meant for human readers, so each is reported only at its first occurrence. */
function warnOfIgnoredKeys(plan: PlanFile, listed: readonly ListedTask[], diagnostics: Diagnostics): void {
  const warn = (owner: string, schema: z.ZodObject, parts: { fields: object; at: FieldPath }[]): void => {
    const known = Object.keys(schema.shape);
    const ignored = new Map<string, FieldPath>();
    for (const { fields, at } of parts) {
      for (const key of Object.keys(fields)) if (!known.includes(key) && !ignored.has(key)) ignored.set(key, at);
    }
    for (const [key, at] of ignored) {
      const hint = didYouMean(key, known) || " Put what an agent must know in its task's description.";
      diagnostics.warn([...at, key], `the key "${key}" of ${owner} is ignored.${hint}`, 'key');
    }
  };
  const phases = (plan.phases ?? []).map((fields, index) => ({ fields, at: ['phases', index] }));
  const tasks = listed.map(({ task, at }) => ({ fields: task, at }));
  warn('the plan', planFileSchema, [{ fields: plan, at: [] }]);
  warn('a phase', phaseSchema, phases);
  warn('a task', planTaskSchema, tasks);
}

/** The fields that decide when an oh-my-agent task starts. */
interface TaskOrdering {
  id: string;
  /** Unresolved, so it may include `all prior`. */
  dependencies: string[];
  tier?: number;
  at: FieldPath;
}

/** An oh-my-agent task converted to step fields. Its dependencies are not yet resolved. */
interface ImportedTask extends TaskOrdering {
  fields: StepFields;
  /** For each step field that the task spells differently, the task's key. */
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

const nonBlank = (texts: readonly (string | null | undefined)[] = []): string[] =>
  texts.flatMap((text) => text?.trim() || []);

/** `context` names the plan and phase of the task. The agent sees nothing else of the plan. */
function importTask(task: NamedTask, at: FieldPath, context: string[], diagnostics: Diagnostics): ImportedTask {
  const { id } = task;
  const agentKey = pickKeySpelling(task, ['agent', 'owner'], at, diagnostics);
  // Normalised so that "Human" or "human." never sends a person's task to a model.
  const agent = task[agentKey]?.normalize('NFKC').trim().toLowerCase().replace(/\.$/, '');
  const acceptance = ACCEPTANCE_KEYS.flatMap((key) => nonBlank(task[key]));
  const text = buildTaskText(task, acceptance);
  if (!text) diagnostics.error(at, `the task "${id}" does not say what to do. Give it a title or a description.`);
  const fields: StepFields =
    agent === 'human'
      ? { approval: [text, ...acceptance.map((line) => `- ${line}`)].join('\n') }
      : omitNullish({
          description: [text, ...context].join('\n\n'),
          skills: agent ? [agent.startsWith('oma-') ? agent : `oma-${agent}`] : undefined,
          acceptance: acceptance.length > 0 ? acceptance : undefined,
          scope: parseScope(task, at, diagnostics),
          complexity: parseComplexity(task, at, diagnostics),
        });
  return {
    id,
    at,
    fields,
    // Ids never contain commas.
    dependencies: DEPENDENCY_KEYS.flatMap((key) => nonBlank(task[key]?.flatMap((ids) => ids.split(',')))),
    tier: parseTier(task),
    keys: {
      skills: agentKey,
      dependsOn: DEPENDENCY_KEYS.find((key) => task[key]?.length) ?? 'dependencies',
      acceptance: ACCEPTANCE_KEYS.find((key) => task[key]?.length) ?? 'acceptance',
    },
  };
}

function buildTaskText({ title, description, file, notes }: PlanTask, acceptance: readonly string[]): string {
  const formatList = (heading: string, items: string[]): string =>
    items.length > 0 ? [heading, ...items.map((item) => `- ${item}`)].join('\n') : '';
  const parts = nonBlank([title, description, formatList('Files to work on:', nonBlank(file))]);
  if (parts.length === 0 && acceptance.length === 0) return '';
  const task = parts.length > 0 ? parts : ['Meet the acceptance criteria.'];
  return nonBlank([...task, formatList('Notes:', nonBlank(notes))]).join('\n\n');
}

function parseTier({ priority }: PlanTask): number | undefined {
  const tier = typeof priority === 'string' && /^\s*\d+\s*$/.test(priority) ? Number(priority) : priority;
  return typeof tier === 'number' && Number.isInteger(tier) ? tier : undefined;
}

/** An empty scope means no limit in oh-my-agent, whose template has one, but read-only in a Workflow. */
function parseScope({ scope = [] }: PlanTask, at: FieldPath, diagnostics: Diagnostics): string[] | undefined {
  const paths = scope.map((path) => path.trim().replace(/\/\*\*(\/\*)?$|\/\*$/, ''));
  for (const [index, path] of paths.entries()) {
    const [issue] = workspacePathSchema.safeParse(path).error?.issues ?? [];
    const scopeField = [...at, 'scope', index];
    if (issue) diagnostics.error(scopeField, `the scope "${truncate(path, 130)}" is not valid: ${issue.message}.`);
  }
  return paths.length > 0 ? paths : undefined;
}

function parseComplexity(task: PlanTask, at: FieldPath, diagnostics: Diagnostics): Complexity | undefined {
  const written = task.estimated_complexity?.trim();
  if (!written) return undefined;
  const complexity = COMPLEXITIES.get(written.toLowerCase().replace(/[\s_]/, '-'));
  if (!complexity) {
    const message = `the complexity "${truncate(written, 130)}" is unknown, so it is estimated from the task.`;
    diagnostics.warn([...at, 'estimated_complexity'], `${message} Give one of ${[...COMPLEXITIES.keys()].join(', ')}.`);
  }
  return complexity;
}

const ALL_PRIOR = /^all[\s_-]+prior$/i;

/**
 * Returns each task's dependencies: its explicit ones, then all tasks of the next lower tier. Unknown ids and cycles
 * are left for the graph checks. Throws an `InputError` if the result exceeds the size limit.
 */
function orderTasks(tasks: readonly TaskOrdering[], diagnostics: Diagnostics): string[][] {
  let bytes = 0;
  // `all prior` and tiers expand quadratically, so the size limit is enforced during expansion.
  const checkSize = (ids: string[], { id, at }: TaskOrdering): string[] => {
    bytes += ids.reduce((sum, each) => sum + each.length + 1, 0);
    if (bytes <= limits.workflowBytes) return ids;
    const limit = formatBytes(limits.workflowBytes);
    const message = `at the task "${id}", the dependencies implied by tiers and "all prior" exceed the limit of ${limit} a workflow.`;
    diagnostics.error(at, `${message} Name each task's own dependencies, or split the plan.`);
    diagnostics.finish();
    return [];
  };
  const expanded = tasks.map((task, index) => {
    const named = task.dependencies.filter((id) => !ALL_PRIOR.test(id));
    const prior = named.length < task.dependencies.length ? tasks.slice(0, index).map(({ id }) => id) : [];
    return { ...task, dependencies: checkSize([...named, ...prior], task) };
  });
  const tiers = groupIntoTiers(expanded, diagnostics);
  const below = new Map(tiers.flatMap((tier, index) => tier.map((id) => [id, tiers[index - 1] ?? []] as const)));
  return expanded.map((task) => [...new Set([...task.dependencies, ...checkSize(below.get(task.id) ?? [], task)])]);
}

/** Returns the task ids of each tier, lowest first. A task that depends on a higher tier is moved into that tier. */
function groupIntoTiers(tasks: readonly TaskOrdering[], diagnostics: Diagnostics): string[][] {
  const dependants = new Map(tasks.map(({ id }): [string, TaskOrdering[]] => [id, []]));
  for (const task of tasks) for (const id of task.dependencies) dependants.get(id)?.push(task);
  const tiered = tasks.flatMap(({ tier, ...task }) => (tier === undefined ? [] : [{ ...task, tier }]));

  const unordered = tasks.filter(({ tier, dependencies }) => tier === undefined && dependencies.length === 0);
  for (const { id, at } of tiered.length > 0 ? unordered : []) {
    const message = `the task "${id}" has no whole number for a priority, as others have, so it starts at once and no tier waits for it.`;
    diagnostics.warn([...at, 'priority'], `${message} Give it one, to put it in a tier.`);
  }
  const reached = new Map<string, number>();
  for (const highest of tiered.toSorted((a, b) => b.tier - a.tier)) {
    const pending: TaskOrdering[] = [highest];
    for (const { id, tier, at } of pending) {
      if (reached.has(id)) continue;
      reached.set(id, highest.tier);
      for (const dependant of dependants.get(id) ?? []) pending.push(dependant);
      if (tier === undefined || tier === highest.tier) continue;
      const message = `the task "${id}" has priority ${tier} but waits for "${highest.id}", which has ${highest.tier}, so it runs in tier ${highest.tier}.`;
      diagnostics.warn([...at, 'priority'], `${message} Change the priority or the dependency.`);
    }
  }
  const numbers = [...new Set(tiered.map(({ id }) => reached.get(id) ?? 0))].sort((a, b) => a - b);
  const members = new Map(numbers.map((tier): [number, string[]] => [tier, []]));
  for (const { id } of tiered) members.get(reached.get(id) ?? 0)?.push(id);
  return [...members.values()];
}
