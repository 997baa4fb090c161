import { Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { getElapsedMs, getPhaseLabel } from '../../../client/runs/view.ts';
import { formatCount } from '../../../core/text.ts';
import type { StepNode } from '../../api/responses.ts';
import { Tabs } from '../components/controls.tsx';
import { formatCost, formatNumber, formatTimeSpan } from '../components/format.ts';
import { EmptyState, ErrorAlert, LoadBoundary, Notice, PhaseBadge } from '../components/status.tsx';
import { useNow } from '../state/api.ts';
import { buildHref, hrefWithQuery, useTitle, type RouteQuery } from '../state/route.ts';
import { AttentionPanel } from './attention.tsx';
import { CommandButton, CommandDialog, OpenCommandDialog, UnsentText, type CommandTarget } from './commands.tsx';
import { CostTab } from './cost.tsx';
import { DecisionList, FeedbackTab } from './feedback.tsx';
import { GraphTab } from './graph.tsx';
import { OutputTab, PatchTab } from './results.tsx';
import { StepPanel } from './step-panel.tsx';
import { StepsTab, TimelineTable } from './steps.tsx';
import { useRun, type PolledRun } from './use-run.ts';

const TABS = ['graph', 'timeline', 'steps', 'cost', 'output', 'patch', 'feedback'];
const STATUS_ONLY_TABS = ['graph', 'steps', 'output'];

export function RunPage({ name, query }: { name: string; query: RouteQuery }): VNode {
  const loading = useRun(name);
  const [command, setCommand] = useState<CommandTarget>();
  const { value: last, error } = loading;
  const isDeleted = error?.status === 404 && last !== undefined;
  const run = isDeleted ? undefined : last;
  useTitle(run ? `${getPhaseLabel(run)}: ${name}` : name);
  const unsent = !command && <UnsentText name={last?.name ?? name} run={run} />;
  return (
    <OpenCommandDialog.Provider value={setCommand}>
      {error?.status === 404 && unsent}
      {isDeleted ? (
        <EmptyState title="This run was deleted">
          {last.name} is gone. <a href={buildHref(['runs'])}>See the other runs.</a>
        </EmptyState>
      ) : (
        <LoadBoundary from={loading}>
          {(loaded) => (
            <Fragment key={loaded.startedAt}>
              <Heading run={loaded} />
              {unsent}
              <RunBody run={loaded} query={query} />
            </Fragment>
          )}
        </LoadBoundary>
      )}
      {command && last && (
        <CommandDialog command={command} run={last} onSent={loading.reload} onClose={() => setCommand(undefined)} />
      )}
    </OpenCommandDialog.Provider>
  );
}

function Heading({ run }: { run: PolledRun }): VNode {
  const { name, done, total, usage, actions, rerunOf, debt } = run;
  useNow((run.finishedAt ?? run.stoppedAt) === undefined);
  const elapsed = getElapsedMs(run);
  const facts = {
    Steps: `${formatNumber(done)}/${formatNumber(total)}`,
    Time: elapsed === undefined ? '–' : formatTimeSpan(elapsed),
    Cost: formatCost(usage),
    Debt: debt > 0 && (run.partial ? debt : <a href={hrefWithQuery({ tab: 'feedback' })}>{debt}</a>),
    'Rerun of': rerunOf && <a href={buildHref(['runs', rerunOf])}>{rerunOf}</a>,
  };
  const shownFacts = Object.entries(facts).filter(([, value]) => value);
  return (
    <div class="heading">
      <h1>{name}</h1>
      <span role="status">
        <PhaseBadge {...run} />
      </span>
      <dl class="facts">
        {shownFacts.map(([label, value]) => (
          <div>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      <div class="buttons">
        {!run.partial && (
          <a class="button" href={buildHref(['compare'], { before: rerunOf, after: name })}>
            {rerunOf ? 'Compare with its origin' : 'Compare with…'}
          </a>
        )}
        {actions.map((action) => (
          <CommandButton key={action} command={{ action }} solid={action === 'retry' || action === 'resume'} />
        ))}
      </div>
    </div>
  );
}

function RunBody({ run, query }: { run: PolledRun; query: RouteQuery }): VNode {
  const tabs = run.partial ? STATUS_ONLY_TABS : TABS;
  const tab = tabs.find((each) => each === query.tab) ?? 'graph';
  const selected = run.byId.get(query.step ?? '');
  const warnings = run.warnings.map((warning) => <li>{warning}</li>);
  return (
    <div class={selected ? 'split' : undefined}>
      <div>
        <ErrorAlert error={run.fault === undefined ? undefined : { message: run.fault }} />
        {run.forbidden && (
          <Notice health="Waiting">This is the Workflow's status alone, which may lack steps: {run.forbidden}</Notice>
        )}
        <AttentionPanel run={run} />
        {warnings.length > 0 && (
          <details class="warnings">
            <summary>{formatCount(warnings.length, 'warning')}</summary>
            <ul>{warnings}</ul>
          </details>
        )}
        <Tabs label="Views of the run" field="tab" names={tabs} current={tab} />
        <TabContent run={run} tab={tab} selected={selected} query={query} />
        {run.decisionCount > 0 && <DecisionList run={run} />}
      </div>
      {selected && <StepPanel key={selected.id} run={run} step={selected} query={query} />}
    </div>
  );
}

function TabContent(props: { run: PolledRun; tab: string; selected?: StepNode; query: RouteQuery }): VNode {
  const { run, tab, selected, query } = props;
  if (tab === 'output') return <OutputTab run={run} />;
  if (tab === 'patch') return <PatchTab run={run} />;
  if (run.waves.length === 0) return <EmptyState title="No steps">The run has not started.</EmptyState>;
  if (tab === 'feedback') return <FeedbackTab run={run} />;
  if (tab === 'timeline') return <TimelineTable run={run} steps={run.steps.filter(({ itemOf }) => !itemOf)} />;
  if (tab === 'steps') return <StepsTab run={run} query={query} />;
  return tab === 'cost' ? <CostTab run={run} /> : <GraphTab run={run} selected={selected} />;
}
