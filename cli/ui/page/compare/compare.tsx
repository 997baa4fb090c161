import type { VNode } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import type { Comparison } from '../../../diff/comparison.ts';
import type { RunList } from '../../api.ts';
import { api } from '../client.ts';
import { ago } from '../format.ts';
import { useGet } from '../load.ts';
import { Alert, Empty, Loaded } from '../parts/states.tsx';
import { here, refine, useTitle } from '../route.ts';
import type { Query } from '../route.ts';
import { Overview } from './overview.tsx';
import { ComparedStep } from './step.tsx';

export function ComparePage({ query }: { query: Query }): VNode {
  const { before, after } = query;
  const list = useGet<RunList>(api`/runs`);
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
        <Compared path={api`/runs/${before}/diff/${after}`} query={query} />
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
        {runs.map(({ name, phase, createdAt }) => (
          <option value={name}>
            {name} ({phase}, {ago(createdAt)})
          </option>
        ))}
      </select>
    </label>
  );
}

/** Comparing reads every step's prompt, so it is done again only when asked for. */
function Compared({ path, query: { step, all } }: { path: string; query: Query }): VNode {
  const loading = useGet<Comparison>(path);
  useLayoutEffect(() => {
    scrollTo(0, 0);
  }, [step]);
  return (
    <Loaded from={loading}>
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
