import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Badge } from '../components/badge.tsx';
import { MeterBar, usePagination } from '../components/controls.tsx';
import { count, formatNumber, formatTimeOfDay, formatTimeSpan } from '../components/format.ts';
import { EmptyState, LoadBoundary } from '../components/notices.tsx';
import { TextBlock } from '../components/text.tsx';
import { callApi, useGet, useLoad, useNow } from '../state/api.ts';
import { buildHref } from '../state/route.ts';
const LINES_AT_ONCE = 200;
/** These are mostly long, and seldom what one looks for. */
const COLLAPSED_KINDS = new Set(['system', 'user', 'reasoning', 'result']);
export function TranscriptPane({ path, step }) {
    const options = { everyMs: step.finishedAt === undefined ? 750 : undefined };
    const loading = useLoad(path, (last) => fetchNewLines(path, last), options);
    return (_jsx(LoadBoundary, { from: loading, children: ({ lines }) => lines.length > 0 ? (_jsx(TranscriptLines, { lines: lines })) : (_jsx(EmptyState, { title: "Nothing said yet", children: "Each turn shows here once it is committed." })) }));
}
async function fetchNewLines(path, last) {
    const page = await callApi('GET', `${path}/transcript?from=${last?.next ?? 0}`);
    if (page.next === last?.next)
        return last;
    const joined = { ...page, lines: [...(last?.lines ?? []), ...page.lines] };
    return page.more ? fetchNewLines(path, joined) : joined;
}
/** It follows the end, unless the reader has scrolled up from it. */
function TranscriptLines({ lines }) {
    const [first, setFirst] = useState(Math.max(0, lines.length - LINES_AT_ONCE));
    const list = useRef(null);
    const before = list.current?.parentElement;
    const follows = !before || before.scrollHeight - before.scrollTop - before.clientHeight < 40;
    useLayoutEffect(() => {
        const pane = list.current?.parentElement;
        if (follows)
            pane?.scrollTo({ top: pane.scrollHeight });
    }, [lines.length]);
    return (_jsxs("div", { ref: list, role: "log", class: "lines", children: [first > 0 && (_jsxs("button", { onClick: () => setFirst(Math.max(0, first - LINES_AT_ONCE)), children: ["Show earlier (", count(first, 'message'), ")"] })), lines.slice(first).map((line, at) => (_jsx(TranscriptEntry, { line: line }, first + at)))] }));
}
function TranscriptEntry({ line: { at, attempt = 1, thread, kind, name, text } }) {
    const [open, setOpen] = useState(!COLLAPSED_KINDS.has(kind) || text.length < 300);
    return (_jsxs("details", { class: thread ? 'line thread' : 'line', "data-kind": kind, open: open, onToggle: (event) => setOpen(event.currentTarget.open), children: [_jsxs("summary", { children: [_jsx("b", { children: kind }), name && _jsx("code", { children: name }), thread && _jsx("span", { class: "chip", children: thread }), attempt > 1 && _jsxs("span", { class: "chip", children: ["attempt ", attempt] }), _jsx("span", { class: "start", children: !open && text.slice(0, 160) }), _jsx("time", { children: formatTimeOfDay(at) })] }), open && _jsx(TextBlock, { text: text })] }));
}
export function PromptPane({ path, step }) {
    const loading = useGet(`${path}/prompt`, { reloadOn: step });
    return (_jsx(LoadBoundary, { from: loading, children: ({ prompt, loaded, expired }) => (_jsxs(_Fragment, { children: [prompt && (_jsxs("p", { class: "aside", children: [count(prompt.chars, 'character'), ", about ", count(prompt.tokens, 'token'), prompt.complexity && `, for a ${prompt.complexity} task`] })), loaded.length > 0 && _jsx(PromptShares, { loaded: loaded, whole: prompt?.chars }), expired && _jsx(EmptyState, { title: "The text has expired", children: "What it loaded is kept." }), !prompt && !expired && _jsx(Task, { path: path }), ['system', 'user'].map((part) => prompt?.[part] && (_jsxs(_Fragment, { children: [_jsx("h3", { children: part === 'system' ? 'System prompt' : 'User message' }), _jsx(TextBlock, { text: prompt[part] })] })))] })) }));
}
/** Each skill's share of the prompt's characters, with each of its files and why that was loaded. */
function PromptShares({ loaded, whole }) {
    const sumChars = (pieces) => pieces.reduce((sum, { chars }) => sum + chars, 0);
    const share = (chars) => (_jsxs(_Fragment, { children: [_jsx(MeterBar, { part: chars, whole: whole ?? sumChars(loaded) }), _jsx("span", { class: "figure", children: whole ? `${Math.round((100 * chars) / whole)}%` : formatNumber(chars) })] }));
    return (_jsxs("ul", { class: "shares", "aria-label": "Shares of the prompt", children: [[...new Set(loaded.map(({ skill }) => skill))].map((id) => {
                const pieces = loaded.filter(({ skill }) => skill === id);
                return (_jsxs("li", { children: [_jsx("a", { href: buildHref(['skills', id]), children: id }), share(sumChars(pieces)), pieces.map(({ path = 'body', state, chars, why }) => (_jsxs("small", { children: [_jsx("code", { children: path }), " ", state, ", ", count(chars, 'character'), ": ", why] })))] }));
            }), whole !== undefined && (_jsxs("li", { children: [_jsx("span", { children: "Task and the rest" }), share(Math.max(0, whole - sumChars(loaded)))] }))] }));
}
/** What a step without a prompt is to do. */
function Task({ path }) {
    const loading = useGet(path);
    return (_jsx(LoadBoundary, { from: loading, children: ({ work }) => {
            const text = work.kind === 'script' ? work.run : work.kind === 'agent' && work.description;
            if (!text)
                return _jsx(EmptyState, { title: "No prompt", children: "No model has been asked in this step." });
            return (_jsxs(_Fragment, { children: [_jsx("h3", { children: work.kind === 'script' ? 'Script' : 'Task, from which its worker will make the prompt' }), _jsx(TextBlock, { text: text })] }));
        } }));
}
const OUTCOME_LABELS = {
    Running: 'Healthy',
    Succeeded: 'Complete',
    Failed: 'Failed',
    Lost: 'Stalled',
    Parked: 'Blocked',
    Cancelled: 'Cancelled',
    Interrupted: 'Interrupted',
};
export function AttemptsPane({ path, step }) {
    const loading = useGet(path, { reloadOn: step });
    return (_jsx(LoadBoundary, { from: loading, children: ({ attempts, spec, item }) => (_jsxs(_Fragment, { children: [attempts.length === 0 && _jsx(EmptyState, { title: "No attempt", children: "No worker has had this step." }), attempts.toReversed().map((attempt) => (_jsx(AttemptSection, { attempt: attempt }, attempt.number))), item !== undefined && (_jsxs(_Fragment, { children: [_jsx("h3", { children: "Item" }), _jsx(TextBlock, { text: item })] })), _jsxs("details", { children: [_jsx("summary", { children: "StepSpec" }), _jsx(TextBlock, { text: JSON.stringify(spec, null, 2) })] })] })) }));
}
function AttemptSection({ attempt }) {
    const { number, outcome, launchedAt, assignedAt, endedAt, instance, reason, message, calls } = attempt;
    const now = useNow(outcome === 'Running');
    const end = endedAt ?? (outcome === 'Running' ? now : undefined);
    const [shown, pager] = usePagination(calls, 20, `paneAttempt${number}Page`);
    const longest = calls.reduce((most, { ms }) => Math.max(most, ms), 0);
    const facts = [
        `Launched ${formatTimeOfDay(launchedAt)}`,
        assignedAt && `started in ${formatTimeSpan(assignedAt - launchedAt)}`,
        assignedAt && end && `worked ${formatTimeSpan(end - assignedAt)}`,
        instance && `worker ${instance}`,
    ];
    return (_jsxs("section", { class: "attempt", children: [_jsxs("h3", { children: ["Attempt ", number, " ", _jsx(Badge, { health: OUTCOME_LABELS[outcome], label: outcome })] }), _jsx("p", { class: "aside", children: facts.filter(Boolean).join(' · ') }), reason && _jsx(TextBlock, { text: `${reason}: ${message}` }), _jsx("ul", { class: "shares", "aria-label": "Calls", children: shown.map(({ kind, name, ms, error }) => (_jsxs("li", { children: [_jsxs("span", { children: [kind, " ", _jsx("code", { children: name }), " ", error && _jsx(Badge, { health: "Failed", label: error })] }), _jsx(MeterBar, { part: ms, whole: longest }), _jsx("span", { class: "figure", children: formatTimeSpan(ms) })] }))) }), pager] }));
}
