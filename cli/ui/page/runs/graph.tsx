import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { countSteps } from '../../../../core/run/step-count.ts';
import type { StepNode } from '../../api.ts';
import { cost, count, duration, number } from '../format.ts';
import { Badge, Icon } from '../parts/badge.tsx';
import { Meter } from '../parts/controls.tsx';
import { here } from '../route.ts';
import { foldGraph, isUnwell, worstFirst } from './fold.ts';
import type { Box, Column } from './fold.ts';
import { BOX, GAP, layOut, leftOf } from './layout.ts';
import type { Run } from './use-run.ts';

export function RunGraph({ run, chosen }: { run: Run; chosen?: StepNode }): VNode {
  const folded = useMemo(() => foldGraph(run.steps, run.waves, chosen), [run.steps, run.waves, chosen?.id]);
  const { columns, edges } = folded;
  const shape = JSON.stringify([columns.map(({ boxes }) => boxes.map(({ key }) => key)), edges]);
  const { height, tops, lines, omitted } = useMemo(() => layOut(folded), [shape]);
  const [pointed, point] = useState<string>();
  const chosenKey = chosen && `step ${chosen.itemOf ?? chosen.id}`;
  const lit = pointed ?? chosenKey;
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const wave = chosen?.wave ?? columns.toSorted(worstFirst)[0]?.from;
    const left = leftOf(columns.findIndex(({ from }) => from === wave)) + BOX.width / 2;
    frame.current?.scrollTo({ left: left - frame.current.clientWidth / 2 });
  }, [chosen?.wave]);
  return (
    <>
      <div class="card graph" ref={frame} onKeyDown={moveFocus}>
        <div class="waves">
          <svg class="edges" width={columns.length * (BOX.width + GAP)} height={height} aria-hidden="true">
            {lines.map(({ from, to, path }) => (
              <path d={path} class={from === lit || to === lit ? 'lit' : undefined} />
            ))}
          </svg>
          {columns.map((column) => (
            <section
              key={column.from}
              class={isUnwell(column) ? 'wave unwell' : 'wave'}
              data-health={column.label}
              aria-label={titleOf(column)}
              style={{ width: `${BOX.width + GAP}px` }}
            >
              <WaveHead column={column} />
              <div class="boxes" style={{ height: `${height}px` }}>
                {column.boxes
                  .toSorted((a, b) => (tops.get(a.key) ?? 0) - (tops.get(b.key) ?? 0))
                  .map((box) => (
                    <a
                      key={box.key}
                      class={box.key.startsWith('step') && box.steps[0]?.items === undefined ? 'box' : 'box stack'}
                      data-health={box.label}
                      href={box.key.startsWith('step') ? here({ step: box.steps[0]?.id }) : stepsOf(column)}
                      aria-current={box.key === chosenKey && 'true'}
                      style={{
                        top: `${tops.get(box.key)}px`,
                        left: `${GAP / 2}px`,
                        width: `${BOX.width}px`,
                        height: `${BOX.height}px`,
                      }}
                      onPointerEnter={() => point(box.key)}
                      onPointerLeave={() => point(undefined)}
                    >
                      <BoxFace box={box} run={run} />
                    </a>
                  ))}
              </div>
            </section>
          ))}
        </div>
      </div>
      {omitted > 0 && (
        <p class="aside">
          Left out, as too many to draw: {count(omitted, 'line')} past other waves. A step lists what it depends on.
        </p>
      )}
    </>
  );
}

const titleOf = ({ from, to }: Column): string =>
  from === to ? `Wave ${number(from)}` : `Waves ${number(from)}–${number(to)}`;

const stepsOf = ({ from, to }: Column): string =>
  here({ tab: 'steps', waves: from === to ? `${from}` : `${from}-${to}`, fan: '', q: '', health: '' });

function WaveHead({ column }: { column: Column }): VNode {
  return (
    <a class="wave-head" href={stepsOf(column)}>
      <h3>{titleOf(column)}</h3>
      <Badge health={column.label} />
      <small>
        {number(column.done)} of {number(column.total)} done
      </small>
    </a>
  );
}

function BoxFace({ box: { key, steps, label, done }, run }: { box: Box; run: Run }): VNode {
  const [step] = steps;
  const isStep = step && key.startsWith('step');
  const items = isStep && step.items !== undefined ? run.steps.filter(({ itemOf }) => itemOf === step.id) : undefined;
  const [part, whole] = items ? [countSteps(items).done, items.length] : [done, steps.length];
  const title = isStep
    ? `${step.id}${items ? ` × ${number(whole)}` : ''}`
    : count(steps.length, key.startsWith('rest') ? 'more step' : 'step');
  const counted = !isStep || items !== undefined;
  const detail = counted ? `${number(part)}/${number(whole)}` : detailOf(step);
  return (
    <>
      <b title={title}>{title}</b>
      <span class="state" title={isStep ? step.message : undefined}>
        <Icon health={label} />
        <em>{label}</em>
        <span>{detail}</span>
      </span>
      {counted && <Meter part={part} whole={whole} />}
    </>
  );
}

function detailOf(step: StepNode): string {
  const { reason, startedAt, finishedAt, usage, turns, attempts, phase } = step;
  if (step.reused) return 'reused';
  if (step.continued) return 'the run went on';
  if (step.reason === 'Interrupted') return '';
  if (isUnwell(step)) return reason === step.health ? `attempt ${attempts}` : (reason ?? '');
  if (phase === 'Running') return attempts > 1 ? `attempt ${attempts}` : `turn ${(turns ?? 0) + 1}`;
  if (phase !== 'Succeeded' || startedAt === undefined || finishedAt === undefined) return '';
  return usage?.usd ? cost(usage) : duration(finishedAt - startedAt);
}

const MOVES: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** The arrow keys go from box to box. */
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
