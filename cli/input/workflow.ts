import { createReadStream } from 'node:fs';
import { parse } from 'node:path';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { ClusterRuns } from '../../client/cluster/runs.ts';
import { customKinds } from '../../core/api/crds/kinds.ts';
import { API_VERSION, definesWork, modelSchema, type Workflow, type WorkflowSpec } from '../../core/api/manifest.ts';
import { objectNameSchema, toObjectName } from '../../core/api/metadata.ts';
import { limits } from '../../core/limits.ts';
import { getErrorCode, getErrorMessage, InputError, warningAt, type Diagnostic } from '../../core/parse/diagnostics.ts';
import { decodeText, readDocuments, toObjectDocument } from '../../core/parse/document.ts';
import { INPUT_NAME, INPUT_NAME_RULE } from '../../core/parse/placeholders.ts';
import { didYouMean } from '../../core/text.ts';
import {
  loadTemplateObject,
  loadWorkflowDocument,
  loadWorkflowDocuments,
  type LoadedWorkflow,
  type SpecOverrides,
  type WorkflowDefinition,
} from '../../core/workflow/definition.ts';
import { findExpressionInputs } from '../../core/workflow/expressions.ts';
import { findSpecPlaceholders, isInputReadByScript, withPlaceholderInputs } from '../../core/workflow/inputs.ts';
import { applyTemplate, overlaySpec } from '../../core/workflow/overlay.ts';
import { checkWorkflowSize, workflowTooLargeError } from '../../core/workflow/size-limit.ts';
import { defineRerun, type PastRunOutline } from '../../engine/reuse/rerun.ts';
import { hasHttpStatus } from '../../kube/client.ts';
import type { Terminal } from '../output/terminal.ts';

export interface WorkflowOrGoalOptions extends WorkflowOptions {
  goal?: string;
  planner?: string;
}

/** Reads the workflow that `run` or `submit` was given: a file, or a goal. */
export async function readWorkflowOrGoal(
  file: string | undefined,
  options: WorkflowOrGoalOptions,
): Promise<LoadedWorkflow> {
  if (options.goal !== undefined) {
    if (file !== undefined) throw InputError.at('--goal', `can't be given together with the file ${file}. Keep one.`);
    return buildGoalWorkflow(options.goal, options);
  }
  if (options.planner !== undefined) throw InputError.at('--planner', 'goes with --goal. In a file, set spec.planner.');
  if (file === undefined)
    throw InputError.at('skillwave', 'there is nothing to run. Give a workflow file, or --goal TEXT.');
  return warnAboutSchedule(await readWorkflowFile(file, options), 'has no effect here: this is one run, now');
}

export interface WorkflowOptions {
  /** Each is `name=value`. */
  input?: string[];
  model?: string;
}

/** Reads a workflow of any format, from standard input if the path is `-`, and applies the options to it. */
export async function readWorkflowFile(path: string, options: WorkflowOptions): Promise<LoadedWorkflow> {
  const overrides = parseOverrides(options);
  const [shown, name] = path === '-' ? ['standard input', 'workflow'] : [path, parse(path).name];
  const bytes = await readBounded(path, shown);
  const [first, ...others] = readDocuments(decodeText(bytes, shown), shown);
  if (!first) throw InputError.at(shown, 'is empty.');
  const defined = loadWorkflowDocuments([first, ...others], name, overrides);
  checkWorkflowSize(defined.manifest.spec, shown);
  return warnAboutUnusedInputs(defined, overrides);
}

/**
 * Gives a template placeholder values for its required inputs, so that it can be validated and rendered without them.
 */
export function toCheckableDefinition({ definition, isTemplate }: LoadedWorkflow): WorkflowDefinition {
  return isTemplate ? { ...definition, spec: withPlaceholderInputs(definition.spec) } : definition;
}

