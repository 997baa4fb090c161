// A step of a rerun is reused if its key equals that of its past result. Keys are not stored: both are computed from
// the two runs' logs and catalogs, as lists of labelled parts, so that a miss can say what changed.
//
// A new field of a step is part of the key unless it is added to one of the lists below. A field that stored runs lack
// must stay absent while it has its default value, or no stored result would match.
import { isDeepStrictEqual } from 'node:util';
import type { KeyPartKind } from '../../core/api/reasons.ts';
import { getKindInfo, getOutputChecks, hasOutputSchema, isAgentTask } from '../../core/api/step-kinds.ts';
import { CHECKOUT_STEP, findCallableAgents, type Step, type StepSpec, type StepWork } from '../../core/api/step.ts';
import type { Catalog, CatalogAgent, Skill } from '../../core/catalog/catalog.ts';
import { listSkillFiles, listSkillResources, type SkillFile } from '../../core/catalog/skill-files.ts';
import { findPlaceholders } from '../../core/parse/placeholders.ts';
import { resolveAgentTask } from '../../core/prompt/input.ts';
import { selectResources } from '../../core/prompt/resources.ts';
import { buildSituation } from '../../core/prompt/rules.ts';
import type { ReuseDifference } from '../../core/run/events.ts';
import { getPayloadStart, type Payload } from '../../core/run/payload.ts';
import { findAncestors, getInputSteps, needsFiles, type Run, type StepState } from '../../core/run/run.ts';

type ToolContainer = NonNullable<Step['toolContainer']>;

/** A run and its pinned catalog. */
export interface RunWithCatalog {
  run: Run;
  catalog: Catalog;
}

/** A step, or a fan item that has not been created yet. */
export type KeySubject = Pick<StepState, 'step' | 'item' | 'replies'>;

/** One input that a step's result depends on. `label` is unique within a step's key. */
export interface KeyPart {
  kind: KeyPartKind;
  label: string;
  name?: string;
  /** A string is compared as a whole. For an object, the difference names the fields that changed. */
  value: string | Record<string, unknown>;
}

/** The other fields of a step are part of its key. Those of its `work` are listed by kind, in `stepKinds`. */
const EXCLUDED_STEP_FIELDS: (keyof Step)[] = [
  // These decide whether, when and how often the step runs, and not what it produces.
  'wave',
  'retries',
  'timeoutMs',
  'startTimeoutMs',
  'stallTimeoutMs',
  'when',
  'forEach',
  'maxFailedItems',
  'onFailure',
  // These enter the key by other means.
  'spec',
  'work',
  'dependsOn',
  'toolContainer',
  'profile',
];

const EXCLUDED_SPEC_FIELDS: (keyof StepSpec)[] = [
  // An item's id changes with its position, and the catalog's digest with any entry of the catalog.
  'id',
  'catalog',
  // These have key parts of their own, which compare the content behind the ids.
  'skills',
  'skillsOnDemand',
  'mcpProviders',
  'reviewer',
];

/** `modelShell` and `onlyHttpServers` are computed from fields that are in the key. */
const EXCLUDED_CONTAINER_FIELDS: (keyof ToolContainer)[] = ['resources', 'modelShell', 'onlyHttpServers'];

/**
 * Lists everything that a step's result can depend on, except a planner's offer and what `checkExternalServices`
 * covers. `past` is the result being considered for reuse, and shows which inputs were never used.
 */
export function buildCacheKey(subject: KeySubject, side: RunWithCatalog, past: StepState): KeyPart[] {
  const { step } = subject;
  const agents = findInvolvedAgents(step, side, past);
  return [
    taskPart(subject),
    toolsPart(step),
    ...inputParts(step, agents, side),
    ...agents.map(agentPart),
    ...skillParts(subject, side, past),
    ...mcpServerParts(step, side),
    ...upstreamParts(subject, side.run),
  ];
}

