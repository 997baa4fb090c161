import type { WorkflowSpec } from '../api/manifest.ts';
import { formatBytes, limits } from '../limits.ts';
import { Diagnostics, InputError, type FieldLocator } from '../parse/diagnostics.ts';
import { listChildren } from '../parse/json.ts';
import { getFilledLength } from '../parse/placeholders.ts';
import { parseLimits, tooDeepError } from '../parse/yaml.ts';
import { getInputValues, listTextFields } from './inputs.ts';

export function workflowTooLargeError(path: string): InputError {
  const limit = formatBytes(limits.workflowBytes);
  return InputError.at(path, `is over the limit of ${limit} a workflow. Move long text into a skill, or split it.`);
}

/** Throws once the data is too large or deep. Covers expanded aliases, and data that bypassed the YAML parser. */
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

/** No text in a run may be larger than the limit for an output. */
const MAX_TEXT_BYTES = limits.outputBytes;

/**
 * Defaults are copied into each step, and inputs into each placeholder, so a small workflow can expand to gigabytes.
 * This throws an `InputError` for such a workflow before anything is expanded.
 */
export function checkExpandedSize(spec: WorkflowSpec, locate: FieldLocator): void {
  const diagnostics = new Diagnostics(locate);
  const inputs = getInputValues(spec);
  const limit = formatBytes(MAX_TEXT_BYTES);
  for (const [name, value] of Object.entries(spec.defaults ?? {})) {
    const inheriting = (spec.steps ?? []).filter((step) => !(name in step));
    const bytes = inheriting.length * Buffer.byteLength(JSON.stringify(value));
    if (bytes <= MAX_TEXT_BYTES) continue;
    const message = `spec.defaults.${name} comes to ${formatBytes(bytes)} in all the steps that inherit it`;
    diagnostics.error(['defaults', name], `${message}, over the limit of ${limit}. Move long text into a skill.`);
  }
  const goal = { field: ['goal'], owner: 'spec.goal', text: spec.goal ?? '' };
  for (const { field, owner, text } of [goal, ...listTextFields(spec)]) {
    if (getFilledLength(text, inputs) <= MAX_TEXT_BYTES) continue;
    diagnostics.error(field, `${owner} has a text of over ${limit} with its inputs filled. Use each one once.`);
  }
  diagnostics.finish();
}
