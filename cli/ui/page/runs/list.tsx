import type { VNode } from 'preact';
import type { About, RunList, RunRow } from '../../api.ts';
import { api } from '../client.ts';
import { cost, duration, matches, sentence } from '../format.ts';
import { useGet } from '../load.ts';
import { Badge, Icon, PhaseBadge } from '../parts/badge.tsx';
import { Filter, Search, usePage } from '../parts/controls.tsx';
import { Alert, Empty, Loaded } from '../parts/states.tsx';
import { href, refine, useTitle } from '../route.ts';
import type { Query } from '../route.ts';
import { isUnwell } from './fold.ts';

const needsEye = ({ phase, reason, worst }: RunRow): boolean =>
  phase !== 'Cancelled' &&
  (phase === 'Succeeded' ? worst?.health === 'Concern' : !!reason || (!!worst && isUnwell(worst)));

export function RunsPage({ query, about }: { query: Query; about?: About }): VNode {
  const list = useGet<RunList>(api`/runs`, { everyMs: 2000 });
  const all = list.value?.runs ?? [];
  const wanted = all.filter(
    (run) =>
      matches(query.q ?? '', run.name, run.reason) &&
      (!query.phase || run.phase === query.phase) &&
      (!query.attention || needsEye(run)),
  );
  const phases = new Set([...all.map(({ phase }) => phase), ...(query.phase ? [query.phase] : [])]);
  useTitle('Runs');
  return (
    <>
      <div class="heading">
        <h1>Runs</h1>
        <Search label="Search runs" value={query.q} />
        <Filter field="phase" label="Phase" all="Every phase" options={[...phases].sort()} value={query.phase} />
        <button aria-pressed={!!query.attention} onClick={() => refine({ attention: query.attention ? '' : '1' })}>
          Needs attention <b>{all.filter(needsEye).length}</b>
        </button>
      </div>
      {list.value?.warnings.map((message) => (
        <Alert fault={{ message }} />
      ))}
      <Loaded from={list}>
        {() => {
          if (wanted.length > 0) return <RunTable runs={wanted} />;
          if (all.length > 0) return <Empty title="No run matches">Change the search or the filters.</Empty>;
          return (
            <Empty title="No runs yet">
              Start one with <code>skillwave {about?.local ? 'run' : 'submit'} FILE</code>, and it shows here.
            </Empty>
          );
        }}
      </Loaded>
    </>
  );
}

function RunTable({ runs }: { runs: RunRow[] }): VNode {
  const [shown, pager] = usePage(runs);
  return (
    <div class="card scrolls">
      <table>
        <thead>
          <tr>
            <th>Run</th>
            <th>Phase</th>
            <th>Waves</th>
            <th class="wide">Why</th>
            <th class="figure">Steps</th>
            <th class="figure">Cost</th>
            <th class="figure">Started</th>
          </tr>
        </thead>
        <tbody>
          {shown.map((run) => (
            <Row key={run.name} run={run} />
          ))}
        </tbody>
      </table>
      {pager}
    </div>
  );
}

function Row({ run }: { run: RunRow }): VNode {
  const { name, phase, worst, trouble, strip, message = '', createdAt } = run;
  const why = trouble ?? (phase === 'Succeeded' ? '' : sentence(message));
  return (
    <tr>
      <th scope="row">
        <a href={href(['runs', name])}>{name}</a>
      </th>
      <td>
        <PhaseBadge {...run} />
      </td>
      <td>
        <span class="strip" role="img" aria-label={strip.join(', ')} title={strip.join(', ')}>
          {strip.map((health) => (
            <span data-health={health}>
              <Icon health={health} />
            </span>
          ))}
        </span>
      </td>
      <td class="wide">
        <span class="why">
          {worst && isUnwell(worst) && <Badge health={worst.health} label={`Wave ${worst.wave} ${worst.health}`} />}
          <span title={why}>{why}</span>
        </span>
      </td>
      <td class="figure">{run.progress}</td>
      <td class="figure">{cost(run.usage)}</td>
      <td class="figure" title={new Date(createdAt).toLocaleString()}>
        {Date.now() - createdAt < 60_000
          ? 'just now'
          : `${duration(Date.now() - createdAt)
              .split(' ', 2)
              .join(' ')} ago`}
      </td>
    </tr>
  );
}
