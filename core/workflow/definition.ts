import { isFields } from '../input/fields.ts';
import { readDocument } from '../input/document.ts';
import type { InputDocument } from '../input/document.ts';
import { didYouMean, errorAt, InputError } from '../input/problem.ts';
import type { Place, Problem } from '../input/problem.ts';
import { decodeText } from '../input/text.ts';
import { holdsPassword } from '../workspace/address.ts';
import { Findings } from './findings.ts';
import type { PlaceOf } from './findings.ts';
import { importDocument, isManifest } from './import/formats.ts';
import { inputsOf } from './inputs.ts';
import { API_VERSION } from './manifest.ts';
import type { Workflow, WorkflowSpec } from './manifest.ts';
import { freshMetadata, toObjectName } from './metadata.ts';
import type { Metadata } from './metadata.ts';
import { overlay, overlayPlaces } from './overlay.ts';
import { fillInputs } from './placeholders.ts';
import { isTemplate, readTemplate, readWorkflow } from './read-manifest.ts';
import type { Written } from './read-manifest.ts';
import { applyTemplate, layOver } from './template.ts';
import type { WorkflowTemplate } from './template.ts';
import { PASSWORD_RULE } from './workspace.ts';

/** A workflow of the right shape, whatever its format was. Its ids, graph and inputs are the materializer's to check. */
export interface Definition {
  name: string;
  /** It has `steps` or `goal`, a source having been imported; or `templateRef`, where that template is not at hand. */
  spec: WorkflowSpec;
  /** The name of the template that it was made from. */
  template?: string;
  warnings: Problem[];
  /** Where a field of `spec`, such as `['steps', 2, 'agent']`, was written. */
  placeOf: PlaceOf;
}

/** A definition, and the manifest that gives the same one in a cluster. */
export interface Defined {
  definition: Definition;
  /** With its template applied, where that is at hand. */
  manifest: Workflow;
  /** Set where a template stood alone, with no Workflow to give its inputs. */
  isTemplate?: boolean;
  /** Where that template's schedule stands. The manifest has none. */
  schedule?: Place;
}

/** What a command's flags lay over a file. */
export type Overrides = Pick<WorkflowSpec, 'inputs' | 'model'>;

/**
 * Reads a Workflow such as the API server's, with the template that it names. Their metadata, but for the name,
 * is not judged. Throws an `InputError`.
 */
export function defineWorkflow(document: InputDocument, template?: InputDocument): Definition {
  const workflow = readWorkflow(withNameAlone(document));
  return defineManifest(workflow, {}, template && readTemplate(named(withNameAlone(template)))).definition;
}

/** Checks a template such as the API server's, as far as that needs no catalog. Throws an `InputError`. */
export function defineTemplate(document: InputDocument): WorkflowTemplate {
  const template = readTemplate(withNameAlone(document));
  defineFromTemplate(template, {});
  return template.manifest;
}

/** Reads a file's documents: one of any format, or a Workflow and the templates that it may name. */
export function defineDocuments(
  documents: readonly [InputDocument, ...InputDocument[]],
  fallbackName: string,
  overrides: Overrides = {},
): Defined {
  const [first, second] = documents;
  if (!second) return defineDocument(first, fallbackName, overrides);
  const [own, other] = documents.filter((document) => !isTemplate(document));
  const workflow = own && !other && isManifest(own) ? readWorkflow(own) : undefined;
  const wanted = workflow?.manifest.spec.templateRef?.name;
  if (!workflow || wanted === undefined) {
    const mend = 'Give each its own file; only a Workflow with templateRef may share one with its template.';
    throw new InputError([errorAt((other ?? second).placeOf([]), `a second document starts here. ${mend}`)]);
  }
  const templates = documents.filter(isTemplate).map(readTemplate);
  const [template, twin] = templates.filter(({ name }) => name === wanted);
  if (twin) throw new InputError([errorAt(twin.placeOf([], 'key'), `two templates are named "${wanted}". Keep one.`)]);
  if (template) return defineManifest(workflow, overrides, template);
  const names = templates.map(({ name }) => name);
  const message = `this file has no template "${wanted}".${didYouMean(wanted, names) || ` It has ${names.join(', ')}.`}`;
  throw new InputError([errorAt(workflow.placeOf(['templateRef', 'name']), message)]);
}

