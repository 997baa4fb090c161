import { z } from 'zod';
import { sha256Hex } from '../digest.ts';
import type { Skill } from './catalog.ts';

/** The skills that a step's model never saw in full. */
const unreadSkillsSchema = z.object({
  cut: z.array(z.string()),
  absent: z.array(z.string()),
  /** The step had only on-demand skills, and loaded none of them. */
  onDemand: z.boolean(),
});

/** The skills that a result was produced with. */
export const skillUseSchema = z.object({
  ids: z.array(z.string()),
  fingerprint: z.string(),
  /** A digest of those skills' content. */
  digest: z.string(),
  unread: unreadSkillsSchema.optional(),
});

export type SkillUse = z.infer<typeof skillUseSchema>;
export type UnreadSkills = z.infer<typeof unreadSkillsSchema>;

/** The fingerprint is computed as agentic-orchestration computes it, so that records are comparable. */
export function buildSkillUse(skills: Pick<Skill, 'id' | 'digest'>[], mcpIds: readonly string[] = []): SkillUse {
  const digests = new Map(skills.map(({ id, digest }) => [id, digest]));
  const ids = sortByCodePoint(digests.keys());
  return {
    ids,
    fingerprint: mcpIds.length > 0 ? `${hashIds(sortByCodePoint(mcpIds))}+${hashIds(ids)}` : hashIds(ids),
    digest: sha256Hex(JSON.stringify(ids.map((id) => [id, digests.get(id)]))),
  };
}

/** Python sorts by code point, which matches UTF-8 byte order and differs from JavaScript's UTF-16 order. */
function sortByCodePoint(ids: Iterable<string>): string[] {
  return [...new Set(ids)].sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
}

function hashIds(ids: readonly string[]): string {
  return ids.length === 0 ? 'none' : sha256Hex(`[${ids.map(toAsciiJson).join(', ')}]`).slice(0, 12);
}

/** Encodes a string as Python's `json.dumps` does. */
function toAsciiJson(text: string): string {
  return JSON.stringify(text).replaceAll(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
