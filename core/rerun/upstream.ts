import { startOf } from '../run/entry.ts';
import type { Body } from '../run/entry.ts';
import { ancestorsOf, hasFiles, shownTo } from '../run/lineage.ts';
import type { Run, StepState } from '../run/run.ts';
import { CHECKOUT_STEP, hasSchema } from '../workflow/step.ts';
import type { Step } from '../workflow/step.ts';
import type { Ingredient, Subject } from './ingredient.ts';

/** What a step has from those before it. A blob is named by its content, so none is read. */
export function upstreamIngredients(subject: Subject, run: Run): Ingredient[] {
  const { kind } = subject.step.work;
  if (kind === 'checkout') return [sourceOf(run)];
  return kind === 'plan' ? [] : [...shownTo(run, subject).map(ofDependency), ...ofWorkspace(subject.step, run)];
}

const contentOf = (body: Body): string => ('text' in body ? `text ${body.text}` : `blob ${body.blob}`);

function ofDependency({ step, phase, output, cause, fan, failures }: StepState): Ingredient {
  const name = step.spec.id;
  const form = fan || hasSchema(step) ? 'JSON' : 'plain';
  const printed = phase === 'Failed' ? failures.at(-1)?.output : undefined;
  const value = output ? `${form} ${contentOf(output)}` : `${phase} ${cause?.message} ${printed ?? ''}`;
  return { kind: 'Dependency', name, label: `the result of step "${name}"`, value };
}

/** A whole commit id names the same files at any address, as each run's copy of a folder has its own. */
function sourceOf({ started }: Run): Ingredient {
  const { git, skills } = started?.workspace ?? {};
  const isCommit = /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(git?.ref ?? '');
  const value = { url: isCommit ? undefined : git?.url, ref: git?.ref, skills };
  return { kind: 'Workspace', label: 'the workspace', value };
}

function ofWorkspace(step: Step, run: Run): Ingredient[] {
  if (!run.started?.workspace) return [];
  // Whoever approves may have looked at the files.
  const withFiles = hasFiles(step) || step.work.kind === 'approval';
  const changed = new Map<string, string[]>();
  for (const { step: own, item, changes } of ancestorsOf(run, step, withFiles)) {
    const { id } = (item?.of.step ?? own).spec;
    if (changes) changed.set(id, [...(changed.get(id) ?? []), contentOf(changes)]);
  }
  const files = [...changed].map(([name, all]): Ingredient => ({
    kind: 'Files',
    name,
    label: `the patch of step "${name}"`,
    value: all.join('\0'),
  }));
  return withFiles ? [ofCommit(run), ...files] : files;
}

/** The checkout's output starts with its commit, and may go on with the repository's skills. */
export function pinnedCommit(run: Run): string | undefined {
  const output = run.steps.get(CHECKOUT_STEP)?.output;
  return output && /^\{"commit":"(\w+)"/.exec(startOf(output))?.[1];
}

function ofCommit(run: Run): Ingredient {
  return { kind: 'Workspace', name: CHECKOUT_STEP, label: "the workspace's commit", value: pinnedCommit(run) ?? '' };
}
