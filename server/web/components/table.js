import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { usePagination } from './controls.tsx';
import { count, formatCost, sumTokens } from './format.ts';
/** Any number of rows, a page at a time. */
export function PagedTable({ label, rows, columns, getKey, dense, pageField, children }) {
    const [shown, pager] = usePagination(rows, 50, pageField);
    const [first, ...rest] = columns;
    return (_jsxs("div", { class: "card", children: [_jsx("div", { class: "scrolls", children: _jsxs("table", { "aria-label": label, class: dense ? 'dense' : undefined, children: [_jsx("thead", { children: _jsx("tr", { children: columns.map(({ head, kind }) => (_jsx("th", { class: kind, children: head }))) }) }), _jsx("tbody", { children: shown.map((row) => (_jsxs("tr", { children: [_jsx("th", { scope: "row", children: _jsx("div", { class: "name", children: first.cell(row) }) }), rest.map(({ kind, cell }) => (_jsx("td", { class: kind, children: cell(row) })))] }, getKey(row)))) })] }) }), children, pager] }));
}
/** Two lines at most of a wide column, after any badges. The pointer shows what is cut. */
export function ClampedText({ text, children }) {
    return (_jsxs("span", { class: "why", children: [children, _jsx("span", { title: text, children: text })] }));
}
/** A cost in a table. Where it is unknown, the tokens go on a second line, which keeps the column narrow. */
export function CostCell({ usage }) {
    if (usage?.usd !== null)
        return _jsx(_Fragment, { children: formatCost(usage) });
    return (_jsxs(_Fragment, { children: ["Unknown", sumTokens(usage) > 0 && _jsx("small", { class: "below", children: count(sumTokens(usage), 'token') })] }));
}
