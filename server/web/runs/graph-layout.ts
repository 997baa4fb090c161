import { Graph, layout, type EdgeLabel, type GraphLabel, type NodeLabel, type Point } from '@dagrejs/dagre';
import {
  compareByHealth,
  findWorstLabel,
  isUnhealthy,
  summarizeSteps,
  type WaveView,
} from '../../../client/runs/view.ts';
import { findWorstHealth } from '../../../core/run/health.ts';
import type { StepNode } from '../../api/responses.ts';

const MAX_COLUMNS = 10;
const MAX_BOXES = 6;

/** One step, or several collapsed together. A fan is one step that represents its items. */
export interface GraphBox extends Omit<WaveView, 'wave'> {
  key: string;
  steps: StepNode[];
}

/** One wave, or a range of waves. */
export interface GraphColumn extends Omit<WaveView, 'wave'> {
  from: number;
  to: number;
  boxes: GraphBox[];
}

interface CollapsedGraph {
  columns: GraphColumn[];
  /** Pairs of box keys. */
  edges: [from: string, to: string][];
}

/** Collapses any graph to a few dozen boxes. The selected step and the least healthy ones are collapsed last. */
export function collapseGraph(steps: StepNode[], waves: WaveView[], selected?: StepNode): CollapsedGraph {
  const ids = new Set(steps.map(({ id }) => id));
  const topLevel = steps.filter(({ itemOf }) => itemOf === undefined || !ids.has(itemOf));
  const columns = groupWaveRanges(waves, selected?.wave).map((range): GraphColumn => {
    const [from = 0, to = 0] = [range[0]?.wave, range.at(-1)?.wave];
    const rangeSteps = topLevel.filter(({ wave }) => wave >= from && wave <= to);
    const sum = (field: 'done' | 'total'): number => range.reduce((total, wave) => total + wave[field], 0);
    const boxes =
      from === to ? buildBoxes(rangeSteps, selected?.itemOf ?? selected?.id) : [buildBox(`waves ${from}`, rangeSteps)];
    const nonEmpty = boxes.filter((box) => box.steps.length > 0);
    const label = findWorstLabel(range.map((wave) => wave.label));
    const health = findWorstHealth(range)?.health ?? 'Complete';
    return { from, to, health, label, done: sum('done'), total: sum('total'), boxes: nonEmpty };
  });
  return { columns, edges: buildEdges(columns.flatMap(({ boxes }) => boxes)) };
}

function groupWaveRanges(waves: readonly WaveView[], selected: number | undefined): WaveView[][] {
  if (waves.length <= MAX_COLUMNS) return waves.map((wave) => [wave]);
  const notable = waves.filter((wave) => isUnhealthy(wave) || wave.health === 'Healthy').sort(compareByHealth);
  const firstUnfinished = waves.find(({ done, total }) => done < total);
  const important = [waves[0], waves.at(-1), firstUnfinished, ...notable.slice(0, 4)];
  const expanded = new Set([selected, ...important.map((each) => each?.wave)]);
  const ranges: WaveView[][] = [];
  for (const wave of waves) {
    const last = ranges.at(-1);
    if (last && !expanded.has(wave.wave) && !expanded.has(last[0]?.wave)) last.push(wave);
    else ranges.push([wave]);
  }
  return ranges;
}

function buildBoxes(steps: StepNode[], chosen: string | undefined): GraphBox[] {
  if (steps.length <= MAX_BOXES) return steps.map((step) => buildBox(`step ${step.id}`, [step]));
  const ranked = steps.toSorted((a, b) => Number(b.id === chosen) - Number(a.id === chosen) || compareByHealth(a, b));
  const expanded = new Set(ranked.slice(0, MAX_BOXES - 1));
  const rest = steps.filter((step) => !expanded.has(step));
  const kept = steps.filter((step) => expanded.has(step));
  return [...buildBoxes(kept, chosen), buildBox(`rest ${rest[0]?.wave}`, rest)];
}

const buildBox = (key: string, steps: StepNode[]): GraphBox => ({ key, steps, ...summarizeSteps(steps) });

function buildEdges(boxes: readonly GraphBox[]): CollapsedGraph['edges'] {
  const keys = new Map(boxes.flatMap(({ key, steps }) => steps.map(({ id }) => [id, key])));
  return boxes.flatMap(({ key, steps }) => {
    const before = new Set(steps.flatMap(({ dependsOn = [] }) => dependsOn.flatMap((id) => keys.get(id) ?? [])));
    return [...before].filter((from) => from !== key).map((from): [string, string] => [from, key]);
  });
}

