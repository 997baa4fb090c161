import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { ACCURACY_POINTS, DEBT_POINTS, } from '../../../core/run/debt.ts';
import { formatTimeOfDay } from '../components/format.ts';
import { EmptyState, LoadBoundary } from '../components/notices.tsx';
import { PagedTable } from '../components/table.tsx';
import { apiPath, useGet } from '../state/api.ts';
import { hrefWithQuery } from '../state/route.ts';
const MEANINGS = {
    clarify: 'it needed a clarification',
    correct: 'it had to be corrected',
    redo: 'its work must be done again',
    blocked: 'it rightly stopped to ask',
    out_of_scope: 'it changed what it should not',
    unread_charter: 'it left its skills unread',
    false_negative: 'it passed faulty work',
    missed_stub: 'it missed a stub',
    false_positive: 'it faulted good work',
    severity_mismatch: 'it misjudged how bad a fault is',
    good_catch: 'it found a real fault',
};
const signed = (points) => (points > 0 ? `+${points}` : String(points));
/** The events of the run's debt and of its reviewers, and its lesson. */
export function FeedbackTab({ run }) {
    const loading = useGet(apiPath `/runs/${run.name}/feedback`, { reloadOn: run.revision });
    return (_jsx(LoadBoundary, { from: loading, children: ({ debt, accuracy, lesson }) => (_jsxs("div", { class: "stacked", children: [debt.length + accuracy.length === 0 && (_jsx(EmptyState, { title: "No feedback", children: "Open a step to give some." })), _jsx(EventTable, { title: "Clarification debt", who: "Agent", events: debt }), _jsx(EventTable, { title: "Evaluator accuracy", who: "Reviewer", events: accuracy }), lesson && (_jsxs("section", { class: "card padded", "aria-label": "Lesson", children: [_jsx("h2", { children: "Lesson drafted" }), lesson.advice.map((line) => (_jsx("p", { children: line }))), _jsxs("p", { class: "aside", children: [_jsx("code", { children: run.commands.retro }), " proposes it for the catalog."] })] }))] })) }));
}
function EventTable(props) {
    const { title, who, events } = props;
    if (events.length === 0)
        return null;
    return (_jsxs(_Fragment, { children: [_jsx("h2", { children: title }), _jsx(PagedTable, { label: title, rows: events, pageField: `${who.toLowerCase()}Page`, getKey: ({ step, event, at }) => `${step} ${event} ${at}`, columns: [
                    { head: 'Step', cell: ({ step }) => _jsx("a", { href: hrefWithQuery({ step }), children: step }) },
                    { head: 'Event', cell: (each) => `${each.event}${'repeated' in each && each.repeated ? ', repeated' : ''}` },
                    { head: 'Points', kind: 'figure', cell: ({ points }) => signed(points) },
                    { head: who, cell: (each) => ('reviewer' in each ? each.reviewer : each.agent) },
                    { head: 'Note', kind: 'wide', cell: ({ note = '' }) => _jsx("p", { class: "said", children: note }) },
                    { head: 'By', cell: ({ by }) => by },
                    { head: 'At', kind: 'figure', cell: ({ at }) => formatTimeOfDay(at) },
                ] })] }));
}
/** The field `event` of a form. */
export function FeedbackEventSelect() {
    const groups = { "The step's work": DEBT_POINTS, 'Its review': ACCURACY_POINTS };
    return (_jsxs("label", { children: ["What happened", _jsxs("select", { name: "event", required: true, children: [_jsx("option", { value: "", children: "Choose an event" }), Object.entries(groups).map(([label, points]) => (_jsx("optgroup", { label: label, children: Object.entries(points).map(([event, amount]) => (_jsxs("option", { value: event, children: [event, ": ", MEANINGS[event], " (", signed(amount), ")"] }))) })))] })] }));
}
