import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { getStatusLabel, statusLabels } from '../../../client/runs/view.ts';
import { withoutFans } from '../../../core/run/health.ts';
import { truncate } from '../../../core/text.ts';
import { Badge, StatusIcon } from '../components/badge.tsx';
import { FilterSelect, SearchInput } from '../components/controls.tsx';
import { describeReuseMiss, formatItemValue, formatNumber, formatTimeSpan, matchesStep, toSentenceCase, } from '../components/format.ts';
import { EmptyState } from '../components/notices.tsx';
import { ClampedText, CostCell, PagedTable } from '../components/table.tsx';
import { hrefWithQuery, replaceQuery } from '../state/route.ts';
import { compareByHealth } from './graph-layout.ts';
export function StepsTab({ run, query }) {
    const { q = '', health, waves, fan } = query;
    const [from = 1, to = from] = waves ? waves.split('-').map(Number) : [1, Infinity];
    const matching = run.steps.filter((step) => step.wave >= from &&
        step.wave <= to &&
        (!health || getStatusLabel(step) === health) &&
        (!fan || step.itemOf === fan) &&
        matchesStep(q, step));
    // A fan repeats the health and the reason of its worst item, and is no further step.
    const wanted = withoutFans(matching);
    return (_jsxs(_Fragment, { children: [_jsxs("div", { class: "filters", children: [_jsx(SearchInput, { label: "Search steps", value: q }), _jsx(FilterSelect, { field: "health", label: "Health", all: "Every health", options: statusLabels, value: health }), waves && (_jsxs("button", { "aria-pressed": true, onClick: () => replaceQuery({ waves: '' }), children: ["Wave ", waves, " \u00D7"] })), fan && (_jsxs("button", { "aria-pressed": true, onClick: () => replaceQuery({ fan: '' }), children: ["Items of ", fan, " \u00D7"] }))] }), wanted.length === 0 ? (_jsx(EmptyState, { title: "No step matches", children: "Change the search or the filters." })) : (_jsx(PagedTable, { label: "Steps", rows: wanted, getKey: getStepKey, columns: [
                    STEP_COLUMN,
                    WAVE_COLUMN,
                    { head: 'Health', cell: (step) => _jsx(Badge, { health: getStatusLabel(step) }) },
                    { ...REASON_COLUMN, head: run.steps.some(({ item }) => item) ? 'Item, and why' : 'Why' },
                    { head: 'Attempts', kind: 'figure', cell: ({ attempts }) => attempts },
                    { head: 'Time', kind: 'figure', cell: formatStepTime },
                    COST_COLUMN,
                ] }))] }));
}
/** A fan's items in its panel, the worst first. */
export function ItemTable({ items, search = '' }) {
    if (items.length === 0)
        return _jsx(EmptyState, { title: "No items", children: "Its list is empty." });
    const wanted = items.filter((item) => matchesStep(search, item)).sort(compareByHealth);
    return (_jsxs(_Fragment, { children: [_jsx(SearchInput, { label: "Search items", field: "itemSearch", value: search }), wanted.length === 0 ? (_jsx(EmptyState, { title: "No item matches", children: "Change the search." })) : (_jsx(PagedTable, { label: "Items", dense: true, pageField: "panePage", rows: wanted, getKey: getStepKey, columns: [{ ...STEP_HEALTH_COLUMN, head: 'Item' }, { ...REASON_COLUMN, head: 'Value, and why' }, COST_COLUMN] }))] }));
}
const formatStepTime = ({ startedAt, finishedAt, stoppedAt = Date.now() }) => startedAt === undefined ? '–' : formatTimeSpan((finishedAt ?? stoppedAt) - startedAt);
// The columns that several tables of steps have.
export const getStepKey = ({ id }) => id;
export const STEP_COLUMN = {
    head: 'Step',
    cell: ({ id }) => _jsx("a", { href: hrefWithQuery({ step: id }), children: id }),
};
export const STEP_HEALTH_COLUMN = {
    head: 'Step',
    cell: (step) => (_jsxs("a", { href: hrefWithQuery({ step: step.id }), "data-health": getStatusLabel(step), title: getStatusLabel(step), children: [_jsx(StatusIcon, { health: getStatusLabel(step) }), " ", step.id] })),
};
export const WAVE_COLUMN = {
    head: 'Wave',
    kind: 'figure',
    cell: ({ wave }) => formatNumber(wave),
};
const COST_COLUMN = {
    head: 'Cost',
    kind: 'figure',
    cell: ({ usage }) => _jsx(CostCell, { usage: usage }),
};
/** An item has its value above its reason. */
const REASON_COLUMN = {
    head: 'Why',
    kind: 'wide',
    cell: (step) => step.item === undefined ? (_jsx(ClampedText, { text: describeReason(step) })) : (_jsxs("div", { class: "item-cell", children: [_jsx(ItemValue, { step: step }), _jsx("small", { class: "said", children: describeReason(step) })] })),
};
function describeReason(step) {
    const { reason, message, activity, reused, masked } = step;
    if (message)
        return reason === getStatusLabel(step) ? toSentenceCase(message) : `${reason}: ${message}`;
    if (masked)
        return 'A secret is masked in its output';
    return toSentenceCase(reason ?? activity ?? (reused ? `reused from ${reused.run}` : describeReuseMiss(step)));
}
/** An item's Attempts tab has all of a longer value. */
const CHARS_SHOWN = 2000;
export function ItemValue({ step: { item } }) {
    return item === undefined ? null : _jsx("code", { class: "said item", children: truncate(formatItemValue(item), CHARS_SHOWN) });
}
