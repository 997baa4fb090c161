import { formatField } from '../input/document.ts';
import type { FieldPath, InputDocument } from '../input/document.ts';
import { isFields } from '../input/fields.ts';
import { truncate } from '../input/text.ts';
import { Findings } from './findings.ts';
import { childrenOf } from './raw.ts';

/** Refuses each expression that YAML took for something of its own: a list, a map, or a tag where `!` meant "not". */
export function checkExpressionsAreText(manifest: InputDocument): void {
  const { spec } = isFields(manifest.value) ? manifest.value : {};
  const { defaults, steps } = isFields(spec) ? spec : {};
  const findings = new Findings((field, part) => manifest.placeOf(field, part));
  const check = (fields: unknown, at: FieldPath): void => {
    for (const [name, value] of childrenOf(fields).filter(([key]) => key === 'when' || key === 'forEach')) {
      const field = [...at, name];
      const fault = manifest.isTagged?.(field)
        ? 'starts with !, which YAML takes for a tag and drops. Put the whole expression in quotes.'
        : notText(value);
      if (fault) findings.error(field, `${formatField(field)} ${fault}`, 'key');
    }
  };
  check(defaults, ['spec', 'defaults']);
  for (const [index, step] of childrenOf(steps)) check(step, ['spec', 'steps', index]);
  findings.settle();
}

function notText(value: unknown): string | undefined {
  if (isFields(value)) return 'is a CEL expression, and YAML takes braces for a map. Write it without { } or {{ }}.';
  if (!Array.isArray(value)) return undefined;
  const quoted = `'${JSON.stringify(value).replaceAll("'", "''")}'`;
  return `is a CEL expression, not a YAML list. Write a list as text: ${truncate(quoted, 200)}`;
}
