// Serves the workers of release 0.1.0, which a run that started before the upgrade has pinned. They send no protocol
// version, read an assignment as one JSON string, and can't download blobs.
//
// Delete this file one release after the typed assignment ships, together with `LegacyAssignment` in worker.proto
// (reserve its field number) and `WorkerStream.sendLegacyAssignment`.
import { listAssignmentTexts, mapAssignmentTexts, type PreparedAssignment } from '../../core/run/assignment.ts';
import type { Payload } from '../../core/run/payload.ts';

/** What `Hello.protocol_version` reads as if the worker does not set it. */
export const LEGACY_PROTOCOL_VERSION = 0;

/** The size of the blobs that `buildLegacyAssignment` inlines, which counts against the controller's memory budget. */
export function countInlinedBytes(assignment: PreparedAssignment): number {
  return listAssignmentTexts(assignment).reduce((sum, payload) => sum + ('blob' in payload ? payload.bytes : 0), 0);
}

/** Returns the assignment as JSON, with every blob inlined. */
export async function buildLegacyAssignment(
  assignment: PreparedAssignment,
  read: (payload: Payload) => Promise<string>,
): Promise<string> {
  const texts = new Map<Payload, string>();
  for (const payload of listAssignmentTexts(assignment)) texts.set(payload, await read(payload));
  const { checkpoints, ...inlined } = mapAssignmentTexts(assignment, (payload) => texts.get(payload) ?? '');
  return JSON.stringify({ ...inlined, checkpoints: checkpoints.map((json): unknown => JSON.parse(json)) });
}
