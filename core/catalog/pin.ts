import { z } from 'zod';

/** How a run's log refers to its catalog snapshot. It holds ids and digests, never content. */
export const catalogPinSchema = z.object({
  digest: z.string(),
  /** The content-addressed names of the snapshot's parts. */
  parts: z.array(z.string()),
  /** Indexes into `parts` of what every step needs: the pack's index. */
  common: z.array(z.int()),
  /** Indexes into `parts` of the skills' bodies, which are all that routing and planning need. */
  bodies: z.array(z.int()),
  /** For each skill id, the indexes into `parts` of its body and of every file that it may read. */
  bySkill: z.array(z.tuple([z.string(), z.array(z.int())])),
  /** For each skill id, its version: a prefix of its digest. */
  versions: z.array(z.tuple([z.string(), z.string()])).optional(),
});

export type CatalogPin = z.infer<typeof catalogPinSchema>;

/** A run's immutable copy of the catalog: the pin, and the bytes of each part. */
export interface CatalogSnapshot {
  pin: CatalogPin;
  parts: ReadonlyMap<string, Uint8Array>;
}

/** Returns the parts that a worker needs to use these skills, or to read every body. */
export function listRequiredParts(pin: CatalogPin, skills: readonly string[] | 'bodies'): string[] {
  const wanted = new Set(skills === 'bodies' ? [] : skills);
  const own = skills === 'bodies' ? pin.bodies : pin.bySkill.flatMap(([id, at]) => (wanted.has(id) ? at : []));
  const positions = new Set([...pin.common, ...own]);
  return pin.parts.filter((_, position) => positions.has(position));
}
