import { isFields } from '../../input/fields.ts';
import type { InputDocument } from '../../input/document.ts';
import { errorAt, InputError } from '../../input/problem.ts';
import { literalInputs, placeholdersOf } from '../inputs.ts';
import { API_VERSION } from '../manifest.ts';
import { checkSize, childrenOf } from '../raw.ts';
import { NOT_SUPPORTED } from '../unsupported.ts';
import type { Imported } from './imported.ts';
import { importPlannerJson } from './planner-json.ts';
import { importWorkflowYaml } from './workflow-yaml.ts';

const hasAny = (value: unknown, ...keys: string[]): boolean =>
  isFields(value) && keys.some((key) => Object.hasOwn(value, key));

export function isManifest({ value }: InputDocument): boolean {
  return hasAny(value, 'apiVersion', 'kind', 'spec');
}

/** Imports a document that is no manifest, by its keys. `hasTopic` says whether a topic is given from outside it. */
export function importDocument(document: InputDocument, hasTopic: boolean): Imported {
  checkSize(document.value, document.placeOf([]).path);
  const imported = importByFormat(document, hasTopic);
  const { spec, warnings } = imported;
  // These formats have one input. Any other braces are text, and must stay so in a manifest.
  const inputs = { ...literalInputs(spec), ...(placeholdersOf(spec).has('topic') && { topic: null }), ...spec.inputs };
  return { ...imported, spec: { ...spec, inputs }, warnings: [...document.warnings, ...warnings] };
}

function importByFormat(document: InputDocument, hasTopic: boolean): Imported {
  const { value } = document;
  if (hasAny(value, 'workflow')) return importWorkflowYaml(document);
  if (hasAny(value, 'steps') && !isBareSpec(value)) return importPlannerJson(document, hasTopic);
  throw new InputError([errorAt(document.placeOf([]), whyNoFormat(document))]);
}

/** Read as a planner's JSON, the spec of a manifest would run as a chain and without its skills. */
function isBareSpec(value: unknown): boolean {
  const steps = childrenOf(isFields(value) ? value.steps : undefined).map(([, step]) => step);
  if (hasAny(value, 'plan_summary') || steps.some((step) => hasAny(step, 'agent_provider_id', 'provider_id'))) {
    return false;
  }
  return (
    hasAny(value, 'inputs', 'agents', 'defaults', 'goal') ||
    steps.some((step) => hasAny(step, 'dependsOn', 'agent', 'expectedOutput', 'skills'))
  );
}

function whyNoFormat(document: InputDocument): string {
  const { value } = document;
  if (isManifest(document)) return "this is a manifest, and a source is another tool's document. Use it by itself.";
  if (hasAny(value, 'task_sequence', 'agent_providers', 'process') && hasAny(value, 'tasks')) {
    return 'the root key "workflow" is missing. Put these fields under it.';
  }
  if (hasAny(value, 'tasks', 'phases')) {
    return `this is an oh-my-agent plan, a format that is ${NOT_SUPPORTED}. Write its tasks as the steps of a Workflow.`;
  }
  if (isBareSpec(value)) {
    return `this is the spec of a Workflow alone. Put it under "spec", after "apiVersion: ${API_VERSION}", "kind: Workflow" and "metadata: {name: NAME}".`;
  }
  return 'this is no workflow. Give a Workflow manifest (with "apiVersion"), an agentic-orchestration workflow (with "workflow") or its planner\'s JSON (with "steps").';
}
