import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { formatUsd } from '../../../core/run/spending.ts';
import { usePagination } from '../components/controls.tsx';
import { count } from '../components/format.ts';
import { ErrorAlert } from '../components/notices.tsx';
import { apiPath, useGet } from '../state/api.ts';
import { hrefWithQuery } from '../state/route.ts';
const VERBS = {
    Approve: 'Approved',
    Reject: 'Rejected',
    Answer: 'Answered',
    Feedback: 'Given feedback',
    Cancel: 'Cancelled',
    Retry: 'Retried',
    Suspend: 'Suspended',
    Resume: 'Resumed',
};
/** Who decided what, the newest first: for the whole run or, with `step`, for that step. */
export function DecisionList({ run, step }) {
    const { value, fault } = useGet(apiPath `/runs/${run.name}/decisions`, {
        reloadOn: run.decisionCount,
    });
    const all = (value?.decisions ?? []).filter((each) => step === undefined || each.step === step).reverse();
    const [shown, pager] = usePagination(all, 10, step === undefined ? 'decisionPage' : 'paneDecisionPage');
    if (all.length === 0)
        return _jsx(ErrorAlert, { fault: fault });
    return (_jsxs("section", { class: step === undefined ? 'card padded decisions' : 'decisions', "aria-label": step === undefined ? 'Decisions' : 'Decided', children: [step === undefined && _jsx("h2", { children: "Decisions" }), shown.map((decision) => (_jsx(DecisionItem, { ...decision, step: step === undefined ? decision.step : undefined }, decision.id))), pager] }));
}
function DecisionItem({ at, action, step, by, note, budget, reason }) {
    return (_jsxs("div", { class: "decision", children: [_jsxs("p", { children: [step !== undefined && (_jsxs(_Fragment, { children: [_jsx("a", { href: hrefWithQuery({ step }), children: step }), ":", ' '] })), budget ? `Budget raised to ${describeBudget(budget)}` : VERBS[action], by && (_jsxs(_Fragment, { children: [' ', "by ", _jsx("b", { children: by })] })), reason && ` (${reason})`] }), _jsx("small", { children: new Date(at).toLocaleString() }), note && _jsx("p", { class: "said", children: note })] }));
}
const describeBudget = ({ usd, tokens }) => [usd && formatUsd(usd), tokens && count(tokens, 'token')].filter(Boolean).join(' and ');
