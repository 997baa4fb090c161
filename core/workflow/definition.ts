import { GIT_PASSWORD_RULE } from '../api/field-schemas.ts';
import { API_VERSION, type Workflow, type WorkflowSpec } from '../api/manifest.ts';
import { toNewObjectMetadata, toObjectName, type ManifestMetadata } from '../api/metadata.ts';
import type { WorkflowTemplate } from '../api/template.ts';
import { hasCredentialsInUrl } from '../git/url.ts';
import {
  Diagnostics,
  errorAt,
  InputError,
  type Diagnostic,
  type FieldLocator,
  type SourceLocation,
} from '../parse/diagnostics.ts';
import { decodeText, readDocument, type InputDocument } from '../parse/document.ts';
import { isRecord } from '../parse/json.ts';
import { fillInputs } from '../parse/placeholders.ts';
import { didYouMean } from '../text.ts';
import { importWorkflowDocument, isManifestDocument } from './formats.ts';
import { getInputValues } from './inputs.ts';
import { applyTemplate, mergeWithTemplate, overlayLocators, overlaySpec } from './overlay.ts';
import {
  isTemplateDocument,
  parseTemplateManifest,
  parseWorkflowManifest,
  type ParsedManifest,
} from './read-manifest.ts';

/** A workflow of the right shape, whatever its format was. Its ids, graph and inputs are the materializer's to check. */
export interface WorkflowDefinition {
  name: string;
  /** It has `steps` or `goal`, a source having been imported; or `templateRef`, where that template is not at hand. */
  spec: WorkflowSpec;
  /** The name of the template that it was made from. */
  template?: string;
  warnings: Diagnostic[];
  /** Where a field of `spec`, such as `['steps', 2, 'agent']`, was written. */
  locate: FieldLocator;
}

/** A definition, and the manifest that gives the same one in a cluster. */
export interface LoadedWorkflow {
  definition: WorkflowDefinition;
  /** With its template applied, where that is at hand. */
  manifest: Workflow;
  /** Set where a template stood alone, with no Workflow to give its inputs. */
  isTemplate?: boolean;
  /** Where that template's schedule stands. The manifest has none. */
  schedule?: SourceLocation;
}

/** What a command's flags lay over a file. */
export type SpecOverrides = Pick<WorkflowSpec, 'inputs' | 'model'>;

/**
 * Reads a Workflow such as the API server's, with the template that it names. Their metadata, but for the name,
 * is not judged. Throws an `InputError`.
 */
export function loadWorkflowObject(document: InputDocument, template?: InputDocument): WorkflowDefinition {
  const workflow = parseWorkflowManifest(stripMetadata(document));
  return loadManifest(workflow, {}, template && parseTemplateManifest(withTemplateLocations(stripMetadata(template))))
    .definition;
}

/** Checks a template such as the API server's, as far as that needs no catalog. Throws an `InputError`. */
export function loadTemplateObject(document: InputDocument): WorkflowTemplate {
  const template = parseTemplateManifest(stripMetadata(document));
  loadStandaloneTemplate(template, {});
  return template.manifest;
}

/** Reads a file's documents: one of any format, or a Workflow and the templates that it may name. */
export function loadWorkflowDocuments(
  documents: readonly [InputDocument, ...InputDocument[]],
  fallbackName: string,
  overrides: SpecOverrides = {},
): LoadedWorkflow {
  const [first, second] = documents;
  if (!second) return loadWorkflowDocument(first, fallbackName, overrides);
  const [own, other] = documents.filter((document) => !isTemplateDocument(document));
  const workflow = own && !other && isManifestDocument(own) ? parseWorkflowManifest(own) : undefined;
  const wanted = workflow?.manifest.spec.templateRef?.name;
  if (!workflow || wanted === undefined) {
    const hint = 'Give each its own file; only a Workflow with templateRef may share one with its template.';
    throw new InputError([errorAt((other ?? second).locate([]), `a second document starts here. ${hint}`)]);
  }
  const templates = documents.filter(isTemplateDocument).map(parseTemplateManifest);
  const [template, duplicate] = templates.filter(({ name }) => name === wanted);
  if (duplicate)
    throw new InputError([errorAt(duplicate.locate([], 'key'), `two templates are named "${wanted}". Keep one.`)]);
  if (template) return loadManifest(workflow, overrides, template);
  const names = templates.map(({ name }) => name);
  const message = `this file has no template "${wanted}".${didYouMean(wanted, names) || ` It has ${names.join(', ')}.`}`;
  throw new InputError([errorAt(workflow.locate(['templateRef', 'name']), message)]);
}