/** Reads a document of any format. `fallbackName` is for one that has no name. */
export function defineDocument(document: InputDocument, fallbackName: string, overrides: Overrides = {}): Defined {
  if (isTemplate(document)) return defineFromTemplate(readTemplate(document), overrides);
  if (isManifest(document)) return defineManifest(readWorkflow(document), overrides);
  const imported = importDocument(document, hasTopic(overrides));
  const name = toObjectName(imported.name || fallbackName);
  const spec = overlay(imported.spec, overrides);
  const annotations = imported.summary && { 'kubernetes.io/description': imported.summary.trim() };
  return {
    definition: { name, spec, warnings: imported.warnings, placeOf: imported.placeOf },
    manifest: {
      apiVersion: API_VERSION,
      kind: 'Workflow',
      metadata: { name, ...(annotations && { annotations }) },
      spec,
    },
  };
}

function defineManifest(
  workflow: Written<Workflow>,
  overrides: Overrides,
  template?: Written<WorkflowTemplate>,
): Defined {
  const { name, warnings, placeOf, manifest } = workflow;
  const own = overlay(manifest.spec, overrides);
  if (!template || !own.templateRef) return complete({ name, spec: own, warnings, placeOf }, manifest.metadata);
  const under = { spec: template.manifest.spec, placeOf: template.placeOf };
  const definition = {
    name,
    spec: applyTemplate(own, under.spec, placeOf),
    template: template.name,
    warnings: [...template.warnings, ...warnings],
    placeOf: overlayPlaces(under, own, placeOf),
  };
  return complete(definition, manifest.metadata);
}

/** The run that a Workflow would give which names the template and has nothing but the overrides. */
function defineFromTemplate(template: Written<WorkflowTemplate>, overrides: Overrides): Defined {
  const { name, warnings, placeOf, manifest } = template;
  const findings = new Findings(() => ({ path: '--input' }));
  const spec = layOver({ ...overrides, templateRef: { name } }, manifest.spec, findings);
  findings.settle();
  return {
    ...complete({ name, spec, template: name, warnings, placeOf }, manifest.metadata),
    isTemplate: true,
    ...(manifest.spec.schedule && { schedule: placeOf(['schedule'], 'key') }),
  };
}

/** Makes the checks that need the whole spec, and imports its source. */
function complete(written: Definition, metadata: Metadata): Defined {
  const { spec, warnings, placeOf } = written;
  if (spec.planner !== undefined && spec.goal === undefined && !spec.templateRef) {
    const message = 'spec.planner has no goal to plan. Remove it, or give spec.goal.';
    throw new InputError([errorAt(placeOf(['planner'], 'key'), message)]);
  }
  checkAddress(spec, placeOf);
  const manifest: Workflow = { apiVersion: API_VERSION, kind: 'Workflow', metadata: freshMetadata(metadata), spec };
  const { source, ...outer } = spec;
  if (source === undefined) return { definition: written, manifest };

  const imported = importDocument(readSource(source, placeOf(['source'])), hasTopic(outer));
  const definition: Definition = {
    ...written,
    spec: overlay(imported.spec, outer),
    warnings: [...warnings, ...imported.warnings],
    placeOf: overlayPlaces(imported, outer, placeOf),
  };
  return { definition, manifest };
}

function withNameAlone(document: InputDocument): InputDocument {
  const { metadata, ...object } = isFields(document.value) ? document.value : {};
  const { name, generateName } = isFields(metadata) ? metadata : {};
  return { ...document, value: { ...object, metadata: name === undefined ? { generateName } : { name } } };
}

/** A field's path alone would be taken for one of the Workflow. */
function named(template: InputDocument): InputDocument {
  const placeOf: InputDocument['placeOf'] = (field, part) => {
    const place = template.placeOf(field, part);
    return place.line === undefined ? { path: `the template's ${place.path}` } : place;
  };
  return { ...template, placeOf };
}

/** The materializer would refuse it too, but only once the manifest had been printed or sent to a cluster. */
function checkAddress(spec: WorkflowSpec, placeOf: PlaceOf): void {
  if (!holdsPassword(fillInputs(spec.workspace?.git?.url ?? '', inputsOf(spec)))) return;
  const message = `spec.workspace.git.url is not valid with its inputs: ${PASSWORD_RULE}.`;
  throw new InputError([errorAt(placeOf(['workspace', 'git', 'url']), message)]);
}

function hasTopic({ inputs }: Overrides): boolean {
  return Boolean(inputs?.topic?.trim());
}

/** Lines and columns in a source count from its own start. */
function readSource(source: string, { path, line }: Place): InputDocument {
  const name = line === undefined ? path : `${path} (spec.source)`;
  return readDocument(decodeText(Buffer.from(source), name), name);
}
