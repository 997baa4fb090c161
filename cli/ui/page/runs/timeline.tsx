import type { VNode } from 'preact';
import type { Doing, StepNode } from '../../api.ts';
import { duration, number, percent } from '../format.ts';
import { useNow } from '../load.ts';
import { Icon } from '../parts/badge.tsx';
import { usePage } from '../parts/controls.tsx';
import { here } from '../route.ts';
import type { Run } from './use-run.ts';

const LEGEND: Record<Exclude<Doing, 'ended'>, string> = {
  queued: 'Waits for its turn',
  starting: 'Its worker starts',
  working: 'Works',
  stalled: 'Stalled',
  blocked: 'Blocked',
};

interface Frame {
  start: number;
  end: number;
}

/** When each step waited and worked. A fan is one row; its items' rows are in its panel. */
export function Timeline({
  run,
  steps = run.steps.filter(({ itemOf }) => !itemOf),
}: {
  run: Run;
  steps?: StepNode[];
}): VNode {
  const now = useNow(run.finishedAt === undefined);
  const frame = { start: run.startedAt ?? now, end: run.finishedAt ?? now };
  const [shown, pager] = usePage(steps);
  return (
    <div class="card scrolls">
      <table class="timeline">
        <thead>
          <tr>
            <th>Step</th>
            <th class="figure">Wave</th>
            <th class="wide">
              <span class="axis">
                {[0, 0.5, 1].map((share) => (
                  <span>{share ? duration(share * (frame.end - frame.start)) : 0}</span>
                ))}
              </span>
            </th>
            <th class="figure">Waiting</th>
            <th class="figure">Working</th>
          </tr>
        </thead>
        <tbody>
          {shown.map((step) => (
            <Row key={step.id} step={step} frame={frame} />
          ))}
        </tbody>
      </table>
      <p class="legend">
        {Object.entries(LEGEND).map(([doing, words]) => (
          <span>
            <i data-doing={doing} /> {words}
          </span>
        ))}
      </p>
      {pager}
    </div>
  );
}

function Row({
  step: { id, wave, health, marks = [] },
  frame: { start, end },
}: {
  step: StepNode;
  frame: Frame;
}): VNode {
  const spans = marks.flatMap(([at, doing], index) =>
    doing === 'ended' ? [] : { at, doing, ms: (marks[index + 1]?.[0] ?? end) - at },
  );
  const total = (works: boolean): string => {
    const ms = spans.reduce((sum, span) => sum + ((span.doing === 'working') === works ? span.ms : 0), 0);
    return ms > 0 ? duration(ms) : '–';
  };
  return (
    <tr>
      <th scope="row">
        <a href={here({ step: id })} data-health={health} title={health}>
          <Icon health={health} /> {id}
        </a>
      </th>
      <td class="figure">{number(wave)}</td>
      <td class="wide">
        <span class="track">
          {spans.map(({ at, doing, ms }) => (
            <i
              data-doing={doing}
              title={`${LEGEND[doing]}: ${duration(ms)}`}
              style={{ left: percent(at - start, end - start), width: percent(ms, end - start) }}
            />
          ))}
        </span>
      </td>
      <td class="figure">{total(false)}</td>
      <td class="figure">{total(true)}</td>
    </tr>
  );
}
