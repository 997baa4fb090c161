import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { Badge } from './badge.tsx';
import { toSentenceCase } from './format.ts';
export function EmptyState({ title, children }) {
    return (_jsxs("div", { class: "empty", children: [_jsx("h2", { children: title }), _jsx("p", { children: children })] }));
}
export function ErrorAlert({ fault, children, }) {
    if (!fault)
        return null;
    return (_jsxs("div", { class: "notice", "data-health": "Failed", role: "alert", children: [_jsx("span", { children: fault.message }), children] }));
}
/** What was loaded or, until then, that it is on its way or why it is not. A later fault is shown above it. */
export function LoadBoundary({ from, children, }) {
    const { value, fault, reload } = from;
    return (_jsxs(_Fragment, { children: [_jsx(ErrorAlert, { fault: fault && { message: value ? `${fault.message} What is shown may be old.` : fault.message }, children: _jsx("button", { onClick: reload, children: "Try again" }) }), value === undefined ? !fault && _jsx("p", { class: "loading", children: "Loading\u2026" }) : children(value)] }));
}
export function DiagnosticList({ problems }) {
    if (problems.length === 0)
        return null;
    return (_jsx("ul", { class: "problems", "aria-label": "Findings", children: problems.map(({ severity, path, line, message }) => (_jsxs("li", { children: [_jsx(Badge, { health: severity === 'error' ? 'Failed' : 'Concern', label: toSentenceCase(severity) }), _jsxs("span", { children: [_jsx("code", { children: line === undefined ? path : `${path}:${line}` }), " ", message] })] }))) }));
}
