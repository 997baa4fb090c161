import { jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { formatTimeSpan, toCssPercent } from '../components/format.ts';
import { PagedTable } from '../components/table.tsx';
import { useNow } from '../state/api.ts';
import { getStepKey, STEP_HEALTH_COLUMN, WAVE_COLUMN } from './steps.tsx';
const LEGEND = {
    queued: 'Waits for its turn',
    starting: 'Its worker starts',
    working: 'Works',
    stalled: 'Stalled',
    blocked: 'Blocked',
    interrupted: 'Interrupted',
};
/** When each of these steps waited and worked. */
export function TimelineTable({ run, steps, pageField, }) {
    const endedAt = run.finishedAt ?? run.stoppedAt;
    const now = useNow(endedAt === undefined);
    const [start, end] = [run.startedAt ?? now, endedAt ?? now];
    const total = (step, works) => {
        const spans = buildSpans(step, end).filter(({ state }) => (state === 'working') === works);
        const ms = spans.reduce((sum, span) => sum + span.ms, 0);
        return ms > 0 ? formatTimeSpan(ms) : '–';
    };
    const axis = (_jsx("span", { class: "axis", children: [0, 0.5, 1].map((share) => (_jsx("span", { children: share ? formatTimeSpan(share * (end - start)) : 0 }))) }));
    return (_jsx(PagedTable, { label: "Timeline", dense: true, pageField: pageField, rows: steps, getKey: getStepKey, columns: [
            STEP_HEALTH_COLUMN,
            WAVE_COLUMN,
            { head: axis, kind: 'wide', cell: (step) => _jsx(Track, { spans: buildSpans(step, end), start: start, end: end }) },
            { head: 'Waiting', kind: 'figure', cell: (step) => total(step, false) },
            { head: 'Working', kind: 'figure', cell: (step) => total(step, true) },
        ], children: _jsx("p", { class: "legend", children: Object.entries(LEGEND).map(([state, words]) => (_jsxs("span", { children: [_jsx("i", { "data-doing": state }), " ", words] }))) }) }));
}
function buildSpans({ marks = [] }, end) {
    return marks.flatMap(([at, state], index) => state === 'ended' ? [] : { at, doing: state, ms: Math.max(0, (marks[index + 1]?.[0] ?? end) - at) });
}
function Track({ spans, start, end }) {
    return (_jsx("span", { class: "track", children: spans.map(({ at, state, ms }) => (_jsx("i", { "data-doing": state, title: `${LEGEND[state]}: ${formatTimeSpan(ms)}`, style: { left: toCssPercent(at - start, end - start), width: toCssPercent(ms, end - start) } }))) }));
}