/** Holds every field of the step and of its work that is not excluded. An item has the fields of its fan. */
function taskPart({ step, item }: KeySubject): KeyPart {
  const work = omit(step.work, getKindInfo(step).keyExcludes);
  const value = mergeFields(work, omit(item?.of.step ?? step, EXCLUDED_STEP_FIELDS));
  return { kind: 'Task', label: 'its task', value };
}

/** Holds every field of the step's spec and of its tool container that is not excluded. */
function toolsPart({ spec, toolContainer, profile }: Step): KeyPart {
  const container = omit(toolContainer ?? { secrets: [] }, EXCLUDED_CONTAINER_FIELDS);
  const value = mergeFields(omit(spec, EXCLUDED_SPEC_FIELDS), container, { profile });
  return { kind: 'Tools', label: 'its configuration', value };
}

function omit(fields: object, excluded: readonly string[]): object {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => !excluded.includes(name)));
}

/** Unlike a spread, this keeps both values if two objects have a field of the same name. */
function mergeFields(...objects: object[]): Record<string, unknown> {
  const merged: Record<string, unknown> = {};
  for (const [name, value] of objects.flatMap(Object.entries)) {
    if (value !== undefined) merged[name] = Object.hasOwn(merged, name) ? [merged[name], value] : value;
  }
  return merged;
}

/** Lists the agents that affected the result. A reviewer is only called for a suspect result. */
export function findInvolvedAgents(step: Step, { catalog }: RunWithCatalog, past: StepState): CatalogAgent[] {
  const wasSuspect = past.problem !== undefined || ((past.reused ?? past).turns > 0 && !answeredAtOnce(past));
  const spec = { ...step.spec, reviewer: wasSuspect ? step.spec.reviewer : undefined };
  return [...findCallableAgents([{ ...step, spec }], catalog)].flatMap((id) => catalog.agents.get(id) ?? []);
}

function agentPart({ id, ...agent }: CatalogAgent): KeyPart {
  const noEffect = { price: undefined, rateLimit: undefined, plannerHint: undefined, warnings: undefined };
  return { kind: 'Agent', name: id, label: `agent "${id}"`, value: { ...agent, ...noEffect } };
}

/** A command gets every input as an environment variable. A model sees only the inputs that its texts name. */
function inputParts(step: Step, agents: readonly CatalogAgent[], { run }: RunWithCatalog): KeyPart[] {
  const personas = agents.flatMap(({ role = '', goal = '', backstory = '' }) => [role, goal, backstory]);
  const named = new Set([...getTemplatedTexts(step.work), ...personas].flatMap(findPlaceholders));
  return Object.entries(run.started?.inputs ?? {})
    .filter(([name]) => named.has(name) || runsCommands(step))
    .map(([name, value]) => ({ kind: 'Input', name, label: `input "${name}"`, value }));
}

function getTemplatedTexts(work: StepWork): string[] {
  switch (work.kind) {
    case 'agent':
      return [work.description, work.expectedOutput ?? '', ...work.acceptance];
    case 'plan':
      return [work.goal];
    case 'script':
    case 'approval':
    case 'checkout':
    case 'patch':
      return [];
  }
}

/** Whether the step runs commands, which can read variables, Secrets and files that no key describes. */
export function runsCommands(step: Step): boolean {
  const { spec, toolContainer } = step;
  if (!toolContainer) return false;
  const hasScript = getKindInfo(step).runsScript || getOutputChecks(step).verify !== undefined;
  return hasScript || toolContainer.modelShell || spec.mcpProviders.length > 0;
}

function mcpServerParts({ spec }: Step, { catalog }: RunWithCatalog): KeyPart[] {
  return spec.mcpProviders.map((name) => {
    const { transport, gates } = catalog.mcpServers.get(name) ?? {};
    return { kind: 'McpProvider', name, label: `MCP server "${name}"`, value: { ...transport, gates } };
  });
}

