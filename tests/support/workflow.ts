import { stringify } from 'yaml';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { openCatalogSnapshot } from '../../core/catalog/pack/read.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { readDocument } from '../../core/parse/document.ts';
import { loadWorkflowDocument, type SpecOverrides } from '../../core/workflow/definition.ts';
import { expandWorkflow } from '../../core/workflow/expand.ts';
import { scratch } from './scratch.ts';

/** A manifest whose spec, given as YAML or as data, starts on line 5 and in column 3. */
export function manifestText(spec: string | object) {
  const text = typeof spec === 'string' ? spec.replace(/^\n/, '') : stringify(spec);
  const head = 'apiVersion: skillwave.dev/v1alpha1\nkind: Workflow\nmetadata: {name: test}\nspec:\n';
  return head + text.replaceAll(/^(?=.)/gm, '  ');
}

export const define = (text: string, overrides?: SpecOverrides) =>
  loadWorkflowDocument(readDocument(text, 'w.yaml'), 'w', overrides);

/** The agent `echo`, the skills `pr_review` and `release_process`, and these files. */
export function smallCatalog(files: Record<string, string> = {}) {
  const skill = (id: string, description: string) => stringify({ id, description, content: { body: `BODY OF ${id}` } });
  return loadCatalogFolder(
    scratch({
      'agent_providers/echo.yaml': 'id: echo\ntype: echo',
      'agent_skills/pr_review.yaml': skill('pr_review', 'Reviews a pull request for defects'),
      'agent_skills/release_process.yaml': skill('release_process', 'Cuts a release and writes its changelog'),
      ...files,
    }),
  );
}

/** Loads and expands a workflow, and opens the snapshot as a worker would. */
export function expandText(text: string, catalog = smallCatalog(), overrides?: SpecOverrides) {
  const { definition } = define(text, overrides);
  const run = expandWorkflow(definition, catalog, 'default');
  const pinned = openCatalogSnapshot(run.snapshot.pin.digest, (name) => run.snapshot.parts.get(name));
  return { ...run, spec: definition.spec, pinned };
}

/** The message of the InputError that the action throws. */
export function catchInputError(action: () => unknown) {
  try {
    action();
  } catch (error) {
    if (error instanceof InputError) return error.message;
    throw error;
  }
  throw new Error('The input was accepted.');
}