export const BOX_SIZE = { width: 184, height: 62 };
export const COLUMN_GAP = 48;
/** Each column that an edge crosses adds a node to the layout, and hundreds of those take seconds. */
const MAX_CROSSINGS = 250;

interface GraphLayout {
  height: number;
  /** The y of each box's top edge. Its column determines the x. */
  tops: Map<string, number>;
  lines: { from: string; to: string; path: string }[];
  /** How many edges were left out to bound the layout time. */
  omitted: number;
}

export const getColumnLeft = (column: number): number => COLUMN_GAP / 2 + column * (BOX_SIZE.width + COLUMN_GAP);

/** Uses dagre to order the boxes within their waves, and to route long edges around them. */
export function layOutGraph({ columns, edges }: CollapsedGraph): GraphLayout {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ rankdir: 'LR', nodesep: 14, edgesep: 8, ranksep: COLUMN_GAP });
  const columnByKey = new Map(columns.flatMap(({ boxes }, column) => boxes.map(({ key }) => [key, column])));
  const getSpan = ([from, to]: [string, string]): number => (columnByKey.get(to) ?? 0) - (columnByKey.get(from) ?? 0);
  const crowded = edges.reduce((sum, edge) => sum + getSpan(edge) - 1, 0) > MAX_CROSSINGS;
  const drawn = edges.filter((edge) => getSpan(edge) === 1 || (getSpan(edge) > 1 && !crowded));
  const tops = new Map<string, number>();
  if (drawn.length === 0) {
    for (const { boxes } of columns)
      for (const [row, { key }] of boxes.entries()) tops.set(key, row * (BOX_SIZE.height + 14));
    return { height: Math.max(0, ...tops.values()) + BOX_SIZE.height, tops, lines: [], omitted: edges.length };
  }

  // An edge from a dummy root pins each box without an incoming edge to its wave's column.
  graph.setNode('root', { width: 0, height: 0 });
  // When the order is otherwise free, dagre puts the node that was added last on top.
  for (const [key, column] of [...columnByKey].toReversed()) {
    graph.setNode(key, { ...BOX_SIZE });
    if (!drawn.some(([, to]) => to === key)) graph.setEdge('root', key, { minlen: column + 1 });
  }
  for (const edge of drawn.toReversed()) graph.setEdge(edge[0], edge[1], { minlen: getSpan(edge) });
  layout(graph);

  const middles = drawn.map(([from, to]) => [from, to, getCrossingHeights(graph.edge(from, to).points ?? [])] as const);
  const getY = (key: string): number => graph.node(key).y ?? 0;
  const half = BOX_SIZE.height / 2;
  const extents = [...columnByKey.keys()].flatMap((key) => [getY(key) - half, getY(key) + half]);
  extents.push(...middles.flatMap(([, , heights]) => heights));
  const top = Math.min(...extents);
  for (const key of columnByKey.keys()) tops.set(key, getY(key) - half - top);
  const lines = middles.map(([from, to, heights]) => {
    const ys = [getY(from), ...heights, getY(to)].map((y) => y - top);
    return { from, to, path: buildEdgePath(columnByKey.get(from) ?? 0, ys) };
  });
  return { height: Math.max(...extents) - top, tops, lines, omitted: edges.length - drawn.length };
}

/** The y at which an edge crosses each column between its ends. Dagre returns a point for each column and each gap. */
const getCrossingHeights = (points: readonly Point[]): number[] =>
  points.slice(1, -1).flatMap(({ y }, at) => (at % 2 ? y : []));

/** An SVG path that is horizontal through each column and curves in the gaps. */
function buildEdgePath(column: number, [first = 0, ...rest]: number[]): string {
  const curves = rest.map((y, at) => {
    const x = getColumnLeft(column + at + 1);
    return `H${x - COLUMN_GAP}C${x - COLUMN_GAP / 2} ${rest[at - 1] ?? first} ${x - COLUMN_GAP / 2} ${y} ${x} ${y}`;
  });
  return `M${getColumnLeft(column) + BOX_SIZE.width} ${first}${curves.join('')}`;
}
