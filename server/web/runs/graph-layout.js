import { Graph, layout } from '@dagrejs/dagre';
import { findWorstLabel, getStatusLabel } from '../../../client/runs/view.ts';
import { countSteps, healthLevels } from '../../../core/run/health.ts';
const MAX_COLUMNS = 10;
const MAX_BOXES = 6;
/** 0 for the worst. */
const rankHealth = (health) => healthLevels.indexOf(health);
export const isUnhealthy = ({ health }) => rankHealth(health) <= rankHealth('Concern');
export const compareByHealth = (a, b) => rankHealth(a.health) - rankHealth(b.health);
const findWorstHealth = (all) => findWorstHealth(all)?.health ?? 'Complete';
/** A graph of any size as a few dozen boxes. What is least healthy, and the chosen step, are the last to be folded. */
export function collapseGraph(steps, waves, selected) {
    const ids = new Set(steps.map(({ id }) => id));
    const tops = steps.filter(({ itemOf }) => itemOf === undefined || !ids.has(itemOf));
    const columns = groupWaveRanges(waves, selected?.wave).map((range) => {
        const [from = 0, to = 0] = [range[0]?.wave, range.at(-1)?.wave];
        const rangeSteps = tops.filter(({ wave }) => wave >= from && wave <= to);
        const sum = (field) => range.reduce((total, wave) => total + wave[field], 0);
        const boxes = from === to ? buildBoxes(rangeSteps, selected?.itemOf ?? selected?.id) : [buildBox(`waves ${from}`, rangeSteps)];
        const held = boxes.filter((box) => box.steps.length > 0);
        const label = findWorstLabel(range.map((wave) => wave.label));
        return { from, to, health: findWorstHealth(range), label, done: sum('done'), total: sum('total'), boxes: held };
    });
    return { columns, edges: buildEdges(columns.flatMap(({ boxes }) => boxes)) };
}
function groupWaveRanges(waves, selected) {
    if (waves.length <= MAX_COLUMNS)
        return waves.map((wave) => [wave]);
    const notable = waves.filter(({ health }) => rankHealth(health) <= rankHealth('Healthy')).sort(compareByHealth);
    const front = waves.find(({ done, total }) => done < total);
    const open = new Set([waves[0], waves.at(-1), front, ...notable.slice(0, 4)].map((each) => each?.wave)).add(selected);
    const ranges = [];
    for (const wave of waves) {
        const last = ranges.at(-1);
        if (last && !open.has(wave.wave) && !open.has(last[0]?.wave))
            last.push(wave);
        else
            ranges.push([wave]);
    }
    return ranges;
}
function buildBoxes(steps, selected) {
    if (steps.length <= MAX_BOXES)
        return steps.map((step) => buildBox(`step ${step.id}`, [step]));
    const first = steps.toSorted((a, b) => Number(b.id === selected) - Number(a.id === selected) || compareByHealth(a, b));
    const open = new Set(first.slice(0, MAX_BOXES - 1));
    const rest = steps.filter((step) => !open.has(step));
    const kept = steps.filter((step) => open.has(step));
    return [...buildBoxes(kept, selected), buildBox(`rest ${rest[0]?.wave}`, rest)];
}
const buildBox = (key, steps) => ({
    key,
    steps,
    health: findWorstHealth(steps),
    label: findWorstLabel(steps.map(getStatusLabel)),
    done: countSteps(steps).done,
});
function buildEdges(boxes) {
    const keys = new Map(boxes.flatMap(({ key, steps }) => steps.map(({ id }) => [id, key])));
    return boxes.flatMap(({ key, steps }) => {
        const before = new Set(steps.flatMap(({ dependsOn = [] }) => dependsOn.flatMap((id) => keys.get(id) ?? [])));
        return [...before].filter((from) => from !== key).map((from) => [from, key]);
    });
}
export const BOX_SIZE = { width: 184, height: 62 };
export const COLUMN_GAP = 48;
/** Each column that an edge crosses costs the layout a node, and hundreds of those take it seconds. */
const MAX_CROSSINGS = 250;
export const getColumnLeft = (column) => COLUMN_GAP / 2 + column * (BOX_SIZE.width + COLUMN_GAP);
/** Dagre orders the boxes within their waves, and leads long edges around them. */
export function layOutGraph({ columns, edges }) {
    const graph = new Graph();
    graph.setGraph({ rankdir: 'LR', nodesep: 14, edgesep: 8, ranksep: COLUMN_GAP });
    const columnByKey = new Map(columns.flatMap(({ boxes }, column) => boxes.map(({ key }) => [key, column])));
    const getSpan = ([from, to]) => (columnByKey.get(to) ?? 0) - (columnByKey.get(from) ?? 0);
    const crowded = edges.reduce((sum, edge) => sum + getSpan(edge) - 1, 0) > MAX_CROSSINGS;
    const drawn = edges.filter((edge) => getSpan(edge) === 1 || (getSpan(edge) > 1 && !crowded));
    const tops = new Map();
    if (drawn.length === 0) {
        for (const { boxes } of columns)
            for (const [row, { key }] of boxes.entries())
                tops.set(key, row * (BOX_SIZE.height + 14));
        return { height: Math.max(0, ...tops.values()) + BOX_SIZE.height, tops, lines: [], omitted: edges.length };
    }
    // An edge from one root to each box without another holds that box in its wave's column.
    graph.setNode('root', { width: 0, height: 0 });
    // Of boxes that it could order either way, dagre puts the last given on top.
    for (const [key, column] of [...columnByKey].toReversed()) {
        graph.setNode(key, { ...BOX_SIZE });
        if (!drawn.some(([, to]) => to === key))
            graph.setEdge('root', key, { minlen: column + 1 });
    }
    for (const edge of drawn.toReversed())
        graph.setEdge(edge[0], edge[1], { minlen: getSpan(edge) });
    layout(graph);
    const middles = drawn.map(([from, to]) => [from, to, getCrossingHeights(graph.edge(from, to).points ?? [])]);
    const getY = (key) => graph.node(key).y ?? 0;
    const extents = [...columnByKey.keys()].flatMap((key) => [
        getY(key) - BOX_SIZE.height / 2,
        getY(key) + BOX_SIZE.height / 2,
    ]);
    extents.push(...middles.flatMap(([, , heights]) => heights));
    const top = Math.min(...extents);
    for (const key of columnByKey.keys())
        tops.set(key, getY(key) - BOX_SIZE.height / 2 - top);
    const lines = middles.map(([from, to, heights]) => {
        const ys = [getY(from), ...heights, getY(to)].map((y) => y - top);
        return { from, to, path: buildEdgePath(columnByKey.get(from) ?? 0, ys) };
    });
    return { height: Math.max(...extents) - top, tops, lines, omitted: edges.length - drawn.length };
}
/** Where an edge crosses each column between its ends. Dagre gives a point for each column and each gap. */
const getCrossingHeights = (points) => points.slice(1, -1).flatMap(({ y }, at) => (at % 2 ? y : []));
/** Level through each column, and curved in the gaps. */
function buildEdgePath(column, [first = 0, ...rest]) {
    const curves = rest.map((y, at) => {
        const x = getColumnLeft(column + at + 1);
        return `H${x - COLUMN_GAP}C${x - COLUMN_GAP / 2} ${rest[at - 1] ?? first} ${x - COLUMN_GAP / 2} ${y} ${x} ${y}`;
    });
    return `M${getColumnLeft(column) + BOX_SIZE.width} ${first}${curves.join('')}`;
}
