import { Fragment } from 'preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { StepNode } from '../../api.ts';
import { cost, count, duration, number } from '../format.ts';
import { useNow } from '../load.ts';
import { PhaseBadge, phaseLabel } from '../parts/badge.tsx';
import { Tabs } from '../parts/controls.tsx';
import { Alert, Empty, Loaded } from '../parts/states.tsx';
import { here, href, useTitle } from '../route.ts';
import type { Query } from '../route.ts';
import { StepPanel } from '../step/panel.tsx';
import { Attention } from './attention.tsx';
import { RunCost } from './cost.tsx';
import { Decisions } from './decisions.tsx';
import { RunFeedback } from './feedback.tsx';
import { RunGraph } from './graph.tsx';
import { Ask, OrderButton, OrderDialog } from './orders.tsx';
import type { Order } from './orders.tsx';
import { OutputTab, PatchTab } from './results.tsx';
import { StepTable } from './steps.tsx';
import { Timeline } from './timeline.tsx';
import { UnsentText } from './unsent.tsx';
import { useRun } from './use-run.ts';
import type { Run } from './use-run.ts';

const TABS = ['graph', 'timeline', 'steps', 'cost', 'output', 'patch', 'feedback'];
const TABS_OF_STATUS = ['graph', 'steps', 'output'];

export function RunPage({ name, query }: { name: string; query: Query }): VNode {
  const loading = useRun(name);
  const [order, ask] = useState<Order>();
  const { value: last, fault } = loading;
  const isDeleted = fault?.status === 404 && last !== undefined;
  const run = isDeleted ? undefined : last;
  useTitle(run ? `${phaseLabel(run)}: ${name}` : name);
  const unsent = !order && <UnsentText name={last?.name ?? name} run={run} />;
  return (
    <Ask.Provider value={ask}>
      {fault?.status === 404 && unsent}
      {isDeleted ? (
        <Empty title="This run was deleted">
          {last.name} is gone. <a href={href(['runs'])}>See the other runs.</a>
        </Empty>
      ) : (
        <Loaded from={loading}>
          {(shown) => (
            <Fragment key={shown.startedAt}>
              <Heading run={shown} />
              {unsent}
              <RunBody run={shown} query={query} />
            </Fragment>
          )}
        </Loaded>
      )}
      {order && last && (
        <OrderDialog order={order} run={last} onGiven={loading.reload} onClose={() => ask(undefined)} />
      )}
    </Ask.Provider>
  );
}

function Heading({ run }: { run: Run }): VNode {
  const { name, done, total, startedAt, usage, actions, rerunOf, debt } = run;
  const endedAt = run.finishedAt ?? run.stoppedAt;
  const now = useNow(endedAt === undefined);
  const facts = {
    Steps: `${number(done)}/${number(total)}`,
    Time: startedAt === undefined ? '–' : duration((endedAt ?? now) - startedAt),
    Cost: cost(usage),
    Debt: debt > 0 && (run.partial ? debt : <a href={here({ tab: 'feedback' })}>{debt}</a>),
    'Rerun of': rerunOf && <a href={href(['runs', rerunOf])}>{rerunOf}</a>,
  };
  return (
    <div class="heading">
      <h1>{name}</h1>
      <span role="status">
        <PhaseBadge {...run} />
      </span>
      <dl class="facts">
        {Object.entries(facts).map(
          ([label, value]) =>
            value && (
              <div>
                <dt>{label}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
      <div class="buttons">
        {!run.partial && (
          <a class="button" href={href(['compare'], { before: rerunOf, after: name })}>
            {rerunOf ? 'Compare with its origin' : 'Compare with…'}
          </a>
        )}
        {actions.map((action) => (
          <OrderButton key={action} order={{ action }} solid={action === 'retry' || action === 'resume'} />
        ))}
      </div>
    </div>
  );
}

function RunBody({ run, query }: { run: Run; query: Query }): VNode {
  const tabs = run.partial ? TABS_OF_STATUS : TABS;
  const tab = tabs.find((each) => each === query.tab) ?? 'graph';
  const chosen = run.byId.get(query.step ?? '');
  return (
    <div class={chosen ? 'split' : undefined}>
      <div>
        <Alert fault={run.fault === undefined ? undefined : { message: run.fault }} />
        {run.forbidden && (
          <p class="notice" data-health="Waiting">
            This is the Workflow's status alone, which may lack steps: {run.forbidden}
          </p>
        )}
        <Attention run={run} />
        {run.warnings.length > 0 && (
          <details class="warnings">
            <summary>{count(run.warnings.length, 'warning')}</summary>
            <ul>
              {run.warnings.map((warning) => (
                <li>{warning}</li>
              ))}
            </ul>
          </details>
        )}
        <Tabs label="Views of the run" field="tab" names={tabs} current={tab} />
        <View run={run} tab={tab} chosen={chosen} query={query} />
        {run.decisionCount > 0 && <Decisions run={run} />}
      </div>
      {chosen && <StepPanel key={chosen.id} run={run} step={chosen} pane={query.pane} search={query.itemSearch} />}
    </div>
  );
}

function View({ run, tab, chosen, query }: { run: Run; tab: string; chosen?: StepNode; query: Query }): VNode {
  if (tab === 'output') return <OutputTab run={run} />;
  if (tab === 'patch') return <PatchTab run={run} />;
  if (run.waves.length === 0) return <Empty title="No steps">The run has not started.</Empty>;
  if (tab === 'feedback') return <RunFeedback run={run} />;
  if (tab === 'timeline') return <Timeline run={run} steps={run.steps.filter(({ itemOf }) => !itemOf)} />;
  if (tab === 'steps') return <StepTable run={run} query={query} />;
  return tab === 'cost' ? <RunCost run={run} /> : <RunGraph run={run} chosen={chosen} />;
}
