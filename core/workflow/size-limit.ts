import type { WorkflowSpec } from '../api/manifest.ts';
import { formatBytes, limits } from '../limits.ts';
import { Diagnostics, InputError, type FieldLocator } from '../parse/diagnostics.ts';
import { listChildren } from '../parse/json.ts';
import { getFilledLength } from '../parse/placeholders.ts';
import { parseLimits, tooDeepError } from '../parse/yaml.ts';
import { listTextFields } from './inputs.ts';

export function workflowTooLargeError(path: string): InputError {
  const limit = formatBytes(limits.workflowBytes);
  return InputError.at(path, `is over the limit of ${limit} a workflow. Move long text into a skill, or split it.`);
}

/** Refuses data that is past a limit with its aliases expanded, or that no YAML reader has seen. It stops there. */
export function checkWorkflowSize(root: unknown, path: string): void {
  let bytes = 0;
  const measure = (value: unknown, depth: number): void => {
    if (depth > parseLimits.depth) throw tooDeepError({ path });
    if (typeof value === 'string') bytes += Buffer.byteLength(value);
    if (bytes > limits.workflowBytes) throw workflowTooLargeError(path);
    for (const [key, child] of listChildren(value)) {
      bytes += typeof key === 'string' ? key.length + 1 : 1;
      measure(child, depth + 1);
    }
  };
  measure(root, 0);
}

/** No text that a run holds may be larger than an output. */
const MAX_TEXT_BYTES = limits.outputBytes;

/**
 * Defaults are copied into each step and inputs into each placeholder, so a small workflow can stand for gigabytes.
 * This throws an `InputError` for one that does, before any of it is built.
 */
export function checkExpandedSize(
  spec: WorkflowSpec,
  inputs: Readonly<Record<string, string>>,
  locate: FieldLocator,
): void {
  const diagnostics = new Diagnostics(locate);
  for (const [name, value] of Object.entries(spec.defaults ?? {})) {
    const inheriting = (spec.steps ?? []).filter((step) => !(name in step));
    const bytes = inheriting.length * Buffer.byteLength(JSON.stringify(value));
    if (bytes <= MAX_TEXT_BYTES) continue;
    const message = `spec.defaults.${name} comes to ${formatBytes(bytes)} in all the steps that inherit it`;
    diagnostics.error(
      ['defaults', name],
      `${message}, over the limit of ${formatBytes(MAX_TEXT_BYTES)}. Move long text into a skill.`,
    );
  }
  const goal = { field: ['goal'], owner: 'spec.goal', text: spec.goal ?? '' };
  for (const { field, owner, text } of [goal, ...listTextFields(spec)]) {
    if (getFilledLength(text, inputs) <= MAX_TEXT_BYTES) continue;
    diagnostics.error(
      field,
      `${owner} has a text of over ${formatBytes(MAX_TEXT_BYTES)} with its inputs filled. Use each one once.`,
    );
  }
  diagnostics.finish();
}
