import { questionReasons } from '../../core/run/assignment.ts';
import { countSteps, findWorstHealth, healthLevels } from '../../core/run/health.ts';
export const isQuestion = (reason) => questionReasons.some((each) => each === reason);
/** Whether the step needs somebody's eye. That the budget is spent is told once, of the run or the fan. */
export function needsAttention({ health, reason }) {
    return healthLevels.indexOf(health) <= healthLevels.indexOf('Concern') && reason !== 'BudgetSpent';
}
/** The steps with each fan's items under it. */
export function groupFanItems(steps) {
    const groups = new Map();
    for (const step of steps) {
        const fan = step.itemOf === undefined ? undefined : groups.get(step.itemOf);
        if (fan)
            fan.items.push(step);
        else
            groups.set(step.id, { step, items: [], unhealthy: [] });
    }
    for (const fan of groups.values()) {
        fan.unhealthy = fan.items
            .filter(needsAttention)
            .sort((a, b) => healthLevels.indexOf(a.health) - healthLevels.indexOf(b.health));
    }
    return [...groups.values()];
}
export const countInPhase = (items, phase) => items.reduce((sum, item) => sum + Number(item.phase === phase), 0);
/** `120/500 items, 20 running, 2 failed` */
export function describeItemCounts(items) {
    const counts = {
        reused: items.filter(({ reused }) => reused).length,
        running: items.filter(({ phase, health, stoppedAt }) => phase === 'Running' && health !== 'Blocked' && !stoppedAt)
            .length,
        interrupted: items.filter((item) => getStatusLabel(item) === INTERRUPTED).length,
        blocked: items.filter(({ health }) => health === 'Blocked').length,
        failed: countInPhase(items, 'Failed'),
        cancelled: countInPhase(items, 'Cancelled'),
    };
    const others = Object.entries(counts).flatMap(([name, amount]) => (amount > 0 ? [`${amount} ${name}`] : []));
    return [`${countInPhase(items, 'Succeeded')}/${items.length} items`, ...others].join(', ');
}
// The one word that the CLI and the page show for a step or a wave.
/** The reason of a local run whose process has stopped, and of the steps that it was running. */
export const INTERRUPTED = 'Interrupted';
/** Worst first. Each label that is no health stands next to the health that such a step has. */
export const statusLabels = [
    'Failed',
    INTERRUPTED,
    'Stalled',
    'Blocked',
    'Concern',
    'Healthy',
    'Cancelled',
    'Not started',
    'Waiting',
    'Complete',
    'Skipped',
];
/** A step's health, unless that would say that it runs, will run or has run when it does not. */
export function getStatusLabel({ phase, health, reason }) {
    if (phase === 'Cancelled' || phase === 'Skipped')
        return phase;
    if (health === 'Stalled' && reason === INTERRUPTED)
        return INTERRUPTED;
    return health === 'Waiting' && reason === 'NotStarted' ? 'Not started' : health;
}
export function findWorstLabel(labels) {
    const present = new Set(labels);
    return statusLabels.find((label) => present.has(label)) ?? 'Complete';
}
/** Each wave with the health of its worst step. The page calls this too, so that no update has to carry the waves. */
export function groupWaves(steps) {
    const byWave = new Map();
    for (const step of steps) {
        const waveSteps = byWave.get(step.wave) ?? [];
        waveSteps.push(step);
        byWave.set(step.wave, waveSteps);
    }
    return [...byWave]
        .map(([wave, waveSteps]) => ({
        wave,
        health: findWorstHealth(waveSteps)?.health ?? 'Complete',
        label: findWorstLabel(waveSteps.map(getStatusLabel)),
        ...countSteps(waveSteps),
    }))
        .sort((a, b) => a.wave - b.wave);
}
