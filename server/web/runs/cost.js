import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { withoutFans } from '../../../core/run/health.ts';
import { formatUsd } from '../../../core/run/spending.ts';
import { MeterBar } from '../components/controls.tsx';
import { formatDollars, formatNumber, hasSpent, sumTokens } from '../components/format.ts';
import { EmptyState } from '../components/notices.tsx';
import { PagedTable } from '../components/table.tsx';
import { getStepKey, STEP_COLUMN } from './steps.tsx';
/** The run's total against its budget, and the dearest steps first. A fan has the cost of its items. */
export function CostTab({ run: { usage, budget, steps } }) {
    const spenders = steps.filter((step) => !step.itemOf && hasSpent(step.usage));
    const known = withoutFans(steps).reduce((sum, step) => sum + (step.usage?.usd ?? 0), 0);
    const weigh = (of) => (usage?.usd ? (of?.usd ?? 0) : sumTokens(of));
    spenders.sort((a, b) => weigh(b.usage) - weigh(a.usage));
    return (_jsxs(_Fragment, { children: [_jsxs("div", { class: "tiles", children: [_jsx(Tile, { label: "Cost", value: formatDollars(usage?.usd), children: usage?.usd === null && known > 0 && _jsxs("small", { children: ["At least ", formatUsd(known)] }) }), _jsx(Tile, { label: "Input tokens", value: formatTokenCount(usage, 'inputTokens') }), _jsx(Tile, { label: "Output tokens", value: formatTokenCount(usage, 'outputTokens') }), _jsx(BudgetTile, { label: "Budget", part: budget?.charged.usd, whole: budget?.limit.usd, print: formatUsd }), _jsx(BudgetTile, { label: "Budget in tokens", part: budget?.charged.tokens, whole: budget?.limit.tokens, print: formatNumber })] }), usage?.usd === null && (_jsx("p", { class: "aside filters", children: "A cost is unknown where a coding agent ran, a model has no price or gave no counts, or a reply was lost midway. Tokens that nobody counted are left out." })), budget && (_jsx("p", { class: "aside filters", children: "A budget also counts a call that ended without usage, at the most that it could have cost." })), spenders.length === 0 && !hasSpent(usage) ? (_jsx(EmptyState, { title: "Nothing spent", children: "No model has answered in this run." })) : (_jsx(PagedTable, { label: "Cost by step", rows: spenders, getKey: getStepKey, columns: [
                    STEP_COLUMN,
                    { head: 'Agent', cell: ({ agent }) => agent },
                    {
                        head: 'Share',
                        kind: 'wide',
                        cell: (step) => _jsx(MeterBar, { part: weigh(step.usage), whole: weigh(usage) }),
                    },
                    { head: 'Turns', kind: 'figure', cell: ({ turns = 0 }) => formatNumber(turns) },
                    { head: 'Input', kind: 'figure', cell: (step) => formatTokenCount(step.usage, 'inputTokens') },
                    { head: 'Output', kind: 'figure', cell: (step) => formatTokenCount(step.usage, 'outputTokens') },
                    { head: 'Cost', kind: 'figure', cell: (step) => formatDollars(step.usage?.usd) },
                ] }))] }));
}
const formatTokenCount = (usage, field) => usage?.usd === null && sumTokens(usage) === 0 ? 'Unknown' : formatNumber(usage?.[field] ?? 0);
function BudgetTile(props) {
    const { label, part = 0, whole, print } = props;
    if (whole === undefined)
        return null;
    return (_jsx(Tile, { label: label, value: `${print(part)} of ${print(whole)}`, children: _jsx(MeterBar, { part: part, whole: whole }) }));
}
/** One figure of a row of `.tiles`. */
function Tile(props) {
    return (_jsxs("div", { class: "card tile", children: [_jsx("small", { children: props.label }), _jsx("b", { children: props.value }), props.children] }));
}
