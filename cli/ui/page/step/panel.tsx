import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { statusLabel } from '../../../runs/status-label.ts';
import type { StepNode } from '../../api.ts';
import { api } from '../client.ts';
import { cost, count, hasSpent, number, sentence, whyNotReused } from '../format.ts';
import { Badge } from '../parts/badge.tsx';
import { Tabs } from '../parts/controls.tsx';
import { Empty } from '../parts/states.tsx';
import { FetchedText } from '../parts/text.tsx';
import { here, href } from '../route.ts';
import { adviceOnStep } from '../runs/advice.ts';
import { Decisions } from '../runs/decisions.tsx';
import { worstFirst } from '../runs/fold.ts';
import { OrderButton, Replies } from '../runs/orders.tsx';
import { MaskedNotice } from '../runs/results.tsx';
import { ItemTable } from '../runs/steps.tsx';
import { Timeline } from '../runs/timeline.tsx';
import { ItemValue } from '../runs/item.tsx';
import type { Run } from '../runs/use-run.ts';
import { Attempts } from './attempts.tsx';
import { PromptPane } from './prompt.tsx';
import { TranscriptPane } from './transcript.tsx';

const PANES = ['transcript', 'prompt', 'attempts', 'output', 'patch'];
const PANES_OF_REUSED = ['output', 'prompt', 'patch'];
const PANES_OF_FAN = ['items', 'timeline', 'output', 'patch'];
const DEPENDENCIES_SHOWN = 12;
const WHY_ABSENT: Record<StepNode['phase'], string> = {
  Pending: 'The step has not run.',
  Running: 'It is here once the step has succeeded.',
  Succeeded: 'The step has succeeded without any.',
  Failed: 'The step has failed.',
  Skipped: 'The step was skipped.',
  Cancelled: 'The step was cancelled.',
};

interface Props {
  run: Run;
  step: StepNode;
  pane?: string;
  /** Among a fan's items. */
  search?: string;
}

/** It takes the focus, and gives it back when Escape closes it. */
export function StepPanel({ run, step, pane, search }: Props): VNode {
  const panel = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    panel.current?.focus({ preventScroll: matchMedia('(min-width: 1000px)').matches });
    return () => {
      if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
    };
  }, []);
  const panes = step.items === undefined ? (step.reused ? PANES_OF_REUSED : PANES) : PANES_OF_FAN;
  const shown = panes.find((each) => each === pane) ?? panes[0] ?? '';
  const closed = here({ step: '' });
  return (
    <aside
      class="card panel"
      ref={panel}
      tabIndex={-1}
      aria-label={`Step ${step.id}`}
      onKeyDown={({ key, target }) =>
        key === 'Escape' && !(target as HTMLInputElement).value && location.assign(closed)
      }
    >
      <div class="heading">
        <h2>{step.id}</h2>
        <Badge health={statusLabel(step)} />
        <div class="buttons">
          <Replies step={step} run={run} />
          {step.phase !== 'Pending' && <OrderButton order={{ action: 'feedback', step }} />}
          <a class="button" href={closed} aria-label="Close the step" title="Close (Esc)">
            ×
          </a>
        </div>
      </div>
      <Facts step={step} run={run} />
      {run.decisionCount > 0 && <Decisions run={run} step={step.id} />}
      {run.forbidden ? (
        <Empty title="The rest is in the run's log">{sentence(run.forbidden)}</Empty>
      ) : (
        <>
          <Tabs label="Views of the step" field="pane" names={panes} current={shown} />
          <div class="pane" key={shown} tabIndex={0}>
            <Pane run={run} step={step} pane={shown} search={search} />
          </div>
        </>
      )}
    </aside>
  );
}

function Facts({ step, run }: Props): VNode {
  const { wave, phase, agent, turns, usage, context, changedFiles, reason, message, activity, itemOf } = step;
  const before = (step.dependsOn ?? []).filter((id) => run.byId.has(id));
  const facts = [
    `Wave ${number(wave)}`,
    step.stoppedAt === undefined && phase !== statusLabel(step) && phase,
    agent && `agent ${agent}`,
    turns && count(turns, 'turn'),
    hasSpent(usage) && `cost ${cost(usage).toLowerCase()}`,
    context && `${Math.ceil(context * 100)}% of its context`,
    changedFiles && `${count(changedFiles, 'file')} changed`,
  ];
  const advice = step.health !== 'Healthy' && !run.forbidden && adviceOnStep(step, run);
  const link = (id: string): VNode => (
    <a class="chip" href={here({ step: id })}>
      {id}
    </a>
  );
  return (
    <>
      <p class="aside">{facts.filter(Boolean).join(' · ')}</p>
      <Reuse step={step} />
      {itemOf && <p class="aside chips">Item of {link(itemOf)}</p>}
      <ItemValue step={step} />
      {before.length > 0 && (
        <p class="aside chips">
          After {before.slice(0, DEPENDENCIES_SHOWN).map(link)}
          {before.length > DEPENDENCIES_SHOWN && `and ${count(before.length - DEPENDENCIES_SHOWN, 'other')}`}
        </p>
      )}
      {(reason ?? activity) && (
        <p class="notice said" data-health={statusLabel(step)}>
          {[message ? `${reason}: ${message}` : reason, activity && `Now: ${activity}`].filter(Boolean).join('\n')}
        </p>
      )}
      {advice && <p class="aside said">{advice}</p>}
      {step.masked && <MaskedNotice />}
    </>
  );
}

function Reuse({ step }: { step: StepNode }): VNode | null {
  const { reused } = step;
  if (reused)
    return (
      <p class="aside">
        Reused from <a href={href(['runs', reused.run], { step: reused.step })}>{reused.run}</a>
        {hasSpent(reused.usage) && `, where its cost was ${cost(reused.usage).toLowerCase()}`}
      </p>
    );
  return step.differences?.length ? <p class="aside said">{whyNotReused(step)}</p> : null;
}

function Pane({ run, step, pane, search }: Props): VNode {
  const path = api`/runs/${run.name}/steps/${step.id}`;
  const items = run.steps.filter(({ itemOf }) => itemOf === step.id);
  if (pane === 'items') return <ItemTable items={items} search={search} />;
  if (pane === 'timeline') return <Timeline run={run} steps={items.sort(worstFirst)} pageField="panePage" />;
  if (pane === 'prompt') return <PromptPane path={path} step={step} />;
  if (pane === 'attempts') return <Attempts path={path} step={step} />;
  if (pane === 'transcript') return <TranscriptPane path={path} step={step} />;
  const absent = WHY_ABSENT[step.phase];
  const isPatch = pane === 'patch';
  return (
    <>
      {isPatch && step.phase !== 'Succeeded' && step.attempts > 0 && (
        <p class="aside">The step has not succeeded, so these are its changes so far. The run's patch lacks them.</p>
      )}
      <FetchedText
        path={`${path}/${pane}`}
        on={`${step.phase} ${isPatch && step.turns}`}
        isPatch={isPatch}
        absent={absent}
      />
    </>
  );
}
