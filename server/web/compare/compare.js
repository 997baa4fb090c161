import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { useLayoutEffect } from 'preact/hooks';
import { DIFF_SIDES, } from '../../../client/diff/comparison.ts';
import { buildRunRows, buildStepRows, describeSkillChange, formatComparisonOutcome, formatReuseNote, formatSidePhase, formatSideReason, formatUsageDeltas, listInputDiffs, listResultDiffs, listStepDiffs, withHeadings, worstFirst, } from '../../../client/diff/format.ts';
import { Badge, getPhaseLabel } from '../components/badge.tsx';
import { count, formatTimeAgo } from '../components/format.ts';
import { EmptyState, ErrorAlert, LoadBoundary } from '../components/notices.tsx';
import { ClampedText, PagedTable } from '../components/table.tsx';
import { TextDiffs } from '../components/text.tsx';
import { apiPath, useGet } from '../state/api.ts';
import { buildHref, hrefWithQuery, replaceQuery, useTitle } from '../state/route.ts';
export function ComparePage({ query }) {
    const { before, after } = query;
    const list = useGet(apiPath `/runs`, { everyMs: 2000 });
    const rows = [before, after].map((name) => list.value?.runs.find((run) => run.name === name));
    const progress = JSON.stringify(rows.map((row) => [row?.createdAt, row?.phase, row?.reason, row?.progress, row?.trouble]));
    useTitle('Compare');
    return (_jsxs(_Fragment, { children: [_jsx("div", { class: "heading", children: _jsx("h1", { children: "Compare" }) }), _jsxs("div", { class: "filters fields", children: [_jsx(RunSelect, { field: "before", label: "Before", list: list.value, value: before }), _jsx(RunSelect, { field: "after", label: "After", list: list.value, value: after }), _jsx("button", { disabled: !before && !after, onClick: () => replaceQuery({ before: after, after: before, step: '' }), children: "Swap" })] }), _jsx(ErrorAlert, { fault: list.fault }), before && after ? ((list.value ?? list.fault) && (_jsx(ComparisonView, { path: apiPath `/runs/${before}/diff/${after}`, query: query, progress: progress }))) : (_jsx(EmptyState, { title: "Choose two runs", children: "What differs between them shows here." }))] }));
}
function RunSelect(props) {
    const { field, label, list, value = '' } = props;
    const runs = list?.runs ?? [];
    return (_jsxs("label", { children: [label, _jsxs("select", { value: value, onChange: (event) => replaceQuery({ [field]: event.currentTarget.value, step: '' }), children: [_jsx("option", { value: "", children: "Choose a run" }), value && !runs.some(({ name }) => name === value) && _jsx("option", { value: value, children: value }), runs.map((run) => (_jsxs("option", { value: run.name, children: [run.name, " (", getPhaseLabel(run), ", ", formatTimeAgo(run.createdAt), ")"] }, run.name)))] })] }));
}
/** Comparing reads every step's prompt, so it is done again only when `progress` changes, or when asked for. */
function ComparisonView({ path, query: { step, all }, progress, }) {
    const loading = useGet(path, { reloadOn: progress });
    useLayoutEffect(() => {
        scrollTo(0, 0);
    }, [step]);
    return (_jsx(LoadBoundary, { from: loading.fault?.status === 404 ? { ...loading, value: undefined } : loading, children: (comparison) => (_jsxs(_Fragment, { children: [_jsxs("div", { class: "filters", children: [step && _jsx("a", { href: hrefWithQuery({ step: '' }), children: "\u2190 All steps" }), [comparison.before, comparison.after].some(({ durationMs }) => durationMs === null) && (_jsx("button", { onClick: loading.reload, children: "Compare again" }))] }), step ? _jsx(ComparedStep, { runs: comparison, id: step }) : _jsx(Overview, { comparison: comparison, all: !!all })] })) }));
}
const VERDICT_HEALTH = { Passed: 'Complete', Failed: 'Failed', Undecided: 'Waiting' };
/** What `diff --check` would say, the totals, what the runs were given, their steps, and what came of them. */
function Overview({ comparison, all }) {
    const { verdict, warnings, skills, steps } = comparison;
    const health = VERDICT_HEALTH[verdict.result];
    return (_jsxs("div", { class: "stacked", children: [_jsxs("p", { class: "notice", "data-health": health, role: "status", children: [_jsx(Badge, { health: health, label: verdict.result }), " ", verdict.message] }), warnings.map((warning) => (_jsx("p", { class: "notice", "data-health": "Concern", children: warning }))), _jsx(FactTable, { runs: comparison, facts: buildRunRows(comparison) }), _jsx("p", { class: "aside", children: formatReuseNote(comparison) }), skills.map((skill) => (_jsx(ChangedSkill, { skill: skill }))), _jsx(TextDiffs, { diffs: listInputDiffs(comparison) }), _jsx(ComparedSteps, { steps: steps, all: all }), _jsx(TextDiffs, { diffs: listResultDiffs(comparison) })] }));
}
function ChangedSkill({ skill }) {
    return (_jsxs(_Fragment, { children: [_jsxs("p", { children: ["Skill ", _jsx("a", { href: buildHref(['skills', skill.id]), children: skill.id }), " ", describeSkillChange(skill), "."] }), skill.files && _jsx(TextDiffs, { diffs: withHeadings(skill.id, skill.files) })] }));
}
function ComparedSteps({ steps, all }) {
    const differing = steps.filter(({ outcome }) => outcome !== 'Same');
    const rows = (all ? steps : differing).toSorted(worstFirst);
    return (_jsxs(_Fragment, { children: [_jsxs("div", { class: "heading", children: [_jsx("h2", { children: "Steps" }), differing.length < steps.length && (_jsxs("button", { "aria-pressed": all, onClick: () => replaceQuery({ all: all ? '' : '1' }), children: ["Show ", count(steps.length - differing.length, 'step'), " with no difference"] }))] }), rows.length === 0 ? (_jsx(EmptyState, { title: "No step differs" })) : (_jsx(PagedTable, { label: "Steps", rows: rows, getKey: ({ id, outcome }) => `${id} ${outcome}`, columns: [
                    { head: 'Step', cell: ({ id }) => _jsx("a", { href: hrefWithQuery({ step: id }), children: id }) },
                    { head: 'Outcome', cell: ({ outcome }) => _jsx(OutcomeBadge, { outcome: outcome }) },
                    { head: 'Before', cell: ({ before }) => formatSidePhase(before) },
                    { head: 'After', cell: ({ after }) => formatSidePhase(after) },
                    { head: 'Differs in', cell: ({ differs }) => differs.join(', ') },
                    { head: 'Why', kind: 'wide', cell: ({ after }) => _jsx(ClampedText, { text: formatSideReason(after) }) },
                    { head: 'Tokens', kind: 'figure', cell: (step) => formatUsageDeltas(step).tokens || '–' },
                    { head: 'Cost', kind: 'figure', cell: (step) => formatUsageDeltas(step).cost || '–' },
                ] }))] }));
}
function ComparedStep({ runs, id }) {
    const path = apiPath `/runs/${runs.before.name}/diff/${runs.after.name}/steps/${id}`;
    const loading = useGet(path, { reloadOn: runs });
    return (_jsx(LoadBoundary, { from: loading, children: ({ details }) => details.map((step) => _jsx(ComparedStepDetail, { runs: runs, step: step })) }));
}
function ComparedStepDetail({ runs, step }) {
    const { id, outcome, before, after } = step;
    const texts = listStepDiffs(step);
    return (_jsxs("section", { class: "stacked", "aria-label": `Step ${id}`, children: [_jsxs("h2", { children: [id, " ", _jsx(OutcomeBadge, { outcome: outcome })] }), !step.item && (after ?? before)?.item && _jsxs("p", { class: "aside said", children: ["Item: ", (after ?? before)?.item] }), DIFF_SIDES.map((side) => step[side]?.message && (_jsxs("p", { class: "notice said", "data-health": step[side].phase === 'Failed' ? 'Failed' : 'Concern', children: [runs[side].name, ": ", step[side].message] }))), _jsx(TextDiffs, { diffs: texts }), texts.length === 0 && _jsx("p", { class: "aside", children: "No text differs." }), _jsx(FactTable, { runs: runs, facts: buildStepRows(step), steps: { before: before?.id, after: after?.id } })] }));
}
const OUTCOME_HEALTH = {
    Regressed: 'Failed',
    Unproven: 'Stalled',
    Concern: 'Concern',
    Skipped: 'Concern',
    StillFailing: 'Failed',
    Fixed: 'Complete',
};
function OutcomeBadge({ outcome }) {
    const health = OUTCOME_HEALTH[outcome];
    return health ? (_jsx(Badge, { health: health, label: formatComparisonOutcome(outcome) })) : (_jsx("span", { class: "chip", children: formatComparisonOutcome(outcome) }));
}
/** A column for each run. Its head leads to the run or, with `steps`, to that step of it. */
function FactTable(props) {
    const { runs, facts, steps } = props;
    const link = (side) => (_jsx("a", { href: buildHref(['runs', runs[side].name], { step: steps?.[side] }), children: runs[side].name }));
    return (_jsx(PagedTable, { label: steps ? 'The step in both runs' : 'Both runs', dense: true, rows: facts, getKey: ({ name }) => name, columns: [
            { head: '', cell: ({ name }) => name },
            { head: link('before'), cell: ({ before }) => before },
            { head: link('after'), cell: ({ before, after }) => (before === after ? after : _jsx("b", { children: after })) },
            { head: facts.some(({ change }) => change) && 'Change', kind: 'wide', cell: ({ change }) => change },
        ] }));
}
