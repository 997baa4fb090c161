import type { VNode } from 'preact';
import type { Attempt } from '../../../runs/history.ts';
import type { StatusLabel } from '../../../runs/status-label.ts';
import type { StepDetail, StepNode } from '../../api.ts';
import { clock, duration } from '../format.ts';
import { useGet, useNow } from '../load.ts';
import { Badge } from '../parts/badge.tsx';
import { Meter, usePage } from '../parts/controls.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { Text } from '../parts/text.tsx';

const LOOKS: Record<Attempt['outcome'], StatusLabel> = {
  Running: 'Healthy',
  Succeeded: 'Complete',
  Failed: 'Failed',
  Lost: 'Stalled',
  Parked: 'Blocked',
  Cancelled: 'Cancelled',
  Interrupted: 'Interrupted',
};

export function Attempts({ path, step }: { path: string; step: StepNode }): VNode {
  const loading = useGet<StepDetail>(path, { on: step });
  return (
    <Loaded from={loading}>
      {({ attempts, spec, item }) => (
        <>
          {attempts.length === 0 && <Empty title="No attempt">No worker has had this step.</Empty>}
          {attempts.toReversed().map((attempt) => (
            <One key={attempt.number} attempt={attempt} />
          ))}
          {item !== undefined && (
            <>
              <h3>Item</h3>
              <Text text={item} />
            </>
          )}
          <details>
            <summary>StepSpec</summary>
            <Text text={JSON.stringify(spec, null, 2)} />
          </details>
        </>
      )}
    </Loaded>
  );
}

function One({ attempt }: { attempt: Attempt }): VNode {
  const { number, outcome, launchedAt, assignedAt, endedAt, instance, reason, message, calls } = attempt;
  const now = useNow(outcome === 'Running');
  const end = endedAt ?? (outcome === 'Running' ? now : undefined);
  const [shown, pager] = usePage(calls, 20, `paneAttempt${number}Page`);
  const longest = calls.reduce((most, { ms }) => Math.max(most, ms), 0);
  const facts = [
    `Launched ${clock(launchedAt)}`,
    assignedAt && `started in ${duration(assignedAt - launchedAt)}`,
    assignedAt && end && `worked ${duration(end - assignedAt)}`,
    instance && `worker ${instance}`,
  ];
  return (
    <section class="attempt">
      <h3>
        Attempt {number} <Badge health={LOOKS[outcome]} label={outcome} />
      </h3>
      <p class="aside">{facts.filter(Boolean).join(' · ')}</p>
      {reason && <Text text={`${reason}: ${message}`} />}
      <ul class="shares" aria-label="Calls">
        {shown.map(({ kind, name, ms, error }) => (
          <li>
            <span>
              {kind} <code>{name}</code> {error && <Badge health="Failed" label={error} />}
            </span>
            <Meter part={ms} whole={longest} />
            <span class="figure">{duration(ms)}</span>
          </li>
        ))}
      </ul>
      {pager}
    </section>
  );
}
