import { Graph, layout } from '@dagrejs/dagre';
import type { EdgeLabel, GraphLabel, NodeLabel, Point } from '@dagrejs/dagre';
import type { Folded } from './fold.ts';

export const BOX = { width: 184, height: 62 };
export const GAP = 48;
/** Each column that an edge crosses costs the layout a node, and hundreds of those take it seconds. */
const MOST_CROSSINGS = 250;

export interface Layout {
  height: number;
  /** Each box's upper edge. Its column gives the rest. */
  tops: Map<string, number>;
  lines: { from: string; to: string; path: string }[];
  /** How many edges were too many to draw. */
  omitted: number;
}

export const leftOf = (column: number): number => GAP / 2 + column * (BOX.width + GAP);

/** Dagre orders the boxes within their waves, and leads long edges around them. */
export function layOut({ columns, edges }: Folded): Layout {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ rankdir: 'LR', nodesep: 14, edgesep: 8, ranksep: GAP });
  const columnOf = new Map(columns.flatMap(({ boxes }, column) => boxes.map(({ key }) => [key, column])));
  const spanOf = ([from, to]: [string, string]): number => (columnOf.get(to) ?? 0) - (columnOf.get(from) ?? 0);
  const crowded = edges.reduce((sum, edge) => sum + spanOf(edge) - 1, 0) > MOST_CROSSINGS;
  const drawn = edges.filter((edge) => spanOf(edge) === 1 || (spanOf(edge) > 1 && !crowded));
  const tops = new Map<string, number>();
  if (drawn.length === 0) {
    for (const { boxes } of columns)
      for (const [row, { key }] of boxes.entries()) tops.set(key, row * (BOX.height + 14));
    return { height: Math.max(0, ...tops.values()) + BOX.height, tops, lines: [], omitted: edges.length };
  }

  // An edge from one root to each box without another holds that box in its wave's column.
  graph.setNode('root', { width: 0, height: 0 });
  // Of boxes that it could order either way, dagre puts the last given on top.
  for (const [key, column] of [...columnOf].toReversed()) {
    graph.setNode(key, { ...BOX });
    if (!drawn.some(([, to]) => to === key)) graph.setEdge('root', key, { minlen: column + 1 });
  }
  for (const edge of drawn.toReversed()) graph.setEdge(edge[0], edge[1], { minlen: spanOf(edge) });
  layout(graph);

  const middles = drawn.map(([from, to]) => [from, to, heightsOf(graph.edge(from, to).points ?? [])] as const);
  const yOf = (key: string): number => graph.node(key).y ?? 0;
  const extents = [...columnOf.keys()].flatMap((key) => [yOf(key) - BOX.height / 2, yOf(key) + BOX.height / 2]);
  extents.push(...middles.flatMap(([, , heights]) => heights));
  const top = Math.min(...extents);
  for (const key of columnOf.keys()) tops.set(key, yOf(key) - BOX.height / 2 - top);
  const lines = middles.map(([from, to, heights]) => {
    const ys = [yOf(from), ...heights, yOf(to)].map((y) => y - top);
    return { from, to, path: pathThrough(columnOf.get(from) ?? 0, ys) };
  });
  return { height: Math.max(...extents) - top, tops, lines, omitted: edges.length - drawn.length };
}

/** Where an edge crosses each column between its ends. Dagre gives a point for each column and each gap. */
const heightsOf = (points: readonly Point[]): number[] => points.slice(1, -1).flatMap(({ y }, at) => (at % 2 ? y : []));

/** Level through each column, and curved in the gaps. */
function pathThrough(column: number, [first = 0, ...rest]: number[]): string {
  const curves = rest.map((y, at) => {
    const x = leftOf(column + at + 1);
    return `H${x - GAP}C${x - GAP / 2} ${rest[at - 1] ?? first} ${x - GAP / 2} ${y} ${x} ${y}`;
  });
  return `M${leftOf(column) + BOX.width} ${first}${curves.join('')}`;
}
