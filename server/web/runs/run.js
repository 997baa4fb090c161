import { jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { Fragment } from 'preact';
import { useState } from 'preact/hooks';
import { getPhaseLabel, PhaseBadge } from '../components/badge.tsx';
import { Tabs } from '../components/controls.tsx';
import { count, formatCost, formatNumber, formatTimeSpan } from '../components/format.ts';
import { EmptyState, ErrorAlert, LoadBoundary } from '../components/notices.tsx';
import { useNow } from '../state/api.ts';
import { buildHref, hrefWithQuery, useTitle } from '../state/route.ts';
import { AttentionPanel } from './attention.tsx';
import { CommandButton, CommandDialog, OpenCommandDialog } from './commands.tsx';
import { CostTab } from './cost.tsx';
import { DecisionList } from './decisions.tsx';
import { UnsentText } from './drafts.tsx';
import { FeedbackTab } from './feedback.tsx';
import { GraphTab } from './graph.tsx';
import { OutputTab, PatchTab } from './results.tsx';
import { StepPanel } from './step-panel.tsx';
import { StepsTab } from './steps.tsx';
import { TimelineTable } from './timeline.tsx';
import { useRun } from './use-run.ts';
const TABS = ['graph', 'timeline', 'steps', 'cost', 'output', 'patch', 'feedback'];
const STATUS_ONLY_TABS = ['graph', 'steps', 'output'];
export function RunPage({ name, query }) {
    const loading = useRun(name);
    const [command, setCommand] = useState();
    const { value: last, fault } = loading;
    const isDeleted = fault?.status === 404 && last !== undefined;
    const run = isDeleted ? undefined : last;
    useTitle(run ? `${getPhaseLabel(run)}: ${name}` : name);
    const unsent = !command && _jsx(UnsentText, { name: last?.name ?? name, run: run });
    return (_jsxs(OpenCommandDialog.Provider, { value: setCommand, children: [fault?.status === 404 && unsent, isDeleted ? (_jsxs(EmptyState, { title: "This run was deleted", children: [last.name, " is gone. ", _jsx("a", { href: buildHref(['runs']), children: "See the other runs." })] })) : (_jsx(LoadBoundary, { from: loading, children: (shown) => (_jsxs(Fragment, { children: [_jsx(Heading, { run: shown }), unsent, _jsx(RunBody, { run: shown, query: query })] }, shown.startedAt)) })), command && last && (_jsx(CommandDialog, { command: command, run: last, onSent: loading.reload, onClose: () => setCommand(undefined) }))] }));
}
function Heading({ run }) {
    const { name, done, total, startedAt, usage, actions, rerunOf, debt } = run;
    const endedAt = run.finishedAt ?? run.stoppedAt;
    const now = useNow(endedAt === undefined);
    const facts = {
        Steps: `${formatNumber(done)}/${formatNumber(total)}`,
        Time: startedAt === undefined ? '–' : formatTimeSpan((endedAt ?? now) - startedAt),
        Cost: formatCost(usage),
        Debt: debt > 0 && (run.partial ? debt : _jsx("a", { href: hrefWithQuery({ tab: 'feedback' }), children: debt })),
        'Rerun of': rerunOf && _jsx("a", { href: buildHref(['runs', rerunOf]), children: rerunOf }),
    };
    return (_jsxs("div", { class: "heading", children: [_jsx("h1", { children: name }), _jsx("span", { role: "status", children: _jsx(PhaseBadge, { ...run }) }), _jsx("dl", { class: "facts", children: Object.entries(facts).map(([label, value]) => value && (_jsxs("div", { children: [_jsx("dt", { children: label }), _jsx("dd", { children: value })] }))) }), _jsxs("div", { class: "buttons", children: [!run.partial && (_jsx("a", { class: "button", href: buildHref(['compare'], { before: rerunOf, after: name }), children: rerunOf ? 'Compare with its origin' : 'Compare with…' })), actions.map((action) => (_jsx(CommandButton, { command: { action }, solid: action === 'retry' || action === 'resume' }, action)))] })] }));
}
function RunBody({ run, query }) {
    const tabs = run.partial ? STATUS_ONLY_TABS : TABS;
    const tab = tabs.find((each) => each === query.tab) ?? 'graph';
    const chosen = run.byId.get(query.step ?? '');
    return (_jsxs("div", { class: chosen ? 'split' : undefined, children: [_jsxs("div", { children: [_jsx(ErrorAlert, { fault: run.fault === undefined ? undefined : { message: run.fault } }), run.forbidden && (_jsxs("p", { class: "notice", "data-health": "Waiting", children: ["This is the Workflow's status alone, which may lack steps: ", run.forbidden] })), _jsx(AttentionPanel, { run: run }), run.warnings.length > 0 && (_jsxs("details", { class: "warnings", children: [_jsx("summary", { children: count(run.warnings.length, 'warning') }), _jsx("ul", { children: run.warnings.map((warning) => (_jsx("li", { children: warning }))) })] })), _jsx(Tabs, { label: "Views of the run", field: "tab", names: tabs, current: tab }), _jsx(TabContent, { run: run, tab: tab, chosen: chosen, query: query }), run.decisionCount > 0 && _jsx(DecisionList, { run: run })] }), chosen && _jsx(StepPanel, { run: run, step: chosen, pane: query.pane, search: query.itemSearch }, chosen.id)] }));
}
function TabContent({ run, tab, chosen, query, }) {
    if (tab === 'output')
        return _jsx(OutputTab, { run: run });
    if (tab === 'patch')
        return _jsx(PatchTab, { run: run });
    if (run.waves.length === 0)
        return _jsx(EmptyState, { title: "No steps", children: "The run has not started." });
    if (tab === 'feedback')
        return _jsx(FeedbackTab, { run: run });
    if (tab === 'timeline')
        return _jsx(TimelineTable, { run: run, steps: run.steps.filter(({ itemOf }) => !itemOf) });
    if (tab === 'steps')
        return _jsx(StepsTab, { run: run, query: query });
    return tab === 'cost' ? _jsx(CostTab, { run: run }) : _jsx(GraphTab, { run: run, chosen: chosen });
}
