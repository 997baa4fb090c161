export const KiB = 1024;
export const MiB = 1024 * KiB;
/** What one run may hold. Whatever passes a limit is refused by the limit's name. */
export const limits = {
    workflowBytes: MiB,
    steps: 5000,
    outputBytes: 8 * MiB,
    /** The outputs that one step is shown. */
    dependencyBytes: 128 * MiB,
    /** The outputs that one expression reads. */
    expressionBytes: 32 * MiB,
    /** The items of all of a run's fans. */
    itemBytes: 32 * MiB,
    catalogBytes: 32 * MiB,
    /** A patch: of a turn, a step or the run. */
    changesBytes: 8 * MiB,
    /** The files that one turn creates or changes, at their whole size. */
    changedFileBytes: 64 * MiB,
};
/** A size as people read it: `512 B`, `1.5 KiB`, `8 MiB`. */
export function formatBytes(bytes) {
    const [unit, name] = bytes >= MiB ? [MiB, 'MiB'] : bytes >= KiB ? [KiB, 'KiB'] : [1, 'B'];
    return `${Number((bytes / unit).toFixed(1))} ${name}`;
}
