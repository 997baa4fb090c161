import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { useLayoutEffect, useRef } from 'preact/hooks';
import { getStepAdvice } from '../../../client/runs/advice.ts';
import { getStatusLabel } from '../../../client/runs/view.ts';
import { Badge } from '../components/badge.tsx';
import { Tabs } from '../components/controls.tsx';
import { count, describeReuseMiss, formatCost, formatNumber, hasSpent, toSentenceCase } from '../components/format.ts';
import { EmptyState } from '../components/notices.tsx';
import { FetchedText } from '../components/text.tsx';
import { apiPath } from '../state/api.ts';
import { buildHref, hrefWithQuery } from '../state/route.ts';
import { CommandButton, ReplyButtons } from './commands.tsx';
import { DecisionList } from './decisions.tsx';
import { compareByHealth } from './graph-layout.ts';
import { MaskedNotice } from './results.tsx';
import { AttemptsPane, PromptPane, TranscriptPane } from './step-panes.tsx';
import { ItemTable, ItemValue } from './steps.tsx';
import { TimelineTable } from './timeline.tsx';
const PANES = ['transcript', 'prompt', 'attempts', 'output', 'patch'];
const REUSED_PANES = ['output', 'prompt', 'patch'];
const FAN_PANES = ['items', 'timeline', 'output', 'patch'];
const DEPENDENCIES_SHOWN = 12;
const WHY_ABSENT = {
    Pending: 'The step has not run.',
    Running: 'It is here once the step has succeeded.',
    Succeeded: 'The step has succeeded without any.',
    Failed: 'The step has failed.',
    Skipped: 'The step was skipped.',
    Cancelled: 'The step was cancelled.',
};
/** It takes the focus, and gives it back when Escape closes it. */
export function StepPanel({ run, step, pane, search }) {
    const panel = useRef(null);
    useLayoutEffect(() => {
        const opener = document.activeElement;
        panel.current?.focus({ preventScroll: matchMedia('(min-width: 1000px)').matches });
        return () => {
            if (opener instanceof HTMLElement)
                opener.focus({ preventScroll: true });
        };
    }, []);
    const panes = step.items === undefined ? (step.reused ? REUSED_PANES : PANES) : FAN_PANES;
    const shown = panes.find((each) => each === pane) ?? panes[0] ?? '';
    const closed = hrefWithQuery({ step: '' });
    return (_jsxs("aside", { class: "card panel", ref: panel, tabIndex: -1, "aria-label": `Step ${step.id}`, onKeyDown: ({ key, target }) => key === 'Escape' && !target.value && location.assign(closed), children: [_jsxs("div", { class: "heading", children: [_jsx("h2", { children: step.id }), _jsx(Badge, { health: getStatusLabel(step) }), _jsxs("div", { class: "buttons", children: [_jsx(ReplyButtons, { step: step, run: run }), step.phase !== 'Pending' && _jsx(CommandButton, { command: { action: 'feedback', step } }), _jsx("a", { class: "button", href: closed, "aria-label": "Close the step", title: "Close (Esc)", children: "\u00D7" })] })] }), _jsx(StepFacts, { step: step, run: run }), run.decisionCount > 0 && _jsx(DecisionList, { run: run, step: step.id }), run.forbidden ? (_jsx(EmptyState, { title: "The rest is in the run's log", children: toSentenceCase(run.forbidden) })) : (_jsxs(_Fragment, { children: [_jsx(Tabs, { label: "Views of the step", field: "pane", names: panes, current: shown }), _jsx("div", { class: "pane", tabIndex: 0, children: _jsx(Pane, { run: run, step: step, pane: shown, search: search }) }, shown)] }))] }));
}
function StepFacts({ step, run }) {
    const { wave, phase, agent, turns, usage, context, changedFiles, reason, message, activity, itemOf } = step;
    const before = (step.dependsOn ?? []).filter((id) => run.byId.has(id));
    const facts = [
        `Wave ${formatNumber(wave)}`,
        step.stoppedAt === undefined && phase !== getStatusLabel(step) && phase,
        agent && `agent ${agent}`,
        turns && count(turns, 'turn'),
        hasSpent(usage) && `cost ${formatCost(usage).toLowerCase()}`,
        context && `${Math.ceil(context * 100)}% of its context`,
        changedFiles && `${count(changedFiles, 'file')} changed`,
    ];
    const advice = step.health !== 'Healthy' && !run.forbidden && getStepAdvice(step, run);
    const link = (id) => (_jsx("a", { class: "chip", href: hrefWithQuery({ step: id }), children: id }));
    return (_jsxs(_Fragment, { children: [_jsx("p", { class: "aside", children: facts.filter(Boolean).join(' · ') }), _jsx(Reuse, { step: step }), itemOf && _jsxs("p", { class: "aside chips", children: ["Item of ", link(itemOf)] }), _jsx(ItemValue, { step: step }), before.length > 0 && (_jsxs("p", { class: "aside chips", children: ["After ", before.slice(0, DEPENDENCIES_SHOWN).map(link), before.length > DEPENDENCIES_SHOWN && `and ${count(before.length - DEPENDENCIES_SHOWN, 'other')}`] })), (reason ?? activity) && (_jsx("p", { class: "notice said", "data-health": getStatusLabel(step), children: [message ? `${reason}: ${message}` : reason, activity && `Now: ${activity}`].filter(Boolean).join('\n') })), advice && _jsx("p", { class: "aside said", children: advice }), step.masked && _jsx(MaskedNotice, {})] }));
}
function Reuse({ step }) {
    const { reused } = step;
    if (reused)
        return (_jsxs("p", { class: "aside", children: ["Reused from ", _jsx("a", { href: buildHref(['runs', reused.run], { step: reused.step }), children: reused.run }), hasSpent(reused.usage) && `, where its cost was ${formatCost(reused.usage).toLowerCase()}`] }));
    return step.differences?.length ? _jsx("p", { class: "aside said", children: describeReuseMiss(step) }) : null;
}
function Pane({ run, step, pane, search }) {
    const path = apiPath `/runs/${run.name}/steps/${step.id}`;
    const items = run.steps.filter(({ itemOf }) => itemOf === step.id);
    if (pane === 'items')
        return _jsx(ItemTable, { items: items, search: search });
    if (pane === 'timeline')
        return _jsx(TimelineTable, { run: run, steps: items.sort(compareByHealth), pageField: "panePage" });
    if (pane === 'prompt')
        return _jsx(PromptPane, { path: path, step: step });
    if (pane === 'attempts')
        return _jsx(AttemptsPane, { path: path, step: step });
    if (pane === 'transcript')
        return _jsx(TranscriptPane, { path: path, step: step });
    const absent = WHY_ABSENT[step.phase];
    const isPatch = pane === 'patch';
    return (_jsxs(_Fragment, { children: [isPatch && step.phase !== 'Succeeded' && step.attempts > 0 && (_jsx("p", { class: "aside", children: "The step has not succeeded, so these are its changes so far. The run's patch lacks them." })), _jsx(FetchedText, { path: `${path}/${pane}`, reloadOn: `${step.phase} ${isPatch && step.turns}`, isPatch: isPatch, absent: absent })] }));
}
