import { API_VERSION } from '../api/manifest.ts';
import { InputError } from '../parse/diagnostics.ts';
import type { InputDocument } from '../parse/document.ts';
import { getField, isRecord, listChildren } from '../parse/json.ts';
import { importPlannerJson, importWorkflowYaml } from './import/agentic-orchestration.ts';
import { AGENT_KEYS, type ImportedWorkflow } from './import/imported.ts';
import { importPlanJson } from './import/oh-my-agent.ts';
import { buildLiteralInputs, findSpecPlaceholders } from './inputs.ts';
import { checkWorkflowSize } from './size-limit.ts';

const hasAny = (value: unknown, ...keys: string[]): boolean =>
  isRecord(value) && keys.some((key) => Object.hasOwn(value, key));

const someItemHas = (value: unknown, list: string, ...keys: string[]): boolean =>
  listChildren(getField(value, list)).some(([, item]) => hasAny(item, ...keys));

export function isManifestDocument({ value }: InputDocument): boolean {
  return hasAny(value, 'apiVersion', 'kind', 'spec');
}

/** Imports a document that is not a manifest, detecting its format. `hasTopic`: the caller supplies a topic. */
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
  throw InputError.at(document.locate([]), explainUnknownFormat(document));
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

/** Detects a workflow YAML without its root key. As an oh-my-agent plan, its tasks would run at once, agentless. */
function isBareWorkflow(value: unknown): boolean {
  const hasWorkflowKeys = hasAny(value, 'task_sequence', 'agent_providers', 'providers', 'process');
  return (hasAny(value, 'tasks') && hasWorkflowKeys) || someItemHas(value, 'tasks', ...AGENT_KEYS);
}

/** Detects a manifest's spec on its own. Imported as planner JSON, it would run as a chain and without its skills. */
function isBareSpec(value: unknown): boolean {
  if (hasAny(value, 'plan_summary') || someItemHas(value, 'steps', ...AGENT_KEYS)) return false;
  const hasStepKeys = someItemHas(value, 'steps', 'dependsOn', 'agent', 'expectedOutput', 'skills');
  return hasStepKeys || hasAny(value, 'inputs', 'agents', 'defaults', 'goal');
}

function explainUnknownFormat(document: InputDocument): string {
  const { value } = document;
  if (isManifestDocument(document)) {
    return "this is a manifest, and a source is another tool's document. Use it by itself.";
  }
  if (isBareWorkflow(value)) return 'the root key "workflow" is missing. Put these fields under it.';
  if (isBareSpec(value)) {
    return `this is the spec of a Workflow alone. Put it under "spec", after "apiVersion: ${API_VERSION}", "kind: Workflow" and "metadata: {name: NAME}".`;
  }
  return 'this is not a workflow. Give a Workflow manifest (with "apiVersion"), an agentic-orchestration workflow (with "workflow"), its planner\'s JSON (with "steps") or an oh-my-agent plan (with "tasks" or "phases").';
}