/** Which edits to a skill affect a step depends on how much of the skill the step could see when it last ran. */
function skillParts(subject: KeySubject, side: RunWithCatalog, past: StepState): KeyPart[] {
  const { catalog } = side;
  const { spec } = subject.step;
  const find = (ids: readonly string[]): Skill[] => [...new Set(ids)].flatMap((id) => catalog.skills.get(id) ?? []);
  const attached = find(spec.skills);
  const onDemand = find(spec.skillsOnDemand).filter((skill) => !attached.includes(skill));
  const onDisk = mayHaveReadDisk(past);
  const opened = new Set(past.skills?.ids);
  const isPrompted = answeredAtOnce(past) && !onDisk && isAgentTask(subject.step);
  const prompted = isPrompted ? findPromptedFiles(subject, side, attached) : undefined;
  const readable = (skill: Skill): SkillFile[] => (onDisk ? listSkillFiles : listSkillResources)(catalog, skill);
  const attachedPart = (skill: Skill): KeyPart =>
    skillPart(skill, describeSkillContent(skill, catalog, prompted?.(skill) ?? readable(skill)));
  const listedPart = (skill: Skill): KeyPart =>
    skillPart(skill, {
      ...((onDisk || opened.has(skill.id)) && describeSkillContent(skill, catalog, readable(skill))),
      description: skill.description,
      'disable-model-invocation': !skill.modelInvocable,
    });
  return [...attached.map(attachedPart), ...onDemand.map(listedPart)];
}

/** Whether the model answered its first prompt in one turn, and so saw nothing but that prompt. */
function answeredAtOnce(past: StepState): boolean {
  const { attempts, turns } = past.reused ?? past;
  return isAgentTask(past.step) && attempts === 1 && turns === 1;
}

/** In a tool container the skills are files, and there is no record of which ones a command read. */
function mayHaveReadDisk(past: StepState): boolean {
  const { toolContainer } = past.step;
  return toolContainer !== undefined && (!answeredAtOnce(past) || getOutputChecks(past.step).verify !== undefined);
}

/** Returns the files selected for the first prompt, whether or not they fit into it. */
function findPromptedFiles(subject: KeySubject, side: RunWithCatalog, skills: Skill[]): (skill: Skill) => SkillFile[] {
  const { step, item } = subject;
  const { run, catalog } = side;
  const inputs = run.started?.inputs ?? {};
  const input = { step, item: item?.value, inputs, catalog, dependencies: [], failures: [], env: {} };
  const resources = selectResources(catalog, skills, buildSituation(input, resolveAgentTask(input)));
  return (skill) => resources.filter((each) => each.skill === skill).map(({ file }) => file);
}

function describeSkillContent(skill: Skill, catalog: Catalog, files: readonly SkillFile[]): Record<string, unknown> {
  return {
    body: skill.body.digest,
    inject: { ...skill.inject, format: skill.format },
    ...Object.fromEntries(files.map(({ name, ref }) => [`file ${name}`, [ref.digest, ref.executable === true]])),
    'list of files': listSkillResources(catalog, skill).map(({ name }) => name),
  };
}

function skillPart({ id, gates }: Skill, value: Record<string, unknown>): KeyPart {
  return { kind: 'Skill', name: id, label: `skill "${id}"`, value: { ...value, gates } };
}

/** The key parts that come from earlier steps. Blobs are content-addressed, so none has to be read. */
function upstreamParts(subject: KeySubject, run: Run): KeyPart[] {
  switch (subject.step.work.kind) {
    case 'agent':
    case 'script':
    case 'approval':
    case 'patch':
      return [...getInputSteps(run, subject).map(dependencyPart), ...workspaceParts(subject.step, run)];
    case 'checkout':
      return [workspaceSourcePart(run)];
    case 'plan':
      return [];
  }
}

const identifyPayload = (payload: Payload): string =>
  'text' in payload ? `text ${payload.text}` : `blob ${payload.blob}`;