/** Warns that a template's schedule is ignored, for a command that makes a single run of it. */
export function warnAboutSchedule(defined: LoadedWorkflow, effect: string): LoadedWorkflow {
  const { definition, schedule } = defined;
  if (!schedule) return defined;
  const warning = warningAt(schedule, `the schedule ${effect}. To start it, apply the template with kubectl.`);
  return { ...defined, definition: { ...definition, warnings: [...definition.warnings, warning] } };
}

/** Builds the Workflow for `--goal`. */
export function buildGoalWorkflow(goal: string, options: WorkflowOptions & { planner?: string }): LoadedWorkflow {
  const overrides = parseOverrides(options);
  if (!goal.trim()) throw InputError.at('--goal', 'is blank. Say what is to be achieved.');
  const name = toObjectName(goal);
  const spec = { goal, ...(options.planner !== undefined && { planner: options.planner }) };
  const document = toObjectDocument({ apiVersion: API_VERSION, kind: 'Workflow', metadata: { name }, spec });
  const placeOf: typeof document.locate = (field) => ({ path: field[1] === 'planner' ? '--planner' : '--goal' });
  return warnAboutUnusedInputs(loadWorkflowDocument({ ...document, locate: placeOf }, name, overrides), overrides);
}

export function parseOverrides({ input = [], model }: WorkflowOptions): SpecOverrides {
  const inputs = Object.fromEntries(input.map(parseInput));
  if (model === undefined) return { inputs };
  const [fault] = modelSchema.safeParse(model).error?.issues ?? [];
  if (fault) throw InputError.at('--model', `"${model}" is not valid: ${fault.message}.`);
  return { inputs, model };
}

function parseInput(pair: string): [string, string] {
  const split = pair.indexOf('=');
  if (split < 0) throw InputError.at('--input', `"${pair}" has no "=". Write it as --input name=value.`);
  const name = pair.slice(0, split);
  if (!INPUT_NAME.test(name)) throw InputError.at('--input', `"${name}" is not a valid name: ${INPUT_NAME_RULE}.`);
  return [name, pair.slice(split + 1)];
}

function warnAboutUnusedInputs(defined: LoadedWorkflow, overrides: SpecOverrides): LoadedWorkflow {
  const { definition } = defined;
  const warnings = [...definition.warnings, ...findUnusedInputs(definition.spec, overrides)];
  return { ...defined, definition: { ...definition, warnings } };
}

export function findUnusedInputs(spec: WorkflowSpec, { inputs = {} }: SpecOverrides): Diagnostic[] {
  if (spec.templateRef || !definesWork(spec) || Object.keys(inputs).length === 0) return [];
  const used = new Set([...findSpecPlaceholders(spec), ...findExpressionInputs(spec)]);
  return Object.keys(inputs)
    .filter((name) => !used.has(name) && !isInputReadByScript(spec, name))
    .map((name) =>
      warningAt(
        { path: '--input' },
        `"${name}" is not used by the workflow, which has no {${name}}.${didYouMean(name, used)}`,
      ),
    );
}

/** Stops at the size limit, so that a huge file or an endless pipe is never read in full. */
async function readBounded(path: string, shown: string): Promise<Uint8Array> {
  async function* bounded(stream: Readable): AsyncGenerator<Buffer> {
    let size = 0;
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > limits.workflowBytes) throw workflowTooLargeError(shown);
      yield chunk;
    }
  }
  try {
    return await buffer(bounded(path === '-' ? process.stdin : createReadStream(path)));
  } catch (error) {
    throw error instanceof InputError ? error : InputError.at(shown, describeReadError(error));
  }
}

function describeReadError(error: unknown): string {
  if (getErrorCode(error) === 'ENOENT') return 'there is no such file. Check the path.';
  if (getErrorCode(error) === 'EISDIR') return 'is a folder. Give the workflow file in it.';
  return `can't be read: ${getErrorMessage(error)}.`;
}

