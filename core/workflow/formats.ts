import { API_VERSION } from '../api/manifest.ts';
import { errorAt, InputError } from '../parse/diagnostics.ts';
import type { InputDocument } from '../parse/document.ts';
import { isRecord, listChildren } from '../parse/json.ts';
import { importPlannerJson, importWorkflowYaml } from './import/agentic-orchestration.ts';
import type { ImportedWorkflow } from './import/imported.ts';
import { importPlanJson } from './import/oh-my-agent.ts';
import { buildLiteralInputs, findSpecPlaceholders } from './inputs.ts';
import { checkWorkflowSize } from './size-limit.ts';

const hasAny = (value: unknown, ...keys: string[]): boolean =>
  isRecord(value) && keys.some((key) => Object.hasOwn(value, key));

export function isManifestDocument({ value }: InputDocument): boolean {
  return hasAny(value, 'apiVersion', 'kind', 'spec');
}

/**
 * Imports a document that is not a manifest, detecting its format by its keys. `hasTopic` says whether the caller
 * supplies a topic.
 */
export function importWorkflowDocument(document: InputDocument, hasTopic: boolean): ImportedWorkflow {
  checkWorkflowSize(document.value, document.locate([]).path);
  const imported = importByFormat(document, hasTopic);
  const { spec, warnings } = imported;
  // Braces other than the format's own input are literal text, and must stay literal in the manifest.
  const inputs = { ...buildLiteralInputs(spec), ...spec.inputs };
  return { ...imported, spec: { ...spec, inputs }, warnings: [...document.warnings, ...warnings] };
}

function importByFormat(document: InputDocument, hasTopic: boolean): ImportedWorkflow {
  const { value } = document;
  if (hasAny(value, 'workflow') && !isPlanOfWorkflow(value)) return requireTopic(importWorkflowYaml(document));
  if (hasAny(value, 'steps') && !isBareSpec(value)) return requireTopic(importPlannerJson(document, hasTopic));
  if (hasAny(value, 'tasks', 'phases') && !isBareWorkflow(value)) return importPlanJson(document);
  throw new InputError([errorAt(document.locate([]), explainUnknownFormat(document))]);
}

/** Marks `topic`, the only input of agentic-orchestration's formats, as required if it is used. */
function requireTopic(imported: ImportedWorkflow): ImportedWorkflow {
  const { spec } = imported;
  if (!findSpecPlaceholders(spec).has('topic')) return imported;
  return { ...imported, spec: { ...spec, inputs: { topic: null, ...spec.inputs } } };
}

/** An oh-my-agent plan may name the workflow that wrote it. */
function isPlanOfWorkflow(value: unknown): boolean {
  return isRecord(value) && typeof value.workflow === 'string' && hasAny(value, 'tasks', 'phases');
}

/**
 * Detects a workflow YAML without its root key. Imported as an oh-my-agent plan, its tasks would all run at once and
 * without their agents.
 */
function isBareWorkflow(value: unknown): boolean {
  const tasks = listChildren(isRecord(value) ? value.tasks : undefined).map(([, task]) => task);
  return (
    (hasAny(value, 'tasks') && hasAny(value, 'task_sequence', 'agent_providers', 'providers', 'process')) ||
    tasks.some((task) => hasAny(task, 'agent_provider_id', 'provider_id'))
  );
}

/** Detects a manifest's spec on its own. Imported as planner JSON, it would run as a chain and without its skills. */
function isBareSpec(value: unknown): boolean {
  const steps = listChildren(isRecord(value) ? value.steps : undefined).map(([, step]) => step);
  if (hasAny(value, 'plan_summary') || steps.some((step) => hasAny(step, 'agent_provider_id', 'provider_id'))) {
    return false;
  }
  return (
    hasAny(value, 'inputs', 'agents', 'defaults', 'goal') ||
    steps.some((step) => hasAny(step, 'dependsOn', 'agent', 'expectedOutput', 'skills'))
  );
}

function explainUnknownFormat(document: InputDocument): string {
  const { value } = document;
  if (isManifestDocument(document))
    return "this is a manifest, and a source is another tool's document. Use it by itself.";
  if (isBareWorkflow(value)) return 'the root key "workflow" is missing. Put these fields under it.';
  if (isBareSpec(value)) {
    return `this is the spec of a Workflow alone. Put it under "spec", after "apiVersion: ${API_VERSION}", "kind: Workflow" and "metadata: {name: NAME}".`;
  }
  return 'this is not a workflow. Give a Workflow manifest (with "apiVersion"), an agentic-orchestration workflow (with "workflow"), its planner\'s JSON (with "steps") or an oh-my-agent plan (with "tasks" or "phases").';
}
