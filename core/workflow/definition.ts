import { isFields } from '../input/fields.ts';
import { readDocument } from '../input/document.ts';
import type { InputDocument } from '../input/document.ts';
import { errorAt, InputError } from '../input/problem.ts';
import type { Place, Problem } from '../input/problem.ts';
import { parseShape } from '../input/shape.ts';
import { decodeText } from '../input/text.ts';
import { holdsPassword } from '../workspace/address.ts';
import { Findings } from './findings.ts';
import type { PlaceOf } from './findings.ts';
import { importDocument, isManifest } from './import/formats.ts';
import { inputsOf } from './inputs.ts';
import { API_VERSION, workflowSchema } from './manifest.ts';
import type { Workflow, WorkflowSpec } from './manifest.ts';
import { freshMetadata, toObjectName } from './metadata.ts';
import { overlay, overlayPlaces } from './overlay.ts';
import { fillInputs, INPUT_NAME_RULE } from './placeholders.ts';
import { missingQuotes } from './quotes.ts';
import { checkSize } from './raw.ts';
import { refuseUnsupported } from './unsupported.ts';
import { PASSWORD_RULE } from './workspace.ts';

/** A workflow of the right shape, whatever its format was. Its ids, graph and inputs are the materializer's to check. */
export interface Definition {
  name: string;
  /** It has `steps` or `goal`: a source has been imported. */
  spec: WorkflowSpec;
  warnings: Problem[];
  /** Where a field of `spec`, such as `['steps', 2, 'agent']`, was written. */
  placeOf: PlaceOf;
}

/** A definition, and the manifest that gives the same one in a cluster. */
export interface Defined {
  definition: Definition;
  manifest: Workflow;
}

/** What a command's flags lay over a file. */
export type Overrides = Pick<WorkflowSpec, 'inputs' | 'model'>;

/** Reads a manifest such as the API server's, whose metadata, but for the name, is not judged. Throws an `InputError`. */
export function defineWorkflow(document: InputDocument): Definition {
  const { metadata, ...object } = isFields(document.value) ? document.value : {};
  const { name, generateName } = isFields(metadata) ? metadata : {};
  const value = { ...object, metadata: name === undefined ? { generateName } : { name } };
  return defineManifest({ ...document, value }, {}).definition;
}

/** Reads a document of any format. `fallbackName` is for one that has no name. */
export function defineDocument(document: InputDocument, fallbackName: string, overrides: Overrides = {}): Defined {
  if (isManifest(document)) return defineManifest(document, overrides);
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

function defineManifest(document: InputDocument, overrides: Overrides): Defined {
  const placeOf: PlaceOf = (field, part) => document.placeOf(['spec', ...field], part);
  checkKind(document);
  checkSize(isFields(document.value) && document.value.spec, placeOf([]).path);
  refuseUnsupported(document);
  const { value: written, retyped } = parseShape(document, workflowSchema);
  checkChoice(written.spec, placeOf);
  checkInputNames(document);

  const metadata = freshMetadata(written.metadata);
  const manifest: Workflow = {
    apiVersion: API_VERSION,
    kind: 'Workflow',
    metadata,
    spec: overlay(written.spec, overrides),
  };
  checkAddress(manifest.spec, placeOf);
  const name = metadata.name ?? (metadata.generateName ?? '').replace(/-+$/, '');
  const warnings = [...document.warnings, ...missingQuotes(document, written, retyped)];
  const { source, ...outer } = manifest.spec;
  if (source === undefined) return { definition: { name, spec: outer, warnings, placeOf }, manifest };

  const imported = importDocument(readSource(source, placeOf(['source'])), hasTopic(outer));
  const definition: Definition = {
    name,
    spec: overlay(imported.spec, outer),
    warnings: [...warnings, ...imported.warnings],
    placeOf: overlayPlaces(imported, outer, placeOf),
  };
  return { definition, manifest };
}

/** Some other object would otherwise get an error for each of its fields. */
function checkKind(document: InputDocument): void {
  const { kind } = isFields(document.value) ? document.value : {};
  if (typeof kind !== 'string' || /^workflow/i.test(kind)) return;
  const mend = kind === 'List' ? 'Give one of its items by itself.' : 'Give a manifest with "kind: Workflow".';
  throw new InputError([errorAt(document.placeOf(['kind']), `the kind is "${kind}", not Workflow. ${mend}`)]);
}

function checkChoice(spec: WorkflowSpec, placeOf: PlaceOf): void {
  const findings = new Findings(placeOf);
  const [first, second] = (['steps', 'source', 'goal'] as const).filter((key) => spec[key] !== undefined);
  if (!first) findings.error([], 'spec has nothing to run. Give it one of steps, source and goal.', 'key');
  if (second) findings.error([second], `spec has both ${first} and ${second}. Keep one.`, 'key');
  if (spec.planner !== undefined && spec.goal === undefined) {
    findings.error(['planner'], 'spec.planner has no goal to plan. Remove it, or give spec.goal.', 'key');
  }
  findings.settle();
}

/** The materializer would refuse it too, but only once the manifest had been printed or sent to a cluster. */
function checkAddress(spec: WorkflowSpec, placeOf: PlaceOf): void {
  if (!holdsPassword(fillInputs(spec.workspace?.git?.url ?? '', inputsOf(spec)))) return;
  const message = `spec.workspace.git.url is not valid with its inputs: ${PASSWORD_RULE}.`;
  throw new InputError([errorAt(placeOf(['workspace', 'git', 'url']), message)]);
}

/** zod drops this one key from a record without a word. */
function checkInputNames(document: InputDocument): void {
  const { spec } = isFields(document.value) ? document.value : {};
  if (!isFields(spec) || !isFields(spec.inputs) || !Object.hasOwn(spec.inputs, '__proto__')) return;
  const place = document.placeOf(['spec', 'inputs', '__proto__'], 'key');
  throw new InputError([errorAt(place, `spec.inputs.__proto__ is not a valid name: ${INPUT_NAME_RULE}.`)]);
}

function hasTopic({ inputs }: Overrides): boolean {
  return Boolean(inputs?.topic?.trim());
}

/** Lines and columns in a source count from its own start. */
function readSource(source: string, { path, line }: Place): InputDocument {
  const name = line === undefined ? path : `${path} (spec.source)`;
  return readDocument(decodeText(Buffer.from(source), name), name);
}