/** Builds the Workflow for `--template`. */
export function buildTemplateWorkflow(
  name: string,
  file: string | undefined,
  options: WorkflowOrGoalOptions,
): LoadedWorkflow {
  const others = { [`the file ${file}`]: file, '--goal': options.goal, '--planner': options.planner };
  const [clash] = Object.entries(others).find(([, value]) => value !== undefined) ?? [];
  if (clash) throw InputError.at('--template', `can't be given together with ${clash}. Keep one.`);
  if (!objectNameSchema.safeParse(name).success)
    throw InputError.at('--template', `"${name}" is no name of a WorkflowTemplate. Give a file without --template.`);
  const workflow = { apiVersion: API_VERSION, kind: 'Workflow', metadata: { name }, spec: { templateRef: { name } } };
  return loadWorkflowDocument(toObjectDocument(workflow), name, parseOverrides(options));
}

/**
 * Rejects a missing template or input before the Workflow is created. If the user may not read the template, the
 * controller checks.
 */
export async function checkTemplate(runs: ClusterRuns, { spec }: Workflow, { signal }: Terminal): Promise<void> {
  const name = spec.templateRef?.name ?? '';
  const found = await runs
    .objects(customKinds.templates)
    .get(name, signal)
    .catch((error: unknown) => (hasHttpStatus(error, 403) ? ('hidden' as const) : Promise.reject(error)));
  if (found === 'hidden') return;
  if (!found) {
    const fix =
      didYouMean(name, await runs.listNames(customKinds.templates)) || ' Apply it, or name another namespace with -n.';
    throw InputError.at(`namespace ${runs.namespace}`, `has no WorkflowTemplate "${name}".${fix}`);
  }
  applyTemplate(spec, loadTemplateObject(toObjectDocument(found)).spec, () => ({ path: '--input' }));
}

export interface RerunWorkflowOptions extends WorkflowOptions {
  from?: string[];
  yes?: boolean;
  catalogName?: string;
}

const FLAG_BY_FIELD: Record<string, string> = { inputs: '--input', model: '--model', catalog: '--catalog-name' };

/** Builds the Workflow for `skillwave rerun`. If a file is given, its steps replace the past run's. */
export async function buildRerunWorkflow(
  of: string,
  name: string,
  file: string | undefined,
  options: RerunWorkflowOptions,
): Promise<LoadedWorkflow> {
  const { from, yes, catalogName } = options;
  const added = {
    rerun: { of, ...(from && { from }), ...(yes && { confirmed: true }) },
    ...(catalogName !== undefined && { catalog: catalogName }),
  };
  const { definition, manifest } =
    file === undefined ? buildEmptyWorkflow(name, options) : await readWorkflowOrGoal(file, options);
  if (definition.spec.rerun) {
    throw InputError.at(file ?? '', 'has a spec.rerun of its own. Give it to "run" or "submit", or remove that.');
  }
  const placeOf: WorkflowDefinition['locate'] = (field, part) =>
    field[0] === 'rerun' ? { path: field[1] === 'from' ? '--from' : 'rerun' } : definition.locate(field, part);
  return {
    definition: { ...definition, spec: overlaySpec(definition.spec, added), locate: placeOf },
    manifest: { ...manifest, spec: overlaySpec(manifest.spec, added) },
  };
}

function buildEmptyWorkflow(name: string, options: WorkflowOptions): LoadedWorkflow {
  const spec: WorkflowSpec = parseOverrides(options);
  const placeOf: WorkflowDefinition['locate'] = ([top]) => ({ path: FLAG_BY_FIELD[String(top)] ?? 'rerun' });
  return {
    definition: { name, spec, warnings: [], locate: placeOf },
    manifest: { apiVersion: API_VERSION, kind: 'Workflow', metadata: { name }, spec },
  };
}

/** Defines the rerun as the controller does, and warns about each input that the past run's steps don't use. */
export function definedOn(own: WorkflowDefinition, past: PastRunOutline): WorkflowDefinition {
  const definition = defineRerun(own, past);
  const unused = definesWork(own.spec) ? [] : findUnusedInputs(definition.spec, own.spec);
  return { ...definition, warnings: [...definition.warnings, ...unused] };
}
