/** What each event adds to a run's clarification debt. */
export const DEBT_POINTS = {
    clarify: 10,
    correct: 25,
    redo: 40,
    blocked: 0,
    out_of_scope: 20,
    unread_charter: 15,
};
/** What each event adds to a reviewer's score. Lower is better. */
export const ACCURACY_POINTS = {
    false_negative: 30,
    missed_stub: 20,
    false_positive: 15,
    severity_mismatch: 10,
    good_catch: -10,
};
/** The reason of the failure that is an `out_of_scope`. */
export const OUT_OF_SCOPE = 'OutOfScope';
export const feedbackKinds = Object.keys({ ...DEBT_POINTS, ...ACCURACY_POINTS });
/** What an answer or a rejection can be recorded as. */
export const replyDebtKinds = ['blocked', 'clarify', 'correct', 'redo'];
export const isDebtKind = (kind) => kind in DEBT_POINTS;
/** Whether the event is a mistake, which can be repeated. A question is none. */
export const isMistake = (kind) => isDebtKind(kind) && kind !== 'clarify' && kind !== 'blocked';
export const sumPoints = (events) => events.reduce((sum, { points }) => sum + points, 0);
/** What a repeated error's points are multiplied by. */
export const REPEAT_FACTOR = 1.5;
export const createDebtTally = () => ({
    debt: 0,
    recorded: 0,
    debtEvents: new Set(),
    accuracyEvents: new Set(),
    redos: 0,
    acknowledged: { debt: 0, redos: 0 },
    requirements: [],
    byStep: new Map(),
    counts: new Map(),
    causes: new Map(),
});
const eventKey = (event, step) => `${event} ${step}`;
/** The step's latest event of that kind, which is the one that can be undone. */
export function findLatestFeedback(tally, step, event) {
    return tally.byStep.get(eventKey(event, step))?.at(-1);
}
/** `family` is the step or, for an item, its fan. Without `repeated`, an error that the family has had is repeated. */
export function addDebt(tally, family, details) {
    const { event } = details;
    const repeated = isMistake(event) && (details.repeated ?? Boolean(tally.counts.get(eventKey(event, family))));
    const added = { ...details, repeated, points: DEBT_POINTS[event] * (repeated ? REPEAT_FACTOR : 1) };
    tally.debtEvents.add(added);
    indexEvent(tally, added);
    updateTotals(tally, family, added, 1);
    return added;
}
export function addAccuracy(tally, details) {
    const added = { ...details, points: ACCURACY_POINTS[details.event] };
    tally.accuracyEvents.add(added);
    indexEvent(tally, added);
}
export function undoLatestFeedback(tally, family, step, event) {
    const undone = tally.byStep.get(eventKey(event, step))?.pop();
    if (!undone)
        return;
    if ('reviewer' in undone)
        return void tally.accuracyEvents.delete(undone);
    tally.debtEvents.delete(undone);
    updateTotals(tally, family, undone, -1);
    tally.acknowledged = {
        debt: Math.min(tally.acknowledged.debt, tally.recorded),
        redos: Math.min(tally.acknowledged.redos, tally.redos),
    };
}
export function markDebtAcknowledged(tally) {
    tally.acknowledged = { debt: tally.recorded, redos: tally.redos };
}
function indexEvent({ byStep }, added) {
    const key = eventKey(added.event, added.step);
    const earlier = byStep.get(key);
    if (earlier)
        earlier.push(added);
    else
        byStep.set(key, [added]);
}
function updateTotals(tally, family, { event, points, source }, sign) {
    const key = eventKey(event, family);
    tally.counts.set(key, (tally.counts.get(key) ?? 0) + sign);
    tally.debt += sign * points;
    if (source !== 'run')
        tally.recorded += sign * points;
    if (event === 'redo')
        tally.redos += sign;
}
/** So much debt recorded by people, since a person was last asked, suspends a run. */
export const SUSPEND_DEBT_POINTS = 80;
/** This `redo`, and each one after it, asks to confirm the scope. */
export const CONFIRM_SCOPE_REDOS = 2;
export const CLARIFICATION_DEBT = 'ClarificationDebt';
export const SCOPE_UNCONFIRMED = 'ScopeUnconfirmed';
export const isDebtSuspension = (reason) => reason === CLARIFICATION_DEBT || reason === SCOPE_UNCONFIRMED;
export const needsRequirements = ({ recorded, acknowledged: asked }) => recorded - asked.debt >= SUSPEND_DEBT_POINTS;
export const needsScopeConfirmation = ({ redos, acknowledged: asked }) => redos >= CONFIRM_SCOPE_REDOS && redos > asked.redos;
/** Why the run may not go on until a person has looked at it, if that is so. */
export function findDebtSuspension(tally) {
    const [requirements, scope] = [needsRequirements(tally), needsScopeConfirmation(tally)];
    if (!requirements && !scope)
        return undefined;
    const redone = `work was sent back to be redone ${tally.redos} times`;
    if (!requirements)
        return { reason: SCOPE_UNCONFIRMED, message: `${redone}. Confirm the scope by resuming it.` };
    const debt = `its clarification debt has reached ${tally.debt}`;
    const message = scope
        ? `${debt}, and ${redone}. Confirm the scope, and resume it with new requirements.`
        : `${debt}. Resume it with new requirements.`;
    return { reason: CLARIFICATION_DEBT, message };
}
