import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { countSteps } from '../../../core/run/health.ts';
import { Badge, StatusIcon } from '../components/badge.tsx';
import { MeterBar } from '../components/controls.tsx';
import { count, formatCost, formatNumber, formatTimeSpan } from '../components/format.ts';
import { hrefWithQuery } from '../state/route.ts';
import { BOX_SIZE, collapseGraph, COLUMN_GAP, compareByHealth, getColumnLeft, isUnhealthy, layOutGraph, } from './graph-layout.ts';
export function GraphTab({ run, chosen }) {
    const collapsed = useMemo(() => collapseGraph(run.steps, run.waves, chosen), [run.steps, run.waves, chosen?.id]);
    const { columns, edges } = collapsed;
    const shape = JSON.stringify([columns.map(({ boxes }) => boxes.map(({ key }) => key)), edges]);
    const { height, tops, lines, omitted } = useMemo(() => layOutGraph(collapsed), [shape]);
    const [hovered, setHovered] = useState();
    const selectedKey = chosen && `step ${chosen.itemOf ?? chosen.id}`;
    const highlighted = hovered ?? selectedKey;
    const frame = useRef(null);
    useEffect(() => {
        const wave = chosen?.wave ?? columns.toSorted(compareByHealth)[0]?.from;
        const left = getColumnLeft(columns.findIndex(({ from }) => from === wave)) + BOX_SIZE.width / 2;
        frame.current?.scrollTo({ left: left - frame.current.clientWidth / 2 });
    }, [chosen?.wave]);
    return (_jsxs(_Fragment, { children: [_jsx("div", { class: "card graph", ref: frame, onKeyDown: moveFocus, children: _jsxs("div", { class: "waves", children: [_jsx("svg", { class: "edges", width: columns.length * (BOX_SIZE.width + COLUMN_GAP), height: height, "aria-hidden": "true", children: lines.map(({ from, to, path }) => (_jsx("path", { d: path, class: from === highlighted || to === highlighted ? 'lit' : undefined }))) }), columns.map((column) => (_jsxs("section", { class: isUnhealthy(column) ? 'wave unwell' : 'wave', "data-health": column.label, "aria-label": formatColumnTitle(column), style: { width: `${BOX_SIZE.width + COLUMN_GAP}px` }, children: [_jsx(WaveHeader, { column: column }), _jsx("div", { class: "boxes", style: { height: `${height}px` }, children: column.boxes
                                        .toSorted((a, b) => (tops.get(a.key) ?? 0) - (tops.get(b.key) ?? 0))
                                        .map((box) => (_jsx("a", { class: box.key.startsWith('step') && box.steps[0]?.items === undefined ? 'box' : 'box stack', "data-health": box.label, href: box.key.startsWith('step') ? hrefWithQuery({ step: box.steps[0]?.id }) : buildStepsHref(column), "aria-current": box.key === selectedKey && 'true', style: {
                                            top: `${tops.get(box.key)}px`,
                                            left: `${COLUMN_GAP / 2}px`,
                                            width: `${BOX_SIZE.width}px`,
                                            height: `${BOX_SIZE.height}px`,
                                        }, onPointerEnter: () => setHovered(box.key), onPointerLeave: () => setHovered(undefined), children: _jsx(BoxContent, { box: box, run: run }) }, box.key))) })] }, column.from)))] }) }), omitted > 0 && (_jsxs("p", { class: "aside", children: ["Left out, as too many to draw: ", count(omitted, 'line'), " past other waves. A step lists what it depends on."] }))] }));
}
const formatColumnTitle = ({ from, to }) => from === to ? `Wave ${formatNumber(from)}` : `Waves ${formatNumber(from)}–${formatNumber(to)}`;
const buildStepsHref = ({ from, to }) => hrefWithQuery({ tab: 'steps', waves: from === to ? `${from}` : `${from}-${to}`, fan: '', q: '', health: '' });
function WaveHeader({ column }) {
    return (_jsxs("a", { class: "wave-head", href: buildStepsHref(column), children: [_jsx("h3", { children: formatColumnTitle(column) }), _jsx(Badge, { health: column.label }), _jsxs("small", { children: [formatNumber(column.done), " of ", formatNumber(column.total), " done"] })] }));
}
function BoxContent({ box: { key, steps, label, done }, run }) {
    const [step] = steps;
    const isStep = step && key.startsWith('step');
    const items = isStep && step.items !== undefined ? run.steps.filter(({ itemOf }) => itemOf === step.id) : undefined;
    const [part, whole] = items ? [countSteps(items).done, items.length] : [done, steps.length];
    const title = isStep
        ? `${step.id}${items ? ` × ${formatNumber(whole)}` : ''}`
        : count(steps.length, key.startsWith('rest') ? 'more step' : 'step');
    const counted = !isStep || items !== undefined;
    const detail = counted ? `${formatNumber(part)}/${formatNumber(whole)}` : describeBoxDetail(step);
    return (_jsxs(_Fragment, { children: [_jsx("b", { title: title, children: title }), _jsxs("span", { class: "state", title: isStep ? step.message : undefined, children: [_jsx(StatusIcon, { health: label }), _jsx("em", { children: label }), _jsx("span", { children: detail })] }), counted && _jsx(MeterBar, { part: part, whole: whole })] }));
}
function describeBoxDetail(step) {
    const { reason, startedAt, finishedAt, usage, turns, attempts, phase } = step;
    if (step.reused)
        return 'reused';
    if (step.continued)
        return 'the run went on';
    if (step.reason === 'Interrupted')
        return '';
    if (isUnhealthy(step))
        return reason === step.health ? `attempt ${attempts}` : (reason ?? '');
    if (phase === 'Running')
        return attempts > 1 ? `attempt ${attempts}` : `turn ${(turns ?? 0) + 1}`;
    if (phase !== 'Succeeded' || startedAt === undefined || finishedAt === undefined)
        return '';
    return usage?.usd ? formatCost(usage) : formatTimeSpan(finishedAt - startedAt);
}
const MOVES = {
    ArrowLeft: [-1, 0],
    ArrowRight: [1, 0],
    ArrowUp: [0, -1],
    ArrowDown: [0, 1],
};
/** The arrow keys go from box to box. */
function moveFocus(event) {
    const [right, down] = MOVES[event.key] ?? [];
    const waves = [...event.currentTarget.querySelectorAll('.wave')];
    const grid = waves.map((wave) => [...wave.querySelectorAll('.box')]);
    const column = grid.findIndex((boxes) => boxes.includes(event.target));
    const boxes = grid[column + (right ?? 0)];
    if (down === undefined || column < 0 || !boxes || event.altKey)
        return;
    const row = (grid[column]?.indexOf(event.target) ?? 0) + down;
    boxes[Math.min(row, boxes.length - 1)]?.focus();
    event.preventDefault();
}
