import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { getStepAdvice } from '../../../client/runs/advice.ts';
import { compareByHealth, getStatusLabel, hasSpent } from '../../../client/runs/view.ts';
import { formatCount } from '../../../core/text.ts';
import type { StepNode } from '../../api/responses.ts';
import { Tabs } from '../components/controls.tsx';
import { formatCost, formatNumber, joinFacts, toSentenceCase } from '../components/format.ts';
import { Badge, EmptyState } from '../components/status.tsx';
import { FetchedText } from '../components/text.tsx';
import { apiPath } from '../state/api.ts';
import { buildHref, hrefWithQuery, type RouteQuery } from '../state/route.ts';
import { CommandButton, ReplyButtons } from './commands.tsx';
import { DecisionList } from './feedback.tsx';
import { MaskedNotice } from './results.tsx';
import { AttemptsPane, PromptPane, TranscriptPane } from './step-panes.tsx';
import { describeReuseMiss, ItemTable, ItemValue, TimelineTable } from './steps.tsx';
import type { PolledRun } from './use-run.ts';

const PANES = ['transcript', 'prompt', 'attempts', 'output', 'patch'];
const REUSED_PANES = ['output', 'prompt', 'patch'];
const FAN_PANES = ['items', 'timeline', 'output', 'patch'];
const DEPENDENCIES_SHOWN = 12;
const WHY_ABSENT: Record<StepNode['phase'], string> = {
  Pending: 'The step has not run.',
  Running: 'It appears once the step has succeeded.',
  Succeeded: 'The step succeeded, and produced none.',
  Failed: 'The step has failed.',
  Skipped: 'The step was skipped.',
  Cancelled: 'The step was cancelled.',
};

interface Props {
  run: PolledRun;
  step: StepNode;
  query: RouteQuery;
}

/** Takes the focus, and returns it when Escape closes the panel. */
export function StepPanel({ run, step, query }: Props): VNode {
  const panel = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    panel.current?.focus({ preventScroll: matchMedia('(min-width: 1000px)').matches });
    return () => {
      if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
    };
  }, []);
  const panes = step.items === undefined ? (step.reused ? REUSED_PANES : PANES) : FAN_PANES;
  const shown = panes.find((each) => each === query.pane) ?? panes[0] ?? '';
  const closed = hrefWithQuery({ step: '' });
  const closeOnEscape = ({ key, target }: KeyboardEvent): void => {
    if (key === 'Escape' && !(target as HTMLInputElement).value) location.assign(closed);
  };
  return (
    <aside class="card panel" ref={panel} tabIndex={-1} aria-label={`Step ${step.id}`} onKeyDown={closeOnEscape}>
      <div class="heading">
        <h2>{step.id}</h2>
        <Badge health={getStatusLabel(step)} />
        <div class="buttons">
          <ReplyButtons step={step} run={run} />
          {step.phase !== 'Pending' && <CommandButton command={{ action: 'feedback', step }} />}
          <a class="button" href={closed} aria-label="Close the step" title="Close (Esc)">
            ×
          </a>
        </div>
      </div>
      <StepFacts step={step} run={run} />
      {run.decisionCount > 0 && <DecisionList run={run} step={step.id} />}
      {run.forbidden ? (
        <EmptyState title="The rest is in the run's log">{toSentenceCase(run.forbidden)}</EmptyState>
      ) : (
        <>
          <Tabs label="Views of the step" field="pane" names={panes} current={shown} />
          <div class="pane" key={shown} tabIndex={0}>
            <Pane run={run} step={step} pane={shown} query={query} />
          </div>
        </>
      )}
    </aside>
  );
}

function StepFacts({ step, run }: Omit<Props, 'query'>): VNode {
  const { wave, phase, agent, turns, usage, context, changedFiles, reason, message, activity, itemOf, reused } = step;
  const before = (step.dependsOn ?? []).filter((id) => run.byId.has(id));
  const facts = [
    `Wave ${formatNumber(wave)}`,
    step.stoppedAt === undefined && phase !== getStatusLabel(step) && phase,
    agent && `agent ${agent}`,
    turns && formatCount(turns, 'turn'),
    hasSpent(usage) && `cost ${formatCost(usage).toLowerCase()}`,
    context && `${Math.ceil(context * 100)}% of its context`,
    changedFiles && `${formatCount(changedFiles, 'file')} changed`,
  ];
  const advice = step.health !== 'Healthy' && !run.forbidden && getStepAdvice(step, run);
  const link = (id: string): VNode => (
    <a class="chip" href={hrefWithQuery({ step: id })}>
      {id}
    </a>
  );
  return (
    <>
      <p class="aside">{joinFacts(...facts)}</p>
      {reused && (
        <p class="aside">
          Reused from <a href={buildHref(['runs', reused.run], { step: reused.step })}>{reused.run}</a>
          {hasSpent(reused.usage) && `, where its cost was ${formatCost(reused.usage).toLowerCase()}`}
        </p>
      )}
      {!reused && !!step.differences?.length && <p class="aside prose">{describeReuseMiss(step)}</p>}
      {itemOf && <p class="aside chips">Item of {link(itemOf)}</p>}
      <ItemValue step={step} />
      {before.length > 0 && (
        <p class="aside chips">
          After {before.slice(0, DEPENDENCIES_SHOWN).map(link)}
          {before.length > DEPENDENCIES_SHOWN && `and ${formatCount(before.length - DEPENDENCIES_SHOWN, 'other')}`}
        </p>
      )}
      {(reason ?? activity) && (
        <p class="notice prose" data-health={getStatusLabel(step)}>
          {[message ? `${reason}: ${message}` : reason, activity && `Now: ${activity}`].filter(Boolean).join('\n')}
        </p>
      )}
      {advice && <p class="aside prose">{advice}</p>}
      {step.masked && <MaskedNotice />}
    </>
  );
}

function Pane({ run, step, pane, query }: Props & { pane: string }): VNode {
  const path = apiPath`/runs/${run.name}/steps/${step.id}`;
  const items = run.steps.filter(({ itemOf }) => itemOf === step.id);
  if (pane === 'items') return <ItemTable items={items} search={query.itemSearch} />;
  if (pane === 'timeline') return <TimelineTable run={run} steps={items.sort(compareByHealth)} pageField="panePage" />;
  if (pane === 'prompt') return <PromptPane path={path} step={step} />;
  if (pane === 'attempts') return <AttemptsPane path={path} step={step} />;
  if (pane === 'transcript') return <TranscriptPane path={path} step={step} />;

  const isPatch = pane === 'patch';
  const reloadOn = `${step.phase} ${isPatch && step.turns}`;
  return (
    <>
      {isPatch && step.phase !== 'Succeeded' && step.attempts > 0 && (
        <p class="aside">The step has not succeeded, so these are its changes so far. The run's patch lacks them.</p>
      )}
      <FetchedText path={`${path}/${pane}`} reloadOn={reloadOn} isPatch={isPatch} absent={WHY_ABSENT[step.phase]} />
    </>
  );
}
