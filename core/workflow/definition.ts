// Loads a workflow from a file or an API object: detects its format, then applies its template and the CLI's overrides.
import { GIT_PASSWORD_RULE } from '../api/field-schemas.ts';
import { buildWorkflow, type Workflow, type WorkflowSpec } from '../api/manifest.ts';
import { toNewObjectMetadata, toObjectName, type ManifestMetadata } from '../api/metadata.ts';
import type { WorkflowTemplate } from '../api/template.ts';
import { hasCredentialsInUrl } from '../git/url.ts';
import {
  Diagnostics,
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
import { isTemplateDocument, parseTemplate, parseWorkflowManifest, type ParsedManifest } from './read-manifest.ts';

/** A schema-valid workflow, loaded from any format. `expandWorkflow` checks its ids, graph and inputs. */
export interface WorkflowDefinition {
  name: string;
  /** Has `steps` or `goal`, as `source` is already imported. Keeps `templateRef` if the template is unavailable. */
  spec: WorkflowSpec;
  /** The name of the template that it was created from. */
  template?: string;
  warnings: Diagnostic[];
  /** The source location of a field of `spec`, such as `['steps', 2, 'agent']`. */
  locate: FieldLocator;
}

/** A definition, and the manifest that would produce the same definition in a cluster. */
export interface LoadedWorkflow {
  definition: WorkflowDefinition;
  /** Has its template applied, if the template was available. */
  manifest: Workflow;
  /** Set if the file held only a template, with no Workflow to supply its inputs. */
  isTemplate?: boolean;
  /** The location of that template's schedule, which `manifest` omits. */
  schedule?: SourceLocation;
}

/** The fields that CLI flags override. */
export type SpecOverrides = Pick<WorkflowSpec, 'inputs' | 'model'>;

/** Loads an API object with its template. Validates no metadata but the names. Throws an `InputError`. */
export function loadWorkflowObject(document: InputDocument, template?: InputDocument): WorkflowDefinition {
  const workflow = parseWorkflowManifest(stripMetadata(document));
  const parsed = template && parseTemplate(withTemplateLocations(stripMetadata(template)));
  return loadManifest(workflow, {}, parsed).definition;
}

/** Validates a template object from the API server, as far as possible without a catalog. Throws an `InputError`. */
export function loadTemplateObject(document: InputDocument): WorkflowTemplate {
  const template = parseTemplate(stripMetadata(document));
  loadStandaloneTemplate(template, {});
  return template.manifest;
}

/** Loads a file's documents: one of any format, or a Workflow and the templates that it may refer to. */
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
    throw InputError.at((other ?? second).locate([]), `a second document starts here. ${hint}`);
  }
  const templates = documents.filter(isTemplateDocument).map(parseTemplate);
  const [template, duplicate] = templates.filter(({ name }) => name === wanted);
  if (duplicate) throw InputError.at(duplicate.locate([], 'key'), `two templates are named "${wanted}". Keep one.`);
  if (template) return loadManifest(workflow, overrides, template);
  const names = templates.map(({ name }) => name);
  const message = `this file has no template "${wanted}".${didYouMean(wanted, names) || ` It has ${names.join(', ')}.`}`;
  throw InputError.at(workflow.locate(['templateRef', 'name']), message);
}

/** Loads one document of any format. `fallbackName` is used if it has no name. */
export function loadWorkflowDocument(
  document: InputDocument,
  fallbackName: string,
  overrides: SpecOverrides = {},
): LoadedWorkflow {
  if (isTemplateDocument(document)) return loadStandaloneTemplate(parseTemplate(document), overrides);
  if (isManifestDocument(document)) return loadManifest(parseWorkflowManifest(document), overrides);
  const imported = importWorkflowDocument(document, hasTopic(overrides));
  const name = toObjectName(imported.name || fallbackName);
  const spec = overlaySpec(imported.spec, overrides);
  const annotations = imported.summary && { 'kubernetes.io/description': imported.summary.trim() };
  const manifest = buildWorkflow({ name, ...(annotations && { annotations }) }, spec);
  return { definition: { name, spec, warnings: imported.warnings, locate: imported.locate }, manifest };
}

function loadManifest(
  workflow: ParsedManifest<Workflow>,
  overrides: SpecOverrides,
  template?: ParsedManifest<WorkflowTemplate>,
): LoadedWorkflow {
  const { name, warnings, locate, manifest } = workflow;
  const own = overlaySpec(manifest.spec, overrides);
  if (!template || !own.templateRef) return finishLoading({ name, spec: own, warnings, locate }, manifest.metadata);
  const under = { spec: template.manifest.spec, locate: template.locate };
  const definition = {
    name,
    spec: applyTemplate(own, under.spec, locate),
    template: template.name,
    warnings: [...template.warnings, ...warnings],
    locate: overlayLocators(under, own, locate),
  };
  return finishLoading(definition, manifest.metadata);
}

/** Loads a template as if a Workflow referred to it and set only the overrides. */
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

/** Runs the checks that need the merged spec, and imports `spec.source`. */
function finishLoading(written: WorkflowDefinition, metadata: ManifestMetadata): LoadedWorkflow {
  const { spec, warnings, locate } = written;
  if (spec.planner !== undefined && spec.goal === undefined && !spec.templateRef) {
    throw InputError.at(locate(['planner'], 'key'), 'spec.planner has no goal to plan. Remove it, or give spec.goal.');
  }
  checkGitUrl(spec, locate);
  const manifest = buildWorkflow(toNewObjectMetadata(metadata), spec);
  const { source, ...outer } = spec;
  if (source === undefined) return { definition: written, manifest };

  const imported = importWorkflowDocument(readSource(source, locate(['source'])), hasTopic(outer));
  const merged = { spec: overlaySpec(imported.spec, outer), locate: overlayLocators(imported, outer, locate) };
  return { definition: { ...written, ...merged, warnings: [...warnings, ...imported.warnings] }, manifest };
}

function stripMetadata(document: InputDocument): InputDocument {
  const { metadata, ...object } = isRecord(document.value) ? document.value : {};
  const { name, generateName } = isRecord(metadata) ? metadata : {};
  return { ...document, value: { ...object, metadata: name === undefined ? { generateName } : { name } } };
}

/** Prefixes field paths, which would otherwise read as fields of the Workflow. */
function withTemplateLocations(template: InputDocument): InputDocument {
  const locate: InputDocument['locate'] = (field, part) => {
    const location = template.locate(field, part);
    return location.line === undefined ? { path: `the template's ${location.path}` } : location;
  };
  return { ...template, locate };
}

/** `expandWorkflow` rejects a password too, but only after the manifest may have been printed or sent to a cluster. */
function checkGitUrl(spec: WorkflowSpec, locate: FieldLocator): void {
  if (!hasCredentialsInUrl(fillInputs(spec.workspace?.git?.url ?? '', getInputValues(spec)))) return;
  const message = `spec.workspace.git.url is not valid with its inputs: ${GIT_PASSWORD_RULE}.`;
  throw InputError.at(locate(['workspace', 'git', 'url']), message);
}

function hasTopic({ inputs }: SpecOverrides): boolean {
  return Boolean(inputs?.topic?.trim());
}

/** Lines and columns are relative to the start of `spec.source`. */
function readSource(source: string, { path, line }: SourceLocation): InputDocument {
  const name = line === undefined ? path : `${path} (spec.source)`;
  return readDocument(decodeText(Buffer.from(source), name), name);
}