/** Reads a document of any format. `fallbackName` is for one that has no name. */
export function loadWorkflowDocument(
  document: InputDocument,
  fallbackName: string,
  overrides: SpecOverrides = {},
): LoadedWorkflow {
  if (isTemplateDocument(document)) return loadStandaloneTemplate(parseTemplateManifest(document), overrides);
  if (isManifestDocument(document)) return loadManifest(parseWorkflowManifest(document), overrides);
  const imported = importWorkflowDocument(document, hasTopic(overrides));
  const name = toObjectName(imported.name || fallbackName);
  const spec = overlaySpec(imported.spec, overrides);
  const annotations = imported.summary && { 'kubernetes.io/description': imported.summary.trim() };
  return {
    definition: { name, spec, warnings: imported.warnings, locate: imported.locate },
    manifest: {
      apiVersion: API_VERSION,
      kind: 'Workflow',
      metadata: { name, ...(annotations && { annotations }) },
      spec,
    },
  };
}

function loadManifest(
  workflow: ParsedManifest<Workflow>,
  overrides: SpecOverrides,
  template?: ParsedManifest<WorkflowTemplate>,
): LoadedWorkflow {
  const { name, warnings, locate, manifest } = workflow;
  const own = overlaySpec(manifest.spec, overrides);
  if (!template || !own.templateRef) return finishLoading({ name, spec: own, warnings, locate }, manifest.metadata);
  const under = { spec: template.manifest.spec, placeOf: template.locate };
  const definition = {
    name,
    spec: applyTemplate(own, under.spec, locate),
    template: template.name,
    warnings: [...template.warnings, ...warnings],
    placeOf: overlayLocators(under, own, locate),
  };
  return finishLoading(definition, manifest.metadata);
}

/** The run that a Workflow would give which names the template and has nothing but the overrides. */
function loadStandaloneTemplate(template: ParsedManifest<WorkflowTemplate>, overrides: SpecOverrides): LoadedWorkflow {
  const { name, warnings, locate, manifest } = template;
  const diagnostics = new Diagnostics(() => ({ path: '--input' }));
  const spec = mergeWithTemplate({ ...overrides, templateRef: { name } }, manifest.spec, diagnostics);
  diagnostics.finish();
  return {
    ...finishLoading({ name, spec, template: name, warnings, locate }, manifest.metadata),
    isTemplate: true,
    ...(manifest.spec.schedule && { schedule: locate(['schedule'], 'key') }),
  };
}

/** Makes the checks that need the whole spec, and imports its source. */
function finishLoading(written: WorkflowDefinition, metadata: ManifestMetadata): LoadedWorkflow {
  const { spec, warnings, locate } = written;
  if (spec.planner !== undefined && spec.goal === undefined && !spec.templateRef) {
    const message = 'spec.planner has no goal to plan. Remove it, or give spec.goal.';
    throw new InputError([errorAt(locate(['planner'], 'key'), message)]);
  }
  checkGitUrl(spec, locate);
  const manifest: Workflow = {
    apiVersion: API_VERSION,
    kind: 'Workflow',
    metadata: toNewObjectMetadata(metadata),
    spec,
  };
  const { source, ...outer } = spec;
  if (source === undefined) return { definition: written, manifest };

  const imported = importWorkflowDocument(readSource(source, locate(['source'])), hasTopic(outer));
  const definition: WorkflowDefinition = {
    ...written,
    spec: overlaySpec(imported.spec, outer),
    warnings: [...warnings, ...imported.warnings],
    locate: overlayLocators(imported, outer, locate),
  };
  return { definition, manifest };
}

function stripMetadata(document: InputDocument): InputDocument {
  const { metadata, ...object } = isRecord(document.value) ? document.value : {};
  const { name, generateName } = isRecord(metadata) ? metadata : {};
  return { ...document, value: { ...object, metadata: name === undefined ? { generateName } : { name } } };
}

/** A field's path alone would be taken for one of the Workflow. */
function withTemplateLocations(template: InputDocument): InputDocument {
  const locate: InputDocument['locate'] = (field, part) => {
    const location = template.locate(field, part);
    return location.line === undefined ? { path: `the template's ${location.path}` } : location;
  };
  return { ...template, locate };
}

/** The materializer would refuse it too, but only once the manifest had been printed or sent to a cluster. */
function checkGitUrl(spec: WorkflowSpec, locate: FieldLocator): void {
  if (!hasCredentialsInUrl(fillInputs(spec.workspace?.git?.url ?? '', getInputValues(spec)))) return;
  const message = `spec.workspace.git.url is not valid with its inputs: ${GIT_PASSWORD_RULE}.`;
  throw new InputError([errorAt(locate(['workspace', 'git', 'url']), message)]);
}

function hasTopic({ inputs }: SpecOverrides): boolean {
  return Boolean(inputs?.topic?.trim());
}

/** Lines and columns in a source count from its own start. */
function readSource(source: string, { path, line }: SourceLocation): InputDocument {
  const name = line === undefined ? path : `${path} (spec.source)`;
  return readDocument(decodeText(Buffer.from(source), name), name);
}
