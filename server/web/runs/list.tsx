import type { VNode } from 'preact';
import { getPhaseLabel, isUnhealthy } from '../../../client/runs/view.ts';
import type { RunList, RunRow, ServerInfo } from '../../api/responses.ts';
import { FilterSelect, SearchInput } from '../components/controls.tsx';
import { formatDateTime, formatTimeAgo, matchesSearch, toSentenceCase } from '../components/format.ts';
import { Badge, EmptyState, ErrorAlert, LoadBoundary, PhaseBadge, StatusIcon } from '../components/status.tsx';
import { ClampedText, CostCell, PagedTable } from '../components/table.tsx';
import { apiPath, useGet } from '../state/api.ts';
import { buildHref, replaceQuery, useTitle, type RouteQuery } from '../state/route.ts';

const runNeedsAttention = ({ phase, reason, worst }: RunRow): boolean =>
  phase !== 'Cancelled' && ((phase !== 'Succeeded' && !!reason) || (!!worst && isUnhealthy(worst)));

export function RunsPage({ query, about }: { query: RouteQuery; about?: ServerInfo }): VNode {
  const list = useGet<RunList>(apiPath`/runs`, { everyMs: 2000 });
  const all = list.value?.runs ?? [];
  const { q = '', phase, attention } = query;
  const wanted = all
    .filter((run) => matchesSearch(q, run.name, run.reason, run.trouble))
    .filter((run) => (!phase || getPhaseLabel(run) === phase) && (!attention || runNeedsAttention(run)));
  const phases = new Set([...all.map(getPhaseLabel), ...(phase ? [phase] : [])]);
  useTitle('Runs');
  return (
    <>
      <div class="heading">
        <h1>Runs</h1>
        <SearchInput label="Search runs" />
        <FilterSelect field="phase" label="Phase" all="Every phase" options={[...phases].sort()} />
        <button aria-pressed={!!attention} onClick={() => replaceQuery({ attention: attention ? '' : '1' })}>
          Needs attention <b>{all.filter(runNeedsAttention).length}</b>
        </button>
      </div>
      {list.value?.warnings.map((message) => (
        <ErrorAlert error={{ message }} />
      ))}
      <LoadBoundary from={list}>
        {() => {
          if (wanted.length > 0) return <RunTable runs={wanted} />;
          if (all.length > 0) return <EmptyState title="No run matches">Change the search or the filters.</EmptyState>;
          return (
            <EmptyState title="No runs yet">
              Start one with <code>skillwave {about?.local ? 'run' : 'submit'} FILE</code>, and it shows here.
            </EmptyState>
          );
        }}
      </LoadBoundary>
    </>
  );
}

function RunTable({ runs }: { runs: RunRow[] }): VNode {
  return (
    <PagedTable
      label="Runs"
      rows={runs}
      getKey={({ name }) => name}
      columns={[
        { head: 'Run', cell: ({ name }) => <a href={buildHref(['runs', name])}>{name}</a> },
        { head: 'Phase', cell: (run) => <PhaseBadge {...run} /> },
        { head: 'Waves', cell: (run) => <WaveStrip {...run} /> },
        { head: 'Why', kind: 'wide', cell: (run) => <ReasonCell {...run} /> },
        { head: 'Steps', kind: 'figure', cell: ({ progress }) => progress },
        { head: 'Cost', kind: 'figure', cell: ({ usage }) => <CostCell usage={usage} /> },
        { head: 'Started', kind: 'figure', cell: ({ createdAt }) => <TimeAgo at={createdAt} /> },
      ]}
    />
  );
}

const TimeAgo = ({ at }: { at: number }): VNode => <span title={formatDateTime(at)}>{formatTimeAgo(at)}</span>;

function WaveStrip({ stripLabels: strip }: RunRow): VNode {
  return (
    <span class="strip" role="img" aria-label={strip.join(', ')} title={strip.join(', ')}>
      {strip.map((health) => (
        <span data-health={health}>
          <StatusIcon health={health} />
        </span>
      ))}
    </span>
  );
}

function ReasonCell({ phase, worst, trouble, message = '' }: RunRow): VNode {
  return (
    <ClampedText text={trouble ?? (phase === 'Succeeded' ? '' : toSentenceCase(message))}>
      {worst && isUnhealthy(worst) && <Badge health={worst.label} label={`Wave ${worst.wave} ${worst.label}`} />}
    </ClampedText>
  );
}
