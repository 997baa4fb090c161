import { markDebtAcknowledged } from './debt.ts';
import { applyFeedback, applyNewRequirements, chargeReply } from './replay-debt.ts';
import { getStep } from './run.ts';
import { enqueueStep, reopenStep } from './transitions.ts';
/** Cancel and Reject take effect by the entry that follows theirs. */
export function applyCommand(run, command, at) {
    run.commands.set(command.id, command);
    if (command.refusal !== undefined)
        return;
    switch (command.action) {
        case 'Retry':
            return applyRetry(run, command, at);
        case 'Suspend':
            return applySuspend(run, command, at);
        case 'Resume':
            return applyResume(run, command, at);
        case 'Approve':
        case 'Answer':
            if (command.action === 'Answer')
                chargeReply(run, command, at);
            return applyReply(run, getStep(run, command.step ?? ''), command, at);
        case 'Reject':
            recordDecision(getStep(run, command.step ?? ''), command);
            return chargeReply(run, command, at);
        case 'Feedback':
            return applyFeedback(run, command, at);
        case 'Cancel':
            return;
    }
}
/** A failure that dependants went on from stays. An item is reopened with its fan. */
function applyRetry(run, command, at) {
    const timeoutMs = run.started?.policy?.timeoutMs;
    if (run.finished && timeoutMs)
        run.deadline = at + timeoutMs;
    run.finished = undefined;
    const { note, by } = command;
    for (const state of note ? run.failed : []) {
        addReply(state, { to: 'AwaitingDecision', question: state.cause?.message ?? '', note, by });
    }
    for (const state of run.steps.values()) {
        if (state.wait?.reason === 'AwaitingDecision')
            applyReply(run, state, command, at);
        else if (run.failed.has(state) || (state.phase === 'Cancelled' && !state.item))
            reopenStep(run, state, at);
    }
    run.failed.clear();
}
/** Its debt may suspend a run that a person has suspended already. */
function applySuspend(run, { by, note, reason }, at) {
    run.suspended = { at: run.suspended?.at ?? at, by, note, reason };
    if (reason)
        markDebtAcknowledged(run.tally);
}
function applyResume(run, command, at) {
    const { budget } = command;
    if (run.suspended?.reason)
        applyNewRequirements(run, command);
    if (run.suspended && run.deadline !== undefined)
        run.deadline += at - run.suspended.at;
    run.suspended = undefined;
    if (!budget)
        return;
    run.budget = { usd: budget.usd ?? run.budget?.usd, tokens: budget.tokens ?? run.budget?.tokens };
    for (const state of run.awaitingBudget)
        enqueueStep(run, state, at);
}
function applyReply(run, state, command, at) {
    const { note, by } = command;
    const { reason: to, message: question = '' } = state.wait ?? {};
    if (to !== 'AwaitingApproval' && to !== 'AwaitingAnswer' && to !== 'AwaitingDecision')
        return;
    recordDecision(state, command);
    addReply(state, { to, question, note, by });
    if (to === 'AwaitingDecision')
        reopenStep(run, state, at);
    else
        enqueueStep(run, state, at);
}
function recordDecision({ decisions, waitCount }, { action, by, note }) {
    decisions.push({ wait: waitCount, action, by, note });
}
function addReply(state, reply) {
    for (const { replies } of [state, ...(state.fan?.items ?? [])])
        replies.push(reply);
}
