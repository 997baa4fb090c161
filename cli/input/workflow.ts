import { createReadStream } from 'node:fs';
import { parse } from 'node:path';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { findUnusedInputs, parseOverrides, type WorkflowOptions } from '../../client/overrides.ts';
import { API_VERSION, type WorkflowSpec } from '../../core/api/manifest.ts';
import { objectNameSchema, toObjectName } from '../../core/api/metadata.ts';
import { limits } from '../../core/limits.ts';
import { getErrorCode, getErrorMessage, InputError, warningAt, type Diagnostic } from '../../core/parse/diagnostics.ts';
import { decodeText, readDocuments, toObjectDocument } from '../../core/parse/document.ts';
import {
  loadWorkflowDocument,
  loadWorkflowDocuments,
  type LoadedWorkflow,
  type WorkflowDefinition,
} from '../../core/workflow/definition.ts';
import { withPlaceholderInputs } from '../../core/workflow/inputs.ts';
import { overlaySpec } from '../../core/workflow/overlay.ts';
import { checkWorkflowSize, workflowTooLargeError } from '../../core/workflow/size-limit.ts';

export interface GoalOptions extends WorkflowOptions {
  goal?: string;
  planner?: string;
}

/** Reads the workflow that `run` or `submit` was given: a file, or a goal. */
export async function readWorkflowOrGoal(file: string | undefined, options: GoalOptions): Promise<LoadedWorkflow> {
  if (options.goal !== undefined) {
    if (file !== undefined) throw InputError.at('--goal', `can't be given together with the file ${file}. Keep one.`);
    return buildGoalWorkflow(options.goal, options);
  }
  if (options.planner !== undefined) throw InputError.at('--planner', 'goes with --goal. In a file, set spec.planner.');
  if (file === undefined)
    throw InputError.at('skillwave', 'there is nothing to run. Give a workflow file, or --goal TEXT.');
  return warnAboutSchedule(await readWorkflowFile(file, options), 'has no effect here: this is one run, now');
}

/** Reads a workflow of any format, from standard input if the path is `-`, and applies the options to it. */
export async function readWorkflowFile(path: string, options: WorkflowOptions): Promise<LoadedWorkflow> {
  const overrides = parseOverrides(options);
  const [label, name] = path === '-' ? ['standard input', 'workflow'] : [path, parse(path).name];
  const bytes = await readBounded(path, label);
  const [first, ...others] = readDocuments(decodeText(bytes, label), label);
  if (!first) throw InputError.at(label, 'is empty.');
  const loaded = loadWorkflowDocuments([first, ...others], name, overrides);
  checkWorkflowSize(loaded.manifest.spec, label);
  return withWarnings(loaded, findUnusedInputs(loaded.definition.spec, overrides));
}

export function buildGoalWorkflow(goal: string, options: GoalOptions): LoadedWorkflow {
  const overrides = parseOverrides(options);
  if (!goal.trim()) throw InputError.at('--goal', 'is blank. Say what is to be achieved.');
  const name = toObjectName(goal);
  const spec = { goal, ...(options.planner !== undefined && { planner: options.planner }) };
  const document = toObjectDocument({ apiVersion: API_VERSION, kind: 'Workflow', metadata: { name }, spec });
  const locate: typeof document.locate = (field) => ({ path: field[1] === 'planner' ? '--planner' : '--goal' });
  const loaded = loadWorkflowDocument({ ...document, locate }, name, overrides);
  return withWarnings(loaded, findUnusedInputs(loaded.definition.spec, overrides));
}

export function buildTemplateWorkflow(name: string, file: string | undefined, options: GoalOptions): LoadedWorkflow {
  const others = { [`the file ${file}`]: file, '--goal': options.goal, '--planner': options.planner };
  const [conflict] = Object.entries(others).find(([, value]) => value !== undefined) ?? [];
  if (conflict) throw InputError.at('--template', `can't be given together with ${conflict}. Keep one.`);
  if (!objectNameSchema.safeParse(name).success) {
    const fix = 'Give a file without --template.';
    throw InputError.at('--template', `"${name}" is not a valid WorkflowTemplate name. ${fix}`);
  }
  const workflow = { apiVersion: API_VERSION, kind: 'Workflow', metadata: { name }, spec: { templateRef: { name } } };
  return loadWorkflowDocument(toObjectDocument(workflow), name, parseOverrides(options));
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
  const locate: WorkflowDefinition['locate'] = (field, part) =>
    field[0] === 'rerun' ? { path: field[1] === 'from' ? '--from' : 'rerun' } : definition.locate(field, part);
  return {
    definition: { ...definition, spec: overlaySpec(definition.spec, added), locate },
    manifest: { ...manifest, spec: overlaySpec(manifest.spec, added) },
  };
}

function buildEmptyWorkflow(name: string, options: WorkflowOptions): LoadedWorkflow {
  const spec: WorkflowSpec = parseOverrides(options);
  const locate: WorkflowDefinition['locate'] = ([top]) => ({ path: FLAG_BY_FIELD[String(top)] ?? 'rerun' });
  return {
    definition: { name, spec, warnings: [], locate },
    manifest: { apiVersion: API_VERSION, kind: 'Workflow', metadata: { name }, spec },
  };
}

/** Fills a template's required inputs with placeholders, so that it can be validated and rendered. */
export function toCheckableDefinition({ definition, isTemplate }: LoadedWorkflow): WorkflowDefinition {
  return isTemplate ? { ...definition, spec: withPlaceholderInputs(definition.spec) } : definition;
}

/** Warns that a template's schedule is ignored, for a command that makes a single run of it. */
export function warnAboutSchedule(loaded: LoadedWorkflow, effect: string): LoadedWorkflow {
  const { schedule } = loaded;
  const message = `the schedule ${effect}. To start it, apply the template with kubectl.`;
  return schedule ? withWarnings(loaded, [warningAt(schedule, message)]) : loaded;
}

function withWarnings({ definition, ...loaded }: LoadedWorkflow, warnings: Diagnostic[]): LoadedWorkflow {
  return { ...loaded, definition: { ...definition, warnings: [...definition.warnings, ...warnings] } };
}

/** Stops at the size limit, so that a huge file or an endless pipe is never read in full. */
async function readBounded(path: string, label: string): Promise<Uint8Array> {
  async function* bounded(stream: Readable): AsyncGenerator<Buffer> {
    let size = 0;
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > limits.workflowBytes) throw workflowTooLargeError(label);
      yield chunk;
    }
  }
  try {
    return await buffer(bounded(path === '-' ? process.stdin : createReadStream(path)));
  } catch (error) {
    throw error instanceof InputError ? error : InputError.at(label, describeReadError(error));
  }
}

function describeReadError(error: unknown): string {
  if (getErrorCode(error) === 'ENOENT') return 'there is no such file. Check the path.';
  if (getErrorCode(error) === 'EISDIR') return 'is a folder. Give the workflow file in it.';
  return `can't be read: ${getErrorMessage(error)}.`;
}
