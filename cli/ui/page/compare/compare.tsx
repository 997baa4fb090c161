import type { VNode } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import type { Comparison } from '../../../diff/comparison.ts';
import type { RunList } from '../../api.ts';
import { api } from '../client.ts';
import { ago } from '../format.ts';
import { useGet } from '../load.ts';
import { phaseLabel } from '../parts/badge.tsx';
import { Alert, Empty, Loaded } from '../parts/states.tsx';
import { here, refine, useTitle } from '../route.ts';
import type { Query } from '../route.ts';
import { Overview } from './overview.tsx';
import { ComparedStep } from './step.tsx';

export function ComparePage({ query }: { query: Query }): VNode {
  const { before, after } = query;
  const list = useGet<RunList>(api`/runs`, { everyMs: 2000 });
  const rows = [before, after].map((name) => list.value?.runs.find((run) => run.name === name));
  const progress = JSON.stringify(
    rows.map((row) => [row?.createdAt, row?.phase, row?.reason, row?.progress, row?.trouble]),
  );
  useTitle('Compare');
  return (
    <>
      <div class="heading">
        <h1>Compare</h1>
      </div>
      <div class="filters fields">
        <Choice field="before" label="Before" list={list.value} value={before} />
        <Choice field="after" label="After" list={list.value} value={after} />
        <button disabled={!before && !after} onClick={() => refine({ before: after, after: before, step: '' })}>
          Swap
        </button>
      </div>
      <Alert fault={list.fault} />
      {before && after ? (
        (list.value ?? list.fault) && (
          <Compared path={api`/runs/${before}/diff/${after}`} query={query} progress={progress} />
        )
      ) : (
        <Empty title="Choose two runs">What differs between them shows here.</Empty>
      )}
    </>
  );
}

function Choice(props: { field: string; label: string; list?: RunList; value?: string }): VNode {
  const { field, label, list, value = '' } = props;
  const runs = list?.runs ?? [];
  return (
    <label>
      {label}
      <select value={value} onChange={(event) => refine({ [field]: event.currentTarget.value, step: '' })}>
        <option value="">Choose a run</option>
        {value && !runs.some(({ name }) => name === value) && <option value={value}>{value}</option>}
        {runs.map((run) => (
          <option key={run.name} value={run.name}>
            {run.name} ({phaseLabel(run)}, {ago(run.createdAt)})
          </option>
        ))}
      </select>
    </label>
  );
}

/** Comparing reads every step's prompt, so it is done again only when `progress` changes, or when asked for. */
function Compared({ path, query: { step, all }, progress }: { path: string; query: Query; progress: string }): VNode {
  const loading = useGet<Comparison>(path, { on: progress });
  useLayoutEffect(() => {
    scrollTo(0, 0);
  }, [step]);
  return (
    <Loaded from={loading.fault?.status === 404 ? { ...loading, value: undefined } : loading}>
      {(comparison) => (
        <>
          <div class="filters">
            {step && <a href={here({ step: '' })}>← All steps</a>}
            {[comparison.before, comparison.after].some(({ durationMs }) => durationMs === null) && (
              <button onClick={loading.reload}>Compare again</button>
            )}
          </div>
          {step ? <ComparedStep runs={comparison} id={step} /> : <Overview comparison={comparison} all={!!all} />}
        </>
      )}
    </Loaded>
  );
}
