import { isUserStep } from '../api/step-kinds.ts';
import { createDebtTally } from './debt.ts';
import { createEmptyLedger, createEmptyUsage, } from './spending.ts';
export const stepPhases = ['Pending', 'Running', 'Succeeded', 'Failed', 'Skipped', 'Cancelled'];
export function createEmptyRun() {
    return {
        steps: new Map(),
        taskCount: 0,
        prewarmCandidates: new Set(),
        awaitingPrecondition: new Set(),
        ready: { own: new Set(), shared: new Set() },
        running: new Set(),
        awaitingInput: new Set(),
        awaitingBudget: new Set(),
        failed: new Set(),
        awaitingExpansion: new Set(),
        workers: new Map(),
        workersLaunched: 0,
        commands: new Map(),
        usage: createEmptyUsage(),
        ledger: createEmptyLedger(),
        tally: createDebtTally(),
        models: new Set(),
        warnings: new Set(),
    };
}
export function getStep(run, id) {
    const state = run.steps.get(id);
    if (!state)
        throw new Error(`the run's log names the step "${id}", which its graph lacks`);
    return state;
}
/** The dependencies that a person or a planner wrote. A plan or a checkout is where a step comes from, and no input to it. */
export function getTaskDependencies(run, { dependsOn }) {
    return dependsOn.map((id) => getStep(run, id)).filter(({ step }) => isUserStep(step));
}
/** The output of the last listed step that succeeded. A plan counts only where nothing followed from it. */
export function getRunOutput(run) {
    const states = [...run.steps.values()];
    const tasks = states.filter(({ step, item }) => isUserStep(step) && !item);
    const candidates = tasks.length > 0 ? tasks : states.filter(({ step }) => step.work.kind === 'plan');
    return candidates.findLast(({ output }) => output !== undefined)?.output;
}
/** A total that lets the first step go on that waits for a larger budget. */
export function getSuggestedBudget({ awaitingBudget: [first] }) {
    return first?.wait?.suggested;
}
/** Whether the run is past its timeout and has not been ended yet, as a local run that no process executes can be. */
export function isOverdue({ deadline, suspended, finished }, now) {
    return !finished && deadline !== undefined && (suspended?.at ?? now) >= deadline;
}
/** Whether no step may start or go on to its next attempt, until somebody acts. */
export function isPaused(run) {
    return run.suspended !== undefined || run.schedulingPause !== undefined || run.awaitingBudget.size > 0;
}
// What reaches a step from those before it. A worker is briefed with this, and a rerun compares it.
/** The dependencies whose outputs the step is shown. An item is not shown those that its list came from. */
export function getInputSteps(run, { step, item }) {
    const hidden = item?.of.step.forEach?.reads ?? [];
    return isUserStep(step) ? getTaskDependencies(run, step).filter((each) => !hidden.includes(each.step.spec.id)) : [];
}
export const needsFiles = (step) => step.toolContainer !== undefined || !isUserStep(step);
/** The steps whose files this one starts from. A fan's files are those of its items. */
export function getFileParents(run, { step, phase, fan }) {
    const items = phase === 'Succeeded' ? (fan?.items.filter(({ changes }) => changes) ?? []) : [];
    return items.length > 0 ? items : getTaskDependencies(run, step);
}
/** Every step whose changes this one starts from, each after its own. A step without files has only its dependencies. */
export function findAncestors(run, step, withFiles = needsFiles(step)) {
    const found = new Set(getTaskDependencies(run, step));
    // A set's iterator also visits what is added meanwhile.
    for (const ancestor of withFiles ? found : [])
        for (const earlier of getFileParents(run, ancestor))
            found.add(earlier);
    return sortTopologically(found);
}
/** Each after its own ancestors. */
export function sortTopologically(states) {
    return [...states].sort((a, b) => a.step.wave - b.step.wave || Number(!a.item) - Number(!b.item));
}
export function toAncestor(run, state) {
    const dependsOn = getFileParents(run, state).map(({ step }) => step.spec.id);
    return { id: state.step.spec.id, dependsOn, changes: state.changes, snapshot: state.snapshot };
}
