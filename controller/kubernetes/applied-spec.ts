// Client-side `kubectl apply` drops null values, so `{const: null}` in an output schema would accept anything.
// It also writes the whole manifest into an annotation, from which the schemas are restored.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const step = z.looseObject({ outputSchema: z.unknown().optional() });
const specSchema = z.looseObject({ defaults: step.optional(), steps: z.array(step).optional() });
const manifestSchema = z.object({ spec: specSchema });

type Step = z.infer<typeof step>;

function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (typeof value !== 'object' || value === null) return value;
  const present = Object.entries(value).filter(([, member]) => member !== null);
  return Object.fromEntries(present.map(([key, member]) => [key, withoutNulls(member)]));
}

/** A schema that differs in more than its nulls was edited since, and stays as it is. */
function restore(stored: Step, applied: Step | undefined): Step {
  const { outputSchema } = applied ?? {};
  const isSame = outputSchema && isDeepStrictEqual(withoutNulls(outputSchema), stored.outputSchema);
  return isSame ? { ...stored, outputSchema } : stored;
}

/** The spec of a Workflow or a template, with the nulls that kubectl dropped from its output schemas. */
export function appliedSpec(spec: unknown, annotations: Record<string, string> = {}): unknown {
  const manifest = annotations[LAST_APPLIED];
  if (!manifest?.includes(':null')) return spec;
  try {
    const applied = manifestSchema.parse(JSON.parse(manifest)).spec;
    const { defaults, steps } = specSchema.parse(spec);
    return {
      ...(spec as object),
      ...(defaults && { defaults: restore(defaults, applied.defaults) }),
      ...(steps && { steps: steps.map((stored, index) => restore(stored, applied.steps?.[index])) }),
    };
  } catch {
    // Anyone can write the annotation, and a malformed spec gets its error where it is checked.
    return spec;
  }
}