function dependencyPart({ step, phase, output, cause, fan, failures }: StepState): KeyPart {
  const name = step.spec.id;
  const form = fan || hasOutputSchema(step) ? 'JSON' : 'plain';
  const printed = phase === 'Failed' ? failures.at(-1)?.output : undefined;
  const value = output ? `${form} ${identifyPayload(output)}` : `${phase} ${cause?.message} ${printed ?? ''}`;
  return { kind: 'Dependency', name, label: `the result of step "${name}"`, value };
}

/** A full commit id names the same files at any URL, and each run's copy of a local folder has its own URL. */
function workspaceSourcePart({ started }: Run): KeyPart {
  const { git, skills } = started?.workspace ?? {};
  const isCommit = /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(git?.ref ?? '');
  const value = { url: isCommit ? undefined : git?.url, ref: git?.ref, skills };
  return { kind: 'Workspace', label: 'the workspace', value };
}

function workspaceParts(step: Step, run: Run): KeyPart[] {
  if (!run.started?.workspace) return [];
  // An approver may have looked at the files.
  const withFiles = needsFiles(step) || getKindInfo(step).performedBy === 'person';
  const changed = new Map<string, string[]>();
  for (const { step: own, item, changes } of findAncestors(run, step, withFiles)) {
    const { id } = (item?.of.step ?? own).spec;
    if (changes) changed.set(id, [...(changed.get(id) ?? []), identifyPayload(changes)]);
  }
  const files = [...changed].map(([name, patches]): KeyPart => {
    return { kind: 'Files', name, label: `the patch of step "${name}"`, value: patches.join('\0') };
  });
  if (!withFiles) return files;
  const commit = findPinnedCommit(run) ?? '';
  return [{ kind: 'Workspace', name: CHECKOUT_STEP, label: "the workspace's commit", value: commit }, ...files];
}

/** The checkout's output starts with the commit, and may continue with the repository's skills. */
export function findPinnedCommit(run: Run): string | undefined {
  const output = run.steps.get(CHECKOUT_STEP)?.output;
  return output && /^\{"commit":"(\w+)"/.exec(getPayloadStart(output))?.[1];
}

const MAX_FIELDS_NAMED = 3;

/** Returns one difference for each part that was added, removed or changed. */
export function diffCacheKeys(past: readonly KeyPart[], now: readonly KeyPart[]): ReuseDifference[] {
  const before = new Map(past.map((each) => [each.label, each]));
  const labels = new Set(now.map(({ label }) => label));
  const changed = now.flatMap((each) => {
    const old = before.get(each.label);
    const how = old ? describeChange(old.value, each.value) : 'was added';
    return how === undefined ? [] : toDifference(each, how);
  });
  const removed = past.filter(({ label }) => !labels.has(label));
  return [...changed, ...removed.map((each) => toDifference(each, 'was removed'))];
}

function toDifference({ kind, label, name }: KeyPart, how: string): ReuseDifference {
  return { reason: `${kind}Changed`, message: `${label} ${how}`, ...(name !== undefined && { name }) };
}

function describeChange(past: KeyPart['value'], now: KeyPart['value']): string | undefined {
  if (typeof past === 'string' || typeof now === 'string') return past === now ? undefined : 'changed';
  const all = [...new Set([...Object.keys(now), ...Object.keys(past)])];
  const fields = all.filter((field) => !isDeepStrictEqual(asStored(past[field]), asStored(now[field])));
  if (fields.length === 0) return undefined;
  const more = fields.length > MAX_FIELDS_NAMED ? ` and ${fields.length - MAX_FIELDS_NAMED} more` : '';
  return `changed (${fields.slice(0, MAX_FIELDS_NAMED).join(', ')}${more})`;
}

/** The past value has been through JSON, which drops undefined fields. */
function asStored(value: unknown): unknown {
  return typeof value === 'object' ? JSON.parse(JSON.stringify(value)) : value;
}
