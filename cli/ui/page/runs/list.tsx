import type { VNode } from 'preact';
import type { About, RunList, RunRow } from '../../api.ts';
import { api } from '../client.ts';
import { ago, matches, sentence } from '../format.ts';
import { useGet } from '../load.ts';
import { Badge, Icon, PhaseBadge, phaseLabel } from '../parts/badge.tsx';
import { Filter, Search } from '../parts/controls.tsx';
import { CostCell } from '../parts/cost.tsx';
import { Alert, Empty, Loaded } from '../parts/states.tsx';
import { Table, Why } from '../parts/table.tsx';
import { href, refine, useTitle } from '../route.ts';
import type { Query } from '../route.ts';
import { isUnwell } from './fold.ts';

const needsEye = ({ phase, reason, worst }: RunRow): boolean =>
  phase !== 'Cancelled' && ((phase !== 'Succeeded' && !!reason) || (!!worst && isUnwell(worst)));

export function RunsPage({ query, about }: { query: Query; about?: About }): VNode {
  const list = useGet<RunList>(api`/runs`, { everyMs: 2000 });
  const all = list.value?.runs ?? [];
  const wanted = all.filter(
    (run) =>
      matches(query.q ?? '', run.name, run.reason, run.trouble) &&
      (!query.phase || phaseLabel(run) === query.phase) &&
      (!query.attention || needsEye(run)),
  );
  const phases = new Set([...all.map(phaseLabel), ...(query.phase ? [query.phase] : [])]);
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
  return (
    <Table
      label="Runs"
      rows={runs}
      keyOf={({ name }) => name}
      columns={[
        { head: 'Run', cell: ({ name }) => <a href={href(['runs', name])}>{name}</a> },
        { head: 'Phase', cell: (run) => <PhaseBadge {...run} /> },
        { head: 'Waves', cell: (run) => <Strip {...run} /> },
        { head: 'Why', kind: 'wide', cell: (run) => <Trouble {...run} /> },
        { head: 'Steps', kind: 'figure', cell: ({ progress }) => progress },
        { head: 'Cost', kind: 'figure', cell: ({ usage }) => <CostCell usage={usage} /> },
        {
          head: 'Started',
          kind: 'figure',
          cell: ({ createdAt }) => <span title={new Date(createdAt).toLocaleString()}>{ago(createdAt)}</span>,
        },
      ]}
    />
  );
}

function Strip({ stripLabels: strip }: RunRow): VNode {
  return (
    <span class="strip" role="img" aria-label={strip.join(', ')} title={strip.join(', ')}>
      {strip.map((health) => (
        <span data-health={health}>
          <Icon health={health} />
        </span>
      ))}
    </span>
  );
}

function Trouble({ phase, worst, trouble, message = '' }: RunRow): VNode {
  return (
    <Why text={trouble ?? (phase === 'Succeeded' ? '' : sentence(message))}>
      {worst && isUnwell(worst) && <Badge health={worst.label} label={`Wave ${worst.wave} ${worst.label}`} />}
    </Why>
  );
}
