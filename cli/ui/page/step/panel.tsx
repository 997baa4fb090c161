import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { StepNode } from '../../api.ts';
import { api } from '../client.ts';
import { cost, count, number, sentence, tokensOf, whyNotReused } from '../format.ts';
import { Badge } from '../parts/badge.tsx';
import { Tabs } from '../parts/controls.tsx';
import { Empty } from '../parts/states.tsx';
import { FetchedText } from '../parts/text.tsx';
import { here, href } from '../route.ts';
import { worstFirst } from '../runs/fold.ts';
import { OrderButton, Replies } from '../runs/orders.tsx';
import { Timeline } from '../runs/timeline.tsx';
import type { Run } from '../runs/use-run.ts';
import { Attempts } from './attempts.tsx';
import { PromptPane } from './prompt.tsx';
import { TranscriptPane } from './transcript.tsx';

const PANES = ['transcript', 'prompt', 'attempts', 'output', 'patch'];
const PANES_OF_REUSED = ['output', 'prompt', 'patch'];
const PANES_OF_FAN = ['items', 'output', 'patch'];
const DEPENDENCIES_SHOWN = 12;

interface Props {
  run: Run;
  step: StepNode;
  pane?: string;
}

/** It takes the focus, and gives it back when Escape closes it. */
export function StepPanel({ run, step, pane }: Props): VNode {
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
      onKeyDown={({ key }) => key === 'Escape' && location.assign(closed)}
    >
      <div class="heading">
        <h2>{step.id}</h2>
        <Badge health={step.health} />
        <div class="buttons">
          <Replies step={step} run={run} />
          {step.phase !== 'Pending' && <OrderButton order={{ action: 'feedback', step }} />}
          <a class="button" href={closed} aria-label="Close the step" title="Close (Esc)">
            ×
          </a>
        </div>
      </div>
      <Facts step={step} run={run} />
      {run.forbidden ? (
        <Empty title="The rest is in the run's log">{sentence(run.forbidden)}</Empty>
      ) : (
        <>
          <Tabs label="Views of the step" field="pane" names={panes} current={shown} />
          <div class="pane" key={shown} tabIndex={0}>
            <Pane run={run} step={step} pane={shown} />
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
    phase,
    agent && `agent ${agent}`,
    turns && count(turns, 'turn'),
    (usage?.usd || tokensOf(usage)) && cost(usage),
    context && `${Math.ceil(context * 100)}% of its context`,
    changedFiles && `${count(changedFiles, 'file')} changed`,
  ];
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
      {before.length > 0 && (
        <p class="aside chips">
          After {before.slice(0, DEPENDENCIES_SHOWN).map(link)}
          {before.length > DEPENDENCIES_SHOWN && `and ${count(before.length - DEPENDENCIES_SHOWN, 'other')}`}
        </p>
      )}
      {(reason ?? activity) && (
        <p class="notice said" data-health={step.health}>
          {[message ? `${reason}: ${message}` : reason, activity && `Now: ${activity}`].filter(Boolean).join('\n')}
        </p>
      )}
    </>
  );
}

function Reuse({ step }: { step: StepNode }): VNode | null {
  const { reused } = step;
  if (reused)
    return (
      <p class="aside">
        Reused from <a href={href(['runs', reused.run], { step: reused.step })}>{reused.run}</a>
        {tokensOf(reused.usage) > 0 && `, where it cost ${cost(reused.usage)}`}
      </p>
    );
  return step.differences?.length ? <p class="aside said">{whyNotReused(step)}</p> : null;
}

function Pane({ run, step, pane }: Props): VNode {
  const path = api`/runs/${run.name}/steps/${step.id}`;
  if (pane === 'items')
    return <Timeline run={run} steps={run.steps.filter(({ itemOf }) => itemOf === step.id).sort(worstFirst)} />;
  if (pane === 'prompt') return <PromptPane path={path} step={step} />;
  if (pane === 'attempts') return <Attempts path={path} step={step} />;
  if (pane === 'transcript') return <TranscriptPane path={path} step={step} />;
  const absent =
    step.phase === 'Succeeded' ? 'The step has succeeded without any.' : 'It is here once the step has succeeded.';
  return <FetchedText path={`${path}/${pane}`} on={step.phase} isPatch={pane === 'patch'} absent={absent} />;
}
