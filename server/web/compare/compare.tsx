import type { VNode } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import {
  DIFF_SIDES,
  type BeforeAfter,
  type ComparisonOutcome,
  type DetailedStepComparison,
  type RunComparison,
  type StepComparison,
} from '../../../client/diff/comparison.ts';
import {
  buildRunRows,
  buildStepRows,
  describeSkillChange,
  formatComparisonOutcome,
  formatReuseNote,
  formatSidePhase,
  formatSideReason,
  formatUsageDeltas,
  listInputDiffs,
  listResultDiffs,
  listStepDiffs,
  withHeadings,
  worstFirst,
  type ComparisonRow,
} from '../../../client/diff/format.ts';
import { getPhaseLabel } from '../../../client/runs/view.ts';
import type { Health } from '../../../core/run/health.ts';
import { formatCount } from '../../../core/text.ts';
import type { RunList } from '../../api/responses.ts';
import { formatTimeAgo } from '../components/format.ts';
import { Badge, EmptyState, ErrorAlert, LoadBoundary, Notice } from '../components/status.tsx';
import { ClampedText, PagedTable } from '../components/table.tsx';
import { TextDiffs } from '../components/text.tsx';
import { apiPath, useGet } from '../state/api.ts';
import { buildHref, hrefWithQuery, replaceQuery, useTitle, type RouteQuery } from '../state/route.ts';

export function ComparePage({ query }: { query: RouteQuery }): VNode {
  const { before, after } = query;
  const list = useGet<RunList>(apiPath`/runs`, { everyMs: 2000 });
  const rows = [before, after].map((name) => list.value?.runs.find((run) => run.name === name));
  const states = rows.map((row) => [row?.createdAt, row?.phase, row?.reason, row?.progress, row?.trouble]);
  const progress = JSON.stringify(states);
  useTitle('Compare');
  return (
    <>
      <div class="heading">
        <h1>Compare</h1>
      </div>
      <div class="filters fields">
        <RunSelect field="before" label="Before" list={list.value} value={before} />
        <RunSelect field="after" label="After" list={list.value} value={after} />
        <button disabled={!before && !after} onClick={() => replaceQuery({ before: after, after: before, step: '' })}>
          Swap
        </button>
      </div>
      <ErrorAlert error={list.error} />
      {before && after ? (
        (list.value ?? list.error) && (
          <ComparisonView path={apiPath`/runs/${before}/diff/${after}`} query={query} progress={progress} />
        )
      ) : (
        <EmptyState title="Choose two runs">Their differences appear here.</EmptyState>
      )}
    </>
  );
}

function RunSelect(props: { field: string; label: string; list?: RunList; value?: string }): VNode {
  const { field, label, list, value = '' } = props;
  const runs = list?.runs ?? [];
  return (
    <label>
      {label}
      <select value={value} onChange={(event) => replaceQuery({ [field]: event.currentTarget.value, step: '' })}>
        <option value="">Choose a run</option>
        {value && !runs.some(({ name }) => name === value) && <option value={value}>{value}</option>}
        {runs.map((run) => (
          <option key={run.name} value={run.name}>
            {run.name} ({getPhaseLabel(run)}, {formatTimeAgo(run.createdAt)})
          </option>
        ))}
      </select>
    </label>
  );
}

/** A comparison reads every step's prompt, so it is reloaded only when `progress` changes or the user asks. */
function ComparisonView({ path, query, progress }: { path: string; query: RouteQuery; progress: string }): VNode {
  const { step, all } = query;
  const loading = useGet<RunComparison>(path, { reloadOn: progress });
  useLayoutEffect(() => {
    scrollTo(0, 0);
  }, [step]);
  return (
    <LoadBoundary from={loading.error?.status === 404 ? { ...loading, value: undefined } : loading}>
      {(comparison) => (
        <>
          <div class="filters">
            {step && <a href={hrefWithQuery({ step: '' })}>← All steps</a>}
            {[comparison.before, comparison.after].some(({ durationMs }) => durationMs === null) && (
              <button onClick={loading.reload}>Compare again</button>
            )}
          </div>
          {step ? <ComparedStep runs={comparison} id={step} /> : <Overview comparison={comparison} all={!!all} />}
        </>
      )}
    </LoadBoundary>
  );
}

const VERDICT_HEALTH = { Passed: 'Complete', Failed: 'Failed', Undecided: 'Waiting' } as const;

/** The verdict of `diff --check`, the totals, and the differences in inputs, steps and results. */
function Overview({ comparison, all }: { comparison: RunComparison; all: boolean }): VNode {
  const { verdict, warnings, skills, steps } = comparison;
  const health = VERDICT_HEALTH[verdict.result];
  return (
    <div class="stacked">
      <p class="notice" data-health={health} role="status">
        <Badge health={health} label={verdict.result} /> {verdict.message}
      </p>
      {warnings.map((warning) => (
        <Notice>{warning}</Notice>
      ))}
      <Facts runs={comparison} facts={buildRunRows(comparison)} />
      <p class="aside">{formatReuseNote(comparison)}</p>
      {skills.map((skill) => (
        <>
          <p>
            Skill <a href={buildHref(['skills', skill.id])}>{skill.id}</a> {describeSkillChange(skill)}.
          </p>
          {skill.files && <TextDiffs diffs={withHeadings(skill.id, skill.files)} />}
        </>
      ))}
      <TextDiffs diffs={listInputDiffs(comparison)} />
      <ComparedSteps steps={steps} all={all} />
      <TextDiffs diffs={listResultDiffs(comparison)} />
    </div>
  );
}

