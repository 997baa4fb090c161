import { digestOf } from '../digest.ts';
import type { SkillUse } from '../run/assignment.ts';
import type { Skill } from './catalog.ts';

/** Which skills a result was made with. The fingerprint is agentic-orchestration's, so that records can be compared. */
export function skillUse(skills: readonly Pick<Skill, 'id' | 'digest'>[], mcpIds: readonly string[] = []): SkillUse {
  const digests = new Map(skills.map(({ id, digest }) => [id, digest]));
  const ids = sorted(digests.keys());
  return {
    ids,
    fingerprint: mcpIds.length > 0 ? `${fingerprintOf(sorted(mcpIds))}+${fingerprintOf(ids)}` : fingerprintOf(ids),
    digest: digestOf(JSON.stringify(ids.map((id) => [id, digests.get(id)]))),
  };
}

/** Python sorts by code point, which is the order of UTF-8 and not that of UTF-16. */
function sorted(ids: Iterable<string>): string[] {
  return [...new Set(ids)].sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
}

function fingerprintOf(ids: readonly string[]): string {
  return ids.length === 0 ? 'none' : digestOf(`[${ids.map(asciiJson).join(', ')}]`).slice(0, 12);
}

/** A string as Python's `json.dumps` writes it. */
function asciiJson(text: string): string {
  return JSON.stringify(text).replaceAll(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
