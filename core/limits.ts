export const KiB = 1024;
export const MiB = 1024 * KiB;

/** Limits on one run. An error about exceeding one names the limit. */
export const limits = {
  workflowBytes: MiB,
  steps: 5000,
  outputBytes: 8 * MiB,
  /** All dependency outputs passed to one step. */
  dependencyBytes: 128 * MiB,
  /** All outputs that one expression reads. */
  expressionBytes: 32 * MiB,
  /** All fan items of a run. */
  itemBytes: 32 * MiB,
  catalogBytes: 32 * MiB,
  /** The patch of a turn, a step or the run. */
  changesBytes: 8 * MiB,
  /** The full size of the files that one turn creates or changes. */
  changedFileBytes: 64 * MiB,
} as const;

/** Formats a size: `512 B`, `1.5 KiB`, `8 MiB`. */
export function formatBytes(bytes: number): string {
  const [unit, name] = bytes >= MiB ? [MiB, 'MiB'] : bytes >= KiB ? [KiB, 'KiB'] : [1, 'B'];
  return `${Number((bytes / unit).toFixed(1))} ${name}`;
}
