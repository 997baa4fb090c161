import type { VNode } from 'preact';
import type { TimelineState } from '../../../client/runs/timeline.ts';
import { compareByHealth, getElapsedMs, getStatusLabel, statusLabels } from '../../../client/runs/view.ts';
import { withoutFans } from '../../../core/run/health.ts';
import { truncate } from '../../../core/text.ts';
import type { StepNode } from '../../api/responses.ts';
import { FilterSelect, SearchInput } from '../components/controls.tsx';
import { formatNumber, formatTimeSpan, matchesSearch, toCssPercent, toSentenceCase } from '../components/format.ts';
import { Badge, EmptyState, StatusIcon } from '../components/status.tsx';
import { ClampedText, CostCell, PagedTable, type TableColumn } from '../components/table.tsx';
import { useNow } from '../state/api.ts';
import { hrefWithQuery, replaceQuery, type RouteQuery } from '../state/route.ts';
import type { PolledRun } from './use-run.ts';

export function StepsTab({ run, query }: { run: PolledRun; query: RouteQuery }): VNode {
  const { q = '', health, waves, fan } = query;
  const [from = 1, to = from] = waves ? waves.split('-').map(Number) : [1, Infinity];
  const matching = run.steps
    .filter((step) => step.wave >= from && step.wave <= to && (!fan || step.itemOf === fan))
    .filter((step) => (!health || getStatusLabel(step) === health) && matchesStep(q, step));
  // A fan repeats the health and reason of its worst item, so it is not listed as another step.
  const wanted = withoutFans(matching);
  return (
    <>
      <div class="filters">
        <SearchInput label="Search steps" />
        <FilterSelect field="health" label="Health" all="Every health" options={statusLabels} />
        {waves && (
          <button aria-pressed onClick={() => replaceQuery({ waves: '' })}>
            Wave {waves} ×
          </button>
        )}
        {fan && (
          <button aria-pressed onClick={() => replaceQuery({ fan: '' })}>
            Items of {fan} ×
          </button>
        )}
      </div>
      {wanted.length === 0 ? (
        <EmptyState title="No step matches">Change the search or the filters.</EmptyState>
      ) : (
        <PagedTable
          label="Steps"
          rows={wanted}
          getKey={getStepKey}
          columns={[
            STEP_COLUMN,
            WAVE_COLUMN,
            { head: 'Health', cell: (step) => <Badge health={getStatusLabel(step)} /> },
            { ...REASON_COLUMN, head: run.steps.some(({ item }) => item) ? 'Item, and why' : 'Why' },
            { head: 'Attempts', kind: 'figure', cell: ({ attempts }) => attempts },
            { head: 'Time', kind: 'figure', cell: formatStepTime },
            COST_COLUMN,
          ]}
        />
      )}
    </>
  );
}

/** A fan's items, worst first. */
export function ItemTable({ items, search = '' }: { items: StepNode[]; search?: string }): VNode {
  if (items.length === 0) return <EmptyState title="No items">Its list is empty.</EmptyState>;
  const wanted = items.filter((item) => matchesStep(search, item)).sort(compareByHealth);
  return (
    <>
      <SearchInput label="Search items" field="itemSearch" />
      {wanted.length === 0 ? (
        <EmptyState title="No item matches">Change the search.</EmptyState>
      ) : (
        <PagedTable
          label="Items"
          dense
          pageField="panePage"
          rows={wanted}
          getKey={getStepKey}
          columns={[{ ...STEP_HEALTH_COLUMN, head: 'Item' }, { ...REASON_COLUMN, head: 'Value, and why' }, COST_COLUMN]}
        />
      )}
    </>
  );
}

function formatStepTime(step: StepNode): string {
  const ms = getElapsedMs(step);
  return ms === undefined ? '–' : formatTimeSpan(ms);
}

export const getStepKey = ({ id }: StepNode): string => id;

type Column = TableColumn<StepNode>;

export const STEP_COLUMN: Column = { head: 'Step', cell: ({ id }) => <a href={hrefWithQuery({ step: id })}>{id}</a> };
const WAVE_COLUMN: Column = { head: 'Wave', kind: 'figure', cell: ({ wave }) => formatNumber(wave) };
const COST_COLUMN: Column = { head: 'Cost', kind: 'figure', cell: ({ usage }) => <CostCell usage={usage} /> };
const STEP_HEALTH_COLUMN: Column = {
  head: 'Step',
  cell: (step) => (
    <a href={hrefWithQuery({ step: step.id })} data-health={getStatusLabel(step)} title={getStatusLabel(step)}>
      <StatusIcon health={getStatusLabel(step)} /> {step.id}
    </a>
  ),
};

