import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { INTERRUPTED, statusLabel } from '../../../runs/status-label.ts';
import type { StatusLabel } from '../../../runs/status-label.ts';
import type { StepNode } from '../../api.ts';
import { count, duration, number, sentence } from '../format.ts';
import { useNow } from '../load.ts';
import { Badge } from '../parts/badge.tsx';
import { here } from '../route.ts';
import { adviceOn, adviceOnStep } from './advice.ts';
import { isUnwell, worstFirst } from './fold.ts';
import { OrderButton, Replies, speaksForItem } from './orders.tsx';
import { ItemValue } from './item.tsx';
import type { Run } from './use-run.ts';

const SHOWN_AT_FIRST = 3;
/** By the run, and by the items. */
const TOLD_ELSEWHERE = new Set<string | undefined>(['BudgetSpent', INTERRUPTED, 'ItemsFailed']);

/** Steps of one wave with the same trouble, or the same question. */
interface Trouble {
  step: StepNode;
  others: number;
}

/** Which wave is unhealthy, why, and what to do: the worst first. */
export function Attention({ run }: { run: Run }): VNode | null {
  const troubles = useMemo(() => troublesOf(run), [run.steps]);
  const [room, setRoom] = useState(SHOWN_AT_FIRST);
  const ofRun = healthOfRun(run, troubles);
  if (!ofRun && troubles.length === 0) return null;
  return (
    <section class="card attention" aria-label="Needs attention">
      {ofRun && <RunTrouble run={run} health={ofRun} />}
      {troubles.slice(0, room).map((trouble) => (
        <StepTrouble key={trouble.step.id} run={run} {...trouble} />
      ))}
      {troubles.length > room && (
        <button class="more" onClick={() => setRoom(room + 20)}>
          Show more ({number(troubles.length - room)} left)
        </button>
      )}
    </section>
  );
}

function troublesOf(run: Run): Trouble[] {
  const troubles = new Map<string, Trouble>();
  const unwell = run.steps
    .filter((step) => isUnwell(step) && !TOLD_ELSEWHERE.has(step.reason))
    .sort((a, b) => Number(a.continued ?? false) - Number(b.continued ?? false) || worstFirst(a, b));
  for (const step of unwell.filter((each) => !speaksForItem(each, run))) {
    const question = step.reason?.startsWith('Awaiting') && step.message;
    const key = JSON.stringify([step.wave, step.health, step.reason, step.continued, question]);
    const known = troubles.get(key);
    if (known) known.others++;
    else troubles.set(key, { step, others: 0 });
  }
  return [...troubles.values()];
}

/** Where the run has a cause that no step tells. */
function healthOfRun({ phase, reason, message }: Run, troubles: readonly Trouble[]): StatusLabel | undefined {
  if (!reason || phase === 'Succeeded') return undefined;
  if (reason === INTERRUPTED) return INTERRUPTED;
  if (phase === 'Cancelled') return 'Cancelled';
  const causes = troubles.filter(({ step }) => !step.continued);
  if (causes.some(({ step }) => step.reason === reason || message?.startsWith(`step "${step.id}"`))) return undefined;
  return phase === 'Failed' ? 'Failed' : 'Blocked';
}

function RunTrouble({ run, health }: { run: Run; health: StatusLabel }): VNode {
  const { reason, message = '', actions } = run;
  const action = actions.find((each) => each === 'resume' || each === 'retry');
  return (
    <div class="trouble" data-health={health}>
      <Badge health={health} label="Run" />
      <div>
        <h3>{reason}</h3>
        <p class="said">{sentence(message)}</p>
        <p class="advice">{adviceOn({ health: 'Waiting', reason })}</p>
      </div>
      <div class="buttons">{action && <OrderButton order={{ action }} solid />}</div>
    </div>
  );
}

function StepTrouble({ run, step, others }: Trouble & { run: Run }): VNode {
  const { id, wave, health, reason, message = '', since, finishedAt, attempts } = step;
  const now = useNow(finishedAt === undefined);
  const lasts = since !== undefined && finishedAt === undefined && now - since > 1000;
  return (
    <div class="trouble" data-health={health}>
      <Badge health={health} label={`${health} in wave ${number(wave)}`} />
      <div>
        <h3>
          <a href={here({ step: id })}>{id}</a>
          {others > 0 && (
            <a href={here({ tab: 'steps', waves: `${wave}`, health: statusLabel(step), q: reason, fan: '' })}>
              and {count(others, 'other')}
            </a>
          )}
          <small>
            {[reason !== health && reason, lasts && `for ${duration(now - since)}`].filter(Boolean).join(' · ')}
          </small>
        </h3>
        <ItemValue step={step} />
        <p class="said">{sentence(message)}</p>
        <p class="advice">{adviceOnStep(step, run)}</p>
      </div>
      <div class="buttons">
        <Replies step={step} run={run} />
        {health !== 'Blocked' && attempts > 0 && !run.partial && (
          <a class="button" href={here({ step: id, pane: step.phase === 'Succeeded' ? 'output' : 'transcript' })}>
            {step.phase === 'Succeeded' ? 'Read output' : 'Read transcript'}
          </a>
        )}
      </div>
    </div>
  );
}
