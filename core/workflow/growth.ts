import { formatBytes, limits } from '../limits.ts';
import { Findings } from './findings.ts';
import type { PlaceOf } from './findings.ts';
import { templatesOf } from './inputs.ts';
import type { WorkflowSpec } from './manifest.ts';
import { filledLength } from './placeholders.ts';

/** No text that a run holds may be larger than an output. */
const LIMIT = limits.outputBytes;

/**
 * Defaults are copied into each step and inputs into each placeholder, so a small workflow can stand for gigabytes.
 * This throws an `InputError` for one that does, before any of it is built.
 */
export function checkGrowth(spec: WorkflowSpec, inputs: Readonly<Record<string, string>>, placeOf: PlaceOf): void {
  const findings = new Findings(placeOf);
  for (const [name, value] of Object.entries(spec.defaults ?? {})) {
    const heirs = (spec.steps ?? []).filter((step) => !(name in step));
    const bytes = heirs.length * Buffer.byteLength(JSON.stringify(value));
    if (bytes <= LIMIT) continue;
    const message = `spec.defaults.${name} comes to ${formatBytes(bytes)} in all the steps that inherit it`;
    findings.error(
      ['defaults', name],
      `${message}, over the limit of ${formatBytes(LIMIT)}. Move long text into a skill.`,
    );
  }
  const goal = { field: ['goal'], owner: 'spec.goal', text: spec.goal ?? '' };
  for (const { field, owner, text } of [goal, ...templatesOf(spec)]) {
    if (filledLength(text, inputs) <= LIMIT) continue;
    findings.error(
      field,
      `${owner} has a text of over ${formatBytes(LIMIT)} with its inputs filled. Use each one once.`,
    );
  }
  findings.settle();
}
