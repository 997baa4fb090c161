import type { VNode } from 'preact';
import { healths } from '../../../../core/run/health.ts';
import type { StepNode } from '../../api.ts';
import { cost, duration, matches, number, sentence } from '../format.ts';
import { Badge } from '../parts/badge.tsx';
import { Filter, Search, usePage } from '../parts/controls.tsx';
import { Empty } from '../parts/states.tsx';
import { here, refine } from '../route.ts';
import type { Query } from '../route.ts';
import type { Run } from './use-run.ts';

export function StepTable({ run, query }: { run: Run; query: Query }): VNode {
  const { q = '', health, waves, fan } = query;
  const [from = 1, to = from] = waves ? waves.split('-').map(Number) : [1, Infinity];
  const wanted = run.steps.filter(
    (step) =>
      step.wave >= from &&
      step.wave <= to &&
      (!health || step.health === health) &&
      (!fan || step.itemOf === fan) &&
      matches(q, step.id, step.reason, step.agent),
  );
  const [shown, pager] = usePage(wanted);
  return (
    <>
      <div class="filters">
        <Search label="Search steps" value={q} />
        <Filter field="health" label="Health" all="Every health" options={healths} value={health} />
        {waves && (
          <button aria-pressed onClick={() => refine({ waves: '' })}>
            Wave {waves} ×
          </button>
        )}
        {fan && (
          <button aria-pressed onClick={() => refine({ fan: '' })}>
            Items of {fan} ×
          </button>
        )}
      </div>
      {wanted.length === 0 ? (
        <Empty title="No step matches">Change the search or the filters.</Empty>
      ) : (
        <div class="card scrolls">
          <table>
            <thead>
              <tr>
                <th>Step</th>
                <th class="figure">Wave</th>
                <th>Health</th>
                <th class="wide">Why</th>
                <th class="figure">Attempts</th>
                <th class="figure">Time</th>
                <th class="figure">Cost</th>
              </tr>
            </thead>
            <tbody>
              {shown.map((step) => (
                <Row key={step.id} step={step} />
              ))}
            </tbody>
          </table>
          {pager}
        </div>
      )}
    </>
  );
}

function Row({ step }: { step: StepNode }): VNode {
  const { id, wave, health, message, activity, attempts, startedAt, finishedAt = Date.now(), usage } = step;
  return (
    <tr>
      <th scope="row">
        <a href={here({ step: id })}>{id}</a>
      </th>
      <td class="figure">{number(wave)}</td>
      <td>
        <Badge health={health} />
      </td>
      <td class="wide">
        <span class="why">
          <span title={message}>{sentence(message ?? activity ?? '')}</span>
        </span>
      </td>
      <td class="figure">{attempts}</td>
      <td class="figure">{startedAt === undefined ? '–' : duration(finishedAt - startedAt)}</td>
      <td class="figure">{cost(usage)}</td>
    </tr>
  );
}
