import { jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { useMemo, useState } from 'preact/hooks';
import { getAdvice, getStepAdvice } from '../../../client/runs/advice.ts';
import { getStatusLabel, INTERRUPTED } from '../../../client/runs/view.ts';
import { Badge } from '../components/badge.tsx';
import { count, formatNumber, formatTimeSpan, toSentenceCase } from '../components/format.ts';
import { useNow } from '../state/api.ts';
import { hrefWithQuery } from '../state/route.ts';
import { CommandButton, mirrorsItem, ReplyButtons } from './commands.tsx';
import { compareByHealth, isUnhealthy } from './graph-layout.ts';
import { ItemValue } from './steps.tsx';
const SHOWN_AT_FIRST = 3;
/** By the run, and by the items. */
const REPORTED_ELSEWHERE = new Set(['BudgetSpent', INTERRUPTED, 'ItemsFailed']);
/** Which wave is unhealthy, why, and what to do: the worst first. */
export function AttentionPanel({ run }) {
    const issues = useMemo(() => groupIssues(run), [run.steps]);
    const [limit, setLimit] = useState(SHOWN_AT_FIRST);
    const runLabel = getRunIssueLabel(run, issues);
    if (!runLabel && issues.length === 0)
        return null;
    return (_jsxs("section", { class: "card attention", "aria-label": "Needs attention", children: [runLabel && _jsx(RunIssue, { run: run, health: runLabel }), issues.slice(0, limit).map((issue) => (_jsx(StepIssue, { run: run, ...issue }, issue.step.id))), issues.length > limit && (_jsxs("button", { class: "more", onClick: () => setLimit(limit + 20), children: ["Show more (", formatNumber(issues.length - limit), " left)"] }))] }));
}
function groupIssues(run) {
    const issues = new Map();
    const unhealthy = run.steps
        .filter((step) => isUnhealthy(step) && !REPORTED_ELSEWHERE.has(step.reason))
        .sort((a, b) => Number(a.continued ?? false) - Number(b.continued ?? false) || compareByHealth(a, b));
    for (const step of unhealthy.filter((each) => !mirrorsItem(each, run))) {
        const question = step.reason?.startsWith('Awaiting') && step.message;
        const key = JSON.stringify([step.wave, step.health, step.reason, step.continued, question]);
        const known = issues.get(key);
        if (known)
            known.others++;
        else
            issues.set(key, { step, others: 0 });
    }
    return [...issues.values()];
}
/** Where the run has a cause that no step tells. */
function getRunIssueLabel({ phase, reason, message }, issues) {
    if (!reason || phase === 'Succeeded')
        return undefined;
    if (reason === INTERRUPTED)
        return INTERRUPTED;
    if (phase === 'Cancelled')
        return 'Cancelled';
    const causes = issues.filter(({ step }) => !step.continued);
    if (causes.some(({ step }) => step.reason === reason || message?.startsWith(`step "${step.id}"`)))
        return undefined;
    return phase === 'Failed' ? 'Failed' : 'Blocked';
}
function RunIssue({ run, health }) {
    const { reason, message = '', actions } = run;
    const action = actions.find((each) => each === 'resume' || each === 'retry');
    return (_jsxs("div", { class: "trouble", "data-health": health, children: [_jsx(Badge, { health: health, label: "Run" }), _jsxs("div", { children: [_jsx("h3", { children: reason }), _jsx("p", { class: "said", children: toSentenceCase(message) }), _jsx("p", { class: "advice", children: getAdvice({ health: 'Waiting', reason }) })] }), _jsx("div", { class: "buttons", children: action && _jsx(CommandButton, { command: { action }, solid: true }) })] }));
}
function StepIssue({ run, step, others }) {
    const { id, wave, health, reason, message = '', since, finishedAt, attempts } = step;
    const now = useNow(finishedAt === undefined);
    const lasts = since !== undefined && finishedAt === undefined && now - since > 1000;
    return (_jsxs("div", { class: "trouble", "data-health": health, children: [_jsx(Badge, { health: health, label: `${health} in wave ${formatNumber(wave)}` }), _jsxs("div", { children: [_jsxs("h3", { children: [_jsx("a", { href: hrefWithQuery({ step: id }), children: id }), others > 0 && (_jsxs("a", { href: hrefWithQuery({ tab: 'steps', waves: `${wave}`, health: getStatusLabel(step), q: reason, fan: '' }), children: ["and ", count(others, 'other')] })), _jsx("small", { children: [reason !== health && reason, lasts && `for ${formatTimeSpan(now - since)}`].filter(Boolean).join(' · ') })] }), _jsx(ItemValue, { step: step }), _jsx("p", { class: "said", children: toSentenceCase(message) }), _jsx("p", { class: "advice", children: getStepAdvice(step, run) })] }), _jsxs("div", { class: "buttons", children: [_jsx(ReplyButtons, { step: step, run: run }), health !== 'Blocked' && attempts > 0 && !run.partial && (_jsx("a", { class: "button", href: hrefWithQuery({ step: id, pane: step.phase === 'Succeeded' ? 'output' : 'transcript' }), children: step.phase === 'Succeeded' ? 'Read output' : 'Read transcript' }))] })] }));
}
