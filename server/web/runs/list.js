import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { Badge, getPhaseLabel, PhaseBadge, StatusIcon } from '../components/badge.tsx';
import { FilterSelect, SearchInput } from '../components/controls.tsx';
import { formatTimeAgo, matchesSearch, toSentenceCase } from '../components/format.ts';
import { EmptyState, ErrorAlert, LoadBoundary } from '../components/notices.tsx';
import { ClampedText, CostCell, PagedTable } from '../components/table.tsx';
import { apiPath, useGet } from '../state/api.ts';
import { buildHref, replaceQuery, useTitle } from '../state/route.ts';
import { isUnhealthy } from './graph-layout.ts';
const runNeedsAttention = ({ phase, reason, worst }) => phase !== 'Cancelled' && ((phase !== 'Succeeded' && !!reason) || (!!worst && isUnhealthy(worst)));
export function RunsPage({ query, about }) {
    const list = useGet(apiPath `/runs`, { everyMs: 2000 });
    const all = list.value?.runs ?? [];
    const wanted = all.filter((run) => matchesSearch(query.q ?? '', run.name, run.reason, run.trouble) &&
        (!query.phase || getPhaseLabel(run) === query.phase) &&
        (!query.attention || runNeedsAttention(run)));
    const phases = new Set([...all.map(getPhaseLabel), ...(query.phase ? [query.phase] : [])]);
    useTitle('Runs');
    return (_jsxs(_Fragment, { children: [_jsxs("div", { class: "heading", children: [_jsx("h1", { children: "Runs" }), _jsx(SearchInput, { label: "Search runs", value: query.q }), _jsx(FilterSelect, { field: "phase", label: "Phase", all: "Every phase", options: [...phases].sort(), value: query.phase }), _jsxs("button", { "aria-pressed": !!query.attention, onClick: () => replaceQuery({ attention: query.attention ? '' : '1' }), children: ["Needs attention ", _jsx("b", { children: all.filter(runNeedsAttention).length })] })] }), list.value?.warnings.map((message) => (_jsx(ErrorAlert, { fault: { message } }))), _jsx(LoadBoundary, { from: list, children: () => {
                    if (wanted.length > 0)
                        return _jsx(RunTable, { runs: wanted });
                    if (all.length > 0)
                        return _jsx(EmptyState, { title: "No run matches", children: "Change the search or the filters." });
                    return (_jsxs(EmptyState, { title: "No runs yet", children: ["Start one with ", _jsxs("code", { children: ["skillwave ", about?.local ? 'run' : 'submit', " FILE"] }), ", and it shows here."] }));
                } })] }));
}
function RunTable({ runs }) {
    return (_jsx(PagedTable, { label: "Runs", rows: runs, getKey: ({ name }) => name, columns: [
            { head: 'Run', cell: ({ name }) => _jsx("a", { href: buildHref(['runs', name]), children: name }) },
            { head: 'Phase', cell: (run) => _jsx(PhaseBadge, { ...run }) },
            { head: 'Waves', cell: (run) => _jsx(WaveStrip, { ...run }) },
            { head: 'Why', kind: 'wide', cell: (run) => _jsx(ReasonCell, { ...run }) },
            { head: 'Steps', kind: 'figure', cell: ({ progress }) => progress },
            { head: 'Cost', kind: 'figure', cell: ({ usage }) => _jsx(CostCell, { usage: usage }) },
            {
                head: 'Started',
                kind: 'figure',
                cell: ({ createdAt }) => _jsx("span", { title: new Date(createdAt).toLocaleString(), children: formatTimeAgo(createdAt) }),
            },
        ] }));
}
function WaveStrip({ stripLabels: strip }) {
    return (_jsx("span", { class: "strip", role: "img", "aria-label": strip.join(', '), title: strip.join(', '), children: strip.map((health) => (_jsx("span", { "data-health": health, children: _jsx(StatusIcon, { health: health }) }))) }));
}
function ReasonCell({ phase, worst, trouble, message = '' }) {
    return (_jsx(ClampedText, { text: trouble ?? (phase === 'Succeeded' ? '' : toSentenceCase(message)), children: worst && isUnhealthy(worst) && _jsx(Badge, { health: worst.label, label: `Wave ${worst.wave} ${worst.label}` }) }));
}
