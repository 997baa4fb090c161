/** What became of a step, the worst first. The first four are of a step that had succeeded. */
export const comparisonOutcomes = [
    'Regressed',
    'Unproven',
    'Concern',
    'Skipped',
    'Removed',
    'StillFailing',
    'Added',
    'Fixed',
    'Changed',
    'Same',
];
export const DIFF_SIDES = ['before', 'after'];
export function hasBoth(both) {
    return Boolean(both.before && both.after);
}
export function mapBoth({ before, after }, make) {
    return { before: make(before, 'before'), after: make(after, 'after') };
}
export async function readBoth(both, read) {
    const [before, after] = await Promise.all([read(both.before, 'before'), read(both.after, 'after')]);
    return { before, after };
}