/** An item shows its value above its reason. */
const REASON_COLUMN: Column = {
  head: 'Why',
  kind: 'wide',
  cell: (step) => (step.item === undefined ? <ClampedText text={describeReason(step)} /> : <ItemCell step={step} />),
};

const ItemCell = ({ step }: { step: StepNode }): VNode => (
  <div class="item-cell">
    <ItemValue step={step} />
    <small class="prose">{describeReason(step)}</small>
  </div>
);

function describeReason(step: StepNode): string {
  const { reason, message, activity, reused, masked } = step;
  if (message) return reason === getStatusLabel(step) ? toSentenceCase(message) : `${reason}: ${message}`;
  if (masked) return 'A secret is masked in its output';
  return toSentenceCase(reason ?? activity ?? (reused ? `reused from ${reused.run}` : describeReuseMiss(step)));
}

/** The item's Attempts tab shows the whole value. */
const CHARS_SHOWN = 2000;

export function ItemValue({ step: { item } }: { step: StepNode }): VNode | null {
  return item === undefined ? null : <code class="prose item">{truncate(formatItemValue(item), CHARS_SHOWN)}</code>;
}

export const describeReuseMiss = ({ differences = [] }: StepNode): string =>
  differences.length > 0 ? `Not reused: ${differences.map(({ message }) => message).join('; ')}` : '';

/** A string item without its quotes and escapes. Any other JSON value stays as written. */
const formatItemValue = (json = ''): string => (json.startsWith('"') ? (JSON.parse(json) as string) : json);

/** Searches a step's id, reason, message and agent, and an item's value with its strings unescaped. */
function matchesStep(search: string, { id, reason, message, agent, item = '' }: StepNode): boolean {
  if (!search) return true;
  const strings = item.includes('\\') ? (item.match(/"[^"\\]*(?:\\.[^"\\]*)*"/g) ?? []).map(formatItemValue) : [];
  return matchesSearch(search, id, reason, message, agent, item, strings.join(' '));
}

const LEGEND: Span['state'][] = ['queued', 'starting', 'working', 'stalled', 'blocked', 'interrupted'];

type Span = { at: number; state: Exclude<TimelineState, 'ended'>; ms: number };

/** Shows when each step waited and worked. */
export function TimelineTable(props: { run: PolledRun; steps: StepNode[]; pageField?: string }): VNode {
  const { run, steps, pageField } = props;
  const endedAt = run.finishedAt ?? run.stoppedAt;
  const now = useNow(endedAt === undefined);
  const [start, end] = [run.startedAt ?? now, endedAt ?? now];
  const total = (step: StepNode, works: boolean): string => {
    const spans = buildSpans(step, end).filter(({ state }) => (state === 'working') === works);
    const ms = spans.reduce((sum, span) => sum + span.ms, 0);
    return ms > 0 ? formatTimeSpan(ms) : '–';
  };
  const ticks = [0, 0.5, 1].map((share) => <span>{share ? formatTimeSpan(share * (end - start)) : 0}</span>);
  const axis = <span class="axis">{ticks}</span>;
  return (
    <PagedTable
      label="Timeline"
      dense
      pageField={pageField}
      rows={steps}
      getKey={getStepKey}
      columns={[
        STEP_HEALTH_COLUMN,
        WAVE_COLUMN,
        { head: axis, kind: 'wide', cell: (step) => <Track spans={buildSpans(step, end)} start={start} end={end} /> },
        { head: 'Waiting', kind: 'figure', cell: (step) => total(step, false) },
        { head: 'Working', kind: 'figure', cell: (step) => total(step, true) },
      ]}
    >
      <p class="legend">
        {LEGEND.map((state) => (
          <span>
            <i data-state={state} /> {toSentenceCase(state)}
          </span>
        ))}
      </p>
    </PagedTable>
  );
}

function buildSpans({ marks = [] }: StepNode, end: number): Span[] {
  return marks.flatMap(([at, state], index) =>
    state === 'ended' ? [] : { at, state, ms: Math.max(0, (marks[index + 1]?.[0] ?? end) - at) },
  );
}

function Track({ spans, start, end }: { spans: Span[]; start: number; end: number }): VNode {
  return (
    <span class="track">
      {spans.map(({ at, state, ms }) => (
        <i
          data-state={state}
          title={`${toSentenceCase(state)}: ${formatTimeSpan(ms)}`}
          style={{ left: toCssPercent(at - start, end - start), width: toCssPercent(ms, end - start) }}
        />
      ))}
    </span>
  );
}