function ComparedSteps({ steps, all }: { steps: StepComparison[]; all: boolean }): VNode {
  const differing = steps.filter(({ outcome }) => outcome !== 'Same');
  const rows = (all ? steps : differing).toSorted(worstFirst);
  return (
    <>
      <div class="heading">
        <h2>Steps</h2>
        {differing.length < steps.length && (
          <button aria-pressed={all} onClick={() => replaceQuery({ all: all ? '' : '1' })}>
            Show {formatCount(steps.length - differing.length, 'step')} with no difference
          </button>
        )}
      </div>
      {rows.length === 0 ? (
        <EmptyState title="No step differs" />
      ) : (
        <PagedTable
          label="Steps"
          rows={rows}
          getKey={({ id, outcome }) => `${id} ${outcome}`}
          columns={[
            { head: 'Step', cell: ({ id }) => <a href={hrefWithQuery({ step: id })}>{id}</a> },
            { head: 'Outcome', cell: ({ outcome }) => <OutcomeBadge outcome={outcome} /> },
            { head: 'Before', cell: ({ before }) => formatSidePhase(before) },
            { head: 'After', cell: ({ after }) => formatSidePhase(after) },
            { head: 'Differs in', cell: ({ differs }) => differs.join(', ') },
            { head: 'Why', kind: 'wide', cell: ({ after }) => <ClampedText text={formatSideReason(after)} /> },
            { head: 'Tokens', kind: 'figure', cell: (step) => formatUsageDeltas(step).tokens || '–' },
            { head: 'Cost', kind: 'figure', cell: (step) => formatUsageDeltas(step).cost || '–' },
          ]}
        />
      )}
    </>
  );
}

function ComparedStep({ runs, id }: { runs: RunComparison; id: string }): VNode {
  const path = apiPath`/runs/${runs.before.name}/diff/${runs.after.name}/steps/${id}`;
  const loading = useGet<Pick<RunComparison, 'details'>>(path, { reloadOn: runs });
  return (
    <LoadBoundary from={loading}>
      {({ details }) => details.map((step) => <ComparedStepDetail runs={runs} step={step} />)}
    </LoadBoundary>
  );
}

function ComparedStepDetail({ runs, step }: { runs: RunComparison; step: DetailedStepComparison }): VNode {
  const { id, outcome, before, after } = step;
  const texts = listStepDiffs(step);
  return (
    <section class="stacked" aria-label={`Step ${id}`}>
      <h2>
        {id} <OutcomeBadge outcome={outcome} />
      </h2>
      {!step.item && (after ?? before)?.item && <p class="aside prose">Item: {(after ?? before)?.item}</p>}
      {DIFF_SIDES.filter((side) => step[side]?.message).map((side) => (
        <p class="notice prose" data-health={step[side]?.phase === 'Failed' ? 'Failed' : 'Concern'}>
          {runs[side].name}: {step[side]?.message}
        </p>
      ))}
      <TextDiffs diffs={texts} />
      {texts.length === 0 && <p class="aside">No text differs.</p>}
      <Facts runs={runs} facts={buildStepRows(step)} steps={{ before: before?.id, after: after?.id }} />
    </section>
  );
}

const OUTCOME_HEALTH: Partial<Record<ComparisonOutcome, Health>> = {
  Regressed: 'Failed',
  Unproven: 'Stalled',
  Concern: 'Concern',
  Skipped: 'Concern',
  StillFailing: 'Failed',
  Fixed: 'Complete',
};

function OutcomeBadge({ outcome }: { outcome: ComparisonOutcome }): VNode {
  const health = OUTCOME_HEALTH[outcome];
  const label = formatComparisonOutcome(outcome);
  return health ? <Badge health={health} label={label} /> : <span class="chip">{label}</span>;
}

/** A table with a column for each run. Its header links to the run or, with `steps`, to that step. */
function Facts(props: { runs: RunComparison; facts: ComparisonRow[]; steps?: Partial<BeforeAfter<string>> }): VNode {
  const { runs, facts, steps } = props;
  const link = (side: 'before' | 'after'): VNode => (
    <a href={buildHref(['runs', runs[side].name], { step: steps?.[side] })}>{runs[side].name}</a>
  );
  return (
    <PagedTable
      label={steps ? 'The step in both runs' : 'Both runs'}
      dense
      rows={facts}
      getKey={({ name }) => name}
      columns={[
        { head: '', cell: ({ name }) => name },
        { head: link('before'), cell: ({ before }) => before },
        { head: link('after'), cell: ({ before, after }) => (before === after ? after : <b>{after}</b>) },
        { head: facts.some(({ change }) => change) && 'Change', kind: 'wide', cell: ({ change }) => change },
      ]}
    />
  );
}
