import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { Badge } from '../components/badge.tsx';
import { FilterSelect, MeterBar, SearchInput, usePagination } from '../components/controls.tsx';
import { count, formatNumber, matchesSearch, toSentenceCase } from '../components/format.ts';
import { DiagnosticList, EmptyState, ErrorAlert, LoadBoundary } from '../components/notices.tsx';
import { apiPath, callApi, useGet, useLoad } from '../state/api.ts';
import { buildHref, replaceQuery, useTitle } from '../state/route.ts';
export function SkillsPage({ query }) {
    const loading = useGet(apiPath `/skills`);
    const { layers = [], folder } = loading.value ?? {};
    useTitle('Skills');
    return (_jsxs(_Fragment, { children: [_jsxs("div", { class: "heading", children: [_jsx("h1", { children: "Skills" }), _jsx(SearchInput, { label: "Search skills", value: query.q }), _jsx(FilterSelect, { field: "layer", label: "Layer", all: "Every layer", options: layers.map(({ name }) => name), value: query.layer }), folder !== undefined && (_jsx("a", { class: "button solid", href: buildHref(['new-skill']), children: "New skill" }))] }), _jsx(LoadBoundary, { from: loading, children: (list) => (_jsxs("div", { class: "with-side", children: [_jsx(RouterBox, { query: query }), _jsx(Skills, { list: list, query: query }), _jsx(Layers, { list: list })] })) })] }));
}
function Skills({ list, query: { q = '', layer } }) {
    const { skills, problems } = list;
    const notLoaded = list.notLoaded.filter((it) => (!layer || it.layer === layer) && matchesSearch(q, it.id, it.source));
    const wanted = skills.filter((skill) => (!layer || skill.layer === layer) &&
        matchesSearch(q, skill.id, skill.description, ...skill.keywords, ...skill.allowedTools));
    const [shown, pager] = usePagination([...notLoaded, ...wanted]);
    return (_jsxs("div", { class: "listing", children: [problems.length > 0 && (_jsxs("details", { class: "notice", "data-health": "Concern", open: problems.length < 4, children: [_jsxs("summary", { children: [count(problems.length, 'finding'), " outside these skills"] }), _jsx(DiagnosticList, { problems: problems })] })), shown.length > 0 ? (_jsxs("div", { class: "card", children: [_jsx("ul", { class: "skills", "aria-label": "Skills", children: shown.map((skill) => 'tokens' in skill ? _jsx(Row, { skill: skill }, skill.id) : _jsx(NotLoadedRow, { ...skill })) }), pager] })) : skills.length > 0 ? (_jsx(EmptyState, { title: "No skill matches", children: "Change the search or the layer." })) : (_jsx(EmptyState, { title: "No skills", children: "A skill is a folder with a SKILL.md, or a YAML entry." }))] }));
}
function Row({ skill }) {
    return (_jsxs("li", { children: [_jsx("h2", { children: _jsx("a", { href: buildHref(['skills', skill.id]), children: skill.id }) }), _jsxs("small", { class: "figure", title: "Estimated tokens of its body", children: [formatNumber(skill.tokens.body), " tokens"] }), _jsx("p", { children: skill.description }), _jsx(SkillChips, { skill: skill })] }));
}
function NotLoadedRow({ id, layer, source }) {
    return (_jsxs("li", { children: [_jsx("h2", { children: _jsx("a", { href: buildHref(['skills', id]), children: id }) }), _jsxs("p", { children: ["No run can use it. Open it to fix ", source, "."] }), _jsxs("div", { class: "chips", children: [_jsx("span", { class: "chip", children: layer }), _jsx(Badge, { health: "Failed", label: "Does not load" })] })] }));
}
function Layers({ list: { layers, folder } }) {
    return (_jsxs("section", { class: "card padded layer-list", "aria-label": "Layers", children: [_jsx("h2", { children: "Layers" }), _jsx("p", { class: "aside", children: "A skill replaces one of the same id below it." }), _jsx("ol", { class: "layers", children: layers.toReversed().map(({ name, skills, editable }) => (_jsxs("li", { children: [_jsx("b", { children: name }), _jsxs("small", { children: [count(skills, 'skill'), ", ", editable ? 'editable' : 'read-only'] })] }))) }), folder === undefined && (_jsxs("p", { class: "aside", children: ["To edit skills, start ", _jsx("code", { children: "skillwave ui --catalog DIR" }), "."] }))] }));
}
/** A skill's layer, gates, findings and `allowed-tools`. */
export function SkillChips({ skill }) {
    const { layer, overrides, gates, lacks, problems, allowedTools, modelInvocable } = skill;
    const errors = problems.filter(({ severity }) => severity === 'error').length;
    return (_jsxs("div", { class: "chips", children: [_jsx("span", { class: "chip", title: "Its layer", children: layer }), overrides.length > 0 && _jsxs("span", { class: "chip overrides", children: ["Overrides ", overrides.join(', ')] }), gates.map((gate) => lacks.includes(gate) ? (_jsx(Badge, { health: "Blocked", label: `Gated off: lacks ${gate}` })) : (_jsxs("span", { class: "chip", children: ["Needs ", gate] }))), !modelInvocable && (_jsx("span", { class: "chip", title: "disable-model-invocation", children: "Only when named" })), errors > 0 && _jsx(Badge, { health: "Failed", label: count(errors, 'error') }), problems.length > errors && _jsx(Badge, { health: "Concern", label: count(problems.length - errors, 'warning') }), allowedTools.map((tool) => (_jsx("code", { class: "chip tool", title: "allowed-tools", children: tool })))] }));
}
/** The address keeps the task that was routed, and under `typed` any other text in the field, so Back restores both. */
function RouterBox({ query: { task = '', typed, page } }) {
    const { value, fault, reload } = useLoad(`route ${task}`, async () => task ? (await callApi('POST', apiPath `/route`, { task })).skills : undefined);
    const [shown, pager] = usePagination(value ?? [], 8, 'routerPage');
    return (_jsxs("section", { class: "card padded router", "aria-label": "Router", children: [_jsx("h2", { children: "Try the router" }), _jsxs("p", { class: "aside", children: ["What would ", _jsx("code", { children: "skills: auto" }), " choose? No model is called."] }), _jsxs("form", { class: "filters", onSubmit: (event) => {
                    event.preventDefault();
                    replaceQuery({ task: (typed ?? task).trim(), typed: '', routerPage: '', page });
                    reload();
                }, children: [_jsx("input", { "aria-label": "Task", placeholder: "Describe a task", required: true, autocomplete: "off", value: typed ?? task, onInput: ({ currentTarget: { value: text } }) => replaceQuery({ typed: text, task: text && task, page }) }), _jsx("button", { "aria-busy": task !== '' && !value && !fault, children: "Route" })] }), _jsx(ErrorAlert, { fault: fault }), _jsxs("div", { role: "status", children: [value?.length === 0 && _jsx("p", { children: "No skill fits this task." }), value?.some(({ leftOut }) => leftOut) && !value.some(({ chosen }) => chosen) && (_jsx("p", { children: "The step would run with no skill." })), _jsx("ul", { class: "shares", children: shown.map((skill) => (_jsx(RankedSkill, { skill: skill, best: value?.[0]?.score ?? 0 }))) })] }), pager] }));
}
function RankedSkill({ skill: { id, score, why, chosen, leftOut, needs }, best, }) {
    return (_jsxs("li", { children: [_jsxs("span", { children: [_jsx("a", { href: buildHref(['skills', id]), children: id }), " ", leftOut && _jsx(Badge, { health: "Blocked", label: "Left out" }), chosen &&
                        (needs ? _jsx(Badge, { health: "Concern", label: "If not gated off" }) : _jsx(Badge, { health: "Complete", label: "Chosen" }))] }), _jsx(MeterBar, { part: score, whole: best }), _jsx("span", { class: "figure", children: score.toFixed(1) }), _jsxs("small", { children: [leftOut && `A run leaves it out: ${leftOut}. `, needs && `A run uses it only if its workers have ${needs.join(' and ')}. `, leftOut || needs ? toSentenceCase(why) : why] })] }));
}
