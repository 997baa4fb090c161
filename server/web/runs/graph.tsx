import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { compareByHealth, isUnhealthy } from '../../../client/runs/view.ts';
import { countSteps } from '../../../core/run/health.ts';
import { formatCount } from '../../../core/text.ts';
import type { StepNode } from '../../api/responses.ts';
import { MeterBar } from '../components/controls.tsx';
import { formatCost, formatNumber, formatTimeSpan } from '../components/format.ts';
import { Badge, StatusIcon } from '../components/status.tsx';
import { hrefWithQuery } from '../state/route.ts';
import {
  BOX_SIZE,
  collapseGraph,
  COLUMN_GAP,
  getColumnLeft,
  layOutGraph,
  type GraphBox,
  type GraphColumn,
} from './graph-layout.ts';
import type { PolledRun } from './use-run.ts';

const BOX_STYLE = { left: `${COLUMN_GAP / 2}px`, width: `${BOX_SIZE.width}px`, height: `${BOX_SIZE.height}px` };

export function GraphTab({ run, selected }: { run: PolledRun; selected?: StepNode }): VNode {
  const collapsed = useMemo(() => collapseGraph(run.steps, run.waves, selected), [run.steps, run.waves, selected?.id]);
  const { columns, edges } = collapsed;
  const shape = JSON.stringify([columns.map(({ boxes }) => boxes.map(({ key }) => key)), edges]);
  const { height, tops, lines, omitted } = useMemo(() => layOutGraph(collapsed), [shape]);
  const [hovered, setHovered] = useState<string>();
  const selectedKey = selected && `step ${selected.itemOf ?? selected.id}`;
  const highlighted = hovered ?? selectedKey;
  const getTop = ({ key }: GraphBox): number => tops.get(key) ?? 0;
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const wave = selected?.wave ?? columns.toSorted(compareByHealth)[0]?.from;
    const left = getColumnLeft(columns.findIndex(({ from }) => from === wave)) + BOX_SIZE.width / 2;
    frame.current?.scrollTo({ left: left - frame.current.clientWidth / 2 });
  }, [selected?.wave]);
  const renderBox = (box: GraphBox, column: GraphColumn): VNode => {
    const step = box.key.startsWith('step') ? box.steps[0] : undefined;
    return (
      <a
        key={box.key}
        class={step && step.items === undefined ? 'box' : 'box stack'}
        data-health={box.label}
        href={step ? hrefWithQuery({ step: step.id }) : buildStepsHref(column)}
        aria-current={box.key === selectedKey && 'true'}
        style={{ top: `${getTop(box)}px`, ...BOX_STYLE }}
        onPointerEnter={() => setHovered(box.key)}
        onPointerLeave={() => setHovered(undefined)}
      >
        <BoxContent box={box} run={run} />
      </a>
    );
  };
  return (
    <>
      <div class="card graph" ref={frame} onKeyDown={moveFocus}>
        <div class="waves">
          <svg class="edges" width={columns.length * (BOX_SIZE.width + COLUMN_GAP)} height={height} aria-hidden="true">
            {lines.map(({ from, to, path }) => (
              <path d={path} class={from === highlighted || to === highlighted ? 'highlighted' : undefined} />
            ))}
          </svg>
          {columns.map((column) => (
            <section
              key={column.from}
              class={isUnhealthy(column) ? 'wave unhealthy' : 'wave'}
              data-health={column.label}
              aria-label={formatColumnTitle(column)}
              style={{ width: `${BOX_SIZE.width + COLUMN_GAP}px` }}
            >
              <a class="wave-head" href={buildStepsHref(column)}>
                <h3>{formatColumnTitle(column)}</h3>
                <Badge health={column.label} />
                <small>{`${formatNumber(column.done)} of ${formatNumber(column.total)} done`}</small>
              </a>
              <div class="boxes" style={{ height: `${height}px` }}>
                {column.boxes.toSorted((a, b) => getTop(a) - getTop(b)).map((box) => renderBox(box, column))}
              </div>
            </section>
          ))}
        </div>
      </div>
      {omitted > 0 && (
        <p class="aside">{formatCount(omitted, 'long edge')} not drawn. Open a step to see its dependencies.</p>
      )}
    </>
  );
}

const formatColumnTitle = ({ from, to }: GraphColumn): string =>
  from === to ? `Wave ${formatNumber(from)}` : `Waves ${formatNumber(from)}–${formatNumber(to)}`;

const buildStepsHref = ({ from, to }: GraphColumn): string =>
  hrefWithQuery({ tab: 'steps', waves: from === to ? `${from}` : `${from}-${to}`, fan: '', q: '', health: '' });

function BoxContent({ box: { key, steps, label, done }, run }: { box: GraphBox; run: PolledRun }): VNode {
  const [step] = steps;
  const isStep = step && key.startsWith('step');
  const items = isStep && step.items !== undefined ? run.steps.filter(({ itemOf }) => itemOf === step.id) : undefined;
  const [part, whole] = items ? [countSteps(items).done, items.length] : [done, steps.length];
  const title = isStep
    ? `${step.id}${items ? ` × ${formatNumber(whole)}` : ''}`
    : formatCount(steps.length, key.startsWith('rest') ? 'more step' : 'step');
  const counted = !isStep || items !== undefined;
  const detail = counted ? `${formatNumber(part)}/${formatNumber(whole)}` : describeBoxDetail(step);
  return (
    <>
      <b title={title}>{title}</b>
      <span class="state" title={isStep ? step.message : undefined}>
        <StatusIcon health={label} />
        <em>{label}</em>
        <span>{detail}</span>
      </span>
      {counted && <MeterBar part={part} whole={whole} />}
    </>
  );
}

function describeBoxDetail(step: StepNode): string {
  const { reason, startedAt, finishedAt, usage, turns, attempts, phase } = step;
  if (step.reused) return 'reused';
  if (step.continued) return 'failure allowed';
  if (step.reason === 'Interrupted') return '';
  if (isUnhealthy(step)) return reason === step.health ? `attempt ${attempts}` : (reason ?? '');
  if (phase === 'Running') return attempts > 1 ? `attempt ${attempts}` : `turn ${(turns ?? 0) + 1}`;
  if (phase !== 'Succeeded' || startedAt === undefined || finishedAt === undefined) return '';
  return usage?.usd ? formatCost(usage) : formatTimeSpan(finishedAt - startedAt);
}

const MOVES: Record<string, number[]> = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Moves the focus between boxes with the arrow keys. */
function moveFocus(event: KeyboardEvent): void {
  const [right, down] = MOVES[event.key] ?? [];
  const waves = [...(event.currentTarget as Element).querySelectorAll('.wave')];
  const grid = waves.map((wave) => [...wave.querySelectorAll<HTMLElement>('.box')]);
  const column = grid.findIndex((boxes) => boxes.includes(event.target as HTMLElement));
  const boxes = grid[column + (right ?? 0)];
  if (down === undefined || column < 0 || !boxes || event.altKey) return;
  const row = (grid[column]?.indexOf(event.target as HTMLElement) ?? 0) + down;
  boxes[Math.min(row, boxes.length - 1)]?.focus();
  event.preventDefault();
}
