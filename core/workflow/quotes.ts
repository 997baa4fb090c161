import { formatField } from '../input/document.ts';
import type { FieldPath, InputDocument } from '../input/document.ts';
import type { Problem } from '../input/problem.ts';
import { Findings } from './findings.ts';
import type { Workflow } from './manifest.ts';
import { kubectlNeedsQuotes } from './print.ts';
import { childrenOf } from './raw.ts';

/**
 * Warns of each text in a manifest that Skillwave takes as it was typed, and kubectl for a number or a truth value,
 * or not at all: its parser ends a text at a `?` inside brackets.
 * `retyped` has those that are no text in YAML 1.2 either.
 */
export function missingQuotes(
  document: InputDocument,
  manifest: Pick<Workflow, 'metadata' | 'spec'>,
  retyped: FieldPath[],
): Problem[] {
  const findings = new Findings((field, part) => document.placeOf(field, part));
  const warn = (field: FieldPath, part?: 'key'): void => {
    const typed = document.typedText(field, part);
    if (typed === undefined) return;
    const subject = part ? `the key ${typed} in ${formatField(field.slice(0, -1))}` : formatField(field);
    findings.warn(field, `${subject} is taken as text here, but kubectl needs quotes for that: "${typed}".`, part);
  };
  const needsQuotes = (text: string, field: FieldPath): boolean =>
    kubectlNeedsQuotes(text) || (text.includes('?') && Boolean(document.isInBrackets?.(field)));
  const visit = (value: unknown, field: FieldPath): void => {
    if (typeof value === 'string' && needsQuotes(value, field)) warn(field);
    for (const [key, child] of childrenOf(value)) {
      if (typeof key === 'string' && needsQuotes(key, [...field, key])) warn([...field, key], 'key');
      visit(child, [...field, key]);
    }
  };
  for (const field of retyped) warn(field);
  visit({ metadata: manifest.metadata, spec: manifest.spec }, []);
  return findings.settle();
}
