import { sumPoints } from '../run/debt.ts';
export function computeRunScores(name, run) {
    const { debt, debtEvents, accuracyEvents } = run.tally;
    const begun = [...run.steps.values()].filter(({ attempts }) => attempts > 0).map(({ step }) => step.spec);
    return {
        name,
        startedAt: run.started?.at ?? 0,
        finished: run.finished !== undefined,
        debt,
        debtEvents: Array.from(debtEvents, (event) => ({ ...event })),
        accuracyEvents: [...accuracyEvents],
        agents: distinctIds([...begun, ...debtEvents].map(({ agent }) => agent)),
        reviewers: distinctIds([...begun, ...accuracyEvents].map(({ reviewer }) => reviewer)),
    };
}
export const distinctIds = (ids) => [...new Set(ids)].filter((id) => id !== undefined);
export const sortOldestFirst = (runs) => runs.toSorted((a, b) => a.startedAt - b.startedAt);
/** The debt of each step or each agent that has an event, the greatest first. */
export function groupDebtBy(key, events) {
    const groups = new Map();
    for (const event of events) {
        const id = event[key];
        if (id !== undefined)
            (groups.get(id) ?? groups.set(id, []).get(id))?.push(event);
    }
    return [...groups]
        .map(([id, grouped]) => ({ id, points: sumPoints(grouped), events: grouped }))
        .sort((a, b) => b.points - a.points);
}
/** By the step's id. A fan's does not include its items'. */
export function sumDebtByStep({ tally }) {
    return new Map(groupDebtBy('step', tally.debtEvents).map(({ id, points }) => [id, points]));
}
/** An agent with so much debt in each of its last `FLAG_RUNS` runs is flagged for review. */
export const FLAG_AT = 30;
export const FLAG_RUNS = 3;
/** Each agent's debt across runs, in any order. The flagged come first, and then those with the most. */
export function rankAgentsByDebt(runs) {
    return distinctIds(runs.flatMap(({ agents }) => agents))
        .map((agent) => computeAgentDebt(agent, runs))
        .sort((a, b) => Number(b.flagged) - Number(a.flagged) || b.points - a.points || a.agent.localeCompare(b.agent));
}
export function computeAgentDebt(agent, runs) {
    const agentRuns = sortOldestFirst(runs.filter(({ agents }) => agents.includes(agent))).map(({ name, finished, debtEvents }) => ({
        name,
        finished,
        points: sumPoints(debtEvents.filter((event) => event.agent === agent)),
    }));
    const settled = agentRuns.filter(({ finished, points }) => finished || points >= FLAG_AT);
    const streak = settled.length - 1 - settled.findLastIndex(({ points }) => points < FLAG_AT);
    return {
        agent,
        points: agentRuns.reduce((sum, { points }) => sum + points, 0),
        runs: agentRuns.map(({ name, points }) => ({ name, points })),
        streak,
        flagged: streak >= FLAG_RUNS,
    };
}
export const ACCURACY_WINDOW_RUNS = 3;
export const TUNING_SUGGESTED_AT = 30;
export const TUNING_REQUIRED_AT = 50;
export const CHECKLIST_AT = 3;
export const PATTERN_AT = 5;
/** Each reviewer's accuracy across runs, in any order. The worst comes first. */
export function rankReviewers(runs) {
    return distinctIds(runs.flatMap(({ reviewers }) => reviewers))
        .map((reviewer) => computeReviewerAccuracy(reviewer, runs))
        .sort((a, b) => b.points - a.points || a.reviewer.localeCompare(b.reviewer));
}
/** A reviewer's runs are those in which that agent did a step or was a step's `reviewer`. */
export function computeReviewerAccuracy(reviewer, runs) {
    const reviewed = runs.filter(({ agents, reviewers }) => reviewers.includes(reviewer) || agents.includes(reviewer));
    const window = sortOldestFirst(reviewed).slice(-ACCURACY_WINDOW_RUNS);
    const events = window.flatMap(({ name, accuracyEvents }) => accuracyEvents.filter((event) => event.reviewer === reviewer).map((event) => ({ ...event, run: name })));
    const points = sumPoints(events);
    const countEvents = (kind) => events.filter(({ event }) => event === kind).length;
    return {
        reviewer,
        runs: window.map(({ name }) => name),
        points,
        events,
        tuning: points >= TUNING_REQUIRED_AT ? 'required' : points >= TUNING_SUGGESTED_AT ? 'suggested' : 'none',
        checklist: countEvents('false_negative') >= CHECKLIST_AT,
        pattern: countEvents('good_catch') >= PATTERN_AT,
    };
}
